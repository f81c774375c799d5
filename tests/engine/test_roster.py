"""A run goes on with the agent and the dependencies that it was given."""

from decimal import Decimal

import pytest

from searoom import Agent, Policy, Runtime, ToolContext, UsageError, tool
from searoom.engine import roster
from searoom.testing import ScriptedModel, call


def take_back(amount: int, ctx: ToolContext) -> None:
    ctx.deps.remove(amount)


@tool(effect="write", undo=take_back)
def pay(amount: int, ctx: ToolContext) -> str:
    ctx.deps.append(amount)
    return "paid"


def payer(ledger, **options):
    script = ScriptedModel([call("pay", amount=5), "7"])
    return Agent(script, tools=[pay], deps=ledger, **{"policy": Policy()} | options)


@pytest.mark.parametrize("order", ["declared", "first", "second"])
async def test_a_namesake_does_not_take_over_a_waiting_run(order):
    ledger, other = [], []
    careful, careless = payer(ledger, output=int), payer(other, policy=None)
    async with Runtime("memory://", [careful] if order == "declared" else []) as rt:
        if order == "second":
            await rt.run(careless, "Pay.", dry_run=True)
        run = await rt.run(careful, "Pay.")
        await rt.run(careless, "Pay.", dry_run=True)
        assert (await rt.resume(run.id)).status == "waiting"

        await rt.approve(run.pending[0].id)
        assert ((await rt.resume(run.id)).output, ledger, other) == (7, [5], [])
        assert await rt.replay(run.id) is None
        assert ((await rt.undo(run.id)).output["not_undone"], ledger) == ([], [])


async def test_a_run_is_handed_to_a_namesake_by_its_id():
    ledger = []
    async with Runtime("memory://") as rt:
        await rt.run(payer(ledger), "Pay.", run_id="r")
        run = await rt.run(payer(ledger, policy=Policy(default="deny")), "Pay.", run_id="r")
    assert (run.calls[0].status, ledger) == ("denied", [])


async def test_only_the_namesakes_of_ended_runs_are_let_go(monkeypatch):
    monkeypatch.setattr(roster, "ENDED_KEPT", 1)
    async with Runtime("memory://", [payer([], policy=None)]) as rt:
        waiting = await rt.run(payer([]), "Pay.")
        old, new = [await rt.run(payer([], policy=None, output=Decimal), "Pay.") for _ in range(2)]
        assert [type((await rt.get(each.id)).output) for each in (old, new)] == [int, Decimal]
        assert (await rt.resume(waiting.id)).status == "waiting"


async def test_a_run_with_deps_of_its_own_never_gets_the_agents():
    shared, own = [], []
    async with Runtime("memory://") as rt:
        run = await rt.run(payer(shared), "Pay.", deps=own)
        await rt.approve(run.pending[0].id)
        with pytest.raises(UsageError, match="deps="):
            await rt.resume(run.id)
        assert ((await rt.resume(run.id, deps=own)).status, own, shared) == ("done", [5], [])

        with pytest.raises(UsageError, match="deps="):
            await rt.undo(run.id)
        assert ((await rt.undo(run.id, deps=own)).output["not_undone"], own) == ([], [])


async def test_the_agents_own_deps_need_not_be_passed_again():
    ledger = []
    async with Runtime("memory://") as rt:
        run = await rt.run(payer(ledger), "Pay.", deps=ledger)
        await rt.approve(run.pending[0].id)
        assert ((await rt.resume(run.id)).status, ledger) == ("done", [5])
