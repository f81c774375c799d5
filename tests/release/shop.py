"""A program written against the first release, with public names only. It made the committed stores.

It must go on working unchanged. Add to it when a release stores something new, and change nothing in it.
"""

import os
from typing import Literal

from searoom import Act, Agent, Answer, Ask, Call, Escalate, NoPlan, Policy, ToolContext, Toolset, User, tool
from searoom.context import ContextWindow
from searoom.guardrails import Guardrails, PersonalData, Topic, Topics, Verdict
from searoom.harness import subagent
from searoom.learning import Learning, Lessons, Promotion, Routes, Signal, Strategies
from searoom.memory import Memory
from searoom.models import ModelError
from searoom.objectives import Allowance, Measure, Objective, On
from searoom.planners import HybridPlanner, ModelPlanner, WorkflowPlanner
from searoom.testing import FunctionModel, call

ANN, BOB, OLGA = (
    User("ann", ["customer"], {"tier": "gold"}),
    User("bob", ["finance"]),
    User("olga", ["operator"]),
)
RULES = [
    {"id": "small", "tools": ["refund", "wire"], "allow": "args.amount <= 100"},
    {"id": "large", "tools": ["refund"], "ask": "args.amount > 100", "approvers": {"roles": ["finance"]}},
    {"id": "closed", "tools": ["refund"], "deny": "standing(user.id) != 'good'"},
    {"id": "rest", "tools": ["mail", "refund.undo", "clerk"], "allow": True},
]
LIMITS = [{"id": "cap", "tools": ["refund"], "sum": "args.amount", "max": 1000, "per": "user"}]


class Letters:
    name = "letters"

    async def __call__(self, texts):
        return [[text.lower().count(letter) + 0.1 for letter in "abcdefghijklmnopqrstuvwx"] for text in texts]


class Shop:
    """`effects` lists what its tools did in this process. With `faulty`, several things go wrong."""

    def __init__(self, faulty=False):
        self.faulty, self.effects = faulty, []
        policy = Policy(RULES, LIMITS, facts={"standing": lambda user: "good"})
        clerk = Agent(FunctionModel(self.reply), name="clerk", tools=[self.refund])
        topics = Topics(Topic("others", Verdict("refuse", "Only your own account."), patterns=["sister"]))
        self.agent = Agent(
            FunctionModel(self.reply),
            name="shop",
            tools=[self.refund, self.wire, self.mail, self.report, self.page, Stock(), subagent(clerk)],
            policy=policy,
            middleware=[Guardrails(input=[topics], redact=[PersonalData()]), ContextWindow(3000)],
        )
        self.flow = Agent(
            FunctionModel(lambda request: "Hello"),
            name="flow",
            planner=WorkflowPlanner(self.claim),
            tools=[self.refund],
        )
        self.desk = Agent(name="desk", planner=Desk())
        self.friend = Agent(
            FunctionModel(lambda request: request.system or "Noted."),
            name="friend",
            middleware=[Memory(embedder=Letters())],
        )
        self.forgetful = self.friend.replace(name="forgetful", middleware=[Memory(self.summarise)])
        self.router = Agent(
            FunctionModel(self.route),
            name="router",
            planner=HybridPlanner(Echo(), ModelPlanner()),
            tools=[assign],
            middleware=[Learning(routes=Routes(0.1, sample=0.2), promotion=Promotion(tolerance=0.2), seed=0)],
        )
        strategies = Strategies(["restart", "revert"], min_runs=20)
        self.responder = Agent(
            name="responder",
            planner=Responder(),
            middleware=[Learning(Signal("fixed"), strategies=strategies, seed=0)],
        )
        self.pupil = Agent(
            FunctionModel(self.study),
            name="pupil",
            middleware=[Learning(Signal("good"), lessons=Lessons(examples=2), seed=0)],
        )
        self.objective = Objective(
            "inbox",
            "Count the tickets.",
            agent=Agent(name="counter", planner=Counter()),
            owner="olga",
            budget=Allowance(runs=100),
            measure=Measure("resolved", at_least=0.9),
            triggers=[On("ticket")],
            state={"seen": 0},
        )
        self.agents = [value for value in vars(self).values() if isinstance(value, Agent)]

    def take_back(self, amount, result):
        self.effects.append(("taken back", amount))

    @tool(effect="write", undo=take_back)
    def refund(self, amount: int) -> str:
        """Refund an amount."""
        self.effects.append(("refund", amount))
        return f"Refunded {amount}."

    @tool(effect="write", idempotent=True)
    def wire(self, amount: int, ctx: ToolContext) -> str:
        """Send money."""
        if self.faulty:
            print(ctx.idempotency_key, flush=True)
            os._exit(0)
        self.effects.append(("wire", ctx.idempotency_key))
        return "Wired."

    @tool(effect="write", reveal=["to"])
    def mail(self, to: str) -> str:
        """Send a statement."""
        if self.faulty:
            raise ConnectionError("The line dropped.")
        self.effects.append(("mail", to))
        return "Sent."

    @tool(effect="read")
    async def report(self, ctx: ToolContext) -> str:
        """A long report."""
        await ctx.note({"pinned": ["the report"], "_draft": 1})
        return "Nothing unusual. " * 2000 + await ctx.recall("ending", lambda: "The end.")

    @tool(effect="read")
    def page(self, number: int) -> str:
        """A page of the ledger."""
        return f"Page {number}. " + "All in order. " * 60

    def reply(self, request):
        """Does what the last message says: a tool's name, then its arguments as name=value."""
        last = request.messages[-1]
        if last.content == "Are you there?" and self.faulty:
            raise ModelError("The model is down.")
        if last.content.startswith(("Audit", "Page")) and request.turn < 12:
            return call("page", number=request.turn)
        name, *pairs = last.content.split(" ")
        if last.role == "user" and name == "clerk":
            return call("clerk", task=" ".join(pairs))
        if last.role == "user" and name in [each.name for each in request.tools]:
            return call(name, **dict(pair.split("=") for pair in pairs))
        return last.content[-200:]

    async def claim(self, flow):
        greeting = await flow.generate("Greet the customer.")
        await flow.call(self.refund, amount=await flow.recall(lambda: 3 if self.faulty else 4))
        second = await flow.call(self.refund, amount=await flow.ask("How much more?"))
        return f"{greeting}. {second}"

    async def summarise(self, run, said, known):
        if self.faulty:
            raise ModelError("The summariser is down.")
        self.effects.append(("summarised", said))
        return []

    def route(self, request):
        return call("assign", team="cards" if "card" in request.messages[0].content else "loans")

    def study(self, request):
        return '{"lesson": "Be brief."}' if request.role == "reflector" else request.system or "Hello."


@tool(effect="read")
def assign(team: Literal["cards", "loans"]) -> str:
    return team


@tool(effect="read")
def stock() -> int:
    return 7


class Stock(Toolset):
    async def tools(self):
        return [stock]


class Desk:
    async def plan(self, context):
        if context.steps:
            return Answer({"heard": context.message})
        return {
            "ask": Ask("Which order?"),
            "escalate": Escalate("They are upset."),
            "call": Act([Call("none")]),
        }.get(context.goal, NoPlan("Not for this desk."))


class Echo:
    async def plan(self, context):
        return Answer(context.results[0].result) if context.steps else NoPlan()


class Responder:
    async def plan(self, context):
        return Answer(context.notes["strategy"])


class Counter:
    async def plan(self, context):
        seen = context.notes["state"]["seen"] + 1
        return Answer(seen, notes={"state": {"seen": seen}})
