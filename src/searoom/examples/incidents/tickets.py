"""Reads tickets from CSV or JSON Lines, as help desks export them and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from dateutil import parser

from searoom import SearoomError

MAX_BYTES = 10_000_000
MAX_TICKETS = 5000
HEADINGS = {
    "id": ("id", "ticketid", "issuekey", "key", "number", "ticketnumber", "ticket", "ref"),
    "subject": ("subject", "ticketsubject", "title", "summary", "shortdescription"),
    "body": ("body", "description", "ticketdescription", "text", "message", "details"),
    "service": ("service", "component", "components", "product", "system", "application", "team"),
    "opened": (
        "opened",
        "openedat",
        "created",
        "createdat",
        "createddate",
        "timestamp",
        "date",
        "time",
        "at",
    ),
    "closed": ("closed", "closedat", "resolvedat", "resolved", "solvedat", "resolveddate"),
}
"""Each field's names, the best first, without spaces or signs."""
_BLANK = ("", "-", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan", "nat", "\\n")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f]")
_GAP = r"(?:[\s,]|(?:#|//)[^\n]*)*+"
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")


@dataclass(frozen=True)
class Ticket:
    id: str
    subject: str
    body: str
    service: str
    opened: float | None
    closed: float | None


def read_tickets(path: Path) -> list[Ticket]:
    """The oldest first. A row that repeats another is dropped."""
    try:
        text = _text(path)
        if not text.strip():
            raise ValueError("it is empty. Export the tickets again")
        rows = _from_json(text) if re.match(_GAP + r"[{\[]", text) else _from_csv(text)
        records = [(place, _fields(row)) for place, row in islice(rows, MAX_TICKETS + 1)]
        if not 0 < len(records) <= MAX_TICKETS:
            raise ValueError(f"it must hold from 1 to {MAX_TICKETS:,} tickets")
        if not any(fields["subject"] or fields["body"] for _, fields in records):
            raise ValueError('no ticket has a "subject" or a "description". Add one of those')
        day_first, tickets = _day_first(records), dict[str, Ticket]()
        for number, (place, fields) in enumerate(records, 1):
            subject = fields["subject"] or fields["body"]
            opened, closed = (_time(place, fields[each], day_first) for each in ("opened", "closed"))
            name = fields["id"] or f"row-{number}"
            ticket = Ticket(
                name, subject[:300], fields["body"][:2000], fields["service"][:100], opened, closed
            )
            if tickets.setdefault(name, ticket) != ticket:
                raise ValueError(f'{place} and an earlier ticket are both "{name:.50}". Give each its own id')
            if (opened is None) != (next(iter(tickets.values())).opened is None):
                raise ValueError(f"some tickets say when they were opened and some do not: see {place}")
            if opened and closed and closed < opened:
                raise ValueError(f"{place} was closed before it was opened. Correct its times")
    except OSError as error:
        raise SearoomError(f"{path} cannot be opened: {error.strerror}. Check the path.") from error
    except (ValueError, csv.Error, RecursionError) as error:
        raise SearoomError(f"{path.name} cannot be read: {error}.") from error
    return sorted(tickets.values(), key=lambda each: each.opened or 0)


def _text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES // 10**6} MB. Export fewer tickets")
    wide = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}.get(data[:2])
    if not wide and data[:2].count(0) == 1:
        wide = "utf-16-le" if data[0] else "utf-16-be"
    try:
        text = data.decode(wide or "utf-8-sig")
    except UnicodeError:
        text = data.decode("cp1252", "replace")
    if "\0" in text:
        raise ValueError("it is not text. In a spreadsheet, save it as CSV")
    return re.sub(r"(?m)^```\w*$", "", re.sub(r"\r+\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a"))


def _plain(heading: object) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", str(heading).lower())


def _is_text(heading: object) -> bool:
    return _plain(heading) in HEADINGS["subject"] + HEADINGS["body"]


def _fields(row: Mapping[str, Any]) -> dict[str, str]:
    cells = {_plain(key): " ".join(_CONTROL.sub(" ", str(value)).split()) for key, value in row.items()}
    cells = {key: text for key, text in cells.items() if text.lower() not in _BLANK}
    return {field: next((cells[n] for n in names if n in cells), "") for field, names in HEADINGS.items()}


