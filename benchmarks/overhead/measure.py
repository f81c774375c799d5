"""Measures one contestant, in a process of its own. The arguments are NAME SECONDS STEPS..."""

import asyncio
import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.overhead import contestants


async def cpu_ms_a_step(name, steps, seconds, plain=False, path=None):
    """The median over runs, after a short one to warm up. CPU time is the process's, so threads count."""
    build = getattr(contestants, name)
    await (await build(2, plain, path and f"{path}.warm"))()
    run, samples = await build(steps, plain, path), []
    while not samples or sum(samples) < seconds:
        contestants.calls, began = 0, time.process_time()
        answer = await run()
        samples.append(time.process_time() - began)
        if (answer, contestants.calls) != (contestants.ANSWER, steps):
            raise SystemExit(f"{name} answered {answer!r} after {contestants.calls} of {steps} calls")
    return statistics.median(samples) / steps * 1000, len(samples)


def size_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA page_count").fetchone()[0] * db.execute("PRAGMA page_size").fetchone()[0]


async def main(name, seconds, lengths):
    figures = {"async_ms": {steps: (await cpu_ms_a_step(name, steps, seconds))[0] for steps in lengths}}
    figures["plain_ms"] = (await cpu_ms_a_step(name, 100, seconds, plain=True))[0]
    if name in contestants.WITH_SQLITE:
        figures["sqlite_ms"], figures["disk_bytes"] = {}, {}
        with tempfile.TemporaryDirectory() as folder:
            for steps in lengths:
                path = str(Path(folder, f"{steps}.db"))
                figures["sqlite_ms"][steps], runs = await cpu_ms_a_step(name, steps, seconds, path=path)
                # The warm-up's store stands for the empty tables.
                figures["disk_bytes"][steps] = (size_of(path) - size_of(f"{path}.warm")) / (runs * steps)
    print(json.dumps(figures), flush=True)
    os._exit(0)  # Some peers leave threads that would keep the process alive.


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], float(sys.argv[2]), [int(each) for each in sys.argv[3:]]))
