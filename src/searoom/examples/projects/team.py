"""Who can do what, and when."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from datetime import date
from itertools import count, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from searoom import UsageError
from searoom.files import read_table, read_yaml

from .dates import DATE, DAY, WEEKDAYS, read_date

MAX_PEOPLE = 30
COLUMNS = {
    "name": ("name", "person", "member", "full name"),
    "skills": ("skills", "skill"),
    "days": ("days", "working days", "work days", "workdays"),
    "capacity": ("capacity", "fte", "availability"),
    "hours": ("hours per week", "hours a week", "hours week", "weekly hours"),
    "off": ("off", "days off", "time off", "leave", "holiday", "holidays", "vacation"),
}
_FIELDS = {alias: field for field, aliases in COLUMNS.items() for alias in aliases}
_TO = r"\s*(?:\.\.+|-|–|to|until)\s*"


class Person(BaseModel):
    name: str
    skills: list[str]
    days: list[int] = [0, 1, 2, 3, 4]
    """Monday is 0."""
    percent: int = 100
    """How much of each working day goes to the project."""
    off: list[tuple[date, date]] = []

    def can(self, skill: str | None) -> bool:
        return skill is None or skill in self.skills

    def works(self, day: date) -> bool:
        return day.weekday() in self.days and not any(first <= day <= last for first, last in self.off)

    def working(self, since: date) -> Iterator[date]:
        return filter(self.works, (since + DAY * n for n in count()))

    def needs(self, effort: int) -> int:
        """How many of their working days this many full days take."""
        return math.ceil(effort * 100 / self.percent)

    def span(self, since: date, days: int) -> tuple[date, date]:
        """The first and the last of their next `days` working days."""
        taken = list(islice(self.working(since), days))
        return taken[0], taken[-1]

    def __str__(self) -> str:
        days = ", ".join(WEEKDAYS[day][:3].title() for day in self.days)
        off = ", ".join(f"{first}" + f" to {last}" * (last > first) for first, last in self.off)
        return f"{self.name} works {days}" + f", and is off {off}" * bool(off)


class Team(BaseModel):
    people: dict[str, Person]
    unread: list[str] = []
    """The file's other columns."""

    @property
    def skills(self) -> list[str]:
        return sorted({skill for person in self.people.values() for skill in person.skills})

    def find(self, name: str) -> str | None:
        """By the whole name, or by a first name that only one person has."""
        wanted = name.strip().casefold()
        found = [each for each in self.people if each.casefold() == wanted]
        found = found or [each for each in self.people if each.split()[0].casefold() == wanted]
        return found[0] if len(found) == 1 else None


def read_team(path: Path) -> Team:
    rows, people, unread = _rows(path), dict[str, Person](), dict[str, None]()
    for number, row in enumerate(rows, 1):
        try:
            person = _person(row, unread)
            if people.setdefault(person.name.casefold(), person) is not person:
                raise UsageError(f"{person.name} is listed twice. Give each person one name of their own.")
        except UsageError as error:
            raise UsageError(f"{path}, {getattr(row, 'place', f'person {number}')}: {error}") from None
        if len(people) > MAX_PEOPLE:
            raise UsageError(f"{path} has more than {MAX_PEOPLE} people. List only those on the project.")
    holidays = people.pop("everyone").off if "everyone" in people else []
    if not any(person.skills for person in people.values()):
        raise UsageError(f'{path} lists nobody with a skill. Give each person a "name" and "skills".')
    for person in people.values():
        person.off = sorted({*person.off, *holidays})
    return Team(people={person.name: person for person in people.values()}, unread=list(unread))


