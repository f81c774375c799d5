"""Two agents on the same cases, compared case by case."""

from __future__ import annotations

import asyncio
import math
import os
from dataclasses import dataclass, field
from statistics import fmean

from searoom.core.budget import Budget
from searoom.core.errors import UsageError
from searoom.core.model import Model
from searoom.core.values import Args, jsonable
from searoom.evals import roles
from searoom.evals.metrics import MEASURES, Metric, Z, by_case, measured, rate, share, unit
from searoom.evals.report import Report
from searoom.evals.trials import Trial
from searoom.run import Run
from searoom.runtime import Runtime

SIGNIFICANT = 0.05


@dataclass(eq=False)
class Comparison:
    report: Report
    baseline: Report
    rates: dict[str, tuple[float, float]]
    """For each case, the share of its repeats that the agent passed, and that the baseline did."""
    preferences: dict[str, float] = field(default_factory=dict)
    """1 where the judge preferred the agent in both orders, 0 where the baseline, and otherwise 0.5."""
    helpers: list[Run] = field(default_factory=list, repr=False)

    @property
    def wins(self) -> list[str]:
        return [name for name, (ours, theirs) in self.rates.items() if ours > theirs]

    @property
    def losses(self) -> list[str]:
        return [name for name, (ours, theirs) in self.rates.items() if ours < theirs]

    @property
    def p_value(self) -> float:
        """Of the exact two-sided sign test."""
        wins, losses = len(self.wins), len(self.losses)
        tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
        return min(1.0, 2 * tail / (1 << wins + losses))

    @property
    def worse(self) -> bool:
        return len(self.losses) > len(self.wins) and self.p_value < SIGNIFICANT

    @property
    def metrics(self) -> dict[str, Metric]:
        """The agent's figure less the baseline's."""
        gaps = [ours - theirs for ours, theirs in self.rates.values()]
        # Agresti and Min: half a case is added to each of win, loss and the two kinds of tie.
        n = len(gaps) + 2
        centre = sum(gaps) / n
        half = Z * math.sqrt(((sum(gap**2 for gap in gaps) + 1) / n - centre**2) / n)
        low, high = max(-1.0, centre - half), min(1.0, centre + half)
        found = {"success_difference": Metric(fmean(gaps), len(gaps), low, high, "%")}
        ours, theirs = (_passes(each) for each in (self.report, self.baseline))
        for name in MEASURES:
            both = [(ours[case], theirs[case]) for case in ours if case in theirs]
            if both and all(name in row for pair in both for rows in pair for row in rows):
                means = [[fmean(row[name] for row in rows) for rows in pair] for pair in both]
                if any(map(any, means)):
                    found[f"{name}_difference"] = Metric(
                        fmean(a - b for a, b in means), len(both), unit=unit(name)
                    )
        if self.preferences:
            found["preference"] = share(list(self.preferences.values()))
        return found

    def __str__(self) -> str:
        wins, losses = len(self.wins), len(self.losses)
        lead = "no clear difference" if self.p_value >= SIGNIFICANT else "worse" if self.worse else "better"
        return (
            f"Against {self.baseline.agent}: {lead}. It won {wins}, lost {losses} and tied"
            f" {len(self.rates) - wins - losses} of the cases (sign test, p = {self.p_value:.2g})."
        )

    def json(self) -> Args:
        return {
            **{name: getattr(self, name) for name in ("wins", "losses", "p_value", "worse", "preferences")},
            "metrics": jsonable(self.metrics),
            "baseline": self.baseline.json(),
        }


def _passes(report: Report) -> dict[str, list[dict[str, float]]]:
    groups = by_case(trial for trial in report.trials if trial.passed)
    return {name: list(map(measured, group)) for name, group in groups.items()}


async def compare(
    report: Report,
    baseline: Report,
    *,
    prefer: str = "",
    judge: Model | str | None = None,
    budget: Budget | None = None,
    store: str | os.PathLike[str] | None = None,
) -> Comparison:
    """With `prefer`, a criterion, `judge` also picks the better of each case's first two conversations."""
    ours, theirs = by_case(report.trials), by_case(baseline.trials)
    for name in sorted(ours.keys() ^ theirs.keys()):
        raise UsageError(
            f'Only one report has the case "{name:.80}". Evaluate both agents on the same cases.'
        )
    comparison = Comparison(report, baseline, {name: (rate(ours[name]), rate(theirs[name])) for name in ours})
    if not prefer:
        return comparison
    if not judge:
        raise UsageError("A preference needs a model. Pass --judge MODEL, or judge= in code.")
    agent = roles.role("judge", judge, roles.PREFER, roles.Preference, budget)

    async def pick(runtime: Runtime, first: Trial, second: Trial) -> str:
        question = {"criterion": prefer, "first": roles.evidence(first), "second": roles.evidence(second)}
        return (await roles.consult(runtime, agent, question, first, comparison.helpers)).better

    async with Runtime(store or "memory://") as runtime:
        for name in ours:
            a, b = ours[name][0], theirs[name][0]
            # Models favour a position, so a preference counts only if it survives the swap.
            picks = tuple(await asyncio.gather(pick(runtime, a, b), pick(runtime, b, a)))
            scores = {("first", "second"): 1.0, ("second", "first"): 0.0}
            comparison.preferences[name] = scores.get((picks[0], picks[1]), 0.5)
    return comparison
