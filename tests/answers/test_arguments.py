import sys
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from searoom import Act, Agent, Answer, Call, Fallback, Runtime, SearoomError, User, tool
from searoom.answers import Arguments, ModelExtractor, PatternExtractor, ToolChooser
from searoom.answers.provenance import Provenance
from searoom.answers.sources import Sources
from searoom.core.errors import ModelError
from searoom.planners import RulePlanner, When
from searoom.testing import FunctionModel, ScriptedModel, call

ANN = User("ann")


@tool(effect="read")
def get_order(order_id: str, limit: int | None = None) -> dict:
    """Look an order up.

    Args:
        order_id: As on the receipt.
    """
    return {"id": order_id, "total": 80, "card": "card_4242"}


@tool(effect="write")
def refund(order_id: str, amount: Annotated[float, Field(gt=0)] | None = None) -> str:
    """Refund an order, or a part of it."""
    return "Refunded."


@tool(effect="read")
def benefits(card: Literal["gold_card", "platinum_card"], year: int) -> str:
    """A card's benefits."""
    return "Lounges."


TOOLS = [get_order, refund, benefits]


def down(request):
    raise ModelError("The server is down.")


def ran(run):
    return [(each.tool, each.call.args) for each in run.calls if each.ok]


def agent(script, extracted=(), **options):
    extractor = ModelExtractor(ScriptedModel(extracted, name="small"))
    return Agent(ScriptedModel(script), tools=TOOLS, middleware=[Arguments(extractor, **options)])


async def test_the_planner_names_the_tool_and_the_extractor_fills_it():
    run = await agent([call("get_order"), "Done."], [{"order_id": "A17", "limit": None}]).run("Where is A17?")
    assert ran(run) == [("get_order", {"order_id": "A17"})]
    assert "extractor (small): 1 model call" in run.explain()


async def test_a_whole_call_costs_no_extraction():
    run = await agent([call("get_order", order_id="A17"), "Done."]).run("Where is A17?")
    assert (run.status, run.usage.model_calls) == ("done", 2)


async def test_a_made_up_value_is_asked_for_and_the_run_goes_on_in_another_runtime(sqlite_url):
    script = [call("get_order", order_id="12345"), call("get_order"), "Done."]
    support = agent(script, [{"order_id": "99999"}, {"order_id": "A17"}])
    async with Runtime(sqlite_url, agents=[support]) as rt:
        run = await rt.run(support, "Where is my order?", user=ANN)
        assert (run.status, run.calls) == ("waiting", [])
        assert run.pending[0].text == "Could you tell me the order id (As on the receipt)?"
        assert "nobody gave order_id=12345" in run.explain()
    async with Runtime(sqlite_url, agents=[support]) as rt:
        await rt.answer(run.pending[0].id, "a17", by=ANN)
        run = await rt.resume(run.id)
        assert ran(run) == [("get_order", {"order_id": "A17"})]
        assert await rt.replay(run.id) is None


async def test_a_made_up_option_is_left_out_of_a_read_and_asked_about_for_a_write():
    run = await agent([call("get_order", order_id="A17", limit=50), "Done."]).run("Where is A17?")
    assert ran(run) == [("get_order", {"order_id": "A17"})]
    run = await agent([call("refund", order_id="A17", amount=50)], [{}]).run("Refund some of A17")
    assert (run.calls, run.pending[0].text) == ([], "Could you tell me the amount?")


async def test_a_value_may_come_from_a_result_or_an_earlier_run_of_the_thread():
    await (first := agent([call("get_order", order_id="A17"), "Found."])).run("Find A17", thread="t")
    first.model.script = [call("refund", order_id="A17", amount=80.0), "Done."]
    assert ran(await first.run("Refund all of it", thread="t")) == [
        ("refund", {"order_id": "A17", "amount": 80})
    ]


async def test_arguments_are_repaired_from_the_validation_error():
    def small(request):
        assert "greater than 0" in request.messages[-1].content
        return {"order_id": "A17", "amount": 5}

    model = ScriptedModel([call("refund", order_id="A17", amount=-5), "Done."])
    middleware = [Arguments(ModelExtractor(FunctionModel(small)))]
    run = await Agent(model, tools=TOOLS, middleware=middleware).run("Take $5 off A17")
    assert ran(run) == [("refund", {"order_id": "A17", "amount": 5})]


