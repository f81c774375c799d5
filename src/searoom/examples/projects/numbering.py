"""Numbers a list as Markdown shows it, where it is written with "1." throughout."""

from __future__ import annotations

import re
from collections.abc import Sequence

_ITEM = re.compile(r"(\s*)(?:(\d{1,3})[.)]|[-*+•–▪])\s")


def renumbered(lines: Sequence[str]) -> list[str]:
    """Any other list keeps its numbers, as those are what its writer refers to."""
    result = list(lines)
    for items in _lists(lines):
        if len({item[2] for item in items.values()}) == 1:
            for count, (place, item) in enumerate(items.items()):
                result[place] = f"{item[1]}{int(item[2]) + count}{lines[place][item.end(2) :]}"
    return result


def _lists(lines: Sequence[str]) -> list[dict[int, re.Match[str]]]:
    """The items of each numbered list, by their lines."""
    found, running = list[dict[int, re.Match[str]]](), dict[int, dict[int, re.Match[str]]]()
    for place, line in enumerate(lines):
        if item := _ITEM.match(line):
            indent = len(item[1].expandtabs())
            running = {at: each for at, each in running.items() if at < indent or (at == indent and item[2])}
            if item[2]:
                if indent not in running:
                    found.append(running.setdefault(indent, {}))
                running[indent][place] = item
        elif line[:1].strip() and (not lines[place - 1].strip() or line[0] in "#*" or line.endswith(":")):
            running = {}  # A paragraph or a heading, and not an item's second line.
    return found
