import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from searoom import SearoomError, ToolContext, ToolError, tool
from searoom.policy import Limit, Rule
from searoom.testing import call
from tests.authority.bank import ANN, BOB, EVE, Bank, pay, statuses, to

ALL = [Rule("all", allow=True)]


def spend(**options):
    return [Limit("spend", "pay", sum="args.amount", **{"max": 100} | options)]


async def test_a_call_above_the_limit_is_denied_and_takes_nothing(bank, depth):
    run = await bank.run(bank.agent([pay(60), pay(60), pay(40), pay(0.01)], limits=spend(), depth=depth))
    assert (statuses(run), bank.paid) == (["ok", "denied", "ok", "denied"], [60, 40])
    assert '"spend" allows 100' in run.calls[-1].result


async def test_fractions_add_up_exactly(bank):
    await bank.run(bank.agent(pay(0.1), pay(0.2), pay(1e-9), limits=spend(max=0.3)))
    assert bank.paid == [0.1, 0.2]


@pytest.mark.parametrize("amount", [-50, "-inf", "inf", "nan", 1e300])
async def test_a_negative_or_non_finite_amount_makes_no_room(bank, amount):
    run = await bank.run(bank.agent(pay(100), pay(amount), pay(1), rules=ALL, limits=spend()))
    assert statuses(run)[2] == "denied"
    assert bank.paid == [100, -50][: 1 + (amount == -50)]


async def test_an_approval_does_not_lift_a_limit(bank):
    agent = bank.agent(pay(150), limits=spend(max=200, per="user"))
    runs = [await bank.run(agent), await bank.run(agent)]
    for run in runs:
        await bank.say("approve", run.pending[0], by=BOB)
    assert [statuses(await bank.resume(agent, run)) for run in runs] == [["ok"], ["denied"]]


@pytest.mark.parametrize(
    ("per", "passed"),
    [("run", 4), ("thread", 3), ("user", 2), ("agent", 1), ("args.to", 1), ("[user.id, 1]", 2)],
)
async def test_each_scope_has_its_own_share(bank, per, passed):
    agent = bank.agent(pay(5), limits=[Limit("once", "pay", count=1, per=per)])
    for user, thread in ((ANN, "a"), (ANN, "a"), (ANN, "b"), (EVE, "c")):
        await bank.run(agent, user=user, thread=thread)
    assert len(bank.paid) == passed


async def test_a_window_slides(bank, wait_hours):
    agent, seen = bank.agent(pay(50), limits=spend(per="user", window="24h")), []
    for hours in (0, 12, 11, 2, 1, 11):
        wait_hours(hours)
        seen += statuses(await bank.run(agent))
    assert seen == ["ok", "ok", "denied", "ok", "denied", "ok"]


def test_a_window_is_refused_where_it_would_be_forgotten():
    with pytest.raises(SearoomError, match="window"):
        Bank(None).agent(limits=spend(window="1d")).run_sync("Pay.")


async def test_when_narrows_a_limit(bank):
    limits = [Limit("strangers", "pay", when='args.to != "shop"', count=1)]
    await bank.run(bank.agent(pay(1), pay(2, "x"), pay(3), pay(4, "y"), limits=limits))
    assert bank.paid == [1, 2, 3]


async def test_a_child_can_neither_start_afresh_nor_raise_its_parents_limit(bank):
    child = bank.agent(pay(60), limits=spend(max=1000))
    agent = bank.agent(pay(60), call("delegate"), tools=[bank.tool(), to(child)], limits=spend())
    assert statuses(await bank.run(agent.replace(name="parent"))) == ["ok", "denied"]


async def test_parallel_nested_calls_and_runs_cannot_overshoot(bank):
    @tool(effect="read")
    async def burst(ctx: ToolContext) -> None:
        await asyncio.gather(
            *(ctx.call("pay", to=str(n), amount=30) for n in range(4)), return_exceptions=True
        )

    agent = bank.agent(call("burst"), tools=[bank.tool(), burst], limits=spend(per="user"))
    await asyncio.gather(*(bank.run(agent) for _ in range(3)))
    assert bank.paid == [30] * 3


@pytest.mark.parametrize(("error", "then"), [(ToolError("Declined."), "ok"), (ConnectionError(), "denied")])
async def test_a_call_keeps_its_share_unless_it_is_known_not_to_have_happened(bank, error, then):
    @tool(effect="write", name="pay")
    async def broken(to: str, amount: float) -> str:
        raise error

    limits = spend(per="user")
    await bank.run(bank.agent(pay(80), tools=[broken], limits=limits))
    assert statuses(await bank.run(bank.agent(pay(80), limits=limits))) == [then]


WORKER = """
import asyncio, sys
from tests.authority.test_limits import Bank, pay, spend

bank = Bank(sys.argv[1])
agent = bank.agent(*map(pay, [7] * 4), limits=spend(per="user"))
print(flush=True)
sys.stdin.read()
for _ in range(3):
    asyncio.run(bank.run(agent))
print(sum(bank.paid))
"""


def test_separate_processes_cannot_overshoot(store):
    if store == "memory://":
        pytest.skip("Processes do not share memory.")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, store], **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    totals = [float(worker.stdout.read()) for worker in workers]
    assert ([worker.wait() for worker in workers], sum(totals)) == ([0, 0, 0], 98)
