"""Dates as people write them. One that could be two different days is refused."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta

from dateutil import parser

from searoom import UsageError

DAY = timedelta(days=1)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
)
_NUMBER = r"\d\d?(?:st|nd|rd|th)?\b"
_YEAR = r"(?:\.?,?[ -]\d{4}|-\d\d)?"
DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ T]00:00(?::00)?)?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|{_NUMBER}[ -]{_MONTH}{_YEAR}|{_MONTH}\.? {_NUMBER}{_YEAR})"
)


def read_date(text: str, today: date | None = None) -> date:
    """A date with no year, or a weekday, is the next one from `today`. With no `today`, it is refused."""
    if today and text.lower() in ("today", "tomorrow"):
        return today + DAY * (text.lower() == "tomorrow")
    if today and text.lower() in WEEKDAYS:
        return today + DAY * ((WEEKDAYS.index(text.lower()) - today.weekday()) % 7)
    orders = [False] if re.match(r"\D*\d{4}", text) or re.search(_MONTH, text, re.I) else [False, True]
    years = [today.year, today.year + 1] if today else [2000, 2004]
    try:
        if not re.fullmatch(DATE, text, re.I):
            raise ValueError(text)
        found = [
            {parser.parse(text, default=datetime(year, 1, 1), dayfirst=first).date() for first in orders}
            for year in years
        ]
    except (ValueError, OverflowError):
        raise UsageError(f'"{text:.60}" is not a date. Write it as 2027-03-31.') from None
    if len(found[0]) > 1:
        raise UsageError(f'"{text}" could be either of two months. Write it as 2027-03-31.')
    this, following = min(found[0]), min(found[1])
    if not 1990 <= this.year <= 2200 or (this != following and not today):
        raise UsageError(f'"{text}" needs a year from 1990 to 2200. Write it as 2027-03-31.')
    return following if today and this < today else this


def spoken(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b}"


def counted(days: int) -> str:
    return f"{days} working day{'s' * (days != 1)}"
