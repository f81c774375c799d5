import pytest

from searoom import Act, Agent, Answer, Budget, Call, Fallback, Runtime, tool
from searoom.context import ContextWindow, ModelCompactor, RuleCompactor
from searoom.core.errors import ModelError, UsageError
from searoom.core.events import Compacted, Remarked
from searoom.core.messages import Opaque
from searoom.core.model import ModelReply, Usage
from searoom.core.values import as_text
from searoom.testing import FunctionModel, ScriptedModel, call

GOAL = "Go through the ledger. Never touch account 4417."


@tool(effect="read")
async def page(number: int) -> str:
    return f"Page {number}. " + "Nothing unusual is on it. " * 8


@tool(effect="write")
async def pay(amount: int) -> str:
    return "receipt R-77"


def characters(request):
    return len(request.system) + sum(
        len(each.content) + sum(len(as_text(c.args) + c.tool) for c in each.calls)
        for each in request.messages
    )


def reader(steps, seen, window=None, refuse_above=None):
    def reply(request):
        if refuse_above and characters(request) > refuse_above:
            seen.append(None)
            raise ModelError("The prompt is too long.", "context")
        seen.append(request)
        if request.turn >= steps:
            return "done"
        calls = (call("page", number=request.turn), call("page", number=-request.turn))
        return ModelReply(calls=calls[: 1 + request.turn % 2], opaque=Opaque("p", {"turn": request.turn}))

    model = FunctionModel(reply)
    model.window = window
    return model


def agent(model, window=None, **options):
    middleware = [window or ContextWindow()]
    return Agent(model, tools=[page, pay], budget=Budget(steps=None), middleware=middleware, **options)


def of(events, kind):
    return [each for each in events if isinstance(each, kind)]


async def test_a_thousand_steps_stay_in_the_window_with_pairs_reasoning_and_the_first_constraint():
    seen = []
    async with Runtime() as rt:
        run = await rt.run(agent(reader(1000, seen, window=8000)), GOAL)
        assert run.output == "done"
        assert await rt.replay(run.id) is None
        assert 10 < len(of(await rt.events(run.id), Compacted)) < 100
    assert max(map(characters, seen)) < 8000 * 3
    assert GOAL in seen[-1].messages[0].content
    for request in seen:
        asked = [c.id for message in request.messages for c in message.calls]
        assert asked == [message.call_id for message in request.messages if message.role == "tool"]
        assert all(m.opaque.data["turn"] == m.calls[0].args["number"] for m in request.messages if m.calls)


async def test_with_no_known_window_nothing_is_compacted():
    seen = []
    await agent(reader(150, seen)).run(GOAL)
    assert len(seen[-1].messages) > 300


async def test_an_overflow_is_compacted_and_retried_and_the_lesson_is_kept(store):
    seen = []
    async with Runtime(store) as rt:
        run = await rt.run(agent(reader(100, seen, refuse_above=6000)), GOAL)
        assert run.output == "done"
        assert await rt.replay(run.id) is None
    assert seen.count(None) == 1


async def test_a_second_overflow_fails_the_run():
    refusals = []

    def reply(request):
        if request.turn < 20:
            return call("page", number=request.turn)
        refusals.append(len(request.messages))
        raise ModelError("The prompt is too long.", "context")

    run = await agent(FunctionModel(reply)).run(GOAL)
    assert run.status == "failed" and "too long" in run.error
    assert len(refusals) == 2 and refusals[1] < refusals[0]


@pytest.mark.parametrize("script", [[], [" "] * 99, [ModelReply("cut sh", finish="length")] * 99])
async def test_a_compactor_that_fails_or_says_nothing_loses_nothing(script):
    seen = []
    window = ContextWindow(1000, compactor=ModelCompactor(ScriptedModel(script)))
    async with Runtime() as rt:
        run = await rt.run(agent(reader(12, seen), window), GOAL)
        events = await rt.events(run.id)
        assert await rt.replay(run.id) is None
    assert run.output == "done" and not of(events, Compacted)
    assert "history was kept" in of(events, Remarked)[0].text
    assert len(seen[-1].messages) == 1 + 12 + 18


