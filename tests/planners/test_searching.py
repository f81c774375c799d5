import dataclasses
import json
from functools import partial

import pytest

from searoom import Act, Agent, Budget, Call, Policy, Runtime, SearoomError, tool
from searoom.core.errors import ModelError, ToolError
from searoom.planners import FromModel, HierarchicalPlanner, SearchPlanner, WorkflowPlanner
from searoom.search import Drop, Problem, SearchBudget, beam, best_first, mcts
from searoom.testing import FunctionModel

ROADS = {"depot": ["mill", "quay"], "mill": ["farm"], "quay": ["farm", "shop"], "farm": ["shop"], "shop": []}
DISTANCE = {"depot": 2, "mill": 2, "quay": 1, "farm": 1, "shop": 0}


def go(to):
    return Call("drive", {"to": to})


def step(here, call):
    if call.args["to"] not in ROADS[here]:
        raise Drop("There is no such road.")
    return call.args["to"]


def delivery(**changes):
    functions = {
        "start": "depot",
        "actions": lambda here: [go(to) for to in ROADS[here]],
        "step": step,
        "verify": lambda here: here == "shop",
    }
    return Problem(**functions | changes)


def van(closed=()):
    driven = []

    @tool(effect="write")
    def drive(to: str) -> str:
        """Drive to a town."""
        if to in closed:
            raise ToolError(f"The road to {to} is closed.")
        driven.append(to)
        return "ok"

    return drive, driven


def model(**roles):
    """Answers each role with a function of the prompt's facts."""
    requests = []

    def reply(request):
        requests.append(request)
        lines = dict(line.split(": ", 1) for line in request.messages[0].content.splitlines())
        answer = roles[request.role](*(json.loads(lines[n]) for n in ("State", "Action") if n in lines))
        return answer if isinstance(answer, str) else json.dumps(answer)

    return FunctionModel(reply), requests


def calls(*towns):
    return {"actions": [{"tool": "drive", "args": {"to": town}} for town in towns]}


async def test_only_the_plan_that_was_found_is_executed():
    drive, driven = van()
    run = await Agent(None, tools=[drive], planner=SearchPlanner(delivery())).run("Deliver.")
    assert (run.output, driven) == ('Done: drive(to="quay"), drive(to="shop").', ["quay", "shop"])
    assert "Step 1 of a verified plan of 2" in run.explain()


@pytest.mark.parametrize(
    "budget, ending", [(None, "no_solution"), (SearchBudget(expansions=1), "out_of_budget")]
)
async def test_a_search_that_fails_executes_nothing_and_says_how_it_ended(budget, ending):
    drive, driven = van()
    planner = SearchPlanner(delivery(verify=lambda here: False), budget=budget)
    run = await Agent(None, tools=[drive], planner=planner).run("Deliver.")
    assert (run.status, driven) == ("failed", [])
    assert ending in run.error


async def test_a_call_that_fails_is_planned_around_from_where_things_stand():
    drive, driven = van(closed={"farm"})
    roads = {"depot": ["mill"], "mill": ["farm", "quay"], "farm": ["shop"], "quay": ["shop"], "shop": []}
    problem = delivery(actions=lambda here: map(go, roads[here]), step=lambda here, call: call.args["to"])
    run = await Agent(None, tools=[drive], planner=SearchPlanner(problem)).run("Deliver.")
    assert (run.status, driven) == ("done", ["mill", "quay", "shop"])


def at_the_quay(verdict):
    return Policy([{"id": "quay", "tools": ["drive"], verdict: "args.to == 'quay'"}], default="allow")


async def test_nothing_that_rests_on_a_denied_call_runs():
    drive, driven = van()
    agent = Agent(None, tools=[drive], planner=SearchPlanner(delivery()), policy=at_the_quay("deny"))
    assert ((await agent.run("Deliver.")).status, driven) == ("done", ["mill", "farm", "shop"])


async def test_an_approvers_edit_is_planned_from():
    drive, driven = van()
    agent = Agent(None, tools=[drive], planner=SearchPlanner(delivery()), policy=at_the_quay("ask"))
    async with Runtime("memory://", agents=[agent]) as runtime:
        run = await runtime.run(agent, "Deliver.")
        await runtime.approve(run.pending[0].id, by=run.user, args={"to": "mill"})
        assert ((await runtime.resume(run.id)).status, driven) == ("done", ["mill", "farm", "shop"])


