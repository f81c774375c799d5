import asyncio
import itertools

import pytest
from pydantic import BaseModel

from searoom import Agent, Budget, Policy, Runtime, ToolContext, ToolError, UsageError, User, tool
from searoom.core.model import ModelReply, Usage
from searoom.guardrails import Guardrails, PersonalData
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.support import until


def ledger_and_tool():
    ledger = []

    @tool(effect="write", hidden=True)
    def pay(amount: int) -> str:
        ledger.append(amount)
        return f"paid {amount}"

    return ledger, pay


def parent_of(*tools, **options):
    return Agent(ScriptedModel([call(tools[0].name), "done"]), name="parent", tools=tools, **options)


async def test_a_tool_that_waits_runs_again_without_repeating_its_nested_writes(sqlite_url):
    ledger, pay = ledger_and_tool()
    serial = itertools.count(1)

    @tool(effect="read")
    async def split(ctx: ToolContext):
        amount = await ctx.recall("amount", lambda: next(serial))
        first = [await ctx.call("pay", amount=amount) for _ in range(2)]
        return [*first, await ctx.call(pay, amount=int(await ctx.ask("And how much?")))]

    run = await parent_of(split, pay).run("go", store=sqlite_url)
    async with Runtime(sqlite_url, [parent_of(split, pay)]) as rt:
        await rt.answer(run.pending[0].id, "5")
        run = await rt.resume(run.id)
    assert (ledger, run.calls[0].result) == ([1, 1, 5], ["paid 1", "paid 1", "paid 5"])
    assert [each.path for each in run.calls] == ["1.1", "1.1.1", "1.1.2", "1.1.3"]


async def test_a_rerun_that_makes_another_write_fails_the_run():
    ledger, pay = ledger_and_tool()
    serial = itertools.count(1)

    @tool(effect="read")
    async def drift(ctx: ToolContext):
        await ctx.call(pay, amount=next(serial))
        await ctx.ask("?")

    run = await parent_of(drift).run("go", on_request=lambda request: "yes")
    assert (run.status, ledger, "ctx.recall" in run.error) == ("failed", [1], True)


async def test_a_tool_cannot_swallow_a_wait():
    @tool(effect="read")
    async def stubborn(ctx: ToolContext):
        await asyncio.gather(ctx.ask("?"), return_exceptions=True)
        return "went on"

    run = await parent_of(stubborn).run("go")
    assert (run.status, run.calls[0].status) == ("waiting", None)


class Sum(BaseModel):
    total: int


async def test_children_run_in_parallel_and_one_failing_does_not_stop_the_rest(store):
    good = Agent(ScriptedModel(['{"total": 3}']), name="good", output=Sum)
    bad = Agent(ScriptedModel([]), name="bad")

    @tool(effect="read", uses=[good, bad])
    async def both(ctx: ToolContext):
        failure, result = await asyncio.gather(ctx.run(bad, "a"), ctx.run(good, "b"), return_exceptions=True)
        return [isinstance(failure, ToolError), result.total]

    async with Runtime(store) as rt:
        run = await rt.run(parent_of(both), "go")
        assert (run.calls[0].result, run.usage.model_calls, await rt.replay(run.id)) == ([True, 3], 3, None)
        assert [info.id for info in await rt.runs()] == [run.id]
    assert "· bad · for local · failed" in run.explain()


async def test_children_spend_their_parent_s_budget():
    look = tool(lambda n=0: n, name="look", effect="read")
    spender = FunctionModel(lambda r: ModelReply(calls=(call("look", n=r.turn),), usage=Usage(10)))
    child = Agent(spender, name="child", tools=[look])

    @tool(effect="read")
    async def delegate(ctx: ToolContext):
        return await ctx.run(child, "spend")

    run = await parent_of(delegate, budget=Budget(tokens=30)).run("go")
    assert (run.status, run.usage.tokens, "30 tokens" in run.error) == ("failed", 30, True)


async def test_an_agent_that_starts_itself_stops_at_a_depth():
    @tool(effect="read")
    async def again(ctx: ToolContext):
        return await ctx.run(agent, "deeper")

    agent = parent_of(again)
    run = await agent.run("go")
    assert (run.status, "8 deep" in run.calls[-1].result) == ("done", True)


