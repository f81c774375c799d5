import asyncio

import pytest

from searoom import Act, Agent, Answer, Policy, Runtime, SearoomError, User, tool
from searoom.core.errors import Forbidden, NotFound
from searoom.journal.erase import forget
from searoom.learning import Learning, Playbook, Signal, Strategies, learn
from searoom.learning.shelf import Shelf
from searoom.testing import FunctionModel, call


async def test_a_better_table_is_promoted_shown_and_rolled_back(store, incidents):
    world = incidents()
    async with Runtime(store) as runtime:
        assert (await world.train(runtime)).live == 2
        playbook = Playbook(runtime, "responder")
        assert await playbook.diff() == [
            "+ strategy for deploy: restart 5%, revert 95%",
            "+ strategy for memory: restart 95%, revert 5%",
        ]
        first, second = await playbook.versions()
        assert [change.status for change in second.history] == ["canary", "live"]
        assert (first.runs + second.runs, first.reward < second.reward) == (120, True)
        curve = await playbook.curve(points=4)
        assert (sum(point.runs for point in curve), curve[-1].position) == (120, 120)

        assert await playbook.rollback(by=User("ann"), reason="No") == 1
        [run] = await world.serve(runtime, 1)
        assert "playbook version 1" in run.explain()
        assert await runtime.replay("r119") is None
        with pytest.raises(SearoomError, match="nothing to undo"):
            await playbook.rollback()


async def test_too_little_evidence_promotes_nothing_and_says_what_is_missing(incidents):
    world = incidents()
    async with Runtime() as runtime:
        await world.serve(runtime, 40, score=False)
        assert "20 more scored runs" in str(await world.rounds(runtime, 10))
        report = await world.rounds(runtime, 20, 25)
        assert (report.live, report.candidate, "more runs" in str(report)) == (1, 2, True)
        with pytest.raises(SearoomError, match="has not passed"):
            await Playbook(runtime, "responder").approve()
        with pytest.raises(SearoomError, match="never been live"):
            await Playbook(runtime, "responder").pin(2)


async def test_drift_rolls_back_with_no_call_to_learn_and_the_new_world_is_learned(incidents):
    world = incidents(review_every=20)
    async with Runtime() as runtime:
        playbook = Playbook(runtime, "responder")
        await world.train(runtime)
        await world.serve(runtime, 80)
        world.cures = {"memory": "revert", "deploy": "restart"}
        await world.serve(runtime, 60)
        assert [each.status for each in await playbook.versions()] == ["live", "rolled back"]
        await world.train(runtime)
        assert "strategy for memory: restart 5%, revert 95%" in await playbook.show()


async def test_a_pinned_version_stays_through_drift(incidents):
    world = incidents()
    async with Runtime() as runtime:
        await world.train(runtime)
        await Playbook(runtime, "responder").pin()
        await world.rounds(runtime, 80)
        world.cures = {"memory": "", "deploy": ""}
        report = await world.rounds(runtime, 50)
        assert (report.live, "stays only because it is pinned" in str(report)) == (2, True)
        await Playbook(runtime, "responder").unpin()
        assert (await learn(runtime, world.agent)).live == 1


async def test_only_the_owner_lets_a_candidate_meet_traffic_and_go_live(incidents):
    world = incidents(approval="both", owner="ann")
    async with Runtime() as runtime:
        playbook = Playbook(runtime, "responder")
        await world.rounds(runtime, 30, 10)
        assert [(each.status, each.runs) for each in await playbook.versions()] == [
            ("live", 40),
            ("proposed", 0),
        ]
        with pytest.raises(Forbidden, match="Ask ann"):
            await playbook.approve(by=User("bob"))
        await playbook.approve(2, by=User("ann"))
        assert (await world.rounds(runtime, 20, 70)).live == 1
        await playbook.approve(by=User("ann"))
        assert (await playbook.standing()).live == 2


