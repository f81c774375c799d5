"""A small bank for these tests: its ledger is the outside world, which no journal can take back."""

from contextlib import asynccontextmanager

from searoom import Agent, Runtime, ToolContext, User, tool
from searoom.journal import open_journal
from searoom.policy import Policy, Rule
from searoom.testing import ScriptedModel, call

ANN, EVE = User("ann", roles=["customer"]), User("eve", roles=["customer"])
BOB, CAT = User("bob", roles=["finance"]), User("cat", roles=["finance"])
BOSS = User("boss", roles=["manager"])
SMALL = Rule("small", "pay", allow="args.amount <= 100")


def large(**options):
    return Rule("large", "pay", ask="args.amount > 100", **{"approvers": {"roles": ["finance"]}} | options)


def pay(amount, to="shop"):
    return call("pay", to=to, amount=amount)


def statuses(run):
    return [each.status for each in run.calls if each.tool == "pay"]


class Bank:
    def __init__(self, store):
        self.store, self.paid, self.journal = store, [], None

    def tool(self, **options):
        async def pay(to: str, amount: float) -> str:
            self.paid.append(amount)
            return f"Paid {amount:g} to {to}."

        return tool(pay, effect="write", **options)

    def agent(self, *script, rules=None, limits=(), depth=0, tools=None, **options):
        """With `depth`, the script is played by a child agent that far below the one with the policy."""
        policy = Policy([SMALL, large()] if rules is None else rules, limits, **options)
        agent = Agent(ScriptedModel([*script, "Done."]), name="level0", tools=tools or [self.tool()])
        for level in range(1, depth + 1):
            agent = Agent(ScriptedModel([call("delegate"), "Done."]), name=f"level{level}", tools=[to(agent)])
        return agent.replace(policy=policy)

    @asynccontextmanager
    async def open(self, *agents, **options):
        """A new runtime each time, as after a restart."""
        if self.store == "memory://":
            self.journal = self.journal or await open_journal(self.store)
        async with Runtime(self.journal or self.store, agents, **options) as runtime:
            yield runtime

    async def run(self, agent, message="Pay.", user=ANN, **options):
        async with self.open() as runtime:
            return await runtime.run(agent, message, user=user, **options)

    async def resume(self, agent, run):
        async with self.open(agent) as runtime:
            return await runtime.resume(run.id)

    async def say(self, verb, request, *args, **options):
        """Decide a request from a process that does not have the agent."""
        async with self.open() as runtime:
            await getattr(runtime, verb)(request.id, *args, **options)


def to(child, name="delegate"):
    async def delegate(ctx: ToolContext) -> str:
        return await ctx.run(child, "Do it.")

    return tool(delegate, name=name, effect="read", uses=[child])
