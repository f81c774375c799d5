"""Compare the search algorithms on the Game of 24, with GPT-4's recorded values and without.

No model is called. The values were recorded in another search, so many states have none.
"""

from __future__ import annotations

import asyncio
import csv
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import Any

from benchmarks import harness
from searoom.search import Problem, beam, best_first, mcts

State = tuple[Fraction, ...]
Move = tuple[Fraction, str, Fraction]
Values = dict[tuple[float, ...], float]

ALGORITHMS = {"best_first": best_first, "beam": partial(beam, width=5), "mcts": mcts}
UNRATED = 1.0  # one vote of "likely": below three of them, and above "impossible"


def moves(state: State) -> Iterator[Move]:
    for small, large in combinations(state, 2):
        yield from ((small, "+", large), (large, "-", small), (small, "*", large), (small, "-", large))
        yield from ((top, "/", bottom) for top, bottom in ((large, small), (small, large)) if bottom)


def step(state: State, move: Move) -> State:
    left, sign, right = move
    rest = list(state)
    rest.remove(left)
    rest.remove(right)
    match sign:
        case "+":
            made = left + right
        case "-":
            made = left - right
        case "*":
            made = left * right
        case _:
            made = left / right
    return tuple(sorted([*rest, made]))


def rounded(numbers: Any) -> tuple[float, ...]:
    """The model wrote fractions as decimals."""
    return tuple(sorted(round(float(Fraction(number)), 2) for number in numbers))


def recorded_values(rows: list[dict[str, Any]]) -> dict[str, Values]:
    votes: dict[str, dict[tuple[float, ...], list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        # Later steps rate a single number or a finished answer, which is the verifier's job. 0 is no verdict.
        if row["state"] and row["score"] and row["step"] < 2:
            try:
                state = rounded(row["state"].split())
            except (ValueError, ArithmeticError):
                continue
            votes[row["puzzle"]][state].append(row["score"])
    return {puzzle: {state: fmean(each) for state, each in rated.items()} for puzzle, rated in votes.items()}


def problem(puzzle: str, values: Values) -> Problem[State, Move]:
    """With no values every state ties, and best-first goes depth first: the best blind order here."""
    return Problem(
        start=tuple(sorted(map(Fraction, puzzle.split()))),
        actions=moves,
        step=step,
        verify=lambda state: state == (24,),
        # One number that is not 24 is lost, and it takes no model to see that.
        value=lambda state: values.get(rounded(state), UNRATED) if len(state) > 1 else 0,
    )


async def measure(algorithm: Any, problems: list[Problem[State, Move]]) -> dict[str, float]:
    results = [await algorithm(each) for each in problems]
    spent = [result.counts["expansions"] for result in results]
    solved = [count for result, count in zip(results, spent, strict=True) if result.solved]
    return {
        "solved_rate": round(len(solved) / len(results), 4),
        "expansions": round(fmean(spent), 2),
        **{f"within_{n}": round(sum(count <= n for count in solved) / len(results), 4) for n in (10, 50)},
    }


async def main() -> None:
    flags = harness.parser(__doc__).parse_args()
    with harness.data_file(flags, "game24/puzzles.csv").open(encoding="utf-8-sig", newline="") as file:
        puzzles = [row["puzzle"] for row in csv.DictReader(file)]
    values = recorded_values(harness.read_jsonl(harness.data_file(flags, "game24/values.jsonl")))
    figures = {}
    for name, algorithm in ALGORITHMS.items():
        guided = await measure(algorithm, [problem(each, values.get(each, {})) for each in puzzles])
        blind = await measure(algorithm, [problem(each, {}) for each in puzzles])
        figures[name] = guided | {f"{key}_without_model": figure for key, figure in blind.items()}
    harness.report(flags, {"puzzles": len(puzzles), **figures["best_first"], "algorithms": figures})


if __name__ == "__main__":
    asyncio.run(main())
