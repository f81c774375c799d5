"""`searoom worker`, as real processes that are stopped, frozen and killed."""

import signal
import subprocess
import sys

import pytest

from searoom import Runtime
from searoom.cli.loading import Origin
from searoom.policy import Webhook
from searoom.workers import Fleet
from tests.policy.test_webhook import SECRET, server  # noqa: F401
from tests.services import own
from tests.support import until
from tests.workers.test_fleet import eventually, reaches

APP = """
import asyncio, os
from pathlib import Path

from searoom import Agent, Policy, tool
from searoom.objectives import Allowance, Every, Objective
from searoom.testing import ScriptedModel, call

HERE = Path(__file__).parent

def note(what):
    with (HERE / "ledger").open("a") as ledger:
        ledger.write(f"{what} {os.environ['NAME']}\\n")

@tool(effect="write", idempotent=True)
async def hold() -> str:
    note("hold")
    while not (HERE / "go").exists():
        await asyncio.sleep(0.05)
    return "held"

@tool(effect="write")
def pay() -> str:
    note("pay")
    return "paid"

agent = Agent(ScriptedModel([call("hold"), call("pay"), "Done."]), name="shop", tools=[hold, pay])
careful = agent.replace(policy=Policy())
daily = Objective("daily", "Go.", agent=agent, owner="ann", budget=Allowance(runs=1), triggers=[Every("24h")])
"""


@pytest.fixture
def worker(tmp_path, temporal, queue, monkeypatch):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "ledger").touch()
    monkeypatch.setattr(sys, "path", sys.path[:])
    processes = []

    def start(name, store, *arguments):
        monkeypatch.setenv("NAME", name)
        flags = ["--store", store, "--temporal", temporal, "--queue", queue]
        with (tmp_path / name).open("w") as log:
            command = [sys.executable, "-m", "searoom", "worker", *(arguments or ["app.py:agent"]), *flags]
            processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=log))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


async def test_a_frozen_worker_is_replaced_and_fenced(worker, tmp_path, postgres_url, temporal, queue):
    ledger, frozen = tmp_path / "ledger", worker("first", postgres_url)
    async with Runtime(postgres_url, [Origin(f"{tmp_path}/app.py:agent").load()]) as rt:
        run = await (await Fleet.connect(rt, temporal, queue=queue)).start("shop", "Go.")
        await until(ledger.read_text, 90)
        frozen.send_signal(signal.SIGSTOP)
        (tmp_path / "go").touch()
        worker("second", postgres_url)
        await reaches(rt, run.id, "done")
        frozen.send_signal(signal.SIGCONT)
        await until(lambda: "taken over" in (tmp_path / "first").read_text(), 90)
        await rt.journal.verify(run.id)
    assert ledger.read_text().splitlines() == ["hold first", "hold second", "pay second"]


async def test_a_worker_waits_for_its_store_pursues_an_objective_and_stops_on_a_signal(worker, tmp_path):
    (tmp_path / "go").touch()
    with own("postgres") as database:
        await database.stop()
        process = worker("only", database.address, "app.py:agent", "app.py:daily")
        await until(lambda: "This worker waits" in (tmp_path / "only").read_text(), 90)
        await database.start()
        async with Runtime(database.address) as rt:
            await eventually(lambda: rt.runs(status="done"))
        process.terminate()
        assert process.wait(60) == 0
    assert "Traceback" not in (tmp_path / "only").read_text()


async def test_a_worker_posts_each_request(worker, server, tmp_path, sqlite_url, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SEAROOM_WEBHOOK_SECRET", SECRET)
    async with Runtime(sqlite_url) as rt:
        run = await rt.submit(Origin(f"{tmp_path}/app.py:careful").load(), "Go.")
    worker("only", sqlite_url, "app.py:careful", "--notify", server.url)
    await until(lambda: server.got, 90)
    assert Webhook.verify(*server.got[0], SECRET)["data"]["run_id"] == run.id