async def test_steering_ends_the_plan_and_keeps_what_was_done():
    drive, driven = van()
    planner = SearchPlanner(
        lambda context: delivery(verify=lambda here: here == context.message), observed=False
    )
    agent = Agent(None, tools=[drive], planner=planner, policy=at_the_quay("ask"))
    async with Runtime("memory://", agents=[agent]) as runtime:
        run = await runtime.run(agent, "shop")
        await runtime.approve(run.pending[0].id, by=run.user)
        await runtime.steer(run.id, "farm", by=run.user)
        assert (await runtime.resume(run.id)).status == "done"
    assert driven in (["quay", "farm"], ["mill", "farm"])


async def test_writes_that_changed_nothing_in_the_observed_world_are_neither_done_nor_repeated():
    drive, driven = van()
    planner = SearchPlanner(lambda context: delivery(), observed=True)
    run = await Agent(None, tools=[drive], planner=planner).run("Deliver.")
    assert (run.status, driven) == ("failed", ["quay", "shop"]) and "changed nothing" in run.error


@pytest.mark.parametrize("problem, observed", [(lambda context: delivery(), None), (delivery(), True)])
def test_whether_the_start_is_observed_is_never_guessed(problem, observed):
    with pytest.raises(SearoomError, match="observe"):
        SearchPlanner(problem, observed=observed)


@pytest.mark.parametrize("observed", [True, False])
async def test_a_dry_run_rehearses_the_whole_plan(observed):
    drive, driven = van()
    agent = Agent(None, tools=[drive], planner=SearchPlanner(lambda context: delivery(), observed=observed))
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, "Deliver.", dry_run=True)
    assert (run.status, driven, [each.args["to"] for each in run.calls]) == ("done", [], ["quay", "shop"])
    assert "not observed" in run.explain()


async def test_replanning_is_bounded():
    drive, driven = van(closed={"quay"})
    run = await Agent(None, tools=[drive], planner=SearchPlanner(delivery(), replans=0)).run("Deliver.")
    assert (run.status, driven) == ("failed", [])
    assert "not reached" in run.error


async def test_a_problem_that_reads_the_world_notices_that_it_changed():
    drive, driven = van()

    @tool(effect="read")
    def where() -> str:
        """Where the van is."""
        return "farm" if len(driven) == 2 else driven[-1] if driven else "depot"

    def problem(context):
        if not context.results or context.results[0].tool != "where":
            return Act([Call("where")])
        return delivery(start=context.results[0].result)

    run = await Agent(None, tools=[drive, where], planner=SearchPlanner(problem, observed=True)).run(
        "Deliver."
    )
    assert (run.status, driven) == ("done", ["quay", "shop", "shop"])


@pytest.mark.parametrize("algorithm", [best_first, partial(beam, width=1), mcts])
@pytest.mark.parametrize("role, sign", [("heuristic", 1), ("value", -1)])
async def test_a_model_scores_under_its_roles_name(algorithm, role, sign):
    drive, driven = van()
    guide, requests = model(**{role: lambda here: {"score": sign * DISTANCE[here]}})
    planner = SearchPlanner(delivery(**{role: FromModel()}), algorithm=algorithm)
    run = await Agent(guide, tools=[drive], planner=planner).run("Deliver.")
    assert (run.status, driven) == ("done", ["quay", "shop"])
    assert run.usage.model_calls == len({request.messages[0].content for request in requests}) >= 3


@pytest.mark.parametrize("reply", ['{"score": "high"}', '{"score": NaN}', '{"score": true}', "soon", "[]"])
async def test_a_score_that_is_not_a_number_is_sent_back_and_then_dropped(reply):
    guide, requests = model(heuristic=lambda here: reply)
    run = await Agent(guide, tools=[van()[0]], planner=SearchPlanner(delivery(heuristic=FromModel()))).run(
        "Deliver."
    )
    assert run.status == "done"
    assert requests[1].messages[-1].content.startswith("Try again.")
    assert "malformed twice" in run.explain()


async def test_invented_tools_and_arguments_are_dropped():
    def propose(here):
        invented = [{"tool": "driev", "args": {}}, {"tool": "drive", "args": {"town": "shop"}}]
        return {"actions": invented + calls("moon", *ROADS[here])["actions"]}

    drive, driven = van()
    planner = SearchPlanner(delivery(actions=None, propose=FromModel()))
    run = await Agent(model(proposer=propose)[0], tools=[drive], planner=planner).run("Deliver.")
    assert driven == ["quay", "shop"]
    for reason in 'Did you mean "drive"', "Bad arguments", "no such road":
        assert reason in run.explain()


