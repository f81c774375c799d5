import asyncio
import threading

import pytest

from searoom import Agent, Budget, Result, Runtime, SearoomError, tool
from searoom.core.model import Usage
from searoom.events import Delta, Remarked
from searoom.middleware import (
    Failover,
    Middleware,
    RateLimit,
    Retry,
    Timeout,
    Unsuitable,
    failover,
    limits,
    retry,
)
from searoom.models import ModelError, ModelReply, resolve
from searoom.planners import ModelPlanner
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.support import until


class Clock:
    """Stands in for `time` and `asyncio` in the middleware's modules, so that no test waits."""

    wrap_future = staticmethod(asyncio.wrap_future)

    def __init__(self):
        self.now, self.waits = 1000.0, []

    def monotonic(self):
        return self.now

    async def sleep(self, seconds):
        self.waits.append(seconds)
        self.now += seconds
        await asyncio.sleep(0)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    for module, name in ((retry, "asyncio"), (limits, "asyncio"), (limits, "time"), (failover, "time")):
        monkeypatch.setattr(module, name, clock)
    return clock


class Flaky(FunctionModel):
    def __init__(self, name, error=None):
        super().__init__(self.answer, name=name)
        self.error, self.asked = error, 0

    def answer(self, request):
        self.asked += 1
        if self.error:
            raise self.error
        return self.name


DOWN = ModelError("It is down.", "transient")


async def remarks(agent, **options):
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, "Go.", **options)
        assert run.status != "done" or await runtime.replay(run.id) is None
        return run, [event for event in await runtime.events(run.id) if isinstance(event, Remarked)]


async def test_retries_are_on_by_default_and_back_off_with_jitter(clock):
    run, seen = await remarks(Agent(model := Flaky("a", DOWN)))
    assert (run.status, model.asked, [each.topic for each in seen]) == ("failed", 5, ["retry"] * 4)
    assert all(most / 2 < wait < most for wait, most in zip(clock.waits, (0.5, 1, 2, 4), strict=True))
    assert "It is down." in run.error
    assert "Trying again" in run.explain()


async def test_a_wait_is_never_shorter_than_the_server_asks(clock):
    await remarks(Agent(Flaky("a", ModelError("Busy.", "transient", retry_after=20))))
    assert 20 <= min(clock.waits) <= max(clock.waits) <= 22


async def test_a_very_long_wait_goes_to_the_backup_until_it_is_over(clock):
    primary = Flaky("a", ModelError("Busy.", "transient", retry_after=3600))
    agent = Agent([primary, Flaky("b")])
    assert (await agent.run("Go.")).output == "b"
    clock.now += 3000
    await agent.run("Go.")
    assert (primary.asked, clock.waits) == (1, [])


async def test_a_circuit_opens_for_all_runs_and_closes_when_the_model_is_back(clock):
    primary = Flaky("a", DOWN)
    agent = Agent([primary, Flaky("b")])
    assert (await agent.run("Go.")).output == "b"
    run, seen = await remarks(agent)
    assert (run.output, primary.asked) == ("b", 5)
    assert seen[0].text == "Turning to b. The circuit of a is open."
    primary.error = None
    clock.now += 31
    assert [(await agent.run("Go.")).output for _ in range(2)] == ["a", "a"]


async def test_only_one_call_tests_a_model_that_was_down(clock):
    primary, answered = Flaky("a", DOWN), asyncio.Event()
    agent = Agent([primary, Flaky("b")])
    await agent.run("Go.")
    clock.now += 31
    asked = []
    primary.function = lambda request: asked.append(1) or answered.wait()
    test = asyncio.ensure_future(agent.run("Go."))
    await until(lambda: asked)
    assert (await agent.run("Go.")).output == "b"
    answered.set()
    await test
    assert asked == [1]


async def test_when_every_model_is_down_each_is_named_and_the_run_can_be_resumed_at_once():
    models = [Flaky(name, ModelError(f"{name} is down.", "transient")) for name in "ab"]
    async with Runtime("memory://") as runtime:
        run = await runtime.run(Agent(models), "Go.")
        assert "a is down" in run.error
        assert "b is down" in run.error
        models[1].error = None
        assert (await runtime.resume(run.id)).output == "b"


async def test_a_permanent_error_fails_over_only_when_asked_to():
    primary, backup = Flaky("a", ModelError("Bad key.")), Flaky("b")
    assert ((await Agent([primary, backup]).run("Go.")).error, backup.asked) == ("Bad key.", 0)
    assert (await Agent(primary, middleware=[Failover(backup, on_permanent=True)]).run("Go.")).output == "b"


async def test_a_model_that_is_unsuitable_for_one_request_still_serves_the_next():
    class Picky(Middleware):
        order = 90

        async def wrap_model(self, run, request, proceed):
            if request.model.name == "a" and "secret" in run.state.message:
                raise Unsuitable("a may not see this.")
            return await proceed(request)

    agent = Agent([Flaky("a"), Flaky("b")], middleware=[Picky()])
    assert [(await agent.run(message)).output for message in ("A secret.", "Hello.")] == ["b", "a"]


async def test_a_role_with_a_model_of_its_own_does_not_fall_back_on_the_agents():
    run = await Agent([Flaky("a"), Flaky("b")], planner=ModelPlanner(Flaky("own", DOWN))).run("Go.")
    assert run.status == "failed"


