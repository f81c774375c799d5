"""One user's memories of one agent. Every statement here is confined to that scope."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from searoom.core.errors import NotFound, UsageError
from searoom.core.people import User
from searoom.core.store import Journal, Row, Sql
from searoom.core.values import clean, digest
from searoom.journal import erase
from searoom.memory import vectors, words
from searoom.memory.embedders import Embedder
from searoom.memory.entries import Kind, MemoryEntry

BATCH = 128
"""How many memories one search embeds, if they have no vector or another model's."""
MAX_LIMIT = 1000
_POOL = 50
_RELATED = 0.2
"""The cosine below which a memory has nothing to do with a query."""
_COLUMNS = "text, kind, topic, untrusted, source, key, agent, created, superseded_by"
_LIVE = "scope = ? AND superseded_by IS NULL"


class Memories:
    """`Memories(rt.journal, "ann", "support")`. With an `embedder`, search also goes by meaning."""

    def __init__(
        self, journal: Journal, user: User | str, agent: str, embedder: Embedder | None = None
    ) -> None:
        self.db, self.agent, self.embedder = journal.db, agent, embedder
        self.user = (User(user) if isinstance(user, str) else user).id
        self.scope = digest([self.user, agent], 24)

    async def add(self, *facts: MemoryEntry) -> list[MemoryEntry]:
        """Store facts in order. Each supersedes what it contradicts, but an untrusted one no trusted one."""
        await words.prepare(self.db)
        async with self.db.transaction(f"memory {self.scope}") as sql:
            return [await self._add(sql, fact) for fact in facts]

    async def _add(self, sql: Sql, fact: MemoryEntry) -> MemoryEntry:
        text = " ".join(clean(fact.text).replace("\0", " ").split())
        # With no topic, a fact supersedes only its own repetition.
        topic = clean(fact.topic).replace("\0", " ").strip().lower()[:200] or "#" + digest(text.lower(), 16)
        rows = await sql.execute(
            f"SELECT {_COLUMNS} FROM memories WHERE {_LIVE} AND topic = ?", self.scope, topic
        )
        rivals = [*map(_fact, rows), *await self._get(sql, fact.replaces)]
        if again := [
            old
            for old in rivals
            if (old.text, old.source, old.untrusted) == (text, fact.source, fact.untrusted)
        ]:
            return again[0]  # The step that said it is running a second time.
        created = fact.created or time.time()
        newer = next(
            (old.id for old in rivals if old.created > created and old.untrusted <= fact.untrusted), None
        )
        [(key,)] = await sql.execute(
            "INSERT INTO memories (scope, user_id, agent, kind, topic, text, source, untrusted, created,"
            " superseded_by, terms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING key",
            *(self.scope, self.user, self.agent, fact.kind, topic, text, fact.source, int(fact.untrusted)),
            *(created, newer, " ".join(words.terms(self.scope, text))),
        )
        for old in rivals:
            if newer is None and old.untrusted >= fact.untrusted:
                await sql.execute("UPDATE memories SET superseded_by = ? WHERE key = ?", key, old.id)
                await sql.execute("DELETE FROM memory_vectors WHERE memory = ?", old.id)
        return replace(fact, text=text, id=key, agent=self.agent, created=created, superseded_by=newer)

    async def latest(
        self, limit: int = 50, *, kind: Kind | None = None, superseded: bool = False
    ) -> list[MemoryEntry]:
        """The newest first."""
        condition = "user_id = ? AND scope = ?" if superseded else _LIVE
        params = [*[self.user] * superseded, self.scope, *filter(None, [kind])]
        rows = await self.db.execute(
            f"SELECT {_COLUMNS} FROM memories WHERE {condition}{' AND kind = ?' if kind else ''}"
            " ORDER BY key DESC LIMIT ?",
            *(*params, _checked(limit, 2**31)),
        )
        return list(map(_fact, rows))

    async def search(self, query: str, limit: int = 10) -> list[MemoryEntry]:
        """The best first, by the sum of reciprocal ranks from words and from meaning."""
        query, pool = clean(query), max(_checked(limit, MAX_LIMIT), _POOL)
        rankings = [await words.ranked(self.db, self.scope, query, 20 * pool)]
        if self.embedder and query.strip():
            [vector], model = await self._embed([query])
            await self._catch_up(model)
            near = await vectors.nearest(self.db, self._space(model), vector, pool)
            rankings.append([key for key, cosine in near if cosine >= _RELATED])
        found: dict[int, MemoryEntry] = {}
        scores: dict[int, float] = {}
        for keys in rankings:
            live: list[MemoryEntry] = []
            while keys and len(live) < pool:
                live, keys = live + await self._get(self.db, keys[:pool]), keys[pool:]
            for rank, fact in enumerate(live):
                found[fact.id], scores[fact.id] = fact, scores.get(fact.id, 0.0) + 1 / (10 + rank)
        return [found[key] for key in sorted(scores, key=lambda key: (-scores[key], -key))[:limit]]

    async def delete(self, *ids: int) -> None:
        """Erase memories, with the earlier versions that they superseded."""
        await words.prepare(self.db)
        async with self.db.transaction(f"memory {self.scope}") as sql:
            own = "SELECT key FROM memories WHERE user_id = ? AND scope = ? AND"
            for key in ids:
                if not (0 < key < 2**63 and await sql.execute(f"{own} key = ?", self.user, self.scope, key)):
                    raise NotFound(f"{self.user} has no memory {key}. `searoom memory list` shows them.")
            doomed = list(ids)
            for key in doomed:
                doomed += [
                    old
                    for (old,) in await sql.execute(f"{own} superseded_by = ?", self.user, self.scope, key)
                ]
                await erase.delete_memories(sql, "key = ?", key)
        await erase.scrub(self.db)

    async def reindex(self) -> int:
        """Embed each memory that has no vector or another model's, and say how many there were."""
        if self.embedder is None:
            raise UsageError("Re-indexing needs an embedder, such as LocalEmbedder().")
        _, model = await self._embed(["probe"])
        total = 0
        while count := await self._catch_up(model):
            total += count
        return total

    async def _catch_up(self, model: str) -> int:
        stale = f"SELECT key, text FROM memories WHERE {_LIVE} AND embedder"
        rows = await self.db.execute(
            f"{stale} < ? UNION ALL {stale} > ? LIMIT ?", *(self.scope, model) * 2, BATCH
        )
        if rows:
            matrix, model = await self._embed([text for _, text in rows])
            async with self.db.transaction(f"memory {self.scope}") as sql:
                for (key, _), vector in zip(rows, matrix, strict=True):
                    mark = f"UPDATE memories SET embedder = ? WHERE key = ? AND {_LIVE} RETURNING key"
                    if await sql.execute(mark, model, key, self.scope):
                        await vectors.put(sql, self._space(model), key, vector)
        return len(rows)

    async def _embed(self, texts: Sequence[str]) -> tuple[Any, str]:
        """Unit vectors, and the name of their model. Vectors of two models are never compared."""
        assert self.embedder
        matrix = vectors.unit(await self.embedder(texts), len(texts), self.embedder.name)
        return matrix, f"{self.embedder.name}/{matrix.shape[1]}"

    def _space(self, model: str) -> str:
        return digest([self.scope, model], 24)

    async def _get(self, sql: Sql, keys: Sequence[int]) -> list[MemoryEntry]:
        """Those that are in this scope and not superseded, in the order given."""
        if not keys:
            return []
        listed = ",".join(str(int(key)) for key in keys)
        rows = await sql.execute(f"SELECT scope, {_COLUMNS} FROM memories WHERE key IN ({listed})")
        found = {fact.id: fact for fact in (_fact(row[1:]) for row in rows if row[0] == self.scope)}
        return [found[key] for key in keys if key in found and found[key].superseded_by is None]


def _fact(row: Row) -> MemoryEntry:
    text, kind, topic, untrusted, source, key, agent, created, superseded_by = row
    return MemoryEntry(
        *(text, kind, "" if topic.startswith("#") else topic),
        untrusted=bool(untrusted),
        source=source,
        id=key,
        agent=agent,
        created=created,
        superseded_by=superseded_by,
    )


def _checked(limit: int, most: int) -> int:
    if not isinstance(limit, int) or not 0 < limit <= most:
        raise UsageError(f"The limit must be a whole number from 1 to {most:,}, not {limit!r}.")
    return limit
