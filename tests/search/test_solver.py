import itertools
import json
import random
import sys

import pytest

from searoom.core.errors import SearoomError, UsageError
from searoom.search import ConstraintProblem, solve
from searoom.search.encoding import Encoding

NUMBERS = ["x", "y", "z"]
VARIABLES = [
    {"name": "x", "low": -1, "high": 3},
    {"name": "y", "low": 0, "high": 3},
    {"name": "z", "low": 0, "high": 1},
    {"name": "tea", "options": ["green", "black"]},
    {"name": "cup", "options": ["black", "white"]},
]


def compare(left, op, right):
    return {"kind": "compare", "left": left, "op": op, "right": right}


def problem(*rules, **more):
    constraints = [rule if "says" in rule else {"says": "It is so.", "rule": rule} for rule in rules]
    return {"variables": VARIABLES, "constraints": constraints, **more}


def random_condition(dice):
    def terms():
        choices = [*NUMBERS, 1, 2, {"times": dice.randint(-2, 2), "variable": "y"}]
        return dice.sample(choices, dice.randint(0, 2))

    if dice.random() < 0.6:
        return compare(terms(), dice.choice(["==", "!=", "<", "<=", ">", ">="]), terms())
    name, values = dice.choice([("x", [-1, 0, 2, 4]), ("tea", ["green", "black"])])
    return {
        "kind": dice.choice(["in", "not_in"]),
        "variable": name,
        "values": dice.sample(values, dice.randint(0, 2)),
    }


def random_rule(dice):
    def some(make, most):
        return [make() for _ in range(dice.randint(0, most))]

    def interval():
        start, present = dice.choice(["x", "y", 0, 4]), dice.choice([None, "z", "x"])
        return {"start": start, "length": dice.randint(1, 2), "present": present}

    travel = {a: {b: dice.randint(0, 2) for b in "abc" if dice.random() < 0.7} for a in "abc"}
    visits = some(lambda: {**interval(), "place": dice.choice("abc")}, 3)
    return dice.choice(
        [
            random_condition(dice),
            {"kind": "either", "cases": [some(lambda: random_condition(dice), 2) for _ in range(2)]},
            {"kind": "all_different", "variables": dice.choices([*NUMBERS, "tea", "cup"], k=3)},
            {"kind": "no_overlap", "intervals": some(interval, 3), "busy": some(interval, 2)},
            {"kind": "route", "visits": visits, "travel": travel, "origin": dice.choice([None, "a"])},
        ]
    )


def random_problem(dice):
    constraints = [
        {
            "says": f"rule {number}",
            "rule": random_rule(dice),
            "when": [random_condition(dice) for _ in range(dice.choice([0, 0, 1, 2]))],
            "weight": dice.choice([None, None, 1, 3]),
        }
        for number in range(dice.randint(1, 6))
    ]
    objective = {"direction": "maximize", "terms": ["x", {"times": -2, "variable": "y"}]}
    return ConstraintProblem.parse(problem(*constraints, objective=objective))


def test_the_solver_agrees_with_trying_every_assignment():
    domains = [each.get("options") or range(each["low"], each["high"] + 1) for each in VARIABLES]
    everything = [
        dict(zip([*NUMBERS, "tea", "cup"], row, strict=True)) for row in itertools.product(*domains)
    ]
    infeasible = 0
    for seed in range(250):
        typed = random_problem(random.Random(seed))

        def rank(values, typed=typed):
            return sum(c.weight for c in typed.constraints if not c.holds(values)), 2 * values["y"] - values[
                "x"
            ]

        solution, valid = solve(typed), [values for values in everything if not typed.check(values)]
        if valid:
            assert solution.optimal
            assert rank(solution.values) == min(map(rank, valid))
            continue
        infeasible += 1
        broken = [set(typed.check(values)) & set(solution.conflict) for values in everything]
        assert all(broken), "the conflict cannot be met"
        assert all({says} in broken for says in solution.conflict), "no part of it is needless"
    assert 20 < infeasible < 200


