"""What the server does by itself, and what operators do with it."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import uuid

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from searoom import Agent, Policy, Runtime, User
from searoom.cli import main, tour
from searoom.learning import Learning, Signal
from searoom.objectives import Allowance, Objective, On
from searoom.server import keeper
from searoom.server.app import service_of
from tests.support import needs


async def test_it_goes_on_with_interrupted_runs_and_those_decided_elsewhere(serve, shop, sqlite_url):
    async with Runtime(sqlite_url) as rt:
        await rt.start(shop.agent, "slow", run_id="cut")
        await rt.run(shop.agent, "refund 500", run_id="asked", user=User("ann"))
        await rt.run(shop.agent, "fail", run_id="failed")
        await rt.submit(shop.agent.replace(name="another"), "hi", run_id="not-ours")
    shop.release.set()
    site = await serve(store=sqlite_url)
    assert (await site.reaches("cut", "done")).output == "Result: at last"
    async with Runtime(sqlite_url) as rt:
        await rt.approve("asked:1", by=User("bob", ["finance"]))
    await site.reaches("asked", "done")
    assert shop.paid == [500]
    assert "resumed" not in [e.kind for run in ("failed", "not-ours") for e in await site.rt.events(run)]


async def test_it_leaves_a_waiting_run_alone(site):
    run = await site.start("refund 500")
    await site.ann.post(f"/api/runs/{run['id']}/steer", json={"text": "hurry"})
    for _ in range(5):
        await site.service.keeper.round()
    assert [event.kind for event in await site.rt.events(run["id"])][-2:] == ["stopped", "steered"]


async def test_it_fires_timeouts(serve, shop, store):
    rule = {"id": "all", "tools": ["refund"], "ask": "true", "timeout": 0.05, "on_timeout": "reject"}
    site = await serve(shop.agent.replace(policy=Policy([rule])), store=store)
    run = await site.start("refund 5", wait=False)
    assert "timed out" in (await site.reaches(run["id"], "done")).output


async def test_a_model_that_is_not_set_up_is_the_servers_fault_and_is_not_described(serve, caplog):
    site = await serve(Agent("anthropic:claude-sonnet-4-5", name="keyless"))
    response = await site.ann.post("/api/runs", json={"agent": "keyless", "message": "hi"})
    assert response.status_code == 503
    assert "ANTHROPIC" not in response.text and "ANTHROPIC" in caplog.text


async def test_an_event_fires_an_objective_once_and_its_owner_can_pause_it(serve, shop, store):
    budget = Allowance(runs=5, window="1h")
    inbox = Objective("inbox", "Help.", agent=shop.agent, owner="ann", budget=budget, triggers=[On("ticket")])
    site = await serve(shop.agent, store=store, objectives=[inbox])
    hook = {"Authorization": f"Bearer {await site.server.tokens.create(User('hook', ['events']))}"}
    event = {"name": "ticket", "id": 7, "data": {"subject": "No sound"}}
    sent = [(await site.nobody.post("/api/events", json=event, headers=hook)).json()["runs"] for _ in "12"]
    assert sent == [["inbox.ticket.7"], []]
    async with asyncio.timeout(30):
        while (await site.ann.get("/api/objectives/inbox")).json()["counts"] != {"done": 1}:
            await asyncio.sleep(0.1)
    assert (await site.ann.post("/api/objectives/inbox/pause")).json()["phase"] == "paused"
    assert (await site.ann.post("/api/objectives/inbox/fire")).status_code == 202
    assert (await site.olga.get("/api/audit/shop")).json()["runs_read"] == 1


async def test_a_playbook_is_read_and_pinned(serve, shop):
    site = await serve(shop.agent.replace(middleware=[Learning(Signal("resolved"))]))
    await site.start("hi")
    [book] = (await site.olga.get("/api/playbooks")).json()
    assert (book["agent"], book["standing"]["live"], len(book["versions"])) == ("shop", 1, 1)
    assert (await site.olga.post("/api/playbooks/shop/pin")).json()["standing"]["pinned"]
    assert (await site.olga.post("/api/playbooks/shop/rollback")).status_code == 409


async def test_prometheus_gets_the_stores_totals_and_response_times(serve, store):
    site = await serve(store=store)
    for message in ("hi", "refund 5", "refund 500"):
        await site.start(message)
    families = text_string_to_metric_families((await site.olga.get("/metrics")).text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["searoom_runs", "shop", "done"] == 2
    assert values["searoom_steps", "shop", "done"] == 3
    assert values["searoom_pending_requests", "shop", "waiting"] == 1
    assert values["searoom_http_response_seconds_count", "200", "start_run"] == 3


async def test_while_it_drains_it_is_unhealthy_and_starts_nothing(site):
    site.server.drain()
    assert (await site.nobody.get("/health")).status_code == 503
    assert (await site.ann.post("/api/runs", json={"agent": "shop", "message": "hi"})).status_code == 503


AGENT = """
import asyncio, pathlib
from searoom import Agent
from searoom.testing import FunctionModel

