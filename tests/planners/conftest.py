import pytest

from searoom import Budget, Policy, Runtime, ToolError, tool


class Shop:
    """Tools that keep count, and a policy that asks about refunds over 100 and denies those over 1,000."""

    def __init__(self):
        self.refunds, self.mails = [], []

        @tool(effect="read")
        async def get_order(order_id: str) -> dict:
            """Look an order up."""
            if not order_id.isdigit():
                raise ToolError(f"There is no order {order_id}.")
            return {"id": order_id, "total": int(order_id) * 10}

        @tool(effect="write")
        async def refund(amount: int) -> dict:
            """Pay money back."""
            self.refunds.append(amount)
            return {"paid": amount}

        @tool(effect="write")
        async def mail(text: str) -> str:
            """Write to the customer."""
            self.mails.append(text)
            return "sent"

        self.tools = [get_order, refund, mail]
        rules = [
            {"id": "large", "tools": ["refund"], "ask": "args.amount > 100"},
            {"id": "huge", "tools": ["refund"], "deny": "args.amount > 1000", "reason": "Too much."},
        ]
        self.options = {"tools": self.tools, "policy": Policy(rules, default="allow")}


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture(params=["straight", "restarting"])
def play(request, sqlite_url):
    """Run to the end, deciding each request with the next reply, and check that the run replays.

    Each wait is resumed in a fresh runtime. When restarting, so is each step.
    """
    stride = 1 if request.param == "restarting" else 50

    async def play(agent, message="Refund order 17", replies=()):
        replies, steps, run = list(replies), stride, None
        while True:
            async with Runtime(sqlite_url, agents=[agent.replace(budget=Budget(steps=steps))]) as rt:
                run = await (rt.resume(run.id) if run else rt.run(agent.name, message))
                if run.status == "waiting" and replies:
                    reply, asked = replies.pop(0), run.pending[0].id
                    decide = rt.approve if reply is True else rt.reject if reply is False else rt.answer
                    await decide(asked, *([reply] if isinstance(reply, str) else []))
                elif "Budget(steps" in (run.error or "") and steps < 50:
                    steps += 1
                else:
                    assert not replies, run.explain()
                    assert await rt.replay(run.id) is None
                    return run

    return play
