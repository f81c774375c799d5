"""One user's memories of one agent. Every statement here is confined to that scope."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from searoom.core.checks import at_least
from searoom.core.errors import NotFound, UsageError
from searoom.core.people import User
from searoom.core.store import Journal, Row, Sql
from searoom.core.values import clean, digest
from searoom.journal import erase
from searoom.memory import vectors, words
from searoom.memory.embedders import Embedder
from searoom.memory.entries import MemoryEntry, MemoryKind

BATCH = 128
"""How many memories one search embeds, if they have no vector or another model's."""
MAX_LIMIT = 1000
_POOL = 50
_RELATED = 0.2
"""The cosine below which a memory has nothing to do with a query."""
_COLUMNS = "text, kind, topic, untrusted, source, key, agent, created, superseded_by"
_LIVE = "scope = ? AND superseded_by IS NULL"


class Memories:
    """One user's stored memories for one agent, to read and change outside a run.

    Args:
        journal: `rt.journal`.
        user: Whose they are.
        agent: The agent's name.
        embedder: Makes search also go by meaning.
    """

    def __init__(
        self, journal: Journal, user: User | str, agent: str, *, embedder: Embedder | None = None
    ) -> None:
        self._db, self._agent, self._embedder = journal.db, agent, embedder
        self._user = (User(user) if isinstance(user, str) else user).id
        self._scope = digest([self._user, agent], 24)

    async def add(self, *entries: MemoryEntry) -> list[MemoryEntry]:
        """Store `entries` in order, and return them with their ids.

        Each supersedes what it contradicts, but an untrusted one no trusted one.
        """
        await words.prepare(self._db)
        async with self._db.transaction(f"memory {self._scope}") as sql:
            return [await self._add(sql, entry) for entry in entries]

    async def _add(self, sql: Sql, entry: MemoryEntry) -> MemoryEntry:
        text = " ".join(clean(entry.text).replace("\0", " ").split())
        # With no topic, an entry supersedes only its own repetition.
        topic = clean(entry.topic).replace("\0", " ").strip().lower()[:200] or "#" + digest(text.lower(), 16)
        rows = await sql.execute(
            f"SELECT {_COLUMNS} FROM memories WHERE {_LIVE} AND topic = ?", self._scope, topic
        )
        rivals = [*map(_entry, rows), *await self._get(sql, entry.replaces)]
        if again := [
            old
            for old in rivals
            if (old.text, old.source, old.untrusted) == (text, entry.source, entry.untrusted)
        ]:
            return again[0]  # The step that said it is running a second time.
        created = entry.created or time.time()
        newer = next(
            (old.id for old in rivals if old.created > created and old.untrusted <= entry.untrusted), None
        )
        [(key,)] = await sql.execute(
            "INSERT INTO memories (scope, user_id, agent, kind, topic, text, source, untrusted, created,"
            " superseded_by, terms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING key",
            *(
                self._scope,
                self._user,
                self._agent,
                entry.kind,
                topic,
                text,
                entry.source,
                int(entry.untrusted),
            ),
            *(created, newer, " ".join(words.terms(self._scope, text))),
        )
        for old in rivals:
            if newer is None and old.untrusted >= entry.untrusted:
                await sql.execute("UPDATE memories SET superseded_by = ? WHERE key = ?", key, old.id)
                await sql.execute("DELETE FROM memory_vectors WHERE memory = ?", old.id)
        return replace(entry, text=text, id=key, agent=self._agent, created=created, superseded_by=newer)

    async def latest(
        self, *, limit: int = 50, kind: MemoryKind | None = None, superseded: bool = False
    ) -> list[MemoryEntry]:
        """The newest `limit` entries, of one `kind` or all, with the `superseded` ones if asked."""
        at_least("limit", limit, 1, whole=True, most=2**31)
        condition = "user_id = ? AND scope = ?" if superseded else _LIVE
        params = [*[self._user] * superseded, self._scope, *filter(None, [kind])]
        rows = await self._db.execute(
            f"SELECT {_COLUMNS} FROM memories WHERE {condition}{' AND kind = ?' if kind else ''}"
            " ORDER BY key DESC LIMIT ?",
            *(*params, limit),
        )
        return list(map(_entry, rows))

    async def search(self, query: str, *, limit: int = 10) -> list[MemoryEntry]:
        """The `limit` entries that best match `query`, by words and by meaning, the best first."""
        at_least("limit", limit, 1, whole=True, most=MAX_LIMIT)
        query, pool = clean(query), max(limit, _POOL)
        rankings = [await words.ranked(self._db, self._scope, query, 20 * pool)]
        if self._embedder and query.strip():
            [vector], model = await self._embed([query])
            await self._catch_up(model)
            near = await vectors.nearest(self._db, self._space(model), vector, pool)
            rankings.append([key for key, cosine in near if cosine >= _RELATED])
        found: dict[int, MemoryEntry] = {}
        scores: dict[int, float] = {}
        for keys in rankings:
            live: list[MemoryEntry] = []
            while keys and len(live) < pool:
                live, keys = live + await self._get(self._db, keys[:pool]), keys[pool:]
            for rank, entry in enumerate(live):
                found[entry.id], scores[entry.id] = entry, scores.get(entry.id, 0.0) + 1 / (10 + rank)
        return [found[key] for key in sorted(scores, key=lambda key: (-scores[key], -key))[:limit]]

    async def delete(self, *ids: int) -> None:
        """Erase the entries with these `ids`, and the earlier ones that they superseded."""
        await words.prepare(self._db)
        async with self._db.transaction(f"memory {self._scope}") as sql:
            own = "SELECT key FROM memories WHERE user_id = ? AND scope = ? AND"
            for key in ids:
                if not (
                    0 < key < 2**63 and await sql.execute(f"{own} key = ?", self._user, self._scope, key)
                ):
                    raise NotFound(f"{self._user} has no memory {key}. `searoom memory list` shows them.")
            doomed = list(ids)
            for key in doomed:
                doomed += [
                    old
                    for (old,) in await sql.execute(f"{own} superseded_by = ?", self._user, self._scope, key)
                ]
                await erase.delete_memories(sql, "key = ?", key)
        await erase.scrub(self._db)

    async def reindex(self) -> int:
        """Embed each memory that has no vector or another model's, and say how many there were."""
        if self._embedder is None:
            raise UsageError("Re-indexing needs an embedder, such as LocalEmbedder().")
        _, model = await self._embed(["probe"])
        total = 0
        while count := await self._catch_up(model):
            total += count
        return total

    async def _catch_up(self, model: str) -> int:
        stale = f"SELECT key, text FROM memories WHERE {_LIVE} AND embedder"
        rows = await self._db.execute(
            f"{stale} < ? UNION ALL {stale} > ? LIMIT ?", *(self._scope, model) * 2, BATCH
        )
        if rows:
            matrix, model = await self._embed([text for _, text in rows])
            async with self._db.transaction(f"memory {self._scope}") as sql:
                for (key, _), vector in zip(rows, matrix, strict=True):
                    mark = f"UPDATE memories SET embedder = ? WHERE key = ? AND {_LIVE} RETURNING key"
                    if await sql.execute(mark, model, key, self._scope):
                        await vectors.put(sql, self._space(model), key, vector)
        return len(rows)

    async def _embed(self, texts: Sequence[str]) -> tuple[Any, str]:
        """Unit vectors, and the name of their model. Vectors of two models are never compared."""
        assert self._embedder
        matrix = vectors.unit(await self._embedder(texts), len(texts), self._embedder.name)
        return matrix, f"{self._embedder.name}/{matrix.shape[1]}"

    def _space(self, model: str) -> str:
        return digest([self._scope, model], 24)

    async def _get(self, sql: Sql, keys: Sequence[int]) -> list[MemoryEntry]:
        """Those that are in this scope and not superseded, in the order given."""
        if not keys:
            return []
        listed = ",".join(str(int(key)) for key in keys)
        rows = await sql.execute(f"SELECT scope, {_COLUMNS} FROM memories WHERE key IN ({listed})")
        found = {entry.id: entry for entry in (_entry(row[1:]) for row in rows if row[0] == self._scope)}
        return [found[key] for key in keys if key in found and found[key].superseded_by is None]


def _entry(row: Row) -> MemoryEntry:
    text, kind, topic, untrusted, source, key, agent, created, superseded_by = row
    return MemoryEntry(
        text,
        kind,
        topic="" if topic.startswith("#") else topic,
        untrusted=bool(untrusted),
        source=source,
        id=key,
        agent=agent,
        created=created,
        superseded_by=superseded_by,
    )
