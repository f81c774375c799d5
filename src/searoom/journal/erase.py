"""Erases a user, or all that is older than a retention period. Limits keep their totals, which name nobody.

A table joins by being listed in `BY_USER` or `BY_RUN`. An erasure that is cut short can be run again.
"""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections import Counter
from collections.abc import Sequence

from searoom.core.durations import Duration, duration
from searoom.core.errors import StoreError, UsageError
from searoom.core.people import User
from searoom.core.store import Database, Journal, RunInfo, Sql
from searoom.core.values import canonical, digest
from searoom.journal.process import has_live_writer

BY_USER = (
    "results",
    "vault",
    "memories",
    "memory_backlog",
    "playbook_runs",
    "playbook_sources",
    "tokens",
    "chats",
)
"""Tables with a `user_id`."""
BY_RUN = ("results", "playbook_runs", "chats")
"""Tables with a `run_id`, whose rows go when the run does."""
PATIENCE = 10.0


async def delete_run(journal: Journal, run_id: str) -> None:
    await _close_turn(journal.db, run_id)
    for table in BY_RUN:
        await journal.db.execute(f"DELETE FROM {table} WHERE run_id = ?", run_id)
    await journal.delete(run_id)


async def _close_turn(db: Database, run_id: str) -> None:
    """An objective would take an unfinished run that is gone for one that it has yet to start."""
    await db.execute(
        "UPDATE objective_runs SET data = 'null', seen = ?, ended = coalesce(ended, ?),"
        " status = CASE WHEN status IN ('running', 'waiting') THEN 'cancelled' ELSE status END"
        " WHERE run_id = ?",
        *(2**53, time.time(), run_id),
    )


async def delete_memories(sql: Sql, condition: str, *params: object) -> int:
    await sql.execute(
        f"DELETE FROM memory_vectors WHERE memory IN (SELECT key FROM memories WHERE {condition})", *params
    )
    return len(await sql.execute(f"DELETE FROM memories WHERE {condition} RETURNING 1", *params))


async def forget(journal: Journal, user: User | str) -> dict[str, int]:
    name = (User(user) if isinstance(user, str) else user).id
    runs = await journal.runs(user=name)
    if busy := next(filter(has_live_writer, runs), None):
        raise UsageError(f'The run "{busy.id}" of {name} is under way. Cancel it first. Nothing was erased.')
    counts = {"runs": len(runs)}
    objectives = await _objectives_of(journal.db, name)
    # The runs go first, so that none can be resumed and write more.
    for info in runs:
        await _close_turn(journal.db, info.id)
        await journal.delete(info.id)
    for objective, acts_for_them in objectives.items():
        await _reset_objective(journal.db, objective, events=acts_for_them)
    counts["objectives"] = len(objectives)
    async with journal.db.transaction() as sql:
        [(stored,)] = await sql.execute("SELECT count(*) FROM results WHERE user_id = ? AND part = 0", name)
        counts |= {"results": stored, "memories": await delete_memories(sql, "user_id = ?", name)}
        counts["learned"] = await _unlearn(sql, name)
        for table in BY_USER:
            rows = await sql.execute(f"DELETE FROM {table} WHERE user_id = ? RETURNING 1", name)
            counts.setdefault(table, len(rows))
        await sql.execute(
            "INSERT INTO tombstones VALUES (?, ?, ?)", _subject(name), time.time(), canonical(counts)
        )
    await scrub(journal.db, rewrite=True)
    return counts


async def _objectives_of(db: Database, user: str) -> dict[str, bool]:
    """Those that have acted for the user, and whether each still does."""
    past = await db.execute(
        "SELECT DISTINCT objective FROM objective_runs JOIN runs ON id = run_id WHERE user_id = ?", user
    )
    stored = await db.execute("SELECT name, definition FROM objectives")
    now = {name: True for name, definition in stored if json.loads(definition).get("user") == user}
    return {name: False for (name,) in past} | now


async def _reset_objective(db: Database, name: str, *, events: bool) -> None:
    """Its state goes back to the first. What it has spent stays, and so do the ids that show a repeat."""
    async with db.transaction(f"objective {name}") as sql:
        [row] = await sql.execute("SELECT definition, head FROM objectives WHERE name = ?", name)
        definition, head = map(json.loads, row)
        reason = "A user that it acted for was erased."
        head |= {"state": definition.get("initial", {}), "untrusted": False, "reason": reason}
        await sql.execute("UPDATE objectives SET head = ? WHERE name = ?", canonical(head), name)
        await sql.execute("DELETE FROM objective_log WHERE objective = ? AND kind = 'phase'", name)
        if events:
            await sql.execute(
                "UPDATE objective_runs SET status = 'dropped', data = 'null'"
                " WHERE objective = ? AND status IN ('queued', 'running') AND data <> 'null'",
                name,
            )


