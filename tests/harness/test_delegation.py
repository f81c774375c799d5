import asyncio

from pydantic import BaseModel

from searoom import Agent, Budget, Runtime, tool
from searoom.harness import Handoff, subagent
from searoom.policy import Policy
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.harness.support import agent_with, use


class Question(BaseModel):
    city: str


class Report(BaseModel):
    people: int


def recorder(name, made, effect="write"):
    return tool(lambda: made.append(name) or f"{name} ok", name=name, effect=effect)


async def test_a_subagent_sees_only_its_typed_task_and_returns_a_typed_result():
    seen = []
    model = FunctionModel(lambda request: seen.append(request.messages[0].content) or {"people": "7"})
    tools = [subagent(Agent(model, name="census office", output=Report), task=Question)]
    assert (await use(tools, call("census_office", task={"city": "Oslo"}))).result == {"people": 7}
    assert (await use(tools, call("census_office", task={"town": "Oslo"}))).status == "invalid"
    assert seen == ['{"city":"Oslo"}']


async def test_children_run_together_and_one_that_fails_stops_no_other():
    together = asyncio.Barrier(3)

    async def work(request):
        await together.wait()
        return str(6 // int(request.messages[0].content))

    tools = [subagent(Agent(FunctionModel(work), name="worker"))]
    run = await agent_with(tools, [call("worker", task=n) for n in "102"], budget=Budget(seconds=60)).run(
        "go"
    )
    one, failed, two = run.steps[0].calls
    assert (run.status, one.result, two.result, failed.status) == ("done", "6", "3", "error")
    assert "ZeroDivisionError" in failed.result


async def test_an_approval_two_levels_down_shows_on_top_and_siblings_do_not_run_again(sqlite_url):
    made = []

    def build():
        payer = agent_with([recorder("pay", made)], call("pay"), name="payer")
        reader = agent_with([recorder("look", made, "read")], call("look"), name="reader")
        both = [call("payer", task="t"), call("reader", task="t")]
        middle = agent_with([subagent(payer), subagent(reader)], both, name="middle")
        return agent_with([subagent(middle)], call("middle", task="t"), policy=Policy())

    run = await build().run("go", store=sqlite_url)
    assert ([each.tool for each in run.pending], made) == (["pay"], ["look"])
    async with Runtime(sqlite_url, [build()]) as rt:
        await rt.approve(run.pending[0].id)
        assert ((await rt.resume(run.id)).status, made) == ("done", ["look", "pay"])
        assert await rt.replay(run.id) is None


async def test_a_child_can_only_narrow_its_parents_authority():
    made = []
    for above, below in [("deny", "allow"), ("allow", "deny")]:
        child = agent_with(
            [recorder("pay", made)], call("pay"), name="c", policy=Policy(default={"write": below})
        )
        parent = agent_with([subagent(child)], call("c", task="t"), policy=Policy(default={"write": above}))
        assert (await parent.run("go")).calls[-1].status == "denied"
    assert made == []


async def test_a_child_spends_its_parents_budget():
    made = []
    child = agent_with(
        [recorder(f"t{n}", made) for n in range(9)], *(call(f"t{n}") for n in range(9)), name="c"
    )
    run = await agent_with(
        [subagent(child)], call("c", task="t"), call("c", task="u"), budget=Budget(tool_calls=4)
    ).run("go")
    assert run.status == "failed" and "tool calls" in run.error and len(made) == 3


async def test_a_conversation_stays_with_the_agent_it_was_handed_to_until_handed_back(sqlite_url):
    shown, made = [], []

    def billing(request):
        shown.append(task := request.messages[0].content)
        if task.endswith("weather?"):
            return call("hand_back", reason="not billing")
        return call("refund") if task.endswith("Refund me") and not request.turn else "Billing here."

    def triage(request):
        last = request.messages[-1].content
        return call("hand_to_billing", reason="money") if last == "Refund me" else f"Triage: {last}"

    async def say(message):
        tools = [recorder("refund", made)]
        desk = Agent(FunctionModel(billing), name="billing", tools=tools, middleware=[Handoff(back=True)])
        async with Runtime(sqlite_url) as rt:
            run = await rt.run(Agent(FunctionModel(triage), middleware=[Handoff(desk)]), message, thread="t")
            assert await rt.replay(run.id) is None
            return run

    assert (await say("I am Ann")).output == "Triage: I am Ann"
    assert (await say("Refund me")).output == "Billing here." and "user: I am Ann" in shown[0]
    again = await say("Did it work?")
    assert again.output == "Billing here." and again.usage.model_calls == 1
    assert "call: refund({})\nresult: refund ok" in shown[-1] and made == ["refund"]
    assert "not billing" in (await say("And the weather?")).output
    assert (await say("Bye")).output == "Triage: Bye"


async def test_a_handoff_does_not_escape_the_first_agents_policy():
    made = []
    desk = Agent(ScriptedModel([call("refund"), "Done."]), name="desk", tools=[recorder("refund", made)])
    agent = agent_with([], call("hand_to_desk", reason="r"), middleware=[Handoff(desk)], policy=Policy())
    asked = []
    run = await agent.run("go", on_request=lambda request: asked.append(request.tool) or True)
    assert (run.output, asked, made) == ("Done.", ["refund"], ["refund"])
