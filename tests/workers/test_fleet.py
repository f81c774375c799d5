import asyncio
from contextlib import asynccontextmanager

import pytest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.service import RPCError

from searoom import Agent, Budget, Policy, Runtime, SearoomError, tool
from searoom.core.errors import UsageError
from searoom.objectives import Allowance, Every, Objective, Objectives, On
from searoom.testing import FunctionModel, ScriptedModel, call
from searoom.workers import Fleet, relay, workflows
from searoom.workers.queues import Queues
from tests.services import own
from tests.support import until


def payer(paid, script=None, **rule):
    @tool(effect="write")
    async def pay(to: str) -> str:
        paid.append(to)
        return "private result"

    policy = Policy([{"id": "ask", "tools": ["pay"], "ask": "true", **rule}])
    model = ScriptedModel(script or [call("pay", to="private name"), "private answer"])
    return Agent(model, name="payer", tools=[pay], policy=policy)


async def eventually(check):
    async with asyncio.timeout(90):
        while not (found := await check()):
            await asyncio.sleep(0.05)
    return found


async def reaches(rt, run_id, status):
    async def check():
        return (run := await rt.get(run_id)).status == status and run

    return await eventually(check)


@pytest.fixture
def fleet_of(temporal, queue, sqlite_url):
    @asynccontextmanager
    async def opened(*agents, store=sqlite_url):
        async with Runtime(store, agents) as rt:
            yield rt, await Fleet.connect(rt, temporal, queue=queue)

    return opened


@pytest.fixture
async def workflow(temporal, queue):
    client = await Client.connect(temporal)
    return lambda run_id: client.get_workflow_handle(f"{queue}/run/{run_id}")


@pytest.fixture
def eager_relay(monkeypatch):
    monkeypatch.setattr(relay, "SWEEP", 0.5)
    monkeypatch.setattr(relay, "GRACE", 0.0)


async def test_a_waiting_run_holds_nothing_and_a_plain_decision_wakes_it(fleet_of, workflow, postgres_url):
    paid, unpaid = [], []
    async with (
        fleet_of(payer(paid), store=postgres_url) as (_, workers),
        fleet_of(payer(unpaid), store=postgres_url) as (rt, fleet),
    ):
        run = await fleet.start("payer", "private message")
        assert (await fleet.start("payer", "private message", run_id=run.id)).status == "running"
        async with workers.working(concurrency=1):
            await workflow(run.id).result()
            history = [await workflow(run.id).fetch_history()]
            await rt.approve((await rt.get(run.id)).pending[0].id)
            assert (await reaches(rt, run.id, "done")).output == "private answer"
            await workflow(run.id).result()
            history.append(await workflow(run.id).fetch_history())
        assert (paid, unpaid) == (["private name"], [])
        assert await rt.replay(run.id) is None
    sent = b"".join(event.SerializeToString() for each in history for event in each.events)
    assert run.id.encode() in sent and b"private" not in sent


async def test_a_request_times_out_on_temporals_timer(fleet_of, workflow, monkeypatch):
    monkeypatch.setattr(relay, "GRACE", 3600.0)
    paid = []
    async with fleet_of(payer(paid, timeout="1s", on_timeout="approve")) as (rt, fleet), fleet.working():
        run = await fleet.start("payer", "Pay.")
        await workflow(run.id).result()
        assert paid and (await rt.get(run.id)).status == "done"


async def test_a_decision_cuts_a_timer_short(fleet_of, workflow):
    async with fleet_of(payer([], timeout="4h")) as (rt, fleet), fleet.working():
        run = await reaches(rt, (await fleet.start("payer", "Pay.")).id, "waiting")
        assert (await workflow(run.id).describe()).status == WorkflowExecutionStatus.RUNNING
        await rt.reject(run.pending[0].id)
        await workflow(run.id).result()
        assert (await rt.get(run.id)).status == "done"


