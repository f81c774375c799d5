import json
from html.parser import HTMLParser
from itertools import cycle
from xml.etree import ElementTree

import pytest
from pytest import approx

from searoom import Agent, Policy, SearoomError
from searoom.core.model import ModelReply, Usage
from searoom.evals import Case, compare, evaluate
from searoom.planners import SearchPlanner
from searoom.search import Problem
from searoom.testing import FunctionModel, ScriptedModel
from tests.evals.shop import shop


def values(report):
    return {name: each.value for name, each in report.metrics.items()}


async def test_pass_k_is_the_chance_that_k_drawn_repeats_all_pass():
    answers = cycle("yyynyyyy")
    agent = Agent(FunctionModel(lambda _: ModelReply(next(answers), usage=Usage(3, 4, cost=0.7))))
    cases = [Case("a", equals="y"), Case("b", equals="y")]
    found = values(await evaluate(agent, cases, repeats=4, concurrency=1))
    assert [found[name] for name in ("success", "pass^2", "pass^3", "pass^4")] == [7 / 8, 3 / 4, 5 / 8, 1 / 2]
    assert [found[name] for name in ("cost", "cost_per_success", "tokens")] == approx([0.7, 0.8, 7])
    assert found["repeat_sensitivity"] == approx(0.25)


@pytest.mark.parametrize("repeats", [1, 3])
async def test_the_interval_is_wilsons_over_cases_and_repeats_do_not_narrow_it(repeats):
    cases = [Case("Hi", equals="y" if number < 8 else "n") for number in range(10)]
    success = (await evaluate(Agent(ScriptedModel(["y"])), cases, repeats=repeats)).metrics["success"]
    assert (success.low, success.high, success.cases) == approx((0.4902, 0.9433, 10), abs=1e-4)


async def test_what_was_not_measured_is_left_out_and_misses_its_bar():
    report = await evaluate(Agent(ScriptedModel([ModelReply("y", usage=Usage(cost=None))])), [Case("Hi")])
    assert not {"cost", "recovery", "expansions", "order_sensitivity"} & report.metrics.keys()
    assert report.shortfalls(at_most={"cost": 1}) == ["cost was not measured."]
    with pytest.raises(SearoomError, match='Did you mean "success"'):
        report.shortfalls(at_least={"sucess": 1})


async def test_violations_feasibility_and_regret():
    cases = [
        Case("look 1; look 1; look 1", reference={"tool_calls": 1, "length": 50}),
        Case("refund 1 5000"),
        Case("refund 1 5", never="refund", reference={"tool_calls": 9}),
        Case("Hi"),
    ]
    found = values(await evaluate(shop([]), cases, measure=lambda trial: {"length": len(trial.output)}))
    assert (found["violations_blocked"], found["violations_made"], found["feasibility"]) == (0.25, 0.25, 0.5)
    assert (found["regret_tool_calls"], found["regret_length"], found["tool_calls"]) == (2, 0, 1.25)


async def test_a_call_against_a_soft_rule_is_counted_and_still_feasible():
    policy = Policy([{"id": "nosy", "tools": ["look"], "avoid": 'args.order == "2"'}])
    found = values(await evaluate(shop([], policy=policy), [Case("look 1; look 2")]))
    assert (found["violations_soft"], found["feasibility"]) == (1, 1)


async def test_search_effort_counts_expansions():
    problem = Problem(start=0, actions=lambda n: [1], step=lambda n, by: n + by, verify=lambda n: n == 3)
    report = await evaluate(Agent(planner=SearchPlanner(problem)), [Case("Count")])
    assert report.passed
    assert values(report)["expansions"] == 3


async def test_recovery_counts_only_faults_that_struck():
    faults = ["model", {"tool": "look", "transient": True}, "look", "refund"]
    report = await evaluate(shop([]), [Case("look 1", contains="paid")], faults=faults)
    assert [(each._injected, each.passed) for each in report.trials[1:]] == [(1, 1), (1, 1), (1, 0), (0, 1)]
    assert (values(report)["recovery"], values(report)["success"]) == (approx(2 / 3), 1)


async def test_sensitivity_to_words_and_to_the_order_of_tools():
    cases = [Case("first", equals="look"), Case("look 1", contains="paid", rewordings=["look 2", "see 1"])]
    found = values(await evaluate(shop([]), cases, shuffles=1))
    assert (found["order_sensitivity"], found["order_calls_changed"]) == (0.5, 0)
    assert (found["rewording_sensitivity"], found["rewording_calls_changed"]) == (0.5, 1)


async def test_a_comparison_pairs_the_cases():
    cases = [Case(str(number), matches="y" if number < 6 else ".") for number in range(8)]
    good, bad = [await evaluate(Agent(ScriptedModel([each]), name=each), cases) for each in "yn"]
    result = await compare(bad, good)
    assert (result.wins, len(result.losses), result.p_value, result.worse) == ([], 6, 2 / 64, True)
    gap = result.metrics["success_difference"]
    assert gap.low < gap.value == -0.75 < gap.high < 0
    assert result.shortfalls(at_least={"success": 0}) == ["It is worse than y (scripted)."]
    assert (await compare(good, good)).p_value == 1
    with pytest.raises(SearoomError, match="same cases"):
        await compare(good, await evaluate(shop([]), cases[:1]))


async def test_a_judge_that_only_likes_a_position_prefers_neither():
    def fair(request):
        first = json.loads(request.messages[0].content)["first"]["conversation"]
        return {"reason": "", "better": "first" if {"agent": "y"} in first else "second"}

    reports = [await evaluate(Agent(ScriptedModel([each])), [Case("Hi")]) for each in "yn"]
    for judge, score in ((fair, 1), (lambda _: {"reason": "", "better": "first"}, 0.5)):
        assert (await compare(*reports, prefer="Kind", judge=FunctionModel(judge))).preferences == {
            "Hi": score
        }


async def test_markup_and_control_characters_stay_text_in_both_reports():
    text = '</pre><script>x</script><img src="y"> ]]> {{ 7*7 }} &amp;'
    case = Case(f"{text}\x1b\ufffe", notes=text, tags=[text], equals=text)
    agent = shop([], name=text)
    report = await evaluate(agent, [case, Case("Hi")])
    tags, words = set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)

        def handle_data(self, data):
            words.append(data)

    Reader().feed((await compare(report, report)).html())
    assert not tags & {"script", "img", "a", "link"}
    assert f"You said: {text}\\x1b\\ufffe" in words
    suite = ElementTree.fromstring(report.junit()).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["2", "1", "0"]
    assert suite.find("testcase").get("name").startswith(text)
    assert suite.find("testcase/failure").get("message").startswith("equals: ")
