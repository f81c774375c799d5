"""Tasks, a plan for them, and how it stands on a given day."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from graphlib import CycleError, TopologicalSorter

from pydantic import BaseModel

from .dates import DAY
from .team import Team

MAX_TASKS = 60
MAX_DAYS = 60


class Task(BaseModel):
    id: str
    title: str
    days: int
    """Full days of work."""
    skill: str | None = None
    """With none, anyone can do it."""
    after: list[str] = []
    person: str | None = None
    """Who must do it."""
    due: date | None = None
    earliest: date | None = None

    def __str__(self) -> str:
        return f'{self.id} "{self.title}"'


class Project(BaseModel):
    start: date
    deadline: date | None = None
    tasks: list[Task]
    assumptions: list[str] = []


class Booking(BaseModel):
    person: str
    start: date
    end: date


class Plan(Project):
    team: Team
    bookings: dict[str, Booking]
    shortest: bool
    """Whether the solver proved that no schedule ends sooner."""
    id: str = ""
    manager: str = ""
    """Who published it, or agreed to that."""
    gone: list[str] = []
    """People with tasks who are no longer in the team file."""
    done: dict[str, date] = {}

    @property
    def end(self) -> date:
        return max(each.end for each in self.bookings.values())

    def task(self, id: str) -> Task | None:
        return next((each for each in self.tasks if each.id == id), None)

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"id"}).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Outlook:
    """When a task is now expected."""

    start: date
    due: date
    end: date
    """Later than `due` if it is overdue."""
    waits: list[str]
    """The unfinished tasks that come just before it: those that it needs, and its person's last."""


def cycle(tasks: Sequence[Task]) -> list[str]:
    """Tasks that wait for each other, if any do."""
    try:
        TopologicalSorter({task.id: task.after for task in tasks}).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def forecast(plan: Plan, today: date, *, slip: str = "", only: str | None = None) -> dict[str, Outlook]:
    """Each unfinished task in its planned order, never earlier than planned. Overdue work ends today at best.

    Args:
        slip: What if this task took one more working day?
        only: What if no task but this one were overdue?
    """
    ahead, ends, last = dict[str, Outlook](), dict(plan.done), dict[str, str]()
    for task in sorted(plan.tasks, key=lambda task: plan.bookings[task.id].start):
        booking = plan.bookings[task.id]
        person = plan.team.people[booking.person]
        before = list(dict.fromkeys([*task.after, *filter(None, [last.get(person.name)])]))
        if task.id in plan.done:
            if last.get(person.name) not in ahead:  # Work done out of turn does not finish the earlier task.
                last[person.name] = task.id
            continue
        ready = max([booking.start, *(ends[each] + DAY for each in before)])
        start, due = person.span(ready, person.needs(task.days))
        end = due if due >= today or only not in (None, task.id) else next(person.working(today))
        ends[task.id] = next(person.working(end + DAY)) if task.id == slip else end
        ahead[task.id] = Outlook(start, due, ends[task.id], [each for each in before if each in ahead])
        last[person.name] = task.id
    return ahead


def finish(ahead: Mapping[str, Outlook]) -> date:
    return max(each.end for each in ahead.values())
