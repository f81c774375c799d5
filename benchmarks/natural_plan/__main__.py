"""Solve NATURAL PLAN's calendars, trips and meetings as typed constraint problems.

A plain parser, written for these templates, compiles the requests. So the main figures measure the problem
format and the solver, and no model. With --model, a model compiles instead, beside its own direct answers.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections import Counter
from typing import Any

from benchmarks import harness
from benchmarks.natural_plan import calendars, meetings, trips
from searoom.search import solve

FAMILIES: dict[str, Any] = {"calendar": calendars, "trip": trips, "meeting": meetings}


def gold(row: dict[str, Any]) -> str:
    plan = row["golden_plan"]
    return plan if isinstance(plan, str) else " ".join(plan)


def share(family: str, rows: list[dict[str, Any]], answers: list[str]) -> float:
    """The valid answers, judged from their text. A day must have as many meetings as the gold one."""
    right = 0
    for row, answer in zip(rows, answers, strict=True):
        request = FAMILIES[family].Request(row["prompt"])
        right += request.score(answer) >= (gold(row).count("You meet ") if family == "meeting" else 1)
    return round(right / max(1, len(rows)), 4)


def parsed_and_solved(family: str, prompt: str) -> str:
    request = FAMILIES[family].Request(prompt)
    solution = solve(request.compile(), seconds=30)
    return request.render(solution.values) if solution.solved else ""


def with_model(flags: argparse.Namespace, data: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    from benchmarks.natural_plan.live import agents

    figures: dict[str, Any] = {"name": flags.model, "compiled": {}, "direct": {}, "endings": {}}
    for family, rows in data.items():
        for way, agent in agents(
            flags.model, FAMILIES[family].FORMAT, flags.max_tokens, flags.attempts
        ).items():
            answers = []
            for row in rows:
                run = agent.run_sync(row["prompt"])
                print(row["id"], way, run.status, repr(run.output or run.error)[:300], file=sys.stderr)
                answers.append(run.output or "")
                figures["endings"].setdefault(way, Counter())[run.status] += 1
            figures[way][family] = share(family, rows, answers)
    return figures


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--limit", type=int, help="use the first N rows of each family")
    parser.add_argument("--model", help="also let this model compile, and answer directly")
    parser.add_argument("--max-tokens", type=int, default=4000, help="for each of the model's replies")
    parser.add_argument("--attempts", type=int, default=3, help="at a well-formed problem")
    flags = parser.parse_args()
    data = {
        family: harness.read_jsonl(harness.data_file(flags, f"natural_plan/{family}.jsonl"))[: flags.limit]
        for family in FAMILIES
    }
    figures: dict[str, Any] = {"compiled_by": "a plain parser", "rows": sum(map(len, data.values()))}
    began = time.process_time()
    for family, rows in data.items():
        figures[family] = share(family, rows, [parsed_and_solved(family, row["prompt"]) for row in rows])
    figures["cpu_seconds"] = round(time.process_time() - began, 1)
    # The gold plans test the parser and the judge: all of them should pass.
    for name, answer in (("recorded", lambda row: row["recorded_prediction"]), ("gold", gold)):
        figures[name] = {
            family: share(family, rows, list(map(answer, rows))) for family, rows in data.items()
        }
    if flags.model:
        figures["model"] = with_model(flags, data)
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
