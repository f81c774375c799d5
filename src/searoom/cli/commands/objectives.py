"""`searoom objectives`: list, run, pause, resume and stop objectives, and send them events."""

from __future__ import annotations

import json
import sys
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from searoom import Agent, Run
from searoom.cli import report
from searoom.cli.common import (
    DONE,
    FAILED,
    WAITING,
    JsonOption,
    RoleOption,
    StoreOption,
    UserOption,
    asynchronous,
    open_runtime,
    person,
    print_json,
    print_table,
    say,
    warn,
)
from searoom.cli.loading import Origin, load_agent, load_module
from searoom.core.errors import NotFound, UsageError, suggest
from searoom.core.values import as_text, shorten
from searoom.examples import DEMOS
from searoom.objectives import Objective, Objectives, Progress

app = typer.Typer()
group = typer.Typer(help="Goals that agents pursue across runs.")
app.add_typer(group, name="objectives")
Name = Annotated[str, typer.Argument(metavar="NAME")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Kept in the objective's log.")]


def load_objectives(reference: str) -> list[Objective]:
    """Those of `file.py` or `module`, or the one at `file.py:name`. Their runs say where they came from."""
    place, name = _split(reference)
    found = {key: each for key, each in vars(load_module(place)).items() if isinstance(each, Objective)}
    if not found or (name and name not in found):
        hint = suggest(name, found) or " Define one at its top level: objective = Objective(...)."
        raise NotFound(f"{place} has no objective" + f' "{name}"' * bool(name) + f".{hint}")
    for key, each in found.items():
        each.labels |= Origin(f"{place}:{key}").labels
    return [found[name]] if name else list(dict.fromkeys(found.values()))


def load_subject(reference: str, model: str | None) -> Agent[Any] | Objective:
    """An objective where the reference names one, or a file that has just one; or else an agent."""
    if reference in DEMOS:
        module = load_module(f"searoom.examples.{reference}")
        subject: Agent[Any] | Objective = getattr(module, "objective", module.build)(model)
        return subject
    place, name = _split(reference)
    defined = vars(load_module(place))
    found = [each for key, each in defined.items() if isinstance(each, Objective) and name in ("", key)]
    if len(found) != 1:
        return load_agent(reference, model)
    if model:
        found[0].agent = found[0].agent.replace(model=model)
    return found[0]


def _split(reference: str) -> tuple[str, str]:
    place, _, name = reference.rpartition(":")
    return (place, name) if place and name.isidentifier() else (reference, "")


@group.callback(invoke_without_command=True)
def default(context: typer.Context, store: StoreOption = None, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        list_all(store, as_json)
    elif store or as_json:
        raise UsageError(f"Put --store and --json after `{context.invoked_subcommand}`.")


@group.command("list")
@asynchronous
async def list_all(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the objectives in the store. This is the default."""
    async with open_runtime(store, missing_ok=True) as runtime:
        found = await Objectives(runtime).all()
    if as_json:
        print_json(found)
    elif not found:
        say("There are no objectives. Start one with `searoom objectives run FILE`.")
    else:
        print_table(
            ("NAME", "PHASE", "OWNER", "MEASURE", "BUDGET", "NEXT", "GOAL"),
            ((p.name, p.phase, p.owner, _measure(p), _budget(p), _time(p.next), p.goal) for p in found),
        )


@group.command()
@asynchronous
async def show(name: Name, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Show one: its measure's history, its budget, its latest runs and its state."""
    async with open_runtime(store) as runtime:
        now = await Objectives(runtime).get(name)
    if as_json:
        print_json(now)
        return
    say(f"{now.name}: {now.phase}. {now.reason}".strip())
    for label, text in (
        ("Goal", now.goal),
        ("Owner", now.owner),
        ("Agent", now.agent),
        ("Triggers", "; ".join(now.triggers) or "only by hand"),
        ("Next tick", _time(now.next)),
        ("Measure", _measure(now)),
        *(("", f"{_time(each['at'])}  {each['value']:.4g}") for each in now.history[-10:]),
        ("Budget", _budget(now)),
        ("Runs", ", ".join(f"{count} {status}" for status, count in now.counts.items()) or "none"),
        *(("", f"{each['id']}  {each['status']}") for each in now.runs[:5]),
        *(("Log", f"{_time(each['at'])}  {each['text']}") for each in now.log[-5:]),
        ("State", shorten(as_text(now.state), 500)),
    ):
        say(f"  {label:<11}{text}")


@group.command()
@asynchronous
async def run(
    source: Annotated[str, typer.Argument(metavar="FILE", help="file.py or module, or with :name for one.")],
    once: Annotated[bool, typer.Option("--once", help="Run what is due, and exit.")] = False,
    now: Annotated[bool, typer.Option("--now", help="Also run each once, due or not, and exit.")] = False,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Pursue a file's objectives until they stop. Any number of these may share a store."""
    defined = load_objectives(source)
    for agent in (each.agent for each in defined):
        if agent.model:
            agent.model.check(priced=agent.budget.cost is not None)

    def tell(run: Run) -> None:
        if as_json:
            print_json({"id": run.id, "status": run.status, "output": run.output, "error": run.error})
            return
        said = run.error or (run.pending[0].text if run.pending else as_text(run.output))
        say(f"{run.id}  {run.status}  {shorten(' '.join(said.split()), 200)}")
        for request in run.pending:
            warn(report.next_steps(request, store))

    async with open_runtime(store, create=True) as runtime:
        objectives, runs = Objectives(runtime, defined), list[Run]()
        for each in defined if now else ():
            await objectives.fire(each.name, by=person(user, role))
        if once or now:
            for ran in (runs := await objectives.tick()):
                tell(ran)
        else:
            warn(f"Pursuing {', '.join(each.name for each in defined)}. Ctrl-C leaves, and nothing is lost.")
            await objectives.watch(on_run=tell)
        for each in defined:
            stands = await objectives.get(each.name)
            warn(f"{each.name}: {stands.phase}. Next tick: {_time(stands.next)}. {stands.reason}".strip())
    statuses = {each.status for each in runs}
    return FAILED if "failed" in statuses else WAITING if "waiting" in statuses else DONE


@group.command()
@asynchronous
async def send(
    event: Annotated[str, typer.Argument(metavar="EVENT")],
    data: Annotated[str, typer.Argument(metavar="[DATA]", help="JSON or text. - reads standard input.")] = "",
    event_id: Annotated[
        str | None,
        typer.Option("--id", metavar="ID", help="A repeat starts nothing. Default: a digest of DATA."),
    ] = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="Only for this objective.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store an event for the objectives that listen for it."""
    value = _parsed(_piped() if data == "-" else data)
    async with open_runtime(store) as runtime:
        ids = await Objectives(runtime).send(event, value, id=event_id, to=to)
    if as_json:
        print_json({"runs": ids})
    else:
        say(f"Queued {', '.join(ids)}." if ids else "That event has been sent before, so nothing was queued.")


def _piped() -> str:
    raw = sys.stdin.buffer.read(1_000_000)  # Far more than an event may hold.
    return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def _parsed(data: str) -> Any:
    if not (text := data.strip()):
        return None
    try:
        return json.loads(text) if text[0] in "{[" else text
    except (ValueError, RecursionError) as error:
        raise UsageError(f'DATA is not JSON: {error}. Write it as \'{{"subject": "No sound"}}\'.') from None


def _change(verb: str) -> None:
    @group.command(verb, help=getattr(Objectives, verb).__doc__)
    @asynchronous
    async def change(
        name: Name,
        reason: Reason = "",
        user: UserOption = None,
        role: RoleOption = None,
        store: StoreOption = None,
        as_json: JsonOption = False,
    ) -> None:
        async with open_runtime(store) as runtime:
            now = await getattr(Objectives(runtime), verb)(name, by=person(user, role), reason=reason)
        print_json(now) if as_json else say(f"{now.name} is {now.phase}.")


_change("pause")
_change("resume")
_change("stop")


def _time(at: float | None) -> str:
    return "-" if at is None else datetime.fromtimestamp(at, UTC).astimezone().strftime("%Y-%m-%d %H:%M %Z")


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
