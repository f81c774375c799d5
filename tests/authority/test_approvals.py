import asyncio

import pytest

from searoom import Agent, Answer, Escalate, SearoomError, User
from searoom.policy import Policy, Rule
from searoom.testing import ScriptedModel, call
from tests.authority.bank import ANN, BOB, BOSS, CAT, EVE, SMALL, large, pay, statuses, to


async def test_an_approval_holds_after_a_restart_for_one_call(bank, depth):
    agent = bank.agent(pay(150), pay(150), depth=depth)
    run = await bank.run(agent)
    [first] = run.pending
    assert (run.status, first.kind, first.tool, bank.paid) == ("waiting", "approval", "pay", [])
    await bank.say("approve", first, by=BOB)
    assert bank.paid == []
    run = await bank.resume(agent, run)
    assert (run.status, bank.paid) == ("waiting", [150])
    with pytest.raises(SearoomError, match="already closed"):
        await bank.say("approve", first, by=CAT)
    assert (await bank.resume(agent, run)).pending == run.pending
    assert bank.paid == [150]


async def test_parallel_calls_have_their_own_requests(bank, depth):
    agent = bank.agent([pay(150), pay(5), pay(250)], depth=depth)
    run = await bank.run(agent)
    first, second = run.pending
    await bank.say("approve", second, by=BOB)
    run = await bank.resume(agent, run)
    assert (run.pending, bank.paid) == ([first], [5, 250])
    await bank.say("reject", first, by=BOB, reason="Too much.")
    run = await bank.resume(agent, run)
    assert (run.status, statuses(run), bank.paid) == ("done", ["denied", "ok", "ok"], [5, 250])
    async with bank.open(agent) as runtime:
        assert await runtime.replay(run.id) is None


async def test_finished_siblings_do_not_run_again(bank):
    quick = bank.agent(pay(5)).replace(name="quick", policy=None)
    slow = bank.agent(pay(6), pay(150), depth=1).replace(policy=None)
    script = [call("quick"), call("slow")]
    agent = bank.agent(script, tools=[to(quick, "quick"), to(slow, "slow")])
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=BOB)
    assert (await bank.resume(agent, run)).status == "done"
    assert sorted(bank.paid) == [5, 6, 150]


async def test_a_child_cannot_widen_its_parents_policy(bank):
    child = bank.agent(pay(150), rules=[Rule("large", allow=True)])
    run = await bank.run(bank.agent(call("delegate"), tools=[to(child)]).replace(name="parent"))
    assert (run.status, bank.paid) == ("waiting", [])


@pytest.mark.parametrize("person", [ANN, EVE, BOSS, User("ann", roles=["finance"]), User("finance")])
async def test_only_a_named_approver_decides(bank, person):
    run = await bank.run(bank.agent(pay(150)))
    for verb in ("approve", "reject"):
        with pytest.raises(SearoomError, match="needs the role finance"):
            await bank.say(verb, run.pending[0], by=person)


async def test_a_rule_may_let_users_approve_their_own_calls(bank):
    agent = bank.agent(pay(150), rules=[large(approvers={"users": ["bob"], "allow_self": True})])
    run = await bank.run(agent, user=BOB)
    await bank.say("approve", run.pending[0], by=BOB)
    assert (await bank.resume(agent, run)).status == "done"


async def test_every_matching_ask_must_be_satisfied(bank):
    agent = bank.agent(pay(150), rules=[Rule("confirm", "pay", ask=True), large()])
    run = await bank.run(agent)
    with pytest.raises(SearoomError, match="may not decide"):
        await bank.say("approve", run.pending[0], by=EVE)
    await bank.say("approve", run.pending[0], by=BOB)
    assert (await bank.resume(agent, run)).status == "waiting"
    await bank.say("approve", run.pending[0], by=ANN)
    assert ((await bank.resume(agent, run)).status, bank.paid) == ("done", [150])


