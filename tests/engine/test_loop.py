import asyncio
import dataclasses
import subprocess
import sys
import threading

import pytest
from pydantic import BaseModel

from searoom import (
    Act,
    Agent,
    Answer,
    Ask,
    Budget,
    Escalate,
    NoPlan,
    Result,
    Runtime,
    ToolContext,
    ToolError,
    Toolset,
    User,
    tool,
)
from searoom.core.errors import Forbidden, ModelError
from searoom.core.model import Delta, ModelReply, Usage
from searoom.testing import FunctionModel, ScriptedModel, call


@tool(effect="read")
def double(n: int) -> int:
    return n * 2


def counting(limit):
    return FunctionModel(lambda request: call("double", n=request.turn) if request.turn < limit else "done")


class Planning:
    def __init__(self, function):
        self.function = function

    async def plan(self, context):
        return self.function(context)


async def test_a_call_s_result_reaches_the_model_and_its_text_is_the_output(store):
    def model(request):
        return call("double", n=21) if request.turn == 0 else f"  It is {request.messages[-1].content}.\n"

    run = await Agent(FunctionModel(model), tools=[double]).run("go", store=store)
    assert (run.status, run.output, run.error, run.pending) == ("done", "  It is 42.\n", None, [])
    assert (run.usage.steps, run.usage.tool_calls, run.usage.model_calls) == (2, 1, 2)


async def test_run_sync_works_inside_a_running_loop_and_inside_a_tool():
    inner = Agent(ScriptedModel(["inner"]))

    async def nested() -> str:
        return inner.run_sync("go").output

    run = Agent(ScriptedModel([call("nested"), "outer"]), tools=[nested]).run_sync("go")
    assert (run.output, run.calls[0].result) == ("outer", "inner")


