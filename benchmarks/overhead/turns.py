"""The ratios that are close, from runs that take turns in one process. The argument is the fastest peer.

A shared machine's speed drifts by half from one second to the next, so figures from separate processes
compare only where they are far apart. Each ratio here is the median over pairs of neighbouring runs.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.overhead import contestants


async def ratio(first, second, pairs, steps_each):
    """Each side is a contestant's name, a run's length, whether its tool is plain, and its store."""
    sides = [(await getattr(contestants, name)(*setting), setting[0]) for name, *setting in (first, second)]

    async def cost(run, steps):
        contestants.calls, began = 0, time.process_time()
        for _ in range(steps_each // steps):
            await run()
        assert contestants.calls == steps_each
        return time.process_time() - began

    ratios = [await cost(*sides[0]) / await cost(*sides[1]) for _ in range(1 + pairs)]
    return statistics.median(ratios[1:])


async def main(peer=None):
    figures = {}
    for key, plain in (("async_ratio", False), ("plain_ratio", True)) if peer else ():
        figures[key] = await ratio(("searoom", 100, plain, None), (peer, 100, plain, None), 41, 100)
    with tempfile.TemporaryDirectory() as folder:
        for key, path in (("growth", None), ("growth_on_sqlite", str(Path(folder, "runs.db")))):
            figures[key] = await ratio(("searoom", 1000, False, path), ("searoom", 10, False, path), 7, 1000)
    print(json.dumps(figures), flush=True)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