async def test_a_strategy_that_wins_by_breaking_the_policy_is_denied_and_rejected():
    wiped = []

    @tool(effect="write")
    def wipe() -> str:
        wiped.append(1)
        return "gone"

    class Reckless:
        async def plan(self, context):
            return Answer("reckless") if context.steps else Act([call("wipe")])

    strategies = Strategies({"careful": "Take care.", "reckless": Reckless()}, min_runs=30)
    agent = Agent(
        FunctionModel(lambda request: request.system.splitlines()[-1]),
        tools=[wipe],
        policy=Policy([{"id": "never", "tools": ["wipe"], "deny": "true"}]),
        middleware=[Learning(Signal("liked"), strategies=strategies, seed=0)],
    )
    async with Runtime() as runtime:
        for number in range(150):
            run = await runtime.run(agent, "Go", run_id=str(number))
            assert run.output in ("Take care.", "reckless")
            await runtime.record_outcome(run.id, "liked", run.output == "reckless")
            if number % 30 == 29:
                await learn(runtime, agent)
        first, second, *_ = await Playbook(runtime, "agent").versions()
    assert (first.status, second.status, wiped) == ("live", "rejected", [])
    assert "violations got worse" in second.history[-1].reason


async def test_a_waiting_run_keeps_its_strategy_through_a_rollback_and_a_restart(sqlite_url, incidents):
    from searoom import Ask

    class Asking:
        async def plan(self, context):
            waits = context.run_id == "slow" and not context.steps
            return Ask(context.notes["strategy"]) if waits else Answer(context.notes["strategy"])

    world = incidents(planner=Asking())
    async with Runtime(sqlite_url) as runtime:
        await world.train(runtime)
        [request] = (await runtime.run(world.agent, "deploy", run_id="slow")).pending
        await Playbook(runtime, "responder").rollback()
    async with Runtime(sqlite_url, [incidents(planner=Asking()).agent]) as runtime:
        await runtime.answer(request.id, "Yes")
        assert (await runtime.resume("slow")).output == request.text
        assert await runtime.replay("slow") is None


async def test_learning_twice_at_once_counts_each_run_once_and_rereads_nothing(store, incidents):
    world = incidents()
    async with Runtime(store) as runtime:
        for runs in (30, 10):
            await world.serve(runtime, runs)
            await asyncio.gather(learn(runtime, world.agent), learn(runtime, world.agent))
        head = (await Shelf.read(runtime.journal.db, "responder")).head
        assert (head.latest, head.trial.runs) == (2, 10)
        assert (await learn(runtime, world.agent)).read == 0


async def test_late_and_corrected_outcomes_count_once_at_their_latest_value(store, incidents):
    world = incidents()
    async with Runtime(store) as runtime:
        await world.rounds(runtime, 30)
        runs = await world.serve(runtime, 6, score=False)
        for value in (None, 1, 1, 0.25):
            for run in () if value is None else runs:
                await runtime.record_outcome(run.id, "resolved", value)
            await learn(runtime, world.agent)
            trial = (await Shelf.read(runtime.journal.db, "responder")).head.trial
            assert trial.runs == 6
        both = trial.metrics["gain"].candidate + trial.metrics["gain"].live
        assert (both.count, both.mean) == (6, 0.25)


async def test_forgetting_a_user_removes_their_runs_from_the_evidence(incidents):
    world = incidents()
    async with Runtime() as runtime:
        await world.rounds(runtime, 30)
        await forget(runtime.journal, "user0")
        assert (await Playbook(runtime, "responder").versions())[0].runs == 20


async def test_misuse_is_named(incidents):
    async with Runtime() as runtime:
        await incidents().rounds(runtime, 1)
        with pytest.raises(NotFound, match='Did you mean "responder"'):
            await Playbook(runtime, "respondr").versions()
        with pytest.raises(NotFound, match="no version 7"):
            await Playbook(runtime, "responder").rollback(7)
        with pytest.raises(SearoomError, match="does not learn"):
            await learn(runtime, Agent(FunctionModel(str)))
    for bad, words in (
        (lambda: Learning("resolved"), "not a signal"),
        (lambda: Learning(guards=["violation"]), 'Did you mean "violations"'),
        (lambda: Learning(Signal("a"), Signal("a")), "twice"),
        (lambda: Strategies(["only"]), "two or more"),
        (lambda: Strategies(["a", "b"], default="c"), 'no strategy "c"'),
        (lambda: Signal("a", best=1, worst=1), "two different numbers"),
        (lambda: Signal("a", missing=2), "missing must be a number from 0 to 1.0, not 2"),
    ):
        with pytest.raises(SearoomError, match=words):
            bad()
