import asyncio
import subprocess
import sys

import pytest

from searoom import Act, Agent, Answer, Budget, Call, NoPlan, Policy, Runtime, SearoomError, User, tool
from searoom.core.errors import Forbidden
from searoom.objectives import Allowance, Every, Measure, Objective, Objectives, On
from searoom.planners import RulePlanner
from searoom.testing import FunctionModel, ScriptedModel, call

HOUR = 3600
ANN = User("ann")


class Clock:
    now = 1000.0 * HOUR

    def __call__(self):
        return self.now


def count(context):
    if context.notes.get("event") == "bad":
        return NoPlan("It broke.")
    return Answer(context.notes["due"], notes={"state": {"n": context.notes["state"]["n"] + 1}})


@tool(effect="write")
def pay(to: str) -> str:
    """Pay someone."""
    return "Paid."


def paying(context):
    if context.steps:
        return Answer(context.results[0].status, notes={"state": {"paid": True}})
    return Act([Call("pay", {"to": context.notes["event"]})], notes={"state": {"asked": True}})


def goal(**changes):
    agent = Agent(planner=RulePlanner(count))
    given = {
        "agent": agent,
        "owner": "ann",
        "budget": Allowance(runs=100),
        "triggers": [On("go")],
        "state": {"n": 0},
    }
    return Objective("goal", "Count.", **given | changes)


@pytest.fixture
async def rt(store):
    async with Runtime(store) as runtime:
        yield runtime


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"owner": None}, "has no owner"),
        ({"owner": " "}, "has no owner"),
        ({"budget": None}, "has no budget"),
        ({"budget": Budget(cost=1)}, "with a window"),
        ({"budget": Allowance(cost=1)}, r"Budget\(cost=...\) of at most 1"),
        ({"triggers": ["0 9 * * *"]}, "Cron, Every and On"),
        ({"stop": True}, "must be functions"),
    ],
)
def test_an_incomplete_objective_is_refused(changes, words):
    with pytest.raises(SearoomError, match=words):
        goal(**changes)


@pytest.mark.parametrize(
    "make",
    [Allowance, lambda: Allowance(runs=0), lambda: Allowance(runs=1, window=None), lambda: Measure("x")],
)
def test_a_budget_or_measure_with_no_bound_is_refused(make):
    with pytest.raises(SearoomError):
        make()


async def test_state_and_known_events_survive_a_restart(sqlite_url):
    for sent, total in ((["a", "b"], 2), (["b", "c"], 3)):
        async with Runtime(sqlite_url) as rt:
            objectives = Objectives(rt, [goal()])
            for each in sent:
                await objectives.send("go", id=each)
            runs = await objectives.tick()
            assert (await objectives.get("goal")).state == {"n": total}
            assert await rt.replay(runs[-1].id) is None


async def test_the_same_data_is_the_same_event_unless_it_has_an_id(rt):
    objectives = Objectives(rt, [goal()])
    sent = [await objectives.send("go", {"a": 1}, id=each) for each in (None, None, "x/y ~", "x/y ~")]
    assert list(map(len, sent)) == [1, 0, 1, 0]
    assert [run.status for run in await objectives.tick()] == ["done", "done"]


@pytest.mark.parametrize(("missed", "hours"), [("latest", [5]), ("all", [1, 2, 3, 4, 5]), ("skip", [])])
async def test_missed_ticks_follow_their_rule(rt, missed, hours):
    clock = Clock()
    start = clock.now
    objectives = Objectives(rt, [goal(triggers=[Every("1h", missed=missed)])], clock=clock)
    assert [run.output for run in await objectives.tick()] == [start]
    clock.now += 5.5 * HOUR
    assert [(run.output - start) / HOUR for run in await objectives.tick()] == hours
    assert await objectives.tick() == []
    assert (await objectives.get("goal")).next == start + 6 * HOUR


async def test_two_runtimes_share_the_work_and_the_budget(store):
    clock = Clock()
    async with Runtime(store) as one, Runtime(one.journal if store == "memory://" else store) as two:
        defined = goal(triggers=[On("go"), Every("1h")], budget=Allowance(runs=6))
        both = [Objectives(each, [defined], clock=clock) for each in (one, two)]
        await asyncio.gather(*(each.send("go", id=number) for number in range(8) for each in both))
        await asyncio.gather(*(each.tick() for each in both))
        now = await both[0].get("goal")
        assert (now.state, now.counts["done"], len(await one.runs())) == ({"n": 6}, 6, 6)
        assert "runs at 6 of 6 in 1d" in now.reason
        clock.now += 24 * HOUR
        await both[1].tick()
        assert "queued" not in (await both[0].get("goal")).counts


