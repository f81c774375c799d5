import asyncio
import json

import pytest

from searoom import Agent, ToolContext, tool
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.server.conftest import frames

JSON = {"Content-Type": "application/json"}


async def test_a_run_is_edited_and_approved_by_a_second_user_and_finishes(serve, shop, store):
    site = await serve(store=store)
    run = await site.start("refund 500")
    assert (run["status"], run["pending"][0]["actions"]) == ("waiting", [])
    [request] = (await site.bob.get("/api/requests")).json()
    assert (request["args"], request["rules"]) == ({"amount": 500}, ["large"])
    assert request["parameters"]["properties"]["amount"]["type"] == "integer"

    decided = await site.bob.post(f"/api/requests/{request['id']}/approve", json={"args": {"amount": 200}})
    assert decided.json()["resolution"] == {"action": "approve", "by": "bob", "text": ""}
    assert (await site.ended(run["id"]))["output"] == "Result: paid 200"
    assert shop.paid == [200]
    assert await site.rt.replay(run["id"]) is None

    step = (await site.olga.get(f"/api/runs/{run['id']}/timeline")).json()["entries"][0]
    [made] = step["calls"]
    assert (made["proposed"], made["args"], made["result"]) == ({"amount": 500}, {"amount": 200}, "paid 200")
    assert (made["verdict"]["rules"], made["verdict"]["approved_by"]) == (["large"], ["bob"])
    assert list(made["verdict"]["facts"].values()) == ["SECRET-FACT"]
    assert made["requests"][0]["id"] == request["id"]


async def test_a_stream_has_each_event_once_then_text_then_the_run(site):
    response = await site.ann.post("/api/runs", json={"agent": "shop", "message": "refund 5", "stream": True})
    *events, end = frames(response.text)
    assert [int(each["id"]) for each in events if "id" in each] == list(range(1, end["data"]["seq"] + 1))
    assert "".join(each["data"]["text"] for each in events if each["event"] == "delta") == "Result: paid 5"
    assert (end["event"], end["data"]["status"], end["data"]["output"]) == ("end", "done", "Result: paid 5")


async def test_a_thread_is_a_conversation_and_the_model_saw_all_of_it(site):
    await site.start("one", thread="a/b")
    second = await site.start("two", thread="a/b")
    thread = (await site.ann.get("/api/threads/a%2Fb")).json()
    assert [turn["text"] for turn in thread["turns"]] == [
        "one",
        "You said: one",
        "two",
        "You said: one | two",
    ]
    assert [each["id"] for each in (await site.ann.get("/api/threads")).json()["threads"]] == [second["id"]]

    [step] = (await site.olga.get(f"/api/runs/{second['id']}/timeline")).json()["entries"]
    saw = await site.olga.get(f"/api/runs/{second['id']}/saw", params={"key": step["replies"][0]["key"]})
    assert "SECRET-PROMPT" in saw.json()["system"]
    assert [message["content"] for message in saw.json()["messages"]] == ["one", "You said: one", "two"]


async def test_the_feed_sends_changes_until_its_token_is_revoked(site):
    async with site.bob.stream("GET", "/api/feed") as response:
        chunks, text = response.aiter_text(), ""
        while "event: requests" not in text:
            text += await anext(chunks)
        await site.start("refund 500")
        await site.start("bob's own", "bob")
        while "Large refunds" not in text or "bob's own" not in text:
            text += await anext(chunks)
        await site.server.tokens.revoke((await site.server.tokens.find(site.tokens["bob"])).id)
        async for chunk in chunks:
            text += chunk
    assert "refund 500" not in text


