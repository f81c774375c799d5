import pytest

from searoom import Act, Agent, Answer, Policy, Runtime, SearoomError, ToolContext, ToolError, tool
from searoom.testing import FunctionModel, ScriptedModel, call


def never(*args):
    raise AssertionError("a replay must not reach this")


def build(model=None, function=never, annotation=int, **options):
    def pay(amount):
        return function(amount)

    pay.__annotations__ = {"amount": annotation}
    return Agent(model or FunctionModel(never), tools=[tool(pay, effect="write")], **options)


@pytest.fixture
async def recorded(store):
    async with Runtime(store) as rt:
        await rt.run(
            build(ScriptedModel([call("pay", amount=5), "Paid."]), str, instructions="Be kind."),
            "go",
            run_id="r",
        )
        yield rt


async def test_the_same_code_replays_with_no_model_no_effect_and_no_new_event(recorded):
    before = await recorded.events("r")
    assert await recorded.replay("r", build(instructions="Be kind.")) is None
    assert await recorded.events("r") == before


async def test_a_changed_prompt_is_shown_as_a_diff(recorded):
    difference = await recorded.replay("r", build(instructions="Be brief."))
    assert (difference.step, difference.what) == (1, "prompt")
    assert "-Be kind.\n+Be brief." in str(difference)


async def test_the_first_decision_that_differs_is_shown(recorded):
    class Terse:
        async def plan(self, context):
            return Answer("OK") if context.steps else Act([call("pay", amount=5)])

    difference = await recorded.replay("r", build(planner=Terse()))
    assert (difference.step, difference.recorded, difference.today) == (2, "answer: Paid.", "answer: OK")


async def test_arguments_that_no_longer_validate_are_a_difference(recorded):
    class Same:
        async def plan(self, context):
            return Act([call("pay", amount=5)])

    difference = await recorded.replay("r", build(annotation=list[int], planner=Same()))
    assert (difference.what, "valid" in difference.today) == ("arguments", True)


async def test_time_randomness_and_look_ups_replay_as_recorded(store):
    looked = []

    class Chancy:
        async def plan(self, context):
            rate = await context.recall("rate", lambda: looked.append(1) or 1.1)
            if len(context.steps) < 2:
                return Act([call("pay", amount=context.random().randrange(10**9))])
            return Answer([context.now, rate, (await context.generate("Hm?", role="critic", key="hm")).text])

    async with Runtime(store) as rt:
        run = await rt.run(build(ScriptedModel(["fine"]), str, planner=Chancy()), "go")
        assert (run.status, await rt.replay(run.id, build(planner=Chancy())), looked) == ("done", None, [1])
    assert "critic (scripted): 1 model call" in run.explain()


async def test_a_model_failure_that_the_planner_survived_replays(store):
    class Stoic:
        async def plan(self, context):
            try:
                return Answer((await context.generate("Hm?")).text)
            except SearoomError as error:
                return Answer(f"No model: {error}")

    async with Runtime(store) as rt:
        run = await rt.run(build(ScriptedModel([]), planner=Stoic()), "go")
        assert (run.output[:20], await rt.replay(run.id, build(planner=Stoic()))) == (
            "No model: The script",
            None,
        )


async def test_a_stricter_policy_shows_on_a_call_that_only_another_tool_makes():
    pay = tool(lambda amount=0: "paid", name="pay")

    @tool(effect="read", uses=[pay])
    async def wrapper(ctx: ToolContext):
        return await ctx.call(pay, amount=5)

    agent = Agent(ScriptedModel([call("wrapper"), "ok"]), tools=[wrapper])
    strict = Policy([{"id": "less", "tools": ["pay"], "deny": "args.amount > 1"}])
    async with Runtime() as rt:
        [difference] = await rt.recheck((await rt.run(agent, "go")).id, agent.replace(policy=strict))
    assert (difference.recorded[:9], difference.today[:8]) == ("allow pay", "deny pay")


async def test_a_call_whose_preview_fails_keeps_its_verdict_and_its_facts():
    def show(amount):
        raise ToolError("There is no such order.")

    @tool(effect="write", preview=show)
    def refund(amount: int) -> str:
        return "refunded"

    policy = Policy(
        [{"id": "large", "tools": ["refund"], "ask": "args.amount > cap()"}], facts={"cap": lambda: 1}
    )
    agent = Agent(ScriptedModel([call("refund", amount=5), "Sorry."]), tools=[refund], policy=policy)
    async with Runtime() as rt:
        run = await rt.run(agent, "Refund 5.")
        assert (run.status, run.calls[0].status, run.calls[0].checked.action) == ("done", "error", "ask")
        assert await rt.replay(run.id) is None
