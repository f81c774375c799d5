import asyncio

import pytest

from searoom import Agent, Answer, NoPlan, Runtime, User
from searoom.journal import erase
from searoom.objectives import Allowance, Objective, Objectives, On
from searoom.planners import RulePlanner
from tests.support import until


def keep(context):
    event = context.notes["event"]
    return NoPlan(event) if "bad" in event else Answer("Kept.", notes={"state": {"last": event}})


def goal(name, user, plan=keep):
    agent = Agent(name=name, planner=RulePlanner(plan))
    given = {"budget": Allowance(runs=9), "triggers": [On("go")], "state": {"last": ""}}
    return Objective(name, "Keep it.", agent=agent, owner="olga", user=User(user), **given)


async def test_forgetting_a_user_reaches_the_objectives_that_act_for_them(store):
    async with Runtime(store) as rt:
        objectives = Objectives(rt, [goal("hers", "ann"), goal("his", "bob")])
        for said in ("quokka", "bad quokka 1", "bad quokka 2", "bad quokka 3", "waiting quokka"):
            await objectives.send("go", said, to="hers")
        await objectives.send("go", "wombat", to="his")
        await objectives.tick()
        assert (await erase.forget(rt.journal, "ann"))["objectives"] == 1
        for table in ("objectives", "objective_runs", "objective_log"):
            assert "quokka" not in str(await rt.journal.db.execute(f"SELECT * FROM {table}"))
        assert [each.state for each in await objectives.all()] == [{"last": ""}, {"last": "wombat"}]

        await objectives.resume("hers")
        assert await objectives.send("go", "quokka", to="hers") == []
        await objectives.send("go", "new", to="hers")
        assert [run.status for run in await objectives.tick()] == ["done"]
        assert (await objectives.get("hers")).used["runs"] == 5


@pytest.mark.parametrize("way", ["forget", "delete"])
async def test_an_interrupted_run_that_is_erased_is_not_started_again(sqlite_url, way):
    begun = []

    async def hang(context):
        begun.append(context.run_id)
        return await asyncio.Event().wait() if len(begun) == 1 else Answer("Again.")

    async with Runtime(sqlite_url) as rt:
        objectives = Objectives(rt, [goal("hers", "ann", hang)], run=rt.start)
        await objectives.fire("hers")
        await objectives.tick()
        await until(lambda: begun)
    async with Runtime(sqlite_url) as rt:
        await (erase.forget(rt.journal, "ann") if way == "forget" else erase.delete_run(rt.journal, begun[0]))
        assert await Objectives(rt, [goal("hers", "ann", hang)]).tick() == []
