"""What the runtime asks of a store.

A run has one writer at a time. Each claim raises the run's epoch, and an append with an older one is
refused. Everyone else posts to the run's inbox, and the writer moves that mail into the journal.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from searoom.core.errors import Forbidden
from searoom.core.events import Event, Started, Status
from searoom.core.values import frozen

Row = tuple[Any, ...]
LEASE = 10.0
"""How long a writer that may be alive keeps its runs without a sign of life, in seconds."""


@frozen
class Summary:
    """What lists of runs show. It is derived from the events, as of the run's last change of status."""

    status: Status = "running"
    steps: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    pending: int = 0
    deadline: float | None = None
    """When the next request times out."""


@frozen
class RunInfo:
    """A line in a list of runs. Made by the runtime."""

    id: str
    agent: str
    user: str
    """The user's id."""
    thread: str
    parent: str
    message: str
    """The start of it."""
    created: float
    updated: float
    summary: Summary
    """Internal."""
    seq: int
    """Internal."""
    epoch: int
    """Internal."""
    writer: str
    """Internal. Who holds the run, or nothing."""
    lease: float
    """Internal. When the writer last showed that it was alive."""
    turn: int
    """Internal. Held runs of one thread go in this order."""
    posted: int
    """Internal. How much mail the run has ever been sent."""
    taken: int
    """Internal. How much of that is in the journal."""

    @property
    def status(self) -> Status:
        return self.summary.status


@dataclass(slots=True)
class Claim:
    """A writer's hold on a run. The journal keeps its place in it."""

    run: str
    epoch: int
    turn: int = 0
    taken: int = 0
    key: int = 0
    head: bytes = b""


class Sql(Protocol):
    async def execute(self, statement: str, *params: Any) -> list[Row]:
        """Run one statement, with `?` for each parameter, and return its rows."""


class Transaction(Sql, Protocol):
    async def announce(self, topic: str) -> None:
        """Wake those who watch the topic, once this commits."""


class Watch(Protocol):
    async def wait(self, poll: float) -> None:
        """Return when the topic may have changed: on its announcement, or else after `poll` seconds."""


class Polling:
    async def wait(self, poll: float) -> None:
        await asyncio.sleep(poll)


class Database(Sql, Protocol):
    """The store's other tables: limits, memory, and the like. One set of SQL serves every dialect."""

    @property
    def dialect(self) -> str:
        """`sqlite` or `postgresql`."""

    @property
    def path(self) -> Path | None:
        """Its file, if it is one."""

    def transaction(self, lock: str = "", *, lazy: bool = False) -> AbstractAsyncContextManager[Transaction]:
        """All or nothing, and one at a time among those with this `lock`. Await nothing else inside."""

    def watch(self, topic: str) -> Watch: ...

    async def sync(self) -> None:
        """Return when all that is committed, unless it was `lazy`, is on disk."""

    async def close(self) -> None: ...


class Journal(Protocol):
    @property
    def db(self) -> Database: ...

    @property
    def durable(self) -> bool:
        """Whether it outlives the process, and so whether other processes can write to it."""

    async def create(self, started: Started, writer: str) -> Claim | None:
        """Begin a run, held by `writer`. `None` if the id is taken; `Forbidden` in another's thread."""

    async def claim(self, info: RunInfo, writer: str) -> Claim | None:
        """Take the run, unless it has been claimed since `info` was read."""

    async def append(
        self, claim: Claim, events: Sequence[Event], summary: Summary | None = None, *, release: bool = False
    ) -> int:
        """Add events, note that `claim.taken` of the mail is in, and return how much is still unread.

        With `release`, let go of the run as well; but if there is unread mail, do nothing at all.
        """

    async def drop(self, claim: Claim) -> None:
        """Let go of the run, as it is."""

    async def renew(self, writer: str, runs: Sequence[str]) -> None:
        """Refresh the writer's lease on these runs. One that it failed to drop is left to lapse."""

    async def post(self, info: RunInfo, event: Event) -> bool:
        """Put an event in the inbox, unless the run's mail or status has changed since `info` was read."""

    async def mail(self, run_id: str, after: int) -> list[Event]:
        """The unread mail that follows the first `after` items ever posted."""

    async def unread(self, writer: str) -> list[str]:
        """The runs that `writer` holds and that have mail."""

    async def sync(self) -> None:
        """Return when all that has been posted, and all up to the last intent, is on disk."""

    def watch(self, run_id: str = "") -> Watch:
        """For a run's new events, or with no id, for mail to any run."""

    async def events(self, run_id: str, after: int = 0) -> list[Event]: ...

    async def info(self, run_id: str) -> RunInfo | None: ...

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
        """The newest first. `parent=""` leaves out children, `since` is on `updated`, `before` is a run."""

    async def delete(self, run_id: str) -> None: ...

    async def verify(self, run_id: str) -> str:
        """Check a run's hash chain and return its head, or raise `StoreError` at the first break."""

    async def close(self) -> None: ...


class Vault(Protocol):
    """One user's redacted values. The journal and the model get a placeholder such as `[EMAIL_1]`."""

    async def hide(self, kind: str, value: str) -> str:
        """The placeholder for a value; always the same one."""

    async def secrets(self) -> dict[str, str]:
        """The real value of each placeholder."""


def top_run_id(run_id: str) -> str:
    """A child's id is its parent's, then `~call` and the path of the call that started it."""
    return run_id.partition("~call")[0]


def preview(message: str) -> str:
    return message[:200].replace("\0", " ")


def anothers_thread(thread: str) -> Forbidden:
    return Forbidden(
        f'The thread "{thread}" belongs to another user. Give this conversation its own thread id.'
    )
