"""Meeting planning: as many friends as possible in a day. Times are minutes from midnight."""

from __future__ import annotations

import re
from typing import Any

FORMAT = (
    "You meet Ann for 30 minutes from 9:15AM to 9:45AM. You meet Bob for 60 minutes from 1:00PM to 2:00PM."
)
CLOCK = r"(\d{1,2}:\d\d[AP]M)"


def minute(clock: str) -> int:
    hours, minutes = clock[:-2].split(":")
    return int(hours) % 12 * 60 + int(minutes) + (720 if clock.endswith("PM") else 0)


def clock(at: int) -> str:
    return f"{at // 60 % 12 or 12}:{at % 60:02}{'AM' if at < 720 else 'PM'}"


class Request:
    def __init__(self, prompt: str) -> None:
        self.travel: dict[str, dict[str, int]] = {}
        for here, there, minutes in re.findall(r"^(.+) to (.+): (\d+)\b", prompt, re.MULTILINE):
            self.travel.setdefault(here, {here: 0})[there] = int(minutes)
        self.origin, departs = re.findall(rf"You arrive at (.+?) at {CLOCK}", prompt)[0]
        self.departs = minute(departs)
        friend = rf"(\w+) will be at (.+?) from {CLOCK} to {CLOCK}\. .+? minimum of (\d+) minutes"
        self.friends = {
            name: (place, minute(since), minute(until), int(length))
            for name, place, since, until, length in re.findall(friend, prompt)
        }

    def compile(self) -> dict[str, Any]:
        variables, constraints, visits = [], [], []
        for name, (place, since, until, length) in self.friends.items():
            variables += [
                {"name": name, "low": since, "high": until},
                {"name": f"meet {name}", "low": 0, "high": 1},
            ]
            visits.append({"place": place, "start": name, "length": length, "present": f"meet {name}"})
            constraints.append(
                {
                    "says": f"{name} leaves at {clock(until)}.",
                    "rule": {"kind": "compare", "left": [name, length], "op": "<=", "right": until},
                    "when": [{"kind": "in", "variable": f"meet {name}", "values": [1]}],
                }
            )
        route = {"visits": visits, "travel": self.travel, "origin": self.origin, "departs": self.departs}
        constraints.append({"says": "Travel takes time.", "rule": {"kind": "route", **route}})
        objective = {"direction": "maximize", "terms": [visit["present"] for visit in visits]}
        return {"variables": variables, "constraints": constraints, "objective": objective}

    def render(self, values: dict[str, Any]) -> str:
        met = [(values[name], name, each[3]) for name, each in self.friends.items() if values[f"meet {name}"]]
        return " ".join(
            f"You meet {name} for {length} minutes from {clock(at)} to {clock(at + length)}."
            for at, name, length in sorted(met)
        )

    def score(self, answer: str) -> int:
        """How many friends are met, or -1 if the day cannot happen as written."""
        here, now, left = self.origin, self.departs, dict(self.friends)
        for name, begins, ends in re.findall(
            rf"You meet (\w+) for \d+ minutes from {CLOCK} to {CLOCK}", answer
        ):
            if name not in left:
                return -1
            place, since, until, length = left.pop(name)
            start, end = minute(begins), minute(ends)
            if start < max(since, now + self.travel[here][place]) or not start + length <= end <= until:
                return -1
            here, now = place, end
        return len(self.friends) - len(left)
