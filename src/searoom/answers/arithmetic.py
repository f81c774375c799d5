"""Shows how a number that no source states follows from numbers that they do.

Enough arithmetic reaches any number, so operands are only what is at hand: the checked numbers just before
or after it, those of the last few answers, and the totals of a result's lists.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from itertools import combinations, permutations
from math import isfinite

from searoom.answers.sources import leaves
from searoom.core.values import Json

Working = tuple[Decimal, str]
NEAREST = 6
"""How many neighbours may be combined freely."""
LONGEST_SUM = 40
MAX_DEPTH = 8


def show(number: Decimal) -> str:
    return f"{number.normalize():f}"


def is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()


def rounds_to(exact: Decimal, stated: Decimal) -> bool:
    """Whether `stated` is `exact` to as many places as it shows: 33 for 33.4, or 1.2 million."""
    step = Decimal(1).scaleb(int(stated.as_tuple().exponent))
    return (exact / step).to_integral_value(ROUND_HALF_UP) == stated / step


def totals(value: Json, path: str, depth: int = 0) -> Iterator[tuple[Decimal, str, Json]]:
    """The sum of each numeric field over each list, with the items that it covers."""
    if not isinstance(value, dict | list) or depth > MAX_DEPTH:
        return
    named = list(value.items() if isinstance(value, dict) else enumerate(value))
    items = [item for _, item in named]
    columns: dict[str, list[Decimal]] = {}
    for item in items:
        for field, leaf in leaves(item, keys=False):
            if type(leaf) in (int, float) and "[" not in field:
                columns.setdefault(field, []).append(Decimal(str(leaf)))
    for field, column in columns.items():
        if (
            len(column) > 1
            and all(each.is_finite() for each in column)
            and (field or isinstance(value, list))
        ):
            yield abs(sum(column, Decimal())), f"the sum of {path}[*]{field}", items
    for key, item in named:
        yield from totals(item, f"{path}.{key}" if isinstance(key, str) else f"{path}[{key}]", depth + 1)


def figures(value: Json, ids: Collection[str], depth: int = 0) -> Iterator[Decimal]:
    """The numbers in the records that have one of these ids."""
    if not isinstance(value, dict | list) or depth > MAX_DEPTH:
        return
    items = value.values() if isinstance(value, dict) else value
    if isinstance(value, dict) and any(isinstance(each, str) and each.casefold() in ids for each in items):
        own = (leaf for path, leaf in leaves(value, keys=False) if "[" not in path)
        yield from (abs(Decimal(str(each))) for each in own if type(each) in (int, float) and isfinite(each))
    for item in items:
        yield from figures(item, ids, depth + 1)


def sums(before: Sequence[Decimal]) -> Iterator[Working]:
    """A total of the lines above it."""
    for count in range(2, min(len(before), LONGEST_SUM) + 1):
        yield _sum(before[-count:])


def pairs(amounts: Sequence[Decimal]) -> Iterator[Working]:
    for first, second in combinations(amounts, 2):
        yield _sum((first, second))
        yield abs(first - second), f"{show(max(first, second))} - {show(min(first, second))}"


def triples(amounts: Sequence[Decimal]) -> Iterator[Working]:
    yield from map(_sum, combinations(amounts, 3))
    yield from map(_sum, combinations(amounts, 4))
    for first, second, third in permutations(amounts, 3):
        if first > second + third:
            yield first - second - third, f"{show(first)} - {show(second)} - {show(third)}"


def scaled(workings: Sequence[Working], counts: Sequence[Decimal]) -> Iterator[Working]:
    for count in counts:
        for value, how in workings:
            how = f"({how})" if " " in how else how
            yield value * count, f"{how} × {show(count)}"


def shares(amounts: Sequence[Decimal], rates: Sequence[Decimal]) -> Iterator[Working]:
    for rate in rates:
        for amount in amounts:
            part = f"{show(rate)}% of {show(amount)}"
            yield amount * rate / 100, part
            yield amount + amount * rate / 100, f"{show(amount)} + {part}"
            yield amount - amount * rate / 100, f"{show(amount)} - {part}"


def percentages(amounts: Sequence[Decimal]) -> Iterator[Working]:
    for part, whole in permutations(filter(None, amounts), 2):
        yield part / whole * 100, f"{show(part)} / {show(whole)}"
        yield abs(part - whole) / whole * 100, f"the change from {show(whole)} to {show(part)}"


def _sum(terms: Sequence[Decimal]) -> Working:
    return sum(terms, Decimal()), " + ".join(map(show, terms))