def _from_json(text: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    decoder, gap = json.JSONDecoder(strict=False), re.compile(_GAP)
    position, count = 0, 0
    while (skipped := gap.match(text, position)) and skipped.end() < len(text):
        value, position = decoder.raw_decode(text, skipped.end())
        if isinstance(value, dict) and not any(map(_is_text, value)):  # Such as {"tickets": [...]}.
            value = next((each for each in value.values() if isinstance(each, list) and each), value)
        for each in value if isinstance(value, list) else [value]:
            count += 1
            if not isinstance(each, dict):
                raise ValueError(f'item {count} is not a ticket, such as {{"subject": "Search is down"}}')
            yield f"ticket {count}", each


def _from_csv(text: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    known = {name for names in HEADINGS.values() for name in names}
    headers = [
        (sum(_plain(cell) in known for cell in row), -start, -rank, separator)
        for rank, separator in enumerate(",;\t|")
        for start, row in enumerate(csv.reader(text.split("\n", 30)[:30], delimiter=separator))
        if any(map(_is_text, row))
    ]
    if not headers:
        raise ValueError('no row is a header with a "subject". Add one, such as: id,opened,service,subject')
    _, start, _, separator = max(headers)
    reader = csv.reader(io.StringIO(text + "\n\0"), delimiter=separator, skipinitialspace=True)
    header = [cell.strip() for cell in next(islice(reader, -start, None))]
    names = [_plain(each) for each in header]
    if twice := [each for each in names if each in known and names.count(each) > 1]:
        raise ValueError(f'two columns are called "{twice[0]}". Rename or remove one')
    for row in reader:
        cells, place = [cell.strip() for cell in row], f"line {reader.line_num}"
        if cells == ["\0"]:  # The mark that was put at the end, which an open quotation would swallow.
            return
        if any("\0" in cell for cell in cells):
            raise ValueError("a quotation mark is never closed. Close it")
        if not any(cells) or cells == header or (cells[0].startswith("# ") and not any(cells[1:])):
            continue
        if any(cells[len(header) :]):
            raise ValueError(f"{place} has more cells than the header. Quote any that hold {separator!r}")
        if len(cells) < len(header) and "\n" in row[-1] and row[-1].count(separator) >= len(header) - 1:
            raise ValueError(f"a quotation mark before {place} is never closed. Close it")
        yield place, dict(zip(header, cells, strict=False))


def _day_first(records: list[tuple[str, dict[str, str]]]) -> bool:
    """Whether 03/04 is in April, which the file as a whole must settle."""
    values = [(place, fields[each]) for place, fields in records for each in ("opened", "closed")]
    dates = [(place, found) for place, value in values if (found := _NUMERIC_DATE.match(value))]
    orders = {
        int(d[1]) > 12 or d[2] == "." for _, d in dates if max(int(d[1]), int(d[3])) > 12 or d[2] == "."
    }
    unsure = [(place, found[0]) for place, found in dates if int(found[1]) != int(found[3])]
    if unsure and len(orders) != 1:
        place, date = unsure[0]
        raise ValueError(
            f'in {place}, "{date}" could have the day or the month first. Write it as YYYY-MM-DD'
        )
    return True in orders


def _time(place: str, text: str, day_first: bool) -> float | None:
    """A time with no zone is UTC."""
    if not text:
        return None
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # A spreadsheet's count of days.
        return round((float(text.replace(",", ".")) - 25569) * 86400, 0)
    if re.fullmatch(r"\d{10}(\d{3})?(\.\d+)?", text):
        return float(text) / (1000 if len(text.partition(".")[0]) > 10 else 1)
    try:
        first = day_first and bool(_NUMERIC_DATE.match(text))
        # Parsing on two different days shows up a value that is only part of a date.
        found, again = (
            parser.parse(text[:80], default=datetime(2000 + n, n, n), dayfirst=first) for n in (1, 2)
        )
        if found != again or not 1971 <= found.year <= 2200:
            raise ValueError
        return (found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f'in {place}, "{text:.50}" is not a time. Write it as 2026-03-09 14:30') from None
