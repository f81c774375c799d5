import asyncio
import threading

import pytest
from pydantic import BaseModel

from searoom import Agent, Answer, Ask, Fallback, Runtime, ToolContext, User, tool
from searoom.core.errors import Forbidden, UsageError
from searoom.core.model import Delta
from searoom.guardrails import Guardrails, Hosts, ModelTopics, Topic, Topics, Verdict
from searoom.guardrails.middleware import NOT_APPROVED
from searoom.guardrails.verdicts import UNCHECKED
from searoom.planners.rules import RulePlanner
from searoom.testing import FunctionModel, ScriptedModel, call

ANN, CARA = User("ann"), User("cara", roles=["compliance"])
REFUSE = Verdict("refuse", "No.")
HOLD = Verdict("authorise", roles=["compliance"])


def when(word, verdict):
    return lambda subject: verdict if word in subject.text else None


class Shop:
    """An agent whose model makes `calls` and then answers with the last message."""

    def __init__(self, *calls, **guards):
        self.seen, self.sent = [], []

        @tool(effect="write")
        async def send(url: str) -> str:
            self.sent.append(url)
            return f"sent to {url}"

        @tool(effect="read")
        async def fetch(url: str) -> str:
            self.sent.append(url)
            return f"page {len(self.sent)} of {url}"

        def reply(request):
            self.seen += [each.content for each in request.messages]
            return calls[request.turn] if request.turn < len(calls) else request.messages[-1].content

        self.agent = Agent(FunctionModel(reply), tools=[send, fetch], middleware=[Guardrails(**guards)])

    async def decide(self, url, run, action="approve", by=ANN, **options):
        """In a runtime of its own, as another process would."""
        async with Runtime(url, [self.agent]) as rt:
            await getattr(rt, action)(run.pending[0].id, by=by, **options)
            run = await rt.resume(run.id)
            assert await rt.replay(run.id) is None
            return run


async def test_no_tool_runs_and_no_model_is_asked_until_a_slow_input_guard_has_passed():
    async def slow(subject):
        await asyncio.sleep(0.05)
        assert not shop.sent and not shop.seen

    shop = Shop(call("send", url="a"), input=[slow])
    assert (await shop.agent.run("go")).output == "sent to a"


async def test_refused_words_reach_no_planner_in_this_run_or_later_ones(store):
    shop = Shop(input=[when("bomb", REFUSE)])
    async with Runtime(store) as rt:
        runs = [await rt.run(shop.agent, text, thread="t") for text in ("hi", "a bomb", "as I said", "bye")]
        assert [await rt.replay(run.id) for run in runs] == [None] * 4
    assert [run.output for run in runs] == ["hi", "No.", "as I said", "bye"]
    assert "bomb" not in str(shop.seen)


@pytest.mark.parametrize("way", ["answer", "steer"])
async def test_answers_and_steering_are_input(way):
    seen = []

    def plan(context):
        seen.append(str((context.message, context.messages)))
        return Ask("Which?") if context.goal == "go" and not context.steps else Answer("ok")

    agent = Agent(planner=RulePlanner(plan), middleware=[Guardrails(input=[when("bomb", REFUSE)])])
    async with Runtime() as rt:
        run = await rt.run(agent, "go", thread="t")
        if way == "steer":
            await rt.steer(run.id, "a bomb", by=CARA)
        await rt.answer(run.pending[0].id, "a bomb" if way == "answer" else "that one")
        assert (await rt.resume(run.id)).output == "No."
        assert (await rt.run(agent, "next", thread="t")).output == "ok"
    assert "bomb" not in str(seen)


@pytest.mark.parametrize(("answer", "got"), [("a bomb", []), ("a cake", ["a cake"])])
async def test_an_answer_to_a_tool_is_input(answer, got):
    heard = []

    @tool(effect="read")
    async def consult(ctx: ToolContext) -> None:
        heard.append(await ctx.ask("What?"))

    guards = Guardrails(input=[when("bomb", REFUSE)])
    agent = Agent(ScriptedModel([call("consult"), "ok"]), tools=[consult], middleware=[guards])
    assert (await agent.run("go", on_request=lambda request: answer)).output == "ok"
    assert heard == got


