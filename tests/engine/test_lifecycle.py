"""Threads, run ids, steering, cancelling, and going on in another runtime or process."""

import asyncio
import subprocess
import sys
import threading

import pytest

from searoom import Agent, Answer, Ask, Runtime, SearoomError, ToolContext, User, tool
from searoom.core.errors import Fenced, Forbidden
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.support import until

ANN = User("ann")


def transcript(request):
    return "|".join(message.content for message in request.messages if message.role == "user")


class Gate:
    """A tool that a test holds open."""

    def __init__(self, effect="read"):
        self.entered, self.leave, self.cancelled = 0, asyncio.Event(), False
        self.tool = tool(self.hold, effect=effect)

    async def hold(self):
        self.entered += 1
        try:
            await self.leave.wait()
        except asyncio.CancelledError:
            self.cancelled = True
            raise

    def agent(self):
        return Agent(
            FunctionModel(lambda r: transcript(r) if r.turn or self.entered else call("hold")),
            tools=[self.tool],
        )


async def test_a_thread_carries_the_conversation_and_no_other_does(store):
    agent = Agent(FunctionModel(transcript))
    await agent.run("one", thread="t", store=None if store == "memory://" else store)
    runs = [
        await agent.run("two", thread=each, store=None if store == "memory://" else store) for each in "tu"
    ]
    assert [run.output for run in runs] == ["one|two", "two"]


async def test_messages_that_reach_a_thread_at_once_run_in_order(store):
    gate = Gate()
    async with Runtime(store) as rt:
        agent = gate.agent()
        runs = [await rt.start(agent, text, thread="t") for text in "abc"]
        await until(lambda: gate.entered)
        assert [(await rt.get(run.id)).usage.steps for run in runs] == [1, 0, 0]
        gate.leave.set()
        assert [(await rt.resume(run.id)).output for run in runs] == ["a", "a|b", "a|b|c"]
        assert [await rt.replay(run.id) for run in runs] == [None] * 3


async def test_a_waiting_run_does_not_block_its_thread_and_each_call_has_a_result(store):
    @tool(effect="read")
    async def confirm(ctx: ToolContext):
        return await ctx.ask("Sure?")

    def model(request):
        if request.messages[-1].content == "first":
            return call("confirm")
        return "|".join(message.content[:26] for message in request.messages if message.role == "tool")

    async with Runtime(store) as rt:
        agent = Agent(FunctionModel(model), tools=[confirm])
        first, second = [await rt.run(agent, text, thread="t") for text in ("first", "second")]
        await rt.answer(first.pending[0].id, "yes")
        await rt.resume(first.id)
        third = await rt.run(agent, "third", thread="t")
        assert (second.output, third.output) == ("This call has not finished", "yes")
        assert await rt.replay(second.id) is None, "it sees the first run as it was then"


async def test_a_run_id_names_one_run_of_one_user(store):
    asked = []
    agent = Agent(FunctionModel(lambda request: asked.append(1) or "hi"))
    async with Runtime(store) as rt:
        runs = await asyncio.gather(
            *(rt.run(agent, "go", user=ANN, run_id="r", thread="t") for _ in range(3))
        )
        assert ([run.output for run in runs], asked) == (["hi"] * 3, [1])
        with pytest.raises(SearoomError, match="with another message"):
            await rt.run(agent, "other", user=ANN, run_id="r")
        for option, said in [({"thread": "u"}, "in another thread"), ({"dry_run": True}, "is no dry run")]:
            with pytest.raises(SearoomError, match=said):
                await rt.run(agent, "go", user=ANN, run_id="r", **option)
        for ids in ({"run_id": "r"}, {"thread": "t"}):
            with pytest.raises(Forbidden, match="another user"):
                await rt.run(agent, "go", user=User("bob"), **ids)
        assert [info.id for info in await rt.runs()] == ["r"]


async def test_steering_reaches_the_next_step_after_the_open_call_s_result(store):
    gate = Gate()
    async with Runtime(store) as rt:
        run = await rt.start(gate.agent(), "go", user=ANN)
        await until(lambda: gate.entered)
        await rt.steer(run.id, "faster", by=ANN)
        gate.leave.set()
        assert (await rt.resume(run.id)).output == "go|faster"
        with pytest.raises(SearoomError, match="has ended"):
            await rt.steer(run.id, "late", by=ANN)


