"""Where runs are kept."""

from __future__ import annotations

import re
from os import PathLike, fspath

from searoom.core.errors import UsageError, require
from searoom.core.store import Journal
from searoom.journal.memory import MemoryJournal

_FORMS = "Use memory://, sqlite:///relative.db, sqlite:////absolute.db or postgresql://host/database."


async def open_journal(url: str | PathLike[str]) -> Journal:
    """Open the store that a URL, spelled as in SQLAlchemy, or a plain path names."""
    url = fspath(url)
    found = re.match(r"(\w+)(?:\+\w+)?://(.*)", url, re.DOTALL)
    scheme, rest = (found[1].lower(), found[2]) if found else ("sqlite", "/" + url)
    if scheme == "memory" or (scheme == "sqlite" and found and rest in ("", "/:memory:")):
        return MemoryJournal()

    from searoom.journal.sql import SqlJournal

    if scheme == "sqlite":
        from searoom.journal.sqlite import Sqlite

        if found and "?" in rest:
            raise UsageError(f'The store "{url}" has options, which Searoom sets itself. End it at the "?".')
        if not rest.startswith("/") or rest == "/":
            raise UsageError(f'The store "{url}" names no file. {_FORMS}')
        return SqlJournal(await Sqlite(rest[1:]).open())
    if scheme in ("postgresql", "postgres"):
        require("psycopg_pool", "postgres")
        from searoom.journal.postgres import Postgres

        return SqlJournal(await Postgres(f"postgresql://{rest}").open())
    raise UsageError(f'Unknown kind of store "{scheme}". {_FORMS}')
