"""How a playbook is stored: a head that changes, versions that list parts, and parts that never change."""

from __future__ import annotations

import functools
import json
import os
import time
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import TypeAdapter

from searoom import NotFound
from searoom.core.store import Database, Sql
from searoom.core.values import Args, canonical, frozen
from searoom.learning.evidence import Drift
from searoom.learning.promotion import REWARD, STAND_IN, Trial, Watch

Status = Literal["live", "proposed", "canary", "passed", "retired", "rejected", "rolled back"]
FIRST = 1
"""The empty playbook, which every agent starts with."""
KEPT = 3
"""How many former live versions keep their routers' weights, which take megabytes each."""


@frozen
class Change:
    """One entry in a version's history. Made by `Playbook.versions`."""

    at: float
    """When it happened, as a Unix time."""
    status: Status
    """The status that the version took."""
    reason: str
    """Why it did."""
    by: str = ""
    """The id of the person who decided it, or nothing if a test did."""


@frozen
class Version:
    """One state of a playbook, and how its runs went. Made by `Playbook.versions`."""

    number: int
    """Its number, where 1 is the empty playbook."""
    parent: int
    """The version that was live when this one was proposed, and that a rollback returns to."""
    changed: str
    """What it changed: `strategies`, `routes` or `lessons`."""
    status: Status
    """Where it stands now."""
    parts: dict[str, list[str]]
    """The ids of what it holds, by kind. `Playbook.show` gives their text."""
    history: tuple[Change, ...]
    """Each change of its status, the oldest first."""
    runs: int = 0
    """How many runs it has served."""
    scored: int = 0
    """How many of those have a reward."""
    reward: float | None = None
    """Their mean reward, from 0 to 1."""


@frozen
class Part:
    """Something learned: a table of strategies, a router, or one lesson."""

    data: Args
    """JSON, with `lines` for people to read."""
    weights: bytes = b""
    users: frozenset[str] = frozenset()
    """Erasing any of them erases it."""
    id: str = field(default_factory=lambda: os.urandom(6).hex())


@dataclass(slots=True)
class Head:
    live: int = FIRST
    latest: int = FIRST
    pinned: bool = False
    owner: str = ""
    trial: Trial | None = None
    attempts: int = 0
    watch: Watch = field(default_factory=Watch)
    misrouting: float = 0.0
    """The evidence that the live router errs more often than its risk allows."""
    cursor: float = 0.0
    """When the journal was last read."""
    since: int = 0
    """Runs up to this key are from before a drift, and no longer evidence."""
    asked: dict[str, int] = field(default_factory=dict)
    """The latest run that each learner had seen when it last made a candidate."""

    def serving(self) -> Args:
        trial = self.trial if self.trial and self.trial.stage == "canary" else None
        return {"live": self.live, "trial": trial and [trial.version, trial.rules.share, trial.user]}