async def test_a_backup_that_could_not_work_is_reported_before_it_is_needed():
    assert "ANTHROPIC_API_KEY" in (await Agent([Flaky("a"), "anthropic:m"]).run("Go.")).error
    unpriced = resolve("vllm:m", base_url="http://box.invalid")
    assert "no known price" in (await Agent([Flaky("a"), unpriced], budget=Budget(cost=1)).run("Go.")).error


@pytest.mark.parametrize(
    ("effect", "failure", "calls"),
    [
        ("read", ConnectionError("reset"), 3),
        ("read", Result("busy", "error", transient=True), 3),
        ("read", ValueError("wrong"), 1),
        ("write", ConnectionError("reset"), 1),
        ("write", Result("busy", "error", transient=True), 1),
    ],
)
async def test_only_passing_failures_of_reads_are_retried(effect, failure, calls):
    made = []

    @tool(effect=effect)
    async def fetch() -> str:
        made.append(1)
        if len(made) == 3:
            return "found"
        if isinstance(failure, Exception):
            raise failure
        return failure

    model = FunctionModel(lambda request: request.messages[-1].content if request.turn else call("fetch"))
    run, seen = await remarks(Agent(model, tools=[fetch]))
    assert (len(made), len(seen), run.output == "found") == (calls, calls - 1, calls == 3)


async def test_a_call_that_hangs_is_timed_out_and_retried():
    asked = []

    async def hang(request):
        asked.append(1)
        await asyncio.Event().wait()

    run = await Agent(FunctionModel(hang), middleware=[Timeout(0.01), Retry(2)]).run("Go.")
    assert len(asked) == 2
    assert "Timeout(total=" in run.error


async def test_each_of_several_calls_is_held_to_its_own_limit_and_a_cancellation_stays_one():
    asked = []

    async def hang(request):
        asked.append(1)
        await asyncio.Event().wait()

    def start(seconds):
        agent = Agent(FunctionModel(hang), middleware=[Timeout(seconds), Retry(1)])
        return asyncio.ensure_future(agent.run("Go."))

    patient, *hasty = map(start, (900, 0.03, 0.01))
    assert [run.error.split()[4] for run in await asyncio.gather(*hasty)] == ["0.03", "0.01"]
    assert len(asked) == 3 and not patient.done()
    patient.cancel()
    await asyncio.wait([patient])
    assert patient.cancelled()


async def test_signs_of_life_put_off_the_idle_limit_and_are_not_shown(monkeypatch):
    loop, ahead = asyncio.get_running_loop(), [0]
    real = loop.time
    monkeypatch.setattr(loop, "time", lambda: real() + ahead[0])

    async def think(request):
        for _ in range(4):
            ahead[0] += 100
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            request.on_delta(Delta())
        return "Done."

    items = [item async for item in Agent(FunctionModel(think), middleware=[Retry(1)]).stream("Go.")]
    assert [item.text for item in items if isinstance(item, Delta)] == [items[-1].output] == ["Done."]


async def test_agents_that_share_a_limit_stay_within_its_rate(clock):
    limit, starts = RateLimit(requests=3, window=10), []
    agents = [
        Agent(FunctionModel(lambda _: starts.append(clock.now) or "ok"), middleware=[limit]) for _ in range(8)
    ]
    seen = [(await remarks(agent))[1] for agent in agents]
    assert [start - 1000 for start in starts] == [0, 0, 0, 10, 10, 10, 20, 20]
    assert [(each.topic, each.data) for each in seen[3]] == [("rate_limit", {"wait": 10})]


async def test_tokens_are_limited_for_the_models_that_are_named(clock):
    limit = RateLimit(tokens=100, model="dear*")
    for name in ("dear", "cheap", "dear", "cheap", "dear"):
        assert not clock.waits
        model = FunctionModel(lambda _: ModelReply("ok", usage=Usage(60)), name=name)
        await Agent(model, middleware=[limit]).run("Go.")
    assert clock.waits == [60]


async def test_concurrency_is_limited_across_event_loops_and_survives_cancellation():
    limit, inside, most, go = RateLimit(concurrency=2), [], [], threading.Event()

    async def hold(request):
        inside.append(1)
        most.append(len(inside))
        try:
            await until(go.is_set)
        finally:
            inside.pop()
        return "ok"

    def agent():
        return Agent(FunctionModel(hold), middleware=[limit])

    doomed = [asyncio.ensure_future(agent().run("Go.")) for _ in range(4)]
    await until(lambda: len(inside) == 2)
    others = [asyncio.ensure_future(asyncio.to_thread(asyncio.run, agent().run("Go."))) for _ in range(3)]
    for task in reversed(doomed):
        task.cancel()
    await asyncio.wait(doomed)
    await until(lambda: len(inside) == 2)
    go.set()
    assert [run.output for run in await asyncio.gather(*others)] == ["ok"] * 3
    assert max(most) == 2


async def test_a_tool_can_be_limited_too(clock):
    @tool(effect="read")
    async def search(page: int) -> str:
        return "found"

    model = ScriptedModel([[call("search", page=page) for page in range(3)], "ok"])
    run, _ = await remarks(
        Agent(model, tools=[search], middleware=[RateLimit(requests=1, window=2, tool="sea*")])
    )
    assert (run.output, clock.waits) == ("ok", [2, 2])


@pytest.mark.parametrize(
    "make",
    [
        Failover,
        RateLimit,
        lambda: Retry(0),
        lambda: Timeout("soon"),
        lambda: RateLimit(requests=float("nan")),
    ],
)
def test_wrong_settings_are_refused(make):
    with pytest.raises(SearoomError):
        make()
