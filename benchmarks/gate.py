"""The CPU time of one check against 50 rules, 5 of which name the tool, early and late in a long run.

The five read the arguments, a fact, earlier calls, a running total and provenance. All are evaluated, as
none denies. Each check is timed inside a real run, so the time to keep the indexes is counted.
"""

from __future__ import annotations

import asyncio
import time
from statistics import median
from typing import Any

from benchmarks import harness
from searoom import Agent, Budget, Runtime, User, tool
from searoom.core.authority import Case, Verdict
from searoom.policy import Policy, Rule
from searoom.testing import FunctionModel, call

SAMPLE = 100
SHORT = 20
RULES = [
    Rule("own", "refund", deny="order(args.order_id).user_id != user.id"),
    Rule("once", "refund", deny='called("refund", {"order_id": args.order_id})'),
    Rule("known", "refund", deny="!trusted(args.order_id)"),
    Rule("large", "refund", ask='args.amount > 100 || total("refund", "amount") > 1e9'),
    Rule("small", "refund", allow='args.amount > 0 && "customer" in user.roles'),
]
PLAIN = [
    Rule(f"plain-{n}", "refund", allow=f"args.amount > {n} && user.id != args.order_id") for n in range(5)
]
OTHERS = [Rule(f"other-{n}", f"other_{n}", deny=f"args.amount > {n}") for n in range(45)]


class Timed(Policy):
    spent: list[float]

    async def judge(self, case: Case) -> Verdict:
        began = time.process_time()
        verdict = await super().judge(case)
        if case.tool.name == "refund":
            self.spent.append((time.process_time() - began) * 1000)
        return verdict


@tool(effect="read")
async def next_order(page: int) -> dict[str, str]:
    return {"id": f"order-{page}"}


@tool(effect="write")
async def refund(order_id: str, amount: float) -> str:
    return f"Refunded {order_id}."


def order(order_id: str) -> dict[str, str]:
    return {"user_id": "ann"}


async def order_async(order_id: str) -> dict[str, str]:
    return order(order_id)


def refunder(rules: list[Rule], steps: int, fact: Any, pause: Any = None) -> tuple[Agent[str], list[float]]:
    async def reply(request: Any) -> Any:
        page, refunding = divmod(request.turn, 2)
        if request.turn >= steps:
            return "Done."
        if pause and request.turn >= steps - 2 * SAMPLE and request.turn % SHORT == 0:
            await pause()
        if refunding:
            return call("refund", order_id=f"order-{page}", amount=20)
        return call("next_order", page=page)

    policy = Timed([*rules, *OTHERS], facts={"order": fact})
    policy.spent = []
    tools = [next_order, refund, *(tool(refund.function, name=f"other_{n}") for n in range(45))]
    return Agent(FunctionModel(reply), tools=tools, policy=policy, budget=Budget(steps=None)), policy.spent


async def finish(agent: Agent[str]) -> None:
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, "Refund them all.", user=User("ann", roles=["customer"]))
    if run.status != "done" or not all(each.ok for each in run.calls):
        raise SystemExit(f"The run did not go as scripted: {run.error or run.calls[-1].result}")


async def measure(steps: int) -> dict[str, float]:
    """Short runs take turns with the end of the long one, so that both meet the same load."""
    short, early = refunder(RULES, SHORT, order)
    long, spent = refunder(RULES, steps, order, pause=lambda: finish(short))
    awaiting, awaited = refunder(RULES, 10 * SAMPLE, order_async)
    simple, plain = refunder(PLAIN, 10 * SAMPLE, order)
    for agent in (long, awaiting, simple):
        await finish(agent)
    return {
        "check_ms": median(spent),
        "check_ms_early": median(early),
        "check_ms_late": median(spent[-SAMPLE:]),
        "growth": median(spent[-SAMPLE:]) / median(early),
        "check_ms_async_fact": median(awaited),
        "check_ms_arguments_only": median(plain),
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    flags = parser.parse_args()
    figures = {name: round(value, 3) for name, value in asyncio.run(measure(flags.steps)).items()}
    harness.report(flags, {"rules": len(RULES + OTHERS), "steps": flags.steps, **figures})


if __name__ == "__main__":
    main()
