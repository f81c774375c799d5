"""Word's automatic numbering, which a file stores as rules and not as text."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

LEVELS = 9
_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc")),
    *((50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)


def value(element: Element | None, path: str, default: str = "") -> str:
    found = None if element is None else element.find(path)
    return default if found is None else found.get("val", default)


def is_on(element: Element | None, path: str) -> bool:
    found = None if element is None else element.find(path)
    return found is not None and found.get("val") not in ("0", "false", "off")


class Numbering:
    """Counts as Word does: lists that share a definition go on from each other, unless one restarts."""

    def __init__(self, root: Element) -> None:
        self.lists = {each.get("numId", ""): each for each in root.iterfind("num")}
        self.definitions = {each.get("abstractNumId", ""): each for each in root.iterfind("abstractNum")}
        self.linked = {value(each, "styleLink"): name for name, each in self.definitions.items()}
        self.counts: dict[str, dict[int, int]] = {}
        self.begun: set[tuple[str, int]] = set()

    def level_of(self, name: str, style: str) -> int:
        """A style names its list, and the list names the style at one of its levels."""
        return next((n for n in range(LEVELS) if value(self._level(name, n), "pStyle") == style), 0)

    def next(self, name: str, depth: int) -> str:
        """The label of the next item of a list, such as `2.1` or `(b)`."""
        if not 0 <= depth < LEVELS or (level := self._level(name, depth)) is None:
            return ""
        counts = self.counts.setdefault(self._definition(name), {})
        for each in range(depth + 1):
            if (name, each) not in self.begun and value(self._override(name, each), "startOverride"):
                counts.pop(each, None)
            self.begun.add((name, each))
            counts[each] = counts[each] + (each == depth) if each in counts else self._start(name, each)
        for deeper in range(depth + 1, LEVELS):
            if depth < int(value(self._level(name, deeper), "lvlRestart", str(deeper))):
                counts.pop(deeper, None)
        if value(level, "numFmt") == "bullet":
            return "•"

        def spell(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            form = "decimal" if is_on(level, "isLgl") else value(self._level(name, at), "numFmt")
            return _spelled(counts.get(at, 1), form)

        return re.sub(r"%([1-9])", spell, value(level, "lvlText")[:100])

    def _definition(self, name: str) -> str:
        found = value(self.lists.get(name), "abstractNumId")
        link = value(self.definitions.get(found), "numStyleLink")
        return self.linked.get(link, found) if link else found

    def _override(self, name: str, depth: int) -> Element | None:
        return self.lists[name].find(f"lvlOverride[@ilvl='{depth}']") if name in self.lists else None

    def _level(self, name: str, depth: int) -> Element | None:
        if (override := self._override(name, depth)) is not None and (
            own := override.find("lvl")
        ) is not None:
            return own
        definition = self.definitions.get(self._definition(name))
        return None if definition is None else definition.find(f"lvl[@ilvl='{depth}']")

    def _start(self, name: str, depth: int) -> int:
        usual = value(self._level(name, depth), "start", "0")
        return int(value(self._override(name, depth), "startOverride", usual))


def _spelled(number: int, form: str) -> str:
    if form == "none":
        return ""
    if form.endswith("Letter") and 0 < number < 800:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman") and 0 < number < 4000:
        text = ""
        for worth, letters in _ROMAN:
            times, number = divmod(number, worth)
            text += letters * times
    else:
        return f"{number:02}" if form == "decimalZero" else str(number)
    return text.upper() if form.startswith("upper") else text