async def _unlearn(sql: Sql, user: str) -> int:
    """Erase each part of a playbook that was learned from the user, and have it served afresh."""
    theirs = "SELECT part FROM playbook_sources WHERE user_id = ?"
    erased = await sql.execute(f"DELETE FROM playbook_parts WHERE id IN ({theirs}) RETURNING agent", user)
    await sql.execute(f"DELETE FROM playbook_sources WHERE part IN ({theirs})", user)
    for (agent,) in set(erased):
        await sql.execute("UPDATE playbooks SET revision = ? WHERE agent = ?", os.urandom(8).hex(), agent)
    return len(erased)


async def forgotten(journal: Journal, user: str) -> float | None:
    """When a user was last erased."""
    [(at,)] = await journal.db.execute("SELECT max(at) FROM tombstones WHERE subject = ?", _subject(user))
    return None if at is None else float(at)


async def prune(
    journal: Journal, older_than: Duration, *, memories: bool = True, dry_run: bool = False
) -> dict[str, int]:
    """A thread goes whole or not at all, since its runs replay and are judged on each other's history."""
    cutoff, db = time.time() - duration("older_than", older_than, zero=True), journal.db
    runs = await journal.runs()
    threads = {info.thread for info in runs} - {info.thread for info in runs if not _expired(info, cutoff)}
    counts = Counter(runs=0, memories=0)
    users = set()
    for thread in threads:
        # Read again, because it may have gone on since the list was made.
        family = await journal.runs(thread=thread)
        if all(_expired(info, cutoff) for info in family):
            counts["runs"] += len(family)
            for info in () if dry_run else family:
                users.add(info.user)
                await delete_run(journal, info.id)
    if memories:
        old = await db.execute(
            "SELECT user_id, count(*) FROM memories WHERE created < ? GROUP BY user_id", cutoff
        )
        counts["memories"] = sum(count for _, count in old)
        users |= {user for user, _ in old}
    if not dry_run:
        if memories:
            async with db.transaction() as sql:
                await delete_memories(sql, "created < ?", cutoff)
                await sql.execute("DELETE FROM memory_backlog WHERE created < ?", cutoff)
        await _drop_unused_vaults(journal, sorted(users))
        await scrub(db, rewrite=any(counts.values()))
    return dict(counts)


async def _drop_unused_vaults(journal: Journal, users: Sequence[str]) -> None:
    """Any run or memory of a user may hold any of their placeholders, so the vault goes with the last."""
    for user in users:
        if not await journal.runs(user=user, limit=1):
            await journal.db.execute(
                "DELETE FROM vault WHERE user_id = ?"
                " AND NOT EXISTS (SELECT 1 FROM memories WHERE user_id = ?)"
                " AND NOT EXISTS (SELECT 1 FROM memory_backlog WHERE user_id = ?)",
                *(user, user, user),
            )


async def scrub(db: Database, *, rewrite: bool = False) -> None:
    """Remove what SQLite still holds of deleted rows: in its word index, its free space and its log."""
    if db.dialect != "sqlite":
        return
    if await db.execute("SELECT 1 FROM sqlite_master WHERE name = 'memory_words_add'"):
        await db.execute("INSERT INTO memory_words (memory_words) VALUES ('optimize')")
    if rewrite:
        await db.execute("VACUUM")
    deadline = time.monotonic() + PATIENCE
    while (await db.execute("PRAGMA wal_checkpoint(TRUNCATE)"))[0][0]:
        if time.monotonic() > deadline:
            raise StoreError(
                "The rows are deleted, but a reader keeps old copies in the store's log."
                " Close it, and run this again."
            )
        await asyncio.sleep(0.05)


def _expired(info: RunInfo, cutoff: float) -> bool:
    ended = info.status in ("done", "cancelled") or (info.status == "failed" and not info.summary.pending)
    return info.updated < cutoff and not has_live_writer(info) and (ended or bool(info.parent))


def _subject(user: str) -> str:
    return digest(["erased", user], 64)