async def test_repairs_are_bounded_and_a_bad_call_never_runs():
    bad = {"order_id": "A17", "amount": -5}
    run = await agent([call("refund", **bad), "Sorry."], [bad] * 5, repairs=2).run("Take $5 off A17")
    assert ([each.status for each in run.calls], run.usage.model_calls) == (["invalid"], 4)


@pytest.mark.parametrize("model", [FunctionModel(down), ScriptedModel(['{"order_id": "A1'])])
async def test_when_the_extractor_fails_the_user_is_asked(model):
    middleware = [Arguments(ModelExtractor(model))]
    run = await Agent(ScriptedModel([call("get_order")]), tools=TOOLS, middleware=middleware).run("Find A17")
    assert run.pending[0].kind == "question"


async def test_no_call_of_a_reply_runs_while_one_lacks_a_value():
    run = await agent([[call("refund", order_id="A17"), call("refund")]], [{}]).run(
        "Refund A17 and the other"
    )
    assert (run.status, run.calls) == ("waiting", [])


async def test_a_composed_parameter_is_the_models_to_write():
    @tool
    def mail(to: str, body: str) -> str:
        return "Sent."

    model = ScriptedModel([call("mail", to="bo@x.org", body="Wishing you many happy returns!"), "Done."])
    run = await Agent(model, tools=[mail], middleware=[Arguments(composed="mail.body")]).run("Greet bo@x.org")
    assert run.calls[0].ok


async def test_rules_and_patterns_ask_and_go_on_with_no_model():
    planner = RulePlanner(When("benefits", call=benefits))
    cards = Agent(planner=planner, tools=TOOLS, middleware=[Arguments(PatternExtractor({"year": r"\d{4}"}))])
    asked, replies = [], iter(["Hm?", "the Gold card"])
    run = await cards.run(
        "Benefits in 2025?", on_request=lambda each: asked.append(each.text) or next(replies)
    )
    assert asked == ["Could you tell me the card (gold_card, platinum_card)?"] * 2
    assert (run.output, ran(run)) == ("Lounges.", [("benefits", {"card": "gold_card", "year": 2025})])


async def test_what_a_planners_code_wrote_needs_no_source():
    class Fixed:
        async def plan(self, context):
            return Answer("Done.") if context.steps else Act([Call("get_order", {"limit": 50})])

    middleware = [Arguments(PatternExtractor({"order_id": r"order (\w+)"}))]
    run = await Agent(planner=Fixed(), tools=TOOLS, middleware=middleware).run("Find order A17")
    assert ran(run) == [("get_order", {"limit": 50, "order_id": "A17"})]


@pytest.mark.parametrize(("message", "calls"), [("Find A17", 2), ("Not A16, find A17", 3)])
async def test_a_hybrid_asks_the_model_only_when_patterns_are_unsure(message, calls):
    small = ModelExtractor(ScriptedModel([{"order_id": "A17"}]))
    hybrid = Arguments(Fallback(PatternExtractor({"order_id": r"A\d+"}), small))
    run = await Agent(ScriptedModel([call("get_order"), "Done."]), tools=TOOLS, middleware=[hybrid]).run(
        message
    )
    assert (ran(run), run.usage.model_calls) == ([("get_order", {"order_id": "A17"})], calls)


class Line(BaseModel):
    sku: str
    note: str = ""


@pytest.mark.parametrize(
    ("said", "value", "given"),
    [
        ("pay $1,200", 1200.0, True),
        ("pay twelve hundred", 1200, True),
        ("at 5%", 0.05, True),
        ("pay $1,200", 1250, False),
        ("refund an order", 1, False),
        ("on March 3rd", "2025-03-03", True),
        ("on March 3rd, 2025", "2025-03-04", False),
        ("some time", "2025-03-04", False),
        ("at 7 pm", "19:00", True),
        ("in New York", "New York, NY", True),
        ("in Paris", "Paris, France", True),
        ("in São Paulo", "Sao Paulo", True),
        ("at (100,200)", [100, 200], True),
        ("on 10.168.1.10", "10.168.1.1", False),
        ("in euros", "EUR", True),
        ("my reservations", "reservation", True),
        ("order ab-123", "AB123", True),
        ("order A17", "A1", False),
        ("booking ABCDEF", "ABCDEG", False),
        ("my card", "Sapphire Card", False),
        ("mail John", "John Smith", False),
        ("mail John", "john@example.com", False),
        ("two of X9 and Y8", ["X9", "Y8"], True),
        ("two of X9", ["X9", "Y8"], False),
        ("anything", "", False),
    ],
)
async def test_a_value_is_given_in_any_format_and_never_made_up(said, value, given):
    use = tool(lambda value: "Used.", name="use", schema={"properties": {"value": {}}, "required": ["value"]})
    model = ScriptedModel([call("use", value=value), "Done."])
    run = await Agent(model, tools=[use], middleware=[Arguments(PatternExtractor())]).run(said)
    assert run.status == ("done" if given else "waiting")