async def test_runs_that_temporal_never_heard_of_are_adopted(fleet_of, eager_relay):
    paid, other = [], Agent(ScriptedModel(["Hi."]), name="other")
    async with fleet_of(payer(paid, timeout="1s", on_timeout="approve"), other) as (rt, fleet):
        recorded, timed = await rt.submit("payer", "Pay."), await rt.run("payer", "Pay.")
        foreign = await rt.submit(other, "Hello.")
        async with fleet.working("payer"):
            await reaches(rt, recorded.id, "done")
            await reaches(rt, timed.id, "done")
        assert len(paid) == 2 and len(await rt.events(foreign.id)) == 1


async def test_a_late_or_repeated_task_changes_nothing(fleet_of, workflow, temporal, queue):
    broken, client = Agent(ScriptedModel([]), name="broken"), await Client.connect(temporal)
    async with fleet_of(payer([]), broken) as (rt, fleet), fleet.working():
        for run in (await rt.run("payer", "Pay."), await rt.run("broken", "Fail.")):
            before = await rt.events(run.id)
            await Queues(client, queue).put(run.id, run.agent, asked=1)
            await workflow(run.id).result()
            assert run.status in ("waiting", "failed") and await rt.events(run.id) == before


async def test_a_failed_run_is_tried_again_only_when_it_is_handed_over(fleet_of, workflow):
    tries = []

    def reply(request):
        tries.append(1)
        if len(tries) == 1:
            raise ValueError("down")
        return "Up."

    async with fleet_of(Agent(FunctionModel(reply))) as (rt, fleet), fleet.working():
        run = await fleet.start("agent", "Hello.", run_id="r")
        await workflow(run.id).result()
        assert (await fleet.start("agent", "Hello.", run_id="r")).status == "failed" and len(tries) == 1
        await fleet.resume("r")
        assert (await reaches(rt, "r", "done")).output == "Up."


async def test_a_threads_runs_go_in_the_order_in_which_they_were_recorded(fleet_of):
    agent = Agent(
        FunctionModel(lambda request: "".join(m.content for m in request.messages if m.role == "user"))
    )
    async with fleet_of(agent) as (rt, fleet):
        runs = [await rt.submit(agent, letter, thread="t") for letter in "abc"]
        for run in reversed(runs):
            await fleet.resume(run.id)
        async with fleet.working(concurrency=1):
            assert [(await reaches(rt, run.id, "done")).output for run in runs] == ["a", "ab", "abc"]


async def test_neither_steps_nor_waits_outgrow_the_history(fleet_of, workflow, monkeypatch):
    monkeypatch.setattr(workflows, "TURNS", 2)

    @tool(effect="read")
    async def look(number: int) -> int:
        return number

    script = [
        *(call("look", number=n) for n in range(200)),
        *(call("pay", to=each) for each in "abc"),
        "Done.",
    ]
    agent = payer(paid := [], script, timeout="4h")
    agent = agent.replace(tools=[*agent.tools.values(), look], budget=Budget(steps=None))
    async with fleet_of(agent) as (rt, fleet), fleet.working():
        run = await fleet.start(agent, "Go.")
        for _ in "abc":
            [request] = await eventually(rt.pending)
            await rt.approve(request.id)
        await reaches(rt, run.id, "done")
        await workflow(run.id).result()
    events = (await workflow(run.id).fetch_history()).events
    assert events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    assert paid == ["a", "b", "c"] and len(events) < 60


async def test_a_worker_that_stops_lets_its_runs_finish_or_passes_them_on(fleet_of):
    began, release = [], asyncio.Event()

    @tool(effect="write", idempotent=True)
    async def slow() -> str:
        began.append(1)
        await release.wait()
        return "ok"

    agent = Agent(ScriptedModel([call("slow"), "Done."]), tools=[slow])
    async with fleet_of(agent) as (rt, fleet):
        async with fleet.working(grace=0):
            run = await fleet.start(agent, "Go.")
            await until(lambda: began, 90)
        assert (await rt.journal.info(run.id)).writer == ""
        async with fleet.working(grace=90):
            await until(lambda: len(began) == 2, 90)
            asyncio.get_running_loop().call_later(0.5, release.set)
        assert (await rt.get(run.id)).status == "done"


