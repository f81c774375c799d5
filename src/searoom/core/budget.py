"""How much one run may spend."""

from __future__ import annotations

from dataclasses import dataclass, fields

from searoom.core.errors import RunError, UsageError
from searoom.core.model import Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """Limits on one run; `None` is no limit. Child runs count against all of them but `steps`."""

    steps: int | None = 50
    tool_calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    """In US dollars."""
    seconds: float | None = None
    """Waiting for a person does not count."""

    def __post_init__(self) -> None:
        for each in fields(self):
            limit = getattr(self, each.name)
            if limit is not None and not (isinstance(limit, int | float) and limit >= 0):
                raise UsageError(f"Budget({each.name}={limit!r}): give a number from 0 up, or None.")

    def exhausted(self, name: str) -> RunError:
        """Internal."""
        return RunError(
            f"The run used up its budget of {getattr(self, name)} {name.replace('_', ' ')}."
            f" Raise Budget({name}=...) and resume it."
        )

    def check_spending(self, usage: Usage) -> None:
        """Internal. Spending is known only afterwards, so the call that crosses a limit is the last."""
        if self.tokens is not None and usage.tokens >= self.tokens:
            raise self.exhausted("tokens")
        if self.cost is not None and usage.cost is None:
            raise RunError("The budget limits cost, but a model has no known price. Give it a `price`.")
        if self.cost is not None and usage.cost is not None and usage.cost >= self.cost:
            raise RunError(f"The run used up its cost budget of ${self.cost:g}. Raise Budget(cost=...).")


class Tally:
    """A running sum of `Usage`."""

    __slots__ = tuple(each.name for each in fields(Usage))

    def __init__(self) -> None:
        self.input_tokens = self.output_tokens = self.cached_tokens = self.reasoning_tokens = 0
        self.model_calls = self.tool_calls = self.steps = 0
        self.seconds = 0.0
        self.cost: float | None = 0.0

    def add(self, usage: Usage, sign: int = 1) -> None:
        """Steps and time are left out: those of a child run fall within its parent's."""
        self.input_tokens += sign * usage.input_tokens
        self.output_tokens += sign * usage.output_tokens
        self.cached_tokens += sign * usage.cached_tokens
        self.reasoning_tokens += sign * usage.reasoning_tokens
        self.model_calls += sign * usage.model_calls
        self.tool_calls += sign * usage.tool_calls
        self.cost = None if self.cost is None or usage.cost is None else self.cost + sign * usage.cost

    def total(self) -> Usage:
        return Usage(*(getattr(self, each.name) for each in fields(Usage)))
