from tests.server.conftest import frames


async def test_a_run_is_edited_and_approved_by_a_second_user_and_finishes(serve, shop, store):
    site = await serve(store=store)
    run = await site.start("refund 500")
    assert (run["status"], run["pending"][0]["actions"]) == ("waiting", [])
    [request] = (await site.bob.get("/api/requests")).json()
    assert (request["args"], request["rules"]) == ({"amount": 500}, ["large"])
    assert request["parameters"]["properties"]["amount"]["type"] == "integer"

    decided = await site.bob.post(f"/api/requests/{request['id']}/approve", json={"args": {"amount": 200}})
    assert (decided.json()["outcome"], decided.json()["decided_by"]) == ("approve", "bob")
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
