"""SQLite as a `Database`.

Statements run on the event loop, where they take microseconds; a hop to a thread would cost more. Only
waiting happens off it: for another process's lock, and for the disk. A commit goes to the write-ahead log
unsynced, which outlives a killed process. `sync` makes it outlive a power cut, and callers share it.
"""

from __future__ import annotations

import asyncio
import os
import random
import sqlite3
import threading
import time
from pathlib import Path
from types import TracebackType
from typing import Any

from searoom.core.errors import StoreError
from searoom.core.offload import in_thread
from searoom.core.store import Polling, Row
from searoom.journal import schema

APPLICATION_ID = 0x53454152
PATIENCE = 30.0
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)


class Sqlite:
    dialect = "sqlite"

    def __init__(self, path: str | None) -> None:
        self.path = Path(path).expanduser().resolve() if path else None
        self.name = f"The store {path or 'in memory'}"
        self._lock = threading.Lock()
        self._next_sync: asyncio.Future[None] | None = None
        self._last_sync: asyncio.Future[None] | None = None
        try:
            if self.path and not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                # Journals hold what users said. SQLite gives its side files the same mode.
                self.path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                self.path or ":memory:", timeout=0, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise StoreError(
                f"{self.name} cannot be opened ({error}). Name a file that you can write."
            ) from error

    @classmethod
    def in_memory(cls) -> Sqlite:
        database = cls(None)
        database._migrate(0)
        return database

    async def open(self) -> Sqlite:
        try:
            version = await self._version(self)
            await self.execute("PRAGMA journal_mode = WAL")
            await self.execute("PRAGMA synchronous = NORMAL")
            await self.execute("PRAGMA secure_delete = ON")
            if version < schema.latest():
                async with self.transaction() as sql:
                    self._migrate(await self._version(sql))
        except BaseException:
            self._connection.close()
            raise
        return self

    async def _version(self, sql: Sqlite | _Transaction) -> int:
        [(version, application, tables)] = await sql.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        )
        if application != APPLICATION_ID and (tables or version):
            raise StoreError(f"{self.name} is some other program's database. Name a file for Searoom alone.")
        schema.check(version, self.name)
        return int(version)

    def _migrate(self, version: int) -> None:
        for statement in schema.statements(version, self.dialect):
            self._run(statement)
        self._run(f"PRAGMA application_id = {APPLICATION_ID}")
        self._run(f"PRAGMA user_version = {schema.latest()}")

    def _run(self, statement: str, params: tuple[Any, ...] = ()) -> list[Row]:
        try:
            return self._connection.execute(statement, params).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _BUSY:
            return _Busy(f"{self.name} stayed locked for {PATIENCE:g} s. End the process that holds it.")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return StoreError(
                f"{self.name} is corrupt, or is not a Searoom store ({error})."
                " Restore it from a backup, or name another file. Nothing was changed."
            )
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return StoreError(f"{self.name} cannot be written ({error}). Free some disk space, then resume.")
        return StoreError(f"{self.name} failed: {error}.")

    async def _acquire(self, statement: str, params: tuple[Any, ...] = ()) -> list[Row]:
        """Run a statement once this connection and the file are free, and keep the connection."""
        deadline, pause = 0.0, 0.0005
        while True:
            busy = None
            if self._lock.acquire(blocking=False):
                try:
                    return self._run(statement, params)
                except BaseException as error:
                    self._lock.release()
                    if not isinstance(error, _Busy):
                        raise
                    busy = error
            deadline = deadline or time.monotonic() + PATIENCE
            if time.monotonic() > deadline:
                raise busy or StoreError(f"{self.name} is held by a transaction that does not end.")
            await asyncio.sleep(pause * (0.5 + random.random()))
            pause = min(pause * 2, 0.02)

    async def execute(self, statement: str, *params: Any) -> list[Row]:
        rows = await self._acquire(statement, params)
        self._lock.release()
        return rows

    def transaction(self, lock: str = "", *, lazy: bool = False) -> _Transaction:
        return _Transaction(self)

    def watch(self, topic: str) -> Polling:
        return Polling()

    async def sync(self) -> None:
        if self.path is None:
            return
        if self._next_sync is None:
            self._next_sync = self._last_sync = asyncio.ensure_future(self._sync_after(self._last_sync))
        await asyncio.shield(self._next_sync)

    async def _sync_after(self, previous: asyncio.Future[None] | None) -> None:
        if previous and not previous.done():
            await asyncio.wait([previous])
        # A sync that has begun may miss a later commit, so later callers gather for the next one.
        self._next_sync = None
        try:
            await in_thread(self._sync_log)
        except OSError as error:
            raise StoreError(
                f"{self.name} cannot be synced to disk ({error}). Fix the disk, then resume."
            ) from error

    def _sync_log(self) -> None:
        # SQLite takes no locks on the log, so closing this descriptor drops none.
        log = os.open(f"{self.path}-wal", os.O_RDWR)
        try:
            getattr(os, "fdatasync", os.fsync)(log)
        finally:
            os.close(log)

    async def close(self) -> None:
        self._connection.close()


class _Busy(StoreError):
    pass


class _Transaction:
    __slots__ = ("_database",)

    def __init__(self, database: Sqlite) -> None:
        self._database = database

    async def __aenter__(self) -> _Transaction:
        await self._database._acquire("BEGIN IMMEDIATE")
        return self

    async def execute(self, statement: str, *params: Any) -> list[Row]:
        return self._database._run(statement, params)

    async def announce(self, topic: str) -> None:
        pass

    async def __aexit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        database = self._database
        try:
            if kind is None:
                database._run("COMMIT")
        finally:
            try:
                if database._connection.in_transaction:
                    database._run("ROLLBACK")
            finally:
                database._lock.release()
