import itertools
import random

import pytest

from searoom.core.errors import UsageError
from searoom.search import Conflict, SearchBudget, coordinate


def wants(*rooms, log=None):
    async def part(conflicts):
        if log is not None:
            log.append((rooms, frozenset(conflict.reason for conflict in conflicts)))
        return next((room for room in rooms if room not in [each.detail for each in conflicts]), None)

    return part


def clashes(rooms):
    pairs = itertools.combinations(rooms, 2)
    return [
        Conflict([a, b], f"{a} and {b} share {rooms[a]}", detail=rooms[a])
        for a, b in pairs
        if rooms[a] == rooms[b]
    ]


async def test_the_part_that_can_give_way_does():
    result = await coordinate({"ann": wants("red"), "bob": wants("red", "blue")}, clashes)
    assert result.state.solutions == {"ann": "red", "bob": "blue"}
    assert [(part, conflict.detail) for part, conflict in result.plan] == [("bob", "red")]


async def test_parts_agree_exactly_when_they_can_and_none_is_asked_the_same_twice():
    for seed in range(30):
        dice = random.Random(seed)
        choices = {name: [*dice.sample("vwxy", dice.randint(1, 2))] for name in "abcd"}
        logs = {name: [] for name in choices}
        result = await coordinate({n: wants(*rooms, log=logs[n]) for n, rooms in choices.items()}, clashes)
        possible = any(len(set(rooms)) == 4 for rooms in itertools.product(*choices.values()))
        assert result.status == ("solved" if possible else "no_solution")
        assert all(len(log) == len(set(log)) for log in logs.values())


async def test_a_failure_names_the_conflict_or_the_part():
    result = await coordinate({"ann": wants("red"), "bob": wants("red")}, clashes)
    assert result.reason == "No part can give way: ann and bob share red"
    assert (await coordinate({"ann": wants()}, clashes)).reason == '"ann" has no solution.'


async def test_a_part_that_ignores_its_conflicts_proves_nothing():
    result = await coordinate({"ann": lambda conflicts: "red", "bob": wants("red")}, clashes)
    assert result.status == "inconclusive"
    assert '"ann" kept a conflict' in result.reason


async def test_endless_conflicts_stop_at_the_limit():
    result = await coordinate(
        {"a": len}, lambda n: [Conflict(["a"], str(n))], budget=SearchBudget(expansions=9)
    )
    assert result.status == "out_of_budget"


async def test_a_conflict_must_name_known_parts():
    with pytest.raises(UsageError, match='Did you mean "ann"'):
        await coordinate({"ann": wants("red")}, lambda rooms: [Conflict(["anne"], "no")])
