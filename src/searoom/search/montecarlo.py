"""Monte Carlo tree search (UCT). A state joins the tree once, and a branch with nothing left is closed."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass
from typing import Any

from searoom.core.checks import at_least
from searoom.search.problem import A, Problem, S, SearchBudget, SearchResult
from searoom.search.space import Node, Space


@dataclass(slots=True, eq=False)
class Branch:
    node: Node
    total: float = 0
    visits: int = 1
    children: list[Branch] | None = None


class Tree:
    def __init__(self, space: Space[Any, Any], exploration: float, rollout: int, seed: int) -> None:
        self.space, self.exploration, self.rollout = space, exploration, rollout
        self.random = random.Random(seed)
        self.members = {space.root}
        self.low, self.high = math.inf, -math.inf

    async def search(self) -> None:
        root = Branch(self.space.root)
        while root.children != []:
            path = [root]
            while children := path[-1].children:
                path.append(self.select(path[-1]) if len(children) > 1 else children[0])
            reward = await self.grow(path[-1])
            if self.space.goals:
                return
            for branch in path:
                branch.visits += 1
                branch.total += reward
            while len(path) > 1 and not path[-1].children:
                closed = path.pop()
                path[-1].children = [each for each in path[-1].children or () if each is not closed]

    def select(self, parent: Branch) -> Branch:
        # Scaling by the range of rewards seen lets one `exploration` suit scores of any size.
        reach = self.exploration * (self.high - self.low if self.high > self.low else 1)
        log = math.log(parent.visits)
        return max(
            parent.children or (),
            key=lambda child: child.total / child.visits + reach * math.sqrt(log / child.visits),
        )

    async def grow(self, leaf: Branch) -> float:
        targets = dict.fromkeys(edge.target for edge in await self.space.expand([leaf.node]))
        nodes = [node for node in targets if node not in self.members]
        if self.space.goals:
            return 0
        self.members.update(nodes)
        self.random.shuffle(nodes)
        await self.space.score(nodes)
        leaf.children = [Branch(node, self.reward(node)) for node in nodes]
        if not nodes:
            return self.worst()
        best = max(leaf.children, key=lambda child: child.total)
        return max(best.total, await self.wander(best.node))

    async def wander(self, node: Node) -> float:
        """The reward at the end of a random walk."""
        for _ in range(self.rollout):
            edges = await self.space.expand([node])
            if self.space.goals or not edges:
                return self.reward(node)
            node = self.random.choice(edges).target
        await self.space.score([node])
        return self.reward(node)

    def reward(self, node: Node) -> float:
        if node.score is None or node.score == math.inf:
            return self.worst()
        reward = min(-node.score, 1e300)
        self.low, self.high = min(self.low, reward), max(self.high, reward)
        return reward

    def worst(self) -> float:
        return self.low if self.low <= self.high else 0


async def mcts(
    problem: Problem[S, A],
    *,
    exploration: float = 0.5,
    rollout: int = 0,
    seed: int = 0,
    budget: SearchBudget | None = None,
) -> SearchResult[S, A]:
    """Spend expansions on the branches that have scored best, and some on those that were tried least.

    Args:
        problem: What to solve. A new state is judged by its value, or else its heuristic.
        exploration: How much to favour the branches that were tried least.
        rollout: The length of a random walk that also judges a new state. Each step is an expansion.
        seed: For its random choices.
        budget: When to stop. The default is `SearchBudget()`.
    """
    at_least("exploration", exploration, 0)
    at_least("rollout", rollout, 0, whole=True)
    space = Space(problem, budget, prefer="value")
    return await space.run(Tree(space, exploration, rollout, seed).search)
