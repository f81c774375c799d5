import asyncio
import gc
from dataclasses import dataclass

import pytest

from searoom import (
    Act,
    Agent,
    Ask,
    Budget,
    Escalate,
    Runtime,
    SearoomError,
    ToolContext,
    ToolError,
    User,
    tool,
)
from searoom.middleware import Middleware
from searoom.planners import WorkflowPlanner
from searoom.testing import FunctionModel, ScriptedModel, call

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@dataclass
class Claim:
    order_id: str


async def refunding(flow):
    claim = await flow.generate(f"Which order? {flow.message}", output=Claim)
    order = await flow.call("get_order", order_id=claim.order_id)
    if await flow.ask(f"Refund {order['total']}?") != "yes":
        return "Kept."
    flow.goal = "Pay"
    try:
        await flow.call("refund", amount=order["total"])
    except ToolError as error:
        return f"No: {error}"
    finally:
        await flow.call("mail", text="Closed")
    return await flow.generate("Say goodbye.")


async def test_it_resumes_in_mid_flow_and_repeats_nothing(shop, play):
    model = ScriptedModel(["not JSON", {"order_id": "17"}, "Bye."])
    run = await play(Agent(model, planner=WorkflowPlanner(refunding), **shop.options), replies=["yes", True])
    assert (run.output, shop.refunds, shop.mails, run.usage.model_calls) == ("Bye.", [170], ["Closed"], 3)
    assert "chosen by workflow:refunding" in run.explain() and "goal: Pay" in run.explain()
    gc.collect()


@pytest.mark.parametrize("returned", [True, False])
async def test_a_forgotten_await_fails_the_run(shop, returned):
    async def body(flow):
        paying = flow.call("refund", amount=5)
        return paying if returned else "Refunded."

    run = await Agent(planner=WorkflowPlanner(body), tools=shop.tools).run("Go")
    assert (run.status, shop.refunds) == ("failed", [])
    assert "never awaited flow.call" in run.error


async def test_letting_go_of_a_waiting_run_does_not_run_its_clean_up(shop):
    async def body(flow):
        try:
            await flow.gather(flow.ask("One?"), flow.ask("Two?"))
        finally:
            await flow.call("mail", text="Closed")

    run = await Agent(planner=WorkflowPlanner(body), tools=shop.tools).run("Go")
    gc.collect()
    assert run.status == "waiting" and shop.mails == []


async def test_a_denial_is_an_exception_that_the_workflow_can_handle(shop, play):
    agent = Agent(ScriptedModel([{"order_id": "500"}]), planner=WorkflowPlanner(refunding), **shop.options)
    run = await play(agent, replies=["yes"])
    assert "Too much." in run.output and shop.refunds == []


async def test_an_unhandled_failure_ends_the_run_with_the_reason(shop, play):
    run = await play(Agent(ScriptedModel(["?"] * 3), planner=WorkflowPlanner(refunding), **shop.options))
    assert "workflow refunding stopped" in run.error and "3 attempts" in run.error


async def test_a_model_cannot_skip_the_backbone(shop):
    async def body(flow):
        return await flow.generate("Hello")

    model = ScriptedModel([call("refund", amount=5)])
    run = await Agent(model, planner=WorkflowPlanner(body), tools=shop.tools).run("Go")
    assert run.calls == []


async def test_branches_share_steps_and_each_has_its_own_approval_and_question(shop, play):
    async def body(flow):
        async def one(order_id):
            order = await flow.call("get_order", order_id=order_id)
            await flow.call("refund", amount=order["total"])
            return await flow.ask(f"Happy with {order_id}?")

        inner = flow.gather(one("20"), one("30"), one("x"), return_exceptions=True)
        first, rest = await flow.gather(one("5"), inner)
        return [first, *(type(each).__name__ if isinstance(each, ToolError) else each for each in rest)]

    run = await play(Agent(planner=WorkflowPlanner(body), **shop.options), replies=[True, False, "a", "b"])
    assert run.output == ["a", "b", "ToolError", "ToolError"] and shop.refunds == [50, 200]
    assert [len(step.calls) for step in run.steps[:2]] == [4, 3]


async def test_parallel_reads_and_model_calls_overlap():
    reads, replies = asyncio.Barrier(2), asyncio.Barrier(2)

    @tool(effect="read")
    async def meet(n: int):
        await reads.wait()

    async def reply(request):
        await replies.wait()
        return request.messages[-1].content

    async def body(flow):
        await flow.gather(flow.call(meet, n=1), flow.call(meet, n=2))
        return await flow.gather(flow.generate("a"), flow.generate("b"))

    run = await Agent(FunctionModel(reply), planner=WorkflowPlanner(body), tools=[meet]).run("Go")
    assert run.output == ["a", "b"]


