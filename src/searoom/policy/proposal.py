"""A call as a rule sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from searoom.core.authority import Case
from searoom.core.people import User
from searoom.core.placeholders import conceal, reveal
from searoom.core.trail import CallRecord, Trail
from searoom.core.values import Args, Json, as_text, canonical, jsonable
from searoom.policy.provenance import PEOPLE, origins

Match = Mapping[str, Json] | None
_totals: WeakKeyDictionary[Trail, dict[str, tuple[CallRecord | None, float]]] = WeakKeyDictionary()
"""For each sum: the latest call up to which all outcomes are final, and the sum that far."""


class Wanted(BaseException):
    """Unwinds a condition that needs a fact. The policy looks it up, and evaluates the condition again."""

    def __init__(self, key: str, name: str, arguments: list[Json]) -> None:
        self.key, self.name, self.arguments = key, name, arguments


class Proposal:
    """What a condition in Python is given. CEL has the same names. Made by the policy, for each check.

    History and provenance span the thread, child runs included. A `tool` is a name or a glob, and `match`
    holds arguments that must be equal.
    """

    user: User
    tool: str
    effect: str
    agent: str
    run: str
    """The id of the top run."""
    thread: str

    def __init__(self, case: Case, facts: Args) -> None:
        self._case, self._facts = case, facts
        self._converted: Args = {}
        """The variables as CEL takes them, shared by the rules of one check."""
        self.user, self.tool, self.effect = case.user, case.tool.name, case.tool.effect
        self.agent, self.run, self.thread = case.agent, case.run, case.thread

    @property
    def args(self) -> Args:
        """The validated arguments: a copy, so that no rule changes what another sees."""
        copy: Args = jsonable(self._case.args)
        return copy

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._case.now, UTC)

    @property
    def untrusted(self) -> bool:
        """Whether untrusted text has been read."""
        return bool(self._case.trail.untrusted)

    @property
    def sources(self) -> list[str]:
        """Where that text came from."""
        return list(self._case.trail.untrusted)

    def fact(self, name: str, *args: Json) -> Json:
        """The value of one of the policy's facts. It is looked up once for each check, and journaled."""
        arguments = jsonable(args)
        key = f"{name}({as_text(arguments)[1:-1]})"
        if key not in self._facts:
            raise Wanted(key, name, arguments)
        return jsonable(self._facts[key])

    def called(self, tool: str, match: Match = None) -> bool:
        """Whether such a call happened, or may have. Use it to forbid a second one."""
        return next(self._case.earlier(tool, match), None) is not None

    def succeeded(self, tool: str, match: Match = None) -> bool:
        """Whether such a call is known to have worked. Use it to require a first step."""
        return any(record.ok for record in self._case.earlier(tool, match))

    def last(self, tool: str, match: Match = None) -> Args | None:
        """The `args`, `result` and time (`at`) of the latest such call that worked."""
        for record in self._case.earlier(tool, match):
            if record.ok:
                seen: Args = reveal({"args": record.args, "result": record.result}, self._case.secrets)
                return {**jsonable(seen), "at": datetime.fromtimestamp(record.at, UTC)}
        return None

    def count(self, tool: str, match: Match = None) -> int:
        """How many such calls happened, or may have."""
        return int(self._sum([tool, match], tool, match, lambda record: 1))

    def total(self, tool: str, argument: str, match: Match = None) -> float:
        """The sum of one argument over those calls. A negative amount counts as nothing."""
        return self._sum([tool, match, argument], tool, match, lambda record: max(record.args[argument], 0))

    def from_user(self, value: Json) -> bool:
        """Whether a person said this value."""
        return self._came_from(value, PEOPLE)

    def from_tool(self, value: Json, tool: str) -> bool:
        """Whether this tool returned the value, in a trusted result, without having been given it."""
        return self._came_from(value, tool)

    def trusted(self, value: Json) -> bool:
        """Whether the value came from a person or from any trusted tool."""
        return self._came_from(value, None)

    def _came_from(self, value: Json, source: str | None) -> bool:
        return origins(self._case.trail, self._case.secrets).vouch(value, source)

    def _sum(self, name: Json, tool: str, match: Match, weigh: Callable[[CallRecord], float]) -> float:
        case, key = self._case, canonical(name)
        totals = _totals.setdefault(case.trail, {})
        mark, settled = totals.get(key, (None, 0.0))
        fresh = []
        for record in case.trail.calls(tool, conceal(match, case.secrets)):
            if record is mark:
                break
            fresh.append(record)
        while fresh and fresh[-1].returned:
            mark = fresh.pop()
            settled += weigh(mark)
        totals[key] = mark, settled
        return round(settled + sum(weigh(record) for record in fresh if record is not case.record), 9)
