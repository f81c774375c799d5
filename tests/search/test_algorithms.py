import asyncio
import dataclasses
import itertools
import json
import math
import random
from collections import Counter
from functools import partial

import pytest

from searoom.core.errors import UsageError
from searoom.planners.searching import trace
from searoom.search import Drop, Problem, SearchBudget, beam, best_first, mcts, repair

MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
ALGORITHMS = {
    "best_first": best_first,
    "batched": partial(best_first, batch=3, weight=2),
    "beam": partial(beam, width=30),
    "mcts": mcts,
    "rollouts": partial(mcts, rollout=3),
    "repair": partial(repair, draft=["up", "fly", "up"]),
}
every_algorithm = pytest.mark.parametrize("search", ALGORITHMS.values(), ids=ALGORITHMS)


def move(at, name):
    return at[0] + MOVES[name][0], at[1] + MOVES[name][1]


def grid(goal=(4, 4), size=5, walls=(), **changes):
    def actions(at):
        return [n for n in MOVES if (to := move(at, n)) not in walls and min(to) >= 0 and max(to) < size]

    functions = {
        "actions": actions,
        "step": move,
        "verify": lambda at: at == goal,
        "heuristic": lambda at: abs(goal[0] - at[0]) + abs(goal[1] - at[1]),
    }
    return Problem(start=(0, 0), **functions | changes)


def endless(**changes):
    return grid(goal=(-1, 9), size=math.inf, **changes)


def walk(problem, plan):
    state = problem.start
    for action in plan:
        assert action in problem.actions(state)
        state = problem.step(state, action)
    return state


def slowed(problem, jitter, log=None):
    def slow(role):
        async def call(*args):
            if log is not None:
                log.append((role, *args))
            for _ in range(jitter.randrange(4)):
                await asyncio.sleep(0)
            return getattr(problem, role)(*args)

        return call

    return dataclasses.replace(problem, **{r: slow(r) for r in ("actions", "step", "verify", "heuristic")})


@every_algorithm
async def test_a_maze_is_solved_exactly_when_it_can_be(search):
    statuses = set()
    for seed in range(40):
        dice = random.Random(seed)
        problem = grid(walls={(dice.randrange(5), dice.randrange(1, 5)) for _ in range(8)})
        reachable = [problem.start]
        for at in reachable:
            reachable += [to for name in problem.actions(at) if (to := move(at, name)) not in reachable]
        result = await search(problem)
        assert result.status == ("solved" if (4, 4) in reachable else "no_solution")
        assert walk(problem, result.plan) == result.state
        assert result.solved == (result.state == (4, 4))
        statuses.add(result.status)
    assert len(statuses) == 2


@pytest.mark.parametrize("batch", [1, 4])
async def test_a_star_finds_the_cheapest_plan_with_any_heuristic_that_never_overestimates(batch):
    for seed in range(60):
        dice = random.Random(seed)
        price = {(a, b): dice.randrange(20) for a, b in itertools.permutations(range(7), 2)}
        left = [math.inf] * 6 + [0]
        for _, (a, b) in itertools.product(range(7), price):
            left[a] = min(left[a], price[a, b] + left[b])
        guesses = [each * dice.random() for each in left]
        problem = Problem(
            start=0,
            actions=lambda at: set(range(7)) - {at},
            step=lambda at, to: to,
            verify=lambda at: at == 6,
            cost=lambda at, to, price=price: price[at, to],
            heuristic=guesses.__getitem__,
        )
        assert (await best_first(problem, batch=batch)).cost == left[0]


@every_algorithm
@pytest.mark.parametrize("limit", ["expansions", "states", "calls"])
async def test_a_limit_is_kept_and_the_best_so_far_comes_back(search, limit):
    log = []
    result = await search(slowed(endless(), random.Random(0), log), budget=SearchBudget(**{limit: 60}))
    assert result.status == "out_of_budget"
    assert limit in result.reason
    assert result.counts[limit] <= 60
    assert result.counts["calls"] == len(log)
    assert walk(endless(), result.plan) == result.state
    assert endless().heuristic(result.state) < 10


@every_algorithm
async def test_a_limit_of_depth_proves_nothing(search):
    result = await search(grid(), budget=SearchBudget(depth=3))
    assert (result.status, len(result.plan)) == ("out_of_budget", 3)


@every_algorithm
async def test_a_limit_of_time_stops_a_call_that_hangs_and_a_search_that_never_waits(search):
    budget = SearchBudget(seconds=0.03, expansions=10**9, states=10**9)
    for problem in endless(heuristic=lambda at: asyncio.Event().wait()), endless():
        assert "seconds" in (await search(problem, budget=budget)).reason


async def test_a_proposer_that_never_stops_is_cut_off():
    result = await best_first(grid(actions=lambda at: itertools.count()), budget=SearchBudget(states=100))
    assert result.status == "out_of_budget"


@every_algorithm
async def test_timing_changes_neither_the_calls_nor_the_result_and_nothing_is_asked_twice(search):
    runs = []
    for seed in range(4):
        log = []
        runs.append((await search(slowed(grid(walls={(3, 4), (3, 3)}), random.Random(seed), log)), log))
    assert all(run == runs[0] for run in runs)
    assert max(Counter(log).values()) == 1


async def test_the_seed_decides_a_random_search():
    counts = [(await mcts(grid(heuristic=None), rollout=4, seed=n)).counts for n in (1, 1, 2, 3)]
    assert counts[0] == counts[1]
    assert counts[2:] != counts[:2]


