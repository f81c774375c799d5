"""Takes one run from the command line to its exit status."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable
from typing import Any, Unpack

from searoom import Agent, Run, Runtime, User
from searoom.cli import report, views
from searoom.cli.common import open_runtime
from searoom.cli.loading import Origin
from searoom.cli.views import JsonView, View
from searoom.core.errors import UsageError
from searoom.runtime import RunOptions


def ready(origin: Origin) -> Agent[Any]:
    """Load an agent and check its model, before any store is made."""
    agent = origin.load()
    if agent.model:
        agent.model.check(priced=agent.budget.cost is not None)
    return agent


async def run_once(
    agent: Agent[Any], message: str, store: str | None, view: View, **options: Unpack[RunOptions]
) -> Run:
    if not message.strip():
        raise UsageError("The message is empty. Say what the agent should do.")
    async with open_runtime(store, [agent], create=True) as runtime:
        run = await runtime.start(agent, message, **options)
        return await conclude(runtime, run.id, views.follow(runtime, run.id, view), view, run.user, store)


async def conclude(
    runtime: Runtime, run_id: str, work: Awaitable[Run], view: View, user: User, store: str | None
) -> Run:
    """Wait for a run to stop, ask in line where someone is at the keyboard, and say how it stands."""
    asks = view.live and sys.stdin.isatty()
    try:
        run = await work
        if asks and run.pending:
            from searoom.cli.asking import Asker

            asker = Asker(runtime, user, view, offers_always=False)
            while await asker.decide(run):
                run = await views.resume(runtime, run.id, view)
    except asyncio.CancelledError:
        view.note(f"Interrupted. Nothing is lost: {report.command(f'resume {run_id}', store)}")
        raise
    show(run, view, store, requests=not asks)
    return run


def show(run: Run, view: View, store: str | None, *, requests: bool = True) -> None:
    view.outcome(run)
    if isinstance(view, JsonView):
        return
    for request in run.pending:
        if requests:
            view.request(request)
        view.note(report.next_steps(request, store))
    if view.live:
        view.note(f"{run.status} · run {run.id} · {report.spent(run.usage)}")