async def test_a_model_can_predict_typed_states():
    @dataclasses.dataclass
    class Place:
        town: str

    def predict(state, action):
        to = action["args"]["to"]
        return {"possible": to != "quay", "reason": "It is flooded.", "state": {"town": to}}

    drive, driven = van()
    problem = Problem(
        start=Place("depot"),
        actions=lambda at: map(go, ROADS[at.town]),
        step=FromModel(),
        verify=lambda at: at.town == "shop",
    )
    guide, requests = model(world_model=predict)
    run = await Agent(guide, tools=[drive], planner=SearchPlanner(problem)).run("Deliver.")
    assert (driven, len(requests)) == (["mill", "farm", "shop"], 4)
    assert "It is flooded." in run.explain()


@pytest.mark.parametrize("draft", [calls("mill", "moon", "farm"), "I would drive."])
async def test_a_models_draft_is_repaired(draft):
    drive, driven = van()
    planner = SearchPlanner(delivery(heuristic=DISTANCE.get), draft=FromModel())
    run = await Agent(model(planner=lambda here: draft)[0], tools=[drive], planner=planner).run("Deliver.")
    assert (run.status, driven[-1]) == ("done", "shop")
    assert "moon" not in driven


async def test_a_plan_of_thoughts_is_the_answer():
    problem = Problem(start=1, propose=FromModel(), step=lambda n, by: n * by, verify=lambda n: n == 6)
    planner = SearchPlanner(problem, answer=lambda result, context: f"times {result.plan}")
    run = await Agent(model(proposer=lambda n: {"actions": [2, 3]})[0], planner=planner).run("Make 6.")
    assert run.output == "times [2, 3]"


async def test_a_search_that_is_resumed_pays_for_no_reply_twice(tmp_path):
    drive, driven = van()
    scored, outage, store = [], ["Down."], f"sqlite:///{tmp_path}/runs.db"

    def score(here):
        if here == "mill" and outage:
            raise ModelError(outage.pop())
        scored.append(here)
        return {"score": DISTANCE[here]}

    for budget, status in (Budget(), "failed"), (Budget(steps=1), "failed"), (Budget(), "done"):
        planner = SearchPlanner(delivery(heuristic=FromModel()))
        agent = Agent(model(heuristic=score)[0], name="van", tools=[drive], planner=planner, budget=budget)
        async with Runtime(store, agents=[agent]) as runtime:
            run = await (runtime.resume("r") if scored else runtime.run(agent, "Deliver.", run_id="r"))
            assert run.status == status
            assert status != "done" or await runtime.replay("r") is None
    assert (sorted(scored), driven) == (["depot", "farm", "mill", "quay"], ["quay", "shop"])


async def test_a_model_cannot_verify():
    planner = SearchPlanner(delivery(verify=FromModel()))
    assert (
        "must be code" in (await Agent(model()[0], tools=[van()[0]], planner=planner).run("Deliver.")).error
    )


@pytest.mark.parametrize("function", ["step", "verify", "actions", "heuristic"])
def test_a_tool_cannot_stand_in_for_a_problems_function(function):
    with pytest.raises(SearoomError, match="runs no tool"):
        delivery(**{function: van()[0]})


@pytest.mark.parametrize(
    "build",
    [
        lambda write: SearchPlanner(delivery(step=lambda here, call: write(**call.args))),
        lambda write: HierarchicalPlanner(go("mill"), operators={"drive": lambda state, to: write(to)}),
        lambda write: HierarchicalPlanner(go("mill"), state=write),
        lambda write: WorkflowPlanner(lambda flow: flow.recall(partial(write, "mill"))),
    ],
)
async def test_a_function_that_should_only_predict_or_look_cannot_write(build):
    drive, driven = van()
    run = await Agent(None, tools=[drive], planner=build(drive)).run("Deliver.")
    assert (run.status, driven) == ("failed", []) and "gate" in run.error


async def test_a_model_role_outside_the_planner_says_what_to_use():
    with pytest.raises(SearoomError, match="async function"):
        await best_first(delivery(heuristic=FromModel()))
