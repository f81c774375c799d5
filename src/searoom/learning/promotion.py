"""The one way from candidate to live version, and back. It reads no store, nor what is on trial."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil, log
from typing import Literal

from searoom import UsageError
from searoom.core.checks import at_least
from searoom.core.values import frozen
from searoom.learning.evidence import Batch, Contrast, Drift, Moments

GAIN, REWARD, COST = "gain", "reward", "cost"
REGRET = "bad outcomes"
"""The reward, turned into a guard for a candidate whose gain is something else."""
STAND_IN = "rejections"
"""Marks a run whose reward is what people approved, until its signals come, and names the watch on those."""
MISROUTED = "its routes disagreed with the planner more often than their risk"
HARM = log(200)
"""The evidence that ends a trial for a guard's sake. An innocent candidate meets it once in 200 a guard."""
DOUBT = log(2)
"""The evidence of harm that holds a promotion back, however small the harm."""


@dataclass(frozen=True, kw_only=True)
class Promotion:
    """How much evidence a change needs.

    Args:
        alpha: The chance that any candidate that is no better is ever promoted, however many are tried.
        share: The canary's part of the traffic, at most a half.
        tolerance: How little a guard must be shown to rise, unless a fifth of its standard deviation is more.
        extra_cost: How much dearer a better candidate may be, as a fraction.
        max_runs: After how many runs an undecided trial is dropped.
        approval: What waits for the owner: the `"canary"`, the `"promotion"`, or `"both"`.
    """

    alpha: float = 0.05
    share: float = 0.5
    tolerance: float = 0.02
    extra_cost: float = 0.1
    max_runs: int = 10_000
    approval: Literal["canary", "promotion", "both"] | None = None

    def __post_init__(self) -> None:
        for name, low, high in (
            ("alpha", 1e-9, 0.5),
            ("share", 0.01, 0.5),
            ("tolerance", 0.001, 0.5),
            ("extra_cost", 0, 100),
            ("max_runs", 50, 1_000_000),
        ):
            at_least(name, getattr(self, name), low, most=high)
        if self.approval not in (None, "canary", "promotion", "both"):
            raise UsageError(f'Promotion(approval={self.approval!r}): give "canary", "promotion" or "both".')


@frozen
class Verdict:
    action: Literal["promote", "reject", "wait"]
    reason: str


