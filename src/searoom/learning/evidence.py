"""Tests by betting, which may be looked at after every run.

Each test stakes a share of its wealth on each observation, at odds that are fair if its claim is false. Then
its wealth is a supermartingale, and by Ville's inequality it ever reaches 1/alpha with a chance of at most
alpha. Everything that sizes a bet is fixed before the batch that it is placed on. Values lie in [0, 1], and
wealth is kept as a logarithm.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp, log, log1p, sqrt

Batch = Mapping[tuple[bool, float], int]
"""How often each value was seen, by whether the candidate served the run."""

STAKES = (0.9, 0.45, 0.2, 0.1, 0.05, 0.025)
"""Shares of the largest safe bet. Wealth is split among them, since the size of a difference is not known.

A stored trial has a purse for each, in this order.
"""
WARM_UP = 20
ALARM = 9.5
SETTLED = 2000
"""How many values a drift detector's usual level follows, so that a slow decline cannot drag it along."""


@dataclass(slots=True)
class Moments:
    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, value: float, times: int) -> None:
        self.count += times
        self.total += value * times
        self.squares += value * value * times

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.count + other.count, self.total + other.total, self.squares + other.squares)

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else 0.0

    @property
    def variance(self) -> float:
        return max(self.squares / self.count - self.mean**2, 0.0) if self.count else 0.0


@dataclass(slots=True)
class Contrast:
    """One metric under a candidate and under the live version, with runs assigned at random.

    It gathers evidence for two claims: that the candidate's mean is `higher`, and that it is `within` a
    margin above the live one. The margin is `spread` standard deviations, and at least `floor`.
    """

    spread: float
    floor: float
    paired: bool = False
    """Each value compares both versions on one run: 1 if the candidate won, 0 if it lost."""
    candidate: Moments = field(default_factory=Moments)
    live: Moments = field(default_factory=Moments)
    purses: list[float] = field(default_factory=lambda: [0.0] * len(STAKES))
    purse: float = 0.0
    higher: float = 0.0
    within: float = 0.0

    def add(self, batch: Batch, share: float) -> None:
        both = self.candidate + self.live
        if self.paired:
            self._bet(batch, 0.5, 0.25, 1.0, 0.0)
        elif both.count >= WARM_UP:
            self._bet(batch, both.mean, both.variance, 1 / share, 1 / (1 - share))
        for (served, value), times in batch.items():
            (self.candidate if served else self.live).add(value, times)

    def _bet(self, batch: Batch, centre: float, variance: float, up: float, down: float) -> None:
        # Weighted by the inverse of its chance, each run alone is an unbiased estimate of the difference.
        gaps = [((value - centre) * (up if served else -down), n) for (served, value), n in batch.items()]
        lowest, highest = max(centre * up, (1 - centre) * down), max((1 - centre) * up, centre * down)
        for place, stake in enumerate(STAKES):
            self.purses[place] += sum([n * log1p(stake / lowest * gap) for gap, n in gaps])
        top = max(self.purses)
        self.higher = top + log(sum([exp(purse - top) for purse in self.purses]) / len(STAKES))

        margin = max(self.floor, self.spread * sqrt(variance))
        bet = min(margin / (variance * (up + down) + margin**2), STAKES[0] / highest)
        self.purse += sum([n * log1p(bet * (margin - gap)) for gap, n in gaps])
        self.within = max(self.within, self.purse)


@dataclass(slots=True)
class Drift:
    """Notices a fall below the usual level: a CUSUM of bets, which starts afresh whenever it is losing."""

    usual: Moments = field(default_factory=Moments)
    purse: float = 0.0

    def add(self, batch: Mapping[float, int]) -> None:
        usual = self.usual
        if usual.count >= 5 * WARM_UP:
            level = usual.mean - sqrt(usual.variance / usual.count) - 0.005
            self.purse = max(0.0, self.purse + sum([n * log1p(0.6 * (level - x)) for x, n in batch.items()]))
        if usual.count < SETTLED:
            for value, times in batch.items():
                usual.add(value, times)

    @property
    def alarmed(self) -> bool:
        return self.purse >= ALARM
