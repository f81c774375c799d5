import math
import re
from datetime import timedelta

import pytest
from hypothesis import strategies as st

from searoom import Policy, UsageError, User
from searoom.core.authority import Case
from searoom.core.durations import duration
from searoom.core.trail import Trail
from searoom.policy import Proposal, Rule
from searoom.policy.expression import Expression
from tests.fuzz.fuzzing import fuzz, outcome, soup, values
from tests.policy.judging import refund

CEL = (
    *"()[]{}.,:?!-+*/%<\"'",
    *(
        "==",
        "&&",
        " in ",
        "//",
        "args",
        "args.amount",
        "user",
        "now",
        "1",
        "0x1F",
        "2u",
        "1.5",
        "1e400",
        "r",
        "b",
    ),
    *("has(", "size(", "total(", "called(", ".all(x,", "from_tool(", "order(", '"a"', "null", "'''", "`"),
)


def proposal(**args):
    return Proposal(Case(refund.spec, args, User("ann"), 0, "agent", "run", "thread", Trail()), {})


@fuzz(soup(*CEL, most=10), cases=250)
def test_any_condition_loads_or_is_refused(text):
    if policy := outcome(UsageError, lambda: Policy([Rule("it", deny=text)], facts={"order": abs})):
        outcome(UsageError, policy.validate, [refund.spec])


arithmetic = st.recursive(
    st.sampled_from(["0", "1", "2", "7", "0x10", "2.5", "n", "[3, 4][1]"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*/%"), inner).map(" ".join)
        | inner.map("({})".format)
        | inner.map("-({})".format)
    ),
    max_leaves=6,
)


class Number(float):
    """Python's arithmetic, but with C's remainder, as CEL has."""

    def __mod__(self, other):
        return Number(math.fmod(self, other))


for _name in ("add", "sub", "mul", "truediv", "neg"):
    setattr(Number, f"__{_name}__", lambda *args, name=_name: Number(getattr(float, f"__{name}__")(*args)))


@fuzz(arithmetic, cases=120)
def test_arithmetic_agrees_with_pythons(text):
    wrapped = re.sub(r"\[3, 4\]\[1\]|0x10|[\d.]+|n", r"N(\g<0>)", text)
    expected = outcome((ZeroDivisionError, ValueError), eval, wrapped, {"N": Number, "n": -3})
    found = outcome(Exception, Expression(text.replace("n", "args.n"), {}), proposal(n=-3))
    assert found == (None if expected is None else pytest.approx(expected))


KEYS = (
    "id",
    "tools",
    "effect",
    "ask",
    "approvers",
    "timeout",
    "penalty",
    "count",
    "sum",
    "max",
    "per",
    "window",
)
entries = st.dictionaries(st.sampled_from(KEYS), values, max_size=2)


@fuzz(entries, entries)
def test_any_value_under_any_key_loads_or_is_refused(rule, limit):
    for parts in ([{"ask": True} | rule], []), ([], [{"count": 1} | limit]):
        if policy := outcome(UsageError, Policy, *parts):
            assert policy.version


@fuzz(soup(*"0159.-smhdwyM", "min", "hours", "e", most=6) | values | st.floats())
def test_any_duration_is_a_positive_time_or_is_refused(given):
    found = outcome(UsageError, duration, "timeout", given)
    assert found is None or 0 < found < math.inf


@fuzz(
    *[st.integers(1, 999)] * 4, st.sampled_from(["{}d{}h{}m{}s", "{} days {} hours {} min {} sec"]), cases=30
)
def test_a_duration_agrees_with_timedelta(days, hours, minutes, seconds, form):
    expected = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    assert duration("timeout", form.format(days, hours, minutes, seconds)) == expected.total_seconds()
