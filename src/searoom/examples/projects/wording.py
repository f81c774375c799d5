"""What the user reads, as Markdown that is also tidy as plain text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date

from .dates import spoken
from .plans import Plan, Project, finish, forecast
from .risks import risks

NO_PLAN = 'No plan is published for this team. Give me a requirement, and then say "publish".'
HELP = """I plan projects, and found no work in that. Give me a list or a few sentences, such as:

    Design the page (2 days). Then build it (3 days, frontend). Deadline: in 3 weeks.

Then you can say "publish", "status", "T1 is done", "reassign T2 to NAME" or "send reminders"."""


def proposal(plan: Plan, today: date) -> str:
    proof = (
        "No schedule ends sooner."
        if plan.shortest
        else "The solver ran out of time to rule out a shorter one."
    )
    due = f" The deadline is {spoken(plan.deadline)}." if plan.deadline else ""
    first = min(each.start for each in plan.bookings.values())
    return _paragraphs(
        f"A plan from {spoken(first)} {first.year} to {spoken(plan.end)} {plan.end.year}. {proof}{due}",
        table(plan),
        _listed("Risks", risks(plan, min(today, plan.start))),
        _listed("Assumptions", plan.assumptions),
        f'This is a draft. Say "publish {plan.id}" to make it the team\'s plan.',
    )


def refusal(project: Project, why: str) -> str:
    return _paragraphs(why, _listed("Assumptions", project.assumptions), "Change one, and ask again.")


def status(plan: Plan, today: date) -> str:
    said = f"The plan {plan.id}, on {spoken(today)} {today.year}. {outlook(plan, today)}"
    return _paragraphs(said, table(plan, today), _listed("Risks", risks(plan, today)))


def outlook(plan: Plan, today: date) -> str:
    if not (ahead := forecast(plan, today)):
        return "Every task is done."
    return f"Done: {len(plan.done)} of {len(plan.tasks)}. Expected finish: {spoken(finish(ahead))}."


def table(plan: Plan, today: date | None = None) -> str:
    ahead = forecast(plan, today) if today else {}
    rows = [["Task", "Skill", "Days", "After", "Who", "When"]]
    for task in plan.tasks:
        booking, now = plan.bookings[task.id], ahead.get(task.id)
        when = f"{(now or booking).start:%d %b} - {now.due if now else booking.end:%d %b}"
        if task.id in plan.done:
            when = f"done {plan.done[task.id]:%d %b}"
        elif now and today and now.due < today:
            when += ", overdue"
        cells = [f"{task.id} {task.title}", task.skill or "any", f"{task.days}", " ".join(task.after)]
        rows.append([re.sub(r"([|\[<\\])", r"\\\1", each) for each in (*cells, booking.person, when)])
    widths = [min(60, max(map(len, column))) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _listed(title: str, lines: Sequence[str]) -> str:
    return f"{title}:\n" + "\n".join(f"- {line}" for line in lines) if lines else ""


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
