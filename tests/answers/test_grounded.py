import pytest
from pydantic import BaseModel

from searoom import Agent, Fallback, Runtime, SearoomError, ToolContext, ToolError, tool
from searoom.answers import Grounded, ModelRenderer, TemplateRenderer
from searoom.core.errors import ModelError
from searoom.core.model import Delta
from searoom.planners import RulePlanner, When
from searoom.testing import FunctionModel, ScriptedModel, call


@tool(effect="read")
def balance(card: str) -> dict:
    if card == "old":
        raise ToolError("That card was closed on 2024-01-09.")
    return {"owed": 1200.0, "due": "2025-03-04", "items": ["{{ 7 * 7 }}"]}


LOOK = call("balance", card="gold")
TEMPLATE = TemplateRenderer(
    {"balance": "You owe {{ result.owed | money }} by {{ result.due | date }}. Call 555-0100."}
)
TEMPLATED = "You owe $1,200.00 by March 4, 2025. Call 555-0100."


def down(request):
    raise ModelError("The server is down.")


def agent(script, *args, output=None, **options):
    return Agent(
        ScriptedModel(script), tools=[balance], output=output, middleware=[Grounded(*args, **options)]
    )


async def test_a_grounded_answer_is_unchanged_and_has_citations():
    run = await agent([LOOK, "You owe $1,200, not 900."]).run("Is it 900?", run_id="r")
    assert run.output == "You owe $1,200, not 900."
    assert run.notes["citations"] == [
        {"text": "$1,200", "start": 8, "kind": "number", "source": "balance.owed", "call": "r#1.1"},
        {"text": "900", "start": 20, "kind": "number", "source": "user", "call": ""},
    ]
    assert "evidence: $1,200 ← balance.owed" in run.explain()


async def test_an_ungrounded_answer_is_redone():
    run = await agent([LOOK, "You owe $1,250.", "You owe $1,200."]).run("What do I owe?")
    assert run.output == "You owe $1,200."
    assert "$1,250" in run.steps[1].decision.objection


async def test_saying_it_again_grounds_nothing_and_the_template_answers(store):
    cards = agent([LOOK, "You owe $1,250.", "You owe $1,250."], template=TEMPLATE)
    async with Runtime(store, agents=[cards]) as rt:
        run = await rt.run(cards, "What do I owe?")
    assert (run.output, type(run.output)) == (TEMPLATED, str)


async def test_a_run_replays_in_another_runtime(sqlite_url):
    cards = agent([LOOK, "You owe $1,250.", "You owe $1,250."], template=TEMPLATE)
    run = await cards.run("What do I owe?", store=sqlite_url)
    async with Runtime(sqlite_url, agents=[cards]) as rt:
        assert await rt.replay(run.id) is None
        assert (await rt.get(run.id)).notes["citations"][0]["source"] == "balance.owed"


async def test_with_no_template_it_apologises_or_fails():
    assert "could not check" in (await agent(["It is $5."], rounds=0).run("Hi")).output
    assert "ungrounded: $5" in (await agent(["It is $5."], rounds=0, apology=None).run("Hi")).error


async def test_no_draft_streams():
    items = [
        each async for each in agent([LOOK, "You owe $1,250.", "You owe $1,200."]).stream("What do I owe?")
    ]
    assert not any(isinstance(each, Delta) for each in items)
    assert items[-1].output == "You owe $1,200."


async def test_a_template_words_the_answer_and_the_planner_does_where_none_applies():
    assert (await agent([LOOK, "I cannot say."], TEMPLATE).run("What do I owe?")).output == TEMPLATED
    closed = [call("balance", card="old"), "It closed on January 9, 2024."]
    assert (await agent(closed, TEMPLATE).run("And the old one?")).output == closed[1]


@pytest.mark.parametrize(
    ("replies", "output"), [(["It is $9.", "It is $1,200."], "It is $1,200."), (["It is $9."] * 2, TEMPLATED)]
)
async def test_a_model_renderer_is_told_what_was_wrong_and_held_to_the_results(replies, output):
    asked = []
    writer = FunctionModel(
        lambda each: asked.append(each.messages[-1].content) or replies[each.turn], name="w"
    )
    run = await agent([LOOK, "ok"], ModelRenderer(writer), template=TEMPLATE).run("What do I owe?")
    assert run.output == output
    assert "supports: $9" in asked[1]
    assert "renderer (w): 2 model calls" in run.explain()


@pytest.mark.parametrize(("template", "output"), [(TEMPLATE, TEMPLATED), (None, "It is 1200.")])
async def test_when_the_renderers_model_fails_the_template_or_the_planner_answers(template, output):
    run = await agent([LOOK, "It is 1200."], ModelRenderer(FunctionModel(down)), template=template).run(
        "Owed?"
    )
    assert run.output == output
    assert "The server is down" in run.explain()


async def test_a_hybrid_calls_no_model_where_a_template_applies():
    run = await agent([LOOK, "ok"], Fallback(TEMPLATE, ModelRenderer())).run("What do I owe?")
    assert (run.output, run.usage.model_calls) == (TEMPLATED, 2)


@pytest.mark.parametrize(
    "text", ["{{ result.nothing }}", "{{ result.__class__.__mro__ }}", "{{ result.clear() }}"]
)
async def test_a_template_that_fails_or_leaves_its_sandbox_gives_no_text(text):
    run = await agent([LOOK, "It is 1200."], TemplateRenderer({"balance": text})).run("What do I owe?")
    assert run.output == "It is 1200."
    assert "a template failed" in run.explain()


async def test_a_results_text_stays_text_and_its_keys_beat_methods():
    run = await agent([LOOK, "ok"], TemplateRenderer({"balance": "{{ result.items[0] }}"})).run("Items?")
    assert run.output == "{{ 7 * 7 }}"


async def test_a_structured_answer_is_checked_by_its_values_and_never_rendered():
    class Bill(BaseModel):
        line_1: str
        owed: float

    wrong, right = ({"line_1": "Pay this very soon", "owed": owed} for owed in (1250, 1200))
    assert (await agent([LOOK, wrong, right], TEMPLATE, output=Bill).run("Bill?")).output == Bill(**right)
    assert (await agent([LOOK, wrong, wrong], output=Bill).run("Bill?")).status == "failed"


async def test_a_rules_own_words_need_no_source():
    hours = Agent(planner=RulePlanner(When("open", answer="From 9 to 17.")), middleware=[Grounded()])
    assert (await hours.run("When are you open?")).output == "From 9 to 17."


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: TemplateRenderer({"balance": "a\n{{ result"}), '"balance", line 2'),
        (lambda: TemplateRenderer({"balance": "{{ result | mony }}"}), "mony"),
        (lambda: Grounded({"balance": "text"}), "TemplateRenderer"),
        (lambda: Grounded(rounds=9), "0 to 4"),
    ],
)
def test_misuse_names_the_fix(make, words):
    with pytest.raises(SearoomError, match=words):
        make()


@pytest.mark.parametrize(("said", "grounded"), [("You owe $1,200.", True), ("You owe $1,250.", False)])
async def test_a_child_runs_results_are_sources_and_its_words_are_not(said, grounded):
    child = Agent(ScriptedModel([LOOK, said]), name="child", tools=[balance])

    @tool(effect="read", uses=[child])
    async def delegate(ctx: ToolContext) -> str:
        return await ctx.run(child, "Look it up.")

    parent = Agent(ScriptedModel([call("delegate"), said]), tools=[delegate], middleware=[Grounded(rounds=0)])
    assert ((await parent.run("What do I owe?")).output == said) == grounded
