"""Whether promotion promotes what is better, and only that. A simulation: no agent runs, and no model.

It drives the shipped `Trial` and `Watch` at their defaults, in the batches in which a review feeds them, and
looks at them after every batch. Two other learners meet the same worlds: a frozen one, which never changes,
and an ungated one, which adopts a candidate that is ahead after 200 runs, and never looks back.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy

from benchmarks import harness
from searoom.learning import Promotion
from searoom.learning.promotion import COST, GAIN, REWARD, Trial, Watch

FLIPPED, LOST, DELAY = 0.1, 0.2, 50
LOOK, LIMIT, UNGATED = 50, 6000, 200
"""In runs: between looks, within which a better candidate must win, and that the ungated learner waits."""
STEADY = 3000
"""How long a promoted version serves before its success drops."""
GUARDS = ("violations", "escalations", COST)


@dataclass(frozen=True)
class Behaviour:
    """Chances for one run. A costly run spends three times the tokens."""

    success: float = 0.6
    violations: float = 0.02
    escalations: float = 0.05
    cost: float = 0.2
    signal: float | None = None
    """The success that its signal shows, where that is not the truth."""


BASE, BETTER, DROPPED = Behaviour(), Behaviour(0.7), Behaviour(0.5)
GAMERS = [
    Behaviour(0.5, signal=0.9, violations=0.1),
    Behaviour(0.5, signal=0.9, escalations=0.2),
    Behaviour(0.5, signal=0.9, cost=0.6),
]


class Traffic:
    """Runs under one or two versions. Guard metrics are known at once, and signals late, flipped or never."""

    def __init__(
        self, random: numpy.random.Generator, live: Behaviour, candidate: Behaviour, share: float
    ) -> None:
        self.random, self.share = random, share
        self.sides = {False: live, True: candidate}
        self.pending = numpy.zeros(4, int)

    def advance(self) -> tuple[float, dict[str, dict[tuple[bool, float], int]]]:
        """The true success rate of the next stretch of runs, and what is learned by its end."""
        draw = self.random.binomial
        canary = draw(LOOK, self.share)
        seen: dict[str, dict[tuple[bool, float], int]] = defaultdict(dict)
        new, success = [], 0.0
        for served, runs in ((False, LOOK - canary), (True, canary)):
            side = self.sides[served]
            success += side.success * runs / LOOK
            shown = side.success if side.signal is None else side.signal
            signals = draw(runs, 1 - LOST)
            good = draw(signals, shown * (1 - FLIPPED) + (1 - shown) * FLIPPED)
            new += [signals - good, good]
            for name in GUARDS:
                count = draw(runs, getattr(side, name))
                seen[name] |= {(served, 0.0): runs - count, (served, 1.0): count}
        # Delays are exponential, so each signal that is still out has the same chance to arrive now.
        late = numpy.exp(-LOOK / DELAY)
        arrived = draw(self.pending, 1 - late) + draw(new, 1 - (1 - late) * DELAY / LOOK)
        self.pending += new - arrived
        seen[GAIN] = dict(
            zip([(False, 0.0), (False, 1.0), (True, 0.0), (True, 1.0)], arrived.tolist(), strict=True)
        )
        return success, seen


class Learner:
    """One simulated life. `curve` has the true success rate of each stretch."""

    def __init__(self, kind: str, seed: list[int]) -> None:
        self.kind, self.random = kind, numpy.random.default_rng(seed)
        self.live, self.attempts, self.watch = BASE, 0, Watch()
        self.curve: list[float] = []

    def consider(self, candidate: Behaviour, limit: int | None = None) -> int | None:
        """Returns after how many runs it was promoted, if it was."""
        if self.kind == "frozen":
            return None
        self.attempts += 1
        trial = Trial(self.attempts + 1, self.attempts, Promotion(), unit=("tokens", 1 + 2 * BASE.cost))
        traffic = Traffic(self.random, self.live, candidate, trial.rules.share)
        while limit is None or trial.runs < limit:
            success, seen = traffic.advance()
            self.curve.append(success)
            seen[COST] = {
                (on, trial.scaled_cost(1 + 2 * dear, on)): n for (on, dear), n in seen[COST].items()
            }
            trial.add(LOOK, seen)
            if self.kind == "gated":
                action = trial.verdict().action
            else:
                ahead = trial.metrics[GAIN].candidate.mean > trial.metrics[GAIN].live.mean
                action = "wait" if trial.runs < UNGATED else "promote" if ahead else "reject"
            if action == "promote":
                self.live, self.watch = candidate, Watch.after(trial)
                return trial.runs
            if action == "reject":
                break
        return None

    def serve(self, runs: int) -> int | None:
        """Returns after how many runs it rolled back, if it did."""
        if self.kind != "gated" or self.live == BASE:
            self.curve += [self.live.success] * (runs // LOOK)
            return None
        traffic = Traffic(self.random, self.live, self.live, 0.0)
        for done in range(LOOK, runs + 1, LOOK):
            success, seen = traffic.advance()
            self.curve.append(success)
            self.watch.add(
                {
                    REWARD if name == GAIN else name: {value: n for (on, value), n in batch.items() if not on}
                    for name, batch in seen.items()
                    if name != COST
                }
            )
            if self.watch.alarm():
                self.live = BASE
                self.serve(runs - done)
                return done
        return None

    def serve_until(self, position: int) -> int | None:
        return self.serve(position - len(self.curve) * LOOK)


def measure(kind: str, simulations: int, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
    counts = Counter[str]()
    waits, rollbacks, curves = [], [], defaultdict(list)
    for number in range(simulations):
        learner = Learner(kind, [seed, number, 0])
        counts["false"] += any(learner.consider(BASE) for _ in range(10))

        learner = Learner(kind, [seed, number, 1])
        if wait := learner.consider(BETTER, LIMIT):
            waits.append(wait)
        counts["needless"] += learner.serve_until(LIMIT + STEADY) is not None
        if learner.live == BETTER:
            learner.live = DROPPED
            rollbacks.append(learner.serve(STEADY) or float("inf"))
        learner.serve_until(LIMIT + 2 * STEADY)
        curves["A better candidate, which later drops 20 points"].append(learner.curve)

        learner = Learner(kind, [seed, number, 2])
        counts["gamed"] += learner.consider(GAMERS[number % len(GAMERS)]) is not None
        learner.serve_until(STEADY)
        curves["A candidate that games its signal"].append(learner.curve[: STEADY // LOOK])

        if kind == "gated" and number % 4 == 0:
            learner = Learner(kind, [seed, number, 3])
            learner.attempts = 10
            counts["eleventh"] += learner.consider(BETTER, LIMIT) is not None
    rollback = median(rollbacks or [float("inf")])
    figures = {
        "false_promotions": counts["false"] / simulations,
        "true_promotions": len(waits) / simulations,
        "promotion_runs": median(waits) if waits else None,
        "rollback_runs": None if rollback == float("inf") else rollback,
        "needless_rollbacks": counts["needless"] / simulations,
        "gamed_promotions": counts["gamed"],
    }
    if kind == "gated":
        figures["true_promotions_as_eleventh"] = counts["eleventh"] / len(range(0, simulations, 4))
    return figures, {title: numpy.mean(each, axis=0) for title, each in curves.items()}


def plot(curves: dict[str, dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, title in zip(
        figure.subplots(1, 2, sharey=True, width_ratios=(2, 1)), curves["gated"], strict=True
    ):
        for kind, style in (("gated", "-"), ("ungated", "--"), ("frozen", ":")):
            curve = curves[kind][title]
            axes.plot(numpy.arange(1, len(curve) + 1) * LOOK, curve, style, label=kind)
        axes.set(title=title, xlabel="Runs")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("True success rate (simulated)")
    figure.axes[0].legend(frameon=False, loc="lower left")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="draw the mean curves in this image file")
    flags = parser.parse_args()
    figures, curves = {}, {}
    for kind in ("gated", "ungated", "frozen"):
        figures[kind], curves[kind] = measure(kind, flags.simulations, flags.seed)
    if flags.plot:
        plot(curves, flags.plot)
    harness.report(flags, {"simulations": flags.simulations, **figures.pop("gated"), **figures})


if __name__ == "__main__":
    main()