async def test_async_calls_overlap_up_to_the_limit():
    running = most = 0

    async def value(state):
        nonlocal running, most
        running += 1
        await asyncio.sleep(0)
        most, running = max(most, running), running - 1
        return state

    problem = Problem(start=0, actions=lambda n: range(20), step=max, verify=lambda n: False, value=value)
    await beam(problem, budget=SearchBudget(concurrency=5))
    assert most == 5


@every_algorithm
async def test_invented_actions_are_dropped_with_a_reason(search):
    result = await search(grid(propose=lambda at: ["teleport", "up", "right"]))
    assert walk(grid(), result.plan) == (4, 4)
    assert "not a legal action" in next(d["reason"] for d in result.dropped if d["what"] == "'teleport'")


@pytest.mark.parametrize("reply", [["teleport"], "up", None])
async def test_a_useless_proposal_falls_back_on_the_legal_actions(reply):
    result = await best_first(grid(propose=lambda at: reply))
    assert result.solved
    assert result.dropped


async def test_the_world_model_can_refuse_an_action():
    def step(at, name):
        if name == "up" and at[0] < 2:
            raise Drop("The ceiling is low here.")
        return move(at, name)

    result = await best_first(grid(step=step))
    assert result.plan[:2] == ["right", "right"]
    assert result.dropped[0] == {"what": "'up'", "state": "(0, 0)", "reason": "The ceiling is low here."}


async def test_a_search_that_skipped_states_does_not_claim_that_there_is_no_solution():
    assert (
        await best_first(grid(propose=lambda at: ["up"] if at[1] < 4 else ["down"]))
    ).status == "inconclusive"
    trap = grid(walls={(1, y) for y in range(1, 5)}, value=lambda at: at[1])
    assert (await beam(trap, width=1)).status == "inconclusive"


@every_algorithm
@pytest.mark.parametrize("score", [math.nan, "high", None, True, [1]])
async def test_a_score_that_is_not_a_number_is_dropped_and_its_state_is_kept(search, score):
    result = await search(grid(heuristic=lambda at: score))
    assert result.solved
    assert "is not a number" in result.dropped[0]["reason"]
    json.dumps(trace(result), allow_nan=False)


@every_algorithm
@pytest.mark.parametrize("score", [0, math.inf, -math.inf])
async def test_only_the_verifier_says_what_is_solved(search, score):
    assert (await search(grid(heuristic=lambda at: score, verify=lambda at: False))).status == "no_solution"
    assert (await search(grid(heuristic=lambda at: score))).solved


async def test_a_verifier_must_answer_yes_or_no():
    with pytest.raises(UsageError, match="True or False"):
        await best_first(grid(verify=lambda at: "no"))


async def test_a_functions_own_error_is_raised_as_it_is():
    async def heuristic(at):
        if at != (0, 0):
            raise TimeoutError(str(at))
        return 0

    with pytest.raises(TimeoutError, match=r"\(0, 1\)"):
        await best_first(grid(heuristic=heuristic), budget=SearchBudget(seconds=100))


async def test_dictionaries_are_one_state_in_any_order():
    problem = Problem(
        start={},
        actions=lambda state: [{"set": name} for name in "abc"],
        step=lambda state, action: {**state, action["set"]: [1]},
        verify=lambda state: False,
    )
    assert (await best_first(problem)).counts["states"] == 8


async def test_evidence_is_small_however_large_the_search():
    result = await best_first(
        endless(propose=lambda at: [*MOVES, "x" * 9999]), budget=SearchBudget(expansions=2000)
    )
    assert result.counts["dropped"] >= 2000
    assert len(json.dumps(trace(result))) < 20_000
    assert [node["action"] for node in result.tree if node["chosen"]] == [None, *map(repr, result.plan)]


async def test_a_valid_draft_needs_no_expansion_and_loses_its_detours():
    result = await repair(grid(goal=(0, 2)), ["right", "up", "up", "left"])
    assert (result.plan, result.counts["expansions"]) == (["up", "up"], 0)


async def test_repair_bridges_a_gap_and_takes_the_draft_up_again():
    steps = list("abcdefghijkl")
    problem = Problem(
        start="",
        actions=lambda done: ["?", "!", steps[len(done)]] if done.isalpha() or not done else [],
        step=lambda done, letter: done + letter,
        verify=lambda done: done == "".join(steps),
        heuristic=lambda done: 12 - len(done),
    )
    result = await repair(problem, steps[:5] + steps[6:])
    assert result.plan == steps
    assert result.counts["expansions"] <= 4 < 12 < (await repair(problem, [])).counts["expansions"]
    assert result.dropped[0]["what"] == "step 6, 'g'"


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: grid(actions=None), "needs `actions`"),
        (lambda: grid(heuristic=3), "`heuristic` must be a function"),
        (lambda: SearchBudget(expansions=-1), "from 0 up"),
        (lambda: SearchBudget(seconds=math.nan), "must be a number"),
        (lambda: beam(grid(), width=0), "width"),
        (lambda: best_first(grid(cost=lambda at, name: -1)), "cost"),
        (lambda: repair(grid(), "up"), "list of actions"),
        (lambda: repair(grid(), itertools.repeat("up")), "at most 1000"),
    ],
)
async def test_misuse_names_its_cause(misuse, message):
    with pytest.raises(UsageError, match=message):
        await misuse()


async def test_a_generator_of_actions_may_reject_a_state_too():
    def actions(state):
        yield 1
        raise Drop("The list is lost.")

    result = await best_first(Problem(start=0, actions=actions, step=max, verify=bool))
    assert (result.status, result.dropped[0]["reason"]) == ("inconclusive", "The list is lost.")
