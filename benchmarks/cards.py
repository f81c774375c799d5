"""The card assistant on real requests to a bank, which are mostly outside its scope, and on some in scope.

Each run is stored, and then verified and replayed by a new agent in a new runtime. The requests in scope,
and the tool that each should end with, are model-labelled. With no --model, only the rules run.
"""

from __future__ import annotations

import asyncio
import csv
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import harness
from searoom import Run, Runtime, User
from searoom.examples.cards import build
from searoom.examples.cards.catalog import Catalog

OWN = {
    "What cards do you have?": "list_cards",
    "Show me cards with no annual fee": "list_cards",
    "Which cards come with lounge access?": "list_cards",
    "Give me the rundown of everything on offer": "list_cards",
    "What are the benefits of Meridian Voyager?": "get_card",
    "How much does the Albatross cost a year?": "get_card",
    "Compare Larder Plus and Compass Duo": "compare_cards",
    "Galley Rewards vs Harbor Everyday vs Skiff Starter": "compare_cards",
    "Which is better for flights, Compass Duo or Meridian Voyager?": "recommend_card",
    "Recommend a card for dining with a fee under $50": "recommend_card",
    "I spend $900 a month at the supermarket. Which card?": "recommend_card",
    "What should I use when I buy groceries and book flights?": "recommend_card",
    "I commute two hours by car every day. Anything for me?": "recommend_card",
    "We have three kids and the food shopping is huge. What would pay us back the most?": "recommend_card",
    "My job puts me on a plane every week. What do you advise?": "recommend_card",
    "Most things I buy come from websites. Ideas?": "recommend_card",
    "Recommend a card": "asked",
    "I can't decide. Choose one for me.": "asked",
    "Tell me about the Zephyr Infinite card": "declined",
    "Is the Quasar Platinum any good?": "declined",
}


def outcome(run: Run) -> str:
    if run.status != "done":
        return "asked" if run.status == "waiting" else run.status
    return run.calls[-1].tool if run.calls and run.calls[-1].ok else "declined"


def invented(run: Run, names: set[str]) -> list[str]:
    """Whatever is in bold or has the capitals of a name, and is no card in the catalogue."""
    text = "\n".join([run.output or "", *(request.text for request in run.pending)])
    found = re.findall(r"\*\*(.+?)\*\*|\b([A-Z][a-z]+(?: [A-Z][a-z]+)+)", text)
    return [name for pair in found if (name := "".join(pair)) not in names]


async def measure(requests: list[str], model: str | None, store: Path, parallel: int) -> list[dict[str, Any]]:
    names, turns = {card.name for card in Catalog().cards.values()}, asyncio.Semaphore(parallel)

    async def attempt(number: int, text: str) -> dict[str, Any]:
        row: dict[str, Any] = {"request": text, "outcome": "crashed"}
        try:
            async with turns:
                run = await runtime.run("cards", text, user=User(f"user{number}"))
            row |= {"id": run.id, "outcome": outcome(run), "invented": invented(run, names)}
            row["model_calls"] = run.usage.model_calls
        except Exception as error:
            row["error"] = repr(error)
        print(row, file=sys.stderr)
        return row

    async with Runtime(store, [build(model)]) as runtime:
        rows = await asyncio.gather(*(attempt(*each) for each in enumerate(requests)))
    async with Runtime(store, [build(model)]) as runtime:
        for row in rows:
            if "id" in row:
                row["stored"] = bool(await runtime.journal.verify(row["id"]))
                row["replayed"] = await runtime.replay(row["id"]) is None
    return rows


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", help="such as ollama:smol")
    parser.add_argument("--limit", type=int, default=40, help="how many requests to take from banking77")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--parallel", type=int, default=4, help="how many requests are under way at once")
    parser.add_argument("--store", type=Path, help="keep the runs in this file")
    flags = parser.parse_args()
    with harness.data_file(flags, "banking77/requests.csv").open(encoding="utf-8-sig", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    sample = random.Random(flags.seed).sample(texts, min(flags.limit, len(texts)))
    with tempfile.TemporaryDirectory() as folder:
        rows = asyncio.run(
            measure([*OWN, *sample], flags.model, flags.store or Path(folder, "runs.db"), flags.parallel)
        )
    own, banking = rows[: len(OWN)], rows[len(OWN) :]
    figures = {
        "model": flags.model,
        "requests": len(rows),
        "crashed": sum(row["outcome"] == "crashed" for row in rows),
        "failed": sum(row["outcome"] == "failed" for row in rows),
        "stored": sum(row.get("stored", 0) for row in rows),
        "replayed": sum(row.get("replayed", 0) for row in rows),
        "invented_cards": sum(bool(row.get("invented")) for row in rows),
        "read_by_model": sum(bool(row.get("model_calls")) for row in rows),
        "banking77": Counter(row["outcome"] for row in banking),
        "own": Counter(row["outcome"] for row in own),
        "own_as_labelled": sum(row["outcome"] == OWN[row["request"]] for row in own),
    }
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