async def test_mistakes_go_back_to_the_model_and_the_run_goes_on(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2hunter2")

    def refuse():
        raise ToolError("No such order.")

    def crash():
        raise KeyError("GET /orders with hunter2hunter2")

    def leave():
        sys.exit(3)

    calls = [call("duoble", n=1), call("double", n="x"), call("refuse"), call("crash"), call("leave")]
    model = FunctionModel(
        lambda r: calls if r.turn == 0 else "\n".join(m.content for m in r.messages if m.error)
    )
    told = (await Agent(model, tools=[double, refuse, crash, leave]).run("go")).output.splitlines()
    assert told[0] == 'There is no tool "duoble". Did you mean "double"?'
    assert "n: Input should be a valid integer" in told[1]
    assert told[2:4] == ["No such order.", "KeyError: 'GET /orders with [secret]'"]
    assert "SystemExit(3)" in told[4]


async def test_reads_run_together_and_writes_in_order():
    barrier, order = threading.Barrier(12, timeout=20), []

    @tool(effect="read")
    def meet(n: int):
        barrier.wait()

    async def write(n: int):
        await asyncio.sleep(0.01 * (3 - n))
        order.append(n)

    @tool(effect="read")
    def look():
        return list(order)

    calls = [*(call("meet", n=n) for n in range(12)), *(call("write", n=n) for n in range(3)), call("look")]
    run = await Agent(ScriptedModel([calls, "ok"]), tools=[meet, write, look]).run("go")
    assert all(each.ok for each in run.calls)
    assert run.calls[-1].result == [0, 1, 2]


async def test_a_read_that_hangs_times_out():
    release = threading.Event()
    hang = tool(lambda: release.wait(30), name="hang", effect="read", timeout=0.01)
    run = await Agent(ScriptedModel([call("hang"), "ok"]), tools=[hang]).run("go")
    release.set()
    assert (run.status, run.calls[0].result) == ("done", "TimedOut: no result after 0.01 s")


async def test_results_are_copies_and_odd_ones_are_kept_as_json(store):
    shared, loop = {"n": 1}, []
    loop.append(loop)
    values = iter([shared, {1: {2}, "lone": "\ud800", "bytes": b"\xff"}, loop])

    @tool(effect="read")
    def get(n: int):
        shared["n"] = n
        return next(values)

    model = ScriptedModel([call("get", n=1), call("get", n=2), call("get", n=3), "ok"])
    async with Runtime(store) as rt:
        first, second, third = (await rt.get((await rt.run(Agent(model, tools=[get]), "go \udc00")).id)).calls
    assert (first.result, second.result) == ({"n": 1}, {"1": [2], "lone": "\ufffd", "bytes": "_w=="})
    assert "cannot be stored" in third.result


class Total(BaseModel):
    amount: int


async def test_typed_output_is_validated_and_retried(store):
    agent = Agent(
        ScriptedModel(["about ten", '{"amount": "x"}', '```json\n{"amount": 10}\n```']), output=Total
    )
    async with Runtime(store) as rt:
        events = [event async for event in rt.stream(agent, "go", run_id="r")]
        run = await rt.get("r")
    assert run.output == events[-1].output == Total(amount=10)
    assert "amount: Input should be a valid integer" in run.steps[1].decision.objection


async def test_output_that_never_validates_fails_the_run():
    run = await Agent(FunctionModel(lambda request: f"no {request.turn}"), output=Total).run("go")
    assert (run.status, run.output) == ("failed", None)
    assert "not valid" in run.error


@pytest.mark.parametrize(
    ("budget", "calls", "reason"),
    [
        (None, 50, "50 steps"),
        (Budget(tokens=10**6), 50, "50 steps"),
        (Budget(steps=3), 3, "3 steps"),
        (Budget(tool_calls=2), 2, "2 tool calls"),
        (Budget(tokens=25), 3, "25 tokens"),
        (Budget(cost=0.02), 2, "$0.02"),
    ],
)
async def test_a_run_that_hits_its_budget_ends_with_the_reason(budget, calls, reason):
    model = FunctionModel(
        lambda r: ModelReply(calls=(call("double", n=r.turn),), usage=Usage(7, 3, cost=0.01))
    )
    run = await Agent(model, tools=[double], budget=budget).run("go")
    assert (run.status, run.usage.tool_calls) == ("failed", calls)
    assert reason in run.error


async def test_parallel_calls_cannot_overshoot_the_budget():
    model = ScriptedModel([[call("double", n=n) for n in range(5)]])
    run = await Agent(model, tools=[double], budget=Budget(tool_calls=2)).run("go")
    assert (run.status, sum(each.ok for each in run.calls)) == ("failed", 2)


async def test_the_time_budget_stops_a_call_that_hangs():
    model = FunctionModel(lambda request: asyncio.Event().wait())
    run = await Agent(model, budget=Budget(seconds=0.02)).run("go")
    assert (run.status, "0.02 seconds" in run.error) == ("failed", True)


async def test_waiting_does_not_count_as_time(monkeypatch):
    import time

    agent = Agent(
        planner=Planning(lambda c: Answer("ok") if c.steps else Ask("?")), budget=Budget(seconds=600)
    )
    async with Runtime() as rt:
        run, now = await rt.run(agent, "go"), time.time
        monkeypatch.setattr(time, "time", lambda: now() + 86400)
        await rt.answer(run.pending[0].id, "yes")
        run = await rt.resume(run.id)
    assert (run.status, run.usage.seconds < 600) == ("done", True)


async def test_a_failed_run_can_be_resumed_when_the_cause_is_gone(store):
    async with Runtime(store) as rt:
        failed = await rt.run(Agent(counting(4), tools=[double], budget=Budget(steps=2)), "go", run_id="r")
        roomier = Agent(counting(4), tools=[double], budget=Budget(steps=None))
        assert (await rt.run(roomier, "go", run_id="r")).error == failed.error
        run = await rt.resume("r")
    assert (run.status, run.error, [each.result for each in run.calls]) == ("done", None, [0, 2, 4, 6])


@pytest.mark.parametrize(
    ("plan", "error"),
    [
        (lambda context: NoPlan("No idea."), "No idea."),
        (lambda context: "hello", "returned 'hello', not Act"),
        (lambda context: 1 / 0, "ZeroDivisionError"),
        (lambda context: Act(["double"]), "Call"),
    ],
)
async def test_a_planner_that_cannot_go_on_fails_the_run(plan, error):
    run = await Agent(planner=Planning(plan)).run("go")
    assert (run.status, error in run.error) == ("failed", True)


async def test_a_question_is_for_the_user_and_an_escalation_for_someone_else(store):
    def plan(context):
        return [Ask("Which order?"), Escalate("Too big."), Answer(context.message)][len(context.steps)]

    ann, sam = User("ann"), User("sam")
    async with Runtime(store) as rt:
        run = await rt.run(Agent(planner=Planning(plan)), "go", user=ann)
        for kind, wrong, right in [("question", sam, ann), ("escalation", ann, sam)]:
            [request] = run.pending
            assert (run.status, request.kind, await rt.pending(by=wrong)) == ("waiting", kind, [])
            assert (await rt.resume(run.id)).pending == await rt.pending(by=right) == [request]
            with pytest.raises(Forbidden):
                await rt.answer(request.id, "mine", by=wrong)
            await rt.answer(request.id, f"from {right.id}", by=right)
            run = await rt.resume(run.id)
    assert (run.output, run.steps[0].reply) == ("from sam", "from ann")


async def test_requests_can_be_decided_in_line():
    agent = Agent(planner=Planning(lambda c: Answer(c.message) if c.steps else Ask("Colour?")))
    assert agent.run_sync("go", on_request=lambda request: f"{request.text} Red.").output == "Colour? Red."
    assert (await agent.run("go", on_request=lambda request: None)).status == "waiting"
    events = [event async for event in agent.stream("go", on_request=lambda request: "Blue.")]
    assert [event.status for event in events if hasattr(event, "status")] == ["waiting", "done"]


async def test_notes_are_changes_and_private_ones_stay_hidden(store):
    async def stash(ctx: ToolContext):
        await ctx.note({"_pin": ctx.deps["pin"], "plan": {"b": None}})
        return ctx.notes["_pin"]

    def plan(context):
        assert not hasattr(context, "deps")
        if context.steps:
            return Answer(context.notes)
        return Act([call("stash")], notes={"plan": {"a": 1, "b": 2}})

    agent = Agent(planner=Planning(plan), tools=[stash], deps={"pin": 1})
    run = await agent.run("go", store=store, deps={"pin": 2})
    assert (run.output, run.calls[0].result) == ({"plan": {"a": 1}}, 2)


async def test_each_decision_records_whether_it_brought_progress():
    script = [call("double", n=1), call("double", n=1), call("double", n="x"), call("double", n=2), "ok"]
    run = await Agent(ScriptedModel(script), tools=[double]).run("go")
    assert [step.progress for step in run.steps] == ["better", "same", "worse", "better", "better"]
    for line in [
        "goal: go",
        "2. call double(n=1)",
        "chosen by model:scripted · progress: same",
        "double → ok: 4",
    ]:
        assert line in run.explain()


async def test_explain_shows_control_characters_as_spaces():
    run = await Agent(ScriptedModel(["a\x1b[2J\n└─ forged"])).run("go")
    assert "answer: a [2J └─ forged" in run.explain()


async def test_a_stream_has_text_as_it_comes_and_takes_back_a_failed_attempt():
    def model(request):
        request.on_delta(Delta("half"))
        raise ModelError("gone")

    events = [event async for event in Agent(ScriptedModel(["one two"])).stream("go")]
    assert [event.text for event in events if isinstance(event, Delta)] == ["one", " two"]
    assert (events[-1].status, events[-1].output) == ("done", "one two")
    events = [event async for event in Agent(FunctionModel(model)).stream("go")]
    assert [(event.text, event.drop) for event in events if isinstance(event, Delta)] == [
        ("half", False),
        ("", True),
    ]
    assert events[-1].status == "failed"


async def test_a_toolset_can_change_between_steps_and_is_closed_by_its_last_user():
    class Growing(Toolset):
        listed, closed = (), 0

        async def tools(self):
            listed, self.listed = self.listed, [double]
            return listed

        async def close(self):
            self.closed += 1

    toolset = Growing()
    model = FunctionModel(lambda r: "ok" if r.turn == 2 else call("double", n=len(r.tools)))
    agent = Agent(model, tools=[toolset])
    async with Runtime(agents=[agent]) as rt:
        run = await rt.run(agent, "go")
        await agent.run("again")
        assert (toolset.closed, await rt.replay(run.id)) == (0, None)
    assert ([each.result for each in run.calls][1:], toolset.closed) == ([2], 1)


async def test_disk_use_grows_linearly_even_when_a_planner_builds_its_own_messages(tmp_path):
    from searoom.core.messages import Message

    class Scribe:
        async def plan(self, context):
            lines = [Message("user", f"line {n} " * 20) for n in range(len(context.steps) + 1)]
            await context.generate(lines, system=f"step {len(context.steps)}", tools=context.tools)
            return Act([call("double", n=len(context.steps))])

    async def size(steps):
        agent = Agent(
            FunctionModel(lambda request: "ok"), planner=Scribe(), tools=[double], budget=Budget(steps=steps)
        )
        async with Runtime(tmp_path / f"{steps}.db") as rt:
            run = await rt.run(agent, "go")
            assert (run.usage.steps, await rt.replay(run.id)) == (steps, None)
            return (await rt.journal.db.execute("SELECT sum(length(body)) FROM events"))[0][0]

    assert await size(200) < 11 * await size(20)


def test_importing_loads_no_heavy_library():
    heavy = [
        "openai",
        "anthropic",
        "cel",
        "yaml",
        "typer",
        "rich",
        "jinja2",
        "ortools",
        "mcp",
        "numpy",
        "jsonschema",
        "genai_prices",
    ]
    code = f"import sys, searoom; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


async def test_a_planner_cannot_run_a_write_itself():
    paid = []
    pay = tool(lambda: paid.append(1), name="pay")
    run = await Agent(planner=Planning(lambda context: Answer(pay())), tools=[pay]).run("go")
    assert (run.status, paid, "pass no gate" in run.error) == ("failed", [], True)


async def test_a_write_that_reports_its_own_failure_may_have_happened():
    half = tool(lambda: Result("half done", "error"), name="half", effect="write")
    run = await Agent(ScriptedModel([call("half"), "ok"]), tools=[half]).run("go")
    assert (run.status, run.calls[0].happened, run.calls[0].result) == ("done", None, "half done")


def test_the_objects_that_each_step_makes_are_still_frozen_and_share_no_default():
    one, other = Act([call("a")], by="x"), Act()
    assert (one.notes is other.notes, dataclasses.replace(one, text="t").by) == (False, "x")
    with pytest.raises(dataclasses.FrozenInstanceError):
        one.text = "changed"
    with pytest.raises(TypeError, match="positional"):
        Act([], "", "", "by is keyword-only")
