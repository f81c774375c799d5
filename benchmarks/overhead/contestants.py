"""The same agent in each framework: a fake model calls one read tool `steps` times, then answers.

Each is set up as its documentation shows, with its step limit lifted and its telemetry off. Searoom runs
with every default. A builder returns an async function that does one run and returns the answer.
"""

import itertools
import uuid

RESULT = "0123456789" * 20
ANSWER = "done"
calls = 0


def lookup_tool(plain):
    def lookup(key: str) -> str:
        """Look a record up."""
        global calls
        calls += 1
        return RESULT

    async def lookup_async(key: str) -> str:
        """Look a record up."""
        return lookup(key)

    lookup_async.__name__ = "lookup"
    return lookup if plain else lookup_async


def turns(steps):
    """For each model call, the next key to look up, or `None` when it is time to answer."""
    return itertools.cycle([*map(str, range(steps)), None])


async def searoom(steps, plain, path):
    from searoom import Agent, Budget, tool
    from searoom.testing import FunctionModel, call

    keys = turns(steps)
    model = FunctionModel(lambda request: ANSWER if (key := next(keys)) is None else call("lookup", key=key))
    agent = Agent(model, tools=[tool(lookup_tool(plain), effect="read")], budget=Budget(steps=None))
    if path is None:
        return lambda: _field(agent.run("go"), "output")
    from searoom import Runtime

    runtime = await Runtime(path).__aenter__()
    return lambda: _field(runtime.run(agent, "go"), "output")


async def agno(steps, plain, path):
    from agno.agent import Agent
    from agno.models.base import Model
    from agno.models.response import ModelResponse

    keys = turns(steps)

    class Fake(Model):
        async def ainvoke(self, *args, **kwargs):
            if (key := next(keys)) is None:
                return ModelResponse(role="assistant", content=ANSWER)
            function = {"name": "lookup", "arguments": f'{{"key": "{key}"}}'}
            return ModelResponse(
                role="assistant", tool_calls=[{"id": f"c{key}", "type": "function", "function": function}]
            )

        invoke = invoke_stream = ainvoke_stream = None
        _parse_provider_response = _parse_provider_response_delta = None

    agent = Agent(model=Fake(id="fake"), tools=[lookup_tool(plain)], telemetry=False)
    return lambda: _field(agent.arun("go"), "content")


async def langchain(steps, plain, path, deep=False):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    keys = turns(steps)

    class Fake(BaseChatModel):
        _llm_type = property(lambda self: "fake")

        def bind_tools(self, tools, **kwargs):
            return self

        def _generate(self, *args, **kwargs):
            key = next(keys)
            made = [] if key is None else [{"name": "lookup", "args": {"key": key}, "id": f"c{key}"}]
            message = AIMessage("" if made else ANSWER, tool_calls=made)
            return ChatResult(generations=[ChatGeneration(message=message)])

        async def _agenerate(self, *args, **kwargs):
            return self._generate()

    saver = None
    if path:
        import aiosqlite
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        saver = AsyncSqliteSaver(await aiosqlite.connect(path))
    if deep:
        from deepagents import create_deep_agent as create
    else:
        from langchain.agents import create_agent as create
    agent = create(Fake(), tools=[lookup_tool(plain)], checkpointer=saver)

    async def run():
        config = {"recursion_limit": 10 * steps + 20, "configurable": {"thread_id": uuid.uuid4().hex}}
        state = await agent.ainvoke({"messages": [{"role": "user", "content": "go"}]}, config)
        return state["messages"][-1].content

    return run


async def deep_agents(steps, plain, path):
    return await langchain(steps, plain, path, deep=True)


async def openai_agents(steps, plain, path):
    from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    set_tracing_disabled(True)
    keys = turns(steps)

    class Fake(Model):
        async def get_response(self, *args, **kwargs):
            if (key := next(keys)) is None:
                text = ResponseOutputText(type="output_text", text=ANSWER, annotations=[])
                item = ResponseOutputMessage(
                    id="m", type="message", role="assistant", status="completed", content=[text]
                )
            else:
                item = ResponseFunctionToolCall(
                    type="function_call", call_id=f"c{key}", name="lookup", arguments=f'{{"key": "{key}"}}'
                )
            return ModelResponse([item], Usage(), None)

        stream_response = None

    agent = Agent("agent", model=Fake(), tools=[function_tool(lookup_tool(plain))])
    return lambda: _field(Runner.run(agent, "go", max_turns=steps + 1), "final_output")


async def pydantic_ai(steps, plain, path):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, UsageLimits
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.usage import RequestUsage

    keys = turns(steps)

    async def reply(messages, info):
        key = next(keys)
        part = TextPart(ANSWER) if key is None else ToolCallPart("lookup", {"key": key}, f"c{key}")
        # With usage given, the fake model does not walk the whole history to estimate it.
        return ModelResponse([part], usage=RequestUsage(input_tokens=1, output_tokens=1))

    agent = Agent(FunctionModel(reply), tools=[lookup_tool(plain)])
    return lambda: _field(agent.run("go", usage_limits=UsageLimits(request_limit=None)), "output")


async def _field(run, name):
    return getattr(await run, name)


IMPORTS = {
    "searoom": "from searoom import Agent",
    "agno": "from agno.agent import Agent",
    "langchain": "from langchain.agents import create_agent",
    "openai_agents": "from agents import Agent",
    "pydantic_ai": "from pydantic_ai import Agent",
    "deep_agents": "from deepagents import create_deep_agent",
}
WITH_SQLITE = ("searoom", "langchain")
