"""Commands on stored runs: to read them, replay them, go on with them, and take them back."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from typing import Annotated

import typer

from searoom import User
from searoom.cli import report, views
from searoom.cli.loading import revived
from searoom.cli.options import (
    AgentOption,
    ModelOption,
    ReasonOption,
    RunArgument,
    Store,
    command,
    option,
    switch,
)
from searoom.cli.output import DONE, FAILED, table, warn
from searoom.cli.running import conclude, show
from searoom.cli.store import open_run, open_runtime
from searoom.cli.views import View
from searoom.core.events import Status
from searoom.journal.process import has_live_writer

app = typer.Typer()


@command(app)
async def runs(
    status: Annotated[Status | None, typer.Option(help="Only those with this status.")] = None,
    agent: Annotated[str | None, option("NAME", "Only this agent's.")] = None,
    user: Annotated[str | None, option("ID", "Only this user's.")] = None,
    thread: Annotated[str | None, option("ID", "Only this conversation's.")] = None,
    limit: Annotated[int, option("N", "How many to show. 0 is all.", min=0, max=10**9)] = 50,
    *,
    store: Store,
    view: View,
) -> None:
    """List runs, the newest first."""
    async with open_runtime(store, missing_ok=True) as runtime:
        found = await runtime.runs(
            agent=agent, user=user, thread=thread, status=status, limit=limit + 1 if limit else None
        )
    if limit and len(found) > limit:
        found.pop()
        warn(f"These are the latest {limit}. --limit 0 lists them all.")
    header = ("RUN", "STARTED", "STATUS", "AGENT", "USER", "STEPS", "MESSAGE")
    rows = [
        (i.id, report.moment(i.created), i.status, i.agent, i.user, i.summary.steps, i.message) for i in found
    ]
    view.result([report.info_json(info) for info in found], table(header, rows) if rows else "No runs.")
    if idle := [info.id for info in found if info.status == "running" and not has_live_writer(info)]:
        others = f", or {len(idle) - 1} more" if idle[1:] else ""
        resume = report.command(f"resume {shlex.quote(idle[0])}", store)
        warn(f"No process is running {idle[0]}{others}. To go on: {resume}")


@command(app)
async def explain(run: RunArgument, *, store: Store, view: View) -> None:
    """Show each decision of a run: who chose, on what grounds, and what came of it."""
    async with open_run(store, run) as (_, found):
        steps = [report.step_json(step) for step in found.steps]
        view.result(report.run_json(found) | {"message": found.message, "steps": steps}, found.explain())


@command(app)
async def replay(run: RunArgument, agent: AgentOption = None, *, store: Store, view: View) -> int:
    """Rerun today's code on a run's recorded replies and results, with no effects. Exit 1 if it differs."""
    async with open_run(store, run) as (runtime, found), revived(runtime, found, agent) as (able, loaded):
        difference = await able.replay(found.id, loaded)
    view.result(
        {"id": found.id, "ok": not difference, "difference": difference and asdict(difference)},
        str(difference or f"No difference: {found.id} replays as recorded."),
    )
    return FAILED if difference else DONE


@command(app)
async def resume(
    run: RunArgument,
    agent: AgentOption = None,
    model: ModelOption = None,
    force: Annotated[bool, switch("--force", "Take it from a process that holds it.")] = False,
    *,
    store: Store,
    view: View,
) -> int:
    """Go on with a run that waits, failed or was interrupted."""
    async with open_run(store, run) as (runtime, found):
        if found.status in ("done", "cancelled"):
            show(found, view, store)
            return report.exit_status(found)
        async with revived(runtime, found, agent, model) as (able, _):
            work = views.resume(able, found.id, view, force=force)
            return report.exit_status(await conclude(able, found.id, work, view, found.user, store))


@command(app)
async def cancel(
    run: RunArgument,
    reason: ReasonOption = "",
    agent: AgentOption = None,
    *,
    by: User,
    store: Store,
    view: View,
) -> None:
    """End a run. What has finished is kept, and its conversation can go on."""
    async with open_run(store, run) as (runtime, found):
        if reason:  # The agent's guardrails redact it. Without one, a broken agent's run can still be ended.
            async with revived(runtime, found, agent, optional=True) as (able, _):
                found = await able.cancel(found.id, by=by, reason=reason)
        else:
            found = await runtime.cancel(found.id, by=by)
    ends = {
        "done": "had already finished. `searoom undo` takes back what it wrote",
        "cancelled": "is cancelled",
    }
    lines = [f"The run {found.id} {ends.get(found.status, 'will stop shortly')}."]
    lines += [
        f"Check the other system, as this may have happened: {report.signature(call.tool, call.args)}"
        for call in found.calls
        if call.attempts and call.happened is None
    ]
    view.result(report.run_json(found), "\n".join(lines))


@command(app)
async def undo(run: RunArgument, agent: AgentOption = None, *, by: User, store: Store, view: View) -> int:
    """Take back a run's writes, the latest first. Exit 1 if any cannot be."""
    async with open_run(store, run) as (runtime, found), revived(runtime, found, agent) as (able, _):
        with view.working():
            begun = await able.undo(found.id, by=by)
        return report.exit_status(await conclude(able, begun.id, able.get(begun.id), view, by, store))
