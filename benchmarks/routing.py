"""How many model calls learned routes avoid on a stream of real requests, and how often they are wrong.

Every request is a run on the real runtime, from an empty playbook, with `learn` called every 50 runs. No
model is called: the gold label stands in for one. Each distinct text is embedded once, by all-MiniLM-L6-v2,
ahead of the stream, and the router is given that vector when its turn comes.
"""

from __future__ import annotations

import asyncio
import csv
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any, Literal

import numpy

from benchmarks import harness
from searoom import Agent, Runtime
from searoom.core.values import digest
from searoom.learning import Learning, Playbook, Routes, Signal, learn
from searoom.memory import LocalEmbedder
from searoom.testing import FunctionModel

LEARN_EVERY = 50


class Embedded:
    name = "embedded ahead"

    def __init__(self, vectors: dict[str, Any]) -> None:
        self.vectors = vectors

    async def __call__(self, texts: Sequence[str], /) -> Sequence[Sequence[float]]:
        return [self.vectors[text] for text in texts]


async def embedded(texts: Sequence[str], cache: Path | None) -> Embedded:
    distinct = sorted(set(texts))
    path = cache / f"{digest(distinct)}.npy" if cache else None
    if path and path.exists():
        vectors = numpy.load(path)
    else:
        vectors = numpy.array(await LocalEmbedder()(distinct), numpy.float32)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            numpy.save(path, vectors)
    return Embedded(dict(zip(distinct, vectors, strict=True)))


async def measure(flags: Namespace) -> dict[str, Any]:
    with harness.data_file(flags, f"{flags.set}/requests.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["text"], row["label"]) for row in csv.DictReader(file)]
    random, labels = Random(flags.seed), sorted({label for _, label in rows})
    random.shuffle(rows)
    rows = rows[: flags.rows]
    embedder = None if flags.words_only else await embedded([text for text, _ in rows], flags.cache)

    def teacher(request: object) -> str:
        mistaken = random.random() < flags.noise
        return random.choice([label for label in labels if label != gold]) if mistaken else gold

    signals = [Signal("right")] if flags.outcomes else []
    learning = Learning(
        *signals, routes=Routes(flags.risk, embedder=embedder), review_every=None, seed=flags.seed
    )
    output: Any = Literal[tuple(labels)]
    agent = Agent(FunctionModel(teacher), name="triage", output=output, middleware=[learning])
    results, began = [], time.process_time()
    async with Runtime("sqlite:///:memory:") as runtime:
        for number, (text, gold) in enumerate(rows, 1):
            run = await runtime.run(agent, text, run_id=str(number))
            results.append((not run.usage.model_calls, run.output != gold, gold))
            if flags.outcomes:
                await runtime.record_outcome(run.id, "right", run.output == gold)
            if number % LEARN_EVERY == 0:
                for line in (await learn(runtime, agent)).done:
                    if flags.verbose:
                        print(number, line, flush=True)
        versions = await Playbook(runtime, agent.name).versions()

    def share(values: Sequence[bool]) -> float:
        return round(sum(values) / max(len(values), 1), 4)

    last = results[-(len(results) // 5) :]
    outside = [(routed, wrong) for routed, wrong, gold in results if gold == "oos"]
    return {
        "set": flags.set,
        "teacher": f"the gold label, wrong {flags.noise:.0%} of the time",
        "requests": len(rows),
        "risk": flags.risk,
        "avoided": share([routed for routed, _, _ in results]),
        "avoided_last_fifth": share([routed for routed, _, _ in last]),
        "error": share([wrong for routed, wrong, _ in results if routed]),
        "error_last_fifth": share([wrong for routed, wrong, _ in last if routed]),
        "error_of_all_answers": share([wrong for _, wrong, _ in results]),
        "out_of_scope": len(outside),
        "out_of_scope_misrouted": sum(routed and wrong for routed, wrong in outside),
        "promotions": sum(any(change.status == "live" for change in each.history) for each in versions[1:]),
        "cpu_seconds": round(time.process_time() - began),
    }


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--set", default="banking77", choices=["banking77", "clinc150"])
    parser.add_argument("--risk", type=float, default=0.03)
    parser.add_argument(
        "--noise", type=float, default=0.0, help="how often the teacher is wrong, such as 0.1"
    )
    parser.add_argument(
        "--outcomes", action="store_true", help="tell the agent whether each answer was right"
    )
    parser.add_argument("--words-only", action="store_true", help="use no embeddings")
    parser.add_argument("--seed", type=int, default=0, help="shuffles the requests")
    parser.add_argument("--rows", type=int, help="stream only this many")
    parser.add_argument("--cache", type=Path, help="a folder that keeps embeddings between runs")
    parser.add_argument("--verbose", action="store_true", help="print each change to the playbook")
    flags = parser.parse_args()
    harness.report(flags, asyncio.run(measure(flags)))


if __name__ == "__main__":
    main()
