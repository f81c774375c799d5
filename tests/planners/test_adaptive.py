import pytest

from searoom import Act, Agent, Call, tool
from searoom.planners import AdaptivePlanner, ModelPlanner, RulePlanner
from searoom.testing import FunctionModel, ScriptedModel, call


@tool(effect="read")
async def search(query: int) -> list[str]:
    return ["terms", "returns"][:: 1 if query % 2 else -1]


def rule(choose):
    return RulePlanner(lambda context: choose(len(context.steps)))


@pytest.mark.parametrize(
    ("choose", "step"),
    [
        (lambda n: Call("get_order", {"order_id": "1"}), 4),
        (lambda n: Call("get_order", {"order_id": str(n % 2)}), 5),
        (lambda n: Call("get_order", {"order_id": f"x{n}"}), 4),
        (lambda n: Call("search", {"query": n}), 4),
        (lambda n: None, 1),
    ],
    ids=["repeat", "cycle", "failures", "no new evidence", "no plan"],
)
async def test_each_kind_of_flat_loop_leads_to_a_question(shop, choose, step):
    planner = AdaptivePlanner(rule(choose), ask="Which?")
    run = await Agent(planner=planner, tools=[shop.tools, search]).run("Go")
    assert [(each.kind, each.text) for each in run.pending] == [("question", "Which?")] and len(
        run.steps
    ) == step


async def test_it_changes_strategy_then_asks_then_escalates_with_the_reason(shop, play):
    def reply(request):
        asked = {"missing_fact": "The amount.", "question": "How much?"}
        return asked if request.role == "asker" else call("refund", amount=5000)

    planner = AdaptivePlanner(rule(lambda n: Call("refund", {"amount": 500})), ModelPlanner())
    run = await play(Agent(FunctionModel(reply), planner=planner, **shop.options), replies=[False, "All"])
    moves = [type(step.decision).__name__ for step in run.steps if step.decision.by == "adaptive"]
    assert moves == ["Act", "Ask", "Act", "Escalate"] and shop.refunds == []
    assert run.pending[0].kind == "escalation" and "refund(amount=5000) was denied" in run.pending[0].text


async def test_a_new_strategy_is_told_why_and_can_finish(shop, play):
    model = FunctionModel(lambda request: request.messages[-1].content)
    planner = AdaptivePlanner(rule(lambda n: Call("search", {"query": n})), ModelPlanner())
    run = await play(Agent(model, planner=planner, tools=[search]))
    assert "has stalled" in run.output and [each.progress for each in run.steps[:3]] == [
        "better",
        "same",
        "same",
    ]


@pytest.mark.parametrize(
    "calls",
    [
        [call("mail", text=str(n)) for n in range(9)],
        [call("get_order", order_id=str(n)) for n in range(9)],
        [call("search", query=n) for n in range(3)],
    ],
    ids=["writes", "reads", "about to answer"],
)
async def test_progress_is_not_interrupted(shop, calls):
    agent = Agent(ScriptedModel([*calls, "Done."]), planner=AdaptivePlanner(), tools=[shop.tools, search])
    assert (await agent.run("Go")).output == "Done."


async def test_declared_polling_is_left_alone():
    planner = AdaptivePlanner(rule(lambda n: Act([Call("search", {"query": 1})], progress="unknown")))
    assert "50 steps" in (await Agent(planner=planner, tools=[search]).run("Go")).error


@pytest.mark.parametrize("script", [[{"missing_fact": "", "question": " "}], ["?"] * 3])
async def test_with_no_question_worth_asking_it_escalates(script):
    run = await Agent(ScriptedModel(script), planner=AdaptivePlanner(rule(lambda n: None))).run("Go")
    assert run.pending[0].kind == "escalation"
