"""Calendar scheduling: one meeting that suits everyone. Times are minutes from Monday 0:00."""

from __future__ import annotations

import re
from typing import Any

FORMAT = "Here is the proposed time: Monday, 9:00 - 9:30"
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
DAY = "|".join(DAYS)
CLOCK = r"\d{1,2}:\d\d"


def minute(day: str, clock: str) -> int:
    hours, minutes = clock.split(":")
    return DAYS.index(day) * 1440 + int(hours) * 60 + int(minutes)


def clock(at: int) -> str:
    return f"{at % 1440 // 60}:{at % 60:02}"


def duration(text: str) -> int:
    """An unknown wording is an error and never a guess, because the judge shares this reading."""
    words = {"half an": 0.5, "an": 1, "one": 1, "one and a half": 1.5, "two": 2, "three": 3}
    [(amount, unit, more)] = re.findall(
        rf"for ({'|'.join(words)}|[\d.]+) (hour|minute)s?( and a half)?", text
    )
    return round(((words.get(amount) or float(amount)) + 0.5 * bool(more)) * (60 if unit == "hour" else 1))


class Request:
    def __init__(self, prompt: str) -> None:
        task = prompt.rpartition("TASK:")[2].strip()
        head, *lines = task.splitlines()
        self.length = duration(head)
        opens, closes = re.findall(CLOCK, head)
        self.says = head.strip()
        self.hours = [(minute(day, opens), minute(day, closes)) for day in re.findall(DAY, head)]
        self.earliest = bool(re.search("earlie?st", task))
        self.busy: dict[str, list[tuple[int, int]]] = {}
        for line in lines:
            if re.search(rf" during {CLOCK}", line):
                for day, spans in re.findall(rf"({DAY}) during ((?:{CLOCK} to {CLOCK},? ?)+)", line):
                    for since, until in re.findall(f"({CLOCK}) to ({CLOCK})", spans):
                        self.busy.setdefault(line.strip(), []).append(
                            (minute(day, since), minute(day, until))
                        )
                continue
            # "Ann can not meet on Monday. Tuesday before 14:30."
            for wish in re.finditer(rf"({DAY})(?: (before|after) ({CLOCK}))?", line):
                day, side, time = wish.groups()
                since = minute(day, time if side == "after" else "0:00")
                until = minute(day, time if side == "before" else "24:00")
                self.busy[line[line.rfind(".", 0, wish.start()) + 1 : wish.end()].strip()] = [(since, until)]

    def compile(self) -> dict[str, Any]:
        def compare(op: str, limit: int) -> dict[str, Any]:
            return {"kind": "compare", "left": "start", "op": op, "right": limit}

        cases = [[compare(">=", opens), compare("<=", closes - self.length)] for opens, closes in self.hours]
        constraints = [{"says": self.says, "rule": {"kind": "either", "cases": cases}}]
        for says, spans in self.busy.items():
            rule = {
                "kind": "no_overlap",
                "intervals": [{"start": "start", "length": self.length}],
                "busy": [{"start": since, "length": until - since} for since, until in spans],
            }
            constraints.append({"says": says, "rule": rule})
        return {
            "variables": [{"name": "start", "low": 0, "high": 7 * 1440}],
            "constraints": constraints,
            "objective": {"direction": "minimize", "terms": "start"},
        }

    def render(self, values: dict[str, Any]) -> str:
        start = values["start"]
        return (
            f"Here is the proposed time: {DAYS[start // 1440]}, {clock(start)} - {clock(start + self.length)}"
        )

    def score(self, answer: str) -> int:
        """1 if the time suits everyone, and is the earliest where that was asked for."""
        if not (found := re.search(rf"({DAY}), ({CLOCK}) - ({CLOCK})", answer)):
            return 0
        start, end = minute(found[1], found[2]), minute(found[1], found[3])
        busy = [span for spans in self.busy.values() for span in spans]
        free = [
            at
            for opens, closes in self.hours
            for at in range(opens, closes - self.length + 1)
            if all(at + self.length <= since or until <= at for since, until in busy)
        ]
        return int(end - start == self.length and start in (free[:1] if self.earliest else free))
