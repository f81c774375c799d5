"""Real processes, killed and frozen."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from searoom import Agent, Runtime, tool
from searoom.testing import ScriptedModel, call
from tests.authority.bank import ANN, BOB

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX signals")


def test_no_payment_is_repeated_or_lost_over_random_kills():
    command = [sys.executable, "-m", "benchmarks.crashes", "--kills", "24", "--seed", "1", "--json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    figures = json.loads(done.stdout)
    assert [figures[key] for key in ("kills", "duplicates", "lost", "stuck")] == [24, 0, 0, 0], done.stderr


def payer(ledger, stop_at=None, stop=None):
    """It sends itself a signal just before the ledger's line `stop_at`, or with "!", just after."""

    def write(line):
        if line == stop_at:
            os.kill(os.getpid(), stop)
        with open(ledger, "a") as file:
            file.write(line + "\n")
        if line + "!" == stop_at:
            os.kill(os.getpid(), stop)

    async def refund(invoice: str) -> None:
        write(f"refund-{invoice}")

    @tool(check=lambda invoice: "found" if invoice in Path(ledger).read_text().split() else None, undo=refund)
    async def pay(invoice: str) -> None:
        write(invoice)

    return Agent(ScriptedModel([call("pay", invoice="a"), call("pay", invoice="b"), "Done."]), tools=[pay])


async def work(store, ledger, stop_at, stop):
    async with Runtime(store) as runtime:
        await runtime.run(payer(ledger, stop_at, int(stop)), "Pay.", user=ANN, run_id="r")
        await runtime.undo("r", by=ANN)


@contextmanager
def stopped_worker(store, ledger, stop_at, stop):
    ledger.touch()
    code = "import asyncio, sys, tests.authority.test_crashes as t; asyncio.run(t.work(*sys.argv[1:]))"
    command = [sys.executable, "-c", code, store, ledger, stop_at, str(int(stop))]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as worker:
        try:
            os.waitid(os.P_PID, worker.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            yield worker
        finally:
            worker.kill()


async def test_a_frozen_process_is_fenced_out_and_its_write_is_not_repeated(sqlite_url, tmp_path):
    ledger = tmp_path / "ledger"
    with stopped_worker(sqlite_url, ledger, "a", signal.SIGSTOP) as worker:
        async with Runtime(sqlite_url, [payer(ledger)]) as runtime:
            run = await runtime.resume("r", force=True)
            assert ([each.kind for each in run.pending], ledger.read_text()) == (["in_doubt"], "")
            worker.send_signal(signal.SIGCONT)
            assert "Fenced" in (await asyncio.to_thread(worker.communicate))[1]
            assert ledger.read_text().split() == ["a"]
            run = await runtime.resume("r")
    assert (run.status, run.calls[0].result, ledger.read_text().split()) == ("done", "found", ["a", "b"])


async def test_undo_goes_on_after_a_kill(sqlite_url, tmp_path):
    ledger = tmp_path / "ledger"
    with stopped_worker(sqlite_url, ledger, "refund-b!", signal.SIGKILL):
        async with Runtime(sqlite_url, [payer(ledger)]) as runtime:
            [request] = (await runtime.undo("r", by=ANN)).pending
            await runtime.settle(request.id, happened=True, by=BOB)
            assert (await runtime.undo("r", by=ANN)).output["not_undone"] == []
    assert ledger.read_text().split() == ["a", "b", "refund-b", "refund-a"]
