"""What a stream, an edit, a token or another program's run cannot get from the server."""

import asyncio
import math
from contextlib import AsyncExitStack

import pytest

from searoom import Agent, Call, Policy, Runtime, SearoomError, User, tool
from searoom.evals import Case, evaluate
from searoom.guardrails import Guardrails, PersonalData
from searoom.server import door, sse
from searoom.testing import ScriptedModel
from tests.server.conftest import frames


@pytest.mark.parametrize("feed", [False, True])
async def test_a_user_has_only_so_many_streams_and_gets_one_back_by_leaving(serve, monkeypatch, feed):
    monkeypatch.setattr(door, "FEEDS", 2)
    monkeypatch.setattr(door.Door, "_spend", lambda self, caller: None)
    site = await serve(rate=100 if feed else 2)
    run = await site.start("slow", wait=False)
    path = "/api/feed" if feed else f"/api/runs/{run['id']}/events"

    async def status(client):
        async with client.stream("GET", path) as response:
            return response.status_code

    async with AsyncExitStack() as stack, asyncio.timeout(30):
        held = [await stack.enter_async_context(site.ann.stream("GET", path)) for _ in "12"]
        assert [each.status_code for each in held] == [200, 200]
        assert [await status(site.ann), await status(site.olga)] == [429, 200]
        await held[0].aclose()
        while await status(site.ann) != 200:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("why", ["unauthorized", "service_unavailable"])
async def test_following_ends_with_its_credential_and_keeps_no_server_up(serve, shop, monkeypatch, why):
    monkeypatch.setattr(sse, "RECHECK", 0.01)
    site = await serve()
    async with Runtime(site.rt.journal) as other:
        run = await other.start(shop.agent.replace(name="another"), "slow", user=User("ann"))
        async with site.ann.stream("GET", f"/api/runs/{run.id}/events") as response:
            if why == "unauthorized":
                await site.server.tokens.revoke((await site.server.tokens.find(site.tokens["ann"])).id)
            else:
                site.server.drain()
            last = frames((await response.aread()).decode())[-1]
    assert (last["event"], last["data"]["error"]["type"]) == ("error", why)


async def test_an_edit_cannot_read_the_rest_of_a_users_vault(serve):
    @tool(effect="write")
    def send(to: str, note: str = "") -> str:
        """Send."""
        return "sent"

    rule = {"id": "mail", "tools": ["send"], "ask": "true", "approvers": {"roles": ["finance"], "quorum": 2}}
    model, hiding = ScriptedModel([Call("send", {"to": "[EMAIL_1]"})]), Guardrails(redact=[PersonalData()])
    site = await serve(Agent(model, name="shop", tools=[send], policy=Policy([rule]), middleware=[hiding]))
    run = await site.start("Write to ann@example.com, and never to private@example.com")
    approve = f"/api/requests/{run['id']}:1/approve"
    refused = await site.bob.post(approve, json={"args": {"note": "[EMAIL_2]"}})
    await site.ended(run["id"])
    assert "private@" not in (await site.bob.get("/api/requests")).text
    assert (refused.status_code, refused.json()["error"]["param"]) == (422, "args")
    assert (await site.bob.post(approve, json={"args": {"note": "For [EMAIL_1]"}})).status_code == 200


async def test_an_edit_is_not_blamed_when_the_request_takes_none(site):
    doubt, closed = [(await site.start(message))["id"] for message in ("wire", "refund 500")]
    await site.bob.post(f"/api/requests/{closed}:1/reject")
    for client, run in ((site.olga, doubt), (site.bob, closed)):
        response = await client.post(f"/api/requests/{run}:1/approve", json={"args": {"amount": "lots"}})
        assert response.status_code == 409


async def test_it_never_drives_an_evals_trial_with_the_real_dependencies(serve, shop, sqlite_url):
    cases = [Case("fail"), Case("refund 5")]
    report = await evaluate(shop.agent, cases, writes=True, store=sqlite_url)
    failed, done = (trial.runs[0] for trial in report.trials)
    async with Runtime(sqlite_url) as rt:  # As an eval that was killed leaves them.
        await rt.submit(shop.agent, "refund 6", run_id="cut", labels=done.labels)
        for run_id in ("asked", "decided"):
            await rt.run(shop.agent, "refund 500", run_id=run_id, labels=done.labels)
        await rt.approve("decided:1", by=User("bob", ["finance"]))
        await rt.run(shop.agent, "refund 700", run_id="real")
        await rt.approve("real:1", by=User("bob", ["finance"]))
    site = await serve(store=sqlite_url)
    await site.reaches("real", "done")
    for client, path in [
        (site.olga, f"runs/{failed.id}/resume"),
        (site.olga, f"runs/{done.id}/undo"),
        (site.bob, "requests/asked:1/approve"),
    ]:
        assert (await client.post(f"/api/{path}")).status_code == 409, path
    assert shop.paid == [5, 700]
    assert (await site.olga.post("/api/runs/cut/cancel")).json()["status"] == "cancelled"


async def test_it_records_a_decision_on_a_run_with_its_own_deps_and_leaves_it(serve, shop, sqlite_url):
    async with Runtime(sqlite_url) as rt:
        await rt.run(shop.agent, "refund 500", run_id="own", deps="tenant")
        site = await serve(store=sqlite_url)
        assert (await site.bob.post("/api/requests/own:1/approve")).status_code == 200
        await rt.run(shop.agent, "fail", run_id="failed", deps="tenant")
        assert "deps of its own" in (await site.olga.post("/api/runs/failed/resume")).text
        assert shop.paid == []
        assert ((await rt.resume("own", deps="tenant")).status, shop.paid) == ("done", [500])


async def test_a_token_cannot_end_at_a_time_that_has_no_date(site):
    for seconds in (0, -1, 1e30, math.inf, math.nan):
        with pytest.raises(SearoomError, match='"lasts" must'):
            await site.server.tokens.create(User("ann"), lasts=seconds)


async def test_the_same_words_about_another_picture_are_another_request(site, shop):
    def post(picture, **headers):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}}
        messages = [{"role": "user", "content": [{"type": "text", "text": "slow"}, image]}]
        chat = {"model": "shop", "messages": messages, "stream": True}
        return site.ann.stream("POST", "/v1/chat/completions", json=chat, headers=headers)

    key, retry = {"Idempotency-Key": "k"}, {"X-Stainless-Retry-Count": "1"}
    for picture, headers, status, runs in [
        ("AAAA", key, 200, 1),
        ("AAAA", retry, 200, 1),
        ("BBBB", key, 409, 1),
        ("BBBB", retry, 200, 2),
    ]:
        async with post(picture, **headers) as response:
            assert (response.status_code, len(await site.rt.runs())) == (status, runs)
