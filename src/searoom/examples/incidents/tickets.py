"""Reads tickets from CSV or JSON Lines, as help desks export them and spreadsheets save them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dateutil import parser

from searoom import UsageError
from searoom.files import Row, read_table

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
_NUMERIC_DATE = re.compile(r"(?<![\d/.-])(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}(?!\d)")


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
    rows = read_table(path, [*HEADINGS, *(name for names in HEADINGS.values() for name in names)])
    try:
        records = [(row.place, _fields(row)) for row in rows]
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
    except ValueError as error:
        raise UsageError(f"{path}: {error}.") from None
    return sorted(tickets.values(), key=lambda each: each.opened or 0)


def _fields(row: Row) -> dict[str, str]:
    return {
        field: next(filter(None, (_cell(row, name) for name in names)), "")
        for field, names in HEADINGS.items()
    }


def _cell(row: Row, name: str) -> str:
    """Trackers export a component as `[{"id": 7, "name": "Mail"}]`."""
    value: Any = row.get(name)
    parts = [
        each.get("name", each) if isinstance(each, dict) else each
        for each in (value if isinstance(value, list) else [value])
    ]
    if any(isinstance(each, dict | list) for each in parts):
        raise ValueError(f'in {row.place}, "{name}" is not text. Export one flat record for each ticket')
    text = " ".join(_CONTROL.sub(" ", ", ".join(map(str, parts))).split())
    return "" if text.lower() in _BLANK else text


def _day_first(records: list[tuple[str, dict[str, str]]]) -> bool:
    """Whether 03/04 is in April, which the file as a whole must settle."""
    values = [(place, fields[each]) for place, fields in records for each in ("opened", "closed")]
    dates = [(place, found) for place, value in values if (found := _NUMERIC_DATE.search(value))]
    orders = {int(d[3]) <= 12 for _, d in dates if max(int(d[1]), int(d[3])) > 12 or d[2] == "."}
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

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:  # CST and IST each name several zones.
            raise LookupError
        return offset

    # dateutil would take UTC+2 as POSIX does, for two hours behind.
    plain = re.sub(r"(?i)(UTC|GMT) ?(?=[+-]\d)", "", text[:80])
    try:
        first = day_first and bool(_NUMERIC_DATE.search(text))
        # Parsing on two different days shows up a value that is only part of a date.
        found, again = (
            parser.parse(plain, default=datetime(2000 + n, n, n), dayfirst=first, tzinfos=zone)
            for n in (1, 2)
        )
        if found != again or not 1971 <= found.year <= 2200:
            raise ValueError
        return (found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp()
    except LookupError:
        raise ValueError(f'in {place}, "{text:.50}" names its zone. Give the offset, as in -05:00') from None
    except (ValueError, ArithmeticError):
        raise ValueError(f'in {place}, "{text:.50}" is not a time. Write it as 2026-03-09 14:30') from None
