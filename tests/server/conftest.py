import asyncio
import json
from contextlib import AsyncExitStack

import httpx2
import pytest
from fastapi import FastAPI

from searoom import Agent, Ask, Escalate, Policy, User, tool
from searoom.server import Server, keeper
from searoom.server.app import service_of
from searoom.server.listener import listening
from searoom.server.routes import console
from searoom.testing import FunctionModel, call

POLICY = """
rules:
  - {id: small, tools: [refund], allow: args.amount <= 100}
  - id: large
    tools: [refund]
    ask: args.amount > 100 && risk(user.id) != "none"
    approvers: {roles: [finance]}
    reason: Large refunds need finance.
"""
PEOPLE = {"ann": [], "eve": [], "bob": ["finance"], "olga": ["operator"], "local": []}


class Site:
    """A server on a loopback port, with a client for each person."""

    def __init__(self, server, url):
        self.server, self.url, self.rt, self.tokens = server, url, server.runtime, {}
        self.service = service_of(server)

    def described(self):
        """The OpenAPI document, with the console's own routes added."""
        app = FastAPI()
        app.include_router(console.router)
        public, own = self.server.app.openapi(), app.openapi()
        schemas = own["components"]["schemas"] | public["components"]["schemas"]
        components = public["components"] | {"schemas": schemas}
        return public | {"paths": public["paths"] | own["paths"], "components": components}

    async def start(self, message, who="ann", agent="shop", **fields):
        body = {"agent": agent, "message": message, "wait": True} | fields
        response = await getattr(self, who).post("/api/runs", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    async def events(self, run_id, who="ann", **options):
        return frames((await getattr(self, who).get(f"/api/runs/{run_id}/events", **options)).text)

    async def ended(self, run_id, who="ann"):
        return (await self.events(run_id, who))[-1]["data"]

    async def reaches(self, run_id, status):
        async with asyncio.timeout(30):
            while (run := await self.rt.get(run_id)).status != status:
                await asyncio.sleep(0.01)
        return run


def frames(text):
    blocks = [
        dict(line.split(": ", 1) for line in block.split("\n")) for block in text.split("\n\n") if block
    ]
    return [each | {"data": json.loads(each["data"])} for each in blocks if "data" in each]


class Shop:
    """An agent that does what the last message says."""

    def __init__(self, folder):
        self.paid, self.release = [], asyncio.Event()

        @tool(effect="write", undo=lambda amount, result: self.paid.remove(amount))
        def refund(amount: int) -> str:
            """Refund an amount."""
            self.paid.append(amount)
            return f"paid {amount}"

        @tool(effect="read")
        async def slow() -> str:
            """Take a while."""
            await self.release.wait()
            return "at last"

        @tool(effect="write")
        def wire() -> str:
            """Lose the connection."""
            raise ConnectionError("reset")

        @tool(effect="write")
        def close() -> str:
            """Close the account."""
            return "closed"

        (folder / "policy.yaml").write_text(POLICY + "  - {id: wires, tools: [wire], allow: 'true'}\n")
        self.agent = Agent(
            FunctionModel(self.reply),
            name="shop",
            instructions="SECRET-PROMPT",
            tools=[refund, slow, wire, close],
            policy=Policy.load(folder / "policy.yaml", facts={"risk": lambda user: "SECRET-FACT"}),
        )

    def reply(self, request):
        last = request.messages[-1]
        said = [each.content for each in request.messages if each.role == "user"]
        match last.content.split():
            case _ if last.role == "tool":
                return f"Result: {last.content.splitlines()[0]}"
            case ["refund", amount]:
                return call("refund", amount=int(amount))
            case ["slow" | "wire" | "close" as name]:
                return call(name)
            case ["fail"]:
                raise RuntimeError("SECRET-ERROR")
        return f"You said: {' | '.join(said)}"


class Desk:
    """A planner that asks or escalates once, and then answers with the reply."""

    async def plan(self, context):
        from searoom import Answer

        if context.steps:
            return Answer(f"Heard: {context.steps[-1].reply}")
        return Escalate("SECRET-REASON") if context.message == "escalate" else Ask("Which order?")


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
async def serve(shop, monkeypatch):
    monkeypatch.setattr(keeper, "ROUND", 0.02)
    async with AsyncExitStack() as stack:

        async def serve(*agents, store="memory://", **options):
            agents = agents or (shop.agent, Agent(name="desk", planner=Desk()))
            server = Server(agents, store, **{"grace": 0} | options)
            site = Site(server, (await stack.enter_async_context(listening(server))).url)
            for name, roles in [*PEOPLE.items(), ("nobody", None)]:
                headers = {}
                if roles is not None:
                    site.tokens[name] = await server.tokens.create(User(name, roles))
                    headers = {"Authorization": f"Bearer {site.tokens[name]}"}
                client = httpx2.AsyncClient(
                    base_url=site.url, headers=headers, timeout=60, trust_env=False, verify=False
                )
                setattr(site, name, await stack.enter_async_context(client))
            return site

        yield serve


@pytest.fixture
async def site(serve):
    return await serve()
