"""What starts an objective's runs: a calendar, an interval or an event."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from searoom import UsageError
from searoom.core.durations import Duration, duration
from searoom.core.errors import suggest
from searoom.policy.rules import choice

Missed = Literal["latest", "all", "skip"]
CATCH_UP = 100
"""The most missed ticks that `missed="all"` makes up."""
GRACE = 300.0
"""How late a tick may be under `missed="skip"`, in seconds."""


def checked_name(what: str, name: object, signs: str) -> str:
    """Names go into run ids, and so into URLs and shell commands."""
    if not isinstance(name, str) or not re.fullmatch(f"[A-Za-z0-9][{signs}A-Za-z0-9]{{0,59}}", name):
        raise UsageError(
            f'The {what} {name!r:.80} is not usable. Give up to 60 letters, digits and "{signs}".'
        )
    return name


def spelled(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds % size == 0:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:.15g}s"


@dataclass(frozen=True)
class On:
    """A trigger that starts one run for each event that `Objectives.send` is given."""

    event: str
    """The event's name."""

    def __post_init__(self) -> None:
        checked_name("event name", self.event, "-_.")

    def __str__(self) -> str:
        return f"on {self.event}"


class Schedule:
    def __init__(self, missed: Missed) -> None:
        self._missed: Missed = choice("missed", missed, ("latest", "all", "skip"))

    def _after(self, moment: float) -> Iterator[float]:
        """The ticks that are later than a Unix time."""
        raise NotImplementedError

    def _start(self, now: float) -> float:
        """A new objective's ticks are those after this."""
        return now

    def _due(self, done: float, now: float) -> float | None:
        """The tick to run next, when those up to `done` are dealt with."""
        wanted, span = CATCH_UP if self._missed == "all" else 1, GRACE
        if next(self._after(done), math.inf) > now:
            return None
        # Looking back in growing steps keeps a year of missed minutes as cheap as an hour of them.
        while True:
            since = max(done, now - span)
            ticks = deque(takewhile(lambda tick: tick <= now, self._after(since)), wanted)
            if len(ticks) == wanted or since == done or self._missed == "skip":
                return ticks[0] if ticks else None
            span *= 4


class Every(Schedule):
    """A trigger at each multiple of an interval, counted from midnight UTC on 1 January 1970.

    A new objective runs at once, for the interval that it starts in.

    Args:
        interval: The time between ticks, such as `"15m"`.
        missed: Which missed ticks are made up: the `"latest"`, `"all"` (up to 100), or with `"skip"`, none.
    """

    def __init__(self, interval: Duration, *, missed: Missed = "latest") -> None:
        super().__init__(missed)
        self.seconds = duration("interval", interval)
        """Internal. The interval."""
        if self.seconds < 1 or self.seconds % 1:
            raise UsageError(f'Every({interval!r}): give a whole number of seconds or more, such as "15m".')

    def __str__(self) -> str:
        return f"every {spelled(self.seconds)}"

    def _start(self, now: float) -> float:
        return now - self.seconds

    def _after(self, moment: float) -> Iterator[float]:
        while True:
            moment = (moment // self.seconds + 1) * self.seconds
            yield moment


class Cron(Schedule):
    """A trigger at the times of a cron expression.

    Args:
        expression: Minute, hour, day, month and weekday, such as `"0 9 * * MON-FRI"`.
        zone: The time zone whose clocks it follows, such as `"Europe/Oslo"`.
        missed: Which missed ticks are made up: the `"latest"`, `"all"` (up to 100), or with `"skip"`, none.
    """

    def __init__(self, expression: str, *, zone: str = "UTC", missed: Missed = "latest") -> None:
        from cronsim import CronSimError

        super().__init__(missed)
        self._expression = " ".join(str(expression).split())
        try:
            self._zone = ZoneInfo(zone)
        except (KeyError, ValueError, OSError, TypeError):
            hint = suggest(str(zone), available_timezones())
            raise UsageError(f'There is no time zone "{zone!s:.80}".{hint}') from None
        try:
            if self._expression.count(" ") != 4:
                raise CronSimError("it must have five fields")
            next(self._after(0))
        except (CronSimError, StopIteration, ValueError) as error:
            raise UsageError(
                f'The cron expression "{self._expression:.80}" is not usable:'
                f" {str(error) or 'it never comes'}."
                ' Give minute, hour, day, month and weekday, such as "0 9 * * MON-FRI".'
            ) from None

    def __str__(self) -> str:
        return f"cron {self._expression} {self._zone.key}"

    def _after(self, moment: float) -> Iterator[float]:
        from cronsim import CronSim

        for local in CronSim(self._expression, datetime.fromtimestamp(moment, self._zone)):
            # From inside an hour that repeats, the first match may be the one that has passed.
            if (tick := local.timestamp()) > moment:
                yield tick
