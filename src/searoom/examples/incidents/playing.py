"""Plays the objective out: over a simulated month beside a frozen copy, or over the user's own tickets."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

from searoom import Run, Runtime, UsageError
from searoom.learning import Playbook
from searoom.objectives import Objective, Objectives

from .desk import Desk, Task
from .responder import INTERVENTIONS, objective
from .simulation import DAY, HOUR, Month, faults
from .tickets import Ticket, read_tickets

Say = Callable[[str], None]
Shown = tuple[Run, dict[str, Any]]


async def show(
    runtime: Runtime,
    say: Say,
    labels: Callable[..., dict[str, Any]],
    model: str | None = None,
    *,
    tickets: Path | None = None,
    days: int | None = None,
    seed: int | None = None,
) -> Shown:
    """Returns the last run, and the figures. `labels` says how to build a run's agent again.

    Args:
        tickets: Your own tickets, as CSV or JSON, to play in place of the simulation.
        days: How many days to simulate, from 1 to 365. Default: 30.
        seed: Another simulation. Default: 1.
    """
    if tickets and (days is not None or seed is not None):
        raise UsageError("--days and --seed are for the simulation. Leave them out with --tickets.")
    days, seed = 30 if days is None else days, 1 if seed is None else seed
    if not 1 <= days <= 365:
        raise UsageError(f"--days is from 1 to 365, not {days}.")
    own = read_tickets(tickets) if tickets else None
    # Each showing starts from nothing, with its own clock, state and playbook.
    taken = {each.name for each in await Objectives(runtime).all()}
    taken |= set(await Playbook.names(runtime))
    name = next(
        n for n in ("incidents", *(f"incidents-{k + 2}" for k in range(len(taken)))) if n not in taken
    )

    def define(desk: Desk, model: str | None = model) -> Objective:
        defined = objective(model, name=name, desk=desk, seed=seed)
        defined.labels |= labels(name=name)
        return defined

    if own:
        last, figures, now = await _replay(runtime, say, define, own)
    else:
        last, figures, now = await _simulate(runtime, say, define, name, days, seed)
    await Objectives(runtime, clock=lambda: now).pause(name, reason="The demo is over.")
    say(f"\nSee more: searoom objectives show {name}; searoom explain {last.id}; searoom audit incidents")
    return last, {"objective": name, **figures}


async def _simulate(
    runtime: Runtime, say: Say, define: Callable[..., Objective], name: str, days: int, seed: int
) -> tuple[Run, dict[str, Any], float]:
    coming = faults(days, seed)
    count = sum(len(fault.tickets) for fault in coming)
    say(f"A simulation: {days} days, {len(coming)} made-up faults and {count} tickets, from seed {seed}.")
    say(
        "Two copies of one agent meet the same faults. Both start with no favourite intervention; one learns."
    )
    learner = Month(name, coming, runtime.journal, define, learns=True)
    await learner.live(days)
    async with Runtime("memory://") as apart:
        frozen = Month(name, coming, apart.journal, lambda desk: define(desk, None), learns=False)
        await frozen.live(days)

    spans = [(first, min(first + 4, days)) for first in range(1, days + 1, 5)]
    periods = [
        {"days": span, "learning": learner.hours(*span), "frozen": frozen.hours(*span)} for span in spans
    ]
    say("\nMean hours to resolution\n  Days      Learning  Frozen")
    for (first, end), period in zip(spans, periods, strict=True):
        say(f"  {f'{first}-{end}':<10}{period['learning']:>8.1f}{period['frozen']:>8.1f}")
    single = min(fmean(fault.hours[each] for fault in coming) for each in INTERVENTIONS)
    say(f"The best single intervention, used on every fault, would take {single:.1f}.\n")
    learned = [*learner.news, *await Playbook(runtime, name).show()]
    say("\n".join(learned) or "There is too little evidence so far to change the playbook.")
    tasks = len(learner.desk.tasks)
    say(f"\nRestarts from the store, each in the middle of a write: {learner.restarts}.")
    say(f"It opened {tasks} tasks for {len(coming)} faults, and sent {len(learner.desk.messages)} messages.")
    figures = {"simulated": True, "faults": len(coming), "tickets": count, "tasks": tasks}
    assert learner.last
    return (
        learner.last,
        {**figures, "restarts": learner.restarts, "periods": periods, "best_single": single},
        learner.desk.now,
    )


async def _replay(
    runtime: Runtime, say: Say, define: Callable[[Desk], Objective], tickets: list[Ticket]
) -> tuple[Run, dict[str, Any], float]:
    desk, by_id = Desk(), {each.id: each for each in tickets}
    defined = define(desk)
    objectives = Objectives(runtime, [defined], clock=lambda: desk.now)
    runs: list[Run] = []
    desk.now = tickets[0].opened or time.time()

    def closing(task: Task) -> float:
        """When its last ticket was closed; or if one never is, after a day with no new ticket."""
        own = [by_id[each] for each in task.tickets]
        return max(each.closed or (each.opened or float("inf")) + DAY for each in own)

    async def advance(to: float) -> None:
        desk.now = max(desk.now, to)
        for task in desk.tasks.values():
            if task.closed is None and closing(task) <= desk.now:
                task.closed = closing(task)
        runs.extend(await objectives.tick())

    for ticket in tickets:
        await advance(ticket.opened or 0)
        fields = {key: getattr(ticket, key) for key in ("id", "subject", "body", "service")}
        await objectives.send("ticket", fields, id=ticket.id, to=defined.name)
    await advance(0)
    await advance(max(each.closed or each.opened or 0 for each in tickets) + 4 * HOUR)
    while (now := await objectives.get(defined.name)).phase == "active" and now.counts.get("queued"):
        await advance(desk.now + DAY)  # More came in one day than the budget allows.

    incidents = []
    say(f"{len(tickets)} tickets, played in order against a stand-in desk. Nothing is sent to anyone.\n")
    for task in desk.tasks.values():
        own = [by_id[each] for each in task.tickets]
        known = own[0].opened and all(each.closed for each in own)
        hours = round((closing(task) - (own[0].opened or 0)) / HOUR, 2) if known else None
        incidents.append(
            {"title": task.title, "service": task.service, "tickets": task.tickets, "hours": hours}
        )
        ended = "" if hours is None else f"; resolved in {hours:g} h"
        say(f"{task.id} {task.service}: {task.title} ({', '.join(task.tickets)}{ended})")
    grouped = {each for task in desk.tasks.values() for each in task.tickets}
    if left := [each for each in by_id if each not in grouped]:
        hint = "" if defined.agent.model else " With --model, a model reads these."
        say(f"\nIn no incident: {', '.join(left)}.{hint}")
    if now.phase != "active":
        say(
            f"\nThe objective is {now.phase}, with {now.counts.get('queued', 0)} tickets unread: {now.reason}"
        )
    say("\nNothing is learned from a file, as its incidents did not get the agent's interventions.")
    return runs[-1], {"tickets": len(tickets), "incidents": incidents, "ungrouped": left}, desk.now
