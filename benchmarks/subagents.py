"""The time for fifty parallel sub-agents over the time for one, where each makes one model call of 100 ms.

The models are scripted, and the wait is a sleep. Each figure is for the whole parent run, on the clock.
A busy machine stretches the clock, so `cpu_ratio` counts the same runs as the wait plus their CPU time.
"""

from __future__ import annotations

import asyncio
import statistics
import tempfile
import time
from typing import Any

from benchmarks import harness
from searoom import Agent, Runtime
from searoom.harness import subagent
from searoom.testing import FunctionModel, ScriptedModel, call

CHILDREN, WAIT = 50, 0.1


async def think(request: Any) -> str:
    await asyncio.sleep(WAIT)
    return f"Did {request.messages[0].content}."


async def seconds(runtime: Runtime, children: int) -> tuple[float, float]:
    calls = [call("worker", task=f"task {number}") for number in range(children)]
    parent = Agent(
        ScriptedModel([calls, "Done."]), tools=[subagent(Agent(FunctionModel(think), name="worker"))]
    )
    began = time.perf_counter(), time.process_time()
    run = await runtime.run(parent, "Share the work out.")
    took = time.perf_counter() - began[0], time.process_time() - began[1]
    if [each.result for each in run.steps[0].calls] != [f"Did task {number}." for number in range(children)]:
        raise RuntimeError(run.explain())
    return took


async def measure(store: str, repeats: int) -> dict[str, float]:
    async with Runtime(store) as runtime:
        await seconds(runtime, 1)
        rows = [(*await seconds(runtime, 1), *await seconds(runtime, CHILDREN)) for _ in range(repeats)]
    one, one_cpu, fifty, fifty_cpu = (statistics.median(each) for each in zip(*rows, strict=True))
    return {
        "one_ms": round(one * 1000, 1),
        "fifty_ms": round(fifty * 1000, 1),
        "ratio": round(fifty / one, 2),
        "cpu_ratio": round((WAIT + fifty_cpu) / (WAIT + one_cpu), 2),
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        on_disk = asyncio.run(measure(f"sqlite:///{folder}/runs.db", flags.repeats))
    harness.report(flags, on_disk | {"in_memory": asyncio.run(measure("memory://", flags.repeats))})


if __name__ == "__main__":
    main()