@dataclass(slots=True)
class Trial:
    """A canary. It tests that `GAIN` is higher, and that no other metric is."""

    version: int
    attempt: int
    """Its place among all the candidates that this playbook has tried."""
    rules: Promotion
    paired: bool = False
    user: str = ""
    """The one user whose runs it can affect, if there is only one."""
    stage: Literal["proposed", "canary", "passed"] = "canary"
    unit: tuple[str, float] = ("tokens", 0.0)
    """What cost is measured in, and how much of it a run took before."""
    runs: int = 0
    others: int = 0
    """Runs of other users, which count towards giving up."""
    misrouting: float = 0.0
    """The evidence that its router errs more often than its risk allows."""
    metrics: dict[str, Contrast] = field(default_factory=dict)

    def begin(self, guards: Iterable[str]) -> None:
        """Start from no evidence. These guards hold a promotion back even if no value ever comes."""
        self.runs, self.misrouting, self.metrics = 0, 0.0, {}
        self.add(0, {name: {} for name in guards})

    def add(self, runs: int, batches: Mapping[str, Batch]) -> None:
        self.runs += runs
        for name, batch in batches.items():
            if name not in self.metrics:
                self.metrics[name] = (
                    Contrast(0.1, 0.005, self.paired) if name == GAIN else Contrast(0.2, self.rules.tolerance)
                )
            self.metrics[name].add(batch, self.rules.share)

    def scaled_cost(self, spent: float, served: bool) -> float:
        """In [0, 1], where 1 is four times the usual cost or more."""
        spent /= 1 + self.rules.extra_cost * served
        return min(spent / (4 * self.unit[1]), 1.0) if self.unit[1] else float(spent > 0)

    @property
    def bar(self) -> float:
        """Attempt k may err with a chance of 4 alpha / (k + 3)(k + 4), and those sum to alpha."""
        return log((self.attempt + 3) * (self.attempt + 4) / (4 * self.rules.alpha))

    def verdict(self) -> Verdict:
        sure = -log(self.rules.alpha)
        if self.misrouting >= sure:
            return Verdict("reject", MISROUTED)
        guards = {name: each for name, each in self.metrics.items() if name != GAIN}
        for name, guard in guards.items():
            if guard.higher >= HARM:
                return Verdict("reject", f"the guard on {name} got worse ({_means(guard)})")
        # Every claim must hold for a promotion, so the guards need no share of alpha.
        unsure = [name for name, guard in guards.items() if guard.within < sure or guard.higher > DOUBT]
        gain = self.metrics.get(GAIN)
        better = gain is not None and gain.higher >= self.bar
        if gain and better and not unsure:
            return Verdict("promote", f"better over {self.runs:,} runs ({_means(gain)})")
        if gain and not better and gain.within >= sure:
            return Verdict("reject", f"no gain worth having in {self.runs:,} runs ({_means(gain)})")
        if self.runs + self.others >= self.rules.max_runs:
            return Verdict("reject", f"still undecided after {self.runs:,} runs")
        if gain and better:
            more = max(self._more(guards[name].purse, sure) for name in unsure)
            return Verdict(
                "wait", f"better, but not yet shown harmless to {', '.join(unsure)}: {self._ask(more)}"
            )
        if gain is None:
            return Verdict("wait", f"none of its {self.runs:,} runs has an outcome yet: {self._ask(0)}")
        return Verdict(
            "wait",
            f"it has {max(gain.higher, 0) / self.bar:.0%} of the evidence that it needs ({_means(gain)}):"
            f" {self._ask(self._more(gain.higher, self.bar))}",
        )

    def _more(self, has: float, needs: float) -> int:
        return ceil(self.runs * (needs - has) / has) if has > 0 else 0

    def _ask(self, more: int) -> str:
        left = self.rules.max_runs - self.runs
        return f"about {more:,} more runs at this rate" if 0 < more < left else f"up to {left:,} more runs"


def _means(metric: Contrast) -> str:
    if metric.paired:
        return (
            f"ahead on {metric.candidate.total:,.0f} of the {metric.candidate.count:,} runs where they differ"
        )
    return f"{metric.candidate.mean:.3f} against {metric.live.mean:.3f}"


@dataclass(slots=True)
class Watch:
    """Holds the live version to what it showed in its trial: `REWARD` must not fall, nor a guard rise."""

    metrics: dict[str, Drift] = field(default_factory=dict)

    @classmethod
    def after(cls, trial: Trial) -> Watch:
        watch = cls()
        for name, metric in trial.metrics.items():
            n, total, squares = metric.candidate.count, metric.candidate.total, metric.candidate.squares
            if name == GAIN and not trial.paired:
                watch.metrics[REWARD] = Drift(Moments(n, total, squares))
            elif name not in (GAIN, COST):
                turned = Moments(n, n - total, n - 2 * total + squares)
                watch.metrics[REWARD if name == REGRET else name] = Drift(turned)
        return watch

    def add(self, batches: Mapping[str, Mapping[float, int]]) -> None:
        for name, batch in batches.items():
            good = batch if name == REWARD else Counter({1 - value: n for value, n in batch.items()})
            self.metrics.setdefault(name, Drift()).add(good)

    def alarm(self) -> str:
        """Why the version should go, or nothing."""
        for name, drift in self.metrics.items():
            if drift.alarmed and name == REWARD:
                return f"outcomes fell below their usual {drift.usual.mean:.3f}"
            if drift.alarmed:
                return f"{name} rose above their usual {1 - drift.usual.mean:.3f}"
        return ""
