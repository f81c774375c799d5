"""The server's rounds: time out requests, go on with interrupted and decided runs, pursue objectives."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from searoom import RunInfo, SearoomError
from searoom.core.secrets import describe
from searoom.journal import loading
from searoom.journal.process import has_live_writer
from searoom.objectives import Objectives
from searoom.server.driver import Driver, is_decided

Chore = Callable[[], Awaitable[None]]
log = logging.getLogger("searoom")
ROUND = 1.0
LONGEST_PAUSE = 300.0


class Keeper:
    def __init__(self, driver: Driver, objectives: Objectives, pursued: Sequence[str]) -> None:
        self.driver, self.runtime, self.objectives, self.pursued = driver, driver.runtime, objectives, pursued
        self.standing_by = False
        """While it is set, nothing is resumed and no objective is pursued."""
        self._agents: set[str] = set()
        self._quiet: dict[str, tuple[int, int]] = {}
        """How far each waiting run had got when it was last found to have nothing to go on from."""
        self._tried: dict[str, tuple[float, float]] = {}
        """When each run may be tried again, and after what pause."""

    @asynccontextmanager
    async def at_work(self) -> AsyncIterator[None]:
        self._agents = set(self.runtime.agents)
        chores: list[Chore] = [self.round, *(partial(self._pursue, name) for name in self.pursued)]
        tasks = [asyncio.ensure_future(self._repeat(chore)) for chore in chores]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _repeat(self, chore: Chore) -> None:
        """A chore that keeps failing is tried less and less often."""
        pause = ROUND
        while not self.driver.draining:
            try:
                if not self.standing_by:
                    await chore()
                pause = ROUND
            except Exception as error:
                log.warning("The server's rounds failed: %s", describe(error))
                pause = min(pause * 2, 30.0)
            await asyncio.sleep(pause)

    async def _pursue(self, name: str) -> None:
        await asyncio.shield(self.driver.spawn(self.objectives.tick(name)))

    async def round(self) -> None:
        journal = self.runtime.journal
        deadlines = [info.summary.deadline for info in await journal.runs(pending=True)]
        if any(deadline is not None and deadline <= time.time() for deadline in deadlines):
            await self.runtime.pending()
        running = await journal.runs(status="running", parent="")
        unfinished = [*reversed(running), *reversed(await journal.runs(status="waiting", parent=""))]
        ids = {info.id for info in unfinished}
        self._quiet = {run: mark for run, mark in self._quiet.items() if run in ids}
        self._tried = {run: mark for run, mark in self._tried.items() if run in ids}
        for info in unfinished:
            if info.agent in self._agents and not has_live_writer(info) and not self.driver.draining:
                await self._attend(info)

    async def _attend(self, info: RunInfo) -> None:
        due, pause = self._tried.get(info.id, (0.0, ROUND))
        if self._quiet.get(info.id) == (info.seq, info.posted) or time.monotonic() < due:
            return
        self._tried[info.id] = time.monotonic() + pause, min(pause * 2, LONGEST_PAUSE)
        try:
            # The list may be old by now, and a run that has failed since must stay failed.
            if await self.runtime.journal.info(info.id) != info:
                del self._tried[info.id]
            elif await self._can_go_on(info):
                await self.driver.resume(info)
            else:
                self._quiet[info.id] = info.seq, info.posted
                del self._tried[info.id]
        except SearoomError as error:
            log.warning("Run %s cannot go on: %s", info.id, describe(error))

    async def _can_go_on(self, info: RunInfo) -> bool:
        if info.status != "running" and not await is_decided(self.runtime, info):
            return False
        return not loading.started(await self.runtime.journal.events(info.id)).private
