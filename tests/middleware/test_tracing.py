import asyncio
import json
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode

from searoom import Agent, Runtime, SearoomError, ToolContext, User, tool
from searoom.core.model import ModelReply, Usage
from searoom.middleware import Tracing
from searoom.models import ModelError
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.evals.shop import shop


class Traces(InMemorySpanExporter):
    def __init__(self):
        super().__init__()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self))

    def named(self, name):
        return [each for each in self.get_finished_spans() if each.name == name]

    def ancestry(self, span):
        spans = {each.context.span_id: each for each in self.get_finished_spans()}
        return [*(self.ancestry(spans[span.parent.span_id]) if span.parent else ()), span.name]

    def text(self):
        return "".join(each.to_json() for each in self.get_finished_spans())


@pytest.fixture
def traces():
    return Traces()


def test_children_and_nested_calls_hang_under_their_callers(traces):
    with traces.provider.get_tracer("app").start_as_current_span("request"):
        shop([], middleware=[Tracing(traces.provider)]).run_sync("delegate 1 5")
    [refund] = traces.named("execute_tool refund")
    below = ["request", "invoke_agent shop", "execute_tool delegate", "invoke_agent child"]
    assert traces.ancestry(refund) == [*below, "execute_tool nest", "execute_tool refund"]
    parents = sorted(traces.ancestry(each)[:-1] for each in traces.named("chat function"))
    assert parents == [below[:2], below[:2], below, below]
    assert (refund.attributes["searoom.gate.verdict"], refund.attributes["searoom.gate.rules"]) == (
        "allow",
        ("small",),
    )


async def test_parallel_runs_and_calls_keep_their_own_parents(traces):
    barrier, tracer = asyncio.Barrier(4), traces.provider.get_tracer("app")

    @tool(effect="read")
    async def wait(n: int, ctx: ToolContext) -> None:
        """Wait for the others."""
        await barrier.wait()
        tracer.start_span("own", attributes={"at": f"{ctx.run_id} {ctx.path}"}).end()

    model = ScriptedModel([[call("wait", n=1), call("wait", n=2)], "Done"])
    agent = Agent(model, tools=[wait], middleware=[Tracing(traces.provider)])
    await asyncio.gather(agent.run("a"), agent.run("b"))
    calls = {each.context.span_id: each.attributes for each in traces.named("execute_tool wait")}
    for own in traces.named("own"):
        parent = calls.pop(own.parent.span_id)
        assert own.attributes["at"] == f"{parent['searoom.run.id']} {parent['searoom.call.path']}"
    assert not calls
    assert [each.parent for each in traces.named("invoke_agent agent")] == [None, None]


async def test_attributes_are_those_of_the_conventions(traces):
    model = ScriptedModel([ModelReply("Hi", usage=Usage(10, 5, 4, 2))], name="gemini:flash")
    await Agent(model, instructions="Be kind.", middleware=[Tracing(traces.provider, content=True)]).run(
        "Yo", thread="t"
    )
    [chat] = traces.named("chat flash")
    expected = {
        "provider.name": "gcp.gemini",
        "conversation.id": "t",
        "response.finish_reasons": ("stop",),
        "usage.input_tokens": 10,
        "usage.cache_read.input_tokens": 4,
    }
    assert {name: chat.attributes[f"gen_ai.{name}"] for name in expected} == expected
    assert chat.kind is SpanKind.CLIENT
    assert json.loads(chat.attributes["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [{"type": "text", "content": "Hi"}], "finish_reason": "stop"}
    ]
    await shop([], middleware=[Tracing(traces.provider, content=True)]).run("look 1")
    used = {
        name for each in traces.get_finished_spans() for name in each.attributes if name.startswith("gen_ai")
    }
    assert used <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}


@pytest.mark.parametrize("content", [False, True])
async def test_content_is_left_out_unless_asked_for_even_in_errors(traces, content):
    @tool(effect="read")
    def look(what: str) -> str:
        """Look."""
        raise ValueError("private-error sk-abcdefghijklmnopqrstuvwx")

    def reply(request):
        if request.turn:
            raise ModelError("private-outage")
        return [call("look", what="private-argument"), call("look", private="private-name")]

    middleware = [Tracing(traces.provider, **{"content": True} if content else {})]
    await Agent(FunctionModel(reply), instructions="private-prompt", tools=[look], middleware=middleware).run(
        "private-message"
    )
    for kind in ("error", "outage", "argument", "name", "prompt", "message"):
        assert (f"private-{kind}" in traces.text()) == content
    assert "sk-abc" not in traces.text()
    failed = [each for each in traces.get_finished_spans() if each.status.status_code is StatusCode.ERROR]
    assert sorted(each.attributes["error.type"] for each in failed) == [
        "error",
        "failed",
        "invalid",
        "permanent",
    ]


async def test_waiting_is_no_error_and_a_replay_leaves_no_spans(traces):
    agent = shop([], middleware=[Tracing(traces.provider), Tracing(traces.provider)])
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, "delegate 1 50")
        for name in "ab":
            await runtime.approve(run.pending[0].id, by=User(name, ["finance"]))
        await runtime.resume(run.id)
        spans = traces.get_finished_spans()
        assert await runtime.replay(run.id) is None
    assert traces.get_finished_spans() == spans
    assert all(each.status.is_ok for each in spans)
    assert [each.attributes["searoom.status"] for each in traces.named("invoke_agent shop")] == [
        "waiting",
        "done",
    ]
    first, second = map(traces.ancestry, traces.named("execute_tool refund"))
    assert first == second and len(first) == 5


async def test_an_interrupted_run_ends_its_spans(traces):
    asked = asyncio.Event()
    model = FunctionModel(lambda _: asked.set() or asyncio.Event().wait())
    async with Runtime("memory://") as runtime:
        await runtime.start(Agent(model, middleware=[Tracing(traces.provider)]), "Hi")
        await asked.wait()
    await asyncio.sleep(0)
    assert [each.attributes["error.type"] for each in traces.get_finished_spans()] == [
        "CancelledError",
        "interrupted",
    ]


def test_opentelemetry_is_needed_only_on_use(monkeypatch):
    code = "import sys; from searoom.middleware import Tracing; sys.exit('opentelemetry' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    monkeypatch.setitem(sys.modules, "opentelemetry.trace", None)
    with pytest.raises(SearoomError, match=r"\[otel\]"):
        Tracing()
