"""Reserves shares of limits, atomically across processes.

Amounts are whole millionths, so that 0.1 and 0.2 fit under 0.3. A share keeps its running total, so a
reservation costs the same however many came before it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal

from searoom.core.authority import Charge
from searoom.core.store import Database, Sql
from searoom.core.values import digest

_UNIT = 1_000_000
_LARGEST = 2**62


class OverLimit(Exception):
    def __init__(self, charge: Charge, used: float) -> None:
        super().__init__(
            f'The limit "{charge.limit}" allows {charge.max:.15g}; {used:.15g} is used,'
            f" and this call needs {charge.amount:.15g}. {charge.reason}".rstrip()
        )
        self.limit = charge.limit


async def reserve(db: Database, holder: str, charges: Sequence[Charge], now: float) -> None:
    """Take all the charges in place of any that `holder` has, or raise `OverLimit` and change nothing."""
    async with db.transaction("limits") as sql:
        await _give_back(sql, holder)
        shares: dict[str, list[Charge]] = {}
        for charge in charges:
            shares.setdefault(digest([charge.limit, charge.key], 32), []).append(charge)
        # A child's policy and its parent's may name the same limit. Both hold, and the call counts once.
        for share, claims in shares.items():
            amount = max(
                _units(each.amount) if math.isfinite(each.amount) else 2 * _LARGEST for each in claims
            )
            for charge in claims:
                since = now - charge.window if charge.window else 0.0
                used = await _used(sql, share, since)
                if used + amount > _units(charge.max):
                    raise OverLimit(charge, used / _UNIT)
            await sql.execute("INSERT INTO charges VALUES (?, ?, ?, ?)", holder, share, amount, now)
            await sql.execute(
                "INSERT INTO shares VALUES (?, ?, ?)"
                " ON CONFLICT (share) DO UPDATE SET used = excluded.used, since = excluded.since",
                *(share, used + amount, since),
            )


async def rehearse(db: Database, taken: dict[str, int], charges: Sequence[Charge], now: float) -> None:
    """`reserve` for a dry run, whose shares go into `taken` and not into the store."""
    wanted: dict[str, int] = {}
    async with db.transaction("limits") as sql:
        for charge in charges:
            share = digest([charge.limit, charge.key], 32)
            wanted[share] = taken.get(share, 0) + _units(charge.amount)
            used = await _used(sql, share, now - charge.window if charge.window else 0.0)
            if used + wanted[share] > _units(charge.max):
                raise OverLimit(charge, (used + taken.get(share, 0)) / _UNIT)
    taken |= wanted


async def release(db: Database, holder: str) -> None:
    """Give back what a call reserved, once it is known not to have happened."""
    if await db.execute("SELECT 1 FROM charges WHERE holder = ? LIMIT 1", holder):
        async with db.transaction("limits") as sql:
            await _give_back(sql, holder)


def _units(amount: float) -> int:
    """A negative amount counts as nothing: it never makes room."""
    return math.ceil(Decimal(f"{min(max(amount, 0), _LARGEST / _UNIT):.15g}") * _UNIT)


async def _give_back(sql: Sql, holder: str) -> None:
    for share, amount, at in await sql.execute(
        "DELETE FROM charges WHERE holder = ? RETURNING share, amount, at", holder
    ):
        await sql.execute(
            "UPDATE shares SET used = used - ? WHERE share = ? AND since <= ?", amount, share, at
        )


async def _used(sql: Sql, share: str, since: float) -> int:
    rows = await sql.execute("SELECT used, since FROM shares WHERE share = ?", share)
    used, counted_from = rows[0] if rows else (0, since)
    if since == counted_from:
        return int(used)
    [(between,)] = await sql.execute(
        "SELECT coalesce(sum(amount), 0) FROM charges WHERE share = ? AND at >= ? AND at < ?",
        *(share, min(since, counted_from), max(since, counted_from)),
    )
    return int(used - between if since > counted_from else used + between)
