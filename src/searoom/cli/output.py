"""What commands print, and the statuses that they exit with."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from searoom.core.values import jsonable

DONE, FAILED, MISUSE, WAITING = 0, 1, 2, 3
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters are spelled out, so that text cannot move the cursor or hide what is approved."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(jsonable(value)), flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """One line a row, for people and for grep. A terminal cuts the last column short."""
    cells = [[" ".join(printable(str(cell)).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    if sys.stdout.isatty() and (room := os.get_terminal_size().columns):
        limit = max(room, sum(widths[:-1]) + 2 * len(widths) + 10)
        lines = [line[: limit - 1] + "…" if len(line) > limit else line for line in lines]
    return "\n".join(lines)
