"""Kills a process with SIGKILL at random moments while its runs pay into a ledger outside the journal.

Each run pays four times with one kind of tool: alone, twice in one reply, and from a child agent. It is
killed and resumed until it ends. A limit allows exactly four payments, so a share that leaks loses one.
An operator settles each call in doubt by reading the ledger. The model is a script.
"""

from __future__ import annotations

import asyncio
import os
import random
import select
import signal
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import harness
from searoom import Agent, Runtime, ToolContext, User, tool
from searoom.core.events import Requested
from searoom.policy import Limit, Policy, Rule
from searoom.testing import ScriptedModel, call

KINDS = ("idempotent", "check", "nothing")
INVOICES = ("a", "b", "c", "d")
LATENCY = 0.008
"""Of the ledger, on the way there and on the way back, in seconds."""
PATIENCE = 60.0


class Ledger:
    """A line a payment. It refuses nothing, unless it is asked to honour a key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def entries(self, run: str) -> list[list[str]]:
        return [each for line in self.path.read_text().splitlines() if (each := line.split())[0] == run]

    def receipt(self, ctx: ToolContext) -> str | None:
        return next((each[3] for each in self.entries(ctx.thread) if each[2] == ctx.idempotency_key), None)

    def pay(self, invoice: str, ctx: ToolContext, honour_key: bool) -> str:
        time.sleep(LATENCY)
        if not (receipt := self.receipt(ctx) if honour_key else None):
            receipt = f"receipt-{os.urandom(4).hex()}"
            with self.path.open("a") as file:
                file.write(f"{ctx.thread} {invoice} {ctx.idempotency_key} {receipt}\n")
        time.sleep(LATENCY)
        return receipt


def payer(kind: str, ledger: Ledger) -> Agent[str]:
    def paid(invoice: str, ctx: ToolContext) -> str | None:
        return ledger.receipt(ctx)

    @tool(effect="write", idempotent=kind == "idempotent", check=paid if kind == "check" else None)
    def pay(invoice: str, ctx: ToolContext) -> str:
        return ledger.pay(invoice, ctx, honour_key=kind == "idempotent")

    @tool(effect="read")
    def owed() -> tuple[str, ...]:
        time.sleep(LATENCY)
        return INVOICES

    a, b, c, d = (call("pay", invoice=each) for each in INVOICES)
    clerk: Agent[str] = Agent(ScriptedModel([d, "Paid."]), name=f"{kind}-clerk", tools=[pay])

    @tool(effect="read", uses=[clerk])
    async def delegate(ctx: ToolContext) -> Any:
        return await ctx.run(clerk, "Pay the last one.")

    policy = Policy([Rule("pay", "pay", allow=True)], [Limit("payments", "pay", count=len(INVOICES))])
    script = ScriptedModel([call("owed"), a, [b, c], call("delegate"), "All paid."])
    return Agent(script, name=kind, tools=[owed, pay, delegate], policy=policy)


async def work(store: Path, agent: Agent[str], ledger: Ledger, run_id: str) -> None:
    async with Runtime(store) as runtime:
        run = await runtime.run(agent, "Pay what is owed.", run_id=run_id, user=User("ann"))
        while run.status == "waiting" and agent.name == "nothing":
            [request] = run.pending
            found = [each[3] for each in ledger.entries(run_id) if each[1] == request.args["invoice"]]
            result = found[0] if found else None
            await runtime.settle(request.id, happened=bool(found), result=result, by=User("operator"))
            run = await runtime.resume(run_id)


def spawn(store: Path, agent: Agent[str], ledger: Ledger, run_id: str, lifetime: float) -> tuple[int, bool]:
    """Work in a forked process, which spares the imports. Returns its id, and whether it was killed."""
    ended, alive = os.pipe()
    if not (pid := os.fork()):
        try:
            asyncio.run(work(store, agent, ledger, run_id))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(alive)
    if not select.select([ended], [], [], lifetime)[0]:
        os.kill(pid, signal.SIGKILL)
    os.close(ended)
    return pid, os.WIFSIGNALED(os.waitpid(pid, 0)[1])


async def inspect(store: Path, run_id: str) -> tuple[str, list[Any], int]:
    """The run's status, its payments, and how many of them were put to a person."""
    async with Runtime(store) as runtime:
        if await runtime.journal.info(run_id) is None:
            return "running", [], 0
        run, events = await runtime.get(run_id), await runtime.events(run_id)
    payments = [each for each in run.calls if each.tool == "pay"]
    return run.status, payments, sum(isinstance(each, Requested) for each in events)


def measure(folder: Path, kills: int, seed: int) -> dict[str, int]:
    chance, ledger, store = random.Random(seed), Ledger(folder / "ledger.txt"), folder / "runs.db"
    agents = [payer(kind, ledger) for kind in KINDS]
    keys = (
        "kills",
        "kills_in_window",
        "kills_after_effect",
        "in_doubt",
        "duplicates",
        "lost",
        "stuck",
        "runs",
    )
    figures, span = dict.fromkeys(keys, 0), 0.0
    while figures["kills"] < kills:
        number = figures["runs"] = figures["runs"] + 1
        agent, run_id, killed = agents[number % len(agents)], f"run-{number}", True
        while killed:
            # Now and then a run is spared, to learn how long one takes on this machine at this time.
            timing, began = number % 20 == 1, time.monotonic()
            spared = timing or figures["kills"] >= kills
            pid, killed = spawn(store, agent, ledger, run_id, PATIENCE if spared else chance.uniform(0, span))
            span = time.monotonic() - began if timing else span
            status, payments, doubts = asyncio.run(inspect(store, run_id))
            if killed := killed and not spared:
                cut = [each for each in payments if each.attempt and not each.returned]
                cut = [each.args["invoice"] for each in cut if f":{pid}:" in each.attempt.process]
                figures["kills"] += 1
                figures["kills_in_window"] += bool(cut)
                figures["kills_after_effect"] += any(each[1] in cut for each in ledger.entries(run_id))
        entries = ledger.entries(run_id)
        receipts = {each[1]: each[3] for each in entries}
        results = {each.args["invoice"]: each.result for each in payments if each.ok}
        figures["duplicates"] += sum(times - 1 for times in Counter(each[1] for each in entries).values())
        figures["lost"] += sum(
            each not in results or results[each] != receipts.get(each) for each in INVOICES
        )
        figures["in_doubt"] += doubts
        figures["stuck"] += status != "done" or bool(doubts and agent.name != "nothing")
    return figures


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        harness.report(flags, measure(Path(folder), flags.kills, flags.seed))


if __name__ == "__main__":
    main()
