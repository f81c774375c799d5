"""The part of a problem's graph that has been seen. Every algorithm reaches the problem through it.

- A state is held once, under its key, with all that was learned of it. So no function is asked twice.
- Async calls start in list order and are read in list order, so timing never changes a result.
- Every limit is enforced here, by raising `Spent`. A score orders states and never removes one.
"""

from __future__ import annotations

import asyncio
import heapq
import math
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from numbers import Real
from typing import Any, Generic, Literal

from searoom.core.checks import at_least
from searoom.core.errors import UsageError
from searoom.search.problem import (
    A,
    Drop,
    Problem,
    S,
    SearchBudget,
    SearchResult,
    Status,
    brief,
    canonical,
)

MAX_DROPPED = 20
MAX_TREE = 40
BREATH = 0.02  # seconds of sync work between turns of the event loop


class Spent(Exception):
    """A limit was reached. The message names it."""


@dataclass(slots=True, eq=False)
class Node:
    id: int
    state: Any
    cost: float = math.inf
    depth: int = 0
    via: Edge | None = None
    solved: bool = False
    score: float | None = None
    """Lower is better, whether it came from the heuristic or the value."""
    legal: dict[Hashable, Any] | None = None
    tried: dict[Hashable, Edge | Drop] = field(default_factory=dict)
    edges: list[Edge] | None = None

    def path(self) -> list[Edge]:
        edges, node = [], self
        while node.via:
            edges.append(node.via)
            node = node.via.source
        return edges[::-1]


@dataclass(slots=True, eq=False)
class Edge:
    source: Node
    action: Any
    target: Node
    cost: float


