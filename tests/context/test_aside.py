import re

import pytest
from pydantic import BaseModel

from searoom import Agent, Answer, Ask, Call, Runtime, ToolContext, User, tool
from searoom.answers import Grounded
from searoom.context import LargeResults, WorkingState
from searoom.context.aside import PART
from searoom.core.errors import UsageError
from searoom.core.events import Returned
from searoom.planners.rules import RulePlanner
from searoom.testing import FunctionModel, ScriptedModel, call

TEXT = "é\0" + "x" * (PART - 5) + "NEEDLE" + "y" * 300_000


@tool(effect="read", untrusted=True)
async def dump() -> str:
    return TEXT


def stored_id(text):
    return re.search(r'id="(\w+)"', text)[1]


def make(model, tools=(dump,), **options):
    return Agent(model, tools=tools, middleware=[LargeResults()], **options)


async def test_fifty_megabytes_stay_out_of_the_journal_and_the_model_gets_the_start(store):
    seen = []

    def reply(request):
        seen.append(request)
        if request.turn == 1:
            return call("read_stored_result", id=stored_id(request.messages[-1].content), offset=50_000_000)
        return request.messages[-1].content if request.turn else call("big")

    big = tool(lambda: "start" + "x" * 50_000_000 + "finish", name="big", effect="read")
    async with Runtime(store) as rt:
        run = await rt.run(make(FunctionModel(reply), [big]), "go")
        assert len(repr(await rt.events(run.id))) < 20_000
        assert await rt.replay(run.id) is None
    assert "\nstartxx" in seen[1].messages[-1].content and run.output.endswith("xxxxxfinish")
    assert [[each.name for each in request.tools] for request in seen[:2]] == [
        ["big"],
        ["big", "read_stored_result"],
    ]


async def test_only_its_own_thread_can_read_a_result_and_it_stays_untrusted(sqlite_url):
    first = make(FunctionModel(lambda r: r.messages[-1].content if r.turn else call("dump")))
    name = stored_id((await first.run("go", store=sqlite_url, user=User("ann"), thread="t")).output)

    def reply(request):
        read = call("read_stored_result", id=name, find="needle")
        return request.messages[-1].content if request.turn else read

    async with Runtime(sqlite_url) as rt:
        own = await rt.run(make(FunctionModel(reply)), "more", user=User("ann"), thread="t")
        await rt.run(first, "go", user=User("bob"), thread="u")
        other = await rt.run(make(FunctionModel(reply)), "more", user=User("bob"), thread="u")
        [returned] = [each for each in await rt.events(own.id) if isinstance(each, Returned)]
    assert "xNEEDLEy" in own.output and returned.untrusted
    assert "Nothing is stored" in other.output


@pytest.mark.parametrize("args", [{}, {"id": 1}, {"id": "r", "offset": -1}, {"id": "r", "find": "x" * 999}])
async def test_bad_arguments_to_the_reader_go_back_to_the_model(args):
    calls = [call("dump"), Call("read_stored_result", args)]
    model = FunctionModel(lambda r: calls[r.turn] if r.turn < 2 else r.messages[-1].content)
    assert "`find`" in (await make(model).run("go")).output[:100]


async def test_no_cut_splits_a_value_and_no_heading_grounds_one():
    seen = []

    def reply(request):
        seen.append(request.messages[-1].content)
        if request.turn == 1:
            return call("read_stored_result", id=stored_id(seen[-1]), offset=1252)
        return "It is $1,250." if request.turn else call("ledger")

    ledger = tool(lambda: "17,500.25 " * 1000, name="ledger", effect="read")
    middleware = [LargeResults(513), Grounded(rounds=0, apology="No.")]
    run = await Agent(FunctionModel(reply), tools=[ledger], middleware=middleware).run("go")
    assert [set(text.partition("\n")[2].split()) for text in seen[1:]] == [{"17,500.25"}] * 2
    assert "Characters 1250 to" in seen[2] and run.output == "No."


async def test_a_small_window_lowers_the_limit():
    model = FunctionModel(lambda r: r.messages[-1].content if r.turn else call("rows"))
    rows = tool(lambda: list(range(2000)), name="rows", effect="read")
    assert (await make(model, [rows]).run("go")).output.startswith("[0,1,")
    model.window = 4000
    assert (await make(model, [rows]).run("go")).output.startswith("[Stored aside")


async def test_code_gets_the_whole_value():
    @tool(effect="read", uses=[dump])
    async def measure(ctx: ToolContext) -> int:
        return len(await ctx.call(dump))

    model = FunctionModel(lambda r: r.messages[-1].content if r.turn else call("measure"))
    rules = RulePlanner(lambda c: Answer(len(c.results[0].result)) if c.steps else Call("dump"))
    assert (await make(model, [measure]).run("go")).output == str(len(TEXT))
    assert (await make(None, planner=rules).run("go")).output == len(TEXT)


class Deal(BaseModel):
    offers: dict[str, int | None] = {}
    floor: int = 0


deal = WorkingState(Deal, hidden=["floor"])


@tool(effect="read")
async def offer(who: str, ctx: ToolContext, floor: str = "731") -> int:
    before = deal.get(ctx).floor
    await deal.set(ctx, offers={who: None}, floor=floor)
    return int(before > 0)


async def test_working_state_is_typed_survives_a_resume_and_hides_fields(sqlite_url):
    def plan(context):
        steps = [Call("offer", {"who": "ann"}), Ask("More?"), Call("offer", {"who": "bob"})]
        if len(context.steps) < 3:
            return steps[len(context.steps)]
        return Answer([deal.get(context).model_dump(), context.instructions, context.results[0].result])

    agent = Agent(planner=RulePlanner(plan), tools=[offer], middleware=[deal])
    run = await agent.run("go", store=sqlite_url)
    async with Runtime(sqlite_url, [agent]) as rt:
        await rt.answer(run.pending[0].id, "yes")
        run = await rt.resume(run.id)
        assert await rt.replay(run.id) is None
    assert run.output == [{"offers": {"bob": None}, "floor": 0}, 'Current state: {"offers":{"bob":null}}', 1]


async def test_a_value_of_the_wrong_type_changes_nothing():
    model = ScriptedModel([call("offer", who="ann", floor="low"), "ok"])
    run = await Agent(model, tools=[offer], middleware=[deal]).run("go")
    assert "The state was not changed. floor" in run.explain()


def test_a_misspelt_hidden_field_is_refused():
    with pytest.raises(UsageError, match='Did you mean "floor"'):
        WorkingState(Deal, hidden=["flor"])
