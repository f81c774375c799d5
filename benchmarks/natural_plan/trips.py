"""Trip planning: an order of cities. A flight's day counts in both, so a stay of n days is n - 1 long."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

FORMAT = "**Day 1-3:** Visit Oslo for 3 days.\n**Day 3-4:** Visit Rome for 2 days."
CITY = r"([A-Z][\w'-]+(?: [A-Z][\w'-]+)*)"


class Request:
    def __init__(self, prompt: str) -> None:
        wishes, _, rest = prompt.partition("Here are the cities that have direct flights:")
        self.days = int(re.findall(r"for (\d+) days in total", wishes)[0])
        self.stays: dict[str, int] = {}
        self.events: list[tuple[str, str, int, int]] = []
        for sentence in re.split(r"(?<=\.)\s+", wishes):
            if city := re.search(rf"\b(?:in|at|visit) {CITY}", sentence):
                if days := re.findall(r"day (\d+)", sentence):
                    self.events.append((sentence, city[1], int(days[0]), int(days[-1])))
                elif length := re.search(r"(\d+) days?", sentence):
                    self.stays[city[1]] = int(length[1])
        both = re.findall(f"{CITY} and {CITY}", rest)
        self.flights = [*both, *(pair[::-1] for pair in both), *re.findall(f"from {CITY} to {CITY}", rest)]

    def compile(self) -> dict[str, Any]:
        route = {
            "kind": "route",
            "visits": [{"place": city, "start": city, "length": n - 1} for city, n in self.stays.items()],
            "travel": {city: {to: 0 for here, to in self.flights if here == city} for city in self.stays},
        }
        constraints = [{"says": "You only take direct flights to commute between cities.", "rule": route}]
        for says, city, first, last in self.events:
            starts = list(range(last - self.stays[city] + 1, first + 1))
            constraints.append({"says": says, "rule": {"kind": "in", "variable": city, "values": starts}})
        return {
            "variables": [
                {"name": city, "low": 1, "high": self.days - n + 1} for city, n in self.stays.items()
            ],
            "constraints": constraints,
        }

    def render(self, values: dict[str, Any]) -> str:
        return "\n".join(
            f"**Day {day}-{day + self.stays[city] - 1}:** Visit {city} for {self.stays[city]} days."
            for city, day in sorted(values.items(), key=lambda each: each[1])
        )

    def score(self, answer: str) -> int:
        """1 if every stay, flight and event is as requested."""
        found = re.findall(rf"Day (\d+)-(\d+):.*?[Vv]isit {CITY}", answer)
        legs = [(city, int(first), int(last)) for first, last, city in found]
        spans = {city: (first, last) for city, first, last in legs}
        return int(
            sorted((city, last - first + 1) for city, first, last in legs) == sorted(self.stays.items())
            and (legs[0][1], legs[-1][2]) == (1, self.days)
            and all(
                one[2] == other[1] and (one[0], other[0]) in self.flights for one, other in pairwise(legs)
            )
            and all(
                spans[city][0] <= first and last <= spans[city][1] for _, city, first, last in self.events
            )
        )