async def test_a_quorum_needs_different_people(bank, depth):
    agent = bank.agent(pay(150), rules=[large(approvers={"roles": ["finance"], "quorum": 2})], depth=depth)
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=BOB)
    with pytest.raises(SearoomError, match="already approved"):
        await bank.say("approve", run.pending[0], by=BOB)
    await bank.say("approve", run.pending[0], by=BOB, args={"amount": 150.0})
    assert (await bank.resume(agent, run)).pending[0].approved_by == ("bob",)
    await bank.say("approve", run.pending[0], by=CAT)
    assert ((await bank.resume(agent, run)).status, bank.paid) == ("done", [150])


async def test_of_two_decisions_at_once_only_one_counts(bank):
    agent = bank.agent(pay(150))
    run = await bank.run(agent)
    words = (bank.say(verb, run.pending[0], by=by) for verb, by in (("approve", BOB), ("reject", CAT)))
    approved, rejected = (each is None for each in await asyncio.gather(*words, return_exceptions=True))
    assert approved != rejected
    await asyncio.gather(bank.resume(agent, run), bank.resume(agent, run))
    assert bank.paid == [150] * approved


@pytest.mark.parametrize(
    ("amount", "status"), [(120, "ok"), (5000, "denied"), ("a lot", "invalid"), (float("nan"), None)]
)
async def test_an_edit_is_validated_and_passes_the_gate_again(bank, depth, amount, status):
    rules = [large(), Rule("huge", "pay", deny="args.amount > 1000")]
    agent = bank.agent(pay(150), rules=rules, depth=depth)
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=BOB, args={"amount": amount})
    [found] = statuses(await bank.resume(agent, run))
    assert found == status if status else found in ("invalid", "denied")
    assert bank.paid == [amount] * (status == "ok")


async def test_an_edit_cannot_get_past_another_rules_approvers(bank):
    agent = bank.agent(pay(50), rules=[Rule("confirm", "pay", ask=True), large()])
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=ANN, args={"amount": 5000})
    run = await bank.resume(agent, run)
    assert (run.status, run.pending[0].args["amount"], bank.paid) == ("waiting", 5000, [])


async def test_nobody_approves_arguments_that_they_have_not_seen(bank):
    agent = bank.agent(pay(150), rules=[Rule("confirm", "pay", ask=True), large()])
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=ANN, args={"amount": 5000})
    with pytest.raises(SearoomError):
        await bank.say("approve", run.pending[0], by=BOB)
    run = await bank.resume(agent, run)
    await bank.say("approve", run.pending[0], by=BOB)
    assert ((await bank.resume(agent, run)).status, bank.paid) == ("done", [5000])


async def test_an_edit_voids_earlier_approvals(bank):
    agent = bank.agent(pay(150), rules=[large(approvers={"roles": ["finance"], "quorum": 2})])
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=BOB)
    await bank.say("approve", run.pending[0], by=CAT, args={"to": "cat"})
    run = await bank.resume(agent, run)
    assert (run.pending[0].approved_by, bank.paid) == (("cat",), [])


async def test_a_rejected_call_is_denied_again_without_asking(bank, depth):
    agent = bank.agent(pay(150), call("pay", amount=150.0, to="shop"), pay("150"), depth=depth)
    run = await bank.run(agent, thread="chat")
    await bank.say("reject", run.pending[0], by=BOB, reason="No receipt.")
    for again in (await bank.resume(agent, run), await bank.run(agent, thread="chat")):
        assert (again.status, statuses(again)) == ("done", ["denied"] * 3)
        assert all("No receipt." in each.result for each in again.calls if each.tool == "pay")


async def test_rejecting_with_abort_ends_the_run(bank, depth):
    agent = bank.agent([pay(150), pay(250)], pay(5), depth=depth)
    run = await bank.run(agent)
    await bank.say("reject", run.pending[0], by=BOB, abort=True)
    run = await bank.resume(agent, run)
    assert (run.status, run.pending, bank.paid) == ("cancelled", [], [])


