"""Splits a document into clauses.

Invariant: no wording is lost. All but page numbers and decoration ends up in some clause's title or text, so
a wrong split can mislabel a finding but not hide it.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from searoom.files import Document

from .statements import CITES, CLOSED, Break, breaks, sentences

_NAMED = re.compile(
    r"(?i:(?:section|article|clause|schedule|exhibit|annex|appendix)\s|§ ?)"
    r"(?:\d{1,3}(?:\.\d{1,3})*|[IVXL]{1,7}|[A-Z])(?=[.:]?$|[.:]\s|\s[-–—A-Z])"
)
_DECIMAL = re.compile(r"\d{1,3}(?:\.\d{1,3})+(?=\.?(?:\s|$))|\d{1,3}(?=[.)](?:\s|$)|\.?\s?[A-Z][A-Za-z])")
_LETTERED = re.compile(r"\((?:[A-Za-z]|[ivx]{2,5}|\d{1,2})\)(?=\s|$)|(?:[A-Za-z]|[IVX]{2,6})(?=[.)](?:\s|$))")
_MINOR = re.compile(r"a|an|and|as|at|by|for|from|in|of|on|or|the|this|to|with")
_VERB = re.compile(r"(?i)\b(shall|will|may|must|is|are|can|cannot|agrees?|means)\b")
_DECORATION = re.compile(r"(?i)[-=*_~ ]*|page \d+( (of|/) \d+)?|[-–] ?\d+ ?[-–]")
_HYPHENATED = re.compile(r"(?i)\b(non|self|third|pre|co|\w+ty|\w*-\w+)-$")


@dataclass(frozen=True)
class Clause:
    number: str
    """As the contract writes it, or its place among the clauses, such as "¶3"."""
    title: str
    text: str
    page: int | None = None
    breaks: tuple[Break, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.number} {self.title}".strip()


@dataclass(frozen=True)
class _Line:
    text: str
    page: int | None
    opens: bool
    """Whether it is the first of its paragraph."""
    heading: bool


_EDGE = _Line("", None, opens=True, heading=False)


@dataclass
class _Draft:
    number: str
    page: int | None
    title: str = ""
    lines: list[_Line] = field(default_factory=list)


def tidy(text: str) -> str:
    """One line, with no fancy letters or invisible characters that could hide a word from a rule."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    return " ".join("".join(_plain(each) for each in spaced if each.isprintable()).split())


def _plain(sign: str) -> str:
    """NFKC alone would misquote: it turns "1½" into "11⁄2", and "10²" into "102"."""
    kept = sign == "…" or unicodedata.category(sign) in ("No", "So", "Sk", "Lo", "Lm")
    return sign if kept else unicodedata.normalize("NFKC", sign)


def split(document: Document) -> list[Clause]:
    """By numbers if it has them, else by letters, else by headings, else by paragraphs."""
    lines = list(_lines(document))
    for markers in (_NAMED, _DECIMAL), (_LETTERED,):
        drafts = _drafts(lines, *markers)
        if sum(bool(each.number) for each in drafts) > 1:
            return _finish(drafts)
    drafts = _drafts(lines)
    if sum(bool(each.title) for each in drafts) < 3:
        drafts = _drafts(lines, paragraphs=True)
    return _finish(drafts)


def _lines(document: Document) -> Iterator[_Line]:
    for block in document.blocks:
        opens = True
        for raw in block.text.replace("\xad\n", "").splitlines():
            # A star at both ends is a box that is drawn round the text.
            bulleted = raw if raw.endswith(" *") else re.sub(r"^\s*\*(?=\s+[^\s*])", "•", raw)
            text = tidy(bulleted.replace("**", "")).strip("*# ")
            if _DECORATION.fullmatch(text):
                opens = opens or not text.strip("-=")
            else:
                yield _Line(text, block.page, opens, block.heading > 0)
                opens = False


def _drafts(lines: list[_Line], *markers: re.Pattern[str], paragraphs: bool = False) -> list[_Draft]:
    drafts, last = [_Draft("", lines[0].page if lines else None)], ""
    spaced = any(line.opens for line in lines[1:])
    for before, line, after in zip([_EDGE, *lines], lines, [*lines[1:], _EDGE], strict=False):
        draft, alone = drafts[-1], line.opens and after.opens
        # A wrapped line or a new page can start with "7." too, in the middle of a sentence.
        fresh = not draft.lines or bool(CLOSED.search(before.text))
        apart = fresh or (line.opens and line.page == before.page)
        number, rest, expected = _marker(line.text, markers, last)
        if number and (fresh or ((apart or expected) and not CITES.search(before.text))):
            if _is_item(draft, number, rest):
                draft.lines.append(line)
                continue
            # With no empty line under it, a title could be the first line of a sentence.
            whole = after.opens or (_capitalised(rest) and not after.text[0].islower())
            drafts.append(_begin(last := number, rest, line, whole))
        elif _is_title(line.text) and (line.heading or (apart and _looks_like_heading(line.text, alone))):
            if draft.number and not (draft.title or draft.lines):
                draft.title = line.text  # "ARTICLE IV", and its name on the next line.
            else:
                drafts.append(_Draft("", line.page, line.text.rstrip(":")))
        elif paragraphs and draft.lines and (line.opens or not spaced) and _between_sentences(before, line):
            drafts.append(_Draft("", line.page, lines=[line]))
        else:
            draft.lines.append(line)
    return drafts


