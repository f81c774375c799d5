"""Checks on the numbers that middleware is set up with."""

from __future__ import annotations

from searoom.core.errors import UsageError


def at_least(least: float, owner: object, **numbers: float | None) -> None:
    for name, value in numbers.items():
        if value is not None and not (isinstance(value, int | float) and value >= least):
            raise UsageError(f"{type(owner).__name__}({name}={value!r}): give a number from {least:g} up.")
