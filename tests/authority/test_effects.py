import asyncio
import threading

import pytest

from searoom import Budget, Resolution, SearoomError, ToolContext, ToolError, tool
from searoom.core.errors import StoreError
from searoom.core.events import Attempted, Returned
from searoom.policy import Limit, Rule
from searoom.testing import call
from tests.authority.bank import ANN, BOB, BOSS, SMALL, Bank, pay, statuses
from tests.support import until


def flaky(bank, *faults, **options):
    """A payment whose attempts each meet a fault: `lost` on the way there, `dropped` on the way back."""
    left, bank.keys = list(faults), []

    async def pay(to: str, amount: float, ctx: ToolContext) -> str:
        fault = left.pop(0) if left else None
        repeated = ctx.idempotency_key in bank.keys
        if fault == "declined":
            raise ToolError("Declined.")
        if fault != "lost" and not (repeated and options.get("idempotent")):
            bank.keys.append(ctx.idempotency_key)
            bank.paid.append(amount)
        if fault == "hangs":
            await asyncio.Event().wait()
        if fault:
            raise ConnectionError("reset")
        return "receipt"

    def check(to: str, amount: float, ctx: ToolContext) -> str | None:
        return "receipt" if ctx.idempotency_key in bank.keys else None

    return tool(pay, effect="write", **options | {"check": check if options.get("check") else None})


@pytest.mark.parametrize("declares", ["idempotent", "check"])
@pytest.mark.parametrize("fault", ["lost", "dropped", "hangs"])
async def test_a_write_that_declares_recovery_happens_once(bank, declares, fault):
    tools = [flaky(bank, fault, timeout=0.3 if fault == "hangs" else None, **{declares: True})]
    limits = [Limit("two", "pay", count=2)]
    run = await bank.run(bank.agent(pay(5), pay(5), tools=tools, limits=limits))
    assert (run.status, [each.result for each in run.calls], bank.paid) == ("done", ["receipt"] * 2, [5, 5])
    assert len(set(bank.keys)) == 2


@pytest.mark.parametrize("fault", ["lost", "dropped"])
async def test_a_write_in_doubt_waits_for_a_person_and_holds_back_the_rest(bank, depth, fault):
    agent = bank.agent([pay(5), pay(6)], tools=[flaky(bank, fault)], depth=depth)
    run = await bank.resume(agent, await bank.run(agent))
    [request] = run.pending
    assert (request.kind, bank.paid) == ("in_doubt", [5] * (fault == "dropped"))
    with pytest.raises(SearoomError, match="may not decide"):
        await bank.say("settle", request, happened=False, by=ANN)
    with pytest.raises(SearoomError, match="settle"):
        await bank.say("approve", request, by=BOB)
    await bank.say(
        "settle",
        request,
        happened=fault == "dropped",
        result="by hand" if fault == "dropped" else None,
        by=BOB,
    )
    run = await bank.resume(agent, run)
    assert (run.status, statuses(run), bank.paid) == ("done", ["ok", "ok"], [5, 6])


async def test_only_the_policys_operators_settle(bank):
    run = await bank.run(bank.agent(pay(5), tools=[flaky(bank, "lost")], operators={"roles": ["manager"]}))
    with pytest.raises(SearoomError, match="role manager"):
        await bank.say("settle", run.pending[0], happened=False, by=BOB)
    await bank.say("settle", run.pending[0], happened=False, by=BOSS)


async def test_a_call_in_doubt_counts_as_called_but_not_as_succeeded(bank):
    await bank.run(bank.agent(pay(5), tools=[flaky(bank, "dropped")]), thread="chat")
    rule = Rule("doubt", "pay", deny='called("pay") && !succeeded("pay") && total("pay", "amount") == 5')
    assert statuses(await bank.run(bank.agent(pay(5), rules=[SMALL, rule]), thread="chat")) == ["denied"]


async def test_a_retry_does_not_count_against_itself_or_ask_again(bank):
    rules = [Rule("once", "pay", deny='called("pay") || count("pay") > 0'), Rule("confirm", ask=True)]
    agent = bank.agent(pay(5), tools=[flaky(bank, "lost", idempotent=True)], rules=rules)
    run = await bank.run(agent)
    await bank.say("approve", run.pending[0], by=ANN)
    assert (statuses(await bank.resume(agent, run)), bank.paid) == (["ok"], [5])


async def test_a_refusal_after_a_lost_reply_does_not_mean_that_nothing_happened(bank):
    run = await bank.run(bank.agent(pay(5), tools=[flaky(bank, "dropped", "declined", idempotent=True)]))
    assert [each.kind for each in run.pending] == ["in_doubt"]


