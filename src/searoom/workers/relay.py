"""Tells Temporal of runs that can go on, whoever made them so.

A decision is recorded in the store by processes that know nothing of Temporal, and a client can die between
recording a run and handing it over. So each worker reads both off the journal. Telling twice is harmless.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Sequence

from searoom.core.secrets import describe
from searoom.core.store import LEASE, Journal, Row
from searoom.workers.queues import Queues
from searoom.workers.schedules import Schedules

SWEEP = 15.0
"""How often to look for runs that have no workflow, in seconds."""
GRACE = 5.0
"""How long a client or a timer gets to do its own job."""
_PAGE = 50
DECIDED = """status = 'waiting' AND (deadline < ? OR posted > taken OR (posted > 0 AND 'stopped' <>
    (SELECT kind FROM events WHERE events.run = runs.key AND events.seq = runs.seq)))"""
_STRANDED = "status = 'running' AND updated < ? AND (writer = '' OR lease < ?)"
log = logging.getLogger("searoom")


class Relay:
    def __init__(self, journal: Journal, queues: Queues, agents: Sequence[str], schedules: Schedules) -> None:
        self._journal, self._queues, self._agents, self._schedules = journal, queues, agents, schedules
        self._told: set[Row] = set()

    async def run(self) -> None:
        mail, swept, trouble = self._journal.watch(), -SWEEP, ""
        while True:
            began = time.monotonic()
            try:
                await self._wake_decided()
                if began - swept > SWEEP:
                    await self._queues.check()
                    await self._schedules.keep()
                    await self._adopt_stranded()
                    swept = began
                await self._schedules.hasten()
                if trouble:
                    log.warning("The store and Temporal can both be reached again.")
                trouble = ""
            except Exception as error:
                if describe(error) != trouble:
                    log.warning("%s This worker waits.", describe(error))
                trouble = describe(error)
            # Under a stream of decisions, each look takes in many.
            await asyncio.sleep(min(0.1 + 5 * (time.monotonic() - began), 2))
            await mail.wait(1)

    async def _wake_decided(self) -> None:
        found = set(await self._find(f"({DECIDED})", time.time() - GRACE))
        self._told &= found
        for row in found - self._told:
            await self._queues.put(*row[:3])
            self._told.add(row)

    async def _adopt_stranded(self) -> None:
        """Most of a backlog has its workflows, so try a sample, and more while some had none."""
        adopted = True
        while adopted:
            now = time.time()
            sample = f"(({DECIDED}) OR ({_STRANDED})) ORDER BY random() LIMIT {_PAGE}"
            rows = await self._find(sample, now - GRACE, now - GRACE, now - LEASE)
            started = [await self._queues.put(run_id, agent) for run_id, agent, *_ in rows]
            adopted = len(rows) == _PAGE and any(started)

    async def _find(self, where: str, *params: float) -> list[Row]:
        marks = ", ".join("?" * len(self._agents))
        return await self._journal.db.execute(
            f"SELECT id, agent, seq, posted FROM runs WHERE parent = '' AND agent IN ({marks}) AND {where}",
            *self._agents,
            *params,
        )
