"""Five-step runs against a loopback server that fails a share of its requests at random, with a backup model.

The model is a script behind real HTTP. Each run makes four writes and then answers with the receipts that
came back, so a lost, repeated or cut-off step gives a wrong answer. Runs take turns at the three protocols,
plain and streaming. The backup fails as often as the primary, and all middleware is at its defaults.
"""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from random import Random
from typing import Any

from benchmarks import harness
from benchmarks.faults.protocols import Turn, exchanges
from benchmarks.faults.server import RESET, Broken, Http, Request, Server, error
from searoom import Agent, Runtime, ToolContext, tool
from searoom.events import Remarked
from searoom.models import resolve

WRITES = 4
PREFIXES = ("openai-chat", "openai", "anthropic")
FAULTS = {
    "429": lambda turn: Http(429, error("Slow down", "rate_limit_error"), {"retry-after": "1"}),
    "500": lambda turn: Http(500, error("Internal error")),
    "reset": lambda turn: RESET,
    "cut": lambda turn: Broken(turn),
    "cut_and_reset": lambda turn: Broken(turn, "reset"),
    "error_in_200": lambda turn: Broken(turn, error("Overloaded", "overloaded_error")),
}


async def measure(runs: int, rate: float, seed: int, at_once: int = 100) -> dict[str, Any]:
    chance, sent = Random(seed), Counter[str]()
    paid = Counter[tuple[str, int]]()

    def respond(request: Request) -> Any:
        receipts = [content for _, content in exchanges(request.body)[1]]
        turn = Turn(" ".join(receipts))
        if len(receipts) < WRITES:
            turn = Turn(calls=[(f"call_{len(receipts)}", "pay", json.dumps({"part": len(receipts)}))])
        kind = chance.choice(list(FAULTS)) if chance.random() < rate else "good"
        sent[kind] += 1
        return turn if kind == "good" else FAULTS[kind](turn)

    @tool(effect="write")
    async def pay(part: int, ctx: ToolContext) -> str:
        """Pay one part of a bill."""
        paid[ctx.run_id, part] += 1
        return f"{ctx.run_id}/{part}"

    async with Server(respond) as server, Runtime("memory://") as runtime:
        models = [resolve(f"{prefix}:model", base_url=server.url, api_key="unused") for prefix in PREFIXES]
        agents = [Agent([models[n], models[n - 1]], name=PREFIXES[n], tools=[pay]) for n in range(3)]
        room, remarks = asyncio.Semaphore(at_once), Counter[str]()

        async def correct(number: int) -> bool:
            agent, run_id = agents[number % 3], f"r{number}"
            async with room:
                if number % 2:
                    async for _ in runtime.stream(agent, "Pay the bill.", run_id=run_id):
                        pass
                else:
                    await runtime.run(agent, "Pay the bill.", run_id=run_id)
            run = await runtime.get(run_id)
            remarks.update(
                event.topic for event in await runtime.events(run_id) if isinstance(event, Remarked)
            )
            return run.status == "done" and run.output == " ".join(
                f"{run_id}/{part}" for part in range(WRITES)
            )

        began = time.monotonic()
        right = sum(await asyncio.gather(*map(correct, range(runs))))
    return {
        "runs": runs,
        "correct": right,
        "duplicates": sum(times - 1 for times in paid.values()),
        "requests": sent.total(),
        "faults": {kind: sent[kind] for kind in FAULTS},
        "retries": remarks["retry"],
        "failovers": remarks["failover"],
        "seconds": round(time.monotonic() - began, 1),
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=0.2, help="the share of requests that fail")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    harness.report(flags, asyncio.run(measure(flags.runs, flags.rate, flags.seed)))


if __name__ == "__main__":
    main()
