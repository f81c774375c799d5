"""Solve NATURAL PLAN's calendars, trips and meetings as typed constraint problems.

A plain parser, written for these templates, compiles the requests. So the main figures measure the problem
format and the solver, and no model. With --model, a model compiles instead, beside its own direct answers.
"""

from __future__ import annotations

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from benchmarks import harness
from benchmarks.natural_plan import calendars, meetings, trips
from searoom import SearoomError
from searoom.search import solve

T = TypeVar("T")
FAMILIES: dict[str, Any] = {"calendar": calendars, "trip": trips, "meeting": meetings}


def gold(row: dict[str, Any]) -> str:
    plan = row["golden_plan"]
    return plan if isinstance(plan, str) else " ".join(plan)


def soft(row: dict[str, Any], work: Callable[[], T], otherwise: T) -> T:
    """A row that the parser cannot read counts as wrong, and does not stop the others."""
    try:
        return work()
    except (SearoomError, LookupError, ValueError, TypeError) as error:
        print(f"{row.get('id')} counts as wrong: {error!r:.200}", file=sys.stderr)
        return otherwise


def share(family: str, rows: list[dict[str, Any]], answers: list[str | None]) -> float:
    """The valid answers, judged from their text. A day must have as many meetings as the gold one."""

    def right(row: dict[str, Any], answer: str) -> bool:
        needed = gold(row).count("You meet ") if family == "meeting" else 1
        return bool(FAMILIES[family].Request(row["prompt"]).score(answer) >= needed)

    judged = zip(rows, answers, strict=True)
    count = sum(soft(row, partial(right, row, answer), False) for row, answer in judged if answer is not None)
    return round(count / max(1, len(rows)), 4)


def parsed_and_solved(family: str, prompt: str) -> str | None:
    request = FAMILIES[family].Request(prompt)
    solution = solve(request.compile(), seconds=30)
    return request.render(solution.values) if solution.solved else None


def compiled(family: str, rows: list[dict[str, Any]]) -> float:
    answers = [soft(row, partial(parsed_and_solved, family, row["prompt"]), None) for row in rows]
    return share(family, rows, answers)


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
                answers.append(run.output)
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
        figures[family] = compiled(family, rows)
    figures["cpu_seconds"] = round(time.process_time() - began, 1)
    # The gold plans test the parser and the judge: all of them should pass.
    for name, answer in (("recorded", lambda row: row.get("recorded_prediction")), ("gold", gold)):
        figures[name] = {
            family: share(family, rows, list(map(answer, rows))) for family, rows in data.items()
        }
    if flags.model:
        figures["model"] = with_model(flags, data)
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