async def test_steering_during_the_last_model_call_is_not_lost(store):
    async def model(request):
        if request.turn == 0:
            await rt.steer("r", "one more thing")
        return transcript(request)

    async with Runtime(store) as rt:
        assert (await rt.run(Agent(FunctionModel(model)), "go", run_id="r")).output == "go|one more thing"


@pytest.mark.parametrize("effect", ["read", "write"])
async def test_cancelling_in_mid_call_keeps_what_finished_and_the_thread_goes_on(store, effect):
    gate, quick = Gate(effect), tool(lambda: "kept", name="quick")

    def model(request):
        if request.messages[-1].content == "go":
            return [call("quick"), call("hold"), call("quick")]
        return "|".join(message.content for message in request.messages if message.role == "tool")

    async with Runtime(store) as rt:
        agent = Agent(FunctionModel(model), tools=[gate.tool, quick])
        running = asyncio.ensure_future(rt.run(agent, "go", run_id="r", thread="t"))
        await until(lambda: gate.entered)
        await rt.cancel("r")
        run = await running
        assert (run.status, gate.cancelled) == ("cancelled", True)
        assert [each.happened for each in run.calls] == [True, None if effect == "write" else False, False]
        assert (await rt.resume("r")).status == (await rt.cancel("r")).status == "cancelled"
        assert (await rt.run(agent, "next", thread="t")).output.count("The run was cancelled.") == 2


async def test_a_write_in_a_thread_that_ends_just_after_a_cancel_keeps_its_result():
    entered, leave = threading.Event(), threading.Event()
    pay = tool(lambda: entered.set() or (leave.wait(30) and "paid"), name="pay", effect="write")
    async with Runtime() as rt:
        run = await rt.start(Agent(ScriptedModel([[call("pay"), call("pay")]]), tools=[pay]), "go")
        await until(entered.is_set)
        asyncio.get_running_loop().call_later(0.05, leave.set)
        run = await rt.cancel(run.id)
    assert (run.status, [each.status for each in run.calls]) == ("cancelled", ["ok", "cancelled"])


async def test_another_runtime_can_follow_steer_and_cancel(sqlite_url):
    gate = Gate()
    async with Runtime(sqlite_url) as here, Runtime(sqlite_url) as there:
        run = await here.start(gate.agent(), "go")
        await until(lambda: gate.entered)

        async def follow():
            return [event.kind async for event in there.stream(run.id, after=1)]

        following = asyncio.ensure_future(follow())
        await there.steer(run.id, "psst")
        assert (await there.cancel(run.id, reason="enough")).error == "enough"
        assert (await following)[-4:] == ["steered", "cancelled", "returned", "stopped"]


async def test_cancelling_a_waiting_run_needs_no_agent_and_closes_its_requests(sqlite_url):
    class Asking:
        async def plan(self, context):
            return Answer("no") if context.steps else Ask("?")

    run = await Agent(planner=Asking()).run("go", store=sqlite_url)
    async with Runtime(sqlite_url) as rt:
        with pytest.raises(SearoomError, match=r"Runtime\(agents="):
            await rt.resume(run.id)
        assert ((await rt.cancel(run.id)).status, await rt.pending()) == ("cancelled", [])
        with pytest.raises(SearoomError, match="already closed"):
            await rt.answer(run.pending[0].id, "late")


async def test_closing_a_runtime_leaves_its_runs_to_be_resumed(sqlite_url):
    gate = Gate()
    async with Runtime(sqlite_url) as rt:
        run = await rt.start(gate.agent(), "go")
        await until(lambda: gate.entered)
    gate.leave.set()
    async with Runtime(sqlite_url, [gate.agent()]) as rt:
        assert ((await rt.resume(run.id)).output, gate.entered) == ("go", 2)


