"""Solve parts separately, check what they share, and send conflicts back.

This is conflict-based search: for each conflict, each of its parts is tried as the one that gives way.
"""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic

from searoom.core.errors import UsageError, suggest
from searoom.core.offload import resolved
from searoom.search.frontier import best_first
from searoom.search.problem import Drop, Problem, SearchBudget, SearchResult, Soon, T, brief, canonical


@dataclass(frozen=True)
class Conflict:
    """Something that some parts cannot all keep. Any one of them may give it up."""

    parts: Sequence[str]
    """The names of those parts."""
    reason: str
    """What the trouble is, in words."""
    _: KW_ONLY
    detail: Any = None
    """What a part needs in order to avoid it, such as the room and the hour."""


@dataclass(frozen=True)
class Coordination(Generic[T]):
    """Every part's solution, and what still conflicts. Made by `coordinate`."""

    solutions: dict[str, T]
    """Each part's solution, by its name."""
    conflicts: list[Conflict]
    """The conflicts that are left, and none if it is solved."""
    _sent: tuple[tuple[str, Conflict], ...] = dataclasses.field(repr=False)


class Coordinator(Generic[T]):
    def __init__(
        self,
        parts: Mapping[str, Callable[[list[Conflict]], Soon[T | None]]],
        shared: Callable[[dict[str, T]], Soon[Iterable[Conflict]]],
    ) -> None:
        self.parts, self.shared = parts, shared
        self.answers: dict[Hashable, T | None] = {}
        self.ignored: str | None = None

    def moves(self, draft: Coordination[T]) -> list[tuple[str, Conflict] | None]:
        if not draft.solutions:
            return [None]  # the first round is a step too, so that the budget covers it
        return [(name, draft.conflicts[0]) for name in draft.conflicts[0].parts]

    async def step(self, draft: Coordination[T], move: tuple[str, Conflict] | None) -> Coordination[T]:
        if move and move in draft._sent:
            self.ignored = f'"{move[0]}" kept a conflict that was sent back to it: {move[1].reason}'
            raise Drop(self.ignored)
        sent = (*draft._sent, move) if move else ()
        names = [move[0]] if move else list(self.parts)
        answers = await asyncio.gather(*(self.solve(name, sent) for name in names), return_exceptions=True)
        solutions = dict(draft.solutions)
        for name, answer in zip(names, answers, strict=True):
            if isinstance(answer, BaseException):
                raise answer
            solutions[name] = answer
        return Coordination(solutions, await self.check(solutions), sent)

    async def solve(self, name: str, sent: Sequence[tuple[str, Conflict]]) -> T:
        conflicts = [conflict for part, conflict in sent if part == name]
        if (key := (name, _key(conflicts))) not in self.answers:
            self.answers[key] = await resolved(self.parts[name](conflicts))
        if (answer := self.answers[key]) is None:
            avoiding = " that avoids: " + "; ".join(each.reason for each in conflicts) if conflicts else "."
            raise Drop(f'"{name}" has no solution{avoiding}')
        return answer

    async def check(self, solutions: dict[str, T]) -> list[Conflict]:
        found = await resolved(self.shared(dict(solutions)))
        conflicts = list(found) if isinstance(found, Iterable) else [found]
        for conflict in conflicts:
            if not isinstance(conflict, Conflict):
                raise UsageError(f"`shared` must return a list of conflicts, not {brief(conflict)}.")
            for name in conflict.parts:
                if name not in self.parts:
                    raise UsageError(
                        f'A conflict names an unknown part, "{name}".{suggest(name, self.parts)}'
                    )
        return conflicts


async def coordinate(
    parts: Mapping[str, Callable[[list[Conflict]], Soon[T | None]]],
    shared: Callable[[dict[str, T]], Soon[Iterable[Conflict]]],
    *,
    budget: SearchBudget | None = None,
) -> SearchResult[Coordination[T], tuple[str, Conflict]]:
    """Find a solution for each of several parts such that none conflict.

    The result's `state.solutions` are the parts' solutions, and its `plan` says who gave way on what.

    Args:
        parts: By name, a function from the conflicts that it must avoid to its solution, or to `None`.
        shared: A function of all the solutions that lists their conflicts.
        budget: When to stop. The default allows 200 expansions.
    """
    if not parts:
        raise UsageError("There is nothing to coordinate. Pass at least one part.")
    coordinator = Coordinator(parts, shared)
    problem: Problem[Coordination[T], Any] = Problem(
        start=Coordination({}, [], ()),
        actions=coordinator.moves,
        step=coordinator.step,
        verify=lambda draft: bool(draft.solutions) and not draft.conflicts,
        heuristic=lambda draft: len(draft.conflicts) if draft.solutions else float("inf"),
        key=lambda draft: (bool(draft.solutions), _key(draft._sent)),
    )
    result = await best_first(problem, weight=2, budget=budget or SearchBudget(expansions=200))
    result = dataclasses.replace(result, plan=result.plan[1:], cost=len(result.plan[1:]))
    if result.status != "no_solution":
        return result
    if coordinator.ignored:
        return dataclasses.replace(result, status="inconclusive", reason=coordinator.ignored)
    left = result.state.conflicts
    reason = f"No part can give way: {left[0].reason}" if left else result.dropped[0]["reason"]
    return dataclasses.replace(result, reason=reason)


def _key(things: Iterable[Any]) -> Hashable:
    return frozenset(map(canonical, things))
