"""Repair models' recorded PlanBench plans, beside the same search with no plan to start from."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from benchmarks import harness
from benchmarks.planbench.strips import Atom, Grounded, Task, action
from searoom.search import SearchBudget, repair
from searoom.search.repairing import MAX_DRAFT

SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    row: dict[str, Any]
    status: str
    valid: bool
    length: int
    counts: dict[str, int]
    seconds: float


async def attempt(row: dict[str, Any], task: Task, draft: list[Atom]) -> Outcome:
    began = time.monotonic()
    budget = SearchBudget(expansions=100_000, states=500_000, seconds=SECONDS - 1)
    result = await repair(Grounded(task).problem(), draft, budget=budget)
    seconds = time.monotonic() - began
    valid = result.solved and task.valid(result.plan) and seconds <= SECONDS
    return Outcome(row, result.status, valid, len(result.plan), result.counts, seconds)


def mean(numbers: list[float]) -> float | None:
    return round(fmean(numbers), 4) if numbers else None


def summary(outcomes: list[Outcome]) -> dict[str, Any]:
    basic = [each for each in outcomes if each.row["set"].startswith("basic")]
    hard = [each for each in outcomes if each.row["set"] == "hard"]
    unsolvable = [each for each in outcomes if each.row["set"] == "unsolvable"]
    figures: dict[str, Any] = {}
    for prefix, group in (("", basic), ("hard_", hard)):
        scored = [each for each in group if each.valid and each.row["optimal_length"]]
        figures |= {
            f"{prefix}valid_rate": mean([each.valid for each in group]),
            f"{prefix}length_ratio": mean([each.length / each.row["optimal_length"] for each in scored]),
            f"{prefix}expansions": mean([each.counts["expansions"] for each in group]),
            f"{prefix}states": mean([each.counts["states"] for each in group]),
            f"{prefix}within_50": mean([each.valid and each.counts["expansions"] <= 50 for each in group]),
        }
    return figures | {
        "hard_max_seconds": round(max((each.seconds for each in hard), default=0), 2),
        "unsolvable_claimed": sum(each.status == "solved" for each in unsolvable),
        "unsolvable_proved": mean([each.status == "no_solution" for each in unsolvable]),
    }


async def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--recorded",
        nargs="+",
        default=["gpt-4o", "gpt-4o-mini"],
        help="whose plans to repair: the first of these models that answered each problem",
    )
    parser.add_argument("--every", type=int, default=1, help="use every Nth problem")
    flags = parser.parse_args()
    rows = harness.read_jsonl(harness.data_file(flags, "planbench/problems.jsonl"))[:: flags.every]
    seeded, alone = [], []
    recorded: dict[str, list[bool]] = {}
    for row in rows:
        domain = harness.data_file(flags, f"planbench/{row['domain']}.pddl").read_text("utf-8-sig")
        task, plans = Task(domain, row["problem"]), row.get("recorded_plans") or {}
        model = next((name for name in flags.recorded if name in plans), None)
        draft = [action(step) for step in (plans.get(model) or [])[:MAX_DRAFT]]
        if model:
            recorded.setdefault(f"{row['domain']} {row['set']}, {model}", []).append(task.valid(draft))
        seeded.append(await attempt(row, task, draft))
        alone.append(await attempt(row, task, []))
    harness.report(
        flags,
        {
            "problems": len(rows),
            "recorded_valid": {name: f"{sum(valid)}/{len(valid)}" for name, valid in recorded.items()},
            **summary(seeded),
            **{f"{name}_without_model": figure for name, figure in summary(alone).items()},
        },
    )


if __name__ == "__main__":
    asyncio.run(main())
