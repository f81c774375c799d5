"""Local repair: keep what works of a draft plan, search around what does not, and cut the detours."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

from searoom.core.errors import UsageError
from searoom.search.frontier import Frontier
from searoom.search.problem import A, Problem, S, SearchBudget, SearchResult, brief, canonical
from searoom.search.space import Edge, Node, Space

MAX_DRAFT = 1000


class Repair:
    def __init__(self, space: Space[Any, Any], draft: list[Any], weight: float) -> None:
        self.space, self.draft = space, draft
        self.keys = [canonical(action) for action in draft]
        self.frontier = Frontier(space, weight)
        self.progress = {space.root: 0}
        """How much of the draft lies behind each state."""

    async def search(self) -> None:
        space = self.space
        reached = [space.root, *await self.follow(space.root, 0, skip=True)]
        while not space.goals:
            await self.frontier.add(reached)
            if not (nodes := self.frontier.take()):
                return
            edges = await space.expand(nodes)
            reached = [edge.target for edge in edges]
            if not space.goals:
                reached += await self.rejoin(nodes[0], edges)
            for node in reached:
                self.progress.setdefault(node, self.progress[nodes[0]])

    async def follow(self, node: Node, index: int, *, skip: bool) -> list[Node]:
        """The states along the draft from a step on, either skipping broken steps or up to the first."""
        nodes = []
        for number, action in enumerate(self.draft[index:], index + 1):
            outcome = await self.space.attempt(node, action)
            if isinstance(outcome, Edge):
                nodes.append(node := outcome.target)
                self.progress.setdefault(node, number)
            elif skip:
                self.space.drop(f"step {number}, {brief(action)}", node, outcome)
            if self.space.goals or not (skip or isinstance(outcome, Edge)):
                break
        return nodes

    async def rejoin(self, node: Node, edges: list[Edge]) -> list[Node]:
        """Take the draft up again at the first of its remaining steps that can be taken here."""
        possible = {canonical(edge.action) for edge in edges}
        for index in range(self.progress[node], len(self.draft)):
            if self.keys[index] in possible:
                return await self.follow(node, index, skip=False)
        return []

    async def shorten(self) -> None:
        """Leave out each step in turn, with the later ones that needed it, and see if the rest works."""
        path, index = self.space.best_goal().path(), 0
        while index < len(path):
            node = path[index].source
            for edge in path[index + 1 :]:
                if isinstance(outcome := await self.space.attempt(node, edge.action), Edge):
                    node = outcome.target
                    if node.solved:
                        break
            shorter = self.space.best_goal().path() if node.solved else path
            if sum(edge.cost for edge in shorter) < sum(edge.cost for edge in path):
                path = shorter
            else:
                index += 1


async def repair(
    problem: Problem[S, A],
    draft: Iterable[A],
    *,
    weight: float = 3,
    shorten: bool = True,
    budget: SearchBudget | None = None,
) -> SearchResult[S, A]:
    """Turn a draft plan, such as a model's, into a verified one.

    Steps that cannot be taken are dropped. Best-first search then starts from every state along the draft,
    and goes back to the draft wherever it can. So a bad draft costs time, and never hides a solution.

    Args:
        problem: What to solve.
        draft: The plan's actions, in order.
        weight: As in `best_first`.
        shorten: Whether to try leaving out each step of the plan that it finds.
        budget: When to stop. The default is `SearchBudget()`.
    """
    if isinstance(draft, str) or not isinstance(draft, Iterable):
        raise UsageError(f"A draft is a list of actions, not {brief(draft)}.")
    steps = list(islice(draft, MAX_DRAFT + 1))
    if len(steps) > MAX_DRAFT:
        raise UsageError(f"A draft may have at most {MAX_DRAFT} steps. Repair it in parts.")
    space = Space(problem, budget, prefer="heuristic")
    work = Repair(space, steps, weight)

    async def search() -> None:
        await work.search()
        if shorten and space.goals:
            await work.shorten()

    return await space.run(search)
