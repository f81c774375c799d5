import logging
import re

import httpx2
import pytest
from fastapi import FastAPI

from searoom import Act, Agent, Answer, Call, Policy, SearoomError, User, tool
from searoom.answers import Evaluator, RuleCritic
from searoom.guardrails import Guardrails, PersonalData, Verdict
from searoom.learning import Learning, Signal
from searoom.objectives import Allowance, Objective, On
from searoom.server import Server
from searoom.testing import ScriptedModel

OPEN = {("POST", "/api/session"), ("GET", "/health")}
BODIES = {
    "steer": {"text": "x"},
    "answer": {"text": "x"},
    "settle": {"happened": True},
    "outcomes": {"name": "feedback", "value": 1},
    "events": {"name": "ticket"},
    "runs": {"agent": "shop", "message": "x", "thread": "anns"},
    "completions": {
        "model": "shop",
        "messages": [{"role": "user", "content": "x"}],
        "metadata": {"thread": "anns"},
    },
}


def routes(site, **values):
    """Read from the application, so that a new route is tested without being listed."""
    values |= {"thread": "anns", "agent": "shop", "model": "shop", "name": "inbox"}
    for template, methods in [
        *site.described()["paths"].items(),
        ("/mcp/{agent}", ["post"]),
        ("/openapi.json", ["get"]),
    ]:
        action = "pin" if "playbooks" in template else "pause"
        path = re.sub(r"{(\w+)}", lambda found, action=action: values.get(found[1], action), template)
        for method in methods:
            yield method.upper(), path, template


async def test_every_route_refuses_a_missing_or_wrong_credential_and_another_site(site):
    link = (await site.server.tokens.link(User("ann"), site.url)).partition("=")[2]
    for method, path, _ in routes(site):
        for secret in () if (method, path) in OPEN else (None, "wrong", link):
            headers = {"Authorization": f"Bearer {secret}"} if secret else {}
            assert (await site.nobody.request(method, path, headers=headers)).status_code == 401, path
        for headers in ({"Origin": "https://other.example"}, {"Sec-Fetch-Site": "same-site"}):
            response = await site.olga.request(method, path, headers=headers)
            assert response.json()["error"]["param"] == "Origin", path


async def test_every_route_keeps_another_users_data_from_a_stranger(serve, shop):
    agent = shop.agent.replace(middleware=[Learning(Signal("resolved"))])
    budget = Allowance(runs=1, window="1h")
    inbox = Objective("inbox", "ANNS-GOAL", agent=agent, owner="ann", budget=budget, triggers=[On("ticket")])
    site = await serve(agent, objectives=[inbox])
    await site.start("ANNS-WORDS", thread="anns")
    run = await site.start("close", thread="anns")
    shared = {"/api/me", "/api/agents", "/v1/models", "/v1/models/{model}", "/health", "/openapi.json"}
    lists = {"/api/runs", "/api/threads", "/api/requests", "/api/objectives", "/api/playbooks"}
    elsewhere = {"/api/session", "/api/feed", "/mcp/{agent}"}
    for method, path, template in routes(site, run_id=run["id"], request_id=f"{run['id']}:1"):
        if template in elsewhere:
            continue
        body = BODIES.get(path.rpartition("/")[2]) if method == "POST" else None
        params = {"key": "4", "version": 1} if path.endswith(("/saw", "/contents")) else {}
        response = await site.eve.request(method, path, json=body, params=params)
        if method == "GET" and template in shared | lists:
            assert response.status_code == 200, path
            assert not re.search(f"ANNS|SECRET|{run['id']}", response.text), path
        else:
            assert response.status_code in (403, 404), path
        if method == "GET":
            assert (await site.olga.get(path, params=params)).status_code == 200 or "saw" in path, path
    for path in ("runs", "threads", "feed"):
        assert (await site.eve.get(f"/api/{path}?user=ann")).status_code == 403
    assert (await site.ann.get(f"/api/runs/{run['id']}")).json() == run


