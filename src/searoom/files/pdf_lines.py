"""Lists the lines on a PDF's pages. Run as a program: a PDF in, JSON out.

A few bytes of PDF can ask for any amount of work (nested forms, font ranges, packed streams), and
pdfminer bounds none of it. A process of its own can be bounded, and keeps the library's warnings off
the terminal. It imports nothing from Searoom, so that it starts quickly.
"""

from __future__ import annotations

import hashlib
import io
import json
import logging
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

from pdfminer import pdftypes
from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTContainer, LTCurve, LTImage, LTPage
from pdfminer.pdfdocument import PDFDocument, PDFEncryptionError
from pdfminer.pdfexceptions import PDFObjectNotFound
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.utils import decode_text

_NO_LETTER = re.compile(r"[\x00-\x1f\ue000-\uf8ff]")


class Refused(BaseException):
    """Not an `Exception`, which pdfminer would swallow."""


class Glyph(NamedTuple):
    text: str
    turn: int
    left: float
    right: float
    base: float
    size: float
    bold: bool
    spaces: int
    """How many were drawn before it."""


class Document(PDFDocument):
    def getobj(self, objid: int) -> object:
        """pdfminer takes an object that it cannot find for an empty one, so text would go missing."""
        try:
            found = super().getobj(objid)
        except PDFObjectNotFound:
            if any(objid in xref.get_objids() for xref in self.xrefs):
                raise Refused("damaged") from None
            raise
        if isinstance(found, pdftypes.PDFStream) and "Length" not in found:
            raise Refused("damaged")
        return found


class Device(PDFPageAggregator):
    invisible = 0

    def render_string(self, textstate: Any, *args: Any, **options: Any) -> None:
        before = len(self.cur_item)
        super().render_string(textstate, *args, **options)
        if textstate.render == 3:
            self.invisible += len(self.cur_item) - before

    def handle_undefined_char(self, font: Any, cid: int) -> str:
        return "\ufffd"


def pages(data: bytes, max_pages: int, max_characters: int) -> Iterator[dict[str, Any]]:
    document = Document(PDFParser(io.BytesIO(data)))
    declared = pdftypes.resolve1(pdftypes.dict_value(document.catalog["Pages"])["Count"])
    if declared > max_pages:
        raise Refused("pages")
    if "Collection" in document.catalog or document.catalog.get("NeedsRendering"):
        raise Refused("wrapper")
    resources, count = PDFResourceManager(), 0
    device = Device(resources)
    for count, page in enumerate(PDFPage.create_pages(document), 1):
        if count > declared or not all(
            isinstance(pdftypes.resolve1(s), pdftypes.PDFStream) for s in page.contents
        ):
            raise Refused("damaged")
        PDFPageInterpreter(resources, device).process_page(page)
        found = _described(device.get_result())
        found["invisible"], device.invisible = device.invisible, 0
        found["notes"] = list(_notes(page))
        max_characters -= sum(len(line["text"]) for line in found["lines"])
        if max_characters < 0:
            raise Refused("characters")
        yield found
    if not count or count != declared:
        raise Refused("damaged")


def _leaves(item: Any) -> Iterator[Any]:
    for child in item:
        yield from _leaves(child) if isinstance(child, LTContainer) else [child]


def _described(page: LTPage) -> dict[str, Any]:
    items = list(_leaves(page))
    pictures = [each for each in items if isinstance(each, LTImage)]
    digests = {
        stream: hashlib.sha256(stream.rawdata or stream.data or b"").hexdigest()[:16]
        for stream in {each.stream for each in pictures}
    }
    area = max(page.width * page.height, 1)
    return {
        "height": page.height,
        "lines": list(_lines([each for each in items if isinstance(each, LTChar)])),
        "pictures": [(digests[p.stream], p.width * p.height / area, p.width, p.height) for p in pictures],
        "strokes": sum(len(each.pts) for each in items if type(each) is LTCurve),
    }


def _notes(page: PDFPage) -> Iterator[str]:
    """What was typed into a form's fields, or onto the page, is not part of the page's own content."""

    def text(found: dict[str, Any], key: str) -> str:
        value = pdftypes.resolve1(found.get(key))
        return decode_text(value) if isinstance(value, bytes) else ""

    for each in map(pdftypes.dict_value, pdftypes.list_value(page.annots or [])):
        field = pdftypes.dict_value(each.get("Parent", {})) | each
        if getattr(each.get("Subtype"), "name", "") == "FreeText":
            yield text(each, "Contents")
        elif text(field, "V"):
            yield f"{text(field, 'TU') or text(field, 'T')}: {text(field, 'V')}"


