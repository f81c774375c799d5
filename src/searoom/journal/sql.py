"""A journal in SQL tables, for any `Database`."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

from searoom.core.errors import Fenced, NotFound, StoreError, StoreUnavailable
from searoom.core.events import Attempted, Event, Started, Status, Stopped
from searoom.core.store import Claim, Database, Row, RunInfo, Sql, Summary, Watch, anothers_thread, preview
from searoom.journal.codec import decode, encode, link

_INFO = """SELECT id, agent, user_id, thread, parent, message, created, updated, status,
    steps, tokens, cost, pending, deadline, seq, epoch, writer, lease, turn, posted, taken FROM runs"""
_NEXT_TURN = "(SELECT 1 + coalesce(max(turn), 0) FROM runs WHERE thread = ?)"
_ROWS_AT_ONCE = 100
OUTAGE = 60.0
"""How long an append waits for a server to come back, in seconds, so that a result in hand is not lost."""
log = logging.getLogger("searoom")


class SqlJournal:
    durable = True

    def __init__(self, db: Database) -> None:
        self.db = db

    async def create(self, started: Started, writer: str) -> Claim | None:
        body = encode(started)
        head = link(b"", started.run_id, 1, started.at, started.kind, body)
        async with self.db.transaction(f"thread {started.thread}") as sql:
            owner = await sql.execute("SELECT user_id FROM runs WHERE thread = ? LIMIT 1", started.thread)
            made = await sql.execute(
                "INSERT INTO runs (id, agent, user_id, thread, parent, message, created, updated, seq, head,"
                f" writer, lease, turn) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?, {_NEXT_TURN})"
                " ON CONFLICT (id) DO NOTHING RETURNING key, turn",
                *(started.run_id, started.agent, started.user.id, started.thread, started.parent),
                *(
                    preview(started.message),
                    started.at,
                    started.at,
                    head,
                    writer,
                    time.time(),
                    started.thread,
                ),
            )
            if not made:
                return None
            if owner and owner[0][0] != started.user.id:
                raise anothers_thread(started.thread)
            [(key, turn)] = made
            await _insert(sql, [key, 1, started.at, started.kind, body, head])
        return Claim(started.run_id, 1, turn, 0, key, head)

    async def claim(self, info: RunInfo, writer: str) -> Claim | None:
        async with self.db.transaction(f"thread {info.thread}") as sql:
            rows = await sql.execute(
                f"UPDATE runs SET epoch = epoch + 1, writer = ?, lease = ?, turn = {_NEXT_TURN}"
                " WHERE id = ? AND epoch = ? RETURNING epoch, turn, taken, key, head",
                *(writer, time.time(), info.thread, info.id, info.epoch),
            )
        return Claim(info.id, *rows[0]) if rows else None

    async def append(
        self, claim: Claim, events: Sequence[Event], summary: Summary | None = None, *, release: bool = False
    ) -> int:
        head, values = claim.head, list[Any]()
        for event in events:
            kind, body = event.kind, encode(event)
            head = link(head, claim.run, event.seq, event.at, kind, body)
            values += (claim.key, event.seq, event.at, kind, body, head)
        columns, params = "taken = ?", list[Any]((claim.taken,))
        if events:
            columns += ", seq = ?, head = ?, updated = ?"
            params += (events[-1].seq, head, events[-1].at)
        if summary:
            columns += ", status = ?, steps = ?, tokens = ?, cost = ?, pending = ?, deadline = ?"
            params += (summary.status, summary.steps, summary.tokens, summary.cost)
            params += (summary.pending, summary.deadline)
        condition = "key = ? AND epoch = ?"
        params += (claim.key, claim.epoch)
        # A server that crashed may have lost lazy appends, and what follows them must not go in.
        condition += " AND seq >= ?" if events else " AND head = ?"
        params.append(events[0].seq - 1 if events else claim.head)
        if release:
            columns, condition = columns + ", writer = ''", condition + " AND posted = ?"
            params.append(claim.taken)
        lazy = not release and not any(type(event) is Attempted for event in events)
        deadline = time.monotonic() + OUTAGE
        while True:
            try:
                async with self.db.transaction(lazy=lazy) as sql:
                    rows = await sql.execute(
                        f"UPDATE runs SET {columns} WHERE {condition} RETURNING posted", *params
                    )
                    if not rows:
                        return await self._refusal(sql, claim, release)
                    await _insert(sql, values)
                    if claim.taken:
                        await sql.execute(
                            "DELETE FROM inbox WHERE run_id = ? AND number <= ?", claim.run, claim.taken
                        )
                    if release or (lazy and events):
                        await sql.announce(claim.run)
            except StoreUnavailable as error:
                if time.monotonic() > deadline:
                    raise
                log.warning("Run %s waits for its store. %s", claim.run, error)
                await asyncio.sleep(0.5)
            else:
                claim.head = head
                return int(rows[0][0]) - claim.taken

    async def _refusal(self, sql: Sql, claim: Claim, release: bool) -> int:
        rows = await sql.execute(
            "SELECT posted FROM runs WHERE key = ? AND epoch = ?", claim.key, claim.epoch
        )
        if not (rows and release and rows[0][0] > claim.taken):
            raise Fenced(f'Run "{claim.run}" was taken over or deleted, so this process has let go of it.')
        return int(rows[0][0]) - claim.taken

    async def drop(self, claim: Claim) -> None:
        await self.db.execute(
            "UPDATE runs SET writer = '' WHERE key = ? AND epoch = ?", claim.key, claim.epoch
        )

    async def renew(self, writer: str, runs: Sequence[str]) -> None:
        for start in range(0, len(runs), 500):
            batch = runs[start : start + 500]
            statement = (
                f"UPDATE runs SET lease = ? WHERE writer = ? AND id IN ({', '.join('?' * len(batch))})"
            )
            await self.db.execute(statement, time.time(), writer, *batch)

    async def post(self, info: RunInfo, event: Event) -> bool:
        async with self.db.transaction() as sql:
            rows = await sql.execute(
                "UPDATE runs SET posted = posted + 1 WHERE id = ? AND posted = ? AND status = ?"
                " RETURNING posted",
                *(info.id, info.posted, info.status),
            )
            if rows:
                row = (info.id, rows[0][0], event.at, event.kind, encode(event))
                await sql.execute("INSERT INTO inbox VALUES (?, ?, ?, ?, ?)", *row)
                await sql.announce("")
        return bool(rows)

    async def mail(self, run_id: str, after: int) -> list[Event]:
        rows = await self.db.execute(
            "SELECT kind, body, at FROM inbox WHERE run_id = ? AND number > ? ORDER BY number", run_id, after
        )
        return [decode(kind, body, run_id, 0, at) for kind, body, at in rows]

    async def unread(self, writer: str) -> list[str]:
        rows = await self.db.execute(
            "SELECT id FROM runs WHERE writer = ? AND writer <> '' AND posted > taken", writer
        )
        return [run_id for (run_id,) in rows]

    async def sync(self) -> None:
        await self.db.sync()

    def watch(self, run_id: str = "") -> Watch:
        return self.db.watch(run_id)

    async def events(self, run_id: str, after: int = 0) -> list[Event]:
        """Checks the chain as it reads, so that no run goes on from an altered approval."""
        rows = await self.db.execute(
            "SELECT runs.seq, runs.head, events.seq, at, kind, body, hash FROM runs"
            " LEFT JOIN events ON events.run = runs.key AND events.seq >= ? WHERE id = ? ORDER BY events.seq",
            *(after, run_id),
        )
        return list(_checked(run_id, rows, after)) if rows and after < rows[0][0] else []

    async def info(self, run_id: str) -> RunInfo | None:
        rows = await self.db.execute(f"{_INFO} WHERE id = ?", run_id)
        return _info(rows[0]) if rows else None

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
        filters: dict[str, Any] = {
            "agent = ?": agent,
            "user_id = ?": user,
            "thread = ?": thread,
            "parent = ?": parent,
            "status = ?": status,
            "pending > ? AND status IN ('running', 'waiting', 'failed')": 0 if pending else None,
            "updated >= ?": since,
            "key < (SELECT key FROM runs WHERE id = ?)": before,
        }
        conditions = [condition for condition, value in filters.items() if value is not None]
        params = [value for value in filters.values() if value is not None]
        if text is not None:
            conditions.append("(lower(message) LIKE lower(?) ESCAPE '!' OR id = ?)")
            params += ("%" + "".join("!" + each if each in "!%_" else each for each in text) + "%", text)
        statement = f"{_INFO} WHERE {' AND '.join(conditions) or 'TRUE'} ORDER BY key DESC LIMIT ?"
        return [
            _info(row) for row in await self.db.execute(statement, *params, 2**62 if limit is None else limit)
        ]

    async def delete(self, run_id: str) -> None:
        async with self.db.transaction() as sql:
            for (key,) in await sql.execute("DELETE FROM runs WHERE id = ? RETURNING key", run_id):
                await sql.execute("DELETE FROM events WHERE run = ?", key)
            await sql.execute("DELETE FROM inbox WHERE run_id = ?", run_id)

    async def verify(self, run_id: str) -> str:
        info = await self.info(run_id)
        if info is None:
            raise NotFound(f'There is no run "{run_id}" in this store.')
        events = (await self.events(run_id))[: info.seq]
        first = events[0] if events else None
        stops = [event.status for event in events if isinstance(event, Stopped)]
        if not isinstance(first, Started) or (
            (first.agent, first.user.id, first.thread, first.parent, preview(first.message))
            != (info.agent, info.user, info.thread, info.parent, info.message)
            or info.status not in ("running", *stops[-1:])
        ):
            raise _broken(run_id, "its row in the list of runs does not match its events")
        [(head,)] = await self.db.execute("SELECT head FROM runs WHERE id = ?", run_id)
        return bytes(head).hex()

    async def close(self) -> None:
        await self.db.close()


async def _insert(sql: Sql, values: list[Any]) -> None:
    """A row that is there already comes from an append whose answer was lost, and is the same."""
    for start in range(0, len(values), 6 * _ROWS_AT_ONCE):
        batch = values[start : start + 6 * _ROWS_AT_ONCE]
        marks = ", ".join(["(?, ?, ?, ?, ?, ?)"] * (len(batch) // 6))
        await sql.execute(f"INSERT INTO events VALUES {marks} ON CONFLICT DO NOTHING", *batch)


def _info(row: Row) -> RunInfo:
    values: list[Any] = [*row[:8], Summary(*row[8:14]), *row[14:]]
    return RunInfo(*values)


def _checked(run_id: str, rows: list[Row], after: int) -> Iterator[Event]:
    head, expected = b"", max(after, 1)
    for _, _, seq, at, kind, body, stored in rows:
        if seq != expected:
            break
        if seq != after:
            if link(head, run_id, seq, at, kind, body) != stored:
                raise _broken(run_id, f"event {seq} was altered")
            try:
                event = decode(kind, body, run_id, seq, at)
            except (KeyError, TypeError, ValueError) as error:
                raise StoreError(
                    f'Run "{run_id}", event {seq} ({kind}) is from a newer Searoom ({error!r}). Upgrade.'
                ) from error
            yield event
        head, expected = stored, seq + 1
    if expected <= rows[0][0]:
        raise _broken(run_id, f"event {expected} was removed")
    if head != rows[0][1]:
        raise _broken(run_id, "its last event is not the one that was recorded")


def _broken(run_id: str, how: str) -> StoreError:
    return StoreError(f'The journal of run "{run_id}" is broken: {how}. Restore the store from a backup.')
