"""Run with -s to see the lesson, and the answers with and without it."""

import pytest

from searoom import Agent, Runtime, User
from searoom.learning import Learning, Lessons, Playbook, Signal, learn
from searoom.planners import ModelPlanner

pytestmark = [pytest.mark.live, pytest.mark.timeout(1500)]


async def test_the_real_model_writes_a_lesson_that_reaches_a_canary(sqlite_url):
    agent = Agent(
        "ollama:smol",
        name="atlas",
        planner=ModelPlanner(settings={"max_tokens": 16, "temperature": 0}),
        middleware=[Learning(Signal("brief"), lessons=Lessons(personal=True, examples=1), seed=0)],
    )
    async with Runtime(sqlite_url) as runtime:

        async def ask(country, ending=""):
            question = f"What is the capital of {country}?{ending}"
            run = await runtime.run(agent, question, user=User("ann"), run_id=country)
            assert run.status == "done", run.explain()
            await runtime.record_outcome(run.id, "brief", len(run.output.split()) <= 2)
            print(run.steps[0].decision.evidence[-1], "|", question, "|", run.output)
            return run

        await ask("Spain")
        await ask("Peru", " Answer with one word only.")
        await ask("Kenya", " Answer with one word only.")
        report = await learn(runtime, agent)
        print(report, *await Playbook(runtime, "atlas").diff(), sep="\n")
        assert report.candidate == 2

        runs = [await ask(country) for country in ("Japan", "Chile", "Egypt", "Italy")]
        assert {run.steps[0].decision.evidence[-1] for run in runs} == {
            "playbook version 1",
            "playbook version 2",
        }
        assert [await runtime.replay(run.id) for run in runs] == [None] * 4
        print(await learn(runtime, agent))
