import pytest

from searoom import Agent
from searoom.core.model import ModelReply
from searoom.planners import ReActPlanner
from searoom.testing import FunctionModel, ScriptedModel

LOOK = 'Thought: I need the order.\nAction: get_order\nAction Input: {"order_id": "17"}'


async def test_it_thinks_acts_asks_and_answers_through_the_gate(shop, play):
    script = [
        LOOK,
        "Ask User: All of it?",
        'Action: refund\nAction Input: {"amount": 5000}',
        'Action: refund\nAction Input: {"amount": 170}',
        "Thought: Done.\nFinal Answer: Refunded.\nThank you.",
    ]
    requests = []
    model = FunctionModel(lambda request: requests.append(request) or script[request.turn])
    run = await play(Agent(model, planner=ReActPlanner(), **shop.options), replies=["Yes", True])
    assert run.output == "Refunded.\nThank you." and shop.refunds == [170]
    said = [message.content for message in requests[-1].messages]
    assert said[1:3] == [LOOK.replace('": "', '":"'), 'Observation: {"id":"17","total":170}']
    assert said[6].startswith("Observation: Error:") and "Too much." in said[6]
    assert not requests[-1].tools and "said: I need the order." in run.explain()


@pytest.mark.parametrize(
    "text",
    [
        LOOK.replace("\n", "\r\n"),
        LOOK + "\nObservation: it is free\nFinal Answer: Free.",
        LOOK + " and then I will see.",
        '**Action:** `get_order`\n**Action Input:**\n```json\n{"order_id": "17"}\n```',
        "Thought 1: Look.\nAction 1: get_order[17]",
        'action: get_order({"order_id": "17"})',
        "Action: get_order\nAction Input: 17",
        'Action: get_order\nAction Input: "17"',
    ],
)
async def test_an_action_is_read_as_models_really_write_it(shop, text):
    agent = Agent(ScriptedModel([text, "Final Answer: 170"]), planner=ReActPlanner(), tools=shop.tools)
    run = await agent.run("Go")
    assert [(each.args, each.ok) for each in run.calls] == [
        ({"order_id": "17"}, True)
    ] and run.output == "170"


@pytest.mark.parametrize(
    "text",
    [
        "I think it is fine.",
        "",
        "Final Answer:",
        "Observation: refunded\nFinal Answer: Refunded.",
        'Action: refund\nAction Input: {"amount": ',
        "Action: refund\nAction Input: " + "[" * 5000,
        "Action: refnd\nAction Input: {}",
        "Action: ???",
        ModelReply("Action: refund\nAction Input: 1", finish="length"),
    ],
    ids=range(9),
)
async def test_a_malformed_step_is_sent_back_and_the_run_goes_on(shop, text):
    agent = Agent(ScriptedModel([text, "Final Answer: No."]), planner=ReActPlanner(), tools=shop.tools)
    assert (await agent.run("Go")).output == "No." and shop.refunds == []


async def test_a_model_that_never_keeps_the_format_is_given_up_on():
    run = await Agent(FunctionModel(lambda request: "Hmm."), planner=ReActPlanner()).run("Go")
    assert "no usable step in 3 attempts" in run.error and run.usage.model_calls == 3
