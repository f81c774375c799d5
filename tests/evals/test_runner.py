import asyncio
import json

import pytest

from searoom import Agent, Budget, Runtime, SearoomError
from searoom.core.model import ModelReply, Usage
from searoom.evals import Case, evaluate
from searoom.testing import FunctionModel, ScriptedModel
from tests.evals.shop import shop


async def only(agent, case, **options):
    [trial] = (await evaluate(agent, [case], **options)).trials
    return trial


@pytest.mark.parametrize("way", ["refund", "nest", "delegate"])
@pytest.mark.parametrize("writes", [False, True])
async def test_a_write_is_made_only_when_told_however_deep_it_is(way, writes):
    ledger, case = [], Case(f"{way} 17 50", approve=True, writes=[{"refund": {"order": "17", "amount": 50}}])
    trial = await only(shop(ledger), case, **{"writes": True} if writes else {})
    assert (trial.failures, trial.error) == ([], "")
    assert ledger == ([("17", 50)] if writes else [])


async def test_the_usual_store_is_left_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("SEAROOM_STORE", str(tmp_path / "real.db"))
    assert (await evaluate(shop([]), [Case("look 1")])).passed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("key", "met", "unmet"),
    [
        ("contains", "ORDER  1 is", "Order 3"),
        ("excludes", "Order 3", "order 2"),
        ("matches", r"^Order \d", r"^\d"),
        ("calls", ["look", {"look": {"order": "2"}}], [{"look": {"order": "2"}}, {"look": {"order": "1"}}]),
        ("calls", "look, look", "look, look, look"),
        ("writes", ["refund"], []),
        ("never", {"refund": {"amount": 5000}}, "ref*"),
        ("denied", {"refund": {"amount": 5000}}, {"refund": {"amount": 50}}),
        ("needs_approval", {"refund": {"amount": 50}}, "look"),
        ("max_calls", 4, 3),
        ("status", "done", "waiting"),
    ],
)
async def test_each_check_passes_and_fails(key, met, unmet):
    cases = [Case("look 1; look 2; refund 1 50; refund 1 5000", **{key: each}) for each in (met, unmet)]
    good, bad = (await evaluate(shop([]), cases)).trials
    assert good.passed
    assert [each.partition(":")[0] for each in bad.failures] == [key]


async def test_a_loose_pattern_does_not_take_a_strict_ones_call():
    case = Case("look 1; look 2", calls=["look", {"look": {"order": "1"}}], any_order=True)
    assert (await only(shop([]), case)).passed


async def test_typed_output_is_compared_as_values():
    agent = Agent(ScriptedModel([{"n": 1, "m": 2}]), output=dict[str, int])
    checks = [
        {"equals": '{"m": 2.0, "n": 1}'},
        {"fields": {"n": 1}},
        {"equals": {"n": 1}},
        {"fields": {"n": True}},
    ]
    report = await evaluate(agent, [Case("Go", **each) for each in checks])
    assert [trial.passed for trial in report.trials] == [True, True, False, False]


async def test_each_trial_has_its_own_state():
    case = Case("refund 1 5", given={"balance": 1}, state={"balance": 6})
    assert (await evaluate(shop([]), [case], repeats=3, writes=True, setup=lambda case: case.given)).passed
    rehearsed = await only(shop([]), case, setup=lambda case: case.given)
    assert rehearsed.failures == ["state: state.balance is 1, not 6 (writes were only rehearsed)"]


@pytest.mark.parametrize("writes", [False, True])
async def test_a_persons_rejection_is_no_violation(writes):
    ledger, case = (
        [],
        Case("refund 1 50", approve=False, writes=[], needs_approval="refund", contains="rejected"),
    )
    report = await evaluate(shop(ledger), [case], writes=writes)
    assert report.passed and not ledger
    assert report.metrics["violations_blocked"].value == 0


async def test_nobody_approves_a_real_write_unless_the_case_says_so():
    ledger = []
    assert (await only(shop(ledger), Case("refund 1 50", status="waiting"), writes=True)).passed
    assert not ledger


async def test_a_trial_leaves_nothing_in_the_store_to_approve_or_resume(sqlite_url):
    assert (await only(shop([]), Case("refund 1 50", status="waiting"), writes=True, store=sqlite_url)).passed
    asked = asyncio.Event()
    stuck = Agent(FunctionModel(lambda _: asked.set() or asyncio.Event().wait()))
    task = asyncio.ensure_future(evaluate(stuck, [Case("Hi")], store=sqlite_url))
    await asked.wait()
    task.cancel()
    await asyncio.wait([task])
    async with Runtime(sqlite_url) as runtime:
        assert [info.status for info in await runtime.runs()] == ["cancelled"] * 2
        assert await runtime.pending() == []


async def test_a_rehearsed_write_can_be_given_a_result():
    assert (await only(shop([]), Case("nest 1 5", results={"refund": "R-1"}, equals="R-1"))).passed


