import pytest

from benchmarks import recovery
from searoom import Agent, Runtime
from searoom.planners import PlanStep, RevisingPlanner, Revision
from searoom.testing import FunctionModel, ScriptedModel


def step(name, tool, after=(), expect=None, **args):
    return {"id": name, "tool": tool, "args": args, "after": after, "expect": expect}


def plan(*steps, **rest):
    return {"steps": steps, **rest}


LOOK = step("look", "get_order", order_id="17")
PAY = step("pay", "refund", amount="$look.total")
TELL = step("tell", "mail", ["pay"], text="$HOME")
DONE = {"answer": "Done."}


def agent(shop, *script, **options):
    return Agent(ScriptedModel(script), planner=RevisingPlanner(**options), **shop.options)


async def test_a_plan_runs_in_the_order_of_its_dependencies_with_two_model_calls(shop, play):
    other = step("other", "get_order", order_id="2")
    run = await play(agent(shop, plan(TELL, PAY, LOOK, other, answer="Too early."), DONE), replies=[True])
    assert (run.output, shop.refunds, shop.mails, run.usage.model_calls) == ("Done.", [170], ["$HOME"], 2)
    assert [each.decision.goal for each in run.steps[:3]] == ["look, other", "pay", "tell"]
    assert {each.decision.by for each in run.steps} == {"model:scripted"}


@pytest.mark.parametrize(
    ("broken", "why"),
    [
        (step("pay", "refund", amount=5000), "Too much."),
        (step("pay", "get_order", order_id="x"), "no order x"),
        (step("pay", "get_order", expect={"total": 1}, order_id="2"), "not the expected"),
        (step("pay", "refund", amount="$look.totl"), 'has no "totl"'),
    ],
)
async def test_only_what_broke_is_repaired(shop, play, broken, why):
    first = step("first", "mail", text="Hi")
    run = await play(
        agent(shop, plan(first, LOOK, broken, TELL), plan(step("pay", "refund", amount=9)), DONE)
    )
    assert (run.output, shop.refunds, shop.mails) == ("Done.", [9], ["Hi", "$HOME"])
    assert why in run.explain() and "Planned pay. Kept tell." in run.explain()


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (plan(step("a", "mail", ["b"], text="1"), step("b", "mail", text="$a")), "cycle"),
        (plan(step("a", "mail", ["a"], text="1")), "cycle"),
        (plan(step("a", "mial", text="1")), 'Did you mean "mail"'),
        (plan(step("a", "refund", amount="all")), "Bad arguments"),
        (plan(step("a", "refund", amount="$lok.total")), 'depends on "lok"'),
        (plan(LOOK, LOOK), "Two steps"),
        (plan(TELL), 'depends on "pay"'),
        (plan(*(step(f"s{n}", "mail", text="1") for n in range(201))), "200 steps at most"),
        (plan(), "Nothing is left"),
        ({"steps": [1]}, "not valid"),
    ],
)
async def test_a_bad_plan_is_sent_back_with_the_reason_before_anything_runs(shop, bad, why):
    run = await agent(shop, bad, DONE).run("Go")
    assert run.calls == [] and why in run.steps[0].decision.evidence[0]
    assert why in (await agent(shop, bad, bad, bad).run("Go")).error


async def test_a_done_step_and_a_rejected_call_cannot_be_planned_again(shop, play):
    pay = step("pay", "refund", amount=170)
    script = [plan(LOOK, pay, TELL), plan(LOOK, pay), plan(pay), {"question": "Less?"}]
    run = await play(agent(shop, *script, plan(drop=["pay"]), DONE), replies=[False, "No"])
    assert (run.output, shop.refunds, shop.mails) == ("Done.", [], [])
    for evidence in ("is done, and will not run", "was denied", 'depends on "pay"', "Left undone: pay, tell"):
        assert evidence in run.explain()


async def test_a_write_with_a_surprising_result_is_not_made_twice_by_a_repair(shop, play):
    wrong, right = (step("pay", "refund", expect={"paid": paid}, amount=9) for paid in (True, 9))
    run = await play(agent(shop, plan(wrong, TELL), plan(wrong), plan(right), DONE))
    assert (run.output, shop.refunds, shop.mails) == ("Done.", [9], ["$HOME"])
    assert "has had its effect" in run.explain()


async def test_the_horizon_brings_a_fresh_look(shop):
    first, second = step("a", "mail", text="a"), step("b", "mail", text="b")
    await agent(shop, plan(first, second), plan(step("b", "mail", text="c")), DONE, horizon=1).run("Go")
    assert shop.mails == ["a", "c"]


async def test_steering_brings_a_fresh_look(shop):
    async with Runtime("memory://") as rt:
        run = await rt.run(agent(shop, plan(LOOK, PAY, TELL), DONE), "Go")
        await rt.steer(run.id, "Send no mail.")
        await rt.approve(run.pending[0].id)
        assert (await rt.resume(run.id)).output == "Done." and shop.mails == []


async def test_repairs_run_out(shop):
    model = FunctionModel(lambda request: plan(step("a", "get_order", order_id=f"x{request.turn}")))
    run = await Agent(model, planner=RevisingPlanner(repairs=3), tools=shop.tools).run("Go")
    assert "after 3 repairs" in run.error and len(run.calls) == 4


async def test_a_functions_plan_is_checked_too(shop):
    planner = RevisingPlanner(lambda context, situation: Revision([PlanStep("a", "mail", {"text": "$a"})]))
    assert "cycle" in (await Agent(planner=planner, tools=shop.tools).run("Go")).error


async def test_it_recovers_in_a_failing_and_changing_world_where_a_fixed_plan_does_not():
    revising, fixed = [
        await recovery.measure(each, 0.2, 0.2, range(20)) for each in (recovery.revising, recovery.fixed)
    ]
    assert revising["success_rate"] >= 0.95 and fixed["success_rate"] < 0.5