def test_a_conflict_is_put_as_a_question_in_the_users_words():
    solution = solve(
        problem(
            {"says": "Start after two.", "rule": compare("x", ">", 2)},
            {"says": "Green tea, please.", "rule": {"kind": "in", "variable": "tea", "values": ["green"]}},
            {"says": "Be done by three.", "rule": compare(["x", 1], "<=", 3)},
        )
    )
    assert solution.status == "no_solution"
    assert (
        solution.question
        == "These cannot all be met:\n- Start after two.\n- Be done by three.\nWhich one can change?"
    )


def test_a_requirement_that_fails_alone_is_shown_with_the_bounds():
    assert solve(problem(compare("y", ">", 7))).question == (
        '"It is so." cannot be met while y is from 0 to 3. What can change?'
    )


def test_wishes_that_were_given_up_are_named():
    early = {"says": "Early is nice.", "rule": compare("y", "==", 0), "weight": 1}
    late = {"says": "Late is far better.", "rule": compare("y", "==", 3), "weight": 5}
    solution = solve(problem(early, late, objective={"direction": "minimize", "terms": "y"}))
    assert (solution.objective, solution.unmet) == (3, ["Early is nice."])


def test_running_out_of_time_is_not_a_conflict():
    solution = solve(problem(compare("x", "<", "y")), seconds=0)
    assert (solution.status, solution.question) == ("out_of_budget", None)


def test_a_wrong_answer_from_the_solver_is_caught(monkeypatch):
    values = Encoding.values
    monkeypatch.setattr(Encoding, "values", lambda self, solver: values(self, solver) | {"x": 0})
    with pytest.raises(SearoomError, match='breaks "It is so'):
        solve(problem(compare("x", "==", 2)))


def test_check_refuses_values_that_are_missing_or_out_of_range():
    faults = ConstraintProblem.parse(problem()).check({"x": 9, "y": 1.5, "z": 0, "tea": "green"})
    assert faults == ["x is from -1 to 3", "y is from 0 to 3", "cup is one of black, white"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_as_people_save_it(encoding):
    text = json.dumps(problem(compare("x", "==", 2)), indent=1).replace("\n", "\r\n")
    assert solve(text.encode(encoding)).values["x"] == 2


CROWD = [{"start": "x", "length": 1}] * 500
HUGE = {"name": "n", "low": 0, "high": 10**12}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("import os", "Invalid JSON"),
        pytest.param("[" * 100_000, "Invalid JSON", id="deep"),
        pytest.param(" " * 6_000_000, "longer than", id="long"),
        (b"\x80{}", "not readable text"),
        (None, "malformed"),
        (problem({"kind": "no_overlap", "intervals": CROWD, "busy": CROWD}), "pairs"),
        (problem(compare("x + 1", "<", 2)), r'no variable "x \+ 1"'),
        (problem(compare("X", "<", 2)), 'Did you mean "x"'),
        (problem(compare("tea", "==", 1)), "is not a number"),
        (problem(compare("x", "=<", 1)), "constraints.0.rule.compare.op"),
        (problem(compare("x", "<", 1.5)), "fractional"),
        (problem({"kind": "python", "code": "1"}), "does not match any of the expected tags"),
        (problem({"kind": "in", "variable": "tea", "values": ["gren"]}), 'Did you mean "green"'),
        (problem({"kind": "in", "variable": "x", "values": ["green"]}), "is a number"),
        (problem(objective={"direction": "minimize", "terms": "cost"}), "In the objective"),
        (problem(variables=VARIABLES * 2), "Two variables"),
        (problem(variables=[{"name": "x", "low": 2, "high": 1}]), "low <= high"),
        (problem(compare({"times": 10**12, "variable": "n"}, "<", 5), variables=[HUGE]), "too large"),
        (
            problem(compare([{"times": 10**12, "variable": "n"}] * 9999, "<", 5), variables=[HUGE]),
            "too large",
        ),
        (
            problem(
                {
                    "kind": "route",
                    "visits": [{"place": "Olso", "start": "x", "length": 1}],
                    "travel": {"Rome": {"Oslo": 1}},
                    "origin": "Rome",
                }
            ),
            'Did you mean "Oslo"',
        ),
    ],
)
def test_a_malformed_problem_is_refused_with_the_reason(data, message):
    with pytest.raises(UsageError, match=message):
        solve(data)


def test_a_missing_solver_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ortools.sat.python.cp_model", None)
    with pytest.raises(UsageError, match=r"\[solve\]"):
        solve(problem())
