"""Rebuilds paragraphs and headings from a PDF, which stores only lines and where they are."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

from searoom.files.blocks import CELLS, Block, legible

_BULLET = r"[•◦▪■●‣∙·*–\ufffd-]"
_MARKER = re.compile(rf"(?:{_BULLET}|\d+(?:\.\d+)+\.?|\(?(?:\d{{1,3}}|[a-zA-Z]|[ivxIVX]{{2,5}})[.)])(?=\s)")
_PAGE_NUMBER = re.compile(r"(?i)[-–\s]*(?:page\s|p\.\s?)?(\d{1,4}|[ivx]{1,5})(?:\s?(?:of|/)\s?\d+)?[-–\s]*")
_ENDED = re.compile(r"""(?:[.:;!?。]["'”’)]*|; (?:and|or))$""")


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    """A tab stands for a wide gap."""
    page: int
    turn: int
    left: float
    right: float
    base: float
    size: float
    bold: bool


@dataclass(frozen=True, slots=True)
class Picture:
    digest: str
    share: float
    """How much of its page it covers."""
    width: float
    height: float


@dataclass(frozen=True, slots=True)
class Page:
    height: float
    lines: list[Line]
    pictures: list[Picture]
    strokes: int
    """The points in its curves. Letters that were turned into outlines have many."""
    notes: list[str]
    invisible: int = 0
    """How many of its characters are drawn with no ink, which is how OCR adds them."""


def without_margins(pages: list[Page]) -> list[list[Line]]:
    """Each page's lines, less its number and what repeats at the top or the bottom of most pages."""
    usual = _body_size([line for page in pages for line in page.lines])
    margins = [[line for line in _outermost(page) if line.size <= usual * 1.15] for page in pages]
    seen = Counter(key for lines in margins for key in {key for line in lines for key in _repeats(line)})
    running = {
        line
        for lines in margins
        for line in lines
        if _PAGE_NUMBER.fullmatch(line.text)
        or any(seen[key] >= max(2, len(pages) * 0.4) for key in _repeats(line))
    }
    return [[line for line in page.lines if line not in running] for page in pages]


def _outermost(page: Page) -> list[Line]:
    """Up to three lines at each end that lie in the margin, with a gap between them and the rest."""
    found: list[Line] = []
    upright = sorted((line for line in page.lines if not line.turn), key=lambda line: line.base)
    for lines in (upright, upright[::-1]):
        for count, line in enumerate(lines[:3], 1):
            if page.height * 0.12 < line.base < page.height * 0.88:
                break
            if count == len(lines) or abs(lines[count].base - line.base) > line.size * 1.7:
                found += lines[:count]
    return found


def _repeats(line: Line) -> list[tuple[str, int]]:
    """What stays the same from page to page: all of it, or all but a number that counts the pages."""
    text, height = line.text[:300], round(line.base / 4)
    counted = (
        f"{text[: found.start()]}\0{int(found[0]) - line.page}\0{text[found.end() :]}"
        for found in re.finditer(r"\d{1,6}", text)
        if not line.bold and not _MARKER.match(text)
    )
    # A book's running head changes with the chapter, and has the page's number at one end.
    ends = (text.partition("\t")[0], text.rpartition("\t")[2]) if "\t" in text else ()
    folios = (f"\0{int(end) - line.page}" for end in ends if end.isdecimal() and line.page > 1)
    return [(each, height) for each in (text, *counted, *folios)]


def _body_size(lines: list[Line]) -> float:
    sizes = Counter[float]()
    for line in lines:
        sizes[line.size] += len(line.text)
    return max(sizes, key=lambda size: sizes[size], default=0)


def paragraphs(lines: list[Line]) -> list[Block]:
    usual = _body_size(lines)
    leading = _leading(lines)
    on_page = defaultdict[int, list[Line]](list)
    for line in lines:
        on_page[line.page].append(line)
    groups = [[line] for line in lines[:1]]
    for above, line in pairwise(lines):
        if _continues(groups[-1], line, leading, _edge(above, on_page[above.page])):
            groups[-1].append(line)
        elif _is_next_cell(groups[-1], line):
            groups[-1].append(replace(line, text=f"\t{line.text}"))
        else:
            groups.append([line])
    words = set(re.findall(r"\w+(?:-\w+)*", legible(" ".join(line.text for line in lines)).lower()))
    texts = [_joined(group, words) for group in groups]
    looks = [_look(group, text, usual) for group, text in zip(groups, texts, strict=True)]
    levels = {size: level for level, size in enumerate(sorted(set(looks) - {0}, reverse=True), 1)}
    return [
        Block(text, group[0].page, min(levels.get(look, 0), 6))
        for group, text, look in zip(groups, texts, looks, strict=True)
    ]


def _leading(lines: list[Line]) -> float:
    """The step from one line of a paragraph to the next, as a multiple of the type's size."""
    steps = [
        (step, below.text[0].islower() and not _ENDED.search(above.text))
        for above, below in pairwise(lines)
        if above.size == below.size > 0
        and 0.8 < (step := round((above.base - below.base) / above.size, 1)) < 2.6
    ]
    wrapped = Counter(step for step, is_wrapped in steps if is_wrapped)
    return wrapped.most_common(1)[0][0] if wrapped else 1.3


def _edge(line: Line, page: list[Line]) -> float:
    """The right edge of the column that a line is in."""
    near = page if len(page) < 500 else [line]
    rights = sorted(each.right for each in near if each.left < line.right and each.turn == line.turn)
    # A title may span two columns.
    return max([line.right, *rights[: len(rights) - len(rights) // 5][-1:]])


def _is_row(line: Line) -> bool:
    marker = _MARKER.match(line.text)
    return "\t" in line.text[marker.end() + 1 if marker else 0 :].lstrip("0123456789")[1:]


def _is_next_cell(group: list[Line], line: Line) -> bool:
    """After a cell that wraps, the row goes on to its right, back at the top."""
    first, above = group[0], group[-1]
    level = above.base < line.base < first.base + first.size / 2
    return line.page == first.page and len(group) < 12 and level and line.left > above.right


def _continues(group: list[Line], line: Line, leading: float, edge: float) -> bool:
    above = group[-1]
    if line.turn != above.turn or abs(line.size - above.size) > 0.6 or _is_row(line):
        return False
    step, ended = above.base - line.base, bool(_ENDED.search(above.text))
    flows = line.page != above.page or step < 0
    runs_on = not ended and line.text[0].islower() and not _MARKER.match(line.text)
    if _is_row(group[0]) or any(each.text[0] == "\t" for each in group[-12:]):
        return not flows and step < above.size * (leading + 0.25) and line.left > group[0].left + line.size
    # A line that had room for the next word was ended on purpose.
    word = (line.right - line.left) / len(line.text) * (len(line.text.split()[0]) + 1)
    short = above.right + word * 1.3 + line.size < edge
    if not flows and step > above.size * (2.6 if runs_on and not short else leading + 0.25):
        return False
    if runs_on:
        return True
    if short or (above.bold and not line.bold and len(group) == 1 and len(above.text) < 60):
        return False
    if _MARKER.match(line.text):
        # "... as in clause" may wrap just before "4.2 of this agreement".
        return not ended and line.text[0].isdigit() and line.text.split()[1][0].islower()
    indented = not flows and len(group) > 1 and line.left > above.left + line.size * 0.8
    return not (ended and (flows or indented or line.bold != above.bold))


def _joined(group: list[Line], words: set[str]) -> str:
    parts: list[str] = []
    for line in group:
        text = line.text
        if not parts and (marker := _MARKER.match(text) or re.match(r"\d+(?=\t)", text)):
            label = "•" if marker[0] == "\ufffd" else marker[0]
            text = f"{label} {text[marker.end() :].lstrip()}"
        text = text.replace("\t", CELLS if _is_row(group[0]) or text[0] == "\t" else " ")
        wraps = parts and not text.startswith(CELLS)
        if wraps and (broken := re.search(r"(\w{1,40})[-‐\xad]$", parts[-1][-41:])):
            head, tail = legible(broken[1]), legible(re.split(r"\W", text)[0])
            if parts[-1].endswith("\xad") or _is_one_word(head, tail, words):
                parts[-1] = parts[-1][:-1]
        elif wraps:
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


def _is_one_word(head: str, tail: str, words: set[str]) -> bool:
    """Whether a hyphen at the end of a line is the typesetter's. The document's own words decide."""
    if f"{head}-{tail}".lower() in words or not (head + tail).isalpha():
        return False
    if (head + tail).lower() in words:
        return True
    return tail.islower() and head.lower() not in ("non", "self", "third", "well", "cross", "half")


def _look(group: list[Line], text: str, usual: float) -> float:
    """The size of a heading, and 0 for anything else."""
    size = group[0].size
    if len(text) > 150 or _is_row(group[0]) or not any(map(str.isalpha, text)):
        return 0
    bold = all(line.bold for line in group) and size >= usual - 0.5 and not text.endswith((",", ";"))
    return round(size) if size > usual * 1.12 or (bold and len(text) < 80) else 0