def _marker(text: str, markers: tuple[re.Pattern[str], ...], last: str) -> tuple[str, str, bool]:
    """A line's number, the rest of it, and whether that number is due after `last`."""
    if found := next(filter(None, (each.match(text) for each in markers)), None):
        rest = text[found.end() :].lstrip(".):-–— ")
        expected = _follows(last, found[0]) and not rest[:1].islower()
        # "12 Harbour Street" has no full stop or bracket after its number, and no clause 11 before it.
        if expected or not found[0].isdigit() or text[found.end()] in ".)":
            return found[0], rest, expected
    return "", text, False


def _between_sentences(before: _Line, line: _Line) -> bool:
    return before.text.rstrip("\"'”’)").endswith(".") and not line.text[0].islower()


def _follows(last: str, number: str) -> bool:
    """Whether 4.3, 5 or 5.1 could come after 4.2, say."""
    old, new = ([int(each) for each in re.findall(r"\d+", text)] for text in (last, number))
    steps = [[*old[:depth], old[depth] + 1] for depth in range(len(old))] + [[*old, 1], [1]]
    return any(new in (step, [*step, 1]) for step in steps)


def _is_item(draft: _Draft, number: str, rest: str) -> bool:
    """A list's items stay with the words that lead into them, such as "The Supplier shall not:"."""
    top = draft.number.partition(".")[0]
    restarts = number.isdigit() and top.isdigit() and int(number) <= int(top)
    return (restarts or rest[:1].islower()) and any(":" in line.text for line in draft.lines)


def _begin(number: str, rest: str, line: _Line, whole: bool) -> _Draft:
    """A title has a line of its own, or runs into the text: "4. Payment. The Customer shall"."""
    title, *body = sentences(rest) or [""]
    if _is_title(title) and (line.heading or (body and _capitalised(title)) or (whole and _is_name(rest))):
        return _Draft(number, line.page, title.rstrip(".:"), [replace(line, text=each) for each in body])
    return _Draft(number, line.page, "", [replace(line, text=rest)] if rest else [])


def _is_title(text: str) -> bool:
    short = 0 < len(text.split()) <= 10
    return short and not text[0].islower() and not _VERB.search(text) and " | " not in text


def _capitalised(text: str) -> bool:
    words = text.split()
    return len(words) <= 3 or all(not word[0].islower() or _MINOR.fullmatch(word) for word in words)


def _is_name(text: str) -> bool:
    """Neither a short sentence, nor the start of a long one."""
    last = text.split()[-1]
    if len(sentences(text)) > 1 or last[-1] in ',;"”' or _MINOR.fullmatch(last) or CITES.search(last):
        return False
    return last[-1].isalnum() or (_capitalised(text) and not last[0].islower())


def _looks_like_heading(text: str, alone: bool) -> bool:
    shaped = text[0].isalpha() and text[-1] not in ".,;" and ": " not in text and not _LETTERED.match(text)
    return shaped and _capitalised(text) and (alone or (text.isupper() and len(text) < 40))


def _finish(drafts: list[_Draft]) -> list[Clause]:
    clauses, titles = list[Clause](), dict[str, str]()
    for at, draft in enumerate(drafts):
        key, following = _key(draft.number), drafts[at + 1] if at + 1 < len(drafts) else None
        titles[key] = title = draft.title or (titles.get(key.rpartition(".")[0], "") if "." in key else "")
        if title and not draft.lines and following and following.number and not following.title:
            following.title = title  # A heading over clauses that have none of their own.
        elif draft.lines or title:
            number = draft.number or f"¶{len(clauses) + 1}"
            pieces = _unwrap([line.text for line in draft.lines])
            found = tuple(breaks(pieces, [line.opens for line in draft.lines]))
            clauses.append(Clause(number, title, "".join(pieces), draft.page, found))
    return clauses


def _key(number: str) -> str:
    return number.rpartition(" ")[2]


def _unwrap(lines: list[str]) -> list[str]:
    """Each line, with the space that joins it to the next."""
    parts: list[str] = []
    for line in lines:
        if parts and parts[-1][-2:-1].isalpha() and parts[-1].endswith("-"):
            if line[0].islower() and not _HYPHENATED.search(parts[-1][-30:]):
                parts[-1] = parts[-1][:-1]
        elif parts:
            parts[-1] += " "
        parts.append(line)
    return parts
