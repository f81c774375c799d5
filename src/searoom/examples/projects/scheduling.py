"""Writes a project down as a constraint problem, and reads the solver's answer.

Time counts the weekdays that anyone works. A task stretches over its person's free days, so it has one
*mode* for each person and length of stretch, with the first days that give that length. Each constraint
says its requirement in a sentence, and those sentences are the explanation when there is no schedule.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from graphlib import TopologicalSorter
from typing import Any

from searoom import ToolError
from searoom.search import solve

from .dates import DAY
from .plans import Booking, Plan, Project, Task, forecast
from .team import Person, Team

SECONDS = 10
HORIZON = 730 * DAY
Json = dict[str, Any]


class Impossible(ToolError):
    def __init__(self, conflict: list[str]) -> None:
        more = [f"and {len(conflict) - 30} more"] * (len(conflict) > 30)
        super().__init__("\n- ".join(["There is no schedule. These cannot all hold:", *conflict[:30], *more]))
        self.conflict = conflict


def schedule(project: Project, team: Team, *, strict: bool = True) -> Plan:
    """The schedule that ends soonest. Unless `strict`, it misses as few due dates as it can."""
    for task in project.tasks:
        if not _able(task, team):
            nobody = f"Nobody on the team has that. It has {', '.join(team.skills)}."
            lack = f"It is for {task.person}, who lacks that." if task.person else nobody
            raise Impossible([f"{task} needs {task.skill}.", lack])
    rough = _rough(project, team, project.start)
    days, capped = _calendar(project, team, rough)
    problem = _Problem(days, team, strict)
    solution = solve(problem.write(project), seconds=SECONDS)
    if solution.status == "no_solution":
        since = f"Work starts on {project.start}" + ", and a plan lasts two years at most" * capped
        raise Impossible([*solution.conflict, f"{since}."])
    if solution.solved:
        # Only the last day is optimised, so other tasks may idle. Start each when it can, in that order.
        chosen = {task: [person] for mode, (task, person) in problem.modes.items() if solution.values[mode]}
        order = sorted(project.tasks, key=lambda task: int(solution.values[f"{task.id} start"]))
        bookings = _in_turn(order, chosen, project.start)
    elif capped or (strict and _late(project, rough, project.deadline)):
        raise ToolError(f"The solver found no schedule in {SECONDS} s. Split the work, or ease its dates.")
    else:
        bookings = rough
    return Plan(**dict(project), team=team, bookings=bookings, shortest=solution.optimal)


def reassigned(plan: Plan, moved: str, to: str, today: date) -> Plan:
    """Other tasks keep their people, and those under way their dates. The moved task starts afresh."""
    ahead, team = forecast(plan, today), plan.team.model_copy(deep=True)
    going = {id: each for id, each in ahead.items() if each.start < today and not each.waits and id != moved}
    ends = plan.done | {id: each.end for id, each in going.items()}
    since = max(today, plan.start)
    for id, each in going.items():
        team.people[plan.bookings[id].person].off.append((each.start, each.end))
    tasks = [
        task.model_copy(
            update={
                "person": to if task.id == moved else plan.bookings[task.id].person,
                "skill": task.skill if task.id == moved else None,
                "after": [each for each in task.after if each not in ends],
                "earliest": max([since, *(ends[each] + DAY for each in task.after if each in ends)]),
            }
        )
        for task in plan.tasks
        if task.id not in ends
    ]
    rest = schedule(Project(start=since, tasks=tasks), team, strict=False)
    return plan.model_copy(update={"bookings": plan.bookings | rest.bookings, "shortest": False})


def _able(task: Task, team: Team) -> list[Person]:
    return [
        each for each in team.people.values() if each.can(task.skill) and task.person in (None, each.name)
    ]


def _in_turn(order: list[Task], able: dict[str, list[Person]], since: date) -> dict[str, Booking]:
    """Each task goes to whoever can finish it first."""
    bookings, free = dict[str, Booking](), dict[str, date]()
    for task in order:
        ready = max([since, task.earliest or since, *(bookings[each].end + DAY for each in task.after)])
        spans = {
            each.name: each.span(max(ready, free.get(each.name, since)), each.needs(task.days))
            for each in able[task.id]
        }
        name, (start, end) = min(spans.items(), key=lambda each: each[1][1])
        bookings[task.id], free[name] = Booking(person=name, start=start, end=end), end + DAY
    return bookings


def _rough(project: Project, team: Team, since: date) -> dict[str, Booking]:
    """The most urgent task first. It bounds the solver's search, and stands in if that runs out of time."""
    tasks, latest = {task.id: task for task in project.tasks}, dict[str, date]()
    for id in reversed([*TopologicalSorter({id: task.after for id, task in tasks.items()}).static_order()]):
        waiting = [latest[each.id] for each in project.tasks if id in each.after]
        latest[id] = min([tasks[id].due or since + HORIZON, *waiting]) - DAY * tasks[id].days
    order = sorted(project.tasks, key=lambda task: latest[task.id])
    return _in_turn(order, {id: _able(task, team) for id, task in tasks.items()}, since)