def _rows(path: Path) -> list[Any]:
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return list(read_table(path, _FIELDS))
    data = read_yaml(path)
    if isinstance(data, dict) and len(data) == 1 and str(*data).lower() in ("team", "people", "members"):
        [data] = data.values()
    if isinstance(data, dict) and all(isinstance(each, dict) for each in data.values()):
        return [{"name": name, **each} for name, each in data.items()]
    if not isinstance(data, list) or not all(isinstance(each, dict) for each in data):
        raise UsageError(f'{path} is not a list of people. Write "- {{name: Ann, skills: [design]}}".')
    return data


def _person(row: Mapping[Any, Any], unread: dict[str, None]) -> Person:
    cells = dict.fromkeys(COLUMNS, "")
    for key, value in row.items():
        text = "; ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
        text = " ".join(text.replace("\n", "; ").split())
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", str(key))
        field = _FIELDS.get(" ".join(words).lower())
        if field is None:
            unread[f"{key!s:.40}"] = None
        elif cells[field] or len(text) > 5000:
            raise UsageError(f'"{key}" is given twice, or has over 5,000 characters.')
        elif field not in ("skills", "off") or text.lower() not in ("-", "none", "n/a", "na", "null"):
            cells[field] = text
    if not 0 < len(cells["name"]) <= 60 or not cells["name"].isprintable():
        raise UsageError('there must be a "name", of up to 60 printable characters.')
    days = _days(cells["days"] or "mon-fri")
    return Person(
        name=cells["name"],
        skills=list(dict.fromkeys(_parts(cells["skills"]))),
        days=days,
        percent=_percent(cells["capacity"]) if cells["capacity"] else _share(cells["hours"], len(days)),
        off=_off(cells["off"]),
    )


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[,;|]| / ", text.lower()) if part.strip()]


def _days(text: str) -> list[int]:
    days = set[int]()
    for part in re.findall(r"[^\s,;|/&]+", re.sub(_TO, "-", text.lower().replace(" and ", " "))):
        ends = [[n for n, day in enumerate(WEEKDAYS) if day.startswith(end)] for end in part.split("-")]
        if len(ends) > 2 or any(len(end) != 1 for end in ends):
            break
        days |= {(ends[0][0] + n) % 7 for n in range((ends[-1][0] - ends[0][0]) % 7 + 1)}
    else:
        if days:
            return sorted(days)
    raise UsageError(f'"{text:.60}" does not name working days. Write "Mon-Thu" or "Mon, Wed".')


def _percent(text: str) -> int:
    if found := re.fullmatch(r"(\d{0,3}[.,]\d{1,20}|\d{1,3}) ?(%?)", text):
        number = float(found[1].replace(",", "."))
        # A bare 40 could be hours a week.
        if 10 <= (percent := round(number * (1 if found[2] else 100))) <= 100:
            return percent
    raise UsageError(f'the capacity "{text:.60}" is not from 10% to 100%. Write it as "50%" or 0.5.')


def _share(hours: str, days: int) -> int:
    """The percentage of full days, of 8 hours, that this many hours a week come to."""
    if not hours:
        return 100
    found = re.fullmatch(r"(\d\d?(?:[.,]\d+)?) ?(?:h|hrs|hours)?", hours, re.I)
    if found and (percent := round(float(found[1].replace(",", ".")) * 100 / (8 * days))) >= 10:
        return min(percent, 100)
    raise UsageError(f'"{hours:.60}" is not from {days * 0.8:g} to 99 hours a week. Write it as 20.')


def _off(text: str) -> list[tuple[date, date]]:
    pattern = re.compile(rf"(?<!\d)({DATE})(?:{_TO}({DATE}))?", re.I)
    if rest := pattern.sub("", text).replace(" and ", "").strip(" ,;|"):
        raise UsageError(f'"{rest:.60}" is not a day off. Write "2027-03-08 to 2027-03-12; 2027-04-01".')
    spans = [(read_date(first), read_date(last or first)) for first, last in pattern.findall(text)]
    for first, last in spans:
        if not 0 <= (last - first).days <= 730:
            raise UsageError(f"days off from {first} to {last} must run forwards, for up to two years.")
    return spans
