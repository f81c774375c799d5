import pytest

from searoom import Agent, Answer, Fallback, Runtime, SearoomError, User, tool
from searoom.answers import Critique, Evaluator, Grounded, ModelCritic, RuleCritic
from searoom.core.errors import ModelError
from searoom.core.model import Delta
from searoom.planners import RulePlanner
from searoom.testing import FunctionModel, ScriptedModel, call

NO_PROMISES = RuleCritic(forbid={"guarantee": "Promise nothing."})
PASS = {"reason": "Fine.", "verdict": "pass"}


@tool(effect="read")
def rates() -> str:
    return "Rates vary."


def down(request):
    raise ModelError("The server is down.")


def agent(script, *critics, **options):
    return Agent(ScriptedModel(script), tools=[rates], middleware=[Evaluator(*critics, **options)])


async def test_a_verdict_goes_back_to_the_planner_which_can_do_more_work():
    run = await agent(["They vary.", call("rates"), "They do."], RuleCritic(calls=["rates"])).run("Rates?")
    assert run.output == "They do."
    assert run.steps[0].decision.notes["critique"] == {"kind": "incomplete", "reason": "Call rates first."}
    assert run.steps[0].decision.objection == "A review sent that answer back (incomplete). Call rates first."
    assert run.notes["critique"]["kind"] == "pass"


@pytest.mark.parametrize(
    ("checks", "answer", "kind"),
    [
        (NO_PROMISES, "GUARANTEED", "breaks_rule"),
        (RuleCritic(require={"not advice": "Say so."}), "Buy.", "breaks_rule"),
        (RuleCritic(max_length=3), "Long", "breaks_rule"),
        (lambda context, answer: Critique("ungrounded", "No."), "Yes", "ungrounded"),
    ],
)
async def test_code_checks_give_typed_verdicts(checks, answer, kind):
    run = await agent([answer], checks, rounds=0, exhausted="accept").run("Hi")
    assert run.notes["critique"]["kind"] == kind


@pytest.mark.parametrize(
    ("exhausted", "status"), [("fail", "failed"), ("accept", "done"), ("escalate", "waiting")]
)
async def test_rounds_are_bounded(exhausted, status):
    run = await agent(["I guarantee it."] * 9, NO_PROMISES, exhausted=exhausted).run("Sure?")
    assert (run.status, run.usage.model_calls) == (status, 3)


async def test_an_empty_answer_is_unanswered():
    silent = Agent(planner=RulePlanner(lambda context: Answer(" ")), middleware=[Evaluator(RuleCritic())])
    assert "unanswered" in (await silent.run("Hi")).error


async def test_tool_calls_between_drafts_buy_no_more_rounds():
    run = await agent(["I guarantee it.", call("rates")] * 9, NO_PROMISES, rounds=1).run("Sure?")
    assert (run.usage.model_calls, "Promise nothing" in run.error) == (3, True)


async def test_an_escalated_run_goes_on_and_replays_in_another_runtime(sqlite_url):
    critic = ModelCritic(
        ScriptedModel([{"reason": "Off topic.", "verdict": "unanswered"}, PASS], name="judge")
    )
    advisor = agent(["Nice day.", "They vary."], critic, rounds=0, exhausted="escalate")
    run = await advisor.run("Rates?", store=sqlite_url, user=User("ann"))
    assert "Off topic" in run.pending[0].text
    async with Runtime(sqlite_url, agents=[advisor]) as rt:
        await rt.answer(run.pending[0].id, "Say that they vary.", by=User("bob"))
        run = await rt.resume(run.id)
        assert (run.output, await rt.replay(run.id)) == ("They vary.", None)
    assert "critic (judge): 2 model calls" in run.explain()


async def test_the_model_sees_the_rules_and_results_and_only_what_code_let_through():
    seen = []
    critic = ModelCritic(FunctionModel(lambda each: seen.append(each) or PASS), rules=["Give no advice."])
    await agent([call("rates"), "I guarantee it.", "They vary."], Fallback(NO_PROMISES, critic)).run("Rates?")
    (request,) = seen
    assert request.system.endswith("The rules:\n- Give no advice.")
    assert "Rates vary." in request.messages[0].content
    assert '"They vary."' in request.messages[-1].content


@pytest.mark.parametrize("model", [FunctionModel(down), ScriptedModel(["Looks good to me!"])])
@pytest.mark.parametrize(
    ("resort", "status"), [("accept", "done"), ("fail", "failed"), ("escalate", "waiting")]
)
async def test_a_critic_that_fails_has_a_stated_outcome_and_is_no_pass(model, resort, status):
    run = await agent(["They vary."], ModelCritic(model), on_failure=resort).run("Rates?")
    assert (run.status, run.notes.get("critique")) == (status, None)
    assert "could not review" in run.explain()


async def test_it_shares_the_loops_limit_with_the_grounding_check_and_nothing_streams():
    middleware = [Evaluator(NO_PROMISES, rounds=4, exhausted="accept"), Grounded(rounds=4, apology="Sorry.")]
    advisor = Agent(ScriptedModel(["I guarantee it.", "It is 7%."] * 5), middleware=middleware)
    items = [each async for each in advisor.stream("Sure?")]
    assert items[-1].status == "done"
    assert not any(isinstance(each, Delta) for each in items)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Evaluator(), "takes critics"),
        (lambda: Evaluator(NO_PROMISES, exhausted="escalte"), 'Did you mean "escalate"'),
        (lambda: Critique("breaks_rules"), 'Did you mean "breaks_rule"'),
        (lambda: RuleCritic(forbid=["guarantee"]), "with its reason"),
        (lambda: RuleCritic(forbid={"(": "No."}), "not a regular expression"),
    ],
)
def test_misuse_names_the_fix(make, words):
    with pytest.raises(SearoomError, match=words):
        make()


async def test_a_run_whose_critic_failed_replays():
    advisor = agent(["They vary."], ModelCritic(FunctionModel(down)))
    async with Runtime("memory://", agents=[advisor]) as rt:
        run = await rt.run(advisor, "Rates?")
        assert (run.status, await rt.replay(run.id)) == ("done", None)
