"""Reads what has changed in the journal since last time, into one row for each run."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from typing import Any

from searoom import NotFound, RunInfo
from searoom.core.store import Journal
from searoom.core.values import Args, canonical
from searoom.journal import loading
from searoom.learning.promotion import STAND_IN
from searoom.learning.shelf import Shelf
from searoom.learning.signals import Signal, measures, reward

CHOICE, ROUTE, TAUGHT = "playbook", "playbook:route", "playbook:taught"
"""Where a run journals what it was given, what the router made of it, and what the planner decided."""
OVERLAP = 90.0
"""An event is stamped before it is committed, and perhaps by another machine's clock."""
AT_ONCE = 500
GOOD = 0.5
"""The least reward of a run that went well."""


async def collect(
    journal: Journal, agent: str, signals: Sequence[Signal], guards: Sequence[str | Signal]
) -> int:
    """Bring the rows up to date, and return how many runs were read."""
    db, now = journal.db, time.time()
    since = (await Shelf.read(db, agent)).head.cursor - OVERLAP
    changed = await journal.runs(agent=agent, parent="", since=since)
    seen = dict[str, int](
        await db.execute(
            "SELECT run_id, seen FROM playbook_runs WHERE agent = ? AND updated >= ?", agent, since
        )
    )
    stale = {info.id: info for info in reversed(changed) if seen.get(info.id) != info.seq}
    for (run_id,) in await db.execute(
        "SELECT run_id FROM playbook_runs WHERE agent = ? AND due <= ?", agent, now
    ):
        if info := await journal.info(run_id):
            stale[run_id] = info
    infos, count = [info for info in stale.values() if info.status != "running"], 0
    for start in range(0, len(infos), AT_ONCE):
        rows = [await _row(journal, info, signals, guards, now) for info in infos[start : start + AT_ONCE]]
        async with db.transaction(f"playbook {agent}") as sql:
            for row in filter(None, rows):
                count += 1
                await sql.execute(_UPSERT, *row)
    async with Shelf.edit(db, agent) as shelf:
        shelf.head.cursor = max(shelf.head.cursor, now)
    return count


_UPSERT = """INSERT INTO playbook_runs AS old (run_id, agent, user_id, started, version, trial, kind,
        strategy, probability, updated, seen, reward, due, metrics, example)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (run_id) DO UPDATE SET updated = excluded.updated, seen = excluded.seen, due = excluded.due,
    reward = excluded.reward, metrics = excluded.metrics, example = excluded.example, news = CASE
        WHEN old.news = 2 OR (old.counted > 0 AND old.metrics <> excluded.metrics) THEN 2
        WHEN old.counted = 2 AND old.reward <> coalesce(excluded.reward, -1) THEN 2
        ELSE 1 END
    WHERE old.seen <= excluded.seen"""


async def _row(
    journal: Journal, info: RunInfo, signals: Sequence[Signal], guards: Sequence[str | Signal], now: float
) -> tuple[Any, ...] | None:
    try:
        info, state = await loading.current(journal, info.id)
    except NotFound:
        return None
    choice = state.recalled.get(CHOICE)
    if not choice or state.started.dry_run:
        return None
    family = await loading.family(journal, state)
    metrics: Args = measures([state, *(each for each in family.values() if each is not state)], guards)
    earned, due, stands_in = reward(state, signals, now)
    metrics |= {STAND_IN: True} if stands_in else {}
    example = ""
    if route := state.recalled.get(ROUTE):
        metrics |= {"route": route}
        if taught := state.recalled.get(TAUGHT):
            metrics |= {"taught": taught["label"]}
            example = json.dumps(
                {"text": taught["text"], "label": taught["label"], "chance": route["chance"]}
            )
    return (
        *(info.id, info.agent, info.user, info.created, choice["version"], choice.get("trial", 0)),
        *(choice.get("kind", ""), choice.get("strategy", ""), choice.get("probability", 1.0)),
        *(info.updated, info.seq, earned, due, canonical(metrics), example),
    )