def _box(char: LTChar) -> tuple[int, float, float, float, float]:
    """Its direction and, as if the page were turned to read it, its left, right, baseline and size."""
    a, b, _, _, x, y = char.matrix
    if abs(a) >= abs(b):
        return (0, char.x0, char.x1, y, char.height) if a >= 0 else (2, -char.x1, -char.x0, -y, char.height)
    return (1, char.y0, char.y1, -x, char.width) if b > 0 else (3, -char.y1, -char.y0, x, char.width)


def _lines(chars: list[LTChar]) -> Iterator[dict[str, Any]]:
    """In the order in which they were drawn, which is how word processors keep columns and cells apart."""
    line: list[Glyph] = []
    drawn: set[tuple[str, int, int]] = set()
    spaces = 0
    for char in chars:
        if not (text := char.get_text()).strip():
            spaces += len(text)
            continue
        text = _NO_LETTER.sub("\ufffd", text)
        glyph = Glyph(text, *_box(char), "bold" in str(char.fontname).lower(), spaces)
        spot = text, round(glyph.left * 2), round(glyph.base * 2)
        if spot in drawn and glyph.right - glyph.left > 0.5:
            continue  # Printed twice, to look bold.
        drawn.add(spot)
        if line:
            last, em = line[-1], max(glyph.size, line[-1].size, 1)
            if (
                glyph.turn != last.turn
                or abs(glyph.base - last.base) > em * 0.6
                or glyph.left < last.left - em
            ):
                yield _line(line)
                line = []
        line.append(glyph)
        spaces = 0
    if line:
        yield _line(line)


def _line(glyphs: list[Glyph]) -> dict[str, Any]:
    size, base = Counter((round(each.size, 1), round(each.base, 1)) for each in glyphs).most_common(1)[0][0]
    gaps = [after.left - before.right for before, after in pairwise(glyphs)]
    between = [gap for gap in gaps if gap > size * 0.15]
    # Justified text stretches every space alike, and letter-spaced text every letter.
    justified = (
        any(each.spaces for each in glyphs[1:]) and len(between) > 1 and max(between) - min(between) < 0.3
    )
    tracking = sorted(gaps)[len(gaps) // 2] if any(each.spaces for each in glyphs[1:]) else 0
    text = [glyphs[0].text]
    for gap, (before, after) in zip(gaps, pairwise(glyphs), strict=True):
        if gap > size * 1.5 and after.spaces < 2 and not justified:
            text.append("\t")
        elif after.spaces or gap > size * 0.15 + (tracking if 0 < tracking < size / 2 else 0):
            text.append(" ")
        elif (before.text + after.text).isdigit() and after.size < before.size * 0.85:
            text.append("^")  # Or a note's mark would turn 100 into 1001.
        text.append(after.text)
    return {
        "text": "".join(text),
        "turn": glyphs[0].turn,
        "left": glyphs[0].left,
        "right": glyphs[-1].right,
        "base": base,
        "size": size,
        "bold": all(each.bold for each in glyphs if each.text.isalpha()) and glyphs[-1].bold,
    }


def main(max_pages: int, max_characters: int, max_unpacked: int, max_memory: int, max_seconds: int) -> None:
    def inflate(data: bytes) -> bytes:
        """pdfminer's own has no bound, and reads a broken stream as an empty one."""
        nonlocal max_unpacked
        stream = zlib.decompressobj()
        try:
            found = stream.decompress(data, max_unpacked + 1)
        except zlib.error:
            raise Refused("damaged") from None
        max_unpacked -= len(found)
        if max_unpacked < 0:
            raise Refused("unpacked")
        if data.strip() and not stream.eof:
            raise Refused("damaged")
        return found

    with suppress(ImportError, ValueError, OSError):  # Not every system has these limits.
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (max_seconds, max_seconds))
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    vars(pdftypes)["zlib"] = SimpleNamespace(decompress=inflate, error=zlib.error)
    logging.disable()
    try:
        result = json.dumps(list(pages(sys.stdin.buffer.read(), max_pages, max_characters)), allow_nan=False)
    except Refused as refusal:
        result = f'"{refusal}"'
    except PDFEncryptionError:
        result = '"encrypted"'
    except MemoryError:
        result = '"work"'
    except Exception:  # pdfminer answers a broken file with every kind of error.
        result = '"damaged"'
    sys.stdout.write(result)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
