"""A refund that no document can settle, because it turns on a fact that only the customer has.

The same researcher runs flat, where it searches until its budget is gone, or inside the adaptive planner,
which sees that the searches bring nothing new, and asks.
"""

from __future__ import annotations

from typing import Any

from searoom import Agent, Budget, Planner, UsageError
from searoom.models import Model
from searoom.planners import AdaptivePlanner, ModelPlanner, RulePlanner

from .research import QUESTION, research
from .shop import get_order, refund, search_documents

__all__ = ["build"]

INSTRUCTIONS = "You settle warranty refunds. Read the order and the terms first. Never guess a fact."


def build(model: Model | str | None = None, *, planner: str = "adaptive") -> Agent[Any]:
    """With no model, a rule does the research.

    Args:
        planner: "adaptive", or "flat", which never asks.
    """
    if planner not in ("adaptive", "flat"):
        raise UsageError(f'The planner is "adaptive" or "flat", not "{planner}".')
    chosen: Planner = ModelPlanner() if model else RulePlanner(research)
    if planner == "adaptive":
        chosen = AdaptivePlanner(chosen, ask=True if model else QUESTION)
    return Agent(
        model,
        name="warranty",
        instructions=INSTRUCTIONS,
        tools=[get_order, search_documents, refund],
        planner=chosen,
        budget=Budget(steps=12),
    )
