"""Searoom alone: what a write's disk sync costs, and the memory that many concurrent runs take."""

import asyncio
import json
import os
import tempfile
import time
import tracemalloc
from pathlib import Path

from searoom import Agent, Budget, Runtime, tool
from searoom.testing import FunctionModel, call


@tool(effect="write")
async def pay(number: int) -> str:
    return "paid"


def bare_sync_ms(path, count=200):
    with path.open("wb", buffering=0) as file:
        began = time.perf_counter()
        for _ in range(count):
            file.write(bytes(4096))
            getattr(os, "fdatasync", os.fsync)(file.fileno())
    return (time.perf_counter() - began) / count * 1000


async def write_ms(path, runs, writes):
    model = FunctionModel(
        lambda request: call("pay", number=request.turn) if request.turn < writes else "done"
    )
    agent = Agent(model, tools=[pay], budget=Budget(steps=None))
    async with Runtime(path) as runtime:
        began = time.perf_counter()
        done = await asyncio.gather(*(runtime.run(agent, "go") for _ in range(runs)))
        elapsed = time.perf_counter() - began
    assert all(run.usage.tool_calls == writes for run in done)
    return elapsed / (runs * writes) * 1000


async def megabytes_for(runs):
    """Python's own allocations, while all the runs wait for their model at once."""
    arrived, everyone, go = 0, asyncio.Event(), asyncio.Event()

    async def slow(request):
        nonlocal arrived
        arrived += 1
        if arrived == runs:
            everyone.set()
        await go.wait()
        return "done"

    agent = Agent(FunctionModel(slow), tools=[pay])
    async with Runtime("memory://") as runtime:
        tracemalloc.start()
        all_runs = asyncio.gather(*(runtime.run(agent, "go") for _ in range(runs)))
        await everyone.wait()
        used = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        go.set()
        assert all(run.status == "done" for run in await all_runs)
    return used / 1e6


async def main():
    with tempfile.TemporaryDirectory(dir=".") as folder:
        figures = {
            "bare_sync_ms": bare_sync_ms(Path(folder, "bare")),
            "write_ms": await write_ms(Path(folder, "one.db"), 1, 200),
            "write_ms_100_runs": await write_ms(Path(folder, "many.db"), 100, 10),
        }
    print(json.dumps(figures | {"megabytes_for_10000_runs": await megabytes_for(10_000)}))


if __name__ == "__main__":
    asyncio.run(main())