@functools.cache
def _codec(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _dump(value: Any) -> str:
    kind: type = type(value)
    return _codec(kind).dump_json(value).decode()


class Shelf:
    """One agent's playbook, as of when it was opened."""

    def __init__(self, sql: Sql, agent: str, head: Head) -> None:
        self.sql, self.agent, self.head = sql, agent, head

    @classmethod
    async def read(cls, sql: Sql, agent: str) -> Shelf:
        rows = await sql.execute("SELECT head FROM playbooks WHERE agent = ?", agent)
        return cls(sql, agent, _codec(Head).validate_json(rows[0][0]) if rows else Head())

    @classmethod
    @asynccontextmanager
    async def edit(cls, db: Database, agent: str) -> AsyncIterator[Shelf]:
        """One editor at a time, in any process, and all or nothing."""
        async with db.transaction(f"playbook {agent}") as sql:
            shelf = await cls.read(sql, agent)
            served = shelf.head.serving()
            yield shelf
            keep = "playbooks" if shelf.head.serving() == served else "excluded"
            await sql.execute(
                "INSERT INTO playbooks VALUES (?, ?, ?)"
                f" ON CONFLICT (agent) DO UPDATE SET head = excluded.head, revision = {keep}.revision",
                *(agent, os.urandom(8).hex(), _dump(shelf.head)),
            )

    async def versions(self) -> list[Version]:
        rows = await self.sql.execute(
            "SELECT body FROM playbook_versions WHERE agent = ? ORDER BY number", self.agent
        )
        found = [_codec(Version).validate_json(body) for (body,) in rows]
        return found if found and found[0].number == FIRST else [await self.version(FIRST), *found]

    async def version(self, number: int) -> Version:
        if isinstance(number, int) and FIRST <= number <= self.head.latest:
            rows = await self.sql.execute(
                "SELECT body FROM playbook_versions WHERE agent = ? AND number = ?", self.agent, number
            )
            return (
                _codec(Version).validate_json(rows[0][0]) if rows else Version(FIRST, 0, "", "live", {}, ())
            )
        raise NotFound(
            f'The playbook of "{self.agent}" has no version {number!r:.50}. It has 1 to {self.head.latest}.'
        )

    async def parts(self, ids: Iterable[str]) -> list[Part]:
        """Those that have not been erased, without their weights."""
        return [
            Part(json.loads(data), id=each)
            for each in ids
            for (data,) in await self.sql.execute("SELECT data FROM playbook_parts WHERE id = ?", each)
        ]

    async def add(self, changed: str, parts: Sequence[Part | str]) -> Version:
        """A child of the live version, with these as its parts of one kind. A string is a stored part."""
        for part in parts:
            if isinstance(part, Part):
                row = (part.id, self.agent, canonical(part.data), part.weights)
                await self.sql.execute("INSERT INTO playbook_parts VALUES (?, ?, ?, ?)", *row)
                for user in part.users:
                    await self.sql.execute("INSERT INTO playbook_sources VALUES (?, ?)", user, part.id)
        live = await self.version(self.head.live)
        ids = [part.id if isinstance(part, Part) else part for part in parts]
        self.head.latest += 1
        version = Version(self.head.latest, live.number, changed, "proposed", live.parts | {changed: ids}, ())
        await self._save(version)
        return version

    async def mark(self, number: int, status: Status, reason: str, by: str = "") -> None:
        version = await self.version(number)
        change = Change(time.time(), status, reason, by)
        await self._save(replace(version, status=status, history=(*version.history, change)))

    async def _save(self, version: Version) -> None:
        await self.sql.execute(
            "INSERT INTO playbook_versions VALUES (?, ?, ?)"
            " ON CONFLICT (agent, number) DO UPDATE SET body = excluded.body",
            *(self.agent, version.number, _dump(version)),
        )

    async def end_trial(self, reason: str, by: str = "") -> None:
        if trial := self.head.trial:
            self.head.trial = None
            await self.mark(trial.version, "rejected", reason, by)

    async def promote(self, reason: str, by: str = "") -> None:
        trial, self.head.trial = self.head.trial, None
        assert trial is not None
        await self.switch(trial.version, "retired", reason, by)
        if not trial.user:
            self.head.watch = Watch.after(trial)
            # The trial mixed outcomes with approvals that stood in for them. Each is held to its own level.
            levels = {REWARD: Drift(), STAND_IN: Drift()}
            query = "SELECT reward, watched FROM playbook_runs WHERE agent = ? AND trial = ? AND version = ?"
            for reward, watched in await self.sql.execute(
                f"{query} AND counted = 2 AND reward IS NOT NULL", self.agent, trial.version, trial.version
            ):
                levels[STAND_IN if STAND_IN in json.loads(watched) else REWARD].usual.add(reward, 1)
            if levels[STAND_IN].usual.count:
                self.head.watch.metrics |= levels

    async def switch(self, number: int, fate: Status, reason: str, by: str = "") -> None:
        """Make a version live. A trial was against the one that goes, so it goes too."""
        await self.end_trial(f"version {self.head.live}, its control, is no longer live", by)
        retired = f"version {number} took its place" if fate == "retired" else reason
        await self.mark(self.head.live, fate, retired, by)
        await self.mark(
            number, "live", reason if fate == "retired" else f"back from version {self.head.live}", by
        )
        self.head.live, self.head.watch, self.head.misrouting = number, Watch(), 0.0

    async def drop_old_routers(self) -> None:
        versions: Mapping[int, Version] = {each.number: each for each in await self.versions()}
        kept, number = [self.head.trial.version] if self.head.trial else [], self.head.live
        while number and len(kept) <= KEPT + 1:
            kept.append(number)
            number = versions[number].parent
        routers = {part for each in versions.values() for part in each.parts.get("routes", ())}
        for part in routers.difference(*(versions[each].parts.get("routes", ()) for each in kept)):
            if await self.sql.execute("DELETE FROM playbook_parts WHERE id = ? RETURNING 1", part):
                await self.sql.execute("DELETE FROM playbook_sources WHERE part = ?", part)