KILLED = """
import asyncio, os, sys
from searoom import *
from searoom.objectives import *
from searoom.planners import RulePlanner

@tool(effect="write", check=lambda: "sent" if os.path.exists("sent") else None)
def send():
    "Send it."
    print("sent", file=open("sent", "a"), flush=True)
    os._exit(9)

def plan(context):
    return Answer("ok", notes={"state": {"sent": 1}}) if context.steps else Call("send", {})

async def main():
    agent = Agent(planner=RulePlanner(plan), tools=[send])
    budget = Allowance(runs=1)
    goal = Objective("goal", sys.argv[1], agent=agent, owner="ann", budget=budget, triggers=[On("go")])
    async with Runtime("runs.db") as rt:
        objectives = Objectives(rt, [goal])
        await objectives.send("go", id="1")
        await objectives.tick()
        print((await objectives.get("goal")).state)

asyncio.run(main())
"""


def test_a_run_whose_process_died_is_finished_and_not_repeated(tmp_path):
    first, second = (
        subprocess.run([sys.executable, "-c", KILLED, words], cwd=tmp_path, capture_output=True, text=True)
        for words in ("Send it.", "A reworded goal.")
    )
    assert (first.returncode, second.stdout) == (9, "{'sent': 1}\n"), second.stderr
    assert (tmp_path / "sent").read_text() == "sent\n"


async def test_a_waiting_run_holds_its_reservation_and_goes_on_once_decided(rt):
    clock = Clock()
    agent = Agent(planner=RulePlanner(paying), tools=[pay], policy=Policy(), budget=Budget(tokens=60))
    objectives = Objectives(rt, [goal(agent=agent, budget=Allowance(tokens=150), state={})], clock=clock)
    for each in "abc":
        await objectives.send("go", each)
    first, _ = await objectives.tick()
    clock.now += 48 * HOUR
    assert await objectives.tick() == []
    now = await objectives.get("goal")
    assert (now.used["tokens"], now.state) == (120, {"asked": True})

    await rt.approve(first.pending[0].id, by=ANN)
    assert [run.status for run in await objectives.tick()] == ["done", "waiting"]
    assert (await objectives.get("goal")).state == {"asked": True, "paid": True}


async def test_an_event_is_outsiders_text_and_so_is_state_made_from_it(rt):
    rule = {"id": "known", "tools": ["pay"], "deny": "untrusted && !from_user(args.to)"}

    def plan(context):
        if context.notes.get("event"):
            return Answer("Kept.", notes={"state": {"to": context.notes["event"]}})
        return (
            Answer(context.results[0].status) if context.steps else Call("pay", dict(context.notes["state"]))
        )

    agent = Agent(planner=RulePlanner(plan), tools=[pay], policy=Policy([rule], default="allow"))
    objectives = Objectives(rt, [goal(agent=agent, state={"to": "ann"})])
    await objectives.fire("goal")
    await objectives.send("go", "eve")
    await objectives.fire("goal")
    assert [run.output for run in await objectives.tick()] == ["ok", "Kept.", "denied"]


async def test_a_model_is_briefed_and_can_keep_state(rt):
    def reply(request):
        return request.messages[0].content if request.turn else call("update_state", key="n", value=None)

    objectives = Objectives(rt, [goal(agent=Agent(FunctionModel(reply)))])
    await objectives.send("go", {"subject": "No {sound}"})
    [run] = await objectives.tick()
    assert 'Event: {"subject": "No {sound}"}' in run.output
    assert run.output.endswith('{"n": 0}')
    assert (await objectives.get("goal")).state == {}
    assert await rt.replay(run.id) is None


async def test_late_and_corrected_outcomes_move_the_measure_until_it_stops(rt):
    objectives = Objectives(rt, [goal(measure=Measure("good", at_least=0.9), stop=lambda now: now.met)])
    for each in "ab":
        await objectives.send("go", id=each)
    one, two = await objectives.tick()
    for run, value in ((one, 0), (two, 1), (one, 1)):
        await rt.record_outcome(run.id, "good", value)
        await objectives.tick()
    now = await objectives.get("goal")
    assert ([each["value"] for each in now.history], now.phase) == ([0, 0.5, 1], "stopped")
    await objectives.watch()


