from collections import Counter
from random import Random

import pytest

from searoom import SearoomError
from searoom.learning import Promotion
from searoom.learning.promotion import GAIN, REWARD, Trial, Watch


def trial_of(random, live, candidate, *, rules=None, attempt=1, batch=50):
    """Each side maps a metric to its chance."""
    trial = Trial(2, attempt, rules or Promotion())
    while trial.verdict().action == "wait":
        sides = [random.random() < trial.rules.share for _ in range(batch)]
        seen = {
            name: Counter((on, float(random.random() < (candidate if on else live)[name])) for on in sides)
            for name in live
        }
        trial.add(batch, seen)
    return trial


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_looking_after_every_few_runs_keeps_false_promotions_within_alpha(share):
    random, rules = Random(0), Promotion(alpha=0.5, share=share, max_runs=300)
    trials = [trial_of(random, {GAIN: 0.6}, {GAIN: 0.6}, rules=rules, batch=10) for _ in range(100)]
    assert sum(each.verdict().action == "promote" for each in trials) <= 10


def test_the_chances_given_to_all_attempts_sum_to_alpha():
    total = sum(2.718281828459045 ** -Trial(2, attempt, Promotion()).bar for attempt in range(1, 5000))
    assert 0.0499 < total <= 0.05


def test_a_better_candidate_is_promoted_and_a_worse_one_is_dropped_early():
    assert trial_of(Random(0), {GAIN: 0.6}, {GAIN: 0.75}).verdict().action == "promote"
    worse = trial_of(Random(0), {GAIN: 0.6}, {GAIN: 0.4})
    assert (worse.verdict().action, worse.runs < 600) == ("reject", True)


@pytest.mark.parametrize("seed", range(10))
def test_no_gain_makes_up_for_a_broken_guard(seed):
    trial = trial_of(Random(seed), {GAIN: 0.1, "violations": 0.0}, {GAIN: 1.0, "violations": 0.05})
    assert (trial.verdict().action, "violations" in trial.verdict().reason) == ("reject", True)


@pytest.mark.parametrize(("spent", "action"), [(105, "promote"), (130, "reject")])
def test_a_better_candidate_may_cost_only_a_little_more(spent, action):
    trial = Trial(2, 1, Promotion(), unit=("tokens", 100))
    cost = {(True, trial.scaled_cost(spent, True)): 25, (False, trial.scaled_cost(100, False)): 25}
    while trial.verdict().action == "wait":
        trial.add(50, {GAIN: {(True, 1.0): 25, (False, 0.0): 25}, "cost": cost})
    assert trial.verdict().action == action


@pytest.mark.parametrize(("name", "usual", "later"), [(REWARD, 0.7, 0.5), ("violations", 0.01, 0.2)])
def test_the_watch_is_quiet_until_things_get_worse(name, usual, later):
    random, watch = Random(0), Watch()
    for chance, batches, alarmed in ((usual, 100, False), (later, 10, True)):
        for _ in range(batches):
            watch.add({name: Counter(float(random.random() < chance) for _ in range(50))})
            assert alarmed or not watch.alarm()
    assert watch.alarm()


@pytest.mark.parametrize("bad", [{"share": 0.6}, {"alpha": 0}, {"alpha": float("nan")}, {"approval": True}])
def test_settings_out_of_range_are_refused(bad):
    with pytest.raises(SearoomError, match=next(iter(bad))):
        Promotion(**bad)
