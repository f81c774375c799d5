import pytest

from searoom import Agent, Call, SearoomError, ToolError
from searoom.planners import HierarchicalPlanner
from searoom.testing import FunctionModel, ScriptedModel


def settle(state, amount):
    return [Call("mail", {"text": "Hello"}), Call("repay", {"amount": amount}), Call("mail", {"text": "Bye"})]


def in_cash(state, amount):
    return [Call("mail", {"text": "Paying"}), Call("refund", {"amount": amount})]


def by_voucher(state, amount):
    return [Call("mail", {"text": "Paying"}), Call("mail", {"text": f"Voucher {amount}"})]


def refund(state, amount):
    """The till must hold the amount."""
    if amount > state["till"]:
        raise ToolError("The till is short.")
    state["till"] -= amount
    return state


def agent(shop, task, model=None, repay=(in_cash, by_voucher), state=None, **options):
    planner = HierarchicalPlanner(
        Call("settle", {"amount": task}) if isinstance(task, int) else task,
        methods={"settle": [settle], "repay": list(repay)},
        operators={"refund": refund},
        state=state or {"till": 9000},
        **options,
    )
    return Agent(model, planner=planner, **shop.options)


def split(*amounts, name="refund"):
    return {"subtasks": [{"name": name, "args": {"amount": amount}} for amount in amounts]}


async def test_written_methods_need_no_model(shop, play):
    run = await play(agent(shop, 500), replies=[True])
    assert (run.output, shop.refunds, shop.mails) == ("sent", [500], ["Hello", "Paying", "Bye"])
    assert "method:in_cash" in run.explain() and "settle(amount=500) > repay(amount=500)" in run.explain()


async def test_it_backtracks_over_a_precondition_before_it_acts(shop):
    run = await agent(shop, 50, state={"till": 10}).run("Go")
    assert [each.tool for each in run.calls] == ["mail"] * 4 and "The till is short." in run.explain()


async def test_after_a_denial_the_nearest_task_is_done_another_way_and_nothing_twice(shop, play):
    await play(agent(shop, 5000))
    assert (shop.refunds, shop.mails) == ([], ["Hello", "Paying", "Voucher 5000", "Bye"])


async def test_with_no_other_way_the_run_fails_with_the_reason(shop, play):
    run = await play(agent(shop, 5000, repay=[in_cash]))
    assert "There is no plan" in run.error and "Too much" in run.error and shop.mails == ["Hello", "Paying"]


async def test_an_observed_state_is_checked_before_each_call(shop, play):
    await play(agent(shop, 50, state=lambda context: {"till": 0 if shop.mails else 100}))
    assert (shop.refunds, shop.mails) == ([], ["Hello", "Paying", "Voucher 50", "Bye"])


async def test_a_models_decomposition_is_checked_against_preconditions_and_sent_back(shop, play):
    script, told = [split(1, name="refnd"), split(60, 60), split(60, 40)], []
    model = FunctionModel(lambda request: told.append(request.messages[-1].content) or script[request.turn])
    run = await play(agent(shop, None, model, state={"till": 100}))
    assert run.status == "done" and shop.refunds == [60, 40]
    assert 'Did you mean "refund"' in told[1] and "till is short" in told[2] and "must hold" in told[0]


async def test_a_model_can_use_written_tasks_but_not_get_round_them(shop):
    bad = {"subtasks": [{"name": "repay", "args": {"sum": 5}}]}
    await agent(shop, None, ScriptedModel([bad, split(5, name="repay")])).run("Go")
    assert shop.refunds == [5]
    run = await agent(shop, 5, ScriptedModel([]), repay=[lambda state, amount: None]).run("Go")
    assert "does not apply" in run.error and run.calls == []


@pytest.mark.parametrize("width", [1, 2])
async def test_a_method_that_never_bottoms_out_stops_within_the_limits(shop, width):
    def again(state, amount):
        return [Call("repay", {"amount": amount})]

    run = await agent(shop, 5, repay=[again] * width).run("Go")
    assert "within the limits" in run.error and run.calls == []


async def test_bad_methods_are_named(shop):
    with pytest.raises(SearoomError, match="list of functions"):
        HierarchicalPlanner(methods={"settle": settle})
    assert "list of Calls" in (await agent(shop, 5, repay=[lambda state, amount: "refund"]).run("Go")).error
