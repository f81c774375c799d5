"""Times the two things that more workers do not speed up."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from statistics import median
from typing import Any

from searoom import Runtime
from searoom.core.authority import Charge
from searoom.journal import limits
from searoom.workers.relay import DECIDED

WAITING = 100_000


async def ceilings(runtime: Runtime) -> dict[str, float]:
    db, charge = runtime.journal.db, Charge(limit="ceiling", key="", amount=1, max=1e9, window=3600)
    reserving = await _median_ms(200, lambda n: limits.reserve(db, f"call {n}", [charge], time.time()))
    await db.execute(
        "INSERT INTO runs (id, agent, user_id, thread, parent, message, created, updated, status, seq, head,"
        " writer, lease, turn) SELECT 'w' || n, 'shop', 'u', 'w' || n, '', repeat('x', 100), 0, 0,"
        f" 'waiting', 1, '', '', 0, 1 FROM generate_series(1, {WAITING}) AS n"
    )
    await db.execute("ANALYZE runs")
    looking = await _median_ms(15, lambda _: db.execute(f"SELECT id FROM runs WHERE {DECIDED}", time.time()))
    return {"limit_reservation_ms": reserving, f"look_through_{WAITING}_waiting_ms": looking}


async def _median_ms(times: int, work: Callable[[int], Awaitable[Any]]) -> float:
    spans = []
    for number in range(times):
        began = time.perf_counter()
        await work(number)
        spans.append(time.perf_counter() - began)
    return round(median(spans) * 1000, 1)
