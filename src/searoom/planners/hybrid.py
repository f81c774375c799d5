"""Cheap planners first, and a dearer one only when they are unsure."""

from __future__ import annotations

from dataclasses import replace

from searoom.core.context import Context, Planner
from searoom.core.decisions import Decision, NoPlan
from searoom.core.errors import UsageError
from searoom.planners.consulting import tools_of


class HybridPlanner:
    """Asks each of `planners` in turn until one has a plan: `HybridPlanner(rules, ModelPlanner())`."""

    def __init__(self, *planners: Planner) -> None:
        if not planners:
            raise UsageError(
                "HybridPlanner needs planners to try, such as HybridPlanner(rules, ModelPlanner())."
            )
        self.planners = planners
        """Internal. Learning puts its routes before the last of these."""
        self.tools = tools_of(*planners)

    async def plan(self, context: Context) -> Decision:
        passed: list[str] = []
        for planner in self.planners:
            decision = await planner.plan(context)
            if not isinstance(decision, NoPlan) or planner is self.planners[-1]:
                break
            passed.append(f"{decision.by or type(planner).__name__} had no plan: {decision.reason}")
        return replace(
            decision, evidence=(*passed, *decision.evidence), by=decision.by or type(planner).__name__
        )
