"""What users write: a goal, who answers for it, how it is measured, and what it may spend."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from searoom import Agent, UsageError, User
from searoom.core.checks import counted
from searoom.core.durations import Duration, duration
from searoom.core.values import Args, Json, jsonable
from searoom.objectives.briefing import briefed
from searoom.objectives.triggers import Cron, Every, On, checked_name, spelled

if TYPE_CHECKING:
    from searoom.objectives.ledger import Progress

Condition = Callable[["Progress"], Any]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


@dataclass(frozen=True)
class Measure:
    """The number by which an objective is judged, and its target.

    Args:
        name: The outcome that is averaged over the `last` runs that have it, unless there is a `read`.
        at_least: The lowest value that meets the target.
        at_most: The highest value that meets the target.
        read: A sync or async function of the objective's state, which returns a number or `None`.
        last: How many runs the average is over.
    """

    name: str
    _: KW_ONLY
    at_least: float | None = None
    at_most: float | None = None
    read: Callable[[Args], Any] | None = None
    last: int = 20

    def __post_init__(self) -> None:
        bounds = [each for each in (self.at_least, self.at_most) if each is not None]
        if not bounds or not all(map(is_number, bounds)) or bounds != sorted(bounds):
            raise UsageError(f'The measure "{self.name}" needs a target, such as at_least=0.9 or at_most=4.')
        counted(last=self.last)
        if self.read is not None and not callable(self.read):
            raise UsageError(f"Measure(read={self.read!r:.80}): give a function of the objective's state.")


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The most that an objective's runs may use in any stretch of time as long as `window`."""

    runs: int | None = None
    """The most runs."""
    tokens: int | None = None
    """The most tokens."""
    cost: float | None = None
    """The most cost, in US dollars."""
    window: Duration = "24h"
    """The stretch of time, such as `"24h"`."""

    def __post_init__(self) -> None:
        if not self._limits:
            raise UsageError('The allowance limits nothing. Write Allowance(runs=24, window="24h").')
        for name, limit in self._limits.items():
            if not is_number(limit) or limit <= 0 or (name != "cost" and limit % 1):
                kind = "number" if name == "cost" else "whole number"
                raise UsageError(f"Allowance({name}={limit!r}): give a {kind} above 0.")
        duration("window", self.window)

    @property
    def _limits(self) -> dict[str, float]:
        named = {"runs": self.runs, "tokens": self.tokens, "cost": self.cost}
        return {name: limit for name, limit in named.items() if limit is not None}

    @property
    def _seconds(self) -> float:
        return duration("window", self.window)


class Objective:
    """A goal that an agent pursues over many runs. `Objectives` runs it.

    Args:
        name: What it is stored under.
        goal: The message of each run.
        agent: The agent that pursues it.
        owner: Who answers for it. They get its escalations, and may pause and stop it.
        budget: What all its runs together may use.
        measure: How it is judged.
        triggers: What starts its runs. With none, it runs only when it is fired by hand.
        state: What the first run finds in `context.notes["state"]`.
        stop: A function of `Progress` that ends the objective for good, by returning true or a reason.
        escalate: A function like `stop`, after which the objective waits for its owner.
        user: Whom its runs act for. The default is the owner.
        labels: Any JSON to keep with each run.
    """

    def __init__(
        self,
        name: str,
        goal: str,
        *,
        agent: Agent[Any],
        owner: User | str | None = None,
        budget: Allowance | None = None,
        measure: Measure | None = None,
        triggers: Sequence[Cron | Every | On] = (),
        state: Mapping[str, Json] | None = None,
        stop: Condition | None = None,
        escalate: Condition | None = None,
        user: User | None = None,
        labels: Mapping[str, Json] | None = None,
    ) -> None:
        self.name = checked_name("objective name", name, "-_")
        """What it is stored under."""
        it = f'The objective "{name}"'
        if not isinstance(goal, str) or not goal.strip():
            raise UsageError(f"{it} has no goal. Say in a sentence what its agent should achieve.")
        if not owner or (isinstance(owner, str) and not owner.strip()):
            raise UsageError(f'{it} has no owner. Name the person who answers for it: owner="ann".')
        if not isinstance(budget, Allowance):
            lack = "has no budget" if budget is None else "needs a budget with a window"
            raise UsageError(f'{it} {lack}. Give it one: budget=Allowance(runs=24, window="24h").')
        triggers = list(triggers) if isinstance(triggers, list | tuple) else [triggers]  # type: ignore[list-item]
        for setting, value, kinds, wanted in (
            ("agent", agent, Agent, "an Agent"),
            ("measure", measure, Measure | None, 'a Measure, such as Measure("resolved", at_least=0.9)'),
            ("state", state, Mapping | None, "a dict"),
            ("user", user, User | None, "a User"),
            *(("triggers", each, Cron | Every | On, "a list of Cron, Every and On") for each in triggers),
        ):
            if not isinstance(value, kinds):
                raise UsageError(f"{it}: {setting} must be {wanted}, not {value!r:.80}.")
        if not all(each is None or callable(each) for each in (stop, escalate)):
            raise UsageError(f"{it}: stop and escalate must be functions, such as lambda now: now.met.")
        for kind in ("tokens", "cost"):
            total, share = getattr(budget, kind), getattr(agent.budget, kind)
            if total is not None and (share is None or share > total):
                raise UsageError(
                    f"{it} limits {kind}, and reserves each run's share before it starts."
                    f" Give its agent a Budget({kind}=...) of at most {total:g}."
                )
        self.goal = goal
        """The message of each run."""
        self.agent = briefed(agent)
        """The agent with the middleware that briefs its runs. Resume and replay them with this one."""
        self.owner = owner if isinstance(owner, User) else User(owner)
        """Who answers for it."""
        self.triggers: Sequence[Cron | Every | On] = tuple({str(each): each for each in triggers}.values())
        """What starts its runs."""
        self.labels: Args = jsonable(labels or {})
        """The JSON that is kept with each run."""
        self._budget, self._measure, self._stop, self._escalate = budget, measure, stop, escalate
        self._user = user or self.owner
        self._state: Args = jsonable(state or {})

    def _declared(self) -> Args:
        """What is stored, so that a process without the code can list, feed, stop and erase it."""
        measure = self._measure
        return {
            "goal": self.goal,
            "agent": self.agent.name,
            "owner": self.owner.id,
            "user": self._user.id,
            "initial": self._state,
            "triggers": list(map(str, self.triggers)),
            "budget": self._budget._limits,
            "window": spelled(self._budget._seconds),
            "measure": measure.name if measure else "",
            "at_least": measure and measure.at_least,
            "at_most": measure and measure.at_most,
        }

    def __repr__(self) -> str:
        return f"Objective({self.name!r})"
