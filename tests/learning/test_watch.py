"""What is recorded after its run has been reviewed, or never."""

import pytest

from searoom import Agent, Answer, Call, Policy, Runtime, tool
from searoom.learning import Learning, Signal, learn
from searoom.learning.shelf import Shelf
from searoom.planners import RulePlanner


@tool(effect="write")
def send() -> str:
    return "Sent."


def plan(context):
    return Call("send", {}) if context.goal == "ask" and not context.steps else Answer("Done.")


@pytest.mark.parametrize(
    ("goal", "name", "good", "missing", "words"),
    [
        ("ask", "resolved", 1, None, "outcomes fell"),
        ("go", "complaint", 0, None, "complaint rose"),
        ("go", "complaint", 0, 0, "complaint rose"),
    ],
)
async def test_what_comes_late_is_watched(goal, name, good, missing, words):
    guards = [Signal("complaint", best=0, worst=1, missing=missing)]
    learning = Learning(Signal("resolved"), guards=guards, review_every=None)
    agent = Agent(planner=RulePlanner(plan), tools=[send], policy=Policy(), middleware=[learning])
    async with Runtime() as runtime:

        async def serve(count, value):
            runs = [await runtime.run(agent, goal) for _ in range(count)]
            for run in runs:
                for request in run.pending:
                    await runtime.approve(request.id)
                    await runtime.resume(run.id)
            early = await learn(runtime, agent)
            for run in runs:
                await runtime.record_outcome(run.id, name, value)
            return " ".join([*early.done, *(await learn(runtime, agent)).done])

        assert await serve(100, good) == ""
        assert words in await serve(40, 1 - good)


async def test_a_guard_that_has_no_values_yet_holds_a_promotion_back(incidents):
    world = incidents(guards=[Signal("complaint", best=0, worst=1)])
    async with Runtime() as runtime:
        report = await world.train(runtime)
        assert (report.live, "not yet shown harmless to complaint" in str(report)) == (1, True)
        for number in range(30, 120):
            await runtime.record_outcome(f"r{number}", "complaint", 0)
        assert (await learn(runtime, world.agent)).live == 2


async def test_approvals_that_stood_in_do_not_raise_the_level_that_outcomes_are_held_to(incidents):
    def respond(context):
        asks = context.goal == "ask" and not context.steps
        return Call("send", {}) if asks else Answer(context.notes["strategy"])

    world = incidents(planner=RulePlanner(respond), tools=[send], policy=Policy())
    async with Runtime() as runtime:
        await world.rounds(runtime, 30, 20)
        for number in range(10):
            run = await runtime.run(world.agent, "ask", run_id=f"ask{number}")
            await runtime.approve(run.pending[0].id)
            await runtime.resume(run.id)
        assert (await world.rounds(runtime, 90)).live == 2
        [(scored,)] = await runtime.journal.db.execute(
            "SELECT count(*) FROM playbook_runs WHERE version = 2 AND kind <> 'ask'"
        )
        watch = (await Shelf.read(runtime.journal.db, "responder")).head.watch
        assert (watch.metrics["reward"].usual.count, watch.metrics["rejections"].usual.mean) == (scored, 1)