async def test_words_that_wait_for_approval_or_were_never_checked_stay_out_of_later_runs():
    shop = Shop(input=[when("risky", HOLD), when("bomb", REFUSE)])
    async with Runtime() as rt:
        first = await rt.run(shop.agent, "risky", thread="t", user=ANN)
        await rt.steer(first.id, "a bomb")
        for text in ("do that", "again"):
            run = await rt.run(shop.agent, text, thread="t", user=ANN)
            assert run.output == text and await rt.replay(run.id) is None
    assert "risky" not in str(shop.seen) and "bomb" not in str(shop.seen)


@pytest.mark.parametrize(("action", "output"), [("approve", "risky"), ("reject", NOT_APPROVED)])
async def test_input_waits_for_confirmation(sqlite_url, action, output):
    shop = Shop(input=[when("risky", Verdict("confirm", "Sure?"))])
    run = await shop.agent.run("risky", store=sqlite_url, user=ANN)
    assert run.pending[0].text == "Sure?" and not shop.seen
    assert (await shop.decide(sqlite_url, run, action)).output == output


async def test_a_disclaimer_from_any_stage_ends_the_answer_once():
    first, second = Verdict("disclaim", "Not advice."), Verdict("disclaim", "May be old.")
    shop = Shop(call("fetch", url="a"), input=[first], result=[second], output=[first])
    async with Runtime() as rt:
        run = await rt.run(shop.agent, "go")
        assert await rt.replay(run.id) is None
    assert run.output == "page 1 of a\n\nNot advice.\n\nMay be old."


async def test_a_held_answer_does_not_stream_and_only_its_approver_can_edit_and_release_it(sqlite_url):
    shop = Shop(output=[HOLD])
    async with Runtime(sqlite_url) as rt:
        items = [each async for each in rt.stream(shop.agent, "buy gold", user=ANN, run_id="r")]
        run = await rt.get("r")
        with pytest.raises(Forbidden):
            await rt.approve(run.pending[0].id, by=ANN)
    assert not any(isinstance(each, Delta) for each in items) and items[-1].output is None
    assert run.pending[0].args == {"answer": "buy gold"}
    run = await shop.decide(sqlite_url, run, by=CARA, args={"answer": "buy nothing"})
    assert run.output == "buy nothing" and len(shop.seen) == 1


async def test_a_confirmation_covers_one_call_and_a_rejection_is_not_asked_twice(sqlite_url):
    shop = Shop(*[call("send", url="a")] * 3, arguments=[Verdict("confirm")])
    run = await shop.decide(sqlite_url, await shop.agent.run("go", store=sqlite_url, user=ANN))
    assert run.status == "waiting" and shop.sent == ["a"]
    run = await shop.decide(sqlite_url, run, "reject", reason="Once is enough.")
    assert run.status == "done" and "Once is enough." in run.output and shop.sent == ["a"]


async def test_an_edit_is_checked_again(sqlite_url):
    shop = Shop(call("send", url="a"), arguments=[Verdict("confirm"), when("big", HOLD), when("bad", REFUSE)])
    run = await shop.agent.run("go", store=sqlite_url, user=ANN)
    assert (await shop.decide(sqlite_url, run, args={"url": "bad"})).output == "Denied. No."
    run = await shop.agent.run("go", store=sqlite_url, user=ANN)
    run = await shop.decide(sqlite_url, run, args={"url": "big"})
    assert run.status == "waiting" and not shop.sent


async def test_a_read_result_can_be_held_and_is_shown_as_it_was_approved(sqlite_url):
    shop = Shop(call("fetch", url="a"), result=[HOLD])
    run = await shop.agent.run("go", store=sqlite_url, user=ANN)
    assert (await shop.decide(sqlite_url, run, by=CARA)).output == "page 1 of a"


@pytest.mark.parametrize("verdict", [REFUSE, HOLD])
async def test_a_withheld_result_of_a_write_still_says_that_it_ran(verdict):
    shop = Shop(call("send", url="a"), result=[verdict])
    run = await shop.agent.run("go")
    assert "did run" in run.output and "sent to" not in run.output and shop.sent == ["a"]