async def reply(request):
    while not pathlib.Path(request.messages[0].content).exists():
        await asyncio.sleep(0.01)
    return "finished"

agent = Agent(FunctionModel(reply))
"""


async def test_on_sigterm_runs_finish_and_a_second_signal_leaves_the_rest_to_be_resumed(tmp_path):
    (tmp_path / "app.py").write_text(AGENT)
    command = [
        sys.executable,
        "-m",
        "searoom",
        "serve",
        "app.py:agent",
        "--port=0",
        "--grace=120",
        "--store=x.db",
    ]
    process = await asyncio.create_subprocess_exec(
        *command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        await process.stdout.readline()
        url, secret = re.search(
            r"(http://127.0.0.1:\d+)/#token=(\S+)", (await process.stdout.readline()).decode()
        ).groups()
        async with httpx2.AsyncClient(base_url=url, timeout=60, trust_env=False) as client:
            assert (await client.post("/api/session", json={"token": secret})).json()["operator"]
            stuck = (await client.post("/api/runs", json={"agent": "agent", "message": "never"})).json()
            body = {"agent": "agent", "message": "go", "stream": True}
            async with (
                client.stream("POST", "/api/runs", json=body) as run,
                client.stream("GET", "/api/feed") as feed,
            ):
                process.send_signal(signal.SIGTERM)
                await feed.aread()
                (tmp_path / "go").touch()
                assert b'"status":"done"' in await run.aread()
        assert process.returncode is None
        process.send_signal(signal.SIGTERM)
        assert (await process.communicate())[1] == b""
        assert process.returncode == 0
    finally:
        if process.returncode is None:
            process.kill()
    async with Runtime(tmp_path / "x.db") as rt:
        info = await rt.journal.info(stuck["id"])
        assert (info.status, info.writer) == ("running", "")


def test_tokens_are_made_listed_and_revoked_from_the_command_line(sqlite_url, capsys):
    def tokens(*args):
        with pytest.raises(SystemExit) as stop:
            main(["tokens", *args, "--store", sqlite_url])
        return stop.value.code, capsys.readouterr().out

    secret = tokens("create", "bob", "--role", "finance", "--lasts", "30d")[1].strip()
    [token] = json.loads(listed := tokens("list", "--json")[1])
    assert token["user"]["roles"] == ["finance"] and secret not in listed
    assert tokens("revoke", secret)[0] == 0
    assert tokens("revoke", secret)[0] == 2
    assert tokens("link", "bob")[1].startswith("http://127.0.0.1:8000/#token=")


async def test_the_tour_leaves_finished_runs_a_question_and_an_approval_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = tour.server("memory://")
    rt = server.runtime
    async with server:
        await tour.play(server, days=1)
        assert not service_of(server).keeper.standing_by
        runs = [run.id for run in await rt.runs(limit=None)]
        assert {request.kind for request in await rt.pending(by=tour.GUIDE)} >= {"question", "approval"}
        assert await rt.runs(agent="incidents", status="done")
        assert {"support", "knowledge", "contracts", "projects"} < {run.agent for run in await rt.runs()}
        assert not await rt.runs(status="failed")
        await tour.play(server, days=1)
        assert [run.id for run in await rt.runs(limit=None)] == runs


async def test_standing_by_it_takes_over_no_run(serve, shop):
    site = await serve()
    site.service.keeper.standing_by = True
    await asyncio.sleep(5 * keeper.ROUND)
    run = await site.rt.submit("shop", "hi")
    await asyncio.sleep(5 * keeper.ROUND)
    assert len(await site.rt.events(run.id)) == 1
    site.service.keeper.standing_by = False
    await site.reaches(run.id, "done")


async def test_with_temporal_it_drives_nothing_and_workers_do(serve, shop, sqlite_url):
    address = os.environ.get("SEAROOM_TEST_TEMPORAL")
    needs(address, "needs Temporal: see scripts/services.sh")
    from searoom.workers import Fleet

    queue = f"test-{uuid.uuid4().hex}"
    site = await serve(shop.agent, store=sqlite_url, temporal=address, queue=queue)
    run = await site.start("refund 500", wait=False)
    assert [event.kind for event in await site.rt.events(run["id"])] == ["started"]
    async with (
        Runtime(sqlite_url, [shop.agent]) as rt,
        (await Fleet.connect(rt, address, queue=queue)).working(),
    ):
        [request] = (await site.ended(run["id"]))["pending"]
        await site.bob.post(f"/api/requests/{request['id']}/approve")
        assert (await site.ended(run["id"]))["output"] == "Result: paid 500"
    assert not site.service.driver.tasks
