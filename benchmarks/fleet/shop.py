"""The workers' agent. Its model is a script, and its world is a file that gets a line for each effect."""

from __future__ import annotations

import asyncio
import json
import os
from pathlib import Path

from searoom import Agent, Policy, ToolContext, tool
from searoom.core.model import ModelRequest
from searoom.testing import FunctionModel, call

WRITES = ("reserve", "refund", "notify")
LATENCY = 0.25
"""Before an effect and again after it, so that faults land on both sides."""


def amount(order: int) -> int:
    """Every third refund is large enough to need approval."""
    return 150 if order % 3 == 0 else 30


def effects(ledger: Path) -> list[tuple[str, int, str]]:
    """The tool, the order and the idempotency key of each call that reached the world."""
    return [tuple(json.loads(line)) for line in ledger.read_text().split("\n")[:-1]]


async def _act(name: str, order: int, key: str) -> str:
    await asyncio.sleep(LATENCY)
    with open(os.environ["FLEET_LEDGER"], "a") as ledger:
        ledger.write(json.dumps([name, order, key]) + "\n")
    await asyncio.sleep(LATENCY)
    return "ok"


@tool(effect="read")
async def look_up(order: int) -> int:
    """What an order is owed."""
    return amount(order)


@tool(effect="write", idempotent=True)
async def reserve(order: int, ctx: ToolContext) -> str:
    """Reserve a replacement. The warehouse drops a repeat that has the same key."""
    return await _act("reserve", order, ctx.idempotency_key)


@tool(effect="write")
async def refund(order: int, amount: int) -> str:
    """Pay money back. The bank has no keys, and cannot be asked."""
    return await _act("refund", order, os.urandom(8).hex())


def _was_sent(order: int) -> str | None:
    sent = any(each[:2] == ("notify", order) for each in effects(Path(os.environ["FLEET_LEDGER"])))
    return "ok" if sent else None


@tool(effect="write", check=_was_sent)
async def notify(order: int) -> str:
    """Write to the customer. The outbox can be read."""
    return await _act("notify", order, os.urandom(8).hex())


def _reply(request: ModelRequest) -> object:
    order = int(next(each.content for each in request.messages if each.role == "user"))
    return [
        call("look_up", order=order),
        call("reserve", order=order),
        call("refund", order=order, amount=amount(order)),
        call("notify", order=order),
        "Done.",
    ][sum(each.role == "tool" for each in request.messages)]


def build(limit: int) -> Agent[str]:
    rules = [
        {"id": "all", "tools": ["*"], "allow": "true"},
        {"id": "large", "tools": ["refund"], "ask": "args.amount > 100", "approvers": {"roles": ["finance"]}},
    ]
    shared = {
        "id": "day",
        "tools": ["refund"],
        "sum": "args.amount",
        "max": limit,
        "per": "agent",
        "window": "24h",
    }
    tools = [look_up, reserve, refund, notify]
    return Agent(FunctionModel(_reply), name="shop", tools=tools, policy=Policy(rules, limits=[shared]))


agent = build(int(os.environ.get("FLEET_LIMIT", "0")))
