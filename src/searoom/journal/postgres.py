"""PostgreSQL as a `Database`: a pool of connections, and one more that listens for notifications.

A commit waits for the disk unless it is `lazy`. So a crash of the server can lose a run's latest steps,
but never an intent or a person's decision, and the run's writer notices at its next append.
"""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool

from searoom.core.errors import StoreError, StoreUnavailable, UsageError
from searoom.core.secrets import scrub
from searoom.core.store import Row
from searoom.core.values import digest
from searoom.journal import schema

PATIENCE = 30.0
CONNECTIONS = 10
_CHANNEL = "searoom"
_Connection = psycopg.AsyncConnection[Row]


class Postgres:
    dialect = "postgresql"
    path = None

    def __init__(self, url: str) -> None:
        try:
            parts = conninfo_to_dict(url)
        except psycopg.Error:
            raise UsageError(
                "The store's URL is malformed. Write postgresql://user:password@host/database."
            ) from None
        self._url, self._password = url, str(parts.get("password") or "")
        self.name = f"The store at {parts.get('host', 'localhost')}/{parts.get('dbname', '')}"
        self._settings: dict[str, Any] = {
            "autocommit": True,
            "connect_timeout": parts.get("connect_timeout", 10),
        }
        self._pool: AsyncConnectionPool[_Connection] = AsyncConnectionPool(
            url,
            kwargs=self._settings,
            min_size=1,
            max_size=CONNECTIONS,
            timeout=PATIENCE,
            reconnect_timeout=2,
            open=False,
        )
        self._watches: dict[str, WeakSet[_Watch]] = {}
        self._listener: asyncio.Task[None] | None = None

    async def open(self) -> Postgres:
        try:
            # One plain connection first: a pool would hide a wrong password behind a long wait.
            async with await psycopg.AsyncConnection.connect(self._url, **self._settings) as connection:
                if await self._version(connection) < schema.latest():
                    await self._migrate(connection)
        except psycopg.Error as error:
            raise self._failure(error) from None
        await self._pool.open()
        return self

    async def _version(self, connection: _Connection) -> int:
        session = _Session(connection)
        found = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?"
        if not await session.execute(found, "searoom_format"):
            return 0
        [(version,)] = await session.execute("SELECT version FROM searoom_format")
        schema.check(version, self.name)
        return int(version)

    async def _migrate(self, connection: _Connection) -> None:
        """Under a lock and in one transaction, so that processes that start together migrate once."""
        async with connection.transaction():
            await connection.execute(_locking("migrations").encode())
            version = await self._version(connection)
            if not version:
                await connection.execute("CREATE TABLE searoom_format AS SELECT 0 AS version")
            for statement in schema.statements(version, self.dialect):
                await connection.execute(statement.encode())
            await connection.execute("UPDATE searoom_format SET version = %s", [schema.latest()])

    def _failure(self, error: psycopg.Error) -> StoreError:
        cause = scrub(" ".join(str(error).split()), self._password)
        if isinstance(error, psycopg.errors.DuplicateTable):
            return StoreError(
                f"{self.name} holds another program's tables ({cause}). Give Searoom its own database."
            )
        if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08")[:2] in ("08", "57"):
            return StoreUnavailable(f"{self.name} cannot be reached ({cause}). Check the server and the URL.")
        return StoreError(f"{self.name} failed: {cause}")

    @asynccontextmanager
    async def _session(
        self, opening: str, params: tuple[Any, ...]
    ) -> AsyncIterator[tuple[_Session, list[Row]]]:
        """A connection on which `opening`, which changes nothing, has run. A restart leaves dead ones."""
        deadline = time.monotonic() + PATIENCE
        try:
            while True:
                async with self._pool.connection() as connection:
                    session = _Session(connection)
                    try:
                        rows = await session.execute(opening, *params)
                    except psycopg.OperationalError:
                        if connection.broken and time.monotonic() < deadline:
                            continue
                        raise
                    yield session, rows
                    return
        except psycopg.Error as error:
            raise self._failure(error) from None

    async def execute(self, statement: str, *params: Any) -> list[Row]:
        if not statement.lstrip().startswith("SELECT"):
            async with self.transaction() as sql:
                return await sql.execute(statement, *params)
        async with self._session(statement, params) as (_, rows):
            return rows

    @asynccontextmanager
    async def transaction(self, lock: str = "", *, lazy: bool = False) -> AsyncIterator[_Session]:
        # The pool commits when the block ends, or rolls back if it raises.
        opening = (
            "BEGIN"
            + ("; SET LOCAL synchronous_commit = off" if lazy else "")
            + (f"; {_locking(lock)}" if lock else "")
        )
        async with self._session(opening, ()) as (session, _):
            yield session

    async def sync(self) -> None:
        pass

    def watch(self, topic: str) -> _Watch:
        if self._listener is None:
            self._listener = asyncio.ensure_future(self._listen())
        self._watches = {key: each for key, each in self._watches.items() if each}
        watch = _Watch()
        self._watches.setdefault(digest(topic), WeakSet()).add(watch)
        return watch

    async def _listen(self) -> None:
        while True:
            with suppress(psycopg.Error):
                async with await psycopg.AsyncConnection.connect(self._url, **self._settings) as connection:
                    await connection.execute(b"LISTEN " + _CHANNEL.encode())
                    for watches in self._watches.values():
                        for watch in watches:
                            watch.changed.set()
                    async for notice in connection.notifies():
                        for watch in self._watches.get(notice.payload, ()):
                            watch.changed.set()
            await asyncio.sleep(1)

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])
        await self._pool.close()


class _Session:
    def __init__(self, connection: _Connection) -> None:
        self._connection = connection

    async def execute(self, statement: str, *params: Any) -> list[Row]:
        cursor = await self._connection.execute(
            _marked(statement) if params else statement.encode(), params or None
        )
        return await cursor.fetchall() if cursor.description else []

    async def announce(self, topic: str) -> None:
        await self.execute("SELECT pg_notify(?, ?)", _CHANNEL, digest(topic))


class _Watch:
    def __init__(self) -> None:
        self.changed = asyncio.Event()

    async def wait(self, poll: float) -> None:
        """A writer that dies announces nothing, so look again now and then all the same."""
        with suppress(TimeoutError):
            async with asyncio.timeout(max(poll, 1.0)):
                await self.changed.wait()
        self.changed.clear()


def _locking(lock: str) -> str:
    return f"SELECT pg_advisory_xact_lock({int(digest(lock, 15), 16)})"


@lru_cache(maxsize=512)
def _marked(statement: str) -> bytes:
    return re.sub(
        r"'[^']*'|\?", lambda found: "%s" if found[0] == "?" else found[0], statement.replace("%", "%%")
    ).encode()
