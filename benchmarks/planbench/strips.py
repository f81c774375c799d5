"""Any untyped STRIPS task as a search problem. Nothing here knows a domain."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import product
from typing import Any

from searoom.search import Problem

Atom = tuple[str, ...]


@dataclass(frozen=True)
class Operator:
    parameters: list[str]
    needs: list[Atom]
    adds: list[Atom]
    deletes: list[Atom]

    def bind(self, objects: Atom) -> list[set[Atom]]:
        names = dict(zip(self.parameters, objects, strict=True))
        groups = self.needs, self.adds, self.deletes
        return [{tuple(names.get(word, word) for word in atom) for atom in group} for group in groups]


def _read(text: str) -> list[Any]:
    stack: list[list[Any]] = [[]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(";.*", "", text.lower())):
        if token == "(":
            stack.append([])
        elif token == ")":
            stack[-2].append(stack.pop())
        else:
            stack[-1].append(token)
    return stack[0][0][1:]


def _conjuncts(formula: list[Any]) -> list[Any]:
    return formula[1:] if formula[:1] in ([], ["and"]) else [formula]


def action(text: str) -> Atom:
    return tuple(re.findall(r"[^\s()]+", text.lower()))


class Task:
    def __init__(self, domain: str, problem: str) -> None:
        self.operators = {}
        for section in _read(domain):
            if section[0] == ":action":
                parts = dict(zip(section[2::2], section[3::2], strict=True))
                effects = _conjuncts(parts[":effect"])
                self.operators[section[1]] = Operator(
                    parts[":parameters"],
                    needs=[tuple(each) for each in _conjuncts(parts[":precondition"])],
                    adds=[tuple(each) for each in effects if each[0] != "not"],
                    deletes=[tuple(each[1]) for each in effects if each[0] == "not"],
                )
        sections = {section[0]: section[1:] for section in _read(problem)}
        self.objects = sections[":objects"]
        self.start = {tuple(each) for each in sections[":init"]}
        self.goal = {tuple(each) for each in _conjuncts(sections[":goal"][0])}

    def valid(self, plan: list[Atom]) -> bool:
        """Judge a plan from the operators as written, apart from the grounding that the search uses."""
        state = self.start
        for step in plan:
            operator = self.operators.get(step[0]) if step else None
            if not operator or len(step) - 1 != len(operator.parameters):
                return False
            needs, adds, deletes = operator.bind(step[1:])
            if not needs <= state:
                return False
            state = state - deletes | adds
        return self.goal <= state


class Grounded:
    """A task with its facts numbered. A state is a frozenset of numbers."""

    def __init__(self, task: Task) -> None:
        numbers: dict[Atom, int] = {}

        def numbered(atoms: set[Atom]) -> frozenset[int]:
            return frozenset(numbers.setdefault(atom, len(numbers)) for atom in sorted(atoms))

        self.start, self.goal = numbered(task.start), numbered(task.goal)
        ground = {
            (name, *objects): [numbered(group) for group in operator.bind(objects)]
            for name, operator in task.operators.items()
            for objects in product(task.objects, repeat=len(operator.parameters))
        }
        self.names = list(ground)
        self.index = {name: index for index, name in enumerate(ground)}
        self.needs, self.adds, self.deletes = zip(*ground.values(), strict=True)
        self.sizes = [len(needs) for needs in self.needs]
        self.users: list[list[int]] = [[] for _ in numbers]
        for index, needs in enumerate(self.needs):
            for fact in needs:
                self.users[fact].append(index)

    def problem(self) -> Problem[frozenset[int], Atom]:
        return Problem(
            start=self.start,
            actions=self.actions,
            step=self.step,
            verify=self.goal.issubset,
            heuristic=self.relaxed_plan,
        )

    def actions(self, state: frozenset[int]) -> list[Atom]:
        return [name for name, needs in zip(self.names, self.needs, strict=True) if needs <= state]

    def step(self, state: frozenset[int], name: Atom) -> frozenset[int]:
        index = self.index[name]
        return state - self.deletes[index] | self.adds[index]

    def relaxed_plan(self, state: frozenset[int]) -> float:
        """The FF heuristic (the length of a plan that ignores deletions), plus two terms against plateaus.

        One is how deep each goal lies in the relaxed graph. The other is a charge for each goal that was
        reached too early: it holds now, and the relaxed plan deletes it.
        """
        achiever, level = dict.fromkeys(state, -1), dict.fromkeys(state, 0)
        missing, queue, open_goals = self.sizes.copy(), sorted(state), set(self.goal - state)
        for fact in queue:
            if not open_goals:
                break
            for index in self.users[fact]:
                missing[index] -= 1
                if not missing[index]:
                    for added in self.adds[index]:
                        if added not in achiever:
                            achiever[added], level[added] = index, level[fact] + 1
                            queue.append(added)
                            open_goals.discard(added)
        if open_goals:
            return math.inf
        plan, wanted = set(), list(self.goal)
        for fact in wanted:
            if (index := achiever[fact]) >= 0 and index not in plan:
                plan.add(index)
                wanted += self.needs[index]
        undone = self.goal & state & {fact for index in plan for fact in self.deletes[index]}
        return len(plan) + sum(level[fact] for fact in self.goal) / 2 + 6 * len(undone)
