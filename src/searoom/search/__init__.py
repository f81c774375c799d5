"""Algorithms and solvers that keep the state and verify, while a function or a model proposes and scores."""

from searoom.search.belief import Belief, Probe
from searoom.search.constraints import ConstraintProblem
from searoom.search.decomposition import Conflict, coordinate
from searoom.search.frontier import beam, best_first
from searoom.search.montecarlo import mcts
from searoom.search.problem import Limits, Problem, Reject, SearchResult
from searoom.search.repairing import repair
from searoom.search.solver import Solution, solve

__all__ = [
    "Belief",
    "Conflict",
    "ConstraintProblem",
    "Limits",
    "Probe",
    "Problem",
    "Reject",
    "SearchResult",
    "Solution",
    "beam",
    "best_first",
    "coordinate",
    "mcts",
    "repair",
    "solve",
]