async def test_a_model_writes_the_record_under_its_own_role_and_cannot_lose_the_goal():
    seen, prompts = [], []
    writer = FunctionModel(lambda request: prompts.append(request) or "Read many pages.", name="small")
    writer.window = 600
    async with Runtime() as rt:
        run = await rt.run(
            agent(reader(40, seen), ContextWindow(2000, compactor=ModelCompactor(writer))), GOAL
        )
        assert await rt.replay(run.id) is None
    assert GOAL in seen[-1].messages[0].content and "Read many pages." in seen[-1].messages[0].content
    assert max(map(characters, prompts)) < 600 * 3
    assert "compactor (small)" in run.explain()


async def test_rules_take_over_from_a_failed_model():
    seen = []
    compactor = Fallback(ModelCompactor(ScriptedModel([])), RuleCompactor())
    await agent(reader(30, seen), ContextWindow(1000, compactor=compactor)).run(GOAL)
    assert "- read page(" in seen[-1].messages[0].content


async def test_the_plan_and_early_writes_outlast_many_compactions():
    class Planner:
        async def plan(self, context):
            if not context.steps:
                return Act([Call("pay", {"amount": 5})], notes={"plan": ["pay", "audit"], "_key": "hush"})
            reply = await context.generate(context.messages)
            return Act(reply.calls) if reply.calls else Answer(reply.text)

    seen = []
    await agent(reader(120, seen, window=2000), planner=Planner()).run(GOAL)
    summary = seen[-1].messages[0].content
    assert '["pay","audit"]' in summary and "R-77" in summary and "hush" not in summary


async def test_constraints_last_through_a_long_thread_across_processes(sqlite_url):
    seen = []
    chat = agent(FunctionModel(lambda request: seen.append(request) or "Noted. " * 20), ContextWindow(1500))
    said = [GOAL, *(f"Here is remark {n}, about the weather in town and the trains." for n in range(45))]
    said[7] = "It rained. My budget is 300 euros."
    for message in said:
        await chat.run(message, store=sqlite_url, thread="t")
    summary = seen[-1].messages[0].content
    assert GOAL in summary and "My budget is 300 euros." in summary and "remark 2," not in summary
    assert seen[-1].messages[-1].content == said[-1]
    assert max(map(characters, seen)) < 1500 * 3


async def test_history_is_fitted_to_a_backups_window_once_it_is_needed():
    large, small = [], []
    primary, backup = reader(99, large, window=100_000), reader(45, small, window=1000)
    read, backup.name = primary.function, "backup"

    def fail_later(request):
        if request.turn >= 40:
            raise ModelError("It is down.", "transient", retry_after=999)
        return read(request)

    primary.function = fail_later
    async with Runtime() as rt:
        run = await rt.run(Agent([primary, backup], tools=[page], budget=Budget(steps=None)), GOAL)
        assert run.output == "done" and await rt.replay(run.id) is None
    assert characters(large[-1]) > 10_000 and max(map(characters, small)) < 4000


async def test_a_refusal_is_retried_even_with_nothing_to_compact():
    refusals = [ModelError("The prompt is too long.", "context")]

    def reply(request):
        if refusals:
            raise refusals.pop()
        return "done"

    async with Runtime() as rt:
        run = await rt.run(Agent(FunctionModel(reply)), GOAL)
        assert run.output == "done" and await rt.replay(run.id) is None


async def test_each_model_has_its_own_budget():
    seen = []
    await agent(reader(40, seen), ContextWindow({"other:*": 50_000, "func*": 1000})).run(GOAL)
    assert max(map(characters, seen)) < 3000


async def test_the_providers_count_corrects_a_low_estimate():
    counts = []

    def reply(request):
        counts.append(characters(request) * 2 // 3)
        calls = (call("page", number=request.turn),) * (request.turn < 80)
        return ModelReply("ok", calls, usage=Usage(input_tokens=counts[-1]))

    await agent(FunctionModel(reply), ContextWindow(4000)).run(GOAL)
    assert max(counts) < 4000


async def test_a_message_that_cannot_fit_is_sent_whole_with_a_warning(caplog):
    seen = []
    run = await agent(reader(0, seen, window=500)).run("word " * 2000)
    assert seen[0].messages[0].content == "word " * 2000
    assert "over the 500" in run.explain() and "over the 500" in caplog.text


@pytest.mark.parametrize("tokens", [0, -5, "8000", {"a": 1.5}])
def test_a_bad_budget_is_refused(tokens):
    with pytest.raises(UsageError, match="whole number"):
        ContextWindow(tokens)
