import json
from dataclasses import asdict

import pytest

from searoom import Agent, Answer, Budget, Policy, Runtime, Toolset, planners, tool
from searoom.harness import Unsandboxed, Workspace, run_code, shell, subagent
from searoom.learning import Learning, Signal, Strategies
from searoom.memory import Memory
from searoom.objectives import Allowance, Objective, audit, auditing
from searoom.planners import WorkflowPlanner
from searoom.testing import ScriptedModel, call


@tool(effect="write")
def refund(order: str, amount: float) -> str:
    """Refund an order."""
    return "Refunded."


MODEL = ScriptedModel([call("refund", order="1", amount=500), call("refund", order="1", amount=5), "Done."])
SMALL = {"id": "small", "tools": ["refund"], "allow": "args.amount <= 100"}
DAILY = {"id": "daily", "tools": ["refund"], "sum": "args.amount", "max": 500, "window": "12h"}


def answers(found):
    return {each.key: each.answer for each in found.findings}


def pursuing(agent):
    return Objective("goal", "Refund.", agent=agent, owner="ann", budget=Allowance(runs=10, window="8h"))


async def fixed(flow):
    return await flow.call(refund, order="1", amount=5)


async def test_each_level_is_told_apart():
    learning = Learning(Signal("good"), strategies=Strategies(["a", "b"]))
    subjects = {
        "LLM feature": Agent(MODEL),
        "workflow": Agent(planner=WorkflowPlanner(fixed), tools=[refund]),
        "agentic workflow": pursuing(Agent(MODEL, tools=[refund])),
        "system with agency": pursuing(Agent(MODEL, tools=[refund], middleware=[learning])),
    }
    for level, subject in subjects.items():
        found = await audit(subject)
        assert found.level == level
        assert all(each.evidence for each in found.findings)
        assert json.loads(json.dumps(asdict(found)))["level"] == level


async def test_what_cannot_be_read_is_unknown():
    class Own:
        async def plan(self, context):
            return Answer("Hi")

    class Changing(Toolset):
        pass

    said = answers(await audit(Agent(planner=Own(), tools=[Changing()])))
    assert {said[key] for key in ("chooses", "adapts", "revises", "invents", "acts", "bounded")} == {
        "unknown"
    }


async def test_the_journal_is_evidence(sqlite_url):
    agent = Agent(MODEL, tools=[refund], policy=Policy([SMALL], default="deny"))
    async with Runtime(sqlite_url) as rt:
        await rt.run(agent, "Refund", run_id="r1")
        found = {each.key: each for each in (await audit(agent, runtime=rt)).findings}
    assert (
        "Journal: 1 of 1 runs did something else after a call failed, such as r1." in found["adapts"].evidence
    )
    assert "refund (1)" in found["acts"].evidence[-1]
    assert (found["inspectable"].answer, found["pursues"].answer) == ("yes", "no")


@pytest.mark.parametrize(
    ("rules", "limits", "gate", "day"),
    [
        ([], [], "asks", {}),
        ([SMALL], [], "unasked", {}),
        ([SMALL], [DAILY], "unasked", {"sum of args.amount": 1000}),
        ([SMALL], [DAILY | {"per": "user"}], "unasked", {}),
        ([SMALL], [DAILY | {"per": "args.order"}], "unasked", {}),
        ([SMALL], [DAILY | {"when": "args.amount > 5"}], "unasked", {}),
        ([SMALL], [{"id": "once", "count": 1}], "unasked", {}),
        ([SMALL, {"id": "never", "deny": True}], [], "denied", {}),
        ([SMALL, {"id": "always", "ask": True}], [], "asks", {}),
        ([{"id": "lax", "ask": True, "timeout": "1h", "on_timeout": "approve"}], [], "unasked", {}),
    ],
)
async def test_only_what_holds_for_every_call_is_a_bound(rules, limits, gate, day):
    found = await audit(Agent(MODEL, tools=[refund], policy=Policy(rules, limits)))
    assert [(each.gate, each.day) for each in found.writes] == [(gate, day)]
    unbounded = gate == "unasked" and not day
    assert any(each.startswith("Unbounded write: refund") for each in found.warnings) == unbounded
    assert answers(found)["bounded"] == ("no" if unbounded else "yes")


async def test_an_objectives_budget_turns_a_runs_bounds_into_a_days():
    policy = Policy([SMALL], [{"id": "twice", "count": 2}])
    found = await audit(pursuing(Agent(MODEL, tools=[refund], policy=policy, budget=Budget(cost=0.5))))
    assert (found.day["runs"], found.day["cost"], found.day["tokens"]) == (30, 15, None)
    assert (found.writes[0].run, found.writes[0].day, found.warnings) == ({"calls": 2}, {"calls": 60}, [])
    assert answers(found)["goal"] == "ann"


async def test_a_childs_tools_count(tmp_path):
    child = Agent(MODEL, name="clerk", tools=[refund, shell(Workspace(tmp_path), sandbox=Unsandboxed())])
    found = await audit(Agent(MODEL, tools=[subagent(child, description="Refunds.")]))
    assert {"clerk/refund", "clerk/shell"} <= {each.tool for each in found.writes}
    assert answers(found)["invents"] == "yes"


async def test_the_parts_that_the_audit_knows_by_name_have_those_names():
    assert {*auditing._FIXED, *auditing._WRAPPERS, *auditing._REVISING} <= set(planners.__all__)
    assert (await audit(Agent(MODEL))).level == "LLM feature"
    said = answers(await audit(Agent(MODEL, tools=[run_code()], middleware=[Memory()])))
    assert (said["invents"], said["remembers"]) == ("yes", "yes")
