"""An agent that does what its message says: `look 17; refund 17 5`."""

from searoom import Agent, Policy, ToolContext, tool
from searoom.middleware import Retry
from searoom.testing import FunctionModel, call

POLICY = [
    {"id": "small", "tools": ["refund"], "allow": "args.amount <= 10"},
    {
        "id": "large",
        "tools": ["refund"],
        "ask": "args.amount > 10",
        "approvers": {"roles": ["finance"], "quorum": 2},
    },
    {"id": "huge", "tools": ["refund"], "deny": "args.amount > 1000"},
]


def obey(request):
    start = max(place for place, each in enumerate(request.messages) if each.role == "user")
    orders = [each.split() for each in request.messages[start].content.split(";")]
    results = [each.content for each in request.messages[start:] if each.role == "tool"]
    match orders[len(results) : len(results) + 1]:
        case [["look", order]]:
            return call("look", order=order)
        case [["refund" | "nest" | "delegate" as name, order, amount]]:
            return call(name, order=order, amount=float(amount))
        case [["ask"]]:
            return call("ask")
        case [["first"]]:
            return request.tools[0].name
    return " ".join(results) or f"You said: {request.messages[start].content}"


def shop(ledger, **changes):
    @tool(effect="read")
    def look(order: str) -> str:
        """Look an order up."""
        return f"Order {order} is paid."

    @tool(effect="write")
    def refund(order: str, amount: float, ctx: ToolContext) -> str:
        """Refund an order."""
        ledger.append((order, amount))
        if ctx.deps:
            ctx.deps["balance"] += amount
        return "Refunded."

    @tool(effect="read", uses=[refund])
    async def nest(order: str, amount: float, ctx: ToolContext) -> str:
        """Refund through a nested call."""
        return await ctx.call(refund, order=order, amount=amount)

    child = Agent(FunctionModel(obey), name="child", tools=[nest])

    @tool(effect="read", uses=[child])
    async def delegate(order: str, amount: float, ctx: ToolContext) -> str:
        """Refund through a child."""
        return await ctx.run(child, f"nest {order} {amount}")

    @tool(effect="read")
    async def ask(ctx: ToolContext) -> str:
        """Ask for the order."""
        return await ctx.ask("Which order?")

    tools = [look, refund, nest, delegate, ask]
    agent = Agent(
        FunctionModel(obey), name="shop", tools=tools, policy=Policy(POLICY), middleware=[Retry(first_wait=0)]
    )
    return agent.replace(**changes)
