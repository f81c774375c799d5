"""Commands on stored runs: to read them, check them, go on with them, and take them back."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated, Literal

import typer

from searoom.cli import report, views
from searoom.cli.common import (
    DONE,
    FAILED,
    AgentOption,
    JsonOption,
    ModelOption,
    RoleOption,
    RunArgument,
    StoreOption,
    UserOption,
    asynchronous,
    find_run,
    open_runtime,
    person,
    print_json,
    print_table,
    say,
    warn,
)
from searoom.cli.loading import revived
from searoom.cli.running import conclude, show
from searoom.core.errors import StoreError, UsageError

app = typer.Typer()


@app.command()
@asynchronous
async def runs(
    status: Annotated[
        Literal["running", "waiting", "done", "failed", "cancelled"] | None, typer.Option()
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's.")] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only this user's.")] = None,
    thread: Annotated[str | None, typer.Option(metavar="ID", help="Only this conversation's.")] = None,
    limit: Annotated[int, typer.Option(min=0, max=10**9, metavar="N", help="0 lists them all.")] = 50,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List runs, the newest first."""
    async with open_runtime(store, missing_ok=True) as runtime:
        found = await runtime.runs(
            agent=agent, user=user, thread=thread, status=status, limit=limit + 1 if limit else None
        )
    if limit and len(found) > limit:
        found.pop()
        warn(f"These are the latest {limit}. --limit 0 lists them all.")
    if as_json:
        fields = ("id", "agent", "user", "thread", "message", "created", "updated")
        print_json([{name: getattr(info, name) for name in fields} | asdict(info.summary) for info in found])
    elif found:
        print_table(
            ("RUN", "STARTED", "STATUS", "AGENT", "USER", "STEPS", "MESSAGE"),
            (
                (i.id, report.moment(i.created), i.status, i.agent, i.user, i.summary.steps, i.message)
                for i in found
            ),
        )
    else:
        say("No runs.")


@app.command()
@asynchronous
async def explain(run: RunArgument, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Show each decision of a run: who chose, on what grounds, and what came of it."""
    async with open_runtime(store) as runtime:
        found = await runtime.get(await find_run(runtime, run))
    if not as_json:
        say(found.explain())
        return
    steps = [
        {"kind": type(step.decision).__name__.lower()}
        | asdict(step.decision)
        | {
            "progress": step.progress,
            "reply": step.reply,
            "calls": [
                {"tool": call.tool, "args": call.args, "status": call.status, "result": call.result}
                for call in step.calls
            ],
        }
        for step in found.steps
    ]
    print_json(report.run_json(found) | {"message": found.message, "steps": steps})


@app.command()
@asynchronous
async def replay(
    run: RunArgument, agent: AgentOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> int:
    """Rerun today's code on a run's recorded replies and results, with no effects. Exit 1 if it differs."""
    async with open_runtime(store) as runtime:
        found = await runtime.get(await find_run(runtime, run))
        async with revived(runtime, found, agent) as (able, loaded):
            difference = await able.replay(found.id, loaded)
    if as_json:
        print_json({"id": found.id, "same": not difference, "difference": difference and asdict(difference)})
    else:
        say(str(difference or f"No difference: {found.id} replays as recorded."))
    return FAILED if difference else DONE


@app.command()
@asynchronous
async def verify(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Default: every run.")] = None,
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="The head that you noted for this run earlier.")
    ] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Check that no event was altered or removed, and print each chain's head. Exit 1 on a break."""
    if head and not run:
        raise UsageError("--head is that of one run. Name the run as well.")
    heads: dict[str, str] = {}
    broken: dict[str, str] = {}
    async with open_runtime(store) as runtime:
        top = None if run is None else await find_run(runtime, run)
        for info in reversed(await runtime.journal.runs()):
            if top in (None, info.id) or info.id.startswith(f"{top}~call"):
                try:
                    heads[info.id] = await runtime.journal.verify(info.id)
                except StoreError as error:
                    broken[info.id] = str(error)
    if head and top in heads and heads[top] != head.lower():
        broken[top] = f"Its head is now {heads.pop(top)}: it has grown since, or been rewritten."
    if as_json:
        print_json({"ok": not broken, "heads": heads, "broken": broken})
    else:
        for run_id, text in (heads | {run_id: f"BROKEN  {why}" for run_id, why in broken.items()}).items():
            say(f"{run_id}  {text}")
        say(f"{report.count(len(heads), 'run')} intact" + (f", {len(broken)} broken." if broken else "."))
    return FAILED if broken else DONE


@app.command()
@asynchronous
async def resume(
    run: RunArgument,
    agent: AgentOption = None,
    model: ModelOption = None,
    force: Annotated[bool, typer.Option("--force", help="Take it from a process that holds it.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Go on with a run that waits, failed or was interrupted."""
    view = views.choose_view(as_json)
    async with open_runtime(store) as runtime:
        found = await runtime.get(await find_run(runtime, run))
        if found.status in ("done", "cancelled"):
            show(found, view, store)
            return report.exit_status(found)
        async with revived(runtime, found, agent, model) as (able, _):
            work = views.resume(able, found.id, view, force=force)
            return report.exit_status(await conclude(able, found.id, work, view, found.user, store))


@app.command()
@asynchronous
async def cancel(
    run: RunArgument,
    reason: Annotated[str, typer.Option(metavar="WHY")] = "",
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """End a run. What has finished is kept, and its conversation can go on."""
    async with open_runtime(store) as runtime:
        found, who = await runtime.get(await find_run(runtime, run)), person(user, role)
        if reason:  # The agent's guardrails redact it. Without one, a broken agent's run can still be ended.
            async with revived(runtime, found, optional=True) as (able, _):
                found = await able.cancel(found.id, by=who, reason=reason)
        else:
            found = await runtime.cancel(found.id, by=who)
    if as_json:
        print_json(report.run_json(found))
    elif found.status == "done":
        say(f"The run {found.id} had already finished. `searoom undo` takes back what it wrote.")
    else:
        say(f"The run {found.id} {'is cancelled' if found.status == 'cancelled' else 'will stop shortly'}.")
    return DONE


@app.command()
@asynchronous
async def undo(
    run: RunArgument,
    agent: AgentOption = None,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Take back a run's writes, the latest first. Exit 1 if any cannot be."""
    view, who = views.choose_view(as_json), person(user, role)
    async with open_runtime(store) as runtime:
        found = await runtime.get(await find_run(runtime, run))
        async with revived(runtime, found, agent) as (able, _):
            with view.working():
                begun = await able.undo(found.id, by=who)
            return report.exit_status(await conclude(able, begun.id, able.get(begun.id), view, who, store))
