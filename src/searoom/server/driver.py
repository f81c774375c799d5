"""The one place where the server sets runs going. A run belongs to a task here, never to a request."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, TypeVar

from searoom import RunInfo, Runtime, SearoomError
from searoom.core.secrets import describe
from searoom.events import Delta, Event, Resolved, Stopped
from searoom.runtime import RunOptions

if TYPE_CHECKING:
    from searoom.workers import Fleet

T = TypeVar("T")
Items = AsyncIterator[Event | Delta]
Feed = AsyncGenerator[Event | Delta, None]
log = logging.getLogger("searoom")
PATIENCE = 30.0
"""How long a follower waits for someone to go on with a run that has been decided, in seconds."""


class Driver:
    """Drives runs in this process, or once it has a `fleet`, records them and hands them to its workers."""

    def __init__(self, runtime: Runtime, grace: float) -> None:
        self.runtime, self.grace = runtime, grace
        self.fleet: Fleet | None = None
        self.tasks: set[asyncio.Task[Any]] = set()
        self.deadline: float | None = None
        """Once it drains: until when the runs under way may go on."""

    @property
    def draining(self) -> bool:
        return self.deadline is not None

    @property
    def busy(self) -> bool:
        """Whether runs are under way that still have time to finish."""
        return bool(self.tasks) and (self.deadline is None or time.monotonic() <= self.deadline)

    async def start(self, run_id: str, agent: str, message: str, options: RunOptions) -> Items:
        """Record the run unless it exists, see that it goes on, and follow it."""
        if self.fleet:
            await self.fleet.start(agent, message, **options)
            return follow(self.runtime, run_id, 0)
        return await self._detach(self.runtime.stream(agent, message, **options))

    async def resume(self, info: RunInfo) -> Items:
        """See that the run goes on, and follow it from its latest event."""
        if self.fleet:
            await self.fleet.resume(info.id)
            return follow(self.runtime, info.id, info.seq - 1)
        return await self._detach(self.runtime.stream(info.id, after=info.seq - 1, resume=True))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.ensure_future(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    async def _detach(self, feed: Feed) -> Items:
        """Read a feed to its end, whether or not the caller does. An error before any item is raised."""
        queue: asyncio.Queue[Event | Delta | Exception | None] = asyncio.Queue()

        async def pump() -> None:
            begun = False
            try:
                async with aclosing(feed):
                    async for item in feed:
                        begun = True
                        queue.put_nowait(item)
            except Exception as error:
                if begun:
                    log.warning("A run was interrupted: %s", describe(error))
                queue.put_nowait(error)
            finally:
                queue.put_nowait(None)

        async def relay(item: Event | Delta | Exception | None) -> Feed:
            while item is not None:
                if isinstance(item, Exception):
                    raise SearoomError(describe(item)) from item
                yield item
                item = await queue.get()

        self.spawn(pump())
        if isinstance(first := await queue.get(), Exception):
            raise first
        return relay(first)

    def drain(self) -> None:
        if self.deadline is None:
            self.deadline = time.monotonic() + self.grace

    async def close(self) -> None:
        """Let what is under way finish. What has not by the deadline is left for the next server."""
        while self.tasks and (left := (self.deadline or 0) - time.monotonic()) > 0:
            await asyncio.wait(self.tasks, timeout=left)
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)


async def is_decided(runtime: Runtime, info: RunInfo) -> bool:
    """Whether a waiting run has had word since it stopped. Resuming ends that, so nothing spins on it."""
    if info.status != "waiting":
        return False
    for after in (info.seq - 1, 0):  # As a rule the last event says it all.
        for event in reversed(await runtime.journal.events(info.id, after)):
            if isinstance(event, Stopped):
                return info.posted > info.taken
            if isinstance(event, Resolved) and event.resolution.action != "reply":
                return True
    return False


async def follow(runtime: Runtime, run_id: str, after: int) -> Feed:
    """A run's events, each once, until it has ended or waits for something that nobody has decided."""
    patience = time.monotonic() + PATIENCE
    while True:
        async with aclosing(runtime.stream(run_id, after=after)) as items:
            async for item in items:
                if isinstance(item, Delta) or item.run_id != run_id:
                    yield item
                elif item.seq > after:
                    after, patience = item.seq, time.monotonic() + PATIENCE
                    yield item
        info = await runtime.journal.info(run_id)
        if info is None or time.monotonic() > patience:
            return
        if info.seq <= after and info.status != "running" and not await is_decided(runtime, info):
            return
        await asyncio.sleep(0.02)
