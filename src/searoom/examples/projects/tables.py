"""Reads a table of tasks. Its columns say what each cell is, so a title is never taken for an instruction."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import zip_longest

from searoom import UsageError

from .dates import read_date

COLUMNS = {
    "id|no|number|#": "id",
    "task|task name|title|summary|item": "task",
    "skills?|role": "skill:",
    "after|depends on|dependenc(y|ies)|predecessors?|blocked by": "after",
    "owner|who|person|assignee|assigned to": "owner:",
    "due|due date|deadline": "due",
    "status|done": "status",
}
"""Headings, and what each column is. Most are the word that opens its clause."""
_UNITS = {"h|hrs?|hours?": "hours", "d|days?": "days", "w|wks?|weeks?": "weeks", "months?": "months"}
_EFFORT = "est|estimated?|effort|duration"
_FILLER = "in|of|work|working|business|person|man"
"""An estimate's heading is made of these three kinds of word."""
KEY = r"[A-Za-z]{1,10}-\d{1,6}|T\d{1,3}"
"""A task's own id, such as WEB-12 or T3."""
_OVER = r"done|finished|completed?|closed|resolved|cancell?ed|dropped|won'?t (do|fix)|yes|x"


@dataclass(frozen=True)
class Row:
    label: str
    title: str
    over: bool
    after: str
    clauses: str
    """The other cells, as a list item would give them: "takes 3 days; owner: Ben"."""


def as_line(cells: Iterable[object]) -> str:
    return "".join("| " + " ".join(str(cell).split()).replace("|", "\\|") + " " for cell in cells)


def listed(lines: Iterable[str], notes: list[str]) -> Iterator[str | Row]:
    """The lines, with a `Row` in place of each under a header that names a task column."""
    header = list[str]()
    for line in lines:
        cells = [each.strip(" *").replace("\\|", "|") for each in re.split(r"(?<!\\)\|", line.strip())]
        cells = cells[1:] if line.lstrip().startswith("|") else cells
        if "|" not in line:
            header = [] if line.strip() else header  # A document's rows have empty lines between them.
            yield line
        elif _is_header(cells) and not (header and any(each[:1].isdigit() for each in cells)):
            header = cells
            if others := [each for each in cells if each and not _column(each)]:
                notes.append(f"Not read in the table: {', '.join(others):.200}.")
        elif not header:
            yield line
        elif re.search(r"\w", line) and not re.match(r"\W*(sub)?totals?\W*\|", line, re.I):
            yield _row(header, cells)


def _is_header(cells: list[str]) -> bool:
    return "task" in map(_column, cells) and sum(map(bool, map(_column, cells))) > 1


def _column(heading: str) -> str:
    name = re.split(r"[(\[]", heading.lower())[0].strip(" .")
    words = [each for each in _words(name) if not re.fullmatch(_FILLER, each)]
    if len(name) > 1 and words and all(re.fullmatch("|".join([_EFFORT, *_UNITS]), each) for each in words):
        return "takes"
    return next((column for names, column in COLUMNS.items() if re.fullmatch(names, name)), "")


def _row(header: list[str], cells: list[str]) -> Row:
    row, beyond = dict[str, str](), list[str]()
    for heading, cell in zip_longest(header, cells, fillvalue=""):
        if cell.lower() in ("", "-", "–", "—", "none", "n/a", "tbd"):
            continue
        if _column(heading) == "takes":
            cell = _estimate(cell, heading)
        elif _column(heading) == "due":
            read_date(cell, date(2000, 1, 1))  # What is no date must not pass for a part of the title.
        cell = " ".join(re.sub(r"\*\*|`", "", cell).split())
        row.setdefault(_column(heading), cell if _column(heading) == "task" else cell.replace(";", ","))
        beyond += [cell] * (not heading)
    number, title, status = (row.pop(each, "") for each in ("id", "task", "status"))
    if not title:
        raise UsageError(f'The row "{" | ".join(cells):.100}" names no task. Fill it in, or take it out.')
    known = re.fullmatch(rf"#?(\d{{1,3}}(?:\.\d+)*|[A-Za-z]|{KEY})", number)
    after = row.pop("after", "")
    clauses = [*(f"{word} {cell}" for word, cell in row.items() if word), *beyond]
    over = bool(re.fullmatch(_OVER, status.lower()))
    return Row(known[1] if known else "", title, over, after, "; ".join(clauses))


def _estimate(cell: str, heading: str) -> str:
    if re.fullmatch(r"(about |~ ?)?\d+([.,]\d\d?| ?[-–] ?\d+)?", cell):
        return f"{cell} {_unit(heading)}"
    if not re.search(r"(\d ?[hdw]|(hr|hour|day|wk|week|month)s?)$", cell, re.I):
        raise UsageError(f'"{cell:.60}" under "{heading}" is not an estimate. Write it as "3 days".')
    return cell


def _unit(heading: str) -> str:
    named = {
        next((unit for names, unit in _UNITS.items() if re.fullmatch(names, word)), "")
        for word in _words(heading)
        if not re.fullmatch(f"{_EFFORT}|{_FILLER}", word)
    }
    if "" in named or len(named) > 1:
        raise UsageError(f'The unit of "{heading:.60}" is not known. Use hours, days, weeks or months.')
    return named.pop() if named else "days"


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\s_.,:/()\[\]-]+", heading.lower())
