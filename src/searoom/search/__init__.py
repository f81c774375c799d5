"""Algorithms and solvers that keep the state and verify, while a function or a model proposes and scores."""

from searoom.search.belief import Belief, Probe
from searoom.search.constraints import ConstraintProblem
from searoom.search.decomposition import Conflict, Coordination, coordinate
from searoom.search.frontier import beam, best_first
from searoom.search.montecarlo import mcts
from searoom.search.problem import Drop, Problem, SearchBudget, SearchResult
from searoom.search.repairing import repair
from searoom.search.solver import Solution, solve

__all__ = [
    "Belief",
    "Conflict",
    "ConstraintProblem",
    "Coordination",
    "Drop",
    "Probe",
    "Problem",
    "SearchBudget",
    "SearchResult",
    "Solution",
    "beam",
    "best_first",
    "coordinate",
    "mcts",
    "repair",
    "solve",
]
