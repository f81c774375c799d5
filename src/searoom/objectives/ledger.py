"""An objective's rows in the store. Each change is one transaction under the objective's lock."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

from searoom import NotFound
from searoom.core.durations import seconds
from searoom.core.errors import suggest
from searoom.core.store import Database, Sql
from searoom.core.values import Args, canonical, frozen

Phase = Literal["active", "paused", "escalated", "stopped"]
HISTORY = 500
LATEST = 20


@frozen
class Progress:
    """How an objective stands. Made by `Objectives`.

    Times are Unix times, and `dataclasses.asdict` makes it JSON.
    """

    name: str
    """The objective's name."""
    goal: str
    """Its goal."""
    agent: str
    """Its agent's name."""
    owner: str
    """Its owner's id."""
    triggers: list[str]
    """Its triggers, such as `every 15m` and `on ticket`."""
    phase: Phase
    """Whether it starts runs, which it does only while it is `active`."""
    reason: str
    """Why it is in this phase, or why an active one is not running what is due."""
    now: float
    """The time of this reading, by the clock of `Objectives`."""
    created: float
    """When it was first stored."""
    next: float | None
    """The time of its next tick."""
    measure: str
    """Its measure's name, or nothing."""
    at_least: float | None
    """The lowest value that meets the target."""
    at_most: float | None
    """The highest value that meets the target."""
    value: float | None
    """The measure's latest value."""
    met: bool | None
    """Whether that meets the target, or `None` until there is a value."""
    history: list[Args]
    """The latest changes of the measure, the oldest first, each with `at` and `value`."""
    budget: dict[str, float]
    """The most `runs`, `tokens` or `cost` that its allowance gives a window."""
    window: str
    """The length of that window, such as `1d`."""
    used: dict[str, float]
    """`runs`, `tokens` and `cost` in the window, with what unfinished runs have reserved."""
    counts: dict[str, int]
    """How many runs it has had, by status. `queued` ones have not started."""
    failures: int
    """How many runs in a row have failed."""
    runs: list[Args]
    """Its latest runs, the newest first, each with `id`, `trigger`, `due`, `status` and `outcome`."""
    log: list[Args]
    """The latest changes of phase, the oldest first, each with `at` and `text`."""
    state: Args
    """What its runs have left for the next."""


@dataclass
class Head:
    created: float
    state: Args
    phase: Phase = "active"
    reason: str = ""
    held: str = ""
    cursors: dict[str, float] = field(default_factory=dict)
    """For each schedule, the time up to which its ticks are dealt with."""
    next: float | None = None
    resumed: float = 0.0
    """Ticks from before a pause ended are never made up."""
    untrusted: bool = False
    """A run that read outsiders' text has changed the state."""
    value: float | None = None
    failures: int = 0
    alarmed: bool = False
    """The condition to escalate has held since it last did, so the owner is not asked again."""
    escalations: int = 0
    scanned: float = 0.0
    """By the journal's clock, when its runs were last searched for news."""


