"""Nearest vectors within a space: one user's memories of one agent, from one embedding model.

The signs of the vectors pick candidates, and the vectors themselves rank them. Only keys and signs are ever
cached, and candidates are read from the store, so a deleted memory cannot come back. PostgreSQL with
pgvector searches on the server instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from searoom.core.errors import ModelError, require
from searoom.core.store import Database, Sql

CANDIDATES = 400
CACHED_SPACES = 32
_sketches: WeakKeyDictionary[Database, dict[str, tuple[Any, Any]]] = WeakKeyDictionary()
_pgvector: WeakKeyDictionary[Database, bool] = WeakKeyDictionary()


def unit(vectors: Sequence[Sequence[float]], count: int, embedder: str) -> Any:
    numpy = require("numpy", "embeddings")
    try:
        matrix = numpy.asarray(vectors, dtype=numpy.float32)
    except (TypeError, ValueError):
        matrix = numpy.empty(0)
    if matrix.ndim != 2 or len(matrix) != count or not matrix.size or not numpy.isfinite(matrix).all():
        raise ModelError(f'The embedder "{embedder}" must return one vector of numbers for each text.')
    return matrix / numpy.maximum(numpy.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)


async def put(sql: Sql, space: str, memory: int, vector: Any) -> None:
    await sql.execute("DELETE FROM memory_vectors WHERE memory = ?", memory)
    await sql.execute(
        "INSERT INTO memory_vectors (memory, space, sketch, vector) VALUES (?, ?, ?, ?)",
        *(memory, space, _sketch(vector), vector.astype("<f2").tobytes()),
    )


async def nearest(db: Database, space: str, query: Any, limit: int) -> list[tuple[int, float]]:
    """Keys of memories and their cosines, the best first."""
    if db.dialect == "postgresql" and await _has_pgvector(db):
        return await _on_the_server(db, space, query, limit)
    numpy = require("numpy", "embeddings")
    keys = await _candidates(db, space, query)
    if not keys:
        return []
    rows = await db.execute(
        f"SELECT memory, vector FROM memory_vectors WHERE key IN ({','.join(map(str, keys))})"
    )
    if len(rows) < len(keys) * 0.9 and space in _sketches[db]:
        del _sketches[db][space]
        return await nearest(db, space, query, limit)  # Many have been deleted since they were cached.
    matrix = numpy.frombuffer(b"".join(vector for _, vector in rows), "<f2").reshape(len(rows), len(query))
    cosines = matrix.astype(numpy.float32) @ query
    return [(rows[place][0], float(cosines[place])) for place in numpy.argsort(-cosines)[:limit]]


async def _candidates(db: Database, space: str, query: Any) -> list[int]:
    numpy, cache = require("numpy", "embeddings"), _sketches.setdefault(db, {})
    signs = numpy.frombuffer(_sketch(query), numpy.uint64)[:, None]
    keys, sketches = cache.pop(space, (numpy.empty(0, numpy.int64), signs[:, :0]))
    if rows := await db.execute(
        "SELECT key, sketch FROM memory_vectors WHERE space = ? AND key > ? ORDER BY key",
        *(space, int(keys[-1]) if len(keys) else 0),
    ):
        added = numpy.frombuffer(b"".join(sketch for _, sketch in rows), numpy.uint64).reshape(len(rows), -1)
        keys = numpy.concatenate([keys, [key for key, _ in rows]])
        sketches = numpy.ascontiguousarray(numpy.concatenate([sketches, added.T], axis=1))
    if len(keys) > CANDIDATES:
        cache[space] = keys, sketches
        if len(cache) > CACHED_SPACES:
            del cache[next(iter(cache))]
        distances = numpy.bitwise_count(sketches ^ signs).sum(axis=0, dtype=numpy.int32)
        keys = keys[numpy.argpartition(distances, CANDIDATES)[:CANDIDATES]]
    return list(keys.tolist())


def _sketch(vector: Any) -> bytes:
    bits: bytes = require("numpy", "embeddings").packbits(vector > 0).tobytes()
    return bits + bytes(-len(bits) % 8)


async def _has_pgvector(db: Database) -> bool:
    if db not in _pgvector:
        [(found,)] = await db.execute("SELECT to_regtype('vector') IS NOT NULL")
        if found:
            async with db.transaction("pgvector") as sql:
                await sql.execute(
                    "CREATE TABLE IF NOT EXISTS memory_pgvector ("
                    "key BIGINT PRIMARY KEY REFERENCES memory_vectors ON DELETE CASCADE,"
                    " memory BIGINT NOT NULL, space TEXT NOT NULL, embedding vector NOT NULL)"
                )
                await sql.execute(
                    "CREATE INDEX IF NOT EXISTS memory_pgvector_by_space ON memory_pgvector (space, key)"
                )
        _pgvector[db] = found
    return _pgvector[db]


async def _on_the_server(db: Database, space: str, query: Any, limit: int) -> list[tuple[int, float]]:
    """pgvector's table is a copy that catches up, so the extension can be added at any time."""
    numpy = require("numpy", "embeddings")
    while rows := await db.execute(
        "SELECT key, vector FROM memory_vectors WHERE space = ?"
        " AND key > (SELECT coalesce(max(key), 0) FROM memory_pgvector WHERE space = ?)"
        " ORDER BY key LIMIT 500",
        *(space, space),
    ):
        await db.execute(
            "INSERT INTO memory_pgvector SELECT key, memory, space, given::vector FROM memory_vectors"
            " JOIN unnest(?::bigint[], ?::text[]) AS copies (key, given) USING (key) ON CONFLICT DO NOTHING",
            [key for key, _ in rows],
            [str(numpy.frombuffer(vector, "<f2").tolist()) for _, vector in rows],
        )
    rows = await db.execute(
        "SELECT memory, embedding <#> ?::vector AS distance FROM memory_pgvector WHERE space = ?"
        " ORDER BY distance LIMIT ?",
        *(str(query.tolist()), space, limit),
    )
    return [(memory, -distance) for memory, distance in rows]
