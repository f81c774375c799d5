"""Commands that catch a regression before a release."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from searoom import UsageError
from searoom.cli.loading import Origin, load_module
from searoom.cli.options import (
    AgentArgument,
    ModelOption,
    RunArgument,
    Store,
    argument,
    command,
    option,
    switch,
)
from searoom.cli.output import DONE, FAILED, printable, say, table, warn
from searoom.cli.store import open_run
from searoom.cli.views import View
from searoom.core.placeholders import PLACEHOLDER
from searoom.core.values import as_text, shorten

if TYPE_CHECKING:
    from searoom.evals import Report, Trial

app = typer.Typer()
HOOKS = ("setup", "check", "measure")
SHOWN = 20
"""How many failed trials are printed. The reports have them all."""


@command(app, "eval")
async def evaluation(
    agent: AgentArgument,
    files: Annotated[list[Path], argument("CASES...", "YAML, JSON Lines, CSV, or a folder.")],
    model: ModelOption = None,
    only: Annotated[list[str] | None, option("NAME", "Cases with this name or tag, or a glob.")] = None,
    repeats: Annotated[int, option("N", "Trials of each case, for pass^k.", "--repeats", "-k")] = 1,
    concurrency: Annotated[int, option("N", "Trials at a time.")] = 4,
    shuffles: Annotated[int, option("N", "More trials, with the tools in another order.")] = 0,
    fault: Annotated[list[str] | None, option("TOOL", 'A trial where this, or "model", fails once.')] = None,
    writes: Annotated[bool, switch("--writes", "Make writes for real.")] = False,
    judge: Annotated[str | None, option("MODEL", "For `judge` checks.")] = None,
    simulator: Annotated[str | None, option("MODEL", "Plays a `persona`. Default: the judge's.")] = None,
    hooks: Annotated[str | None, option("FILE", "A module with setup, check or measure.")] = None,
    baseline: Annotated[str | None, option("AGENT", "Another agent to compare with.")] = None,
    baseline_model: Annotated[str | None, option("MODEL", "The baseline's model.")] = None,
    prefer: Annotated[str, option("CRITERION", "Have the judge pick the better of the two.")] = "",
    at_least: Annotated[
        list[str] | None, option("METRIC=X", "A bar, in place of all trials passing.")
    ] = None,
    at_most: Annotated[list[str] | None, option("METRIC=X", "A ceiling.")] = None,
    max_cost: Annotated[float | None, option("DOLLARS", "For each agent: start no trial after this.")] = None,
    timeout: Annotated[float, option("SECONDS", "For each trial.", min=0.001)] = 600,
    html: Annotated[Path | None, option("FILE", "Write a report to read.")] = None,
    junit: Annotated[Path | None, option("FILE", "Write a report for CI.")] = None,
    store: Annotated[Store, option("URL", "Keep the runs. Default: none, even with SEAROOM_STORE.")] = None,
    *,
    view: View,
) -> int:
    """Run an agent on cases, with writes only rehearsed. Exit 1 if a trial fails or a bar is missed."""
    from searoom.evals import compare, evaluate, load_cases

    least, most = _bars(at_least), _bars(at_most)
    cases = load_cases(*files)
    if only:
        cases = [
            c for c in cases if any(n == g or fnmatchcase(n, g) for n in (c.name, *c.tags) for g in only)
        ]
        if not cases:
            raise UsageError(
                f"No case has the name or tag {' or '.join(only)}. Try a glob, such as '*refund*'."
            )
    agents = [Origin(agent, model).load()]
    if baseline or baseline_model:
        agents.append(Origin(baseline or agent, baseline_model or model).load())
    if prefer and not (judge and agents[1:]):
        raise UsageError("--prefer needs --judge, and --baseline or --baseline-model.")
    for each in agents:
        if each.model:
            each.model.check(priced=max_cost is not None)
    for path in filter(None, (html, junit)):
        if path.resolve() in map(Path.resolve, files):
            raise UsageError(f"{path} holds the cases. Give the report another name.")
        _write(path, "")  # Found out before anything is spent, and no stale report outlives a crash.
    options: dict[str, Any] = {
        "repeats": repeats,
        "concurrency": concurrency,
        "shuffles": shuffles,
        "faults": fault or (),
        "writes": writes,
        "judge": judge,
        "simulator": simulator,
        "max_cost": max_cost,
        "timeout": timeout,
        **_hooks(hooks),
    }
    reports: list[Report] = []
    for each in agents:
        options["known_tools"] = not reports  # A baseline may be from before a tool was added.
        with _progress(each.name) as progress, redirect_stdout(sys.stderr):
            reports.append(await evaluate(each, cases, store=store, on_trial=progress, **options))
    report = reports[0]
    if reports[1:]:
        reports[1].agent += f" from {baseline}" * (reports[1].agent == report.agent and bool(baseline))
        report = await compare(report, reports[1], prefer=prefer, judge=judge, store=store)
    shortfalls = report.shortfalls(at_least=least, at_most=most)
    if html:
        _write(html, report.html())
    if junit:
        _write(junit, report.junit())
    view.result(report.json() | {"shortfalls": shortfalls}, "\n".join(_summary(report, shortfalls)))
    return FAILED if shortfalls else DONE


def _bars(given: list[str] | None) -> dict[str, float]:
    from searoom.evals.report import meaning

    bars = {}
    for each in given or ():
        name, _, number = (part.strip() for part in each.partition("="))
        try:
            bars[name] = float(number.strip("$%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            bars[name] = math.nan
        if not math.isfinite(bars[name]):
            raise UsageError(f'"{each}" is not METRIC=NUMBER. Write success=0.9, or success=90%.')
        meaning(name)
    return bars


def _hooks(place: str | None) -> dict[str, Any]:
    if place is None:
        return {}
    defined = vars(load_module(place))
    if not (found := {name: defined[name] for name in HOOKS if callable(defined.get(name))}):
        raise UsageError(f"{place} has no hooks. Define setup(case), check(trial) or measure(trial).")
    return found


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


@contextmanager
def _progress(name: str) -> Iterator[Callable[[Trial, int], None]]:
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description}", markup=False)
    columns = label, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    console, failed = Console(stderr=True), 0
    with progress.Progress(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(printable(name), total=None)

        def advance(trial: Trial, total: int) -> None:
            nonlocal failed
            failed += not trial.passed
            bar.update(task, total=total, advance=1, description=printable(f"{name}: {failed} failed"))

        yield advance


def _summary(report: Report, shortfalls: list[str]) -> Iterator[str]:
    from searoom.evals import Comparison

    comparison = report if isinstance(report, Comparison) else None
    failed = [trial for trial in report.trials if not trial.passed]
    unchecked = [trial for trial in comparison.baseline.trials if trial.error] if comparison else []
    for trial in [*failed, *unchecked][:SHOWN]:
        label = "BASELINE ERROR" if trial in unchecked else "ERROR" if trial.error else "FAILED"
        yield f"{label} {shorten(trial.case.name, 80)} [{trial.variant}] ({trial.case.place})"
        yield "".join(f"  {reason}\n" for reason in (trial.error, *trial.failures) if reason)
    if len(failed) > SHOWN:
        yield f"{len(failed) - SHOWN} more failed. --html, --junit and --json list them all.\n"
    theirs = comparison.baseline.metrics if comparison else {}
    rows = [
        (name, each, each.interval, each.cases, theirs.get(name, "")) for name, each in report.metrics.items()
    ]
    yield table(("METRIC", "VALUE", "95% INTERVAL", "CASES", "BASELINE" if comparison else ""), rows)
    yield f"\n{report.agent}: {len(report.trials) - len(failed)} of {len(report.trials)} trial(s) passed."
    if rehearsed := sum(call.status == "dry" for trial in report.trials for call in trial.calls):
        yield f"{rehearsed} write(s) were rehearsed and not made. --writes makes them."
    if comparison:
        yield str(comparison)
    yield from (f"Not good enough: {each}" for each in shortfalls)


@command(app)
async def case(
    run: RunArgument,
    file: Annotated[
        Path | None, argument("FILE", "A .yaml or .jsonl to add it to. Default: print it.")
    ] = None,
    name: Annotated[str, option("TEXT", "What to call it.")] = "",
    exact: Annotated[bool, switch("--exact", "Expect a model's very words again.")] = False,
    *,
    store: Store,
    view: View,
) -> None:
    """Make a case for `searoom eval` that expects what a stored run did."""
    from searoom.evals.stored import append_case, as_yaml, case_from_run

    async with open_run(store, run) as (runtime, found):
        made = await case_from_run(runtime, found.id, name=name, exact=exact)
    if file:
        append_case(file, made)
    view.result(made, f'Added "{made["name"]}" to {file}.' if file else as_yaml(made).removesuffix("\n"))
    if hidden := PLACEHOLDER.search(as_text(made)):
        warn(f"It holds placeholders such as {hidden[0]}. Put made-up values in their place.")


@command(app)
async def record(
    run: RunArgument, file: Annotated[Path, argument("FILE", "Such as tests/refund.jsonl.")], *, store: Store
) -> None:
    """Save a stored run as an offline regression test, for `searoom.testing.assert_replays`."""
    from searoom.testing.recorded import save_recording

    async with open_run(store, run) as (runtime, found):
        await save_recording(runtime, found.id, file)
    say(f"Saved. In a test: assert_replays(agent, {file.as_posix()!r})")