async def test_a_failing_branch_lets_the_others_finish(shop):
    async def body(flow):
        async def slow():
            await flow.call("mail", text="1")
            await flow.call("mail", text="2")

        await flow.gather(flow.call("get_order", order_id="x"), slow())

    run = await Agent(planner=WorkflowPlanner(body), tools=shop.tools).run("Go")
    assert "no order x" in run.error and shop.mails == ["1", "2"]


async def test_a_fan_out_wider_than_a_step_takes_turns(shop):
    async def body(flow):
        return len(await flow.gather(*(flow.call("get_order", order_id=str(n)) for n in range(600))))

    assert (await Agent(planner=WorkflowPlanner(body), tools=shop.tools).run("Go")).output == 600


async def test_an_agent_does_a_step_with_its_own_tools_under_the_parents_policy(shop, play):
    script = [call("mail", text="Not mine"), call("refund", amount=500), {"order_id": "17"}]
    clerk = Agent(ScriptedModel(script), name="clerk", tools=[shop.tools[1]], output=Claim)

    async def body(flow):
        return await flow.call("mail", text=(await flow.run(clerk, "Pay")).order_id)

    planner = WorkflowPlanner(body, agents=[clerk])
    run = await play(
        Agent(planner=planner, tools=[shop.tools[2]], policy=shop.options["policy"]), "Go", [True]
    )
    assert (run.output, shop.refunds, shop.mails) == ("sent", [500], ["17"])


async def test_time_randomness_and_look_ups_are_the_same_in_a_rerun(shop, play):
    looked = []

    async def body(flow):
        values = [await flow.now(), flow.random.random(), await flow.recall(lambda: looked.append(1))]
        await flow.call("mail", text=str(values))
        await flow.ask("More?")
        return [str(values), await flow.latest()]

    run = await play(Agent(planner=WorkflowPlanner(body), **shop.options), replies=["no"])
    assert run.output == [shop.mails[0], "no"] and looked == [1]


@pytest.mark.parametrize("then", [["b"], []], ids=["another call", "an early end"])
async def test_a_rerun_that_diverges_fails_until_the_code_is_put_back(shop, then):
    texts = ["a"]

    async def body(flow):
        for text in texts:
            await flow.call("mail", text=text)
        return await flow.ask("Done?") if texts else ""

    async with Runtime("memory://") as rt:
        run = await rt.run(Agent(planner=WorkflowPlanner(body), tools=shop.tools), "Go")
        await rt.answer(run.pending[0].id, "yes")
        texts[:] = then
        assert 'another way at step 1. It was to call mail(text="a")' in (await rt.resume(run.id)).error
        assert (await rt.replay(run.id)).step == 1
        texts[:] = ["a"]
        assert (await rt.resume(run.id)).output == "yes" and shop.mails == ["a"]


async def test_a_long_workflow_runs_its_body_once_and_changing_a_result_changes_no_record(shop):
    turns = []

    async def body(flow):
        for n in range(1000):
            turns.append(n)
            (await flow.call("get_order", order_id=str(n))).clear()

    run = await Agent(planner=WorkflowPlanner(body), tools=shop.tools, budget=Budget(steps=None)).run("Go")
    assert run.status == "done" and len(turns) == 1000 and run.calls[0].result


@pytest.mark.parametrize(("sleeps", "status"), [(True, "done"), (False, "failed")])
async def test_sleeping_says_that_polling_is_meant(shop, sleeps, status):
    async def body(flow):
        for _ in range(20):
            await flow.call("get_order", order_id="1")
            if sleeps:
                await flow.sleep(0)

    assert (await Agent(planner=WorkflowPlanner(body), tools=shop.tools).run("Go")).status == status


async def test_a_loop_of_model_calls_stops_within_the_budget():
    async def body(flow):
        while True:
            await flow.generate("Again")

    run = await Agent(FunctionModel(lambda request: "ok"), planner=WorkflowPlanner(body)).run("Go")
    assert "50 steps" in run.error


async def test_a_step_that_middleware_replaced_is_proposed_again(shop, play):
    class Interrupt(Middleware):
        async def wrap_step(self, run, context, proceed):
            decision = await proceed(context)
            return decision if context.steps else Act(feedback="Wait.")

    async def body(flow):
        return await flow.call("mail", text="a")

    run = await play(Agent(planner=WorkflowPlanner(body), tools=shop.tools, middleware=[Interrupt()]))
    assert run.output == "sent" and shop.mails == ["a"]


