"""The card assistant: it browses, looks up, compares and recommends credit cards."""

from __future__ import annotations

from pathlib import Path

from searoom import Agent, Budget
from searoom.memory import Memory
from searoom.models import Model

from .catalog import Catalog
from .guards import card_guardrails
from .planning import INSTRUCTIONS, card_planner
from .tools import card_tools

__all__ = ["build"]


def build(model: Model | str | None = None, *, catalog: Path | None = None) -> Agent[str]:
    """With no model it runs on rules and templates.

    Args:
        catalog: Your own cards, as CSV or JSON.
    """
    cards = Catalog(catalog)
    return Agent(
        model,
        name="cards",
        instructions=INSTRUCTIONS,
        tools=card_tools(cards),
        planner=card_planner(cards),
        middleware=[card_guardrails(), Memory()],
        budget=Budget(steps=12),
    )