async def test_cancelling_ends_the_children_too(store):
    entered = []
    child = Agent(FunctionModel(lambda request: entered.append(1) or asyncio.Event().wait()), name="child")

    @tool(effect="read")
    async def delegate(ctx: ToolContext):
        return await ctx.run(child, "hang")

    async with Runtime(store) as rt:
        run = await rt.start(parent_of(delegate), "go")
        await until(lambda: entered)
        await rt.cancel(run.id)
        assert [(info.status, info.writer) for info in await rt.journal.runs()] == [("cancelled", "")] * 2


async def test_a_timeout_above_a_write_in_flight_leaves_that_write_in_doubt():
    started = []

    @tool(effect="write")
    async def pay():
        started.append(1)
        await asyncio.Event().wait()

    @tool(effect="read", timeout=0.3)
    async def wrapper(ctx: ToolContext):
        await ctx.call(pay)

    run = await parent_of(wrapper).run("go")
    assert ([(each.kind, each.tool) for each in run.pending], started) == ([("in_doubt", "pay")], [1])


async def test_a_child_with_its_parent_s_name_replays_as_itself():
    child = Agent(ScriptedModel(["below"]), name="parent", instructions="Other words.")

    async def delegate(ctx: ToolContext):
        return await ctx.run(child, "go")

    async with Runtime() as rt:
        for uses in ([], [child]):
            run = await rt.run(parent_of(tool(delegate, effect="read", uses=uses)), "go")
            assert (run.calls[0].result, await rt.replay(run.id)) == ("below", None)


async def test_a_revealed_value_that_a_tool_passes_on_is_journaled_as_its_placeholder():
    sent = []
    send = tool(lambda to="": sent.append(to), name="send", reveal=["to"])

    @tool(effect="read", reveal=["address"])
    async def relay(address: str, ctx: ToolContext):
        await ctx.note({"to": address})
        await ctx.recall("to", lambda: address)
        await ctx.call(send, to=address)
        await ctx.ask(f"Was {address} right?")

    model = ScriptedModel([call("relay", address="[EMAIL_1]")])
    agent = Agent(model, tools=[relay], middleware=[Guardrails(redact=[PersonalData()])])
    async with Runtime() as rt:
        run = await rt.run(agent, "Write to ann@example.com")
        assert "ann@" not in repr(await rt.events(run.id))
    assert (sent, run.pending[0].text) == (["ann@example.com"], "Was ann@example.com right?")


async def test_a_tool_that_runs_again_gets_the_models_recorded_replies_and_never_sends_it_a_real_value():
    asked = []

    def writer(request):
        asked.append(request.messages[-1].content)
        return f"draft {len(asked)}"

    @tool(effect="read", reveal=["to"])
    async def draft(to: str, ctx: ToolContext) -> list[str]:
        assert to == "ann@example.com"
        model = FunctionModel(writer)
        texts = [(await ctx.generate(f"Greet {to}", role="writer", model=model)).text for _ in range(2)]
        return [*texts, await ctx.ask("Which?")]

    script = ScriptedModel([call("draft", to="[EMAIL_1]"), "done"])
    agent = Agent(script, tools=[draft], middleware=[Guardrails(redact=[PersonalData()])])
    run = await agent.run("Write to ann@example.com", on_request=lambda request: "the first")

    assert run.calls[0].result == ["draft 1", "draft 2", "the first"]
    assert asked == ["Greet [EMAIL_1]"] * 2 and run.usage.model_calls == 4


async def test_a_tool_knows_who_approved_it():
    @tool(effect="write")
    def sign(ctx: ToolContext) -> list[str]:
        return list(ctx.approved_by)

    asks = parent_of(sign, policy=Policy())
    assert (await asks.run("Sign", user=User("ann"), on_request=lambda _: True)).calls[0].result == ["ann"]
    assert (await parent_of(sign).run("Sign")).calls[0].result == []


async def test_an_edit_cannot_read_the_vault_by_guessing_a_placeholder():
    @tool(effect="write")
    def post(text: str) -> str:
        return "posted"

    script = ScriptedModel([call("post", text="Hello"), "done"])
    agent = Agent(script, tools=[post], policy=Policy(), middleware=[Guardrails(redact=[PersonalData()])])
    async with Runtime() as rt:
        [request] = (await rt.run(agent, "I am ann@example.com. Post a greeting.")).pending
        with pytest.raises(UsageError, match=r"\[EMAIL_1\] is no placeholder of this request"):
            await rt.approve(request.id, args={"text": "[EMAIL_1]"})
        assert await rt.pending() == [request]