async def test_only_those_named_or_operators_decide_and_an_approver_cannot_change_the_run(site):
    large, escalated, doubt = [
        (await site.start(message, agent=agent))["id"]
        for agent, message in [("shop", "refund 500"), ("desk", "escalate"), ("shop", "wire")]
    ]
    keyboards = (await site.rt.run("shop", "close")).id

    async def inbox(client):
        return [each["run_id"] for each in (await client.get("/api/requests")).json() if each["actions"]]

    assert [await inbox(each) for each in (site.ann, site.eve, site.bob)] == [[], [], [large]]
    assert await inbox(site.olga) == [escalated, doubt, keyboards]
    for client, path, body, status in [
        (site.ann, f"requests/{large}:1/approve", None, 403),
        (site.olga, f"requests/{large}:1/approve", None, 403),
        (site.ann, f"requests/{doubt}:1/settle", {"happened": False}, 403),
        (site.eve, f"requests/{doubt}:1/settle", {"happened": False}, 404),
        (site.eve, f"requests/{escalated}:1/answer", {"text": "x"}, 404),
        (site.eve, f"requests/{keyboards}:1/approve", None, 404),
        (site.bob, f"runs/{large}/steer", {"text": "x"}, 403),
        (site.bob, f"runs/{large}/cancel", None, 403),
        (site.ann, f"runs/{large}/undo", None, 403),
    ]:
        assert (await client.post(f"/api/{path}", json=body)).status_code == status, path


async def test_a_user_gets_no_prompt_fact_note_draft_or_held_answer(serve, shop):
    @tool(effect="read")
    def look(query: str) -> str:
        """Look."""
        return "SECRET-RESULT"

    class Noting:
        async def plan(self, context):
            notes = {"_private": "SECRET-NOTE", "plan": "SECRET-PLAN"}
            return [
                Act([Call("look", {"query": "SECRET-ARGUMENT"})], "SECRET-THOUGHT", notes=notes),
                Answer("SECRET-DRAFT", objection="SECRET-OBJECTION", evidence=["SECRET-EVIDENCE"]),
                Answer("fine"),
            ][len(context.steps)]

    held = Guardrails(output=[lambda subject: Verdict("authorise", "SECRET-WHY", roles=["finance"])])
    critic = Evaluator(RuleCritic(forbid={"SECRET": "SECRET-FAULT"}))
    site = await serve(
        shop.agent,
        Agent(name="noting", planner=Noting(), tools=[look]),
        Agent(ScriptedModel(["SECRET-HELD"]), name="held", middleware=[held]),
        Agent(ScriptedModel(["SECRET-DRAFT", "fine"]), name="critic", middleware=[critic]),
    )
    for agent, message in [
        ("shop", "refund 500"),
        ("shop", "fail"),
        ("noting", "x"),
        ("held", "x"),
        ("critic", "x"),
    ]:
        chat = {"model": agent, "messages": [{"role": "user", "content": message}], "stream": True}
        texts = [(await site.ann.post("/v1/chat/completions", json=chat)).text]
        texts += [
            (await site.ann.post("/api/runs", json={"agent": agent, "message": message, "stream": True})).text
        ]
        run = (await site.rt.runs())[0].id
        for path in (
            f"runs/{run}",
            f"runs/{run}/timeline",
            f"runs/{run}/events",
            f"runs/{run}/saw?key=3",
            f"threads/{run}",
            "agents",
            "requests",
        ):
            texts.append((await site.ann.get(f"/api/{path}")).text)
        assert not [text for text in texts if "SECRET" in text]
        assert "SECRET" in (await site.olga.get(f"/api/runs/{run}/timeline")).text
    inbox = (await site.bob.get("/api/requests")).text
    assert "SECRET-HELD" in inbox and "SECRET-FACT" not in inbox


async def test_only_whoever_decides_sees_what_a_placeholder_stands_for(serve):
    @tool(effect="write")
    def send(to: str) -> str:
        """Send."""
        return "sent"

    policy = Policy([{"id": "mail", "tools": ["send"], "ask": "true", "approvers": {"roles": ["finance"]}}])
    model, hiding = ScriptedModel([Call("send", {"to": "[EMAIL_1]"})]), Guardrails(redact=[PersonalData()])
    site = await serve(Agent(model, name="shop", tools=[send], policy=policy, middleware=[hiding]))
    await site.start("Write to ann@example.com")
    assert (await site.bob.get("/api/requests")).json()[0]["args"] == {"to": "ann@example.com"}
    assert (await site.olga.get("/api/requests")).json()[0]["args"] == {"to": "[EMAIL_1]"}


