"""What the planner sees, and how it fits the model's window."""

from searoom.context.aside import LargeResults
from searoom.context.compactors import Compactor, ModelCompactor, RuleCompactor
from searoom.context.window import ContextWindow
from searoom.context.working import WorkingState

__all__ = ["Compactor", "ContextWindow", "LargeResults", "ModelCompactor", "RuleCompactor", "WorkingState"]
