"""What a worker does for Temporal: it drives one run until that stops, or does what an objective has due.

Temporal may hand a run out twice. Nothing is forced here, so the second worker waits until the first is
dead or its lease has run out, and from then on the journal's epoch fences the first.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from searoom import RunInfo, Runtime
from searoom.core.secrets import describe
from searoom.journal import loading
from searoom.objectives import Objectives
from searoom.workers.workflows import Job, Pause

T = TypeVar("T")
log = logging.getLogger("searoom")


def _is_due(info: RunInfo, asked: int, stop: int) -> bool:
    """Whether a stopped run goes on. A late or repeated task must not try a failed one again."""
    overdue = info.summary.deadline is not None and info.summary.deadline <= time.time()
    news = info.seq > stop or info.posted > info.taken
    return asked >= stop or (info.status == "waiting" and (news or overdue))


class Activities:
    def __init__(self, runtime: Runtime, objectives: Objectives) -> None:
        self._runtime, self._objectives = runtime, objectives
        self._tasks: set[asyncio.Task[Any]] = set()

    @activity.defn(name="searoom.advance")
    async def advance(self, job: Job) -> Pause:
        return await self._attend(f"Run {job.run_id}", self._advance(job))

    @activity.defn(name="searoom.tick")
    async def tick(self, name: str) -> None:
        await self._attend(f'The objective "{name}"', self._objectives.tick(name))

    async def _advance(self, job: Job) -> Pause:
        journal = self._runtime.journal
        info = await journal.info(job.run_id)
        if info is None:
            log.warning("Run %s is not in this store. Do two stores share one --queue?", job.run_id)
            return Pause(2**53)
        if loading.started(await journal.events(job.run_id)).private:
            return Pause(2**53)
        if await self._is_early(info):
            return Pause(info.seq + 1, 1.0)
        if info.status == "running" or _is_due(info, job.asked, await self._last_stop(job.run_id)):
            await self._runtime.resume(job.run_id)
        stop = await self._last_stop(job.run_id)
        info = await journal.info(job.run_id) or info
        deadline = info.summary.deadline if info.status == "waiting" else None
        return Pause(stop, None if deadline is None else max(deadline - time.time(), 0.1))

    async def _last_stop(self, run_id: str) -> int:
        [(seq,)] = await self._runtime.journal.db.execute(
            "SELECT max(events.seq) FROM runs JOIN events ON run = key WHERE id = ? AND kind = 'stopped'",
            run_id,
        )
        return int(seq or 1)

    async def _is_early(self, info: RunInfo) -> bool:
        """A queue keeps no order, but a thread's runs go in the order in which they were recorded."""
        if info.thread == info.id or info.seq > 1:
            return False
        ahead = await self._runtime.journal.runs(
            agent=info.agent, thread=info.thread, parent="", status="running", before=info.id, limit=1
        )
        return bool(ahead)

    async def _attend(self, what: str, work: Coroutine[Any, Any, T]) -> T:
        """Heartbeat until `work` ends. If Temporal gives up on it, it goes on: a write may be under way."""
        task = asyncio.ensure_future(self._reported(what, work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        while not task.done():
            activity.heartbeat()
            await asyncio.wait([task], timeout=1)
        if task.cancelled() or (result := task.result()) is None:
            # The cause is in the worker's log. It may hold users' words, which Temporal must not get.
            raise ApplicationError(f"{what} was interrupted.", category=ApplicationErrorCategory.BENIGN)
        return result

    async def _reported(self, what: str, work: Coroutine[Any, Any, T]) -> T | None:
        try:
            return await work
        except Exception as error:
            log.warning("%s stopped here, and will be handed out again. %s", what, describe(error))
            return None

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
