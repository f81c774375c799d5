"""Runs the example applications."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from searoom.cli import report
from searoom.cli.common import (
    JsonOption,
    ModelOption,
    RoleOption,
    StoreOption,
    ThreadOption,
    UserOption,
    asynchronous,
    open_runtime,
    person,
    print_json,
    say,
    warn,
)
from searoom.cli.loading import Origin
from searoom.cli.running import converse, ready, run_once
from searoom.cli.views import choose_view
from searoom.core.errors import NotFound, UsageError, suggest
from searoom.examples import DEMOS

app = typer.Typer()


@app.command(epilog="Demos: " + "; ".join(f"{name} {each.summary}" for name, each in DEMOS.items()) + ".")
@asynchronous
async def demo(
    name: Annotated[str, typer.Argument(metavar="[NAME]")] = "cards",
    message: Annotated[str | None, typer.Argument(metavar="[MESSAGE]", help="Default: an example.")] = None,
    model: ModelOption = None,
    catalog: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For cards: your own, as CSV or JSON.")
    ] = None,
    planner: Annotated[
        str | None, typer.Option(metavar="NAME", help="For warranty: adaptive, or flat, which never asks.")
    ] = None,
    tickets: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For incidents: your own, as CSV or JSON Lines.")
    ] = None,
    days: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=365, help="For incidents: days to simulate.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="For incidents: another simulation.")] = None,
    repo: Annotated[Path | None, typer.Option(metavar="DIR", help="For builds: your repository.")] = None,
    reports: Annotated[
        Path | None, typer.Option(metavar="PATH", help="For builds: JUnit XML, as a file or a folder.")
    ] = None,
    test: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="For builds: runs the test {name} or {id}.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show how the answer came about.")] = False,
    talk: Annotated[bool, typer.Option("--chat", help="Hold a conversation.")] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Open the console on runs of the demos.")] = False,
    thread: ThreadOption = None,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Run an example application. It needs no model and no key."""
    if serve:
        from searoom.cli.commands.serve import serve_demos

        await serve_demos(store, model)
        return 0
    if message is None and " " in name:
        name, message = "cards", name
    if name not in DEMOS:
        raise NotFound(f'There is no demo "{name}".{suggest(name, DEMOS)}')
    paths = {"catalog": catalog, "tickets": tickets, "repo": repo, "reports": reports}
    options: dict[str, object] = {"planner": planner, "days": days, "seed": seed, "test": test}
    options |= {option: path.absolute() for option, path in paths.items() if path}
    origin = Origin(name, model, {key: str(value) for key, value in options.items() if value is not None})
    if talk and (as_json or message is not None):
        raise UsageError("--chat reads messages as you type them. Leave out MESSAGE and --json.")
    if talk:
        await converse(origin, person(user, role), thread, store)
        return 0
    if message is None and DEMOS[name].shows:
        return await _show(origin, store, explain=explain, as_json=as_json)
    agent, view = ready(origin), choose_view(as_json)
    if agent.model is None:
        (view.note if view.live or as_json else say)(
            "No model: this runs on rules and templates. Add --model for requests that the rules cannot read."
        )
    if message is None:
        message, explain = DEMOS[name].message, True
        if not as_json:
            say(f"\n› {message}\n")
    ended = await run_once(
        agent, message, store, view, user=person(user, role), thread=thread, labels=origin.labels
    )
    if explain and not as_json:
        say(f"\n{ended.explain()}")
    return report.exit_status(ended)


async def _show(origin: Origin, store: str | None, *, explain: bool, as_json: bool) -> int:
    """Play out a demo's objective. Its last run stands for it, and `report` has its figures."""
    show = DEMOS[origin.agent].function("show", origin.options)

    def labels(**options: str) -> dict[str, object]:
        return replace(origin, options=options).labels

    async with open_runtime(store, create=True) as runtime:
        last, figures = await show(runtime, warn if as_json else say, labels, origin.model, **origin.options)
        if as_json:
            print_json(report.run_json(last) | {"report": figures})
        elif explain:
            say(f"\n{last.explain()}")
        for request in () if as_json else await runtime.pending():
            if (await runtime.get(request.run_id)).agent == last.agent:
                say(f"\n{request.text}\n{request.preview}\n{report.next_steps(request, store)}")
    return report.exit_status(last)
