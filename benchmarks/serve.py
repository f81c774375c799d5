"""The server under load, over a real socket: many streams at once, on a store with many runs.

The model is a script that takes 200 ms a reply. The server is `searoom serve`, on SQLite.
"""

import asyncio
import itertools
import json
import os
import resource
import sqlite3
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx2

from benchmarks import harness
from searoom import Agent, Budget, Runtime, User, tool
from searoom.journal.codec import link
from searoom.server import Tokens
from searoom.testing import FunctionModel, call

STEPS = 1000
ANSWER = "All three pages have been read, and here is what they say."


@tool(effect="read")
async def read_page(number: int) -> str:
    """Read a page."""
    return f"Page {number}. " + "Some words. " * 10


def reader(pages, pause=None):
    async def reply(request):
        if pause:
            await pause()
        return call("read_page", number=request.turn) if request.turn < pages else ANSWER

    return Agent(FunctionModel(reply), name="reader", tools=[read_page], budget=Budget(steps=None))


arrivals, everyone = itertools.count(1), asyncio.Event()


async def think():
    """No run gets its first reply until all have begun, so they really are under way at once."""
    if next(arrivals) == int(os.environ["RUNS"]):
        everyone.set()
    await everyone.wait()
    await asyncio.sleep(0.2)


agent = reader(3, think)


async def fill(path, stored):
    """One run of 1,000 steps, and copies of a short one, each with its own id, user and hash chain."""
    async with Runtime(path) as runtime:
        await runtime.run(reader(STEPS - 1), "Read it all", run_id="long")
        await runtime.run(reader(1), "Read a page", run_id="short", user=User("NAME"), thread="THREAD")
        token = await Tokens(runtime).create(User("olga", ["operator"]))
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        model = dict(db.execute("SELECT * FROM runs WHERE id = 'short'").fetchone())
        events = db.execute("SELECT seq, at, kind, body FROM events WHERE run = ?", [model["key"]]).fetchall()
        insert = f"INSERT INTO runs ({', '.join(model)}) VALUES ({', '.join('?' * len(model))})"
        for key in range(model["key"] + 1, stored + 1):
            run_id, user, head, rows = f"run-{key}", f"user-{key % 1000}", b"", []
            for seq, at, kind, body in events:
                body = body.replace("NAME", user).replace("THREAD", run_id)
                head = link(head, run_id, seq, at, kind, body)
                rows.append((key, seq, at, kind, body, head))
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)
            changes = {"key": key, "id": run_id, "thread": run_id, "user_id": user, "head": head}
            db.execute(insert, list((model | changes).values()))
    return token


async def read(response, seen, leave_after=None):
    async for line in response.aiter_lines():
        if line.startswith("data: "):
            seen.append(json.loads(line[6:]))
            if leave_after and seen[-1].get("seq") == leave_after:
                return


async def watch(client, number):
    """Every fifth client drops its connection in mid-run, and comes back with `Last-Event-ID`."""
    seen, drops = [], number % 5 == 0
    async with client:
        body = {"agent": "reader", "message": f"Read {number}", "stream": True}
        async with client.stream("POST", "/api/runs", json=body) as response:
            await read(response.raise_for_status(), seen, 4 if drops else None)
        if drops:
            path, headers = f"/api/runs/{seen[0]['run']}/events", {"Last-Event-ID": "4"}
            async with client.stream("GET", path, headers=headers) as response:
                await read(response.raise_for_status(), seen)
    return seen


def cpu_seconds(pid):
    """On a busy machine, this says more than the clock does. Only Linux has it."""
    stat = Path(f"/proc/{pid}/schedstat")
    return int(stat.read_text().split()[0]) / 1e9 if stat.exists() else None


async def timed(name, client, path, pid):
    times, spent = [], cpu_seconds(pid)
    for _ in range(7):
        began = time.perf_counter()
        (await client.get(path)).raise_for_status()
        times.append(time.perf_counter() - began)
    cpu = spent and round((cpu_seconds(pid) - spent) / len(times) * 1000, 1)
    return {f"{name}_ms": round(statistics.median(times) * 1000, 1), f"{name}_cpu_ms": cpu}


async def measure(url, token, path, runs, pid):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, but slow for each client to make.

    def connect():
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.AsyncClient(base_url=url, headers=headers, timeout=300, verify=tls, trust_env=False)

    async with connect() as client:
        assert len((await client.get("/api/runs/long/timeline")).json()["entries"]) == STEPS
        figures = await timed("list", client, "/api/runs", pid)
        figures |= await timed("search", client, "/api/runs?text=no+such+words", pid)
        figures |= await timed("run", client, "/api/runs/long/timeline", pid)
    began = time.perf_counter()
    streams = await asyncio.gather(*(watch(connect(), number) for number in range(runs)))
    seconds, total, lost, repeated, done = time.perf_counter() - began, 0, 0, 0, 0
    async with Runtime(path) as runtime:
        for seen in streams:
            recorded = {(event.seq, event.kind) for event in await runtime.events(seen[0]["run_id"])}
            got = [(each["seq"], each["kind"]) for each in seen if "seq" in each and "kind" in each]
            total, lost = total + len(recorded), lost + len(recorded - set(got))
            repeated += len(got) - len(set(got))
            done += seen[-1].get("output") == ANSWER
    counts = {"runs": done, "events": total, "lost_events": lost, "repeated_events": repeated}
    return counts | {"streams_seconds": round(seconds, 1)} | figures


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--stored", type=int, default=100_000)
    flags = parser.parse_args()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(4096, hard)), hard))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.db")
        token = asyncio.run(fill(path, flags.stored))
        command = [sys.executable, "-m", "searoom", "serve", "benchmarks.serve:agent", f"--store={path}"]
        options = ["--port=0", "--rate=0", "--grace=1", "--no-link"]
        environment = os.environ | {"RUNS": str(flags.runs)}
        with subprocess.Popen(
            command + options, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                figures = asyncio.run(
                    measure(server.stdout.readline().split()[-1], token, path, flags.runs, server.pid)
                )
            finally:
                server.terminate()
    harness.report(flags, figures | {"stored_runs": flags.stored, "steps": STEPS})


if __name__ == "__main__":
    main()
