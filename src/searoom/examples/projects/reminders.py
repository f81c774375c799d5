"""Which reminders are owed on a day. A key names each one, so that it is sent at most once."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from pydantic import BaseModel

from .dates import spoken
from .plans import Plan, forecast
from .risks import overdue


class Reminder(BaseModel):
    key: str
    to: str
    day: date
    text: str


def owed(plan: Plan, today: date) -> list[Reminder]:
    """The most urgent first. Nobody is reminded on a free day, or of a task that waits for another."""
    people = {name.casefold(): each for name, each in plan.team.people.items()}
    found = []
    for _, task, kind, name, text in sorted(_all(plan, today), key=lambda each: each[0]):
        person = people.get(name.casefold())
        if person.works(today) if person else today.weekday() < 5:
            to = person.name if person else name
            found.append(Reminder(key=f"{plan.id}/{task}/{kind}/{to}", to=to, day=today, text=text))
    return found


def _all(plan: Plan, today: date) -> Iterator[tuple[int, str, str, str, str]]:
    for id, each in forecast(plan, today).items():
        task, person = plan.task(id), plan.bookings[id].person
        if each.waits:
            continue
        if each.due < today:
            yield (
                0,
                id,
                "overdue",
                person,
                f'{task} was due on {spoken(each.due)}. Say "{id} is done" once it is.',
            )
            if plan.manager.casefold() != person.casefold():
                yield 1, id, "late", plan.manager, overdue(plan, id, today)
        elif each.due == today:
            yield 2, id, "due", person, f"{task} is due today."
        elif each.start <= today:
            yield 3, id, "start", person, f"{task} can start. It is due on {spoken(each.due)}."