async def test_nested_values_are_sifted_and_described():
    @tool(effect="read")
    def quote(lines: list[Line]) -> str:
        """Price a basket."""
        return "Fine."

    def model(request):
        if request.role == "planner":
            return "Done." if request.turn else call("quote")
        assert "- lines (list of object)\n  - sku (string)\n  - note (string, optional)" in request.system
        return {"lines": [{"sku": "X9", "note": "gift wrapped"}]}

    run = await Agent(FunctionModel(model), tools=[quote], middleware=[Arguments()]).run("Price X9")
    assert ran(run) == [("quote", {"lines": [{"sku": "X9"}]})]


async def test_the_chooser_and_the_extractor_share_a_prompt_up_to_their_questions():
    requests, script = [], [{"tool": "get_order"}, {"order_id": "A17"}, {"tool": "none"}, "It cost 80."]
    model = FunctionModel(lambda request: requests.append(request) or script[request.turn])
    support = Agent(
        model, instructions="Be brief.", tools=[get_order], planner=ToolChooser(), middleware=[Arguments()]
    )
    async with Runtime("memory://", agents=[support]) as rt:
        run = await rt.run(support, "What did A17 cost?")
        assert (run.output, await rt.replay(run.id)) == ("It cost 80.", None)
    choose, fill, _, answer = requests
    assert choose.system == fill.system
    assert fill.system == (
        "Be brief.\n\nYou serve requests with these tools.\n\nget_order: Look an order up.\n"
        "- order_id (string): As on the receipt.\n- limit (integer, optional)"
    )
    assert fill.messages[0].content == (
        "What did A17 cost?\n\nWrite the arguments for get_order as JSON. Take each value from the"
        " conversation, and never guess. Use null for one that was not given."
    )
    assert choose.schema["properties"]["tool"]["enum"] == ["get_order", "none"]
    assert '"total":80' in answer.messages[-1].content


@pytest.mark.parametrize(("reply", "outcome"), [({"tool": "none"}, "Orders only."), ({"tool": "x"}, None)])
async def test_the_chooser_declines_and_takes_no_tool_that_is_not_on_offer(reply, outcome):
    run = await Agent(ScriptedModel([reply]), tools=TOOLS, planner=ToolChooser(decline="Orders only.")).run(
        "Hi"
    )
    assert (run.output, run.calls) == (outcome, [])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Arguments("ollama:qwen3"), "ModelExtractor"),
        (lambda: Arguments(repairs=-1), "repairs"),
        (lambda: PatternExtractor({"order_id": "("}), "order_id"),
    ],
)
def test_misuse_names_the_fix(make, words):
    with pytest.raises(SearoomError, match=words):
        make()


def test_checking_arguments_does_the_same_work_however_long_the_thread_is():
    def calls_made(results):
        sources, made = Sources(), []
        for n in range(results):
            sources.add("orders", {"id": f"A{n}x", "note": f"parcel{n} was sent", "on": f"{1600 + n}-03-04"})
        args = {"order_id": "nobody's word", "limit": 99999, "note": "parcel7 was sent", "on": "2025-05-06"}
        Provenance(get_order.spec, sources).sift(args)  # Fills the caches of patterns and schemas.
        before = sys.getprofile()
        sys.setprofile(lambda frame, event, arg: made.append(frame.f_globals.get("__name__")))
        try:
            kept = Provenance(get_order.spec, sources).sift(args)
        finally:
            sys.setprofile(before)
        assert kept == {"note": "parcel7 was sent"}
        return sum(str(name).startswith("searoom.answers") for name in made)

    assert 0 < calls_made(10) == calls_made(300)