async def test_a_dropped_client_ends_no_run_and_resumes_from_its_last_event(serve, shop, store):
    site = await serve(store=store)
    body = {"agent": "shop", "message": "slow", "stream": True}
    async with site.ann.stream("POST", "/api/runs", json=body) as response:
        before = frames(await anext(response.aiter_text()))
    run_id, last = before[0]["data"]["run_id"], before[-1]["id"]
    async with site.ann.stream(
        "GET", f"/api/runs/{run_id}/events", headers={"Last-Event-ID": last}
    ) as response:
        shop.release.set()
        *after, end = frames((await response.aread()).decode())
    numbers = [int(each["id"]) for each in before + after if "id" in each]
    assert numbers == [event.seq for event in await site.rt.events(run_id)]
    assert end["data"]["output"] == "Result: at last"
    # This is what tells a browser to stop coming back.
    again = await site.ann.get(f"/api/runs/{run_id}/events", headers={"Last-Event-ID": end["id"]})
    assert again.status_code == 204


async def test_a_key_starts_one_run_for_each_user(serve, shop, store):
    site = await serve(store=store)

    def start(client, message="refund 5"):
        body = {"agent": "shop", "message": message, "wait": True}
        return client.post("/api/runs", json=body, headers={"Idempotency-Key": "once"})

    runs = [each.json() for each in await asyncio.gather(*(start(site.ann) for _ in range(4)))]
    assert {(run["id"], run["status"]) for run in runs} == {(runs[0]["id"], "done")}
    assert shop.paid == [5]
    assert (await start(site.ann, "refund 6")).status_code == 409
    assert (await start(site.eve)).json()["id"] != runs[0]["id"]


async def test_runs_are_searched_filtered_and_paged(serve, store):
    site = await serve(store=store)
    for who, message in [("ann", "100% wool"), ("ann", "refund 500"), ("eve", "Wool socks")]:
        await site.start(message, who)

    async def listed(client=site.olga, **params):
        return [run["message"] for run in (await client.get("/api/runs", params=params)).json()["runs"]]

    assert await listed(text="WOOL") == ["Wool socks", "100% wool"]
    assert await listed(text="%") == ["100% wool"]
    assert await listed(status="waiting") == ["refund 500"]
    assert await listed(user="eve") == await listed(site.eve) == ["Wool socks"]
    assert await listed(agent="desk") == []
    assert await listed(before=(await site.olga.get("/api/runs?limit=2")).json()["next"]) == ["100% wool"]


async def test_a_run_is_steered_cancelled_undone_and_scored(site, shop):
    waiting = await site.start("refund 500")
    await site.ann.post(f"/api/runs/{waiting['id']}/steer", json={"text": "hurry"})
    await site.bob.post(f"/api/requests/{waiting['id']}:1/approve")
    assert (await site.ended(waiting["id"]))["output"] == "You said: refund 500 | hurry"

    undone = (await site.olga.post(f"/api/runs/{waiting['id']}/undo")).json()
    assert undone["undoes"] == waiting["id"]
    await site.bob.post(f"/api/requests/{undone['id']}:1/approve")
    assert (await site.ended(undone["id"], "olga"))["status"] == "done"
    assert shop.paid == []

    slow = await site.start("slow", wait=False)
    assert (await site.ann.post(f"/api/runs/{slow['id']}/cancel")).json()["status"] == "cancelled"

    outcomes = f"/api/runs/{waiting['id']}/outcomes"
    assert (await site.ann.post(outcomes, json={"name": "resolved", "value": 1})).status_code == 403
    assert (await site.ann.post(outcomes, json={"name": "feedback", "value": 99})).status_code == 422
    await site.ann.post(outcomes, json={"name": "feedback", "value": True})
    scored = await site.olga.post(outcomes, json={"name": "resolved", "value": 0.5})
    assert scored.json()["outcomes"] == {"feedback": 1, "resolved": 0.5}


async def test_a_call_in_doubt_is_settled_a_rejection_goes_back_and_a_failure_is_retried(serve, shop):
    replies = iter([None, "well again"])
    site = await serve(shop.agent, Agent(FunctionModel(lambda _: next(replies) or 1 / 0), name="flaky"))
    run = await site.start("wire")
    await site.olga.post(f"/api/requests/{run['id']}:1/settle", json={"happened": True, "result": "sent"})
    assert (await site.ended(run["id"]))["output"] == "Result: sent"

    run = await site.start("close")
    await site.ann.post(f"/api/requests/{run['id']}:1/reject", json={"reason": "a slip"})
    assert "a slip" in (await site.ended(run["id"]))["output"]
    assert (await site.ann.post(f"/api/requests/{run['id']}:1/approve")).status_code == 409

    run = await site.start("hi", agent="flaky")
    assert run["status"] == "failed"
    await site.ann.post(f"/api/runs/{run['id']}/resume")
    assert (await site.ended(run["id"]))["output"] == "well again"


