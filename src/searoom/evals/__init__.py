"""Runs an agent on cases, and says how well it did and how sure that is."""

from searoom.evals.cases import Case
from searoom.evals.comparison import Comparison, compare
from searoom.evals.files import load_cases
from searoom.evals.metrics import Metric
from searoom.evals.report import Report
from searoom.evals.runner import evaluate
from searoom.evals.trials import Trial

__all__ = ["Case", "Comparison", "Metric", "Report", "Trial", "compare", "evaluate", "load_cases"]