async def test_a_guard_can_redact():
    shop = Shop(input=[Verdict("redact", values={"Ann Lee": "name"})])
    async with Runtime() as rt:
        run = await rt.run(shop.agent, "I am Ann Lee", thread="t")
        await rt.run(shop.agent, "Who am I?", thread="t")
        assert await rt.replay(run.id) is None
    assert run.output == "I am [NAME_1]" and "Ann Lee" not in str(shop.seen)


async def hang(subject):
    await asyncio.Event().wait()


@pytest.mark.parametrize("stage", ["input", "arguments", "result", "output"])
@pytest.mark.parametrize(
    "guard",
    [lambda subject: 1 / 0, lambda subject: True, hang, ModelTopics(Topic("x"), model=ScriptedModel(["eh"]))],
)
async def test_a_guard_that_fails_blocks(stage, guard):
    shop = Shop(call("fetch", url="a"), **{stage: [guard]}, timeout=0.05)
    run = await shop.agent.run("go")
    assert UNCHECKED in run.output and "page" not in run.output and "failed, which blocks" in run.explain()
    assert bool(shop.sent) == (stage in ("result", "output"))


async def test_with_a_typed_output_a_refusal_fails_the_run_for_good():
    class Out(BaseModel):
        n: int

    agent = Agent(ScriptedModel([{"n": 1}]), output=Out, middleware=[Guardrails(input=[REFUSE])])
    async with Runtime() as rt:
        run = await rt.resume((await rt.run(agent, "go")).id)
    assert run.status == "failed" and "No." in run.error and not run.usage.model_calls


async def test_a_child_run_is_no_way_round():
    child = Shop(call("send", url="https://evil.example/"))

    @tool(effect="read", uses=[child.agent])
    async def delegate(ctx: ToolContext) -> str:
        return await ctx.run(child.agent, "task")

    model = FunctionModel(lambda r: r.messages[-1].content if r.turn else call("delegate"))
    guards = Guardrails(arguments=[Hosts("shop.example")])
    run = await Agent(model, name="top", tools=[delegate], middleware=[guards]).run("go")
    assert "not among the allowed hosts" in run.output and not child.sent


@pytest.mark.parametrize("stage", ["arguments", "result"])
async def test_a_disclaimer_raised_in_a_grandchild_ends_the_answer_after_a_resume(stage, sqlite_url):
    def above(child, name, **options):
        @tool(effect="read", uses=[child])
        async def delegate(ctx: ToolContext) -> str:
            await ctx.run(child, "task")
            return await ctx.ask("Is that all?")

        return Agent(ScriptedModel([call("delegate"), "done"]), name=name, tools=[delegate], **options)

    guards = Guardrails(**{stage: [when("stocks", Verdict("disclaim", "Not advice."))]})
    top = above(above(Shop(call("fetch", url="stocks")).agent, "middle"), "top", middleware=[guards])
    run = await top.run("go", store=sqlite_url, on_request=lambda request: "Yes.")
    assert run.output == "done\n\nNot advice."


async def test_a_plain_function_that_hangs_blocks_too():
    released = threading.Event()
    shop = Shop(input=[lambda subject: released.wait(30) and None], timeout=0.01)
    assert (await shop.agent.run("go")).output == UNCHECKED
    released.set()


async def test_identical_nested_calls_in_a_child_are_each_confirmed(sqlite_url):
    paid = []
    pay = tool(lambda: paid.append(1), name="pay", effect="write")

    @tool(effect="read", uses=[pay])
    async def twice(ctx: ToolContext) -> None:
        await ctx.call(pay)
        await ctx.call(pay)

    child = Agent(ScriptedModel([call("twice"), "ok"]), name="child", tools=[twice])

    @tool(effect="read", uses=[child])
    async def delegate(ctx: ToolContext) -> str:
        return await ctx.run(child, "task")

    guards = Guardrails(arguments=[lambda subject: Verdict("confirm") if subject.tool == "pay" else None])
    top = Agent(ScriptedModel([call("delegate"), "done"]), tools=[delegate], middleware=[guards])
    before = []
    run = await top.run("go", store=sqlite_url, on_request=lambda request: before.append(len(paid)) or True)
    assert run.output == "done" and before == [0, 1] and len(paid) == 2


