"""`searoom objectives`: list, run, pause, resume and stop objectives, and send them events."""

from __future__ import annotations

import asyncio
import json
import sys
from typing import Annotated, Any

import typer

from searoom import NotFound, Run, UsageError, User
from searoom.cli import report
from searoom.cli.loading import Origin, load_objectives
from searoom.cli.options import (
    JsonOption,
    ModelOption,
    ReasonOption,
    Store,
    StoreOption,
    argument,
    command,
    option,
    switch,
)
from searoom.cli.output import DONE, FAILED, WAITING, table, warn
from searoom.cli.store import open_runtime
from searoom.cli.views import View, choose_view
from searoom.core.values import as_text, shorten
from searoom.files.text import decode, unfenced, within
from searoom.objectives import Objectives, Progress

app = typer.Typer(name="objectives", help="Goals that agents pursue across runs. Alone, it lists them.")
Name = Annotated[str, argument("NAME", "The objective's name.")]


@app.callback(invoke_without_command=True)
def default(context: typer.Context, store: StoreOption = None, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        asyncio.run(list_objectives(store=store, view=choose_view(as_json)))
    elif store or as_json:
        raise UsageError(f"Put --store and --json after `{context.invoked_subcommand}`.")


@command(app, "list")
async def list_objectives(*, store: Store, view: View) -> None:
    """List the objectives in the store."""
    async with open_runtime(store, missing_ok=True) as runtime:
        found = await Objectives(runtime).all()
    header = ("NAME", "PHASE", "OWNER", "MEASURE", "BUDGET", "NEXT", "GOAL")
    rows = [(p.name, p.phase, p.owner, _measure(p), _budget(p), report.moment(p.next), p.goal) for p in found]
    none = "There are no objectives. Start one with `searoom objectives run FILE`."
    view.result(found, table(header, rows) if rows else none)


@command(app)
async def show(name: Name, *, store: Store, view: View) -> None:
    """Show one: its measure's history, its budget, its latest runs and its state."""
    async with open_runtime(store) as runtime:
        now = await Objectives(runtime).get(name)
    rows = (
        ("Goal", now.goal),
        ("Owner", now.owner),
        ("Agent", now.agent),
        ("Triggers", "; ".join(now.triggers) or "only by hand"),
        ("Next tick", report.moment(now.next)),
        ("Measure", _measure(now)),
        *(("", f"{report.moment(each['at'])}  {each['value']:.4g}") for each in now.history[-10:]),
        ("Budget", _budget(now)),
        ("Runs", ", ".join(f"{count} {status}" for status, count in now.counts.items()) or "none"),
        *(("", f"{each['id']}  {each['status']}") for each in now.runs[:5]),
        *(("Log", f"{report.moment(each['at'])}  {each['text']}") for each in now.log[-5:]),
        ("State", shorten(as_text(now.state), 500)),
    )
    head = f"{now.name}: {now.phase}. {now.reason}".strip()
    view.result(now, head + "".join(f"\n  {label:<11}{text}" for label, text in rows))


@command(app)
async def run(
    source: Annotated[str, argument("FILE", "file.py or module, with :name for just one; or a demo.")],
    once: Annotated[bool, switch("--once", "Run what is due, and exit.")] = False,
    fire: Annotated[bool, switch("--fire", "Also run each once, due or not, and exit.")] = False,
    model: ModelOption = None,
    *,
    by: User,
    store: Store,
    view: View,
) -> int:
    """Pursue a file's objectives until they stop. Any number of these may share a store."""
    found = load_objectives(source, model)
    if not (defined := list(found.values())):
        raise NotFound(f"{source} has no objective. Define one at its top level: objective = Objective(...).")
    for reference, objective in found.items():
        objective.agent.check_ready()
        objective.labels |= Origin(reference, model).labels

    def tell(run: Run) -> None:
        said = run.error or (run.pending[0].text if run.pending else as_text(run.output))
        view.result(report.run_json(run), f"{run.id}  {run.status}  {shorten(' '.join(said.split()), 200)}")
        for request in () if view.json else run.pending:
            warn(report.next_steps(request, store))

    async with open_runtime(store, create=True) as runtime:
        objectives, runs = Objectives(runtime, defined), list[Run]()
        for each in defined if fire else ():
            await objectives.fire(each.name, by=by)
        if once or fire:
            for ran in (runs := await objectives.tick()):
                tell(ran)
        else:
            warn(f"Pursuing {', '.join(each.name for each in defined)}. Ctrl-C leaves, and nothing is lost.")
            await objectives.watch(on_run=tell)
        for each in defined:
            now = await objectives.get(each.name)
            warn(f"{now.name}: {now.phase}. Next tick: {report.moment(now.next)}. {now.reason}".strip())
    statuses = {each.status for each in runs}
    return FAILED if "failed" in statuses else WAITING if "waiting" in statuses else DONE


@command(app)
async def send(
    event: Annotated[str, argument("EVENT", "The name that objectives listen for.")],
    data: Annotated[str, argument("DATA", "JSON or text. - reads standard input.")] = "",
    key: Annotated[
        str | None, option("ID", "A repeat starts nothing. Default: DATA's digest.", "--id")
    ] = None,
    to: Annotated[str | None, option("NAME", "Only for this objective.")] = None,
    *,
    store: Store,
    view: View,
) -> None:
    """Store an event for the objectives that listen for it."""
    value = _parsed(_piped() if data == "-" else data)
    async with open_runtime(store) as runtime:
        ids = await Objectives(runtime).send(event, value, id=key, to=to)
    said = f"Queued {', '.join(ids)}." if ids else "That event has been sent before, so nothing was queued."
    view.result({"runs": ids}, said)


def _piped() -> str:
    with within("Standard input"):
        return decode(sys.stdin.buffer.read(1_000_000))  # Far more than an event may hold.


def _parsed(data: str) -> Any:
    if not (text := data.strip()):
        return None
    try:
        return json.loads(bare) if (bare := unfenced(text).strip()).startswith(("{", "[")) else text
    except (ValueError, RecursionError) as error:
        raise UsageError(f'DATA is not JSON: {error}. Write it as \'{{"subject": "No sound"}}\'.') from None


def _change(verb: str, text: str) -> None:
    @command(app, verb, help=text)
    async def change(name: Name, reason: ReasonOption = "", *, by: User, store: Store, view: View) -> None:
        async with open_runtime(store) as runtime:
            now = await getattr(Objectives(runtime), verb)(name, by=by, reason=reason)
        view.result(now, f"{now.name} is {now.phase}.")


_change("pause", "Start no more runs. One that is under way finishes, and events are kept.")
_change("resume", "Go on after a pause or an escalation.")
_change("stop", "End it for good: cancel its unfinished runs, and drop the events that wait.")


def _measure(now: Progress) -> str:
    if not now.measure:
        return "-"
    bounds = (("at least", now.at_least), ("at most", now.at_most))
    target = ", ".join(f"{word} {bound:g}" for word, bound in bounds if bound is not None)
    value = "unknown" if now.value is None else f"{now.value:.4g}"
    return f"{now.measure} {value} ({target}{'' if now.met is None else ': met' if now.met else ': not met'})"


def _budget(now: Progress) -> str:
    used = ", ".join(f"{now.used[kind]:g}/{limit:g} {kind}" for kind, limit in now.budget.items())
    return f"{used} in {now.window}"
