"""A user's redacted values. They are outside the hash chains, so that they can be erased."""

from __future__ import annotations

import json
import re

from searoom.core.store import Journal
from searoom.core.values import digest


class UserVault:
    def __init__(self, journal: Journal, user: str) -> None:
        self._journal, self._user = journal, user

    async def hide(self, kind: str, value: str) -> str:
        kind = re.sub(r"[^A-Z]+", "_", kind.upper()).strip("_")[:30] or "VALUE"
        key = digest(value, 32)
        async with self._journal.db.transaction(f"vault {self._user}") as sql:
            mine = "FROM vault WHERE user_id = ? AND kind = ?"
            if known := await sql.execute(f"SELECT placeholder {mine} AND digest = ?", self._user, kind, key):
                return str(known[0][0])
            [(number,)] = await sql.execute(f"SELECT 1 + coalesce(max(number), 0) {mine}", self._user, kind)
            row = (self._user, kind, number, f"[{kind}_{number}]", key, json.dumps(value))
            await sql.execute("INSERT INTO vault VALUES (?, ?, ?, ?, ?, ?)", *row)
        return row[3]

    async def secrets(self) -> dict[str, str]:
        rows = await self._journal.db.execute(
            "SELECT placeholder, value FROM vault WHERE user_id = ?", self._user
        )
        return {placeholder: json.loads(value) for placeholder, value in rows}
