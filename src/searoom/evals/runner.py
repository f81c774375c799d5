"""Runs every trial of every case, a few at a time, and checks each."""

from __future__ import annotations

import asyncio
import copy
import fnmatch
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from searoom import Agent, Budget, Runtime, StoreError, UsageError
from searoom.core import offload
from searoom.core.checks import at_least
from searoom.core.errors import suggest
from searoom.core.secrets import describe
from searoom.core.values import jsonable, shorten
from searoom.evals import checks, roles, spelling
from searoom.evals.cases import Case, Fault, faults_of
from searoom.evals.conversation import Conversation
from searoom.evals.files import load_cases
from searoom.evals.report import Report
from searoom.evals.trials import MEASURES, Conditions, Trial, Variant, total
from searoom.files.text import within
from searoom.models import Model
from searoom.tools.define import reachable

MAX_TRIALS = 100_000


async def evaluate(
    agent: Agent[Any],
    cases: Iterable[Case] | str | os.PathLike[str],
    *,
    repeats: int = 1,
    concurrency: int = 4,
    shuffles: int = 0,
    faults: Sequence[str | Mapping[str, Any]] = (),
    writes: bool = False,
    known_tools: bool = True,
    judge: Model | str | None = None,
    simulator: Model | str | None = None,
    budget: Budget | None = None,
    max_cost: float | None = None,
    timeout: float | None = 600,
    setup: Callable[[Case], Any] | None = None,
    check: Callable[[Trial], Any] | None = None,
    measure: Callable[[Trial], Any] | None = None,
    store: str | os.PathLike[str] | None = None,
    on_trial: Callable[[Trial, int], None] | None = None,
) -> Report:
    """Run an agent on each case, and report how it did.

    Args:
        agent: The agent.
        cases: The cases, or a file or folder of them.
        repeats: How many plain trials each case gets.
        concurrency: How many trials run at a time.
        shuffles: How many more trials each case gets with the tools in another order.
        faults: Faults to inject in every case, beside its own. Each is one more trial.
        writes: Make writes for real. Otherwise they pass the gate and are only rehearsed.
        known_tools: Refuse a case that names a tool which the agent lacks. Turn it off for an old baseline.
        judge: The model for `judge` checks.
        simulator: The model that plays a `persona`. The default is the judge's.
        budget: What each run of the judge or the simulated user may spend.
        max_cost: No trial starts once this many dollars are spent, by the agent and those two together.
        timeout: The longest that a trial's conversation may take, in seconds.
        setup: Makes a trial's own `deps` from its case. The check `state` looks at them afterwards.
        check: Fails a trial by raising `AssertionError`, or by returning `False` or a reason.
        measure: Returns a trial's own numbers by name, where lower is better, for `reference`.
        store: Where to keep the runs. Without one, each trial has a journal of its own in memory.
        on_trial: Called with each finished trial, and how many there are in all.
    """
    at_least("repeats", repeats, 1, whole=True, most=1000)
    at_least("concurrency", concurrency, 1, whole=True, most=1000)
    at_least("shuffles", shuffles, 0, whole=True, most=1000)
    if not isinstance(agent, Agent):
        raise UsageError(f"{agent!r:.80} is not an Agent.")
    listed = _named(load_cases(cases) if isinstance(cases, str | os.PathLike) else list(cases))
    with within("faults"):
        everywhere = faults_of(faults)
    simulator = simulator or judge
    bench = _Bench(
        agent,
        roles.role("judge", judge, roles.JUDGE, roles.Verdict, budget) if judge else None,
        roles.role("simulated user", simulator, roles.USER, roles.Utterance, budget) if simulator else None,
        *(writes, timeout, setup, check, measure),
    )
    trials: list[Trial] = []
    for case in listed:
        with within(case.place or f'The case "{shorten(case.name, 80)}"'):
            bench.validate(case)
            if known_tools:
                bench.find_tools(case, everywhere)
        trials += [Trial(case, each) for each in _variants(case, repeats, shuffles, everywhere)]
        if len(trials) > MAX_TRIALS:
            raise UsageError(f"That is over {MAX_TRIALS:,} trials. Use fewer cases or repeats.")
    for each in filter(None, (agent, bench.judge, bench.simulator)):
        if each.model:
            each.model.check(priced=max_cost is not None or each.budget.cost is not None)
    waiting, spent = iter(trials), 0.0

    async def work(shared: Runtime) -> None:
        nonlocal spent
        for trial in waiting:
            if max_cost is not None and spent >= max_cost:
                trial.error = f"Not run: ${max_cost:g} had been spent."
            else:
                async with Runtime(shared.journal if store else "memory://") as runtime:
                    await bench.attempt(runtime, trial)
                cost = total([*trial.runs, *trial.judging]).cost
                spent += float("inf") if cost is None else cost
            if on_trial:
                on_trial(trial, len(trials))

    # The outer runtime also keeps toolsets' connections open from one trial to the next.
    async with Runtime(store or "memory://", [agent]) as shared:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(concurrency):
                    group.create_task(work(shared))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return Report(agent.name + (f" ({agent.model.name})" if agent.model else ""), trials, writes)


