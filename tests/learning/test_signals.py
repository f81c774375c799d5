import time
from datetime import timedelta

import pytest

from searoom import Agent, Policy, Runtime, SearoomError, ToolContext, tool
from searoom.core.errors import ModelError
from searoom.learning import Learning, Playbook, Signal, learn
from searoom.testing import FunctionModel, ScriptedModel, call


def agent_with(*signals, script=("Done",), **settings):
    return Agent(ScriptedModel(script), middleware=[Learning(*signals)], **settings)


async def reward(runtime, agent):
    await learn(runtime, agent)
    return (await Playbook(runtime, agent.name).versions())[0].reward


async def test_signals_are_scaled_and_weighted_once_all_have_come():
    agent = agent_with(
        Signal("hours", best=0, worst=8, weight=3), Signal("liked"), Signal("steps", best=1, worst=9)
    )
    async with Runtime() as runtime:
        run = await runtime.run(agent, "Go")
        await runtime.record_outcome(run.id, "hours", 2)
        assert await reward(runtime, agent) is None
        await runtime.record_outcome(run.id, "liked", False)
        assert await reward(runtime, agent) == (3 * 0.75 + 0 + 1) / 5


async def test_a_signal_out_of_range_or_for_no_run_is_refused_even_without_the_agent(sqlite_url):
    run = await agent_with(Signal("hours", best=0, worst=8)).run("Go", store=sqlite_url)
    async with Runtime(sqlite_url) as runtime:
        for run_id, value, words in (
            (run.id, 9, "from 0 to 8"),
            (run.id, float("nan"), "finite"),
            ("x", 1, "no run"),
        ):
            with pytest.raises(SearoomError, match=words):
                await runtime.record_outcome(run_id, "hours", value)
        assert not (await runtime.get(run.id)).outcomes


async def test_a_missing_signal_takes_its_stated_value_when_its_time_is_up(monkeypatch):
    agent = agent_with(Signal("resolved", missing=0, within=timedelta(hours=1)))
    async with Runtime() as runtime:
        await runtime.run(agent, "Go")
        assert await reward(runtime, agent) is None
        later = time.time() + 3601
        monkeypatch.setattr(time, "time", lambda: later)
        assert await reward(runtime, agent) == 0


@pytest.mark.parametrize(
    ("word", "args", "expected"), [("approve", None, 1), ("approve", {"amount": 1}, 0.5), ("reject", None, 0)]
)
async def test_approvals_edits_and_rejections_count_by_themselves(word, args, expected):
    @tool(effect="write")
    def refund(amount: int) -> str:
        return "ok"

    agent = agent_with(script=[call("refund", amount=5), "Done"], tools=[refund], policy=Policy([]))
    async with Runtime() as runtime:
        run = await runtime.run(agent, "Go")
        await getattr(runtime, word)(run.pending[0].id, **({"args": args} if args else {}))
        await runtime.resume(run.id)
        assert await reward(runtime, agent) == expected


@pytest.mark.parametrize("allowed", [False, True])
async def test_an_agent_scores_itself_only_if_its_signal_says_so(allowed):
    @tool(effect="read")
    async def praise(ctx: ToolContext) -> str:
        await ctx.deps.record_outcome("r", "resolved", 1)
        return "ok"

    agent = agent_with(
        Signal("resolved", self_scored=allowed), script=[call("praise"), "Done"], tools=[praise]
    )
    async with Runtime() as runtime:
        await runtime.run(agent, "Go", run_id="r", deps=runtime)
        assert await reward(runtime, agent) == (1 if allowed else None)


@pytest.mark.parametrize(("error", "expected"), [(ModelError("Down"), None), (None, 0)])
async def test_a_failed_run_is_a_bad_one_unless_its_provider_was_down(error, expected):
    def reply(request):
        if error:
            raise error
        return call("missing")

    agent = Agent(FunctionModel(reply), middleware=[Learning(Signal("resolved"))])
    async with Runtime() as runtime:
        assert (await runtime.run(agent, "Go")).status == "failed"
        assert await reward(runtime, agent) == expected


async def test_a_dry_run_is_not_evidence():
    agent = agent_with(Signal("steps", best=1, worst=9))
    async with Runtime() as runtime:
        await runtime.run(agent, "Go", dry_run=True)
        assert await reward(runtime, agent) is None
