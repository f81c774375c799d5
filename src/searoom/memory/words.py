"""Full-text search. All the SQL that differs by dialect is in `_matching` and `prepare`.

A store only says which memories hold a word. Ranking is done here, from one scope's counts alone.
"""

from __future__ import annotations

import heapq
import math
from weakref import WeakKeyDictionary

from searoom.context.terms import stem, words
from searoom.core.errors import StoreError
from searoom.core.store import Database

MAX_WORDS = 16
COMMON = 2000
"""Of the memories that hold a word, only so many of the newest count. This bounds a search."""
_CREATE = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS memory_words USING fts5 (scope, text, content = memories,"
    " content_rowid = key, columnsize = 0, detail = column,"
    " tokenize = 'porter unicode61 remove_diacritics 2')"
)
_TRIGGERS = {
    "memory_words_add": "AFTER INSERT ON memories BEGIN"
    " INSERT INTO memory_words (rowid, scope, text) VALUES (new.key, new.scope, new.text); END",
    "memory_words_drop": "AFTER DELETE ON memories BEGIN INSERT INTO memory_words"
    " (memory_words, rowid, scope, text) VALUES ('delete', old.key, old.scope, old.text); END",
}
_indexed: WeakKeyDictionary[Database, bool] = WeakKeyDictionary()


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
    distinct = list({stem(word): word for word in words(query[:4000]) if len(word) < 60}.values())
    wanted = sorted(distinct, key=len, reverse=True)[:MAX_WORDS]
    scores: dict[int, float] = {}
    common = []
    for word in wanted:
        keys = await _matching(db, scope, [word])
        weight = math.log(1 + 4 * COMMON / (len(keys) + 1))
        for key in keys:
            scores[key] = scores.get(key, 0.0) + weight
        if len(keys) == COMMON:
            common.append(word)
    if common and len(wanted) > 1:
        # An old memory may hold every word, and be among the newest for none.
        for key in await _matching(db, scope, wanted):
            scores[key] = math.inf
    return heapq.nlargest(limit, scores, key=lambda key: (scores[key], key))


async def _matching(db: Database, scope: str, wanted: list[str]) -> list[int]:
    """The newest memories that hold all these words, which are letters and digits only."""
    if await prepare(db):
        match = " AND ".join([f'scope:"{scope}"', *(f'text:"{word}"' for word in wanted)])
        found = "SELECT rowid AS key FROM memory_words(?) ORDER BY rowid DESC LIMIT ?"
        [(joined,)] = await db.execute(f"SELECT group_concat(key) FROM ({found})", match, COMMON)
        return list(map(int, joined.split(","))) if joined else []
    if db.dialect == "postgresql":
        holds, params = "to_tsvector('english', text) @@ plainto_tsquery('english', ?)", [" ".join(wanted)]
    else:
        holds, params = " AND ".join(["text LIKE ?"] * len(wanted)), [f"%{stem(word)}%" for word in wanted]
    rows = await db.execute(
        f"SELECT key FROM memories WHERE scope = ? AND superseded_by IS NULL AND {holds}"
        " ORDER BY key + 0 DESC LIMIT ?",
        *(scope, *params, COMMON),
    )
    return [key for (key,) in rows]
