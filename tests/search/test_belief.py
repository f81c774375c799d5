import math

import pytest

from searoom.core.errors import UsageError
from searoom.search import Belief, Drop, Probe

HALVES = Probe("halves", {"a": "left", "b": "left", "c": "right", "d": "right"})
SINGLE = Probe("single", {"a": "yes", "b": "no", "c": "no", "d": "no"})


def test_an_observation_updates_by_bayes_rule():
    test = Probe("test", {"ill": {"+": 0.9, "-": 0.1}, "well": {"+": 0.05, "-": 0.95}})
    before = Belief({"ill": 1, "well": 99})
    assert before.update(test, "+").probabilities["ill"] == pytest.approx(0.009 / (0.009 + 0.0495))
    assert before.best == ("well", 0.99)


def test_probes_are_ranked_by_information_for_their_cost():
    belief = Belief(list("abcd"))
    assert belief.entropy == 2
    assert belief.rank([SINGLE, HALVES]) == [(HALVES, 1), (SINGLE, pytest.approx(0.811, abs=1e-3))]
    dear, free = Probe("dear", HALVES.expects, cost=2), Probe("free", SINGLE.expects, cost=0)
    assert [probe.name for probe, _ in belief.rank([dear, SINGLE, free])] == ["free", "single", "dear"]


def test_a_probe_that_would_reveal_nothing_is_left_out():
    assert Belief(list("abcd")).update(HALVES, "right").rank([HALVES, SINGLE]) == []


def test_a_contradiction_is_refused_unless_the_probe_is_noisy():
    belief = Belief(list("abcd")).update(HALVES, "right")
    with pytest.raises(Drop, match="No remaining hypothesis"):
        belief.update(SINGLE, "yes")
    assert belief.update(Probe("noisy", SINGLE.expects, noise=0.1), "yes").best == ("c", 0.5)


def test_a_hypothesis_that_a_probe_leaves_out_expects_every_outcome():
    probe = Probe("partial", {"a": "yes", "b": "no"})
    assert Belief(list("abc")).update(probe, "yes").probabilities == pytest.approx(
        {"a": 2 / 3, "b": 0, "c": 1 / 3}
    )


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Belief([]), "at least one"),
        (lambda: Belief("abc"), "names with weights"),
        (lambda: Belief({"a": math.nan}), "must be a number"),
        (lambda: Belief({"a": math.inf}), "finite"),
        (lambda: Probe("p", {"a": {"yes": "often"}}), "must be a number"),
        (lambda: Probe("p", {"a": "yes"}, noise=2), "from 0 to 1"),
        (lambda: Belief(list("abcd")).update(HALVES, "Left"), 'Did you mean "left"'),
        (lambda: Belief(list("abc")).gain(HALVES), 'unknown hypothesis, "d"'),
    ],
)
def test_misuse_names_its_cause(misuse, message):
    with pytest.raises(UsageError, match=message):
        misuse()
