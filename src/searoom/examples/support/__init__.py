"""A shop's support desk: it signs a customer in, and changes their orders within the shop's rules."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from searoom import Agent, Budget, Policy, Run, Runtime
from searoom.answers import Grounded
from searoom.models import Model

from .planning import INSTRUCTIONS, Desk, outcome
from .records import SAMPLE, Database
from .shop import Shop
from .tools import shop_facts, shop_tools
from .visit import visit

__all__ = ["Database", "Shop", "build", "show"]


def build(model: Model | str | None = None, *, shop: Path | Shop | None = None) -> Agent[str]:
    """With no model, rules read plain requests.

    Args:
        shop: Your products, users and orders, as JSON. It is only read: changes go to .searoom/support.
    """
    if not isinstance(shop, Shop):
        shop = Shop(Database.load(shop or SAMPLE), Path(".searoom/support"))
    return Agent(
        model,
        name="support",
        instructions=INSTRUCTIONS,
        tools=shop_tools(shop),
        policy=Policy.load(Path(__file__).with_name("policy.yaml"), facts=shop_facts(shop)),
        planner=Desk(),
        middleware=[Grounded(template=outcome)],
        budget=Budget(steps=100),
    )


async def show(
    runtime: Runtime,
    say: Callable[[str], None],
    labels: Callable[..., dict[str, object]],
    model: Model | str | None = None,
    *,
    shop: Path | None = None,
) -> tuple[Run[Any], dict[str, int]]:
    """Play one customer's visit, on a copy of the shop that is then thrown away."""
    copy = Shop(Database.load(shop or SAMPLE))
    kept = labels(shop=str(shop)) if shop else labels()
    return await visit(runtime, build(model, shop=copy), copy, say, kept)