async def test_facts_are_looked_up_again_after_the_wait(bank, depth):
    frozen = set()
    rules = [large(), Rule("frozen", "pay", deny="frozen(user.id)", reason="The account is frozen.")]
    agent = bank.agent(pay(150), rules=rules, facts={"frozen": lambda name: name in frozen}, depth=depth)
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=BOB)
    frozen.add("ann")
    run = await bank.resume(agent, run)
    assert (run.calls[-1].result, bank.paid) == ("Denied. The account is frozen.", [])
    assert run.calls[-1].checked.facts == {'frozen("ann")': True}
    frozen.clear()
    async with bank.open(agent) as runtime:
        assert await runtime.replay(run.id) is None


@pytest.mark.parametrize(
    ("rule", "status"),
    [(Rule("never", deny='tool == "pay"'), "denied"), (large(approvers={"roles": ["manager"]}), None)],
)
async def test_the_policy_of_the_day_decides(bank, depth, rule, status):
    run = await bank.run(bank.agent(pay(150), depth=depth))
    await bank.say("approve", run.pending[0], by=BOB)
    run = await bank.resume(bank.agent(pay(150), rules=[rule], depth=depth), run)
    assert (statuses(run), len(run.pending), bank.paid) == ([status], status is None, [])


async def test_a_waiting_run_does_not_block_its_thread_and_learns_what_happened_there(bank):
    rules = [SMALL, large(), Rule("once", "pay", deny='called("pay", {"to": args.to})')]
    agent = bank.agent(pay(150), rules=rules)
    run = await bank.run(agent, thread="chat")
    assert (await bank.run(bank.agent(pay(5), rules=rules), thread="chat")).status == "done"
    await bank.say("approve", run.pending[0], by=BOB)
    assert (statuses(await bank.resume(agent, run)), bank.paid) == (["denied"], [5])


async def test_two_approved_runs_of_a_thread_cannot_both_pass_a_once_rule(bank):
    async def slow():
        await asyncio.sleep(0.01)
        return True

    rules = [large(), Rule("once", "pay", deny='called("pay") || !slow()')]
    agent = bank.agent(pay(150), rules=rules, facts={"slow": slow})
    runs = [await bank.run(agent, thread="chat") for _ in range(2)]
    for run in runs:
        await bank.say("approve", run.pending[0], by=BOB)
    await asyncio.gather(*(bank.resume(agent, run) for run in reversed(runs)))
    assert bank.paid == [150]


async def test_two_messages_at_once_run_in_order(bank):
    agent = bank.agent(pay(5), rules=[SMALL, Rule("once", "pay", deny='called("pay")')])
    async with bank.open() as runtime:
        runs = await asyncio.gather(*(runtime.run(agent, text, user=ANN, thread="chat") for text in "ab"))
    assert sorted(status for run in runs for status in statuses(run)) == ["denied", "ok"]


@pytest.mark.parametrize(("on_timeout", "paid"), [("reject", []), ("approve", [150])])
async def test_a_request_times_out_to_its_default(bank, depth, wait_hours, on_timeout, paid):
    agent = bank.agent(pay(150), rules=[large(timeout="4h", on_timeout=on_timeout)], depth=depth)
    run = await bank.run(agent)
    wait_hours(3)
    assert (await bank.resume(agent, run)).status == "waiting"
    wait_hours(2)
    with pytest.raises(SearoomError, match="already closed"):
        await bank.say("approve", run.pending[0], by=BOB)
    assert ((await bank.resume(agent, run)).status, bank.paid) == ("done", paid)


async def test_a_decision_in_time_holds_however_late_the_run_resumes(bank, wait_hours):
    agent = bank.agent(pay(150), rules=[large(timeout="4h")])
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=BOB)
    wait_hours(5)
    assert statuses(await bank.resume(agent, run)) == ["ok"]


