"""A user's redacted values. They are outside the hash chains, so that they can be erased."""

from __future__ import annotations

import json
import re

from searoom.core.store import Journal


class UserVault:
    def __init__(self, journal: Journal, user: str) -> None:
        self._journal, self._user = journal, user

    async def hide(self, kind: str, value: str) -> str:
        kind = re.sub(r"[^A-Z]+", "_", kind.upper()).strip("_")[:30] or "VALUE"
        stored = json.dumps(value)
        async with self._journal.db.transaction(f"vault {self._user}") as sql:
            rows = await sql.execute(
                "SELECT value, placeholder FROM vault WHERE user_id = ? AND kind = ?", self._user, kind
            )
            known: dict[str, str] = dict(rows)
            if stored not in known:
                known[stored] = f"[{kind}_{len(rows) + 1}]"
                await sql.execute(
                    "INSERT INTO vault VALUES (?, ?, ?, ?)", self._user, known[stored], kind, stored
                )
        return known[stored]

    async def secrets(self) -> dict[str, str]:
        rows = await self._journal.db.execute(
            "SELECT placeholder, value FROM vault WHERE user_id = ?", self._user
        )
        return {placeholder: json.loads(value) for placeholder, value in rows}
