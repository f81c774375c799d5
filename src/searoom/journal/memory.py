"""A journal that lasts as long as its process. It keeps the events themselves, and encodes nothing."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from searoom.core.errors import Fenced, NotFound
from searoom.core.events import Event, Started, Status
from searoom.core.store import Claim, Database, Polling, RunInfo, Summary, Watch, anothers_thread, preview


@dataclass(slots=True)
class _Run:
    started: Started
    events: list[Event]
    updated: float
    lease: float
    writer: str
    turn: int
    epoch: int = 1
    summary: Summary = Summary()
    inbox: list[Event] = field(default_factory=list)
    taken: int = 0

    def info(self) -> RunInfo:
        first = self.started
        return RunInfo(
            id=first.run_id,
            agent=first.agent,
            user=first.user.id,
            thread=first.thread,
            parent=first.parent,
            message=preview(first.message),
            created=first.at,
            updated=self.updated,
            summary=self.summary,
            seq=len(self.events),
            epoch=self.epoch,
            writer=self.writer,
            lease=self.lease,
            turn=self.turn,
            posted=len(self.inbox),
            taken=self.taken,
        )


class MemoryJournal:
    durable = False

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}
        self._threads: dict[str, dict[str, _Run]] = {}
        self._lock = threading.Lock()
        self._db: Database | None = None

    @property
    def db(self) -> Database:
        from searoom.journal.sqlite import Sqlite

        with self._lock:
            if self._db is None:
                self._db = Sqlite.in_memory()
            return self._db

    @property
    def has_tables(self) -> bool:
        """Whether anything has used `db`. Most runs never do, and are spared making it."""
        return self._db is not None

    def _next_turn(self, thread: str) -> int:
        return 1 + max((run.turn for run in self._threads.get(thread, {}).values()), default=0)

    async def create(self, started: Started, writer: str) -> Claim | None:
        with self._lock:
            if started.run_id in self._runs:
                return None
            first = next(iter(self._threads.get(started.thread, {}).values()), None)
            if first and first.started.user.id != started.user.id:
                raise anothers_thread(started.thread)
            run = _Run(started, [started], started.at, time.time(), writer, self._next_turn(started.thread))
            self._runs[started.run_id] = self._threads.setdefault(started.thread, {})[started.run_id] = run
            return Claim(started.run_id, run.epoch, run.turn)

    async def claim(self, info: RunInfo, writer: str) -> Claim | None:
        with self._lock:
            run = self._runs.get(info.id)
            if run is None or run.epoch != info.epoch:
                return None
            run.epoch, run.writer, run.lease = run.epoch + 1, writer, time.time()
            run.turn = self._next_turn(info.thread)
            return Claim(info.id, run.epoch, run.turn, run.taken)

    async def append(
        self, claim: Claim, events: Sequence[Event], summary: Summary | None = None, *, release: bool = False
    ) -> int:
        with self._lock:
            run = self._runs.get(claim.run)
            if run is None or run.epoch != claim.epoch:
                raise Fenced(
                    f'Run "{claim.run}" was taken over or deleted, so this process has let go of it.'
                )
            unread = len(run.inbox) - claim.taken
            if not (release and unread):
                run.events += events
                run.taken, run.updated = claim.taken, run.events[-1].at
                run.summary = summary or run.summary
                run.writer = "" if release else run.writer
            return unread

    async def drop(self, claim: Claim) -> None:
        if (run := self._runs.get(claim.run)) and run.epoch == claim.epoch:
            run.writer = ""

    async def renew(self, writer: str, runs: Sequence[str]) -> None:
        for run in map(self._runs.get, runs):
            if run and run.writer == writer:
                run.lease = time.time()

    async def post(self, info: RunInfo, event: Event) -> bool:
        with self._lock:
            run = self._runs.get(info.id)
            if run is None or (len(run.inbox), run.summary.status) != (info.posted, info.status):
                return False
            run.inbox.append(event)
            return True

    async def mail(self, run_id: str, after: int) -> list[Event]:
        run = self._runs[run_id]
        return run.inbox[max(after, run.taken) :]

    async def unread(self, writer: str) -> list[str]:
        runs = list(self._runs.values())
        return [run.started.run_id for run in runs if run.writer == writer and len(run.inbox) > run.taken]

    async def sync(self) -> None:
        pass

    def watch(self, run_id: str = "") -> Watch:
        return Polling()

    async def events(self, run_id: str, after: int = 0) -> list[Event]:
        run = self._runs.get(run_id)
        return run.events[after:] if run else []

    async def info(self, run_id: str) -> RunInfo | None:
        run = self._runs.get(run_id)
        return run.info() if run else None

    async def runs(
        self,
        *,
        agent: str | None = None,
        user: str | None = None,
        thread: str | None = None,
        parent: str | None = None,
        status: Status | None = None,
        pending: bool = False,
        text: str | None = None,
        since: float | None = None,
        before: str | None = None,
        limit: int | None = None,
    ) -> list[RunInfo]:
        with self._lock:
            pool = self._runs if thread is None or before else self._threads.get(thread, {})
            infos = [run.info() for run in pool.values()]
        if before is not None:
            infos = infos[: next((place for place, info in enumerate(infos) if info.id == before), 0)]
        found = [
            info
            for info in reversed(infos)
            if agent in (None, info.agent)
            and user in (None, info.user)
            and thread in (None, info.thread)
            and parent in (None, info.parent)
            and status in (None, info.status)
            and (not pending or info.summary.pending)
            and (text is None or text.lower() in info.message.lower() or text == info.id)
            and (since is None or info.updated >= since)
        ]
        return found[:limit]

    async def delete(self, run_id: str) -> None:
        with self._lock:
            if run := self._runs.pop(run_id, None):
                thread = self._threads[run.started.thread]
                del thread[run_id]
                if not thread:
                    del self._threads[run.started.thread]

    async def verify(self, run_id: str) -> str:
        """Frozen events in memory cannot be altered, so the chain is only worked out on request."""
        from searoom.journal.codec import encode, link

        if run_id not in self._runs:
            raise NotFound(f'There is no run "{run_id}" in this store.')
        head = b""
        for event in self._runs[run_id].events:
            head = link(head, run_id, event.seq, event.at, event.kind, encode(event))
        return head.hex()

    async def close(self) -> None:
        if self._db is not None:
            await self._db.close()
            self._db = None
