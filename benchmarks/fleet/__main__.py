"""Puts runs with writes and approvals through three real workers, on services that it starts and stops.

On the way it kills two workers, freezes one and wakes it after takeover, and restarts PostgreSQL twice, once
without a checkpoint. Effects are counted in a ledger outside the store. The model is a script.
"""

from __future__ import annotations

import asyncio
import logging
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.fleet import shop
from benchmarks.fleet.ceilings import ceilings
from benchmarks.fleet.cluster import Cluster
from searoom import Runtime, User
from searoom.core.errors import StoreError, StoreUnavailable, UsageError
from searoom.workers import Fleet

AT_ONCE = 45
STALL = 90.0
"""How long to wait with no progress before counting what is left as lost, in seconds."""
FINANCE = User("fay", roles=["finance"])


class Trial:
    def __init__(self, cluster: Cluster, runtime: Runtime, fleet: Fleet, runs: int) -> None:
        self.cluster, self.runtime, self.fleet, self.runs = cluster, runtime, fleet, runs
        self.started = self.allowed = self.approvals = 0
        self.faults: list[dict[str, Any]] = []
        self.in_doubt = Counter[str]()

    async def query(self, statement: str, *params: Any) -> list[Any]:
        while True:
            with suppress(StoreUnavailable):
                return await self.runtime.journal.db.execute(statement, *params)

    async def count(self, condition: str) -> int:
        return int((await self.query(f"SELECT count(*) FROM runs WHERE {condition}"))[0][0])

    async def feed(self) -> None:
        """Holds the load steady, so that a takeover is not timed behind a queue of new runs."""

        async def start(order: int) -> None:
            while True:
                with suppress(StoreUnavailable):
                    await self.fleet.start("shop", str(order), run_id=f"r{order}", user=User(f"u{order}"))
                    return

        while self.started < self.runs:
            room = min(AT_ONCE - await self.count("status = 'running'"), self.allowed - self.started)
            await asyncio.gather(*(start(self.started + each) for each in range(room)))
            self.started += max(room, 0)
            await asyncio.sleep(0.1)

    async def approve(self) -> None:
        """As a person would: on the store alone, with no word to Temporal."""
        while True:
            with suppress(StoreUnavailable, UsageError):
                for request in await self.runtime.pending(by=FINANCE):
                    if request.kind == "approval":
                        await self.runtime.approve(request.id, by=FINANCE)
                        self.approvals += 1
            await asyncio.sleep(0.5)

    async def strike(self, fault: signal.Signals) -> None:
        """Hit a worker in mid-refund, and time until another has resumed the last of its runs."""
        held = "SELECT key FROM runs WHERE status = 'running' AND writer LIKE ?"
        paying = f"""{held} AND EXISTS (SELECT 1 FROM events
            WHERE run = key AND events.seq = runs.seq AND kind = 'attempted' AND body LIKE '%amount%')"""
        workers, loads, patience = self.cluster.workers, [0], time.monotonic() + 10
        while not any(loads) and time.monotonic() < patience:
            loads = [len(await self.query(paying, f"%:{each.pid}:%")) for each in workers]
        victim = workers[loads.index(max(loads))]
        victim.send_signal(fault)
        struck = time.time()
        await asyncio.sleep(0.3)  # What it had already sent is committed.
        keys = [key for (key,) in await self.query(held, f"%:{victim.pid}:%")]
        resumed = "SELECT min(at) FROM events WHERE run = ANY(?) AND kind = 'resumed' AND at > ? GROUP BY run"
        while (
            len(times := await self.query(resumed, keys, struck)) < len(keys) and time.time() < struck + STALL
        ):
            await asyncio.sleep(0.25)
        last = max((at for (at,) in times), default=struck) if len(times) == len(keys) else time.time()
        self.faults.append(
            {
                "fault": fault.name,
                "runs_held": len(keys),
                "takeover_s": round(last - struck, 1) if keys else None,
            }
        )
        if fault == signal.SIGSTOP:
            victim.send_signal(signal.SIGCONT)
        else:
            victim.wait()
            workers.remove(victim)
            await self.cluster.add_worker()

    async def restart(self, mode: str) -> None:
        held, began = await self.count("writer <> ''"), time.monotonic()
        await self.cluster.restart_postgres(mode)
        down = round(time.monotonic() - began, 1)
        self.faults.append({"fault": f"PostgreSQL, {mode} restart", "runs_held": held, "down_s": down})

    async def make_trouble(self) -> None:
        """Each fault has its share of the runs, and comes while they are under way."""
        faults: list[Callable[[], Awaitable[None]]] = [
            lambda: self.strike(signal.SIGKILL),
            lambda: self.strike(signal.SIGSTOP),
            lambda: self.restart("fast"),
            lambda: self.strike(signal.SIGKILL),
            lambda: self.restart("immediate"),
        ]
        for number, fault in enumerate(faults):
            self.allowed = self.runs * (number + 1) // len(faults)
            due, patience = self.runs * (number + 0.5) / len(faults), time.monotonic() + STALL
            while time.monotonic() < patience and not (
                self.started >= due and await self.count("writer <> ''") > 2
            ):
                await asyncio.sleep(0.05)
            await fault()
            print(self.faults[-1], file=sys.stderr)

    async def finish(self) -> None:
        """Wait for the runs, and settle those in doubt from the ledger, as a person would from the bank's."""
        left, changed = -1, time.monotonic()
        while (now := self.runs - await self.count("status = 'done'")) and time.monotonic() < changed + STALL:
            if now != left:
                left, changed = now, time.monotonic()
            if self.started == self.runs and not await self.count("status = 'running'"):
                happened = {each[:2] for each in shop.effects(self.cluster.ledger)}
                for request in await self.runtime.pending():
                    if request.kind == "in_doubt":
                        self.in_doubt[request.tool] += 1
                        did = (request.tool, request.args["order"]) in happened
                        await self.runtime.settle(
                            request.id, happened=did, by=User("olga", roles=["operator"])
                        )
            await asyncio.sleep(0.3)

    async def score(self) -> dict[str, Any]:
        lines = shop.effects(self.cluster.ledger)
        made = Counter(each[:2] for each in set(lines))
        refunded = sum(
            shop.amount(order) * times for (name, order), times in made.items() if name == "refund"
        )
        lost = denied = 0
        for order in range(self.runs):
            try:
                await self.runtime.journal.verify(f"r{order}")
                run = await self.runtime.get(f"r{order}")
            except (StoreError, UsageError):
                lost += 1
                continue
            refused = {each.tool for each in run.calls if each.status == "denied"}
            denied += len(refused)
            missing = any(bool(made[name, order]) == (name in refused) for name in shop.WRITES)
            lost += run.status != "done" or missing
        return {
            "runs": self.runs,
            "duplicates": sum(made.values()) - len(made),
            "lost": lost,
            "overshoot": max(refunded - self.cluster.limit, 0),
            "takeover_s": max(filter(None, (each.get("takeover_s") for each in self.faults)), default=None),
            "in_doubt": {name: self.in_doubt[name] for name in shop.WRITES},
            "repeats_with_the_same_key": len(lines) - len(set(lines)),
            "effects": len(made),
            "approvals": self.approvals,
            "limit": {"max": self.cluster.limit, "used": refunded, "denied": denied},
            "faults": self.faults,
            "model": "scripted",
        }