async def test_a_check_that_finds_nothing_is_not_trusted_while_the_attempt_may_still_run(bank):
    gate = threading.Event()

    @tool(effect="write", name="pay", timeout=0.05, check=lambda to, amount: "found" if bank.paid else None)
    def slow(to: str, amount: float) -> None:
        gate.wait(60)
        bank.paid.append(amount)

    agent = bank.agent(pay(5), tools=[slow])
    run = await bank.run(agent)
    assert [each.kind for each in run.pending] == ["in_doubt"]
    gate.set()
    await until(lambda: bank.paid)
    while run.status == "waiting":  # On a loaded machine, the check itself may time out.
        run = await bank.resume(agent, run)
    assert (run.calls[0].result, run.pending, bank.paid) == ("found", [], [5])


@pytest.mark.parametrize("declares", [{"idempotent": True}, {"check": True}, {}])
async def test_a_write_is_not_repeated_after_its_runtime_stops(bank, depth, declares):
    agent = bank.agent(pay(5), tools=[flaky(bank, "hangs", **declares)], depth=depth)
    async with bank.open() as runtime:
        run = await runtime.start(agent, "Pay.", user=ANN)
        await until(lambda: bank.paid)
    run = await bank.resume(agent, run)
    assert (run.status, bank.paid) == ("done" if declares else "waiting", [5])


async def test_cancelling_in_mid_call_keeps_what_finished_and_frees_the_thread(bank, depth):
    limits = [Limit("three", "pay", count=3, per="user")]
    agent = bank.agent(
        [pay(1), pay(2), pay(3)], tools=[flaky(bank, None, "hangs")], limits=limits, depth=depth
    )
    async with bank.open() as runtime:
        run = await runtime.start(agent, "Pay.", user=ANN, thread="chat")
        await until(lambda: len(bank.paid) == 2)
        run = await runtime.cancel(run.id)
    assert (run.status, [each.happened for each in run.calls[depth:]]) == ("cancelled", [True, None, False])
    assert statuses(await bank.run(agent, thread="chat")) == ["ok", "denied", "denied"]


@pytest.mark.parametrize(("fails_at", "paid"), [(Attempted, []), (Returned, [5])])
async def test_nothing_runs_that_cannot_be_recorded(bank, monkeypatch, fails_at, paid):
    agent = bank.agent([pay(5), pay(6)], tools=[flaky(bank, check=True)], limits=[Limit("two", count=2)])
    async with bank.open() as runtime:
        append = runtime.journal.append

        async def full(claim, events, *args, **options):
            if any(isinstance(each, fails_at) for each in events):
                raise StoreError("The disk is full.")
            return await append(claim, events, *args, **options)

        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr(runtime.journal, "append", full)
            await runtime.run(agent, "Pay.", user=ANN, run_id="r")
        assert bank.paid == paid
        assert ((await runtime.resume("r")).status, bank.paid) == ("done", [5, 6])


async def test_a_full_disk_stops_the_run_before_the_effect(sqlite_url):
    bank, filled = Bank(sqlite_url), []

    async def fill():
        if not filled:
            filled.append(await runtime.journal.db.execute("PRAGMA max_page_count = 1"))
        return True

    rules = [Rule("fill", "pay", allow="fill()")]
    agent = bank.agent(pay(5, to="x" * 100_000), rules=rules, facts={"fill": fill})
    async with bank.open() as runtime:
        with pytest.raises(SearoomError, match="Free some disk space"):
            await runtime.run(agent, "Pay.", user=ANN, run_id="r")
        assert bank.paid == []
        await runtime.journal.db.execute("PRAGMA max_page_count = 100000")
        assert ((await runtime.resume("r")).status, bank.paid) == ("done", [5])


async def test_a_dry_run_shows_the_writes_and_makes_none(bank, depth):
    limits = [Limit("one", "pay", count=3, per="user")]
    rules = [SMALL, Rule("negative", "pay", deny="args.amount < 0")]
    agent = bank.agent(pay(5), pay(150), pay(-1), rules=rules, limits=limits, depth=depth)
    for _ in range(2):
        run = await bank.run(agent, dry_run=True)
    assert (run.status, statuses(run), bank.paid) == ("done", ["dry", "dry", "denied"], [])
    assert "wait for approval" in run.calls[-2].result
    assert statuses(await bank.run(agent))[0] == "ok"


async def test_a_dry_run_counts_its_writes_against_what_is_left_of_a_limit(bank, depth):
    limits = [Limit("total", "pay", sum="args.amount", max=100, per="user", window="24h")]
    await bank.run(bank.agent(pay(50), limits=limits, depth=depth))
    agent = bank.agent(pay(30), pay(40), pay(20), limits=limits, depth=depth)
    async with bank.open() as runtime:
        run = await runtime.run(agent, "Pay.", user=ANN, dry_run=True)
        assert (statuses(run), await runtime.replay(run.id)) == (["dry", "denied", "dry"], None)
    assert statuses(await bank.run(agent)) == ["ok", "denied", "ok"]


@pytest.mark.parametrize("found", [False, 0, "", [], {}])
async def test_an_empty_check_is_taken_neither_as_a_result_nor_as_a_no(bank, found):
    lost = tool(flaky(bank, "lost").function, effect="write", check=lambda to, amount: found)
    run = await bank.run(bank.agent(pay(5), tools=[lost]))
    assert (run.pending[0].kind, bank.paid) == ("in_doubt", [])
    assert f"gave {found!r}" in run.pending[0].text


