"""Search over 100,000 memories: latency with embedding time apart, and how much the shortcuts miss.

Texts are the real requests of banking77 and clinc150. Embedding 100,000 takes too long, so `--embedded` of
them get real vectors, and each other memory is a synthetic blend: two texts joined, and their vectors mixed.
Queries are held-out requests, embedded by the real model.
"""

from __future__ import annotations

import asyncio
import csv
import random
import statistics
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy

from benchmarks import harness
from searoom import Runtime
from searoom.memory import LocalEmbedder, Memories, MemoryEntry, vectors


class Table:
    """An embedder that looks vectors up, so that searches are timed without the model."""

    name = "table"

    def __init__(self) -> None:
        self.rows: dict[str, Any] = {"probe": numpy.ones(384)}

    async def __call__(self, texts: Sequence[str]) -> Any:
        return [self.rows[text] for text in texts]


def milliseconds(times: list[float]) -> dict[str, float]:
    cuts = statistics.quantiles(times, n=20, method="inclusive")
    return {"p50_ms": round(cuts[9] * 1000, 2), "p95_ms": round(cuts[18] * 1000, 2)}


async def timed(search: Any, queries: list[str]) -> dict[str, float]:
    wall, cpu = [], []
    for query in queries:
        began, spent = time.perf_counter(), time.process_time()
        await search(query)
        wall.append(time.perf_counter() - began)
        cpu.append(time.process_time() - spent)
    return milliseconds(wall) | {"cpu_p95_ms": milliseconds(cpu)["p95_ms"]}


async def measure(flags: Any, folder: str) -> dict[str, Any]:
    texts = set()
    for name in ("banking77", "clinc150"):
        with harness.data_file(flags, f"{name}/requests.csv").open(encoding="utf-8-sig", newline="") as file:
            texts |= {" ".join(row["text"].split())[:450] for row in csv.DictReader(file)}
    chance = random.Random(0)
    sample = chance.sample(sorted(texts - {""}), min(flags.queries + flags.embedded, len(texts) - 1))
    queries, real = sample[: flags.queries], sample[flags.queries :]

    model, table = LocalEmbedder(), Table()
    table.rows |= zip(sample, vectors.unit(await model(sample), len(sample), model.name), strict=True)
    stored = dict.fromkeys(real[: flags.memories])
    while len(stored) < flags.memories:
        first, second = chance.sample(real, 2)
        stored[text := f"{first}; {second}"] = None
        table.rows[text] = 0.7 * table.rows[first] + 0.3 * table.rows[second]

    async with Runtime(flags.store or f"{folder}/memory.db") as rt:
        # The worst case: every memory belongs to the user who searches.
        user = f"benchmark-{time.time_ns()}"
        both, by_words = Memories(rt.journal, user, "a", embedder=table), Memories(rt.journal, user, "a")
        facts = await both.add(*(MemoryEntry(text) for text in stored))
        await both.reindex()
        began = time.perf_counter()
        await both.search(queries[0])
        first_search = time.perf_counter() - began
        hybrid = await timed(both.search, queries)
        full_text = await timed(by_words.search, queries)

        matrix = vectors.unit([table.rows[text] for text in stored], len(stored), table.name)
        space, hits = both._space(f"{table.name}/{matrix.shape[1]}"), 0
        for query in queries:
            exact = {facts[place].id for place in numpy.argsort(-(matrix @ table.rows[query]))[:10]}
            near = await vectors.nearest(rt.journal.db, space, table.rows[query], 10)
            hits += len(exact & {key for key, _ in near})
    return {
        "memories": len(stored),
        "real_vectors": min(len(real), len(stored)),
        "synthetic_vectors": max(len(stored) - len(real), 0),
        "queries": len(queries),
        **hybrid,
        "full_text_only": full_text,
        "embedding": await timed(lambda query: model([query]), queries),
        "first_search_ms": round(first_search * 1000),
        "vector_recall_at_10": round(hits / (10 * len(queries)), 3),
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--embedded", type=int, default=5000, help="how many get real vectors")
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--store", help="a scratch store's URL; the default is a temporary SQLite file")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        harness.report(flags, asyncio.run(measure(flags, folder)))


if __name__ == "__main__":
    main()
