"""What counts as a good run, and what must not get worse."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY

from searoom import UsageError
from searoom.core.checks import at_least
from searoom.core.durations import Duration, duration
from searoom.core.state import State
from searoom.core.values import Args, frozen
from searoom.events import Checked, Unanswered

GUARDS = ("violations", "escalations", "cost")
_OPINIONS = {"approve": 1.0, "reject": 0.0}


@frozen
class Signal:
    """An outcome and its range: `Signal("resolved")`, `Signal("hours", best=0, worst=72)`.

    The names `approval`, `seconds`, `cost`, `tokens` and `steps` are read from the run, unless recorded.

    Args:
        name: The name that `record_outcome` is given.
        best: The value that earns a reward of 1.
        worst: The value that earns 0.
        weight: Its part in a run's reward, when there are several.
        missing: The value of a run that has none in time. Without it, that run is left out, which is fair
            only if good and bad runs are equally likely to be scored.
        within: How long after a run's start `missing` applies.
        self_scored: Whether code inside the agent's own runs may record it.
    """

    name: str
    _: KW_ONLY
    best: float = 1.0
    worst: float = 0.0
    weight: float = 1.0
    missing: float | None = None
    within: Duration = "7d"
    self_scored: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not self.name.isprintable():
            raise UsageError(f"A signal's name must be printable text, not {self.name!r:.100}.")
        ends = (self.best, self.worst)
        if not all(isinstance(end, int | float) and math.isfinite(end) for end in ends) or len(set(ends)) < 2:
            raise UsageError(f'The signal "{self.name}" needs two different numbers as best= and worst=.')
        at_least("weight", self.weight, 0.001, most=1000)
        if self.missing is not None and not isinstance(self.missing, bool):
            at_least("missing", self.missing, min(ends), most=max(ends))
        duration("within", self.within, zero=True)

    def _scaled(self, value: float) -> float:
        """From 0 for the worst to 1 for the best."""
        return min(max((value - self.worst) / (self.best - self.worst), 0.0), 1.0)

    def _declared(self) -> Args:
        low, high = sorted((self.best, self.worst))
        return {"low": low, "high": high, "self_scored": self.self_scored}


def reward(state: State, signals: Sequence[Signal], now: float) -> tuple[float | None, float | None, bool]:
    """A run's reward in [0, 1] if it has one, when to look again unasked, and whether approvals stand in."""
    usage = state.usage.total()
    known: dict[str, float | None] = {"approval": _approval(state)}
    if state.status == "done":
        known |= {"seconds": usage.seconds, "cost": usage.cost, "tokens": usage.tokens, "steps": usage.steps}
    known |= state.scores
    total, complete, due = 0.0, bool(signals), list[float]()
    for signal in signals:
        value = known.get(signal.name)
        if value is None and signal.missing is not None:
            deadline = state.started.at + duration("within", signal.within, zero=True)
            value = signal.missing if now >= deadline else None
            due += [deadline] if value is None else []
        if value is None:
            complete = False
        else:
            total += signal.weight * signal._scaled(value)
    if complete:
        return total / sum(signal.weight for signal in signals), None, False
    # A provider's outage says nothing about the playbook.
    failed = state.status == "failed" and not any(isinstance(event, Unanswered) for event in state.events)
    stands_in = bool(signals) and not failed and known["approval"] is not None
    return 0.0 if failed else known["approval"], min(due, default=None), stands_in


def _approval(state: State) -> float | None:
    """What people made of the run's proposals: 1 for an approval, a half for an edit, 0 for a rejection."""
    opinions = [
        _OPINIONS[word.action] * (0.5 if matter.edit not in (None, matter.request.args) or word.args else 1)
        for matter in state.docket.matters.values()
        if matter.request.kind == "approval" and (word := matter.outcome)
        if word.by and word.action in _OPINIONS
    ]
    return sum(opinions) / len(opinions) if opinions else None


def measures(family: Sequence[State], guards: Sequence[str | Signal]) -> dict[str, float]:
    """The guard metrics of a run, which comes first, and its children. Higher is worse."""
    state, usage = family[0], family[0].usage.total()
    checks = (event for each in family for event in each.events if isinstance(event, Checked))
    kinds = {matter.request.kind for matter in state.docket.matters.values()}
    found = {"dollars": usage.cost or 0.0, "tokens": float(usage.tokens)} if "cost" in guards else {}
    if "violations" in guards:
        found["violations"] = float(any(check.action == "deny" or check.penalties for check in checks))
    if "escalations" in guards:
        found["escalations"] = float("escalation" in kinds)
    for guard in guards:
        if isinstance(guard, Signal) and (value := state.scores.get(guard.name, guard.missing)) is not None:
            found[guard.name] = 1 - guard._scaled(value)
    return found