async def test_an_output_of_the_wrong_type_fails_at_once():
    async def body(flow):
        return 3

    run = await Agent(planner=WorkflowPlanner(body), output=Claim).run("Go")
    assert "sent back" in run.error and len(run.steps) == 2


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    ("awaited", "message"),
    [
        (lambda flow: asyncio.sleep(0), "flow.sleep"),
        (lambda flow: asyncio.gather(flow.call("mail", text="a")), "flow.gather"),
        (lambda flow: flow.gather(asyncio.sleep(9), return_exceptions=True), "flow.sleep"),
        (lambda flow: flow.run(Agent(ScriptedModel([])), "Hi"), "agents=["),
        (lambda flow: flow.call("mial", text="a"), 'Did you mean "mail"'),
    ],
)
async def test_misuse_inside_a_workflow_names_the_fix(shop, awaited, message):
    async def body(flow):
        await awaited(flow)

    assert message in (await Agent(planner=WorkflowPlanner(body), tools=shop.tools).run("Go")).error
    assert shop.mails == []


async def test_a_workflow_must_be_an_async_function():
    assert "async def" in (await Agent(planner=WorkflowPlanner(lambda flow: 1)).run("Go")).error
    with pytest.raises(SearoomError, match="not a workflow"):
        WorkflowPlanner("refunding")


@pytest.mark.parametrize("idle", [lambda flow: flow.sleep(0), lambda flow: flow.now()])
async def test_a_loop_of_pauses_or_look_ups_stops_at_the_step_budget(idle):
    async def body(flow):
        while True:
            await idle(flow)

    run = await Agent(planner=WorkflowPlanner(body), budget=Budget(steps=3)).run("Go")
    assert run.status == "failed" and "Budget(steps" in run.error


async def test_a_branch_that_polls_does_not_starve_the_call_that_it_waits_for(shop, play):
    async def body(flow):
        sent = []

        async def send():
            sent.append(await flow.call("mail", text="Hi"))

        async def wait():
            while not sent:
                await flow.sleep(0)

        await flow.gather(wait(), send())
        return sent[0]

    run = await play(Agent(planner=WorkflowPlanner(body), tools=shop.tools))
    assert (run.output, shop.mails) == ("sent", ["Hi"])


async def test_notes_read_as_they_stood_and_each_change_is_recorded_once(play):
    @tool(effect="read")
    async def count(ctx: ToolContext) -> None:
        await ctx.note({"count": ctx.notes["count"] + 1, "box": {"old": 1}})

    async def body(flow):
        seen = [await flow.notes("count")]
        await flow.note({"count": 1})
        for _ in range(2):
            seen.append(await flow.notes("count"))
            await flow.call("count")
        await flow.note({"box": None})
        await flow.note({"box": {"new": 2}})
        return [*seen, await flow.notes("box")]

    run = await play(Agent(planner=WorkflowPlanner(body), tools=[count]))
    assert run.output == [None, 1, 2, {"new": 2}]
    assert (run.notes["count"], run.notes["box"]) == (3, {"new": 2})


@pytest.mark.parametrize(
    "output, replies", [(str, ["9", "17"]), (Claim, [{"order_id": n} for n in ("9", "17")])]
)
async def test_a_reply_that_fails_the_check_is_sent_back_with_the_reason(play, output, replies):
    requests = []

    def reply(request):
        requests.append(request)
        return replies[len(request.messages) > 1]

    async def body(flow):
        def check(said):
            return None if "17" in str(said) else "No such order."

        return str(await flow.generate("Which?", output=output, check=check, settings={"max_tokens": 9}))

    run = await play(Agent(FunctionModel(reply), planner=WorkflowPlanner(body)))
    assert "17" in run.output and requests[1].messages[-1].content == "No such order. Try again."
    assert [request.settings for request in requests] == [{"max_tokens": 9}] * 2


@pytest.mark.parametrize("model", [None, ScriptedModel([])])
async def test_it_knows_whether_it_has_a_model(model):
    async def body(flow):
        return flow.has_model

    assert (await Agent(model, planner=WorkflowPlanner(body)).run("Go")).output is (model is not None)


async def test_it_hands_over_to_a_person_and_goes_on_with_their_answer(sqlite_url):
    async def body(flow):
        return f"They said: {await flow.escalate('It is over the limit.')}"

    agent = Agent(planner=WorkflowPlanner(body))
    async with Runtime(sqlite_url) as rt:
        [request] = (run := await rt.run(agent, "Go")).pending
    async with Runtime(sqlite_url, agents=[agent]) as rt:
        await rt.answer(request.id, "Pay it.", by=User("olga", roles=["operator"]))
        assert (await rt.resume(run.id)).output == "They said: Pay it."
    assert (request.kind, request.text) == ("escalation", "It is over the limit.")


@pytest.mark.parametrize("decision", [Act(), Ask("Which?"), Escalate("Help.")])
async def test_a_returned_decision_that_cannot_end_the_run_is_not_taken_for_its_output(decision):
    async def body(flow):
        return decision

    run = await Agent(planner=WorkflowPlanner(body)).run("Go")
    assert run.status == "failed" and "flow.escalate instead" in run.error