async def test_a_childs_steps_and_requests_have_their_own_timeline_for_operators(serve, shop):
    @tool(effect="read", uses=[shop.agent])
    async def delegate(ctx: ToolContext) -> str:
        """Hand over."""
        return await ctx.run(shop.agent, "refund 500")

    site = await serve(Agent(ScriptedModel([call("delegate"), "over"]), name="boss", tools=[delegate]))
    run = await site.start("go", agent="boss")
    [step] = (await site.olga.get(f"/api/runs/{run['id']}/timeline")).json()["entries"]
    child = step["calls"][0]["nested"][0]["child"]
    [step] = (await site.olga.get(f"/api/runs/{child}/timeline")).json()["entries"]
    assert step["calls"][0]["requests"][0]["id"] == run["pending"][0]["id"]
    assert (await site.ann.get(f"/api/runs/{child}/timeline")).status_code == 404
    assert (await site.ann.post("/api/runs", json={"agent": "shop", "message": "hi"})).status_code == 404


async def test_bad_input_gets_a_4xx_that_names_the_field(serve, store):
    site = await serve(store=store)
    run = (await site.start("refund 500"))["id"]
    start, deep = {"agent": "shop", "message": "hi"}, json.loads("[" * 200 + "]" * 200)
    for path, body, param in [
        ("runs", {"agent": "shop"}, "message"),
        ("runs", start | {"message": " \n"}, "message"),
        ("runs", start | {"agent": "shp"}, "agent"),
        ("runs", start | {"thread": "a\0b"}, "thread"),
        ("runs", start | {"thread": "a~call"}, "thread"),
        ("runs", start | {"thread": "inbox.ticket.1"}, "thread"),
        ("runs", start | {"user": "olga"}, "user"),
        ("runs", start | {"labels": {"cli": {"agent": "x.py"}}}, "labels"),
        ("runs", start | {"labels": {"objective": {}}}, "labels"),
        ("runs", start | {"labels": {"eval": {}}}, "labels"),
        ("runs", start | {"labels": {"a": deep}}, "labels"),
        ("runs", start | {"media": [{"mime": "image/png", "data": "é"}]}, "media.0.data"),
        (f"requests/{run}:1/approve", {"by": "carol"}, "by"),
        (f"requests/{run}:1/approve", {"args": {"amount": float("nan")}}, "args"),
        (f"requests/{run}:1/approve", {"args": {"amount": "lots"}}, "args"),
        (f"requests/{run}:1/settle", {"happened": "no"}, "happened"),
        (f"requests/{run}:9/approve", {}, "request_id"),
    ]:
        response = await site.bob.post(f"/api/{path}", content=json.dumps(body), headers=JSON)
        assert (response.status_code // 100, response.json()["error"]["param"]) == (4, param), body
    for query, param in [
        ("limit=0", "limit"),
        ("status=asleep", "status"),
        ("text=%00", "text"),
        ("q=x", "q"),
    ]:
        assert (await site.bob.get(f"/api/runs?{query}")).json()["error"]["param"] == param
    for text in ("{", "[" * 100_000, b"\xff\xfe\xfd", '{"\\ud800": 1}'):
        assert (await site.bob.post("/api/runs", content=text, headers=JSON)).status_code in (400, 422)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_body_saved_another_way_reads_the_same(site, encoding):
    body = json.dumps({"agent": "shop", "message": "é\0\u2028\n\nid: 9", "stream": True}, ensure_ascii=False)
    response = await site.ann.post("/api/runs", content=body.encode(encoding), headers=JSON)
    assert frames(response.text)[-1]["data"]["output"] == "You said: é\0\u2028\n\nid: 9"
