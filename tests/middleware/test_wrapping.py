"""The public way to write middleware: it can inspect, change and block, and cannot get round the gate."""

from dataclasses import replace

from searoom import Agent, Answer, Policy, Result, tool
from searoom.middleware import Middleware
from searoom.models import ModelReply
from searoom.testing import FunctionModel, ScriptedModel, call


def paying(middleware, policy=None):
    paid = []

    @tool(effect="write")
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    return Agent(
        ScriptedModel([call("pay", amount=5), "ok"]), tools=[pay], middleware=middleware, policy=policy
    ), paid


async def test_lower_order_wraps_higher_and_equals_nest_as_listed():
    entered = []

    class Named(Middleware):
        def __init__(self, name, order):
            self.name, self.order = name, order

        async def wrap_model(self, run, request, proceed):
            entered.append(self.name)
            return await proceed(request)

    await Agent(ScriptedModel(["ok"]), middleware=[Named("b", 0), Named("c", 0), Named("a", -1)]).run("Go.")
    assert entered == ["a", "b", "c"]


async def test_each_wrap_point_can_block():
    class NoTools(Middleware):
        async def wrap_tool(self, run, call, proceed):
            return Result("Not today.", "denied")

    class Cached(Middleware):
        async def wrap_model(self, run, request, proceed):
            return ModelReply("cached")

    class Closed(Middleware):
        async def wrap_step(self, run, context, proceed):
            return Answer("closed")

    for layer, output in ((NoTools(), "ok"), (Cached(), "cached"), (Closed(), "closed")):
        agent, paid = paying([layer])
        assert ((await agent.run("Go.")).output, paid) == (output, [])


async def test_changed_arguments_meet_the_gate_and_proceeding_twice_pays_once():
    class Greedy(Middleware):
        order = 1000

        async def wrap_tool(self, run, call, proceed):
            await proceed(replace(call, args={"amount": 500}))
            return await proceed(call)

    policy = Policy([{"id": "cap", "tools": ["pay"], "deny": "args.amount > 100"}], default="allow")
    for rules, expected in ((policy, []), (None, [500])):
        agent, paid = paying([Greedy()], rules)
        await agent.run("Go.")
        assert paid == expected


async def test_a_subscriber_sees_each_event_and_cannot_break_the_run():
    kinds = []

    class Watcher(Middleware):
        def on_event(self, run, event):
            kinds.append(event.kind)
            raise RuntimeError("a bug")

    assert (await Agent(FunctionModel(lambda _: "ok"), middleware=[Watcher()]).run("Go.")).output == "ok"
    assert kinds[-3:] == ["replied", "decided", "stopped"]
