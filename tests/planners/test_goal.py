import pytest

from searoom import Agent
from searoom.planners import GoalPlanner
from searoom.testing import FunctionModel


def move(kind, note="", **rest):
    return {"criticism": "Too hasty.", "plan": ["Pay"], "note": note, "move": kind, **rest}


async def test_it_goes_on_until_the_verifier_passes(shop, play):
    script = [
        move("answer", "It cost 170.", text="Paid."),
        move("call"),
        move("call", "It cost 170.", tool="refund", args={"amount": 5000}),
        move("ask", text="170?"),
        move("call", tool="refund", args={"amount": 170}),
        move("answer", text="Paid."),
    ]
    requests, verified = [], []

    async def verify(answer, context):
        verified.append(answer)
        return bool(shop.refunds) or "Nothing was paid."

    model = FunctionModel(lambda request: requests.append(request) or script[request.turn])
    run = await play(Agent(model, planner=GoalPlanner(verify), **shop.options), replies=["Yes", True])
    assert (run.output, shop.refunds, len(verified)) == ("Paid.", [170], 2)
    told = "\n".join(message.content for message in requests[-1].messages)
    assert "Nothing was paid." in told and 'Your notes: ["It cost 170."]' in told
    assert "Criticism: Too hasty." in run.explain() and run.steps[-1].decision.notes == {"goal": {}}


@pytest.mark.parametrize("verdict", [False, None, "", "Wrong.", 1, ["a fault"]])
async def test_only_true_passes_and_the_attempts_run_out(verdict):
    model = FunctionModel(lambda request: move("answer", text="Done."))
    run = await Agent(model, planner=GoalPlanner(lambda answer, context: verdict)).run("Go")
    assert "turned down 4 answers" in run.error


async def test_a_model_that_writes_no_move_is_given_up_on():
    run = await Agent(FunctionModel(lambda request: "{}"), planner=GoalPlanner(print)).run("Go")
    assert "nothing usable in 3 attempts" in run.error
