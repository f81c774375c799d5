"""An adapter, a scripted server on loopback, and an agent with a tool that records its calls."""

import json

import pytest

from benchmarks.faults.protocols import Turn, exchanges
from benchmarks.faults.server import Http, Server, error
from searoom import Agent, Runtime, tool
from searoom.events import Delta, Remarked
from searoom.middleware import Retry
from searoom.models import resolve

ADAPTERS = ("openai-chat", "openai", "anthropic")
KEY = "plain-words-as-a-key"
DONE = Turn("Done.")
plain_only = pytest.mark.parametrize("streaming", [False], ids=["plain"])
"""For a test of how history is written, which is the same in both modes."""


def pays(*amounts, **more):
    return Turn(calls=[(f"c{n}", "pay", json.dumps({"amount": n})) for n in amounts], **more)


class Rig(Server):
    def __init__(self, prefix, streaming=False):
        super().__init__(self._next)
        self.prefix, self.streaming = prefix, streaming
        self.script, self.requests, self.paid, self.deltas = [], [], [], []

        @tool(effect="write")
        def pay(amount: int = 1) -> str:
            """Pay an amount."""
            self.paid.append(amount)
            return f"paid {amount}"

        self.pay = pay

    def _next(self, request):
        """Like real providers, it refuses a history whose calls and results do not pair up."""
        self.requests.append(request)
        calls, results = exchanges(request.body)
        ids = [call[0] for call in calls]
        if ids != [result[0] for result in results] or len(set(ids)) < len(ids) or not all(ids):
            return Http(400, error("Calls and results do not pair up", "invalid_request_error"))
        reply = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        return reply(request) if callable(reply) else reply

    def model(self, name="m", **options):
        if not self.prefix.startswith("bridge"):
            return resolve(f"{self.prefix}:{name}", base_url=self.url, api_key=KEY, **options)
        if self.prefix == "bridge-anthropic":
            from anthropic import AsyncAnthropic
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            self.client = AsyncAnthropic(base_url=self.url[:-3], api_key=KEY, max_retries=0, timeout=60)
            return resolve(
                AnthropicModel(name, provider=AnthropicProvider(anthropic_client=self.client)), **options
            )
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        self.client = AsyncOpenAI(base_url=self.url, api_key=KEY, max_retries=0)
        return resolve(OpenAIChatModel(name, provider=OpenAIProvider(openai_client=self.client)), **options)

    def agent(self, model=None, middleware=(), **options):
        options.setdefault("tools", [self.pay])
        return Agent(model or self.model(), middleware=[Retry(3, first_wait=0), *middleware], **options)

    async def run(self, *script, agent=None, store="memory://", message="Pay.", **options):
        """Plays the script, whose last item repeats. Every run must also replay."""
        self.script = list(script)
        agent = agent or self.agent()
        async with Runtime(store, [agent]) as runtime:
            if self.streaming:
                items = [item async for item in runtime.stream(agent, message, **options)]
                self.deltas = [item for item in items if isinstance(item, Delta)]
                run = await runtime.get(items[-1].run_id)
            else:
                run = await runtime.run(agent, message, **options)
            self.events = await runtime.events(run.id)
            if run.status == "done":
                assert await runtime.replay(run.id) is None
        assert KEY not in repr(self.events)
        return run

    @property
    def sent(self):
        return self.requests[-1].body

    @property
    def calls(self):
        return exchanges(self.sent)[0]

    @property
    def results(self):
        return [content for _, content in exchanges(self.sent)[1]]

    @property
    def remarks(self):
        return [event for event in self.events if isinstance(event, Remarked)]

    @property
    def shown(self):
        """The text that a consumer of the stream is left with."""
        text = ""
        for delta in self.deltas:
            text = "" if delta.drop else text + delta.text
        return text