class Space(Generic[S, A]):
    def __init__(
        self, problem: Problem[S, A], budget: SearchBudget | None, prefer: Literal["heuristic", "value"]
    ) -> None:
        self.problem = problem
        self.budget = budget or SearchBudget()
        self.by_value = problem.value is not None and (prefer == "value" or problem.heuristic is None)
        self.scorer = problem.value if self.by_value else problem.heuristic
        self.root = Node(0, problem.start, cost=0)
        self.nodes = {problem.key(problem.start): self.root}
        self.goals: list[Node] = []
        self.expansions = self.calls = self.drops = 0
        self.dropped: list[dict[str, str]] = []
        self.gap: tuple[Status, str] | None = None
        """Why running out of states would not prove that there is no solution."""
        self._breathed = time.monotonic()

    async def run(self, algorithm: Callable[[], Awaitable[None]]) -> SearchResult[S, A]:
        """Run an algorithm, which returns when it has a solution or nothing left to try."""
        try:
            async with asyncio.timeout(self.budget.seconds) as clock:
                await self._verify([self.root])
                if not self.goals:
                    await self.score([self.root])
                    await algorithm()
        except Spent as spent:
            self.gap = "out_of_budget", str(spent)
        except TimeoutError:
            if not clock.expired():
                raise
            self.gap = "out_of_budget", f"Stopped after {self.budget.seconds:g} seconds."
        return self._result()

    async def expand(self, nodes: Sequence[Node]) -> list[Edge]:
        """The edges that leave these states. Each counts as an expansion, also when it is known already."""
        nodes = [node for node in nodes if self._shallow(node)]
        room = self.budget.expansions - self.expansions
        now = nodes[:room]
        self.expansions += len(now)
        fresh = [node for node in now if node.edges is None]
        offers = await self._offers(fresh)
        await self._step([(node, *each) for node, offer in offers.items() for each in offer.items()])
        for node, offer in offers.items():
            node.edges = [edge for key in offer if isinstance(edge := node.tried[key], Edge)]
        edges = [edge for node in now for edge in node.edges or ()]
        for edge in edges:
            self._relax(edge)
        if len(nodes) > room:
            raise Spent(f"Stopped after {self.expansions} expansions.")
        await self._breathe()
        return edges

    async def attempt(self, node: Node, action: A) -> Edge | Drop:
        """Take one given action, or say why it cannot be taken."""
        await self._breathe()
        if not self._shallow(node):
            return Drop("It is past the limit of depth.")
        key = canonical(action)
        if key not in node.tried:
            await self._list([node])
            if node.legal is not None and key not in node.legal:
                return Drop("It is not a legal action in this state.")
            await self._step([(node, key, node.legal[key] if node.legal else action)], report=False)
        if isinstance(outcome := node.tried[key], Edge):
            self._relax(outcome)
        return outcome

    async def score(self, nodes: Iterable[Node]) -> None:
        fresh = [node for node in dict.fromkeys(nodes) if node.score is None]
        if self.scorer is None:
            for node in fresh:
                node.score = 0
            return
        fresh = [node for node in fresh if not node.solved]
        scores = await self._call(self.scorer, [(node.state,) for node in fresh])
        for node, score in zip(fresh, scores, strict=True):
            if isinstance(score, int | float | Real) and not isinstance(score, bool) and score == score:
                node.score = -float(score) if self.by_value else float(score)
            else:
                node.score = math.inf
                why = score if isinstance(score, Drop) else f"{brief(score)} is not a number."
                self.drop("a score", node, why)

    def drop(self, what: str, node: Node, reason: object) -> None:
        self.drops += 1
        if len(self.dropped) < MAX_DROPPED:
            self.dropped.append({"what": what, "state": brief(node.state), "reason": str(reason)[:300]})

    def best_goal(self) -> Node:
        """The cheapest solution, by the shortest way through all that has been seen."""
        heap: list[tuple[float, int, Node]] = [(0, 0, self.root)]
        settled = set()
        while not (node := heapq.heappop(heap)[2]).solved:
            if node not in settled:
                settled.add(node)
                for edge in node.tried.values():
                    if isinstance(edge, Edge) and edge.target not in settled:
                        self._relax(edge)
                        heapq.heappush(heap, (edge.target.cost, edge.target.id, edge.target))
        return node

    def _shallow(self, node: Node) -> bool:
        if self.budget.depth is None or node.depth < self.budget.depth:
            return True
        self.gap = "out_of_budget", f"Nothing was found within {self.budget.depth} steps."
        return False

    def _relax(self, edge: Edge) -> None:
        source, target = edge.source, edge.target
        if source.cost + edge.cost < target.cost and source.depth != self.budget.depth:
            target.cost, target.depth, target.via = source.cost + edge.cost, source.depth + 1, edge

    async def _list(self, nodes: list[Node]) -> None:
        if self.problem.actions:
            fresh = [node for node in nodes if node.legal is None]
            replies = await self._call(self.problem.actions, [(node.state,) for node in fresh])
            for node, reply in zip(fresh, replies, strict=True):
                node.legal = self._keyed(node, reply)

    async def _offers(self, nodes: list[Node]) -> dict[Node, dict[Hashable, A]]:
        await self._list(nodes)
        if self.problem.propose is None:
            return {node: node.legal or {} for node in nodes}
        offers = {}
        replies = await self._call(self.problem.propose, [(node.state,) for node in nodes])
        for node, reply in zip(nodes, replies, strict=True):
            offer = self._keyed(node, reply)
            if node.legal is not None:
                for key in [key for key in offer if key not in node.legal]:
                    self.drop(brief(offer.pop(key)), node, "It is not a legal action in this state.")
                offer = {key: node.legal[key] for key in offer} or node.legal
            if node.legal is None or len(offer) < len(node.legal):
                self.gap = self.gap or ("inconclusive", "No proposed action leads to a solution.")
            offers[node] = offer
        return offers

    def _keyed(self, node: Node, reply: Any) -> dict[Hashable, A]:
        if isinstance(reply, str | dict) or not hasattr(reply, "__iter__"):
            why = reply if isinstance(reply, Drop) else f"{brief(reply)} is not a list of actions."
            self.drop("a list of actions", node, why)
            self.gap = self.gap or ("inconclusive", "The actions of some states could not be listed.")
            return {}
        if isinstance(reply, set | frozenset):
            reply = sorted(reply, key=repr)
        try:
            actions = list(islice(reply, self.budget.states + 1))
        except Drop as drop:  # from a generator, which runs only now
            return self._keyed(node, drop)
        if len(actions) > self.budget.states:
            raise Spent(f"One state has more than {self.budget.states} actions.")
        return {canonical(action): action for action in actions}

    async def _step(self, moves: list[tuple[Node, Hashable, A]], *, report: bool = True) -> None:
        moves = [move for move in moves if move[1] not in move[0].tried]
        states = await self._call(self.problem.step, [(node.state, action) for node, _, action in moves])
        fresh: list[Node] = []
        for (node, key, action), state in zip(moves, states, strict=True):
            if state is None or isinstance(state, Drop):
                node.tried[key] = state or Drop("The world model gave no state for it.")
                if report:
                    self.drop(brief(action), node, node.tried[key])
                continue
            if (target := self.nodes.get(name := self.problem.key(state))) is None:
                if len(self.nodes) >= self.budget.states:
                    await self._verify(fresh)
                    raise Spent(f"Stopped after {len(self.nodes)} states.")
                fresh.append(target := Node(len(self.nodes), state))
                self.nodes[name] = target
            cost = 1.0
            if self.problem.cost:
                at_least("An action's cost", cost := self.problem.cost(node.state, action), 0)
            node.tried[key] = edge = Edge(node, action, target, min(cost, 1e300))
            self._relax(edge)
        await self._verify(fresh)

    async def _verify(self, nodes: list[Node]) -> None:
        verdicts = await self._call(self.problem.verify, [(node.state,) for node in nodes])
        for node, verdict in zip(nodes, verdicts, strict=True):
            if isinstance(verdict, Drop):
                continue
            if verdict not in (True, False, None):  # the text "no" must not count as a yes
                raise UsageError(f"`verify` must return True or False, not {brief(verdict)}.")
            if verdict:
                node.solved = True
                self.goals.append(node)

    async def _call(self, function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
        """Each call's result, or the `Drop` that it raised."""
        results: list[Any] = []
        waiting: dict[int, Any] = {}
        try:
            for args in calls:
                try:
                    result = function(*args)
                except Drop as drop:
                    result = drop.with_traceback(None)
                if hasattr(result, "__await__"):
                    waiting[len(results)] = result
                results.append(result)
                if time.monotonic() - self._breathed > BREATH:
                    await self._breathe()
            if waiting:
                await self._await(waiting, results)
        finally:
            for unstarted in waiting.values():
                if asyncio.iscoroutine(unstarted):
                    unstarted.close()
        return results

    async def _await(self, waiting: dict[int, Any], results: list[Any]) -> None:
        if self.budget.calls is not None and self.calls + len(waiting) > self.budget.calls:
            raise Spent(f"Stopped before going over {self.budget.calls} calls.")
        queue = iter(list(waiting))
        errors: dict[int, BaseException] = {}

        async def work() -> None:
            # After an error no call starts, but those under way finish: they have been paid for.
            while not errors and (index := next(queue, None)) is not None:
                self.calls += 1
                try:
                    results[index] = await waiting.pop(index)
                except Drop as drop:
                    results[index] = drop
                except asyncio.CancelledError:
                    raise
                except BaseException as error:
                    errors[index] = error

        await asyncio.gather(*(work() for _ in range(min(self.budget.concurrency, len(waiting)))))
        if errors:
            raise errors[min(errors)]

    async def _breathe(self) -> None:
        """Let timeouts, cancellation and other tasks run during a long sync search."""
        if time.monotonic() - self._breathed > BREATH:
            await asyncio.sleep(0)
            self._breathed = time.monotonic()

    def _result(self) -> SearchResult[S, A]:
        status: Status
        if self.goals:
            status, reason, best = "solved", "The verifier accepted the plan's last state.", self.best_goal()
        else:
            status, reason = self.gap or (
                "no_solution",
                f"None of the {len(self.nodes)} states is a solution.",
            )
            scored = (node for node in self.nodes.values() if node.score is not None)
            best = min(scored, key=lambda node: (node.score, -node.depth), default=self.root)
        path = best.path()
        chosen = [self.root, *(edge.target for edge in path[:MAX_TREE])]
        shown = dict.fromkeys([*islice(self.nodes.values(), MAX_TREE), *chosen])
        return SearchResult(
            status=status,
            reason=reason,
            plan=[edge.action for edge in path],
            state=best.state,
            cost=sum(edge.cost for edge in path),
            counts={
                "expansions": self.expansions,
                "states": len(self.nodes),
                "calls": self.calls,
                "dropped": self.drops,
            },
            dropped=self.dropped,
            tree=[self._describe(node, node in chosen) for node in shown],
        )

    def _describe(self, node: Node, chosen: bool) -> dict[str, Any]:
        score = None
        if self.scorer and node.score is not None and math.isfinite(node.score):
            score = -node.score if self.by_value else node.score
        return {
            "id": node.id,
            "parent": node.via and node.via.source.id,
            "action": node.via and brief(node.via.action),
            "state": brief(node.state),
            "score": score,
            "chosen": chosen,
        }
