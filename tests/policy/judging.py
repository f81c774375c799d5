"""Puts one call to a policy, through a real run."""

from typing import Any, Literal

from pydantic import BaseModel

from searoom import Agent, Policy, Runtime, User, tool
from searoom.policy import Rule
from searoom.testing import ScriptedModel, call

ANN = User("ann", roles=["customer"], attributes={"tier": "gold", "cap": 200})


class Address(BaseModel):
    city: str


@tool(effect="write")
async def refund(
    order_id: str = "17",
    amount: float = 150,
    count: int = 3,
    speed: Literal["fast", "slow"] = "slow",
    address: Address | None = None,
    extra: dict[str, Any] | None = None,
) -> str:
    return "Refunded."


@tool(effect="read")
async def login(name: str) -> dict:
    if name == "nobody":
        raise ValueError("Unknown.")
    return {"id": f"id-of-{name}", "balance": 40}


def agent(policy, *script):
    return Agent(
        ScriptedModel([*(script or [call("refund")]), "Done."]), tools=[refund, login], policy=policy
    )


async def run(policy, *script, message="Go.", user=ANN):
    async with Runtime("memory://") as runtime:
        finished = await runtime.run(made := agent(policy, *script), message, user=user)
        assert await runtime.replay(finished.id, made) is None
        return finished


async def verdict(policy, *script, **options):
    return (await run(policy, *script, **options)).calls[-1].checked


async def holds(condition, *script, facts=None, **options):
    """True, False, or the reason why the condition could not be checked."""
    policy = Policy([Rule("it", "refund", avoid=condition)], default="allow", facts=facts)
    checked = await verdict(policy, *script, **options)
    return checked.reason if checked.action == "deny" else bool(checked.penalties)
