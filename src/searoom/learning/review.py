"""Puts new rows to the running tests, and acts on what they say: promote, reject or roll back."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log, log1p
from typing import NamedTuple

from searoom.core.store import Database
from searoom.core.values import Args
from searoom.learning.promotion import COST, GAIN, MISROUTED, REGRET, REWARD, STAND_IN, Trial, Watch
from searoom.learning.records import GOOD
from searoom.learning.shelf import Shelf

BATCH = 50
PAGE = 2000
UNSAFE = log(1000)
_COLUMNS = "key, version, trial, reward, metrics, watched, counted, news"
NOT_GUARDS = ("dollars", "tokens", "route", "taught", STAND_IN)


class _Row(NamedTuple):
    key: int
    version: int
    trial: int
    reward: float | None
    metrics: Args
    watched: Args
    counted: int
    news: int

    @property
    def guards(self) -> dict[str, float]:
        return {name: value for name, value in self.metrics.items() if name not in NOT_GUARDS}


async def review(db: Database, agent: str) -> list[str]:
    """Returns what it did, in words. Each run counts once, however many processes do this at a time."""
    done: list[str] = []
    while True:
        async with Shelf.edit(db, agent) as shelf:
            rows = await _rows(shelf, f"news > 0 ORDER BY key LIMIT {PAGE}")
            await _count(shelf, rows)
            if len(rows) < PAGE:
                return done + await _roll_back(shelf) + await _decide(shelf)
            done += await _roll_back(shelf)


async def _rows(shelf: Shelf, condition: str, *params: object) -> list[_Row]:
    rows = await shelf.sql.execute(
        f"SELECT {_COLUMNS} FROM playbook_runs WHERE agent = ? AND {condition}", shelf.agent, *params
    )
    return [_Row._make((*row[:4], *map(json.loads, row[4:6]), *row[6:])) for row in rows]


async def _count(shelf: Shelf, rows: Sequence[_Row]) -> None:
    if not rows:
        return
    head, trial = shelf.head, shelf.head.trial
    await shelf.sql.execute(
        "UPDATE playbook_runs SET news = 0, counted = CASE WHEN reward IS NULL THEN 1 ELSE 2 END,"
        " watched = metrics WHERE agent = ? AND news > 0 AND key <= ?",
        *(shelf.agent, rows[-1].key),
    )
    for start in range(0, len(rows), BATCH):
        # An alarm must not be averaged away by what came after it.
        if not head.watch.alarm():
            _watch(head.watch, [row for row in rows[start : start + BATCH] if row.version == head.live])
    for row in rows:
        if row.version == head.live and not row.counted and head.misrouting < UNSAFE:
            head.misrouting = max(0.0, head.misrouting + _misrouted(row))
    if trial and trial.stage == "canary":
        own = [row for row in rows if row.trial == trial.version]
        trial.others += sum(not row.counted and not row.trial for row in rows) if trial.user else 0
        if any(row.news == 2 for row in own):
            # A bet cannot be taken back, so a corrected value means placing them all again.
            trial.begin([name for name in trial.metrics if name != GAIN])
            again = await _rows(shelf, "trial = ? AND news = 0 ORDER BY key", trial.version)
            own = [row._replace(counted=0) for row in again]
        for start in range(0, len(own), BATCH):
            _try(trial, own[start : start + BATCH])


def _misrouted(row: _Row) -> float:
    """The winnings of a bet that the router errs more often than its risk, on a run that checked it."""
    route = row.metrics.get("route")
    if not route or not route["sure"]:
        return 0.0
    wrong = "taught" in row.metrics and row.metrics["taught"] != route["label"]
    # Where the planner's own choice turned out badly, differing from it is no error.
    wrong = wrong and (row.reward is None or row.reward >= GOOD)
    return log1p(route["stake"] * (wrong / route["chance"] - route["risk"]))


def _watch(watch: Watch, rows: Sequence[_Row]) -> None:
    """Approvals that stand in are watched apart, so that they cannot hide the outcomes that follow them."""
    batches: dict[str, Counter[float]] = defaultdict(Counter)
    for row in rows:
        if row.reward is not None and STAND_IN in row.metrics:
            if STAND_IN not in row.watched:
                batches[STAND_IN][1 - row.reward] += 1
        elif row.reward is not None and (row.counted < 2 or STAND_IN in row.watched):
            batches[REWARD][row.reward] += 1
        for name, value in row.guards.items():
            if value != row.watched.get(name):
                batches[name][value] += 1
    watch.add(batches)


def _try(trial: Trial, rows: Sequence[_Row]) -> None:
    batches: dict[str, Counter[tuple[bool, float]]] = defaultdict(Counter)
    for row in rows:
        served = row.version == trial.version
        if row.reward is not None and row.counted < 2:
            # A router is there to save calls, so for it the outcome is one more thing that must not suffer.
            name, value = (REGRET, 1 - row.reward) if trial.paired else (GAIN, row.reward)
            batches[name][served, value] += 1
        if row.counted:
            continue
        for name, value in row.guards.items():
            batches[name][served, value] += 1
        if (spent := row.metrics.get(trial.unit[0])) is not None:
            batches[COST][served, trial.scaled_cost(spent, served)] += 1
        if trial.paired and (route := row.metrics.get("route")):
            if route["sure"] != route["other"]:
                batches[GAIN][True, float(route["sure"] == served)] += 1
            trial.misrouting += _misrouted(row) * served
    trial.add(sum(not row.counted for row in rows), batches)


async def _roll_back(shelf: Shelf) -> list[str]:
    head = shelf.head
    unsafe = head.misrouting >= UNSAFE
    reason = MISROUTED if unsafe else head.watch.alarm()
    if not reason:
        return []
    live = await shelf.version(head.live)
    if head.pinned:
        return [f"Version {live.number} has drifted, and stays only because it is pinned: {reason}."]
    [(head.since,)] = await shelf.sql.execute(
        "SELECT max(key) FROM playbook_runs WHERE agent = ?", shelf.agent
    )
    if not live.parent:
        head.watch = Watch()
        return [f"There is nothing to roll back, but {reason}. Learning starts again from here."]
    # Older routers learned from the same past, so they are no refuge.
    target = (await shelf.add("routes", [])).number if unsafe else live.parent
    await shelf.switch(target, "rolled back", reason)
    return [f"Rolled back from version {live.number} to {target}: {reason}."]


async def _decide(shelf: Shelf) -> list[str]:
    trial = shelf.head.trial
    if trial is None or trial.stage != "canary":
        return []
    verdict = trial.verdict()
    if verdict.action == "wait":
        return []
    if verdict.action == "reject":
        await shelf.end_trial(verdict.reason)
        return [f"Rejected version {trial.version}: {verdict.reason}."]
    if trial.rules.approval in ("promotion", "both"):
        trial.stage = "passed"
        await shelf.mark(trial.version, "passed", verdict.reason)
        return [f"Version {trial.version} passed: {verdict.reason}."]
    await shelf.promote(verdict.reason)
    return [f"Promoted version {trial.version}: {verdict.reason}."]
