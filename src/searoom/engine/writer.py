"""The one writer of a run: it records events, folds them, flushes them, and reads the run's mail.

An event is folded when it is recorded, and is in the journal after the next flush. Nobody outside hears
of it before that. After a failed flush the state is ahead of the journal, so every later flush fails too.
"""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from searoom.core.errors import StoreError
from searoom.core.events import Event, Requested, Resolved, Returned, Status, Stopped, stamp
from searoom.core.people import Matter, Resolution
from searoom.core.state import State
from searoom.core.store import Claim, Summary, top_run_id
from searoom.journal import limits

if TYPE_CHECKING:
    from searoom.engine.host import Host


class Writer:
    def __init__(self, host: Host, claim: Claim, state: State) -> None:
        self.host, self.claim, self.state = host, claim, state
        self.id, self.journal = state.id, host.journal
        self.top_id = top_run_id(state.id)
        self.unread = 0
        self.listed_as: tuple[Status, int] | None = None
        self._buffer: list[Event] = []
        self._flushing = asyncio.Lock()
        self._broken: StoreError | None = None

    def record(self, event: Event) -> None:
        state = self.state
        stamp(event, self.id, state.seq + 1, max(time.time(), state.at))
        state.apply(event)
        self._buffer.append(event)

    async def flush(self, *, always: bool = False) -> None:
        """With `always`, also when there is nothing to write: to learn of mail, or of a takeover."""
        if self._buffer or always:
            state = self.state
            standing = state.status, len(state.docket.matters) + self.claim.taken
            await self._append([], None if standing == self.listed_as else self._summary(state.status))
            self.listed_as = standing

    async def release(self, stop: Stopped | None = None) -> bool:
        """Let go of the run. If mail has come, record nothing and return False."""
        await self.flush()
        if stop:
            stamp(stop, self.id, self.state.seq + 1, max(time.time(), self.state.at))
        await self._append([stop] if stop else [], self._summary((stop or self.state).status), release=True)
        return not self.unread

    async def _append(self, last: list[Event], summary: Summary | None, release: bool = False) -> None:
        async with self._flushing:
            if self._broken:
                raise self._broken
            events = self._buffer + last
            try:
                self.unread = await self.journal.append(self.claim, events, summary, release=release)
            except StoreError as error:
                self._broken = error
                raise
            if release and self.unread:
                return
            del self._buffer[: len(events)]
        for event in last:
            self.state.apply(event)
        self.published(events)

    def published(self, events: list[Event]) -> None:
        if self.host.watchers:
            self.host.publish(self.top_id, events)
        if self.host.notify:
            for event in events:
                if matter := self._needs_attention(event):
                    self.host.announce(matter.request)

    def _needs_attention(self, event: Event) -> Matter | None:
        if isinstance(event, Requested):
            return self.state.docket.open.get(event.request.id)
        if isinstance(event, Resolved) and event.resolution.action == "expire":
            return self.state.docket.open.get(event.request_id)
        return None

    def _summary(self, status: Status) -> Summary:
        usage, docket = self.state.usage, self.state.docket
        tokens = usage.input_tokens + usage.output_tokens
        return Summary(status, usage.steps, tokens, usage.cost, len(docket.open), docket.deadline())

    def is_up_to_date(self) -> bool:
        return not (self._buffer or self.unread or self.state.docket.open)

    async def read_mail(self) -> None:
        """Take in what people have sent, and then time out the requests that are still open and overdue."""
        await self.flush(always=bool(self.state.docket.open))
        while self.unread:
            async with self._flushing:
                for event in await self.journal.mail(self.id, self.claim.taken):
                    self.record(event)
                    self.claim.taken += 1
            await self.flush(always=True)
        while self.state.docket.open and (expiry := overdue(self.state)):
            self.record(expiry)
            self.listed_as = None
            await self.flush()

    def withdraw(self, about: str = "") -> None:
        """Close the open requests, or those about one call or child run and what is below it."""
        for request_id, matter in list(self.state.docket.open.items()):
            subject = matter.request.subject
            if not about or (subject.startswith(about) and not subject[len(about) :][:1].isdigit()):
                self.record(Resolved(request_id, Resolution("withdraw")))
                self.listed_as = None

    async def abandon(self, why: str, under: str = "") -> None:
        """Give a result to each open call, or to those below the path `under`, and end their child runs."""
        for record in reversed(list(self.state.calls.values())):
            if record.returned or not record.path.startswith(under):
                continue
            usage = await self.host.end_child(record.child, why) if record.child else None
            outcome = "It may or may not have happened." if record.attempt else "It did not finish."
            happened = None if record.attempt else False
            self.record(
                Returned(record.path, record.tool, f"{why} {outcome}", "cancelled", happened, usage=usage)
            )
            if record.child and (top := self.host.active.get(self.top_id)):
                top.withdraw(record.child)
            if not record.attempt and not record.child:
                await limits.release(self.journal.db, self.state.call_key(record.path))

    async def end_cancelled(self, why: str = "The run was cancelled.") -> Stopped:
        self.withdraw()
        await self.abandon(why)
        word = self.state.cancelled
        return Stopped("cancelled", error=word.reason or None if word else why)


def overdue(state: State) -> Resolved | None:
    now = time.time()
    for request_id, matter in state.docket.open.items():
        if matter.request.deadline is not None and matter.request.deadline <= now:
            return Resolved(request_id, Resolution("expire", text=matter.timers()[0][1].rule))
    return None
