"""CPU for one model request over HTTP with 200 messages of history: Searoom against Pydantic AI.

Both run a whole agent with one tool against the same scripted server, which lives in another process so that
its work is not counted. The figure is this process's CPU time for a full step (the request, the reply, the
tool call and all bookkeeping), averaged over the 20 steps during which the history grows from 181 messages
to 221. Rounds alternate between the two, and the median is reported.
"""

from __future__ import annotations

import asyncio
import json
import multiprocessing
import time
from importlib import metadata
from importlib.util import find_spec
from statistics import median
from typing import Any

from benchmarks import harness
from benchmarks.faults.protocols import Turn, exchanges
from benchmarks.faults.server import Request, Server
from searoom import Agent, Budget, tool
from searoom.models import resolve

FIRST, LAST = 90, 110
MODELS = {"openai-chat": "gpt-4o", "openai": "gpt-4o", "anthropic": "claude-sonnet-4-6"}
clock: dict[int, float] = {}


async def look_up(number: int) -> str:
    """Look a record up."""
    clock[number] = time.process_time()
    return f"{number:03} " * 50


def serve(pipe: Any) -> None:
    def respond(request: Request) -> Turn:
        done = len(exchanges(request.body)[1])
        return (
            Turn("Done.")
            if done > LAST
            else Turn(calls=[(f"call_{done}", "look_up", json.dumps({"number": done}))])
        )

    async def forever() -> None:
        async with Server(respond) as server:
            pipe.send(server.url)
            await asyncio.Event().wait()

    asyncio.run(forever())


async def searoom(prefix: str, url: str) -> Any:
    model = resolve(f"{prefix}:{MODELS[prefix]}", base_url=url, api_key="unused")
    agent = Agent(model, tools=[tool(look_up, effect="read")], budget=Budget(steps=None))
    return (await agent.run("Look them all up.", store="memory://")).output


async def pydantic_ai(prefix: str, url: str) -> Any:
    from pydantic_ai import Agent as Theirs
    from pydantic_ai import UsageLimits
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if prefix == "anthropic":
        provider = AnthropicProvider(base_url=url.removesuffix("/v1"), api_key="unused")
        model = AnthropicModel(MODELS[prefix], provider=provider, settings={"max_tokens": 1024})
    else:
        kind = OpenAIResponsesModel if prefix == "openai" else OpenAIChatModel
        model = kind(MODELS[prefix], provider=OpenAIProvider(base_url=url, api_key="unused"))
    async with Theirs(model, tools=[look_up]) as agent:
        return (await agent.run("Look them all up.", usage_limits=UsageLimits(request_limit=None))).output


async def measure(url: str, prefixes: list[str], rounds: int) -> dict[str, Any]:
    runners = [searoom, pydantic_ai] if find_spec("pydantic_ai") else [searoom]
    figures: dict[str, Any] = {}
    for prefix in prefixes:
        times: dict[str, list[float]] = {f"{runner.__name__}_ms": [] for runner in runners}
        for _ in range(rounds):
            for runner, samples in zip(runners, times.values(), strict=True):
                clock.clear()
                if (output := await runner(prefix, url)) != "Done.":
                    raise SystemExit(f"{runner.__name__} on {prefix} ended with {output!r}.")
                samples.append((clock[LAST] - clock[FIRST]) / (LAST - FIRST) * 1000)
        row = figures[prefix] = {name: round(median(samples), 2) for name, samples in times.items()}
        if len(row) == 2:
            row["ratio"] = round(row["searoom_ms"] / row["pydantic_ai_ms"], 3)
    if len(runners) == 2:
        worst = max(row["ratio"] for row in figures.values())
        figures |= {"ratio": worst, "pydantic_ai": metadata.version("pydantic-ai-slim")}
    return {"messages": FIRST + LAST, **figures}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--protocols", nargs="+", choices=MODELS, default=list(MODELS))
    flags = parser.parse_args()
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(theirs,), daemon=True)
    server.start()
    try:
        harness.report(flags, asyncio.run(measure(ours.recv(), flags.protocols, flags.rounds)))
    finally:
        server.terminate()


if __name__ == "__main__":
    main()