async def test_a_link_works_once_and_its_cookie_is_kept_from_scripts_and_other_sites(serve, store, caplog):
    caplog.set_level(logging.DEBUG)
    site = await serve(store=store)
    address, _, secret = (await site.server.tokens.link(User("ann"), site.url)).partition("#token=")
    assert address == site.url + "/"
    response = await site.nobody.post("/api/session", json={"token": secret})
    assert {"httponly", "samesite=strict"} <= set(response.headers["set-cookie"].lower().split("; "))
    assert (await site.nobody.get("/api/me", headers={"Origin": site.url})).json()["id"] == "ann"
    assert (await site.nobody.post("/api/session", json={"token": secret})).status_code == 401

    cookie = {"Cookie": response.headers["set-cookie"].partition(";")[0]}
    await site.nobody.delete("/api/session")
    assert (await site.nobody.get("/api/me", headers=cookie)).status_code == 401
    assert not [each for each in caplog.records if secret in each.getMessage()]


async def test_a_token_is_stored_as_a_hash_and_ends_with_its_sessions_when_revoked(serve, store):
    site = await serve(store=store)
    tokens, secret = site.server.tokens, site.tokens["bob"]
    assert secret[-20:] not in repr(await site.rt.journal.db.execute("SELECT * FROM tokens"))
    assert (await site.nobody.post("/api/session", json={"token": f" {secret}\r\n"})).json()["roles"] == [
        "finance"
    ]
    await tokens.revoke((await tokens.find(secret)).id)
    assert [(await each.get("/api/me")).status_code for each in (site.bob, site.nobody, site.ann)] == [
        401,
        401,
        200,
    ]
    assert await tokens.find(await tokens.create(User("bob"), lasts=1e-9)) is None
    with pytest.raises(SearoomError, match="no token"):
        await tokens.revoke("")


async def test_a_foreign_host_is_refused_and_responses_cannot_be_framed_or_sniffed(serve):
    site = await serve(hosts=["*.shop.example"])
    for host, status in [
        ("other.example", 421),
        ("localhost.other.example", 421),
        ("[", 421),
        ("A.Shop.example:80", 200),
        ("localhost:1", 200),
    ]:
        response = await site.ann.get("/api/me", headers={"Host": host})
        assert response.status_code == status, host
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        assert response.headers["x-content-type-options"] == "nosniff"
    assert (await site.nobody.get("/console/%2e%2e/app.py")).status_code == 404


async def test_size_and_rate_are_limited(serve):
    site = await serve(max_body=1000, rate=3)

    async def endless():
        for _ in range(20):
            yield b" " * 100

    for content in (b" " * 1001, endless()):
        response = await site.ann.post(
            "/api/runs", content=content, headers={"Content-Type": "application/json"}
        )
        assert response.status_code == 413
    for client, usual in ((site.eve, 200), (site.nobody, 401)):
        responses = [await client.get("/api/me") for _ in range(4)]
        assert [each.status_code for each in responses] == [usual] * 3 + [429]
        assert int(responses[-1].headers["retry-after"]) > 0
    assert [(await site.bob.get("/api/me")).status_code, (await site.nobody.get("/health")).status_code] == [
        200,
        200,
    ]


async def test_it_mounts_in_an_application_that_has_its_own_sign_in(shop):
    def auth(request):
        return User(name) if (name := request.headers.get("x-user")) else None

    server = Server([shop.agent], auth=auth)
    app = FastAPI(lifespan=server.lifespan)
    app.mount("/agents", server.app)
    async with (
        app.router.lifespan_context(app),
        httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://localhost/agents") as client,
    ):
        body = {"agent": "shop", "message": "hi", "wait": True}
        run = (await client.post("/api/runs", json=body, headers={"X-User": "ann"})).json()
        assert (run["user"], run["output"]) == ("ann", "You said: hi")
        assert (await client.get("/api/me", headers={"X-User": "local"})).status_code == 403
        token = await server.tokens.create(User("ann"))
        assert (await client.get("/api/me", headers={"Authorization": f"Bearer {token}"})).status_code == 401
        assert (await client.post("/api/session", json={"token": token})).status_code == 401
        assert (await client.get("/health")).status_code == 200
        assert "<html" in (await client.get("http://localhost/agents", follow_redirects=True)).text