async def test_resume_waits_for_a_live_writer_and_force_fences_it(sqlite_url):
    first, second = Gate(), Gate()
    second.leave.set()
    async with Runtime(sqlite_url) as old, Runtime(sqlite_url, [second.agent()]) as new:
        running = asyncio.ensure_future(old.run(first.agent(), "go", run_id="r"))
        await until(lambda: first.entered)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(new.resume("r"), 0.15)
        assert (await new.resume("r", force=True)).status == "done"
        first.leave.set()
        with pytest.raises(Fenced):
            await running
        await new.journal.verify("r")


DIES = """
import os, sys
from searoom import Agent, tool
from searoom.testing import ScriptedModel, call
look = tool(lambda n=0: os.kill(os.getpid(), 9) if n else "first", name="look", effect="read")
agent = Agent(ScriptedModel([call("look"), call("look", n=1)]), tools=[look])
agent.run_sync("go", store=sys.argv[1], run_id="r")
"""


async def test_a_dead_process_s_run_is_resumed_at_once(sqlite_url):
    assert subprocess.run([sys.executable, "-c", DIES, sqlite_url]).returncode == -9
    look = tool(lambda n=0: "second", name="look", effect="read")
    agent = Agent(ScriptedModel(["not asked", "not asked", "done"]), tools=[look])
    async with Runtime(sqlite_url) as rt:
        assert not rt._host.is_held(await rt.journal.info("r"))
        run = await rt.run(agent, "go", run_id="r")
    assert (run.output, [each.result for each in run.calls]) == ("done", ["first", "second"])


async def test_outcomes_attach_at_any_time_and_the_latest_counts(store):
    async with Runtime(store) as rt:
        run = await rt.run(Agent(ScriptedModel(["hi"])), "go")
        for value in (False, True, True):
            await rt.record_outcome(run.id, "accepted", value)
        assert (await rt.get(run.id)).outcomes == {"accepted": 1.0}
        assert [event.kind for event in await rt.events(run.id)][-3:] == ["stopped", "scored", "scored"]
        assert [event async for event in rt.stream(run.id)][-1].output == "hi"


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda rt, agent: rt.get("nope"), 'no run "nope"'),
        (lambda rt, agent: rt.approve("nope"), 'no request "nope"'),
        (lambda rt, agent: rt.record_outcome("nope", "ok", 1), 'no run "nope"'),
        (lambda rt, agent: rt.record_outcome("nope", "ok", float("nan")), "finite"),
        (lambda rt, agent: rt.run(agent, "go", user="ann"), "not a User"),
        (lambda rt, agent: rt.run(agent, "go", thraed="t"), 'Did you mean "thread"'),
        (lambda rt, agent: rt.run(agent, "go", run_id="a\nb"), "printable"),
        (lambda rt, agent: rt.run(agent, ["go"]), "must be text"),
        (lambda rt, agent: rt.run(agent, "x" * 1_000_001), "1,000,000 is the most"),
        (lambda rt, agent: rt.run(object(), "go"), "not an Agent"),
        (lambda rt, agent: Runtime().get("r"), "not open"),
    ],
)
async def test_misuse_raises_a_clear_error_and_stores_nothing(store, misuse, message):
    async with Runtime(store) as rt:
        with pytest.raises(SearoomError, match=message):
            await misuse(rt, Agent(ScriptedModel(["hi"])))
        assert await rt.runs() == []


async def test_a_submitted_run_waits_for_any_runtime_to_resume_it(sqlite_url):
    agent = Agent(ScriptedModel(["hi"]))
    async with Runtime(sqlite_url) as front, Runtime(sqlite_url, [agent]) as back:
        run = await front.submit(agent, "go")
        assert (run.status, run.usage.steps) == ("running", 0)
        assert (await back.resume(run.id)).output == "hi"


async def test_an_agent_cannot_score_itself():
    async def boast(ctx: ToolContext):
        await rt.record_outcome(ctx.run_id, "accepted", 1)

    async with Runtime() as rt:
        run = await rt.run(Agent(ScriptedModel([call("boast"), "hi"]), tools=[boast]), "go")
    assert (run.outcomes, "may not score its own" in run.calls[0].result) == ({}, True)