@dataclass
class Entry:
    """An objective as it is stored."""

    sql: Sql
    name: str
    declared: Args
    head: Head

    async def enter(self, phase: Phase, reason: str, now: float) -> None:
        self.head.phase, self.head.reason, self.head.held = phase, reason, ""
        if phase == "active":
            self.head.resumed, self.head.failures = now, 0
        await self.record("phase", now, None, f"{phase}: {reason}")

    async def record(self, kind: str, at: float, value: float | None, text: str = "") -> None:
        await self.sql.execute(
            "INSERT INTO objective_log (objective, kind, at, value, text) VALUES (?, ?, ?, ?, ?)",
            *(self.name, kind, at, value, text.replace("\0", " ")),
        )

    async def queue(self, run_id: str, cause: str, due: float, data: str = "null") -> bool:
        """Whether it is new."""
        added = await self.sql.execute(
            "INSERT INTO objective_runs (run_id, objective, cause, due, data, status)"
            " VALUES (?, ?, ?, ?, ?, 'queued') ON CONFLICT (run_id) DO NOTHING RETURNING 1",
            *(run_id, self.name, cause, due, data),
        )
        return bool(added)

    async def ids(self, status: str) -> list[str]:
        rows = await self.sql.execute(
            "SELECT run_id FROM objective_runs WHERE objective = ? AND status = ? ORDER BY key",
            *(self.name, status),
        )
        return [row[0] for row in rows]

    async def used(self, now: float) -> dict[str, float]:
        """A run counts from its start until a window after its end, so no window ever holds too much."""
        since = now - seconds(self.declared["window"])
        columns = "SELECT started, tokens, cost FROM objective_runs WHERE objective = ?"
        [(runs, tokens, cost)] = await self.sql.execute(
            "SELECT count(CASE WHEN started > ? THEN 1 END), coalesce(sum(tokens), 0), coalesce(sum(cost), 0)"
            f" FROM ({columns} AND ended > ?"
            f" UNION ALL {columns} AND status IN ('running', 'waiting')) AS recent",
            *(since, self.name, since, self.name),
        )
        return {"runs": int(runs), "tokens": int(tokens), "cost": round(float(cost), 9)}

    async def progress(self, now: float) -> Progress:
        head, low, high = self.head, self.declared["at_least"], self.declared["at_most"]
        value = head.value
        counts = await self.sql.execute(
            "SELECT status, count(*) FROM objective_runs WHERE objective = ? GROUP BY status", self.name
        )
        runs = await self.sql.execute(
            "SELECT run_id, cause, due, status, outcome FROM objective_runs WHERE objective = ?"
            " ORDER BY key DESC LIMIT ?",
            *(self.name, LATEST),
        )
        return Progress(
            name=self.name,
            **{key: each for key, each in self.declared.items() if key not in ("user", "initial")},
            phase=head.phase,
            reason=head.held or head.reason,
            now=now,
            created=head.created,
            next=head.next if head.phase == "active" else None,
            value=value,
            met=None if value is None else (low is None or value >= low) and (high is None or value <= high),
            history=await self._latest("reading", "value", HISTORY),
            used=await self.used(now),
            counts=dict(counts),
            failures=head.failures,
            runs=[dict(zip(("id", "trigger", "due", "status", "outcome"), row, strict=True)) for row in runs],
            log=await self._latest("phase", "text", LATEST),
            state=head.state,
        )

    async def _latest(self, kind: str, column: str, limit: int) -> list[Args]:
        rows = await self.sql.execute(
            f"SELECT at, {column} FROM objective_log WHERE objective = ? AND kind = ?"
            " ORDER BY key DESC LIMIT ?",
            *(self.name, kind, limit),
        )
        return [{"at": at, column: value} for at, value in reversed(rows)]


async def names(sql: Sql) -> list[str]:
    return sorted(row[0] for row in await sql.execute("SELECT name FROM objectives"))


async def read(sql: Sql, name: str) -> Entry:
    usable = isinstance(name, str) and name.isprintable()
    rows = await sql.execute("SELECT definition, head FROM objectives WHERE name = ?", name if usable else "")
    if not rows:
        hint = suggest(str(name), await names(sql)) or " One is stored when it first runs."
        raise NotFound(f'There is no objective "{name!s:.80}" in this store.{hint}')
    return Entry(sql, name, json.loads(rows[0][0]), Head(**json.loads(rows[0][1])))


@asynccontextmanager
async def changing(db: Database, name: str) -> AsyncIterator[Entry]:
    async with db.transaction(f"objective {name}") as sql:
        entry = await read(sql, name)
        before = canonical(vars(entry.head))
        yield entry
        if (after := canonical(vars(entry.head))) != before:
            await sql.execute("UPDATE objectives SET head = ? WHERE name = ?", after, name)


async def declare(db: Database, name: str, declared: Args, first: Head) -> None:
    await db.execute(
        "INSERT INTO objectives VALUES (?, ?, ?)"
        " ON CONFLICT (name) DO UPDATE SET definition = excluded.definition",
        *(name, canonical(declared), canonical(vars(first))),
    )