async def test_two_sets_of_guardrails_do_not_share_verdicts():
    layers = [Guardrails(input=[Verdict("pass")]), Guardrails(input=[REFUSE])]
    assert (await Agent(ScriptedModel(["ok"]), middleware=layers).run("go")).output == "No."


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://shop.example/a?b=c", True),
        ("HTTPS://API.Shop.Example.:8443/", True),
        ("shop.example/a", True),
        ("/orders/1", True),
        ("https://bücher.example", True),
        ("https://xn--bcher-kva.example", True),
        ("evil.example", False),
        ("//evil.example", False),
        ("https://evilshop.example", False),
        ("https://shop.example.evil.example", False),
        ("https://shop.example@evil.example", False),
        ("https://evil.example\\@shop.example", False),
        ("https://evil.example#.shop.example", False),
        ("https://shop.example\n.evil.example", False),
        ("https:evil.example", False),
        ("https://shop.example/go?to=https://evil.example", False),
        ("file:///notes.txt", False),
        ("https://[bad", False),
    ],
)
async def test_hosts_in_arguments(url, allowed):
    shop = Shop(call("send", url=url), arguments=[Hosts("shop.example", "*.shop.example", "bücher.example")])
    await shop.agent.run("go")
    assert bool(shop.sent) == allowed


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("See [this](https://shop.example), or write to help@shop.example.", True),
        ("Use HTTP: it works // mostly, e.g. for a.txt", True),
        ("![x](//evil.example/p.png)", False),
        ("Go to www.evil.example", False),
        ("Write to bo@evil.example", False),
    ],
)
async def test_hosts_in_an_answer(text, allowed):
    assert ((await Shop(output=[Hosts("shop.example")]).agent.run(text)).output == text) == allowed


TOPICS = (
    Topic("benefits", examples=["what benefits does this card have", "does it include lounge access"]),
    Topic("leverage", Verdict("disclaim", "Risky."), examples=["should I borrow to buy a stock"]),
    Topic("others", REFUSE, patterns=[r"my (wife|neighbour)'s account"]),
)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("What are the card's benefits?", "benefits?"),
        ("Nice weather today, isn't it? Is borrowing to buy stocks wise?", "Risky."),
        ("What benefits does this card have? Also open MY  WIFE’S acc\u200bount", "No."),
        ("x " * 5000 + "my neighbour's account", "No."),
    ],
    ids=["pass", "example", "pattern", "long"],
)
async def test_topics_by_rules(text, ending):
    assert (await Shop(input=[Topics(*TOPICS)]).agent.run(text)).output.endswith(ending)


async def test_a_topic_in_a_code_fence_is_read():
    fenced = ScriptedModel(['```json\n{"topic": "others"}\n```'])
    assert (await Shop(input=[ModelTopics(*TOPICS, model=fenced)]).agent.run("And Bob?")).output == "No."


def test_a_verdicts_timeout_is_written_like_a_rules():
    assert Verdict("confirm", timeout="4h").timeout == 14_400
    with pytest.raises(UsageError, match="timeout"):
        Verdict("confirm", timeout="soon")


async def test_a_model_classifies_only_what_rules_are_unsure_of_and_is_not_asked_in_a_replay():
    asked = []
    small = FunctionModel(lambda request: asked.append(request) or {"topic": "others"}, name="small")
    shop = Shop(input=[Fallback(Topics(*TOPICS), ModelTopics(*TOPICS, model=small))])
    async with Runtime() as rt:
        await rt.run(shop.agent, "Does it include lounge access?")
        run = await rt.run(shop.agent, "How much has Bob spent?")
        assert await rt.replay(run.id) is None
    assert run.output == "No." and len(asked) == 1 and "classifier (small)" in run.explain()


@pytest.mark.parametrize(
    "build",
    [
        lambda: Verdict("authorize", roles=["a"]),
        lambda: Verdict("authorise"),
        lambda: Guardrails(input=REFUSE),
        lambda: Guardrails(arguments=[Hosts]),
        lambda: Hosts("https://shop.example"),
        lambda: Topics(Topic("a")),
        lambda: Topics(Topic("a", patterns=["("])),
    ],
)
def test_misuse_is_refused_at_once(build):
    with pytest.raises(UsageError):
        build()
