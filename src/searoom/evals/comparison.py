"""Two agents on the same cases, compared case by case."""

from __future__ import annotations

import asyncio
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from searoom import Budget, Run, Runtime, UsageError
from searoom.core.values import Args
from searoom.evals import roles
from searoom.evals.metrics import Metric, Z, by_case, metrics, rate, share, unit
from searoom.evals.report import Report
from searoom.evals.trials import MEASURES, Trial
from searoom.models import Model

SIGNIFICANT = 0.05


@dataclass(eq=False, repr=False, kw_only=True)
class Comparison(Report):
    """An agent's report, set against a baseline's. `str` gives the verdict in a sentence.

    Made by `compare`. Its `shortfalls` take in being `worse`, and errors in the baseline's trials.
    """

    baseline: Report
    """The baseline's own report."""
    preferences: dict[str, float] = field(default_factory=dict)
    """For each case, 1 if the judge preferred the agent in both orders, 0 if the baseline, or else 0.5."""
    judging: list[Run] = field(default_factory=list)
    """The judge's runs that gave those preferences."""

    @cached_property
    def _rates(self) -> dict[str, tuple[float, float]]:
        """For each case, the share of its repeats that the agent passed, and that the baseline did."""
        ours, theirs = by_case(self.trials), by_case(self.baseline.trials)
        return {name: (rate(ours[name]), rate(theirs[name])) for name in ours}

    @property
    def wins(self) -> list[str]:
        """The names of the cases in which the agent passed more of its repeats."""
        return [name for name, (ours, theirs) in self._rates.items() if ours > theirs]

    @property
    def losses(self) -> list[str]:
        """The names of the cases in which the baseline passed more of its repeats."""
        return [name for name, (ours, theirs) in self._rates.items() if ours < theirs]

    @property
    def p_value(self) -> float:
        """The p-value of the exact two-sided sign test on wins and losses."""
        wins, losses = len(self.wins), len(self.losses)
        tail = sum(math.comb(wins + losses, k) for k in range(min(wins, losses) + 1))
        return min(1.0, 2 * tail / (1 << wins + losses))

    @property
    def worse(self) -> bool:
        """Whether it lost more cases than it won, with a p-value below 0.05."""
        return len(self.losses) > len(self.wins) and self.p_value < SIGNIFICANT

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """The agent's figures by name, and as `NAME_difference`, its figure less the baseline's."""
        return metrics(self.trials) | self._differences()

    def _differences(self) -> dict[str, Metric]:
        gaps = [ours - theirs for ours, theirs in self._rates.values()]
        # Agresti and Min: half a case is added to each of win, loss and the two kinds of tie.
        n = len(gaps) + 2
        centre = sum(gaps) / n
        half = Z * math.sqrt(((sum(gap**2 for gap in gaps) + 1) / n - centre**2) / n)
        low, high = max(-1.0, centre - half), min(1.0, centre + half)
        found = {"success_difference": Metric(fmean(gaps), len(gaps), low, high, "%")}
        ours, theirs = (_passes(each) for each in (self, self.baseline))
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
            f" {len(self._rates) - wins - losses} of the cases (sign test, p = {self.p_value:.2g})."
        )

    def _against_baseline(self) -> Iterator[str]:
        if errors := sum(bool(trial.error) for trial in self.baseline.trials):
            yield f"{errors} trial(s) of the baseline could not be run or checked."
        if self.worse:
            yield f"It is worse than {self.baseline.agent}."

    def json(self) -> Args:
        """The report as JSON values, with the verdict and the baseline's report under `comparison`."""
        verdict = {
            name: getattr(self, name) for name in ("wins", "losses", "p_value", "worse", "preferences")
        }
        return super().json() | {"comparison": verdict | {"baseline": self.baseline.json()}}


def _passes(report: Report) -> dict[str, list[dict[str, float]]]:
    groups = by_case(trial for trial in report.trials if trial.passed)
    return {name: [trial.measures for trial in group] for name, group in groups.items()}


async def compare(
    report: Report,
    baseline: Report,
    *,
    prefer: str = "",
    judge: Model | str | None = None,
    budget: Budget | None = None,
    store: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Set an agent's report against a baseline's on the same cases.

    Args:
        report: The agent's report.
        baseline: The baseline's report.
        prefer: A criterion by which the judge also picks the better of each case's first two conversations.
        judge: The judge's model.
        budget: What each run of the judge may spend.
        store: Where to keep the judge's runs. The default is memory.
    """
    ours, theirs = by_case(report.trials), by_case(baseline.trials)
    for name in sorted(ours.keys() ^ theirs.keys()):
        raise UsageError(
            f'Only one report has the case "{name:.80}". Evaluate both agents on the same cases.'
        )
    comparison = Comparison(report.agent, report.trials, report.writes, baseline=baseline)
    if not prefer:
        return comparison
    if not judge:
        raise UsageError("A preference needs a model. Pass --judge MODEL, or judge= in code.")
    agent = roles.role("judge", judge, roles.PREFER, roles.Preference, budget)

    async def pick(runtime: Runtime, first: Trial, second: Trial) -> str:
        question = {"criterion": prefer, "first": roles.evidence(first), "second": roles.evidence(second)}
        return (await roles.consult(runtime, agent, question, first, comparison.judging)).better

    async with Runtime(store or "memory://") as runtime:
        for name in ours:
            a, b = ours[name][0], theirs[name][0]
            # Models favour a position, so a preference counts only if it survives the swap.
            picks = tuple(await asyncio.gather(pick(runtime, a, b), pick(runtime, b, a)))
            scores = {("first", "second"): 1.0, ("second", "first"): 0.0}
            comparison.preferences[name] = scores.get((picks[0], picks[1]), 0.5)
    return comparison
