"""The parts of the two benchmarks that decide their figures."""

import random
from collections import Counter

import pytest

from benchmarks import grounding, toolcalls
from searoom.testing import FunctionModel, call

PARAMETERS = {"type": "dict", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
ROW = {
    "id": "made_up",
    "category": "simple",
    "question": [[{"role": "user", "content": "Weather in New York?"}]],
    "function": [{"name": "weather", "description": "", "parameters": PARAMETERS | {"required": ["city"]}}],
    "answer": [{"weather": {"city": ["New York"], "days": ["", 1]}}],
}


def test_the_sample_keeps_each_category_in_proportion():
    rows = {name: [(name, n) for n in range(size)] for name, size in {"a": 200, "b": 100, "c": 100}.items()}
    assert Counter(name for name, _ in toolcalls.sample(rows, 40, 0)) == {"a": 20, "b": 10, "c": 10}


@pytest.mark.parametrize(
    ("calls", "right"),
    [
        ([call("weather", city="new-york")], True),
        ([call("weather", city="New York", days=1)], True),
        ([call("weather", city="New York", days="1")], False),
        ([call("weather", city="New York", days=True)], False),
        ([call("weather", city="New York", unit="C")], False),
        ([call("weather", city="New York")] * 2, False),
        ([], False),
    ],
)
def test_calls_are_scored_against_the_accepted_answers(calls, right):
    assert toolcalls.correct(calls, ROW) is right


async def test_an_invalid_call_is_wrong_and_not_executed_and_its_reply_is_kept(tmp_path):
    for counts in ((1, 0), (0, 1)):
        model = toolcalls.Metered(FunctionModel(lambda _: call("weather", city=5)), tmp_path / "replies")
        outcome = await toolcalls.attempt(ROW, "raw", model)
        assert (outcome.correct, outcome.refused, outcome.invalid_executed) == (False, 1, 0)
        assert (model.fresh, model.reused) == counts


def test_a_changed_value_is_near_and_not_in_the_episode():
    episode = "$200 and 2024-05-19 2024-05-18 May 17th May 21 May 22nd"
    changed = {
        kind: text for kind, _, text in grounding.changes("$200 on May 20th", episode, random.Random(0))
    }
    assert changed["date"] == "$200 on May 23"
    assert 0 < abs(int(changed["amount"][1:4]) - 200) <= 20
