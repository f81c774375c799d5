"""Solve NATURAL PLAN's calendars, trips and meetings as typed constraint problems.

A plain parser, written for these templates, compiles the requests. So the main figures measure the problem
format and the solver, and no model. With --model, a model compiles instead, beside its own direct answers.
"""

from __future__ import annotations

import time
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


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--limit", type=int, help="use the first N rows of each family")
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
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