async def measure(cluster: Cluster, runs: int, calm: bool) -> dict[str, Any]:
    await asyncio.gather(*(cluster.add_worker() for _ in range(3)))
    async with Runtime(cluster.store, [shop.agent]) as runtime:
        trial = Trial(cluster, runtime, await Fleet.connect(runtime, cluster.temporal), runs)
        size = "SELECT pg_database_size(current_database()), (pg_current_wal_lsn() - '0/0')::bigint"
        [before], cpu, began = await trial.query(size), cluster.cpu_seconds(), time.monotonic()
        async with asyncio.TaskGroup() as group:
            chores = [group.create_task(trial.feed()), group.create_task(trial.approve())]
            if calm:
                trial.allowed = runs
            else:
                await trial.make_trouble()
            await trial.finish()
            for chore in chores:
                chore.cancel()
        cost: dict[str, Any] = {"seconds": round(time.monotonic() - began, 1)}
        if calm:
            [after], used = await trial.query(size), cluster.cpu_seconds()
            cost["cpu_ms_a_run"] = {name: round((used[name] - cpu[name]) * 1000 / runs, 1) for name in cpu}
            cost["bytes_a_run"] = {
                "disk": (after[0] - before[0]) // runs,
                "wal": (after[1] - before[1]) // runs,
            }
        return await trial.score() | cost | (await ceilings(runtime) if calm else {})


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--calm", action="store_true", help="make no faults, and report what a run costs")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the logs and the database")
    flags = parser.parse_args()
    if flags.runs < 50:
        parser.error("--runs must be 50 or more, so that each fault finds runs under way")
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the services are stopped.
    with tempfile.TemporaryDirectory(prefix="searoom-fleet-") as scratch:
        folder = (flags.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=not flags.keep)
        # The limit runs out near the end, while all the workers draw on it.
        cluster = Cluster(folder, limit=sum(map(shop.amount, range(flags.runs))) * 9 // 10)
        try:
            cluster.start()
            figures = asyncio.run(measure(cluster, flags.runs, flags.calm))
        finally:
            cluster.stop()
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
