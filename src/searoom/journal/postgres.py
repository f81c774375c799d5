"""PostgreSQL as a `Database`: a pool of connections, and one more that listens for notifications.

A commit waits for the disk unless it is `lazy`. So a crash of the server can lose a run's latest steps,
but never an intent or a person's decision, and the run's writer notices at its next append.
"""

from __future__ import annotations

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import lru_cache
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from searoom.core.errors import StoreError, StoreUnavailable, UsageError
from searoom.core.secrets import scrub
from searoom.core.store import Row
from searoom.core.values import digest
from searoom.journal import schema

PATIENCE = 30.0
CONNECTIONS = 10
IDLE_SECONDS = 8
"""The server ends a transaction that is silent for this long, so that a frozen process keeps no locks."""
_CHANNEL = "searoom"
# Without these, a server that vanishes with its machine is not missed for two hours.
_NETWORK = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
_REFUSED = re.compile(r"authentication failed|no password supplied|pg_hba\.conf|does not exist|not permitted")
log = logging.getLogger("searoom")
_Connection = psycopg.AsyncConnection[Row]


class Postgres:
    dialect = "postgresql"
    path = None

    def __init__(self, url: str) -> None:
        size = re.search(r"(?<=[?&])pool_size=([^&]*)&?", url)
        if size and not re.fullmatch(r"[1-9][0-9]{0,3}", size[1]):
            raise UsageError("The pool_size in the store's URL must be a whole number from 1 to 9999.")
        url = url.replace(size[0], "").rstrip("?&") if size else url
        try:
            parts = conninfo_to_dict(url)
        except psycopg.Error:
            parts = None
        # An unescaped "@" or "/" makes a part of the password pass for the host, which errors name.
        if parts is None or any("@" in str(parts.get(each)) for each in ("host", "port", "dbname")):
            raise UsageError(
                "The store's URL is malformed. Write postgresql://user:password@host/database,"
                ' with "@", "/" and "%" in the password as %40, %2F and %25.'
            )
        self._url, self._password = url, str(parts.get("password") or "")
        self.name = f"The store at {parts.get('host', 'localhost')}/{parts.get('dbname', '')}"
        self._settings: dict[str, Any] = {key: parts.get(key, value) for key, value in _NETWORK.items()}
        self._settings["autocommit"] = True
        self._pool: AsyncConnectionPool[_Connection] = AsyncConnectionPool(
            url,
            kwargs=self._settings,
            min_size=1,
            max_size=int(size[1]) if size else CONNECTIONS,
            reconnect_timeout=1,
            reconnect_failed=self._report_outage,
            open=False,
        )
        self._turns = asyncio.Semaphore(self._pool.max_size)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._down = False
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
            await connection.execute(f"{_impatience()}; {_locking('migrations')}".encode())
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
        if error.sqlstate is None and _REFUSED.search(cause):
            return StoreError(
                f"{self.name} refused the connection ({cause}). Check the URL's user, password and database."
            )
        if _may_pass(error):
            return StoreUnavailable(f"{self.name} cannot be reached ({cause}). Check the server and the URL.")
        return StoreError(f"{self.name} failed: {cause}")

    def _report_outage(self, pool: object) -> None:
        if not self._down:
            log.warning("%s cannot be reached. Waiting for it.", self.name)
        self._down = True

    @asynccontextmanager
    async def _session(
        self, opening: str, params: tuple[Any, ...], lock: str = ""
    ) -> AsyncIterator[tuple[_Session, list[Row]]]:
        """A connection on which `opening`, which changes nothing, has run. A restart leaves dead ones."""
        deadline = time.monotonic() + PATIENCE
        try:
            async with AsyncExitStack() as held:
                await self._take_turn(held, lock)
                while True:
                    session = None
                    try:
                        async with self._pool.connection(timeout=1) as connection:
                            rows = await _Session(connection).execute(opening, *params)
                            session, self._down = _Session(connection), False
                            yield session, rows
                            return
                    except psycopg.Error as error:
                        # The pool reconnects only when it is asked anew, so it is asked each second.
                        unused = session is None and (isinstance(error, PoolTimeout) or connection.closed)
                        if not unused or time.monotonic() > deadline:
                            raise
        except psycopg.Error as error:
            raise self._failure(error) from None

    async def _take_turn(self, held: AsyncExitStack, lock: str) -> None:
        """Those who want one lock queue here, where they take up no connection."""
        try:
            async with asyncio.timeout(PATIENCE):
                if lock:
                    await held.enter_async_context(self._locks.setdefault(lock, asyncio.Lock()))
                await held.enter_async_context(self._turns)
        except TimeoutError:
            if self._down:
                raise PoolTimeout(f"no connection for {PATIENCE:g} s") from None
            raise StoreUnavailable(
                f"{self.name} is too busy: its {self._pool.max_size} connections, or a lock, stayed taken for"
                f" {PATIENCE:g} s. Run less at once, or raise ?pool_size= in its URL."
            ) from None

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
            f"BEGIN; {_impatience()}"
            + ("; SET LOCAL synchronous_commit = off" if lazy else "")
            + (f"; {_locking(lock)}" if lock else "")
        )
        async with self._session(opening, (), lock) as (session, _):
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


def _may_pass(error: psycopg.Error) -> bool:
    """A lost connection, a server that is stopping or full, a deadlock, or a transaction that stood idle."""
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(("08", "57", "53300", "40P01", "25P03"))


def _impatience() -> str:
    return f"SET LOCAL idle_in_transaction_session_timeout = '{IDLE_SECONDS}s'"


def _locking(lock: str) -> str:
    return f"SELECT pg_advisory_xact_lock({int(digest(lock, 15), 16)})"


@lru_cache(maxsize=512)
def _marked(statement: str) -> bytes:
    return re.sub(
        r"'[^']*'|\?", lambda found: "%s" if found[0] == "?" else found[0], statement.replace("%", "%%")
    ).encode()
