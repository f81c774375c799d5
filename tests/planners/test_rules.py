import pytest

from searoom import Agent, Answer, Call, SearoomError
from searoom.planners import HybridPlanner, ModelPlanner, RulePlanner, When
from searoom.testing import ScriptedModel, call

ORDER = When(r"order (?P<order_id>\w+)", call="get_order", answer="Order {order_id} cost {result[total]}.")
REFUND = When(r"refund (?P<amount>\d+)", call="refund")


async def test_a_pattern_calls_a_tool_and_answers_from_the_result(shop, play):
    run = await play(Agent(planner=RulePlanner(ORDER, REFUND), **shop.options), "Show ORDER 17")
    assert run.output == "Order 17 cost 170."
    assert "chosen by rule:get_order" in run.explain() and '"ORDER 17" matches' in run.explain()


async def test_a_rule_asks_and_the_reply_is_matched_next(shop, play):
    planner = RulePlanner(When("^help$", ask="With what?"), REFUND)
    run = await play(Agent(planner=planner, **shop.options), "help", ["refund 500", True])
    assert run.output == {"paid": 500} and shop.refunds == [500]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Hello", "No rule applies"),
        ("refund 5 of order 17", "Several rules match"),
        ("order x", "get_order failed"),
        ("refund 5000", "Too much"),
        ("order 17" + " " * 2000 + ".", "too long"),
    ],
)
async def test_rules_that_are_unsure_have_no_plan(shop, message, reason):
    run = await Agent(planner=RulePlanner(ORDER, REFUND), **shop.options).run(message)
    assert reason in run.error and shop.refunds == []


async def test_functions_are_tried_in_order_even_if_they_share_a_name(shop):
    planner = RulePlanner(
        lambda context: Answer(context.results[0].result) if context.results else None,
        lambda context: Call("mail", {"text": context.message}),
    )
    assert (await Agent(planner=planner, tools=shop.tools).run("Hi")).output == "sent"


async def test_a_group_that_did_not_match_is_empty_and_braces_in_a_message_are_text():
    agent = Agent(planner=RulePlanner(When(r"hi(?P<name> .+)?", answer="Hello{name}!")))
    assert [(await agent.run(text)).output for text in ("hi", "hi {result}")] == ["Hello!", "Hello {result}!"]


async def test_a_result_that_does_not_fit_the_answer_is_no_plan(shop):
    planner = RulePlanner(When(r"(?P<order_id>\d+)", call="get_order", answer="{result[price]}"))
    assert "does not fit" in (await Agent(planner=planner, tools=shop.tools).run("17")).error


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: When("(", answer="x"), "not a regular expression"),
        (lambda: When("x"), "needs call="),
        (lambda: When("(?P<name>x)", answer="{nane}"), 'Did you mean "name"'),
        (lambda: When("x", ask="{"), "literal brace"),
        (lambda: RulePlanner([ORDER]), "its own argument"),
        (lambda: HybridPlanner(), "needs planners"),
        (lambda: HybridPlanner(ModelPlanner), "not a planner"),
    ],
)
def test_a_bad_rule_is_refused_when_it_is_made(make, message):
    with pytest.raises(SearoomError, match=message):
        make()


async def test_hybrid_calls_no_model_when_a_rule_is_sure(shop):
    planner = HybridPlanner(RulePlanner(ORDER), ModelPlanner())
    run = await Agent(ScriptedModel([]), planner=planner, tools=shop.tools).run("order 17")
    assert run.status == "done" and run.usage.model_calls == 0


async def test_hybrid_hands_a_failed_rule_to_the_model_and_says_why(shop, play):
    model = ScriptedModel([call("refund", amount=500), "Refunded."])
    planner = HybridPlanner(RulePlanner(ORDER), ModelPlanner())
    run = await play(Agent(model, planner=planner, **shop.options), "order x", [True])
    assert run.output == "Refunded." and shop.refunds == [500]
    assert "rule:get_order had no plan: get_order failed" in run.explain()