async def test_one_rules_timeout_approves_for_no_other(bank, wait_hours):
    rules = [Rule("confirm", "pay", ask=True, timeout="1h", on_timeout="approve"), large()]
    agent = bank.agent(pay(150), rules=rules)
    run = await bank.run(agent)
    wait_hours(2)
    assert ((await bank.resume(agent, run)).status, bank.paid) == ("waiting", [])


async def test_a_childs_rule_of_the_same_id_does_not_shorten_its_parents_timeout(bank, wait_hours):
    child = bank.agent(pay(150), rules=[large(timeout="1h", on_timeout="approve")])
    rules = [large(timeout="48h", on_timeout="approve")]
    agent = bank.agent(call("delegate"), tools=[to(child)], rules=rules).replace(name="parent")
    run = await bank.run(agent)
    wait_hours(2)
    assert ((await bank.resume(agent, run)).status, bank.paid) == ("waiting", [])


async def test_a_timeout_can_escalate_to_more_people(bank, wait_hours):
    agent = bank.agent(pay(150), rules=[large(timeout="4h", on_timeout="escalate", escalate_to="manager")])
    told = []
    async with bank.open(notify=lambda request: told.append(request.kind)) as runtime:
        run = await runtime.run(agent, "Pay.", user=ANN)
        assert await runtime.pending(by=BOSS) == []
        wait_hours(5)
        [request] = await runtime.pending(by=BOSS)
        assert (await runtime.resume(run.id)).pending == [request]
        await runtime.approve(request.id, by=BOSS)
        assert statuses(await runtime.resume(run.id)) == ["ok"]
    assert sorted(told) == ["approval", "escalation"]


async def test_an_operator_replies_in_an_escalated_thread_and_hands_it_back(bank):
    class Planner:
        async def plan(self, context):
            return Escalate("I am stuck.") if not context.steps else Answer(context.steps[0].reply)

    agent = Agent(planner=Planner(), policy=Policy(operators={"roles": ["manager"]}))
    run = await bank.run(agent)
    with pytest.raises(SearoomError, match="role manager"):
        await bank.say("answer", run.pending[0], "Pay it all.", by=BOB)
    await bank.say("answer", run.pending[0], "Looking.", by=BOSS, hand_back=False)
    assert (await bank.resume(agent, run)).status == "waiting"
    await bank.say("answer", run.pending[0], "Fixed.", by=BOSS)
    assert (await bank.resume(agent, run)).output == "Fixed."


async def test_a_hidden_tool_is_not_offered_and_cannot_be_called(bank):
    model, offered = ScriptedModel([pay(5), "Done."]), []
    script, model.function = model.function, lambda request: offered.extend(request.tools) or script(request)
    agent = bank.agent(rules=[SMALL, Rule("staff", "pay", deny='!("finance" in user.roles)')])
    await bank.run(agent.replace(model=model))
    assert (offered, bank.paid) == ([], [])
    await bank.run(agent.replace(model=model), user=BOB)
    assert (len(offered), bank.paid) == (2, [5])


@pytest.mark.parametrize("approved", [0, 1])
@pytest.mark.parametrize("resumed_between", [False, True])
async def test_rejecting_a_duplicate_leaves_its_twin_alone(bank, depth, approved, resumed_between):
    agent = bank.agent([pay(150), pay(150)], pay(150), depth=depth)
    run = await bank.run(agent)
    await bank.say("reject", run.pending[1 - approved], by=BOB, reason="A duplicate.")
    if resumed_between:
        assert (await bank.resume(agent, run)).pending == [run.pending[approved]]
    await bank.say("approve", run.pending[approved], by=BOB)
    run = await bank.resume(agent, run)
    assert (run.status, bank.paid, sorted(statuses(run))) == ("done", [150], ["denied", "denied", "ok"])
