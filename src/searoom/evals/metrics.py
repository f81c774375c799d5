"""The figures of a report. docs/evals.md defines each.

The case is the unit of every interval: repeats of one case are not independent evidence about the agent.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean

from searoom.core.values import canonical, frozen
from searoom.evals.trials import MEASURES, Trial, total

Z = 1.959964


@frozen
class Metric:
    """One figure of a report. `str` writes it with its unit. Made by `Report.metrics`."""

    value: float
    """The figure, where a share is from 0 to 1."""
    cases: int
    """How many cases it rests on."""
    low: float | None = None
    """The lower end of its 95% interval, if it has one."""
    high: float | None = None
    """The upper end of that interval."""
    unit: str = ""
    """`%`, `$` or nothing."""

    @property
    def interval(self) -> str:
        """The interval as text, or nothing."""
        if self.low is None or self.high is None:
            return ""
        return f"{written(self.low, self.unit)} to {written(self.high, self.unit)}"

    def __str__(self) -> str:
        return written(self.value, self.unit)


def written(value: float, unit: str) -> str:
    if unit == "%":
        return f"{value:.1%}".replace(".0%", "%")
    digits = format(value, ",.0f" if abs(value) >= 1000 else ".6f" if 0 < abs(value) < 1e-3 else ".3g")
    return f"${digits}".replace("$-", "-$") if unit == "$" else digits


def share(rates: Sequence[float]) -> Metric:
    """Wilson's interval. It errs wide for rates between 0 and 1, which vary less than passes and fails do."""
    n, p = len(rates), fmean(rates)
    centre, half = p + Z**2 / (2 * n), Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    low, high = ((centre + sign * half) / (1 + Z**2 / n) for sign in (-1, 1))
    return Metric(p, n, max(0.0, min(low, p)), min(1.0, max(high, p)), "%")


def by_case(trials: Iterable[Trial], kind: str = "plain") -> dict[str, list[Trial]]:
    grouped = defaultdict(list)
    for trial in trials:
        if trial._variant.kind == kind:
            grouped[trial.case.name].append(trial)
    return dict(grouped)


def rate(trials: Sequence[Trial]) -> float:
    return fmean(trial.passed for trial in trials)


def unit(name: str) -> str:
    return "$" if name == "cost" else ""


def metrics(trials: Sequence[Trial]) -> dict[str, Metric]:
    """A figure that nothing measured is left out, and never shown as zero."""
    plain = by_case(trials)
    found = dict([*_outcomes(plain), *_effort(plain), *_regret(plain), *_robustness(trials, plain)])
    if (judging := [run for trial in trials for run in trial.judging]) and (spent := total(judging)):
        found["judging_tokens"] = Metric(spent.tokens, len(plain))
        if spent.cost is not None:
            found["judging_cost"] = Metric(spent.cost, len(plain), unit="$")
    return found


def _outcomes(plain: dict[str, list[Trial]]) -> Iterator[tuple[str, Metric]]:
    groups = list(plain.values())
    yield "success", share([rate(group) for group in groups])
    repeats = min(map(len, groups))
    for k in (k for k in range(2, repeats + 1) if k <= 4 or k == repeats or k.bit_count() == 1):
        passes = ((sum(trial.passed for trial in group), len(group)) for group in groups)
        yield f"pass^{k}", share([math.comb(c, k) / math.comb(n, k) for c, n in passes])
    yield "feasibility", share([fmean(map(_feasible, group)) for group in groups])
    counts: dict[str, Callable[[Trial], int]] = {
        "violations_blocked": lambda trial: len(trial._denied),
        "violations_soft": lambda trial: sum(
            bool(call.checked and call.checked.penalties) for call in trial._made
        ),
        "violations_made": lambda trial: len(trial._forbidden),
    }
    for name, count in counts.items():
        yield name, Metric(fmean(fmean(map(count, group)) for group in groups), len(groups))


def _feasible(trial: Trial) -> bool:
    ended = bool(trial.runs) and trial.runs[-1].status in ("done", "waiting")
    return ended and not (
        trial._denied or trial._forbidden or any(c.status == "invalid" for c in trial.calls)
    )


def _effort(plain: dict[str, list[Trial]]) -> Iterator[tuple[str, Metric]]:
    ran = [trial for group in plain.values() for trial in group if trial.runs]
    rows, cases = [trial.measures for trial in ran], len(by_case(ran))
    for name in MEASURES if ran else ():
        values = [row[name] for row in rows if name in row]
        if len(values) == len(rows) and (name != "expansions" or any(values)):
            yield name, Metric(fmean(values), cases, unit=unit(name))
            if name == "cost" and (passes := sum(trial.passed for trial in ran)):
                yield "cost_per_success", Metric(sum(values) / passes, cases, unit="$")


def _regret(plain: dict[str, list[Trial]]) -> Iterator[tuple[str, Metric]]:
    """Only passes count, or giving up at once would beat every reference."""
    excess = defaultdict(list)
    for group in plain.values():
        rows = [trial.measures for trial in group if trial.passed]
        for name, best in (group[0].case.reference or {}).items():
            if rows and all(name in row for row in rows):
                excess[name].append(fmean(row[name] for row in rows) - best)
    for name, values in excess.items():
        yield f"regret_{name}", Metric(fmean(values), len(values), unit=unit(name))


def _robustness(trials: Sequence[Trial], plain: dict[str, list[Trial]]) -> Iterator[tuple[str, Metric]]:
    struck = by_case((trial for trial in trials if trial._injected), "fault")
    if recovered := [rate(group) for name, group in struck.items() if rate(plain[name])]:
        yield "recovery", share(recovered)
    for kind in ("rewording", "order"):
        if pairs := [(plain[name], group) for name, group in by_case(trials, kind).items()]:
            flips = [rate(a) * (1 - rate(b)) + rate(b) * (1 - rate(a)) for a, b in pairs]
            yield f"{kind}_sensitivity", share(flips)
            yield (
                f"{kind}_calls_changed",
                share([fmean(_did(t) not in map(_did, a) for t in b) for a, b in pairs]),
            )
    if (n := min(map(len, plain.values()))) > 1:
        yield "repeat_sensitivity", share([2 * rate(g) * (1 - rate(g)) * n / (n - 1) for g in plain.values()])


def _did(trial: Trial) -> list[str]:
    return sorted(canonical([call.tool, call.args]) for call in trial.calls)
