"""Periods of time, which are written in the same ways everywhere."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeAlias

from searoom.core.errors import UsageError

Duration: TypeAlias = str | float | timedelta
"""Text such as "1h30m" or "7 days", a number of seconds, or a `timedelta`."""
LONGEST = 1000 * 31_536_000
"""So that a period from now still ends on a date."""
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}
_SPAN = re.compile(
    r"(\d+(?:\.\d+)?) *"
    r"(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|y(?:ears?)?) *"
)


def seconds(text: str) -> float:
    """Raises `ValueError`. The period may be negative."""
    if len(text) <= 50 and re.fullmatch(r"[^HhSs]*\d *M[^a-zA-Z]*", text):
        raise ValueError(f"{text!r} could be minutes or months. Write minutes as 15m, and a month as 30d")
    text = text.strip().lower()
    if not (spans := text.removeprefix("-")) or len(text) > 50 or _SPAN.sub("", spans):
        raise ValueError(f"{text!r:.50} is not a duration such as 90s, 15m, 1h30m or 7d")
    total = sum(
        float(count) * _UNITS[unit if unit == "ms" else unit[0]] for count, unit in _SPAN.findall(text)
    )
    return -total if text.startswith("-") else total


def duration(name: str, given: Any, *, zero: bool = False) -> float:
    """The option `name`, in seconds."""
    try:
        span = seconds(given) if isinstance(given, str) else given
    except ValueError as error:
        raise UsageError(f'"{name}": {error}.') from None
    with suppress(TypeError, OverflowError):
        value = span.total_seconds() if isinstance(span, timedelta) else float(span)
        if value == 0 and not zero:
            raise UsageError(f'"{name}" must be longer than 0.')
        if value > LONGEST:
            raise UsageError(f'"{name}" must be at most 1,000 years, not {given!r:.80}.')
        if value >= 0 and not isinstance(span, bool):
            return value
    raise UsageError(f'"{name}" must be a duration such as 90s, 15m, 1h30m or 7d, not {given!r:.80}.')
