import json

import pytest

from searoom import Act, Agent, Call, Runtime, tool
from searoom.planners import SolverPlanner
from searoom.testing import FunctionModel, ScriptedModel, call


def hours(**bounds):
    constraints = [
        {"says": says, "rule": {"kind": "compare", "left": "hour", "op": op, "right": hour}}
        for says, (op, hour) in bounds.items()
    ]
    variables = [{"name": "hour", "low": 9, "high": 17}]
    objective = {"direction": "minimize", "terms": "hour"}
    return json.dumps({"variables": variables, "constraints": constraints, "objective": objective})


def recording(*script):
    requests = []

    def reply(request):
        requests.append(request)
        return script[request.turn]

    return FunctionModel(reply), requests


async def test_the_model_compiles_and_the_solver_answers():
    model, requests = recording(f"```json\n{hours(late=('>', 13))}\n```")
    run = await Agent(model, planner=SolverPlanner()).run("After 13.")
    assert run.output == "hour: 14"
    assert [request.role for request in requests] == ["compiler"]
    assert "Understood: late" in run.explain()


async def test_the_prompts_own_example_is_a_valid_problem():
    model = FunctionModel(lambda request: request.system.splitlines()[-1])
    assert (await Agent(model, planner=SolverPlanner()).run("A call.")).output == "start_minute: 600"


async def test_a_malformed_problem_is_sent_back_with_the_reason():
    model, requests = recording(hours(a=(">", "huor")), hours(a=(">", 10)))
    assert (await Agent(model, planner=SolverPlanner()).run("After 10.")).output == "hour: 11"
    assert 'Did you mean "hour"' in requests[1].messages[-1].content


@pytest.mark.parametrize("reply", ["print('hi')", "{}", "[]"])
async def test_attempts_are_bounded(reply):
    model, requests = recording(*[reply] * 9)
    run = await Agent(model, planner=SolverPlanner(attempts=2)).run("Anything.")
    assert (run.status, len(requests)) == ("failed", 2)
    assert "no usable problem" in run.error


async def test_a_conflict_is_a_question_and_the_reply_is_compiled():
    model, requests = recording(hours(late=(">", 13), early=("<", 12)), hours(late=(">", 13)))
    agent = Agent(model, planner=SolverPlanner())
    async with Runtime("memory://", agents=[agent]) as runtime:
        run = await runtime.run(agent, "Late, but early.")
        assert run.pending[0].text == "These cannot all be met:\n- late\n- early\nWhich one can change?"
        await runtime.answer(run.pending[0].id, "Forget early.", by=run.user)
        assert (await runtime.resume(run.id)).output == "hour: 14"
        assert await runtime.replay(run.id) is None
    assert requests[1].messages[-1].content == "Forget early."


async def test_the_model_may_read_and_only_the_solution_is_written():
    booked = []

    @tool(effect="read")
    def arrival() -> int:
        """When Ann arrives."""
        return 11

    @tool(effect="write")
    def book(hour: int) -> str:
        """Book the room."""
        booked.append(hour)
        return "Booked."

    def answer(solution, context):
        return context.results[0].result if context.results else Act([Call("book", solution.values)])

    model = ScriptedModel([call("book", hour=9), call("arrival"), hours(ann=(">=", 11))])
    run = await Agent(model, tools=[arrival, book], planner=SolverPlanner(answer=answer)).run("Meet Ann.")
    assert (run.output, booked) == ("Booked.", [11])


async def test_running_out_of_time_is_not_put_to_the_user_as_a_conflict():
    run = await Agent(ScriptedModel([hours(a=(">", 9))]), planner=SolverPlanner(seconds=0)).run("Soon.")
    assert "no answer in 0 seconds" in run.error
