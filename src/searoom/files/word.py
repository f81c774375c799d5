"""Reads a Word file as it would print with its tracked changes accepted, less what is struck out.

The XML is walked whole and only what is known to be unseen is left out, so text in a wrapper that
this code has never met (a content control, a smart tag, a field) is still read.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from searoom.core.errors import UsageError
from searoom.files.blocks import CELLS, Block
from searoom.files.numbering import Numbering, is_on, value
from searoom.files.scans import has_pasted_page

MAX_XML_BYTES = 50_000_000
MAX_ELEMENTS = 1_000_000
MAX_DEPTH = 100
_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "rt"}
_SIGNS = {"tab": " ", "ptab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnoteReference": "footnote", "endnoteReference": "endnote"}
_STRIKES = ("rPr/strike", "rPr/dstrike")
_DAMAGED = "the document is damaged. Get a new copy, or open it in Word and save it again."
_SCANNED = "Run OCR on it, or use the original."


def word_blocks(data: bytes) -> list[Block]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _Reader(archive).blocks()
    except (
        *(zipfile.BadZipFile, zlib.error, expat.ExpatError),
        *(LookupError, ValueError, EOFError, OSError, OverflowError, RuntimeError),
    ):
        raise UsageError(_DAMAGED) from None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.bytes_left, self.elements_left = MAX_XML_BYTES, MAX_ELEMENTS
        if any(each.flag_bits & 1 for each in archive.infolist()):
            raise UsageError("the document is encrypted. Open it with its password, and save it without one.")
        main = self._related("").get("officeDocument", "")
        if not main or (body := self._part(main).find("body")) is None:
            raise UsageError("the file is an archive, but not a Word document. Save it as .docx or PDF.")
        self.body = body
        parts = self._related(main)
        styles, numbering, *notes = (
            self._part(parts[each]) if each in parts else Element(each)
            for each in ("styles", "numbering", "footnotes", "endnotes")
        )
        self.styles = {each.get("styleId", ""): each for each in styles.iterfind("style")}
        self.numbering = Numbering(numbering)
        self.notes = {(each.tag, each.get("id", "")): each for part in notes for each in part}
        self.cited = 0
        self.struck = {
            (name, mark)
            for name in self.styles
            for mark in _STRIKES
            if is_on(next((s for s in self._styles(name) if s.find(mark) is not None), None), mark)
        }

    def blocks(self) -> list[Block]:
        if self.body.find(".//altChunk") is not None:
            raise UsageError("part of the document is an embedded file. Open it in Word and save it again.")
        blocks = list(self._flow(self.body))
        pictures = any(each.tag in ("blip", "imagedata") for each in self.body.iter())
        if pictures and not any(each.text.strip() for each in blocks):
            raise UsageError(f"the document is scanned: it has pictures and no text. {_SCANNED}")
        if has_pasted_page(self.body, sum(len(each.text) for each in blocks)):
            raise UsageError(f"part of the document is scanned: a picture is as large as a page. {_SCANNED}")
        return blocks

    def _related(self, part: str) -> dict[str, str]:
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            each.get("Type", "").rpartition("/")[2]: posixpath.normpath(
                posixpath.join(folder, each.get("Target", ""))
            ).lstrip("/")
            for each in (self._part(listing) if listing in self.archive.namelist() else ())
        }

    def _part(self, name: str) -> Element:
        """Names lose their prefixes, so that Word's strict and transitional forms read alike."""
        entry = self.archive.getinfo(name)
        self.bytes_left -= entry.file_size
        if self.bytes_left < 0:
            raise UsageError(f"the document is too large: over {MAX_XML_BYTES:,} bytes unpacked. Split it.")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UsageError(_DAMAGED)  # Word uses no other, and the others unpack without a bound.
        builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

        def start(tag: str, attributes: dict[str, str]) -> None:
            nonlocal depth
            depth, self.elements_left = depth + 1, self.elements_left - 1
            if depth > MAX_DEPTH or self.elements_left < 0:
                raise UsageError(
                    f"the document is too large: over {MAX_ELEMENTS:,} elements or {MAX_DEPTH} levels. "
                    "Split it."
                )
            builder.start(tag.rpartition(":")[2], {k.rpartition(":")[2]: v for k, v in attributes.items()})

        def end(tag: str) -> None:
            nonlocal depth
            depth -= 1
            builder.end(tag.rpartition(":")[2])

        def refuse(*_: object) -> None:
            raise UsageError(_DAMAGED)  # Word writes no DTD, and entities are how XML is made to explode.

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
        with self.archive.open(entry) as file:
            parser.Parse(file.read(entry.file_size + 1), True)
        return builder.close()

    def _flow(self, parent: Element) -> Iterator[Block]:
        carried = ""
        for element in _within(parent, ("p", "tr")):
            if element.tag == "tr":
                if element.find("trPr/del") is None:
                    cells = (" ".join(b.text for b in self._flow(c)) for c in _within(element, ("tc",)))
                    row = [" ".join(cell.split()) for cell in cells]
                    yield Block(CELLS.join(row) if any(row) else "")
                continue
            asides: list[Block] = []
            text = carried + "".join(self._inline(element, value(element, "pPr/pStyle"), asides))
            # With its mark deleted, a paragraph runs on into the next, and takes no number.
            if any(element.find(f"pPr/rPr/{each}") is not None for each in ("del", "moveFrom")):
                carried = text
            else:
                carried = ""
                yield self._paragraph(element, text)
            yield from asides
        yield Block(carried)

    def _inline(self, parent: Element, style: str, asides: list[Block]) -> Iterator[str]:
        struck = parent.tag == "r" and self._is_struck(parent, style)
        for element in _within(parent, ("r", "t", "txbxContent", *_SIGNS, *_NOTES)):
            if element.tag == "r":
                if not is_on(element, "rPr/vanish"):
                    yield from self._inline(element, style, asides)
            elif element.tag == "txbxContent":
                asides += self._flow(element)
            elif struck:
                # A line through a space still leaves the words on each side apart.
                yield " " * (" " in (element.text or "") or _SIGNS.get(element.tag, "").isspace())
            elif element.tag == "t":
                yield element.text or ""
            elif element.tag in _SIGNS:
                yield _SIGNS[element.tag]
            elif (note := self.notes.pop((_NOTES[element.tag], element.get("id", "")), None)) is not None:
                self.cited += 1
                yield (mark := f"[^{self.cited}]")
                asides.append(Block(f"{mark}: " + " ".join(b.text for b in self._flow(note) if b.text)))

    def _is_struck(self, run: Element, style: str) -> bool:
        """The run's own setting decides. Failing that, its style toggles its paragraph's."""
        return any(
            is_on(run, mark)
            if run.find(mark) is not None
            else ((style, mark) in self.struck) != ((value(run, "rPr/rStyle"), mark) in self.struck)
            for mark in _STRIKES
        )

    def _paragraph(self, element: Element, text: str) -> Block:
        styles = list(self._styles(value(element, "pPr/pStyle")))

        def inherited(path: str) -> str:
            return next(filter(None, (value(each, f"pPr/{path}") for each in (element, *styles))), "")

        label = ""
        if (name := inherited("numPr/numId")) not in ("", "0"):
            depth = inherited("numPr/ilvl") or self.numbering.level_of(name, value(element, "pPr/pStyle"))
            label = self.numbering.next(name, int(depth))
        names = " ".join(f"<{value(each, 'name').lower()}>" for each in styles)
        if outline := inherited("outlineLvl"):
            heading = int(outline) + 1 if 0 <= int(outline) < 9 else 0
        else:
            heading = int(named[1] or 1) if (named := re.search(r"<(?:heading ([1-9])|title)>", names)) else 0
        lines = (" ".join(line.split()) for line in f"{label} {text}".split("\n"))
        return Block("\n".join(filter(None, lines)) if text.strip() else "", heading=heading)

    def _styles(self, name: str) -> Iterator[Element]:
        for _ in range(20):  # A style may be based on itself.
            if (style := self.styles.get(name)) is None:
                return
            yield style
            name = value(style, "basedOn")


def _within(parent: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    """The outermost elements of these kinds that a reader would see."""
    # Each alternative is the same content again, for another version of Word.
    for child in parent[:1] if parent.tag == "AlternateContent" else parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _within(child, tags)
