"""What a search is given, and what it gives back."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from searoom.core.checks import at_least
from searoom.core.errors import SearoomError, UsageError
from searoom.core.messages import Call
from searoom.core.tools import Tool
from searoom.core.values import shorten

S = TypeVar("S")
A = TypeVar("A")
T = TypeVar("T")
Soon: TypeAlias = T | Awaitable[T]
Status = Literal["solved", "no_solution", "out_of_budget", "inconclusive"]


class Drop(SearoomError):
    """Raised by one of a problem's functions to drop an action or a score, with the reason."""


def canonical(thing: Any) -> Any:
    """A key that is equal for equal data, whatever order its dictionaries and sets were built in."""
    try:
        hash(thing)
    except TypeError:
        pass
    else:
        return thing
    if isinstance(thing, Mapping):
        return Mapping, frozenset((name, canonical(part)) for name, part in thing.items())
    if isinstance(thing, list | tuple):
        return tuple(map(canonical, thing))
    if isinstance(thing, set):
        return frozenset(thing)
    if dataclasses.is_dataclass(thing):
        return type(thing), canonical([getattr(thing, each.name) for each in dataclasses.fields(thing)])
    if getattr(thing, "__dict__", None):
        return type(thing), canonical(vars(thing))
    raise UsageError(f"A {type(thing).__name__} cannot be compared with others. Give the problem a `key`.")


@dataclass(frozen=True, kw_only=True)
class Problem(Generic[S, A]):
    """States, and the functions that move between them. Each but `cost` and `key` may be async."""

    start: S
    """The state to search from."""
    step: Callable[[S, A], Soon[S]]
    """The world model. Returns a new state, and raises `Drop` for an action that cannot be taken."""
    verify: Callable[[S], Soon[bool]]
    """Whether a state is a solution. Nothing else can say so."""
    actions: Callable[[S], Soon[Iterable[A]]] | None = None
    """Every legal action."""
    propose: Callable[[S], Soon[Iterable[A]]] | None = None
    """The actions worth trying. One that `actions` does not list is dropped."""
    heuristic: Callable[[S], Soon[float]] | None = None
    """The cost still to pay. Lower is better."""
    value: Callable[[S], Soon[float]] | None = None
    """How promising a state is. Higher is better."""
    cost: Callable[[S, A], float] | None = None
    """What an action costs; 1 by default."""
    key: Callable[[S], Hashable] = canonical
    """States with one key are one state."""

    def __post_init__(self) -> None:
        if self.actions is None and self.propose is None:
            raise UsageError("A problem needs `actions` (every legal one), `propose` (some to try), or both.")
        for each in dataclasses.fields(self):
            given = getattr(self, each.name)
            if isinstance(given, Tool):
                raise UsageError(f"A search runs no tool. Make `{each.name}` a function that only predicts.")
            if each.name != "start" and not callable(given) and not (given is None is each.default):
                raise UsageError(f"A problem's `{each.name}` must be a function, not {brief(given)}.")


@dataclass(frozen=True, kw_only=True)
class SearchBudget:
    """When a search stops. Only `seconds` can make two runs with one seed differ."""

    expansions: int = 10_000
    """How many times it may try the actions of a state."""
    states: int = 200_000
    """How many states it may hold."""
    calls: int | None = None
    """How many calls of the problem's async functions it may make."""
    seconds: float | None = None
    """How long it may take."""
    depth: int | None = None
    """How many actions a plan may have."""
    concurrency: int = 8
    """How many async calls may be under way at once."""

    def __post_init__(self) -> None:
        for each in dataclasses.fields(self):
            if (given := getattr(self, each.name)) is not None or each.default is not None:
                least = 1 if each.name in ("states", "concurrency") else 0
                at_least(f"SearchBudget({each.name}=)", given, least, whole=each.name != "seconds")


@dataclass(frozen=True, kw_only=True)
class SearchResult(Generic[S, A]):
    """A verified plan, or else the way to the most promising state. Made by each search."""

    status: Status
    """`solved`, `no_solution` (proved), `out_of_budget`, or `inconclusive` (not all was tried)."""
    reason: str
    """Why it ended so, in a sentence."""
    plan: list[A]
    """The actions from the start to `state`."""
    state: S
    """The solution, or else the most promising state."""
    cost: float
    """What the plan's actions cost together."""
    counts: dict[str, int]
    """`expansions`, `states`, `calls` (async ones) and `dropped`."""
    dropped: list[dict[str, str]]
    """The first things that were dropped, each with `what`, `state` and `reason`."""
    tree: list[dict[str, Any]]
    """The plan's states and the first others: `id`, `parent`, `action`, `state`, `score`, `chosen`."""

    @property
    def solved(self) -> bool:
        """Whether the verifier accepted `state`."""
        return self.status == "solved"


def brief(thing: Any, length: int = 120) -> str:
    if isinstance(thing, Call):
        args = (f"{name}={json.dumps(v, ensure_ascii=False, default=str)}" for name, v in thing.args.items())
        return shorten(f"{thing.tool}({', '.join(args)})", length)
    # The order of a set changes between processes, and a trace must not.
    return shorten(repr(sorted(thing, key=repr) if isinstance(thing, set | frozenset) else thing), length)