def _late(project: Project, bookings: dict[str, Booking], deadline: date | None = None) -> bool:
    return any(bookings[task.id].end > day for task in project.tasks for day in (task.due, deadline) if day)


def _calendar(project: Project, team: Team, rough: dict[str, Booking]) -> tuple[list[date], bool]:
    """The days within which the shortest schedule ends if there is one, and whether they were cut short."""
    if _late(project, rough):  # Then leave room for all of the work after the last due date.
        rough = _rough(
            project, team, max([project.start, *(task.due + DAY for task in project.tasks if task.due)])
        )
    needed = max(each.end for each in rough.values()) - project.start
    days = (project.start + DAY * n for n in range(min(needed, HORIZON).days + 1))
    week = {day for each in team.people.values() for day in each.days}
    return [day for day in days if day.weekday() in week], needed > HORIZON


def _at_most(left: Any, right: Any) -> Json:
    return {"kind": "compare", "left": left, "op": "<=", "right": right}


class _Problem:
    def __init__(self, days: list[date], team: Team, strict: bool) -> None:
        self.days, self.team, self.strict = days, team, strict
        self.modes: dict[str, tuple[str, Person]] = {}
        self.intervals: dict[str, list[Json]] = defaultdict(list)
        self.working = {
            name: [n for n, day in enumerate(days) if each.works(day)] for name, each in team.people.items()
        }

    def write(self, project: Project) -> Json:
        constraints = [each for task in project.tasks for each in self._task(task, project)]
        for name, intervals in self.intervals.items():
            rule = {"kind": "no_overlap", "intervals": intervals}
            constraints.append({"says": f"{name} does one task at a time.", "rule": rule})
        times = [f"{task.id} {side}" for task in project.tasks for side in ("start", "end")]
        return {
            "variables": [{"name": name, "low": 0, "high": len(self.days)} for name in [*times, "end"]]
            + [{"name": name, "low": 0, "high": 1} for name in self.modes],
            "constraints": constraints,
            "objective": {"direction": "minimize", "terms": "end"},
        }

    def _task(self, task: Task, project: Project) -> Iterator[Json]:
        start, end, able = f"{task.id} start", f"{task.id} end", _able(task, self.team)
        lengths: list[Json] = []
        for person in able:
            working, stretches = self.working[person.name], defaultdict[int, list[int]](list)
            # Even if no day allows it. Else a conflict could rest on their free days, and not name them.
            stretches[person.needs(task.days)] = []
            for first, last in zip(working, working[person.needs(task.days) - 1 :], strict=False):
                stretches[last + 1 - first].append(first)
            for length, firsts in stretches.items():
                self.modes[mode := f"mode {len(self.modes)}"] = task.id, person
                lengths.append({"times": length, "variable": mode})
                self.intervals[person.name].append({"start": start, "length": length, "present": mode})
                yield {
                    "says": f"{person}.",
                    "when": [_at_most(1, mode)],
                    "rule": {"kind": "in", "variable": start, "values": firsts},
                }
        who = " or ".join(each.name + f" (at {each.percent}%)" * (each.percent < 100) for each in able)
        says = f"{task} is {task.days} day{'s' * (task.days > 1)} of {task.skill or 'work'}, for {who}."
        modes = [each["variable"] for each in lengths]
        yield {"says": says, "rule": {"kind": "compare", "left": modes, "op": "==", "right": 1}}
        yield {"says": says, "rule": {"kind": "compare", "left": [start, *lengths], "op": "==", "right": end}}
        yield {"says": says, "rule": _at_most(end, "end")}
        for other in task.after:
            yield {"says": f"{task.id} comes after {other}.", "rule": _at_most(f"{other} end", start)}
        if task.earliest:
            rule = _at_most(bisect_left(self.days, task.earliest), start)
            yield {"says": f"{task.id} cannot start before {task.earliest}.", "rule": rule}
        for what, day in ((task.id, task.due), ("Everything", project.deadline)):
            if day:
                rule = _at_most(end, bisect_right(self.days, day))
                yield {"says": f"{what} is due by {day}.", "rule": rule, "weight": None if self.strict else 1}
