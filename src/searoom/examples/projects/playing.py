"""The demo with no message: the sample project on a simulated clock, or the user's own files.

With a requirement it plans. With only a team, it shows the status and sends the reminders that are due.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from searoom import Run, Runtime, User
from searoom.objectives import Objective, Objectives

from .board import OUTBOX
from .manager import HERE, STATE, agent_for, build, objective, objective_for, open_board
from .plans import forecast

MANAGER = User("Mara", roles=["manager"])
START = datetime(2027, 3, 1, 8, tzinfo=UTC)
LATE, DAYS_LATE = "T3", 3
"""The scripted team finishes each task on its day, but for this one."""


async def show(
    runtime: Runtime,
    say: Callable[[str], None],
    labels: Callable[..., dict[str, Any]],
    model: Any = None,
    *,
    team: Path | None = None,
    requirement: Path | None = None,
    user: User = MANAGER,
) -> tuple[Run, dict[str, Any]]:
    """Returns the run that matters most, and the figures. `labels` says how to build a run's agent again."""
    if not team and not requirement:
        return await _simulate(runtime, say, labels, model)
    files = {key: str(path) for key, path in (("team", team), ("requirement", requirement)) if path}
    agent = build(model, team=team, requirement=requirement)
    run = await runtime.run(agent, "Plan it" if requirement else "Status", user=user, labels=labels(**files))
    say(run.output or run.error or "")
    if not requirement and run.calls and run.calls[0].ok and run.calls[0].result["plan"]:
        await _remind(runtime, say, objective(team=team), labels(**files))
    return run, {}


async def _remind(
    runtime: Runtime, say: Callable[[str], None], reminders: Objective, labels: dict[str, Any]
) -> None:
    """One round of the objective, on the real clock."""
    reminders.labels |= labels
    objectives = Objectives(runtime, [reminders])
    runs = await objectives.tick()
    now = await objectives.get(reminders.name)
    if not runs and now.phase == "active" and not now.counts.get("queued"):
        await objectives.fire(reminders.name)
        runs = await objectives.tick()
    say(f"\nReminders, to {STATE / reminders.name / OUTBOX}:")
    for run in runs:
        say(run.output or run.error or "")
    if not runs:
        now = await objectives.get(reminders.name)
        say(f'None now. The objective "{now.name}" is {now.phase}. {now.reason}'.strip())


async def _simulate(
    runtime: Runtime, say: Callable[[str], None], labels: Callable[..., dict[str, Any]], model: Any
) -> tuple[Run, dict[str, Any]]:
    # Each showing starts from nothing, and leaves the board that messages use alone.
    taken = {each.name for each in await Objectives(runtime).all()}
    names = (f"projects-demo-{n}" for n in count(1))
    name = next(each for each in names if each not in taken and not (STATE / each).exists())
    now, written = START, HERE / "requirement.md"
    board = open_board(None, written, name=name, zone="UTC", clock=lambda: now.timestamp())
    agent, kept = agent_for(board, model), labels(name=name, requirement=str(written))

    async def tell(user: User, message: str, *, aloud: bool = True) -> Run:
        run = await runtime.run(agent, message, user=user, labels=kept)
        if aloud:
            say(f"\n{user.id} › {message}\n{run.pending[0].text if run.pending else run.output or run.error}")
        return run

    say(f"An invented team and requirement, on a simulated clock.\n\n{written.read_text('utf-8').strip()}")
    planned = await tell(MANAGER, "Plan it")
    if not (saved := [each.result for each in planned.calls if each.tool == "save_draft"]):
        return planned, {}
    waiting = await tell(User("Ben"), f"Publish {saved[0]}")
    await runtime.approve(waiting.pending[0].id, by=MANAGER)
    say(f"{MANAGER.id} approves. {(await runtime.resume(waiting.id)).output}")
    plan = board.published()
    assert plan
    first = plan.tasks[0].id
    await tell(
        User(next(each for each in plan.team.people if not board.holds(each, first))), f"{first} is done"
    )

    say(f"\nThe objective now runs each morning. A script plays the team, which finishes {LATE} late.\n")
    reminders, late = objective_for(board), 0
    reminders.labels |= kept
    await Objectives(runtime, [reminders], clock=board.clock).tick()
    while plan and len(plan.done) < len(plan.tasks):
        now += timedelta(hours=1)
        # A new `Objectives` each day: all that it knows of earlier days comes from the store.
        for run in await Objectives(runtime, [reminders], clock=board.clock).tick():
            for line in (run.output or run.error or "").splitlines() if run.calls[1:] else ():
                say(f"{now:%a %d %b}  {line.removeprefix('- ')}")
        for id, each in forecast(plan, now.date()).items():
            person = plan.team.people[plan.bookings[id].person]
            if each.waits or each.due > now.date() or not person.works(now.date()):
                continue
            if id == LATE and (late := late + 1) <= DAYS_LATE:
                if late == DAYS_LATE:
                    await tell(MANAGER, "Status")
                    say("")
                continue
            await tell(User(person.name), f"{id} is done", aloud=False)
        now, plan = now + timedelta(hours=23), board.published()
    await Objectives(runtime, clock=board.clock).pause(name, reason="The demo is over.")

    assert plan
    sent = [json.loads(line)["key"] for line in board.outbox.read_text("utf-8").splitlines()]
    ended = max(plan.done.values())
    say(f"\nPlanned to end on {plan.end}, and ended on {ended}. The deadline was {plan.deadline}.")
    say(f"{len(sent)} reminders are in {STATE / name / OUTBOX}.")
    say(f"See more: searoom explain {planned.id}; searoom objectives show {name}")
    figures = {"tasks": len(plan.tasks), "planned_end": f"{plan.end}", "ended": f"{ended}"}
    return planned, {"simulated": True, "objective": name, **figures, "reminders": len(sent)}
