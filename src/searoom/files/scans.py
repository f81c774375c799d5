"""Tells a scanned page from a logo, a chart or a letterhead, by its size and by the text that it has."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from searoom.files.layout import Line, Page

_TEXT = 150
"""The fewest characters that are a page's own text."""
_SHEET = 595 * 842
"""The area of A4, in points."""
_POINTS = {"pt": 1, "in": 72, "cm": 28.35, "mm": 2.835, "px": 0.75}


def _is_page_sized(share: float, width: float, height: float) -> bool:
    """A scan pasted between margins covers well under half a sheet. It is upright, as charts seldom are."""
    return share > (0.3 if height > width * 1.2 else 0.45)


def has_pasted_page(body: Element, characters: int) -> bool:
    """Of a Word file. A picture behind the text is a letterhead, if there is text to go over it."""
    behind = [each for w, h, each in _frames(body) if _is_page_sized(w * h / _SHEET, w, h)]
    return not all(behind) or characters < _TEXT * len(behind)


def _frames(body: Element) -> Iterator[tuple[float, float, bool]]:
    """Each picture's width and height in points, and whether it lies behind the text."""
    for frame in body.iter():
        if frame.tag in ("inline", "anchor") and (size := frame.find("extent")) is not None:
            # A text box is not as large a picture as the logo in it.
            if len(frame.findall(".//blip")) > len(frame.findall(".//txbxContent//blip")):
                width, height = (int(size.get(each, 0)) / 12_700 for each in ("cx", "cy"))
                yield width, height, frame.get("behindDoc") in ("1", "true")
        elif frame.find("imagedata") is not None:  # As older versions of Word write a picture.
            style = frame.get("style", "")
            found = re.findall(r"(?<![\w-])(width|height): ?(\d+(?:\.\d+)?)(pt|in|cm|mm|px)", style)
            sides = {side: float(number) * _POINTS[unit] for side, number, unit in found}
            yield sides.get("width", 0), sides.get("height", 0), "z-index:-" in style


def scanned_pages(pages: list[Page], bodies: list[list[Line]]) -> list[int]:
    """Of a PDF. A picture that another page has text over is a letterhead."""
    written = [_is_written(page, body) for page, body in zip(pages, bodies, strict=True)]
    letterheads = {each.digest for at, page in enumerate(pages) if written[at] for each in page.pictures}
    return [
        at + 1
        for at, page in enumerate(pages)
        if not written[at] and _is_scanned(page, bodies[at], letterheads)
    ]


def _is_written(page: Page, body: list[Line]) -> bool:
    """Stamps and footers are added to scans: in the margins, in small type, or sideways."""
    inner = (line for line in body if line.turn or 0.1 < line.base / max(page.height, 1) < 0.9)
    weight = sum(len(line.text) / (4 if line.turn or line.size < 9 else 1) for line in inner)
    return weight >= _TEXT or page.invisible >= 40


def _is_scanned(page: Page, body: list[Line], letterheads: set[str]) -> bool:
    pictures = [each for each in page.pictures if each.digest not in letterheads]
    covered = sum(each.share for each in pictures)
    if not page.lines:
        return covered > 0 or page.strokes > 200
    if not body:
        return covered > 0.05 or page.strokes > 2000
    if any(line.size >= 18 for line in body):  # A title over a cover picture.
        return False
    largest = max(pictures, key=lambda each: each.share, default=None)
    return largest is not None and _is_page_sized(covered, largest.width, largest.height)