@pytest.mark.parametrize("output", [None, float])
async def test_three_failures_wait_for_the_owner(rt, output):
    objectives = Objectives(rt, [goal(agent=Agent(planner=RulePlanner(count), output=output))])
    for number, data in enumerate(["bad", "bad", "bad", "good"]):
        await objectives.send("go", data, id=number)
    assert [run.status for run in await objectives.tick()] == ["failed"] * 3 + ["waiting"]
    [request] = await rt.pending(by=ANN)
    assert "It broke." in request.text
    with pytest.raises(Forbidden):
        await rt.answer(request.id, "Go on", by=User("eve"))
    await rt.answer(request.id, "Fixed it", by=ANN)
    await objectives.tick()
    now = await objectives.get("goal")
    assert (now.phase, now.reason, now.state) == ("active", "ann answered. Fixed it", {"n": 1})
    assert now.counts["failed"] == 3


async def test_a_condition_that_stays_true_escalates_once(rt):
    objectives = Objectives(rt, [goal(escalate=lambda now: now.state["n"] > 0 and "Too many.")])
    for number in range(3):
        await objectives.send("go", id=number)
    await objectives.tick()
    assert (await objectives.get("goal")).reason == "Too many."
    await objectives.resume("goal", by=ANN)
    assert await rt.pending() == []
    await objectives.tick()
    now = await objectives.get("goal")
    assert (now.phase, now.state) == ("active", {"n": 3})


async def test_nothing_runs_while_the_measure_is_broken(rt):
    objectives = Objectives(rt, [goal(measure=Measure("x", at_most=1, read=lambda state: state["typo"]))])
    await objectives.send("go")
    await objectives.tick()
    now = await objectives.get("goal")
    assert (now.phase, now.state) == ("escalated", {"n": 0})
    assert "typo" in now.reason


async def test_a_pause_keeps_events_and_drops_ticks(rt):
    clock = Clock()
    objectives = Objectives(rt, [goal(triggers=[On("go"), Every("1h", missed="all")])], clock=clock)
    await objectives.tick()
    with pytest.raises(Forbidden, match="Ask its owner, ann"):
        await objectives.pause("goal", by=User("eve"))
    await Objectives(rt, clock=clock).pause("goal", by=User("olga", ["operator"]))
    clock.now += 5.5 * HOUR
    await objectives.send("go", id="a")
    assert await objectives.tick() == []
    await objectives.resume("goal", by=ANN)
    assert [run.id for run in await objectives.tick()] == ["goal.go.a"]


async def test_a_stop_cancels_what_waits_and_is_final(rt):
    objectives = Objectives(
        rt, [goal(agent=Agent(planner=RulePlanner(paying), tools=[pay], policy=Policy()))]
    )
    await objectives.send("go", "a")
    await objectives.tick()
    await objectives.send("go", "b")
    assert (await objectives.stop("goal")).counts == {"cancelled": 1, "dropped": 1}
    assert (await rt.pending(), await objectives.tick()) == ([], [])
    for attempt in (objectives.resume("goal"), objectives.send("go", "c"), objectives.fire("goal")):
        with pytest.raises(SearoomError, match="stopped for good"):
            await attempt


async def test_a_bad_event_is_refused(rt, monkeypatch):
    monkeypatch.setattr("searoom.objectives.pursuit.MAX_QUEUE", 1)
    objectives = Objectives(rt, [goal()])
    await objectives.send("go", "first")
    for event, data, words in (
        ("goo", 1, 'mean "go"'),
        ("go", "x" * 200_000, "100,000"),
        ("go", 2, "not stored"),
    ):
        with pytest.raises(SearoomError, match=words):
            await objectives.send(event, data)
    assert (await objectives.get("goal")).counts == {"queued": 1}


async def test_runs_that_others_drive_are_read_by_a_later_tick(rt):
    objectives = Objectives(rt, [goal(agent=Agent(ScriptedModel(["Done."])))], run=rt.start)
    await objectives.send("go")
    [run] = await objectives.tick()
    await rt.resume(run.id)
    await objectives.tick()
    assert (await objectives.get("goal")).counts == {"done": 1}
