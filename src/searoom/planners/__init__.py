"""Planners: what chooses each step. Each is imported on first use, to keep `import searoom` quick."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AdaptivePlanner",
    "DiagnosisPlanner",
    "Expert",
    "Flow",
    "FromModel",
    "GoalPlanner",
    "HierarchicalPlanner",
    "HybridPlanner",
    "ModelPlanner",
    "PlanStep",
    "QueuePlanner",
    "ReActPlanner",
    "RevisingPlanner",
    "Revision",
    "RouterPlanner",
    "RulePlanner",
    "SearchPlanner",
    "Situation",
    "SolverPlanner",
    "When",
    "WorkflowPlanner",
]

if TYPE_CHECKING:
    from searoom.planners.adaptive import AdaptivePlanner
    from searoom.planners.diagnosing import DiagnosisPlanner
    from searoom.planners.flow import Flow
    from searoom.planners.goal import GoalPlanner
    from searoom.planners.guiding import FromModel
    from searoom.planners.hierarchical import HierarchicalPlanner
    from searoom.planners.hybrid import HybridPlanner
    from searoom.planners.model import ModelPlanner
    from searoom.planners.plans import PlanStep, Revision, Situation
    from searoom.planners.queue import QueuePlanner
    from searoom.planners.react import ReActPlanner
    from searoom.planners.revising import RevisingPlanner
    from searoom.planners.router import Expert, RouterPlanner
    from searoom.planners.rules import RulePlanner, When
    from searoom.planners.searching import SearchPlanner
    from searoom.planners.solving import SolverPlanner
    from searoom.planners.workflow import WorkflowPlanner
else:
    _HOMES = {
        "adaptive": ("AdaptivePlanner",),
        "diagnosing": ("DiagnosisPlanner",),
        "flow": ("Flow",),
        "goal": ("GoalPlanner",),
        "guiding": ("FromModel",),
        "hierarchical": ("HierarchicalPlanner",),
        "hybrid": ("HybridPlanner",),
        "loops": ("LoopGuard",),
        "model": ("ModelPlanner",),
        "plans": ("PlanStep", "Revision", "Situation"),
        "queue": ("QueuePlanner",),
        "react": ("ReActPlanner",),
        "revising": ("RevisingPlanner",),
        "router": ("Expert", "RouterPlanner"),
        "rules": ("RulePlanner", "When"),
        "searching": ("SearchPlanner",),
        "solving": ("SolverPlanner",),
        "workflow": ("WorkflowPlanner",),
    }

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = found = getattr(import_module(f"{__name__}.{module}"), name)
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
