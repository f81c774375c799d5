"""The plain functions that conditions can call, beside those that CEL's library gets right."""

from __future__ import annotations

import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from searoom.core.durations import seconds


def timestamp(value: str | float | datetime) -> datetime:
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value, UTC)
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _part(of_moment: Callable[[datetime], int], unit: float = 0) -> Callable[..., int]:
    def get(value: datetime | timedelta, zone: str = "+00:00") -> int:
        from zoneinfo import ZoneInfo

        if isinstance(value, timedelta):
            return int(value.total_seconds() / unit)
        if zone[:1] in "+-":
            return of_moment(
                value.astimezone(timezone(datetime.strptime(zone, "%z").utcoffset() or timedelta()))
            )
        return of_moment(value.astimezone(ZoneInfo(zone)))

    return get


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "size": lambda value: len(value),
    "int": lambda value: int(value.timestamp() if isinstance(value, datetime) else value),
    "abs": lambda number: abs(number),
    "round": lambda number, digits=0: round(number, digits),
    "sum": lambda numbers: math.fsum(numbers),
    "min": lambda first, *others: min(first, *others),
    "max": lambda first, *others: max(first, *others),
    "lowerAscii": lambda text: text.encode().lower().decode(),
    "upperAscii": lambda text: text.encode().upper().decode(),
    "trim": lambda text: text.strip(),
    "split": lambda text, separator: text.split(separator),
    "timestamp": timestamp,
    "duration": lambda text: timedelta(seconds=seconds(text)),
    "getFullYear": _part(lambda moment: moment.year),
    "getMonth": _part(lambda moment: moment.month - 1),
    "getDate": _part(lambda moment: moment.day),
    "getDayOfMonth": _part(lambda moment: moment.day - 1),
    "getDayOfYear": _part(lambda moment: moment.timetuple().tm_yday - 1),
    "getDayOfWeek": _part(lambda moment: moment.isoweekday() % 7),
    "getHours": _part(lambda moment: moment.hour, 3600),
    "getMinutes": _part(lambda moment: moment.minute, 60),
    "getSeconds": _part(lambda moment: moment.second, 1),
}
