"""Solve a constraint problem, check the answer, and explain a problem that has none."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from searoom.core.checks import at_least
from searoom.core.errors import SearoomError, UsageError
from searoom.search.constraints import ConstraintProblem, total
from searoom.search.encoding import Encoding
from searoom.search.problem import Status


@dataclass(frozen=True)
class Solution:
    """The answer to a constraint problem, or why it has none. Made by `solve`."""

    status: Status
    """`solved`, `no_solution` or `out_of_budget`."""
    values: dict[str, int | str] = field(default_factory=dict)
    """Each variable's value, checked against every constraint."""
    optimal: bool = False
    """Whether it is proved that no solution is better."""
    objective: int | None = None
    """The value of the problem's objective, if it has one."""
    unmet: list[str] = field(default_factory=list)
    """The wishes that were given up, in the user's words."""
    conflict: list[str] = field(default_factory=list)
    """Requirements that cannot all hold, in the user's words. Given the time, none of them is needless."""
    question: str | None = None
    """With no solution, asks the user which requirement can change."""

    @property
    def solved(self) -> bool:
        """Whether there are `values`."""
        return self.status == "solved"


class Solver:
    def __init__(self, problem: ConstraintProblem, seconds: float, seed: int) -> None:
        self.problem, self.seed = problem, seed
        self.encoding = Encoding(problem, problem.constraints)
        self.deadline = time.monotonic() + seconds

    def solve(self) -> Solution:
        encoding, objective = self.encoding, self.problem.objective
        goals = [sum(encoding.penalties)] if encoding.penalties else []
        if objective:
            sign = 1 if objective.direction == "minimize" else -1
            goals.append(sign * total(objective.terms, encoding.variables))
        values = None
        for goal in goals or [0]:
            encoding.model.minimize(goal)
            status, solver = self.run(encoding)
            if status in ("OPTIMAL", "FEASIBLE"):
                values = encoding.values(solver)
            if status != "OPTIMAL":
                break
            encoding.model.add(goal <= solver.value(goal))
        if values is not None:
            return self.checked(values, optimal=status == "OPTIMAL")
        return self.explained() if status == "INFEASIBLE" else Solution("out_of_budget")

    def run(self, encoding: Encoding) -> tuple[str, Any]:
        solver = encoding.cp.CpSolver()
        solver.parameters.num_workers = 1  # several would race, and return different solutions
        solver.parameters.random_seed = self.seed % 2**31
        solver.parameters.catch_sigint_signal = False
        solver.parameters.max_time_in_seconds = max(0, self.deadline - time.monotonic())
        status = solver.status_name(solver.solve(encoding.model))
        if status == "MODEL_INVALID":
            fault = encoding.model.validate().partition("\n")[0][:200]
            raise UsageError(
                f"The problem's numbers are too large ({fault}). Use larger units or tighter bounds."
            )
        return status, solver

    def checked(self, values: dict[str, int | str], *, optimal: bool) -> Solution:
        problem = self.problem
        if broken := problem.check(values):
            raise SearoomError(f'The solver\'s answer breaks "{broken[0]}". This is a bug in Searoom.')
        return Solution(
            "solved",
            values,
            optimal,
            objective=total(problem.objective.terms, values) if problem.objective else None,
            unmet=list(dict.fromkeys(each.says for each in problem.constraints if not each.holds(values))),
        )

    def explained(self) -> Solution:
        hard = [each for each in self.problem.constraints if not each.weight]
        conflict = list(dict.fromkeys(each.says for each in hard))
        # Drop ever smaller runs of requirements, for as long as the rest still cannot hold.
        size = len(conflict)
        while size > 1:
            size, index = (size + 1) // 2, 0
            while index < len(conflict) and time.monotonic() < self.deadline:
                rest = conflict[:index] + conflict[index + size :]
                kept = set(rest)
                encoding = Encoding(self.problem, [each for each in hard if each.says in kept])
                if self.run(encoding)[0] == "INFEASIBLE":
                    conflict = rest
                else:
                    index += size
        if len(conflict) > 1:
            lines = [f"- {words}" for words in conflict[:20]] + ["- and more"] * (len(conflict) > 20)
            question = "\n".join(["These cannot all be met:", *lines, "Which one can change?"])
        else:
            used = {name for each in hard if each.says in conflict for name, _ in each.uses()}
            bounds = [str(variable) for variable in self.problem.variables if variable.name in used]
            given = f" while {'; '.join(bounds[:10])}" if bounds else ""
            question = f'"{conflict[0]}" cannot be met{given}. What can change?'
        return Solution("no_solution", conflict=conflict, question=question)


def solve(
    problem: ConstraintProblem | Mapping[str, Any] | str | bytes, *, seconds: float = 10, seed: int = 0
) -> Solution:
    """Solve a constraint problem with CP-SAT, and check the answer.

    This blocks: from async code, call it through `asyncio.to_thread`.

    Args:
        problem: As a dictionary, as JSON, or parsed.
        seconds: How long it may take. It then returns the best so far.
        seed: For the solver's random choices.
    """
    at_least("seconds", seconds, 0)
    return Solver(ConstraintProblem.parse(problem), seconds, seed).solve()
