"""What could make a plan late, and what already has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date

from .dates import DAY, counted, spoken
from .plans import Outlook, Plan, finish, forecast

BUSY = 0.9
"""A person is overloaded when more than this share of their days is booked, over at least `LONG` days."""
LONG = 10
THIN = 0.1
"""Slack is thin below this share of the working days that are left."""


def risks(plan: Plan, today: date) -> list[str]:
    if not (ahead := forecast(plan, today)):
        return []
    end = finish(ahead)
    critical = [id for id in ahead if finish(forecast(plan, today, slip=id)) > end]
    return [
        *(f"Overdue: {overdue(plan, id, today)}" for id, each in ahead.items() if each.due < today),
        *(
            f"No owner: {id} is with {name}, who has left the team. Reassign it."
            for id in ahead
            if (name := plan.bookings[id].person) in plan.gone
        ),
        *_deadlines(plan, ahead, today),
        f"Critical path: {', '.join(critical)}. One more day on any of them moves the finish.",
        *_sole_holders(plan, ahead),
        *_overloads(plan, ahead, today),
    ]


def overdue(plan: Plan, id: str, today: date) -> str:
    """What it delays by itself, so that two late tasks do not hide each other."""
    ahead, otherwise = forecast(plan, today, only=id), forecast(plan, today, only="")
    delayed = [other for other in ahead if other != id and ahead[other].end > otherwise[other].end]
    said = f"{plan.task(id)} ({plan.bookings[id].person}) was due on {spoken(ahead[id].due)}."
    said += f" It delays {', '.join(delayed)}." if delayed else " It delays no other task yet."
    if finish(ahead) > finish(otherwise):
        said += f" The finish moves from {spoken(finish(otherwise))} to {spoken(finish(ahead))}."
    return said


def _dates(first: date, last: date) -> Iterator[date]:
    return (first + DAY * n for n in range((last - first).days + 1))


def _deadlines(plan: Plan, ahead: Mapping[str, Outlook], today: date) -> Iterator[str]:
    def working(first: date, last: date) -> int:
        return sum(any(each.works(day) for each in plan.team.people.values()) for day in _dates(first, last))

    dated = [(task.id, ahead[task.id].end, task.due) for task in plan.tasks if task.id in ahead]
    for what, end, due in [("the project", finish(ahead), plan.deadline), *dated]:
        if due and end > due:
            yield f"Deadline missed: {what} is due on {spoken(due)}, and would end on {spoken(end)}."
        elif due and (slack := working(end + DAY, due)) < max(2, THIN * working(max(today, plan.start), end)):
            yield f"Thin slack: {what} is due on {spoken(due)}, with {counted(slack)} to spare."


def _sole_holders(plan: Plan, ahead: Mapping[str, Outlook]) -> Iterator[str]:
    for skill in plan.team.skills:
        holders = [
            name for name, each in plan.team.people.items() if each.can(skill) and name not in plan.gone
        ]
        needing = [task.id for task in plan.tasks if task.skill == skill and task.id in ahead]
        if len(holders) == 1 and needing:
            yield f"One holder: only {holders[0]} has {skill}, for {', '.join(needing)}."


def _overloads(plan: Plan, ahead: Mapping[str, Outlook], today: date) -> Iterator[str]:
    for name, person in plan.team.people.items():
        has = sum(map(person.works, _dates(max(today, plan.start), finish(ahead))))
        own = [each for id, each in ahead.items() if plan.bookings[id].person == name]
        booked = sum(sum(map(person.works, _dates(max(today, each.start), each.end))) for each in own)
        if has >= LONG and booked > BUSY * has:
            yield f"Overload: {name} is booked on {booked} of their {has} working days until the finish."
