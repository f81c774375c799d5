"""One runtime's side of a store: which runs it holds, who is watching them, and how it takes one over."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

from searoom.core import offload
from searoom.core.agent import AgentSpec
from searoom.core.errors import StoreError
from searoom.core.events import Cancelled, Event, Joined, Started, stamp
from searoom.core.model import Delta, Usage
from searoom.core.people import Request
from searoom.core.secrets import describe
from searoom.core.state import State
from searoom.core.store import LEASE, Claim, Journal, RunInfo
from searoom.core.trail import CallRecord
from searoom.engine.roster import Roster
from searoom.engine.run import ActiveRun
from searoom.engine.writer import Writer
from searoom.journal import loading
from searoom.journal.process import has_live_writer, this_process

log = logging.getLogger("searoom")
TICK = 0.2
ACTING: ContextVar[frozenset[str]] = ContextVar("acting", default=frozenset())
"""The agents on whose behalf this code runs. Its one use is to keep an agent from scoring itself."""
Seen = tuple[int, Event | Delta] | None
"""What a watcher gets: something new with the top run's length at the time, or `None` when it stops."""


class Host:
    def __init__(self, journal: Journal, notify: Callable[[Request], Any] | None = None) -> None:
        self.journal, self.notify = journal, notify
        self.name = f"{this_process()}/{os.urandom(4).hex()}"
        self.agents = Roster()
        self.held: set[str] = set()
        self.active: dict[str, ActiveRun] = {}
        self.drives: dict[str, asyncio.Task[State]] = {}
        self.watchers: dict[str, list[asyncio.Queue[Seen]]] = {}
        self.closing = False
        self._chores: set[asyncio.Task[Any]] = set()
        self._ticker: asyncio.Task[None] | asyncio.TimerHandle | None = None

    # Holding runs

    def is_held(self, info: RunInfo) -> bool:
        if info.writer == self.name:
            return info.id in self.held
        return has_live_writer(info)

    async def create(self, run_id: str, started: Started) -> Claim | None:
        if run_id in self.held:
            return None
        stamp(started, run_id, 1, time.time())
        return await self._hold(run_id, self.journal.create(started, self.name))

    async def claim(self, info: RunInfo, force: bool = False) -> Claim | None:
        if info.id in self.held or (self.is_held(info) and not force):
            return None
        return await self._hold(info.id, self.journal.claim(info, self.name))

    async def _hold(self, run_id: str, claiming: Coroutine[Any, Any, Claim | None]) -> Claim | None:
        self.held.add(run_id)
        claim = None
        try:
            claim = await claiming
        finally:
            if claim is None:
                self.held.discard(run_id)
        if self._ticker is None:
            # Most short runs are over by then, and are spared a task and a listening connection.
            self._ticker = asyncio.get_running_loop().call_later(TICK, self._start_ticking)
        return claim

    def _start_ticking(self) -> None:
        self._ticker = asyncio.ensure_future(self._tick())

    @asynccontextmanager
    async def writing(self, claim: Claim) -> AsyncIterator[Writer]:
        """Hold a run briefly, to record something without driving it."""
        try:
            yield Writer(self, claim, loading.fold(await self.journal.events(claim.run)))
        except BaseException:
            with suppress(StoreError):
                await self.journal.drop(claim)
            raise
        finally:
            self.held.discard(claim.run)

    async def _tick(self) -> None:
        """Show other processes that this one is alive, and notice their cancellations in mid-call."""
        renewed, mail = time.monotonic(), self.journal.watch()
        while True:
            await mail.wait(TICK)
            if not self.held:
                continue
            try:
                if time.monotonic() - renewed > LEASE / 5:
                    await self.journal.renew(self.name, sorted(self.held))
                    renewed = time.monotonic()
                for run_id in await self.journal.unread(self.name):
                    if (run := self.active.get(run_id)) and await self._is_cancelled(run):
                        run.interrupt()
            except StoreError as error:
                log.warning("%s", error)

    async def _is_cancelled(self, run: ActiveRun) -> bool:
        return any(isinstance(each, Cancelled) for each in await self.journal.mail(run.id, run.claim.taken))

    async def obey_cancel(self, run: ActiveRun) -> None:
        if run.interrupted or (run.unread and await self._is_cancelled(run)):
            run.interrupt()
            raise asyncio.CancelledError

    async def take_turn(self, run: ActiveRun) -> None:
        """Wait for the runs ahead in the thread, then catch up with all that has happened in it."""
        first = run.state.started
        if run.caught_up:
            return
        for other in await self.journal.runs(thread=first.thread, parent=""):
            if other.turn < run.claim.turn and self.is_held(other):
                change = self.journal.watch(other.id)
                while (
                    (now := await self.journal.info(other.id))
                    and now.turn == other.turn
                    and self.is_held(now)
                ):
                    await (asyncio.wait([task]) if (task := self.drives.get(now.id)) else change.wait(0.02))
        await run.flush()
        histories = await loading.thread_histories(self.journal, first.thread)
        run.family = loading.fold_thread(histories, run.id)
        run.state, run.caught_up = run.family[run.id], True
        earlier = [run.family[each] for each in loading.earlier_runs(histories, run.id)]
        if earlier and run.state.joined is None:
            run.record(
                Joined({each.id: each.seq for each in earlier if each.status not in ("done", "cancelled")})
            )

    # Child runs. Whoever holds the top run holds them, so their claims are forced.

    async def child(self, parent: ActiveRun, record: CallRecord, agent: AgentSpec) -> ActiveRun:
        self.agents.add(agent)
        above = parent.state.started
        started = Started(
            agent.name,
            record.args["message"],
            above.user,
            above.thread,
            nonce=parent.state.call_key(record.path),
            version=agent.version,
            parent=parent.id,
            dry_run=above.dry_run,
        )
        await parent.flush()
        stamp(started, record.child, 1, max(time.time(), parent.state.at))
        if claim := await self.journal.create(started, self.name):
            state = State(started, parent.state.trail)
            self.publish(parent.top_id, [started])
        else:
            claim = await self._seize(record.child)
            state = loading.fold(await self.journal.events(record.child))
            if known := parent.top.family.get(record.child):
                # The thread's trail already refers to the records in this one.
                for event in state.events[known.seq :]:
                    known.apply(event)
                state = known
            state.trail = parent.state.trail
        parent.top.family[record.child] = state
        return ActiveRun(self, claim, state, agent, parent.deps if agent.deps is None else None, parent)

    async def end_child(self, run_id: str, why: str) -> Usage | None:
        if await self.journal.info(run_id) is None:
            return None
        async with self.writing(await self._seize(run_id)) as child:
            ended = child.state.status in ("done", "cancelled")
            await child.release(None if ended else await child.end_cancelled(why))
            return child.state.usage.total()

    async def _seize(self, run_id: str) -> Claim:
        while True:
            if claim := await self.journal.claim(await loading.find(self.journal, run_id), self.name):
                return claim

    # Telling others

    def publish(self, run_id: str, items: Sequence[Event | Delta], position: int = 0) -> None:
        for queue in self.watchers.get(run_id, ()):
            for item in items:
                queue.put_nowait((position, item))

    def announce(self, request: Request) -> None:
        async def tell(notify: Callable[[Request], Any]) -> None:
            ACTING.set(frozenset())
            try:
                await offload.call(notify, request)
            except Exception as error:
                log.warning("Nobody was notified of request %s: %s", request.id, describe(error))

        if self.notify:
            task = asyncio.ensure_future(tell(self.notify))
            self._chores.add(task)
            task.add_done_callback(self._chores.discard)

    async def close(self) -> None:
        """Runs that are under way are interrupted, and can be resumed."""
        if self._chores:
            await asyncio.wait(self._chores, timeout=30)
        self.closing = True
        tasks: list[asyncio.Task[Any]] = [*self.drives.values(), *self._chores]
        if isinstance(self._ticker, asyncio.Task):
            tasks.append(self._ticker)
        elif self._ticker:
            self._ticker.cancel()
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.gather(*tasks, return_exceptions=True)
