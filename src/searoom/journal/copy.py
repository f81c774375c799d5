"""Copies a whole store into an empty one, of either kind.

The copy is one transaction, and is verified inside it. So the target ends up whole, or as empty as it was.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import cast

from searoom.core.errors import StoreError, UsageError
from searoom.core.store import LEASE, Database, Journal, Row, Sql
from searoom.journal.process import is_dead
from searoom.journal.sql import SqlJournal
from searoom.journal.sqlite import Sqlite

_PAGE = 500
_PARAMETERS = 900
_PATIENT = "SET LOCAL idle_in_transaction_session_timeout = 0"


@dataclass(frozen=True)
class _Table:
    name: str
    columns: list[str]
    keyed: bool
    """Whether it numbers its rows, in `key`."""


@dataclass
class _Tally:
    """How many rows, and a digest of them that does not depend on their order."""

    rows: int = 0
    digest: int = 0

    def add(self, page: list[Row]) -> None:
        self.rows += len(page)
        self.digest += sum(int.from_bytes(hashlib.sha256(ascii(row).encode()).digest()) for row in page)


async def copy_store(source: Journal, target: Journal) -> dict[str, int]:
    """Copy every table, and return how many rows each has."""
    if not (source.durable and target.durable):
        raise UsageError("A store in memory cannot be copied, or copied to. Name a file or a server.")
    tables, old, new = await _tables(), source.db, target.db
    if old.path and old.path == new.path:
        raise UsageError("The source and the target are the same file. Name another target.")
    async with old.transaction() as reading, new.transaction("copy") as writing:
        if old.dialect == "postgresql":
            await reading.execute(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {_PATIENT}")
        if new.dialect == "postgresql":
            await writing.execute(_PATIENT)
        await _check_ready(reading, writing, tables)
        counts = {}
        for table in tables:
            sent, arrived = _Tally(), _Tally()
            async for page in _pages(old, reading, table.name, table.columns):
                sent.add(page)
                await _insert(writing, table, page)
            async for page in _pages(new, writing, table.name, table.columns):
                arrived.add(page)
            if arrived != sent:
                raise StoreError(
                    f'The copy of the table "{table.name}" differs from its source ({arrived.rows:,} rows'
                    f" against {sent.rows:,}). Nothing was copied. Check the source with `searoom verify`."
                )
            if table.keyed and (last := await _last_key(old, reading, table.name)):
                await _continue_keys(new, writing, table.name, last)
            counts[table.name] = sent.rows
        # Verifying only reads, so the open transaction can stand in for the database.
        copied = SqlJournal(cast(Database, writing))
        async for page in _pages(new, writing, "runs", ["id"]):
            for (run_id,) in page:
                try:
                    await copied.verify(run_id)
                except StoreError as error:
                    raise StoreError(f"Nothing was copied. {error}") from None
    await new.sync()
    return counts


async def _tables() -> list[_Table]:
    """Those that the migrations make. Indexes that one kind of store adds are built again on first use."""
    blank = Sqlite.in_memory()
    try:
        return [
            _Table(
                name,
                [column for (column,) in await blank.execute("SELECT name FROM pragma_table_info(?)", name)],
                "AUTOINCREMENT" in definition,
            )
            for name, definition in await blank.execute(
                "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
            )
        ]
    finally:
        await blank.close()


async def _check_ready(reading: Sql, writing: Sql, tables: list[_Table]) -> None:
    for table in tables:
        if await writing.execute(f"SELECT 1 FROM {table.name} LIMIT 1"):
            raise UsageError(
                f'The target is not empty: its table "{table.name}" has rows. Nothing was copied.'
                " Name a new file, or an empty database."
            )
    held = "SELECT id, writer FROM runs WHERE writer <> '' AND lease > ?"
    for run_id, writer in await reading.execute(held, time.time() - LEASE):
        if not is_dead(writer):
            raise UsageError(
                f'The run "{run_id}" is under way in the source, and would go on in both stores.'
                f" Stop what uses the source, wait {LEASE:g} s, and copy again."
            )


async def _pages(db: Database, sql: Sql, table: str, columns: list[str]) -> AsyncIterator[list[Row]]:
    names = _names(columns)
    if db.dialect == "postgresql":
        await sql.execute(f"DECLARE pages CURSOR FOR SELECT {names} FROM {table}")
        while rows := await sql.execute(f"FETCH {_PAGE} FROM pages"):
            yield rows
        await sql.execute("CLOSE pages")
        return
    statement, last = f"SELECT rowid, {names} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?", -(2**63)
    while rows := await sql.execute(statement, last, _PAGE):
        last = rows[-1][0]
        yield [row[1:] for row in rows]


async def _insert(sql: Sql, table: _Table, rows: list[Row]) -> None:
    marks, size = f"({', '.join('?' * len(table.columns))})", _PARAMETERS // len(table.columns)
    for start in range(0, len(rows), size):
        batch = rows[start : start + size]
        await sql.execute(
            f"INSERT INTO {table.name} ({_names(table.columns)}) VALUES {', '.join([marks] * len(batch))}",
            *(value for row in batch for value in row),
        )


async def _last_key(db: Database, sql: Sql, table: str) -> int | None:
    """The last that was ever given out. Its row may be gone, while others still refer to it."""
    rows = await sql.execute(
        "SELECT pg_sequence_last_value(pg_get_serial_sequence(?, 'key'))"
        if db.dialect == "postgresql"
        else "SELECT seq FROM sqlite_sequence WHERE name = ?",
        table,
    )
    return rows[0][0] if rows else None


async def _continue_keys(db: Database, sql: Sql, table: str, last: int) -> None:
    if db.dialect == "postgresql":
        await sql.execute("SELECT setval(pg_get_serial_sequence(?, 'key'), ?)", table, last)
    else:
        await sql.execute("DELETE FROM sqlite_sequence WHERE name = ?", table)
        await sql.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", table, last)


def _names(columns: list[str]) -> str:
    return ", ".join(f'"{each}"' for each in columns)
