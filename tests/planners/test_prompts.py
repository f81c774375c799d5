"""What each planner sends, under a snapshot. To accept a change, delete prompts.txt and run this twice."""

import subprocess
import sys
from pathlib import Path

import pytest

from searoom import Agent, Budget, Runtime, planners
from searoom.testing import FunctionModel, call

SNAPSHOT = Path(__file__).with_name("prompts.txt")
REPLIES = {
    "creator": {"objective_met": False, "tasks": ["Two", "Three"]},
    "planner": call("get_order", order_id="x"),
}


async def test_the_prompts_are_as_recorded(shop):
    sent = {}
    for planner in (
        planners.ReActPlanner(),
        planners.RouterPlanner(planners.Expert("billing", "Money")),
        planners.QueuePlanner(["One"], limit=2),
        planners.GoalPlanner(print),
        planners.RevisingPlanner(),
        planners.HierarchicalPlanner(),
        planners.AdaptivePlanner(planners.ModelPlanner(), planners.ModelPlanner()),
        planners.ModelPlanner(),
    ):
        name = type(planner).__name__

        def reply(request, name=name):
            said = (f"{each.role}: {each.content}" for each in request.messages)
            text = "\n".join([f"=== {name}, as {request.role}", request.system, *said])
            if request.tools or (name, request.role) not in sent:
                sent[name, request.role] = text
            return (
                "Done."
                if (name, request.role) == ("QueuePlanner", "planner")
                else REPLIES.get(request.role, "?")
            )

        await Agent(FunctionModel(reply), instructions="Be kind.", planner=planner, tools=shop.tools[:1]).run(
            "Go"
        )
    today = "\n\n".join(sent.values()) + "\n"
    if not SNAPSHOT.exists():
        SNAPSHOT.write_text(today)
        pytest.fail("A new snapshot was written. Read it.")
    assert today == SNAPSHOT.read_text()
    assert '{"default":null}' not in today, "Ollama refuses a schema in which a property has no type."


async def test_a_text_history_is_stored_by_reference(shop):
    model = FunctionModel(lambda request: f"Action: get_order\nAction Input: {request.turn}")
    async with Runtime("memory://") as rt:
        agent = Agent(model, planner=planners.ReActPlanner(), tools=shop.tools, budget=Budget(steps=40))
        events = await rt.events((await rt.run(agent, "Go")).id)
    assert max(len(event.saw) for event in events if event.kind == "replied") == 3


def test_planners_are_imported_only_when_they_are_used():
    code = "import sys, searoom; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"searoom.planners.workflow", "searoom.planners.consulting", "searoom.search"} & {*loaded}
    assert all(getattr(planners, name).__name__ == name for name in planners.__all__)
    assert not hasattr(planners, "Nothing")