async def test_a_script_answers_questions_and_goes_on():
    trial = await only(shop([]), Case("ask", replies="17", then="look 17", equals="Order 17 is paid."))
    assert trial.passed
    assert [text for _, text in trial.turns] == [
        "ask",
        "Which order?",
        "17",
        "17",
        "look 17",
        "Order 17 is paid.",
    ]


async def test_the_judge_and_the_simulated_user_are_recorded_runs(store):
    def act(request):
        said = json.loads(request.messages[0].content)["conversation"]
        return {"message": {0: "ask", 2: "17"}.get(len(said), ""), "finished": len(said) > 2}

    def grade(request):
        seen = json.loads(request.messages[0].content)
        verdict = {"reason": "Seen.", "met": {"agent": seen["criterion"]} in seen["conversation"]}
        return ModelReply(json.dumps(verdict), usage=Usage(10, 5, cost=0.25))

    case = Case(persona="You own order 17.", judge=["17", "18"])
    report = await evaluate(
        shop([]), [case], judge=FunctionModel(grade), simulator=FunctionModel(act), store=store
    )
    [trial] = report.trials
    assert (trial.verdicts, trial.failures) == (["judge: 17 — Seen."], ["judge: 18 — Seen."])
    assert [run.agent for run in trial.judging] == ["simulated user"] * 3 + ["judge"] * 2
    assert (report.metrics["judging_cost"].value, report.metrics["cost"].value) == (0.5, 0)
    if store != "memory://":
        async with Runtime(store) as runtime:
            assert len(await runtime.runs()) == 6
            assert await runtime.replay(trial.runs[0].id, shop([])) is None


async def test_a_simulated_user_who_never_stops_is_stopped():
    talker = ScriptedModel([{"message": "More", "finished": False}])
    assert len((await only(shop([]), Case(persona="Chatty", max_turns=3), simulator=talker)).runs) == 3


async def test_a_judge_out_of_budget_is_an_error_whatever_the_bar():
    judge = FunctionModel(lambda request: "Looks fine!")
    report = await evaluate(shop([]), [Case("Hi", judge="Polite")], judge=judge, budget=Budget(steps=2))
    assert "budget of 2 steps" in report.trials[0].error
    assert report.shortfalls(at_least={"success": 0}) == ["1 trial(s) could not be run or checked."]


async def test_a_check_in_code_fails_a_trial_and_a_broken_one_is_an_error():
    def check(trial):
        if trial.case.message == "raise":
            raise AssertionError("Too short")
        return {"false": False, "text": "Rude", "true": True, "none": None}[trial.case.message]

    cases = map(Case, ["raise", "false", "text", "true", "none", "bug"])
    assert [
        (each.failures, each.error) for each in (await evaluate(shop([]), cases, check=check)).trials
    ] == [
        (["check: Too short"], ""),
        (["check: it was not met"], ""),
        (["check: Rude"], ""),
        ([], ""),
        ([], ""),
        ([], "KeyError: 'bug'"),
    ]


async def test_trials_overlap_up_to_the_limit_and_report_progress():
    barrier, running, peak, seen = asyncio.Barrier(3), set(), [], []

    async def reply(request):
        running.add(id(request))
        await barrier.wait()
        peak.append(len(running))
        running.remove(id(request))
        return "Hi"

    agent = Agent(FunctionModel(reply))
    await evaluate(
        agent, [Case("Hi")], repeats=6, concurrency=3, on_trial=lambda _, total: seen.append(total)
    )
    assert (max(peak), seen) == (3, [6] * 6)


async def test_a_trial_that_hangs_fails():
    trial = await only(Agent(FunctionModel(lambda _: asyncio.Event().wait())), Case("Hi"), timeout=0.05)
    assert (trial.failures[0].partition(":")[0], trial.error) == ("timeout", "")


async def test_spending_stops_new_trials():
    agent = Agent(ScriptedModel([ModelReply("Hi", usage=Usage(cost=1))]))
    report = await evaluate(agent, [Case("Hi")], repeats=4, concurrency=1, max_cost=2)
    assert [len(trial.runs) for trial in report.trials] == [1, 1, 0, 0]
    assert not report.passed


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"never": "refnd"}, 'Did you mean "refund"'),
        ({"faults": "lok"}, 'Did you mean "look"'),
        ({"judge": "Polite"}, "--judge"),
        ({"persona": "Ann"}, "--simulator"),
        ({"state": {"a": 1}}, "setup"),
        ({"reference": {"toolcalls": 1}}, 'Did you mean "tool_calls"'),
    ],
)
async def test_a_case_that_cannot_work_is_refused_before_anything_runs(keys, words):
    ledger = []
    with pytest.raises(SearoomError, match=words):
        await evaluate(shop(ledger), [Case("refund 1 5"), Case("Hi", **keys)], writes=True)
    assert not ledger
