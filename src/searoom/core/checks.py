"""Checks on the options that parts are set up with. Each error says what to give instead."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from searoom.core.errors import UsageError

T = TypeVar("T")


def instance(name: str, given: Any, kind: Any, wanted: str) -> None:
    if not isinstance(given, kind):
        raise UsageError(f"{name} must be {wanted}, not {given!r:.100}.")


def several(name: str, given: Any, kind: type[T], wanted: str) -> tuple[T, ...]:
    """A list of one kind of thing."""
    items = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else None
    if items is None or not all(isinstance(each, kind) for each in items):
        raise UsageError(f"{name} must be a list of {wanted}, not {given!r:.100}.")
    return items


def at_least(name: str, given: Any, least: float, *, whole: bool = False, most: float | None = None) -> None:
    is_number = isinstance(given, int if whole else int | float) and not isinstance(given, bool)
    if not (is_number and given >= least and (most is None or given <= most)):
        kind, top = "a whole number" if whole else "a number", "up" if most is None else f"to {most:,}"
        raise UsageError(f"{name} must be {kind} from {least:g} {top}, not {given!r:.100}.")


def counted(least: int = 1, /, **counts: Any) -> None:
    for name, given in counts.items():
        at_least(name, given, least, whole=True)


def functions(name: str, example: str, *parts: Any) -> None:
    """Each part is `None`, a function or an object to call. A class is a slip for its instance."""
    for part in parts:
        if part is not None and (isinstance(part, type) or not callable(part)):
            raise UsageError(
                f"{part!r:.100} is not {name}. Pass a function, or an instance such as {example}."
            )


def compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    try:
        return re.compile(pattern, flags)
    except (re.error, TypeError, RecursionError, OverflowError) as error:
        raise UsageError(f"{pattern!r:.200} is not a regular expression: {error}.") from error


def listed(given: str | Iterable[str]) -> tuple[str, ...]:
    """One name stands for a list of one, and not for its letters."""
    return (given,) if isinstance(given, str) else tuple(given)