def _named(cases: list[Case]) -> list[Case]:
    """Reports and comparisons tell cases apart by name."""
    if not cases or not all(isinstance(case, Case) for case in cases):
        raise UsageError('Give a file of cases, or a list such as [Case("Hello", contains="hi")].')
    taken, seen, named = {case.name for case in cases}, Counter[str](), []
    for case in cases:
        seen[case.name] += 1
        name, number = case.name, seen[case.name]
        while number > 1 and name in taken:
            name, number = f"{case.name} ({number})", number + 1
        taken.add(name)
        named.append(case if name == case.name else replace(case, name=name))
    return named


def _variants(case: Case, repeats: int, shuffles: int, faults: Sequence[Fault]) -> Iterator[Variant]:
    yield from (Variant("plain", number + 1) for number in range(repeats))
    yield from (Variant("rewording", number + 1) for number in range(len(case.rewordings)))
    yield from (Variant("order", number + 1) for number in range(shuffles))
    for number, fault in enumerate(dict.fromkeys([*case.faults, *faults]), 1):
        yield Variant("fault", number, fault)


@dataclass(frozen=True)
class _Bench:
    agent: Agent[Any]
    judge: Agent[roles.Verdict] | None
    simulator: Agent[roles.Utterance] | None
    writes: bool
    timeout: float | None
    setup: Callable[[Case], Any] | None
    check: Callable[[Trial], Any] | None
    measure: Callable[[Trial], Any] | None

    def validate(self, case: Case) -> None:
        if case.judge and not self.judge:
            raise UsageError('"judge" needs a model. Pass --judge MODEL, or judge= in code.')
        if case.persona and not self.simulator:
            raise UsageError('"persona" needs a model. Pass --simulator MODEL, or simulator= in code.')
        if case.state is not None and not self.setup:
            raise UsageError('"state" checks what setup(case) returns. Pass --hooks FILE, or setup= in code.')
        for name in () if self.measure else (case.reference or {}).keys() - MEASURES:
            raise UsageError(f'"reference": nothing measures "{name}".{suggest(name, MEASURES)}')

    def find_tools(self, case: Case, faults: Sequence[Fault]) -> None:
        """A `never` that names no tool would pass for ever."""
        tools, children = reachable(self.agent.tools.values())
        if any(each.toolsets for each in (self.agent, *children.values())):
            return
        patterns = (*case.calls, *(case.writes or ()), *case.never, *case.denied, *case.needs_approval)
        named = [each.tool for each in (*patterns, *case.faults, *faults)]
        for name in filter(None, [*named, *(case.results or ())]):
            if not any(fnmatch.fnmatchcase(tool, name) for tool in tools):
                raise UsageError(f'the agent "{self.agent.name}" has no tool "{name}".{suggest(name, tools)}')

    async def attempt(self, runtime: Runtime, trial: Trial) -> None:
        agent = copy.copy(self.agent)
        agent.middleware = (*agent.middleware, Conditions(trial))
        try:
            if self.setup:
                # A copy, so that one trial's changes to `given` do not reach the next.
                trial.deps = await offload.call(self.setup, replace(trial.case))
                if trial.deps is None:
                    raise UsageError("setup returned nothing. Return the dependencies for this trial.")
            talk = Conversation(runtime, trial, self.simulator)
            await talk.hold(agent, writes=self.writes, timeout=self.timeout)
            if not trial.failures:
                await self._grade(runtime, trial)
        except StoreError:
            raise
        except Exception as error:
            trial.error = describe(error)

    async def _grade(self, runtime: Runtime, trial: Trial) -> None:
        case = trial.case
        trial.failures += checks.failures(trial)
        if case.state is not None:
            hint = "" if self.writes else " (writes were only rehearsed)"
            found = checks.mismatches(await _state(trial.deps), case.state, "state")
            trial.failures += [f"state: {each}{hint}" for each in found]
        if self.check:
            try:
                word = await offload.call(self.check, trial)
            except AssertionError as error:
                word = str(error) or False
            if isinstance(word, str) and word:
                trial.failures.append(f"check: {word}")
            elif word not in (None, "") and not word:
                trial.failures.append("check: it was not met")
        if self.measure and trial.passed:
            with within("measure"):
                trial._measures |= spelling.amounts(await offload.call(self.measure, trial) or {})
            for name in (case.reference or {}).keys() - MEASURES - trial.measures.keys():
                raise UsageError(f'The reference has "{name}", which measure did not return.')
        for criterion in case.judge:
            if self.judge is None or trial.failures:
                break  # A judge costs money, and cannot save a trial that has failed.
            question = {"criterion": criterion, **roles.evidence(trial)}
            verdict = await roles.consult(runtime, self.judge, question, trial, trial.judging)
            (trial.verdicts if verdict.met else trial.failures).append(
                f"judge: {criterion} — {verdict.reason}"
            )


async def _state(deps: Any) -> Any:
    if callable(getattr(deps, "state", None)):
        return jsonable(await offload.call(deps.state))
    plain = jsonable(deps)
    return jsonable(vars(deps)) if isinstance(plain, str) and hasattr(deps, "__dict__") else plain