@pytest.mark.parametrize("said", [{}, {"result": "receipt"}, {"happened": False, "result": "receipt"}])
async def test_a_call_runs_again_only_on_a_plain_no(bank, said):
    agent = bank.agent(pay(5), tools=[flaky(bank, "dropped")]).replace(policy=None)
    with pytest.raises(SearoomError, match="happen"):
        await agent.run("Pay.", on_request=lambda request: Resolution("settle", **said))
    assert len(bank.paid) == 1


@pytest.mark.parametrize(("has_policy", "happened"), [(True, True), (False, True), (False, False)])
async def test_users_may_settle_their_own_call_where_they_gain_nothing_by_it(bank, has_policy, happened):
    agent = bank.agent(pay(5), tools=[flaky(bank, "dropped" if happened else "lost")])
    agent = agent if has_policy else agent.replace(policy=None)
    run = await bank.run(agent)
    for unclear in (None, "no"):
        with pytest.raises(SearoomError, match="True or False"):
            await bank.say("settle", run.pending[0], happened=unclear, by=BOB)
    await bank.say("settle", run.pending[0], happened=happened, by=ANN)
    assert ((await bank.resume(agent, run)).status, bank.paid) == ("done", [5])


async def test_a_run_that_fails_in_the_middle_of_a_write_says_so(bank, monkeypatch):
    clocks, timeout = [], asyncio.timeout

    def kept(delay):
        clocks.append((delay, clock := timeout(delay)))
        return clock

    async def slow(to: str, amount: float) -> str:
        next(clock for delay, clock in clocks if delay == 9999).reschedule(0)
        await asyncio.Event().wait()

    monkeypatch.setattr(asyncio, "timeout", kept)
    agent = bank.agent(pay(5), tools=[tool(slow, name="pay", effect="write")])
    run = await bank.run(agent.replace(budget=Budget(seconds=9999)))
    assert (run.status, "pay may or may not have happened" in run.error) == ("failed", True)
    assert (await bank.resume(agent, run)).pending[0].kind == "in_doubt"


def refundable(bank, hang_at=None):
    async def refund(to: str, amount: float, result: str) -> None:
        assert result == f"Paid {amount:g} to {to}."
        bank.paid.append(-amount)
        if amount == hang_at:
            await asyncio.Event().wait()

    return bank.tool(undo=refund)


async def undo(bank, agent, run, by=ANN):
    async with bank.open(agent) as runtime:
        return await runtime.undo(run.id, by=by)


async def test_undo_goes_backwards_once_and_lists_what_it_cannot_undo(bank, depth):
    @tool(effect="write")
    async def mail() -> None: ...

    tools = [refundable(bank), mail]
    agent = bank.agent(
        pay(1), call("mail"), [pay(2), pay(3)], tools=tools, rules=[], default="allow", depth=depth
    )
    run = await bank.run(agent)
    for _ in range(2):
        output = (await undo(bank, agent, run)).output
        assert bank.paid == [1, 2, 3, -3, -2, -1]
        assert (len(output["undone"]), [each["tool"] for each in output["not_undone"]]) == (3, ["mail"])


async def test_undo_passes_the_gate(bank):
    rules = [
        SMALL,
        Rule("keep", "pay.undo", deny="args.amount == 1", reason="It has shipped."),
        Rule("review", "*.undo", ask="args.amount == 2", approvers={"roles": ["finance"]}),
    ]
    agent = bank.agent(pay(1), pay(2), tools=[refundable(bank)], rules=rules)
    undoing = await undo(bank, agent, await bank.run(agent))
    assert (undoing.pending[0].tool, bank.paid) == ("pay.undo", [1, 2])
    await bank.say("approve", undoing.pending[0], by=BOB)
    [left] = (await bank.resume(agent, undoing)).output["not_undone"]
    assert (left["reason"], bank.paid) == ("Denied. It has shipped.", [1, 2, -2])


async def test_undo_survives_a_stop_in_mid_call(bank):
    agent = bank.agent(pay(1), pay(2), pay(3), tools=[refundable(bank, hang_at=2)])
    run = await bank.run(agent)
    async with bank.open(agent) as runtime:
        first = asyncio.ensure_future(runtime.undo(run.id, by=ANN))
        await until(lambda: -2 in bank.paid)
    await asyncio.gather(first, return_exceptions=True)
    [request] = (await undo(bank, agent, run)).pending
    await bank.say("settle", request, happened=True, by=BOB)
    assert ((await undo(bank, agent, run)).status, bank.paid) == ("done", [1, 2, 3, -3, -2, -1])


async def test_two_undos_at_once_compensate_once(bank):
    agent = bank.agent(pay(1), pay(2), tools=[refundable(bank)])
    run = await bank.run(agent)
    await asyncio.gather(undo(bank, agent, run), undo(bank, agent, run))
    assert bank.paid == [1, 2, -2, -1]
