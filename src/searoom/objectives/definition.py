"""What users write: a goal, who answers for it, how it is measured, and what it may spend."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from searoom.agent import Agent
from searoom.core.errors import UsageError
from searoom.core.people import User
from searoom.core.values import Args, Json, jsonable
from searoom.objectives.briefing import briefed
from searoom.objectives.triggers import On, Schedule, checked_name, spelled
from searoom.policy.rules import Duration, duration

if TYPE_CHECKING:
    from searoom.objectives.ledger import Progress

Condition = Callable[["Progress"], Any]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


@dataclass(frozen=True)
class Measure:
    """A number, and its target.

    Args:
        name: The outcome that is averaged over the `last` runs that have it, unless there is a `read`.
        read: A sync or async function of the objective's state, which returns a number or `None`.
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
        if type(self.last) is not int or self.last < 1:
            raise UsageError(f"Measure(last={self.last!r}): give a whole number of runs, from 1.")
        if self.read is not None and not callable(self.read):
            raise UsageError(f"Measure(read={self.read!r:.80}): give a function of the objective's state.")


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The most that an objective's runs may use in any stretch of time as long as `window`."""

    runs: int | None = None
    tokens: int | None = None
    cost: float | None = None
    """In US dollars."""
    window: Duration = "24h"

    def __post_init__(self) -> None:
        if not self.limits:
            raise UsageError('The allowance limits nothing. Write Allowance(runs=24, window="24h").')
        for name, limit in self.limits.items():
            if not is_number(limit) or limit <= 0 or (name != "cost" and limit % 1):
                kind = "number" if name == "cost" else "whole number"
                raise UsageError(f"Allowance({name}={limit!r}): give a {kind} above 0.")
        if not self.seconds:
            raise UsageError('The allowance needs a window, such as window="24h".')

    @property
    def limits(self) -> dict[str, float]:
        named = {"runs": self.runs, "tokens": self.tokens, "cost": self.cost}
        return {name: limit for name, limit in named.items() if limit is not None}

    @property
    def seconds(self) -> float:
        return duration("window", self.window) or 0.0


class Objective:
    """A goal that an agent pursues over many runs. `Objectives` runs it.

    Args:
        name: What it is stored under.
        goal: The message of each run.
        owner: Who answers for it. They get its escalations, and may pause and stop it.
        budget: What all its runs together may use.
        triggers: `Cron`, `Every` and `On`. With none, it runs only when it is fired by hand.
        state: What the first run finds in `context.notes["state"]`.
        stop: A function of `Progress`. When it returns true, or a reason, the objective ends for good.
        escalate: The same, but the objective waits for its owner. So it does after 3 failed runs in a row.
        user: Whom its runs act for. The default is the owner.
        labels: Kept with each run.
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
        triggers: Sequence[Schedule | On] = (),
        state: Mapping[str, Json] | None = None,
        stop: Condition | None = None,
        escalate: Condition | None = None,
        user: User | None = None,
        labels: Mapping[str, Json] | None = None,
    ) -> None:
        self.name = checked_name("objective name", name, "-_")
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
            *(("triggers", each, Schedule | On, "a list of Cron, Every and On") for each in triggers),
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
        self.goal, self.budget, self.measure, self.stop, self.escalate = goal, budget, measure, stop, escalate
        self.agent = briefed(agent)
        """The agent with the middleware that briefs its runs. Resume and replay them with this one."""
        self.owner = owner if isinstance(owner, User) else User(owner)
        self.user = user or self.owner
        self.triggers = {str(each): each for each in triggers}
        self.state: Args = jsonable(state or {})
        self.labels: Args = jsonable(labels or {})

    def declared(self) -> Args:
        """What is stored, so that a process without the code can list, feed, stop and erase it."""
        measure = self.measure
        return {
            "goal": self.goal,
            "agent": self.agent.name,
            "owner": self.owner.id,
            "user": self.user.id,
            "initial": self.state,
            "triggers": list(self.triggers),
            "budget": self.budget.limits,
            "window": spelled(self.budget.seconds),
            "measure": measure.name if measure else "",
            "at_least": measure and measure.at_least,
            "at_most": measure and measure.at_most,
        }

    def __repr__(self) -> str:
        return f"Objective({self.name!r})"
