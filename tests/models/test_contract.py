"""What every adapter does, the bridge to Pydantic AI included, plain and streaming."""

import json
import re
from importlib.util import find_spec

import pytest
from pydantic import BaseModel

from benchmarks.faults.protocols import Turn
from benchmarks.faults.server import RESET, Broken, Http, error
from searoom import Agent, Budget, Media, Result, Runtime, tool
from searoom.middleware import Retry
from searoom.models import Price
from tests.models.rig import ADAPTERS, DONE, KEY, Rig, pays, plain_only
from tests.support import needs


@pytest.fixture(params=[*ADAPTERS, "bridge-chat", "bridge-anthropic"])
async def rig(request, streaming):
    needs(request.param in ADAPTERS or find_spec("pydantic_ai"), "needs the pydantic-ai extra")
    async with Rig(request.param, streaming) as rig:
        yield rig
        if hasattr(rig, "client"):
            await rig.client.close()


async def test_text_is_the_output_unchanged(rig):
    text = " Grüße,\n\u2028世界 🌊 "
    run = await rig.run(Turn(text), agent=rig.agent(instructions="Be brief."))
    assert run.output == text
    assert rig.shown == (text if rig.streaming else "")
    assert all(delta.text for delta in rig.deltas)
    assert bool(rig.sent.get("stream")) == rig.streaming
    assert json.dumps(rig.sent).count("Be brief.") == 1


async def test_parallel_calls_run_in_order_and_their_results_go_back(rig):
    run = await rig.run(pays(1, 2), DONE)
    assert (run.output, rig.paid) == ("Done.", [1, 2])
    assert re.findall(r"paid \d", str(rig.results)) == ["paid 1", "paid 2"]
    assert rig.calls == [("c1", "pay", {"amount": 1}), ("c2", "pay", {"amount": 2})]


async def test_usage_has_cached_and_reasoning_tokens_and_a_cost(rig):
    model = rig.model(price=Price(input=10, output=50, cached=1))
    usage = (await rig.run(DONE, agent=rig.agent(model, budget=Budget(cost=1)))).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (100, 60, 20)
    assert usage.reasoning_tokens == 5 or rig.prefix == "bridge-anthropic"
    assert usage.cost == pytest.approx((40 * 10 + 60 * 1 + 20 * 50) / 1e6)


@pytest.mark.parametrize(("with_tools", "streaming"), [(False, False), (True, True)])
async def test_typed_output_is_asked_for_validated_and_retried(rig, with_tools):
    class Bill(BaseModel):
        grand_total: int

    agent = rig.agent(output=Bill, tools=[rig.pay] * with_tools)
    run = await rig.run(Turn("Seven."), Turn('{"grand_total": 7}'), agent=agent)
    assert run.output == Bill(grand_total=7)
    assert "grand_total" in json.dumps(rig.requests[0].body)


@plain_only
async def test_images_and_pdfs_reach_the_model_from_people_and_from_tools(rig):
    image, pdf, chart = (
        Media.of(b"one", "image/png"),
        Media.of(b"two", "application/pdf"),
        Media.of(b"six", "image/png"),
    )

    @tool(effect="read")
    def draw() -> Result:
        return Result("drawn", media=(chart,))

    turn = Turn(calls=[("a", "draw", "{}"), ("b", "draw", "{}")])
    run = await rig.run(turn, DONE, agent=rig.agent(tools=[draw]), media=[image, pdf])
    assert run.output == "Done."
    assert [json.dumps(rig.sent).count(each.data) for each in (image, pdf, chart)] == [1, 1, 2]


async def test_reasoning_survives_a_resume_in_a_new_runtime(rig, sqlite_url):
    outage = Http(401, error("Expired", "authentication_error"))
    failed = await rig.run(pays(1, reasoning="deep thought"), outage, store=sqlite_url, run_id="r")
    assert failed.status == "failed"
    if rig.prefix.startswith("bridge"):
        await rig.client.close()
    run = await resumed(rig, sqlite_url)
    assert (run.output, rig.paid) == ("Done.", [1])
    assert json.dumps(rig.sent).count("deep thought") == 1


async def resumed(rig, store):
    rig.script = [DONE]
    async with Runtime(store, [rig.agent()]) as runtime:
        return await runtime.resume("r")


@plain_only
async def test_each_request_starts_with_the_one_before_so_that_caches_hit(rig):
    await rig.run(pays(1), pays(2), DONE, agent=rig.agent(instructions="Be brief."))
    second, third = (dict(request.body) for request in rig.requests[1:])
    key = "input" if "input" in third else "messages"
    earlier, later = second.pop(key), third.pop(key)
    assert (second, earlier) == (third, later[: len(earlier)])


async def test_a_cut_off_call_never_runs(rig):
    cut = Turn(calls=[("a", "pay", '{"amount": 5}'), ("b", "pay", '{"amount": 10')], finish="length")
    if rig.prefix == "bridge-anthropic":
        cut = Turn(calls=[("a", "pay", '{"amount": 5}'), ("b", "pay", "{}")], finish="length")
    run = await rig.run(cut, pays(1000), DONE)
    assert (run.output, rig.paid) == ("Done.", [1000])
    assert all("cut off" in str(result) for result in rig.results[:2])


PASSING = [
    RESET,
    Broken(Turn("You owe noth")),
    Broken(Turn("You owe noth"), "reset"),
    Broken(pays(9)),
    Broken(Turn("You owe noth"), error("Overloaded", "overloaded_error")),
    Http(429, error("Slow down", "rate_limit_error")),
    Http(500, error("Oops")),
    Http(503, "<html>Bad gateway</html>", {"content-type": "text/html"}),
    Http(529, error("Overloaded", "overloaded_error")),
    Turn(),
]
PERMANENT = [
    (401, "authentication_error", f"Incorrect key: {KEY}", "key"),
    (404, "not_found_error", "No such model", "model's name"),
    (429, "insufficient_quota", "You exceeded your current quota", "quota is used up"),
    (400, "invalid_request_error", "Your credit balance is too low", "quota is used up"),
    (400, "invalid_request_error", "Unknown parameter: colour", "settings"),
]


async def test_each_passing_fault_is_retried_out_of_the_models_sight(rig):
    agent = Agent(rig.model(), tools=[rig.pay], middleware=[Retry(len(PASSING) + 1, first_wait=0)])
    run = await rig.run(*PASSING, DONE, agent=agent)
    assert (run.output, rig.paid) == ("Done.", []), run.error
    assert [remark.topic for remark in rig.remarks] == ["retry"] * len(PASSING)
    assert all(request.body == rig.sent for request in rig.requests)
    assert rig.shown == ("Done." if rig.streaming else "")


async def test_each_permanent_fault_fails_at_once_with_the_message_and_the_fix(rig):
    agent = rig.agent()
    for count, (status, kind, said, fix) in enumerate(PERMANENT, 1):
        run = await rig.run(Http(status, error(said, kind)), agent=agent)
        assert (run.status, len(rig.requests)) == ("failed", count), said
        assert said.replace(KEY, "[secret]") in run.error
        assert fix in run.error
