"""Full-text search. All the SQL that differs by dialect is in `_matching` and `prepare`.

A store only says which memories hold a term. Each term starts with its scope, so a search reads one user's
part of the index, and matches and ranks the same on every store.
"""

from __future__ import annotations

import heapq
import math
from weakref import WeakKeyDictionary

from searoom.context.terms import stem, words
from searoom.core.errors import StoreError
from searoom.core.store import Database

MAX_WORDS = 32
COMMON = 2000
"""Of the memories that hold a word, only so many of the newest count. This bounds a search."""
_CREATE = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS memory_words USING fts5"
    " (terms, content = memories, content_rowid = key, columnsize = 0, detail = none, tokenize = ascii)"
)
_TRIGGERS = {
    "memory_words_add": "AFTER INSERT ON memories BEGIN"
    " INSERT INTO memory_words (rowid, terms) VALUES (new.key, new.terms); END",
    "memory_words_drop": "AFTER DELETE ON memories BEGIN"
    " INSERT INTO memory_words (memory_words, rowid, terms) VALUES ('delete', old.key, old.terms); END",
}
_indexed: WeakKeyDictionary[Database, bool] = WeakKeyDictionary()


def terms(scope: str, text: str) -> list[str]:
    return list(dict.fromkeys(scope[:10] + stem(word[:60]) for word in words(text)))


async def prepare(db: Database) -> bool:
    """Whether SQLite's index is in use. It is made here, as a migration cannot count on FTS5."""
    if db.dialect == "sqlite" and db not in _indexed:
        available = await _has_fts5(db)
        async with db.transaction() as sql:
            live = bool(await sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'memory_words_add'"))
            if available and not live:
                await sql.execute(_CREATE)
                await sql.execute("INSERT INTO memory_words (memory_words) VALUES ('rebuild')")
            for name, body in _TRIGGERS.items() if available != live else ():
                await sql.execute(f"CREATE TRIGGER {name} {body}" if available else f"DROP TRIGGER {name}")
        _indexed[db] = available
    return _indexed.get(db, False)


async def _has_fts5(db: Database) -> bool:
    try:
        return bool(await db.execute("SELECT fts5_source_id()"))
    except StoreError as error:
        if "no such function" not in str(error):
            raise
        return False


async def ranked(db: Database, scope: str, query: str, limit: int) -> list[int]:
    """Keys of memories, the best first. Some may have been superseded."""
    wanted = terms(scope, query[:4000])[:MAX_WORDS]
    scores: dict[int, float] = {}
    common = False
    for word in wanted:
        keys = await _matching(db, scope, [word])
        weight = math.log(1 + 4 * COMMON / (len(keys) + 1))
        for key in keys:
            scores[key] = scores.get(key, 0.0) + weight
        common = common or len(keys) == COMMON
    if common and len(wanted) > 1:
        # An old memory may hold every word, and be among the newest for none.
        for key in await _matching(db, scope, wanted):
            scores[key] = math.inf
    return heapq.nlargest(limit, scores, key=lambda key: (scores[key], key))


async def _matching(db: Database, scope: str, wanted: list[str]) -> list[int]:
    """The newest memories that hold all these terms, which are letters and digits only."""
    if await prepare(db):
        match = " AND ".join(f'"{term}"' for term in wanted)
        found = "SELECT rowid AS key FROM memory_words(?) ORDER BY rowid DESC LIMIT ?"
        [(joined,)] = await db.execute(f"SELECT group_concat(key) FROM ({found})", match, COMMON)
        return list(map(int, joined.split(","))) if joined else []
    if db.dialect == "postgresql":
        holds, params = "array_to_tsvector(string_to_array(terms, ' ')) @@ ?::tsquery", [" & ".join(wanted)]
    else:
        holds = " AND ".join(["scope = ?", *["instr(' ' || terms || ' ', ?)"] * len(wanted)])
        params = [scope, *(f" {term} " for term in wanted)]
    rows = await db.execute(
        f"SELECT key FROM memories WHERE superseded_by IS NULL AND {holds} ORDER BY key + 0 DESC LIMIT ?",
        *(*params, COMMON),
    )
    return [key for (key,) in rows]
