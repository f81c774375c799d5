"""Agents that give each page something to show. Their models are scripts."""

import difflib
from typing import Literal

from searoom import Agent, Answer, Ask, Budget, Call, Escalate, Policy, User, tool
from searoom.harness import subagent
from searoom.learning import Learning, Signal, Strategies, learn
from searoom.objectives import Allowance, Measure, Objective, On
from searoom.planners import SearchPlanner
from searoom.search import Problem
from searoom.testing import FunctionModel, ScriptedModel, call

ANN, BOB, OLGA = User("ann"), User("bob", ["finance"]), User("olga", ["operator"])
MARKUP = '<img src="x" onerror="window.ran = true"><b id="planted">bold</b>'
ROADS = {"depot": ["mill", "quay"], "mill": ["farm"], "quay": ["farm", "shop"], "farm": ["shop"], "shop": []}
RULES = [
    {"id": "small-refunds", "tools": ["refund"], "allow": "args.amount <= 100"},
    {
        "id": "large-refunds",
        "tools": ["refund"],
        "ask": "args.amount > 100",
        "approvers": {"roles": ["finance"]},
        "reason": "Refunds over $100 need finance.",
    },
    {"id": "wires", "tools": ["wire"], "allow": "true"},
]


def shop(paid, *script, name="shop", **options):
    @tool(effect="read")
    def echo(text: str) -> str:
        """Say it back."""
        return text

    @tool(effect="write", undo=lambda account, amount, method, result: paid.clear())
    def refund(account: int, amount: float, method: Literal["card", "credit"] = "card") -> str:
        """Pay money back."""
        paid.append((account, amount, method))
        return f"Paid {amount:g}."

    @tool(effect="write")
    def wire() -> str:
        """Send money over a connection that drops."""
        raise ConnectionError("reset")

    def preview(text):
        return "\n".join(difflib.unified_diff(["Closed"], [text], "sign", "sign", lineterm=""))

    @tool(effect="write", preview=preview)
    def paint(text: str) -> str:
        """Change the sign on the door."""
        return text

    def report(request):
        return script[request.turn] if request.turn < len(script) else request.messages[-1].content

    tools = [echo, refund, wire, paint, *options.pop("tools", ())]
    return Agent(FunctionModel(report), name=name, tools=tools, policy=Policy(RULES), **options)


def manager():
    clerk = Agent(ScriptedModel(["The clerk's report."]), name="clerk")
    return shop([], call("clerk", task="Count the stock."), name="manager", tools=[subagent(clerk)])


def marathon(steps):
    return shop([], *(call("echo", text=f"lap {n}") for n in range(1, steps)), budget=Budget(steps=None))


def courier():
    @tool(effect="write")
    def drive(to: str) -> str:
        """Drive the van to the next town."""
        return f"At {to}."

    problem = Problem(
        start="depot",
        actions=lambda here: [Call("drive", {"to": there}) for there in ROADS[here]],
        step=lambda here, call: call.args["to"],
        verify=lambda here: here == "shop",
    )
    return Agent(name="courier", tools=[drive], planner=SearchPlanner(problem))


class Desk:
    async def plan(self, context):
        if context.steps:
            return Answer(f"Heard: {context.steps[-1].reply}")
        return Escalate("They want a person.") if "person" in context.message else Ask("Which order?")


class Responder:
    async def plan(self, context):
        return Answer(context.notes["strategy"])


def responder():
    strategies = Strategies(["restart", "revert"], kind=lambda context: context.goal.split()[0])
    learning = Learning(Signal("resolved"), strategies=strategies, seed=1)
    return Agent(name="responder", planner=Responder(), middleware=[learning])


async def teach(runtime, agent):
    for number in range(600):
        fault, cure = [("memory", "restart"), ("deploy", "revert")][number % 2]
        run = await runtime.run(agent, f"{fault} alert", run_id=f"r{number}")
        await runtime.record_outcome(run.id, "resolved", run.output == cure)
        if number % 50 == 49:
            await learn(runtime, agent)


def tickets():
    return Objective(
        "tickets",
        "Resolve each ticket on first contact.",
        agent=Agent(ScriptedModel(["Resolved."]), name="triage"),
        owner="ann",
        budget=Allowance(runs=50, window="24h"),
        measure=Measure("resolved", at_least=0.8),
        triggers=[On("ticket")],
    )
