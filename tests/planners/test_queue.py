import pytest

from searoom import Agent, Answer, NoPlan, SearoomError
from searoom.planners import QueuePlanner, RulePlanner
from searoom.testing import FunctionModel, ScriptedModel, call


def new(*tasks, met=False):
    return {"objective_met": met, "tasks": tasks}


async def test_it_executes_creates_reprioritises_drops_duplicates_and_stops(shop, play):
    script = [
        new("Find the order", "Write to them"),
        *(call("get_order", order_id="17"), "It cost 170."),
        *(new("find order!", "Refund 170", "WRITE TO THEM"), {"order": [3, 99, 3]}),
        *(call("refund", amount=170), "Paid.", new()),
        *(call("refund", amount=5000), "Written.", new("Celebrate", met=True)),
        "All done.",
    ]
    run = await play(Agent(ScriptedModel(script), planner=QueuePlanner(), **shop.options), replies=[True])
    assert run.output == "All done." and shop.refunds == [170]
    goals = list(dict.fromkeys(step.decision.goal for step in run.steps))
    assert goals[:4] == ["Find the order", "Refund 170", "Write to them", "The objective is met."]
    assert run.notes["queue"]["status"] == {"1": "done", "3": "done", "2": "done"}
    assert "Dropped a duplicate: find order!" in run.explain()


async def test_a_model_that_always_finds_more_is_stopped_and_the_answer_hears_what_is_left():
    def reply(request):
        more = {"creator": new(f"Task {request.turn}"), "prioritiser": "?"}
        return more.get(request.role, request.messages[-1].content)

    run = await Agent(FunctionModel(reply), planner=QueuePlanner(["A 1", "A 2", "A 1"], limit=3)).run("Go")
    assert (
        len(run.notes["queue"]["status"]) == 3 and "limit of 3 tasks is reached. Not done: Task" in run.output
    )


async def test_a_failed_task_and_a_useless_creator_do_not_stop_the_queue():
    worker = RulePlanner(lambda context: NoPlan("Stuck.") if context.goal == "One" else Answer("ok"))
    planner = QueuePlanner(["One", "Two"], worker=worker)
    run = await Agent(FunctionModel(lambda request: "?"), planner=planner).run("Go")
    assert run.output == "ok" and run.notes["queue"]["status"] == {"1": "failed", "2": "done"}


@pytest.mark.parametrize("options", [{"tasks": "One"}, {"limit": 0}, {"worker": "model"}])
def test_bad_options_are_refused(options):
    with pytest.raises(SearoomError):
        QueuePlanner(**options)


async def test_its_prompts_are_replaced_by_name():
    def reply(request):
        return {"objective_met": True, "tasks": []} if request.schema else request.messages[-1].content

    planner = QueuePlanner(["One"], prompts={"conclude": "Wrap up. {why}"})
    run = await Agent(FunctionModel(reply), planner=planner).run("Go")
    assert run.output == "Wrap up. The objective is met."
    with pytest.raises(SearoomError, match='Did you mean "conclude"'):
        QueuePlanner(prompts={"conclud": ""})
