"""Best-first and beam search."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable
from itertools import count
from typing import Any

from searoom.core.checks import at_least
from searoom.search.problem import A, Problem, S, SearchBudget, SearchResult
from searoom.search.space import Node, Space


class Frontier:
    """The states still to expand, lowest `cost + weight * score` first."""

    def __init__(self, space: Space[Any, Any], weight: float) -> None:
        at_least("weight", weight, 0)
        self.space = space
        # A value is not measured in cost, so the two cannot be added.
        self.weight = math.inf if space.by_value else weight
        self.exact = self.weight <= 1
        self._heap: list[tuple[float, float, int, int, Node]] = []
        self._queued: dict[Node, float] = {}
        self._closed: set[Node] = set()
        self._order = count()

    async def add(self, nodes: Iterable[Node]) -> None:
        # Only an exact search opens a state again when it finds a cheaper way there.
        fresh = [
            node
            for node in dict.fromkeys(nodes)
            if node.cost < self._queued.get(node, math.inf) and (self.exact or node not in self._closed)
        ]
        await self.space.score(fresh)
        for node in fresh:
            score = node.score or 0
            greedy = math.isinf(self.weight) or math.isinf(score)
            rank = score if greedy else node.cost + self.weight * score
            self._queued[node] = node.cost
            self._closed.discard(node)
            heapq.heappush(self._heap, (rank, score, -node.depth, next(self._order), node))

    def take(self, most: int = 1) -> list[Node]:
        """The next states. A solution comes alone, and only when no state is ahead of it."""
        nodes: list[Node] = []
        while self._heap and len(nodes) < most and not (nodes and self._heap[0][-1].solved):
            node = heapq.heappop(self._heap)[-1]
            if node.solved:
                return [node]
            if node not in self._closed:
                self._closed.add(node)
                nodes.append(node)
        return nodes


async def best_first(
    problem: Problem[S, A], *, weight: float = 1, batch: int = 1, budget: SearchBudget | None = None
) -> SearchResult[S, A]:
    """Expand the state with the lowest `cost + weight * heuristic`, or else the one with the highest value.

    Args:
        problem: What to solve.
        weight: 1 is A*, whose plan is the cheapest if the heuristic never overestimates. More is greedier,
            and `math.inf` ignores the cost.
        batch: How many states are expanded at once, which overlaps their async calls.
        budget: When to stop. The default is `SearchBudget()`.
    """
    at_least("batch", batch, 1, whole=True)
    space = Space(problem, budget, prefer="heuristic")
    frontier = Frontier(space, weight)

    async def search() -> None:
        await frontier.add([space.root])
        while (nodes := frontier.take(batch)) and not nodes[0].solved:
            edges = await space.expand(nodes)
            if space.goals and not frontier.exact:
                return
            await frontier.add(edge.target for edge in edges)

    return await space.run(search)


async def beam(
    problem: Problem[S, A], *, width: int = 5, budget: SearchBudget | None = None
) -> SearchResult[S, A]:
    """Search `problem` one step deeper at a time, within `budget`, keeping the `width` best states."""
    at_least("width", width, 1, whole=True)
    space = Space(problem, budget, prefer="value")

    async def search() -> None:
        layer, kept = [space.root], {space.root}
        while layer:
            edges = await space.expand(layer)
            if space.goals:
                return
            found = list(dict.fromkeys(edge.target for edge in edges if edge.target not in kept))
            await space.score(found)
            layer = heapq.nsmallest(width, found, key=lambda node: (node.score, node.cost))
            kept.update(layer)
        if len(kept) < len(space.nodes):
            space.gap = space.gap or ("inconclusive", f"A beam of {width} found nothing. A wider one may.")

    return await space.run(search)
