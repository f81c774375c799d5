"""Planners: what chooses each step."""

from searoom.planners.hybrid import HybridPlanner
from searoom.planners.model import ModelPlanner
from searoom.planners.rules import Rule, RulePlanner

__all__ = ["HybridPlanner", "ModelPlanner", "Rule", "RulePlanner"]
