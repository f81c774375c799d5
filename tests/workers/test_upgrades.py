"""A run stops under one version of its agent, and goes on under another, in a fresh runtime."""

import asyncio

import pytest

from searoom import Agent, Policy, Runtime, User, tool
from searoom.core.errors import UsageError
from searoom.testing import FunctionModel, call

OPERATOR = User("olga", roles=["operator"])
ALLOW, ASK, DENY = (Policy(default=each) for each in ("allow", "ask", "deny"))
FINANCE = Policy([{"id": "f", "tools": ["pay"], "ask": "true", "approvers": {"roles": ["finance"]}}])


class Shop:
    def __init__(self, store):
        self.store, self.paid = store, []

    def agent(self, shape="same", policy=ALLOW, instructions="Old.", **declared):
        def same(amount: int):
            self.paid.append(amount)

        def required(amount: int, currency: str):
            self.paid.append((amount, currency))

        def optional(amount: int, currency: str = "EUR"):
            self.paid.append((amount, currency))

        def reply(request):
            last = request.messages[-1]
            return f"{request.system} {last.content}" if last.role == "tool" else call("pay", amount=5)

        function = {"required": required, "optional": optional}.get(shape, same)
        pay = tool(**{"name": "pay", "effect": "write", **declared})(function)
        tools = [] if shape == "removed" else [pay]
        return Agent(FunctionModel(reply), tools=tools, policy=policy, instructions=instructions)

    async def wait(self, approved):
        async with Runtime(self.store) as rt:
            run = await rt.run(self.agent(policy=ASK), "Pay.", run_id="r")
            if approved:
                await rt.approve(run.pending[0].id)

    async def interrupt(self, **declared):
        began = asyncio.Event()

        @tool(effect="write", **declared)
        async def pay(amount: int):
            began.set()
            await asyncio.Event().wait()

        async with Runtime(self.store) as rt:
            await rt.start(self.agent().replace(tools=[pay]), "Pay.", run_id="r")
            await began.wait()

    async def resume(self, *shape, **changes):
        async with Runtime(self.store, [self.agent(*shape, **changes)]) as rt:
            return await rt.resume("r")


@pytest.fixture
def shop(sqlite_url):
    return Shop(sqlite_url)


@pytest.mark.parametrize(
    "change",
    [{"shape": "optional"}, {"name": "send"}, {"effect": "read"}, {"policy": DENY}, {"instructions": "New."}],
)
async def test_each_stretch_of_a_run_records_its_version(shop, change):
    await shop.wait(approved=False)
    old, new = shop.agent(policy=ASK), shop.agent(**{"policy": ASK, **change})
    async with Runtime(shop.store, [new]) as rt:
        await rt.resume("r")
        versions = [each.version for each in await rt.events("r") if each.kind in ("started", "resumed")]
    assert versions == [old.version, new.version] and old.version != new.version


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"shape": "removed"}, 'no tool "pay"'),
        ({"name": "pays"}, '"pays"'),
        ({"shape": "required"}, "currency"),
    ],
)
async def test_a_call_that_no_longer_fits_goes_back_to_the_planner(shop, approved, change, told):
    await shop.wait(approved)
    run = await shop.resume(policy=ASK, **change)
    assert (run.calls[0].status, run.pending, shop.paid) == ("invalid", [], []) and told in run.output


async def test_an_approval_does_not_cover_a_new_argument(shop):
    await shop.wait(approved=True)
    run = await shop.resume("optional", policy=ASK)
    assert run.pending[0].args == {"amount": 5, "currency": "EUR"} and not shop.paid


async def test_a_policy_that_now_denies_beats_an_approval(shop):
    await shop.wait(approved=True)
    assert (await shop.resume(policy=DENY)).calls[0].status == "denied" and not shop.paid


@pytest.mark.parametrize("approved", [True, False])
async def test_a_policy_that_needs_other_approvers_asks_them(shop, approved):
    await shop.wait(approved)
    [request] = (await shop.resume(policy=FINANCE)).pending
    assert [need.rule for need in request.needs] == ["f"] and not shop.paid


@pytest.mark.parametrize("change", [{"policy": ALLOW}, {"policy": Policy(), "effect": "read"}])
async def test_a_call_that_is_now_allowed_runs_and_its_request_is_withdrawn(shop, change):
    await shop.wait(approved=False)
    run = await shop.resume(**change)
    assert (run.status, run.pending, shop.paid) == ("done", [], [5])


async def test_a_looser_policy_does_not_lift_a_rejection(shop):
    await shop.wait(approved=False)
    async with Runtime(shop.store) as rt:
        await rt.reject((await rt.pending())[0].id)
    assert (await shop.resume(policy=ALLOW)).calls[0].status == "denied" and not shop.paid


async def test_a_new_prompt_holds_from_the_next_step_and_keeps_an_approval(shop):
    await shop.wait(approved=True)
    run = await shop.resume(policy=ASK, instructions="New.")
    assert run.output.startswith("New.") and shop.paid == [5]


@pytest.mark.parametrize(
    ("was_idempotent", "change"),
    [
        (True, {"shape": "removed"}),
        (True, {"name": "send", "idempotent": True}),
        (True, {"shape": "required", "idempotent": True}),
        (True, {"shape": "optional", "idempotent": True}),
        (True, {"policy": DENY, "idempotent": True}),
        (True, {"idempotent": False}),
        (False, {"idempotent": True}),
        (False, {"effect": "read"}),
    ],
)
async def test_an_interrupted_write_that_changed_waits_for_a_person(shop, was_idempotent, change):
    await shop.interrupt(idempotent=was_idempotent)
    [request] = (await shop.resume(**change)).pending
    assert request.kind == "in_doubt"
    async with Runtime(shop.store) as rt:
        await rt.settle(request.id, happened=True, by=OPERATOR)
    assert (await shop.resume(**change)).status == "done" and not shop.paid


async def test_an_interrupted_write_that_did_not_change_finishes(shop):
    await shop.interrupt(idempotent=True)
    assert (await shop.resume(idempotent=True, instructions="New.")).status == "done" and shop.paid == [5]


async def test_a_new_check_settles_an_interrupted_write(shop):
    await shop.interrupt()
    assert (await shop.resume(check=lambda amount: "found")).calls[0].result == "found" and not shop.paid


async def test_a_renamed_agent_leaves_its_runs_untouched(shop):
    await shop.wait(approved=True)
    async with Runtime(shop.store, [shop.agent().replace(name="agents")]) as rt:
        before = await rt.events("r")
        with pytest.raises(UsageError, match='belongs to the agent "agent"'):
            await rt.resume("r")
        assert await rt.events("r") == before
