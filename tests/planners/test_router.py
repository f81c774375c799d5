import pytest

from searoom import Agent, SearoomError
from searoom.planners import Expert, RouterPlanner, RulePlanner, When
from searoom.testing import FunctionModel, ScriptedModel, call

SUMS = Expert("sums", "Arithmetic", RulePlanner(When(r"^2\+2$", answer="4")))


def to(expert):
    return {"reason": "It fits.", "expert": expert}


async def test_it_routes_once_and_the_expert_has_only_its_own_tools(shop, play):
    get_order, refund, mail = shop.tools
    script = [to("biling"), to("billing"), call("mail", text="Hi"), call("refund", amount=500), "Paid."]
    requests = []
    model = FunctionModel(lambda request: requests.append(request) or script[request.turn])
    planner = RouterPlanner(
        Expert("billing", "Money", tools=[refund], instructions="Be exact."),
        Expert("post", "Mail", tools=[mail]),
    )
    run = await play(
        Agent(model, planner=planner, tools=[get_order], policy=shop.options["policy"]), "Go", [True]
    )
    assert (run.output, shop.refunds, shop.mails) == ("Paid.", [500], [])
    assert [request.role for request in requests] == ["router"] * 2 + ["planner"] * 3
    assert [each.name for each in requests[-1].tools] == ["get_order", "refund"]
    assert "Be exact." in requests[-1].system and 'Did you mean "billing"' in requests[1].messages[-1].content
    assert "options: billing, post" in run.explain() and "goal: As the expert billing" in run.explain()


async def test_a_function_routes_with_no_model():
    run = await Agent(planner=RouterPlanner(SUMS, route=lambda context: "sums")).run("2+2")
    assert run.output == "4"


async def test_an_expert_with_no_plan_hands_back_and_an_agent_can_be_one(shop, play):
    clerk = Agent(ScriptedModel([call("refund", amount=500), "Paid."]), name="clerk", tools=shop.tools)
    planner = RouterPlanner(SUMS, Expert("billing", "Money", clerk))
    agent = Agent(ScriptedModel([to("sums"), to("billing")]), planner=planner, policy=shop.options["policy"])
    run = await play(agent, replies=[True])
    assert run.output == "Paid." and shop.refunds == [500] and "sums had no plan" in run.explain()


@pytest.mark.parametrize("script", [[to("none")], [to("sums")], ["?"] * 3])
async def test_with_no_expert_there_is_no_plan(script):
    run = await Agent(ScriptedModel(script), planner=RouterPlanner(SUMS)).run("Sing")
    assert "No expert can handle this" in run.error


async def test_bad_experts_and_routes_are_named():
    for experts in ([], [SUMS, SUMS], ["sums"], [Expert("a", "b", "planner")]):
        with pytest.raises(SearoomError):
            RouterPlanner(*experts)
    run = await Agent(planner=RouterPlanner(SUMS, route=lambda context: "sum")).run("2+2")
    assert 'Did you mean "sums"' in run.error
