"""Each adapter against the real local server, on each protocol that it speaks."""

import os

import pytest
from pydantic import BaseModel

from searoom import Agent, Budget, Runtime, tool
from searoom.events import Delta
from searoom.models import Message, ModelRequest, resolve
from searoom.planners import ModelPlanner

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]
URL = os.environ.get("SEAROOM_TEST_OLLAMA", "http://127.0.0.1:11434/v1")
SETTINGS = {"max_tokens": 48, "temperature": 0}


@pytest.fixture(params=["ollama", "openai", "anthropic"])
def model(request):
    return resolve(f"{request.param}:smol", base_url=URL, settings=SETTINGS)


@tool(effect="read")
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return "Sunny"


class City(BaseModel):
    city: str


@pytest.mark.parametrize("streaming", [False, True], ids=["plain", "streaming"])
async def test_a_call_is_made_and_its_result_is_accepted(model, streaming):
    agent = Agent(model, tools=[get_weather], budget=Budget(steps=2))
    async with Runtime("memory://") as runtime:
        if streaming:
            async for _ in runtime.stream(agent, "What is the weather in Paris?", run_id="r"):
                pass
        else:
            await runtime.run(agent, "What is the weather in Paris?", run_id="r")
        run, events = await runtime.get("r"), await runtime.events("r")
    # What so small a model says after a result is not the adapter's affair.
    assert run.usage.model_calls == 2, run.error
    assert run.usage.input_tokens > run.usage.output_tokens > 0
    assert next(event.value for event in events if event.kind == "returned") == "Sunny"
    assert not [event for event in events if event.kind == "remarked"]


async def test_text_streams_and_a_token_limit_is_reported(model):
    deltas: list[Delta] = []
    asked = [Message("user", "Write a long story.")]
    reply = await model.reply(ModelRequest(model, asked, settings={"max_tokens": 16}, on_delta=deltas.append))
    assert "".join(delta.text for delta in deltas) == reply.text
    assert sum(bool(delta.text) for delta in deltas) > 3
    assert reply.finish == "length"


async def test_typed_output(model):
    run = await Agent(model, output=City, budget=Budget(steps=2)).run("What is the capital of France?")
    assert run.output == City(city="Paris"), run.error


async def test_schema_mode():
    planner = ModelPlanner(mode="schema", ask=False, escalate=False)
    model = resolve("ollama:smol", base_url=URL, settings=SETTINGS)
    agent = Agent(model, tools=[get_weather], planner=planner, budget=Budget(steps=2))
    run = await agent.run("What is the weather in Paris?")
    assert run.usage.model_calls == 2, run.error
    assert 'get_weather(city="Paris")' in run.explain()
