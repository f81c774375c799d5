"""A probability for each hypothesis, and the choice of what to find out next."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from searoom.core.checks import at_least
from searoom.core.errors import UsageError, suggest
from searoom.search.problem import Drop, brief


@dataclass(frozen=True)
class Probe:
    """A question or a look-up, and what each hypothesis expects it to show."""

    name: str
    """What it is called, and with no `tool` the question itself."""
    expects: Mapping[str, str | Mapping[str, float]]
    """For each hypothesis, an outcome or the odds of several. One that is left out expects all alike."""
    _: KW_ONLY
    cost: float = 1
    """What it costs, in any unit that the probes share."""
    noise: float = 0
    """The chance of an outcome at random. Above 0, no single observation rules a hypothesis out."""
    tool: str | None = None
    """For a planner: the tool to call with `args`. With none, `name` is put to the user as a question."""
    args: Mapping[str, Any] = field(default_factory=dict)
    """The arguments for `tool`."""
    outcomes: tuple[str, ...] = field(init=False)
    """All that it can show, gathered from `expects`."""
    _odds: dict[str, dict[str, float]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        place = f'Probe "{self.name}"'
        at_least(f"{place}: cost", self.cost, 0)
        at_least(f"{place}: noise", self.noise, 0, most=1)
        if not self.expects or not isinstance(self.expects, Mapping):
            raise UsageError(f'{place} must say what hypotheses expect, such as {{"broken": "yes"}}.')
        odds = {
            name: _normalised(f'{place}, "{name}"', {each: 1} if isinstance(each, str) else each)
            for name, each in self.expects.items()
        }
        object.__setattr__(self, "_odds", odds)
        object.__setattr__(self, "outcomes", tuple({o: None for each in odds.values() for o in each}))

    def _likelihood(self, outcome: str, hypothesis: str) -> float:
        even = 1 / len(self.outcomes)
        if hypothesis not in self._odds:
            return even
        return (1 - self.noise) * self._odds[hypothesis].get(outcome, 0) + self.noise * even


class Belief:
    """A probability for each hypothesis, which never changes.

    Args:
        hypotheses: Their weights, or only their names if all are as likely.
    """

    def __init__(self, hypotheses: Mapping[str, float] | Iterable[str]) -> None:
        weights = hypotheses if isinstance(hypotheses, Mapping | str) else dict.fromkeys(hypotheses, 1)
        self._chances = _normalised("A belief", weights)

    def __repr__(self) -> str:
        return f"Belief({ {name: round(chance, 3) for name, chance in self._chances.items()} })"

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each hypothesis."""
        return dict(self._chances)

    @property
    def best(self) -> tuple[str, float]:
        """The likeliest hypothesis, and its probability."""
        return max(self._chances.items(), key=lambda each: each[1])

    @property
    def entropy(self) -> float:
        """What is still unknown, in bits."""
        return _bits(self._chances.values())

    def update(self, probe: Probe, outcome: str) -> Belief:
        """The belief once `probe` has shown `outcome`. Raises `Drop` if no hypothesis allows that."""
        if outcome not in probe.outcomes:
            hint = suggest(str(outcome), probe.outcomes)
            raise UsageError(f'Probe "{probe.name}" has no outcome {brief(outcome)}.{hint}')
        joint = self._joint(probe, outcome)
        if not any(joint.values()):
            raise Drop(f'No remaining hypothesis explains "{outcome}" from "{probe.name}".')
        return Belief(joint)

    def gain(self, probe: Probe) -> float:
        """The bits that `probe` is expected to reveal."""
        joints = [self._joint(probe, outcome).values() for outcome in probe.outcomes]
        together = _bits(chance for joint in joints for chance in joint)
        # Rounded, so that equal probes tie and a useless one gains exactly nothing.
        return max(0.0, round(self.entropy + _bits(map(sum, joints)) - together, 9))

    def rank(self, probes: Iterable[Probe]) -> list[tuple[Probe, float]]:
        """Those of `probes` that would reveal anything, with their gain: the most for its cost first."""
        gains = [(probe, gain) for probe in probes if (gain := self.gain(probe))]
        return sorted(gains, key=lambda each: (each[0].cost / each[1], -each[1]))

    def _joint(self, probe: Probe, outcome: str) -> dict[str, float]:
        for name in probe.expects:
            if name not in self._chances:
                hint = suggest(str(name), self._chances)
                raise UsageError(f'Probe "{probe.name}" names an unknown hypothesis, "{name}".{hint}')
        return {name: chance * probe._likelihood(outcome, name) for name, chance in self._chances.items()}


def _bits(chances: Iterable[float]) -> float:
    return sum(-chance * math.log2(chance) for chance in chances if chance > 0)


def _normalised(place: str, weights: object) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise UsageError(f"{place} needs names with weights, not {brief(weights)}.")
    for name, weight in weights.items():
        at_least(f'{place}: the weight of "{name}"', weight, 0)
    if not 0 < (total := sum(weights.values())) < math.inf:
        raise UsageError(f"{place} needs finite weights, and at least one above 0.")
    return {name: weight / total for name, weight in weights.items()}