async def test_objectives_tick_on_a_schedule_and_on_events(fleet_of, temporal, queue, eager_relay):
    agent, settings = Agent(ScriptedModel(["Looked."])), {"owner": "ann", "budget": Allowance(runs=50)}
    timed = Objective("timed", "Look.", agent=agent, triggers=[Every("1s")], **settings)
    told = Objective("told", "Look.", agent=agent, triggers=[On("ticket")], **settings)
    schedule = (await Client.connect(temporal)).get_schedule_handle(f"{queue}/objective/timed")
    async with fleet_of(timed.agent) as (rt, fleet), fleet.working(objectives=[timed, told]):
        objectives = Objectives(rt, [timed, told])

        async def done(name, count):
            return (await objectives.get(name)).counts.get("done", 0) >= count

        async def removed():
            try:
                await schedule.describe()
            except RPCError:
                return True

        await eventually(lambda: done("timed", 2))
        await objectives.send("ticket", {"id": 1})
        await eventually(lambda: done("told", 1))
        assert not await removed()
        await objectives.stop("timed")
        await objectives.stop("told")
        await eventually(removed)


async def test_runs_outlive_a_temporal_that_loses_everything(sqlite_url, caplog, eager_relay):
    paid = []
    with own("temporal") as server:
        async with Runtime(sqlite_url, [payer(paid)]) as rt:
            fleet = await Fleet.connect(rt, server.address)
            async with fleet.working(grace=0):
                first = await reaches(rt, (await fleet.start("payer", "Pay.")).id, "waiting")
                await server.stop()
                with pytest.raises(SearoomError, match=f"Temporal at {server.address} cannot be reached"):
                    await Fleet.connect(rt, server.address)
                await rt.approve(first.pending[0].id)
                second = await fleet.start("payer", "Pay.")
                await until(lambda: "This worker waits" in caplog.text, 90)
                assert not paid
                await server.start()
                await reaches(rt, first.id, "done")
                await reaches(rt, second.id, "waiting")


async def test_misuse_is_named(fleet_of, temporal, monkeypatch):
    async with Runtime("memory://") as rt:
        with pytest.raises(UsageError, match="in memory"):
            await Fleet.connect(rt, temporal)
    async with fleet_of(payer([])) as (rt, fleet):
        with pytest.raises(UsageError, match='no run "nope"'):
            await fleet.resume("nope")
        with pytest.raises(UsageError, match='no agent "nope"'):
            async with fleet.working("nope"):
                pass
        goal = Objective("goal", "Pay.", agent=rt.agents["payer"], owner="ann", budget=Allowance(runs=1))
        with pytest.raises(UsageError, match="cannot brief"):
            async with fleet.working(objectives=[goal]):
                pass
        with pytest.raises(UsageError, match="queue"):
            await Fleet.connect(rt, temporal, queue="a/b")
        with pytest.raises(UsageError, match="host:port"):
            await Fleet.connect(rt, "not an address")
        monkeypatch.setenv("TEMPORAL_NAMESPACE", "missing")
        with pytest.raises(UsageError, match="missing.*TEMPORAL_NAMESPACE"):
            await Fleet.connect(rt, temporal)


async def test_a_worker_leaves_an_eval_s_trial_alone(fleet_of, workflow):
    async with fleet_of(payer([])) as (rt, fleet):
        run = await fleet.start("payer", "go", labels={"eval": "case"})
        async with fleet.working():
            await workflow(run.id).result()
        assert [event.kind for event in await rt.events(run.id)] == ["started"]
