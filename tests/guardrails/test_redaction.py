import asyncio
import random

import pytest

from searoom import Agent, Runtime, ToolContext, User, tool
from searoom.core.errors import ModelError
from searoom.core.model import Delta, ModelReply
from searoom.guardrails import Guardrails, Hosts, PersonalData, Residency, Secrets, reveal
from searoom.guardrails.redaction import find
from searoom.testing import FunctionModel, ScriptedModel, call

DETECTORS = [PersonalData(), Secrets()]
KEY = "sk-" + "a1B2" * 8
PEM = "-----BEGIN " + "RSA PRIVATE KEY-----\n" + "TUlJ bWFkZSB1cA==\n" * 20 + "-----END RSA PRIVATE KEY-----"
FOUND = [
    ("Mail <{}>.", "Ann.O'Neil+x@mail.example.co.uk", "email"),
    ("请联系{}谢谢", "zoë@bücher.example", "email"),
    ("Card {} 12/29 123", "4111 1111 1111 1111", "card"),
    ("Order 17 {}.", "5555-5555-5555-4444", "card"),
    ("Amex {}", "3782 822463 10005", "card"),
    ("({})", "4111\u00a01111\u00a01111\u00a01111", "card"),
    ("卡号{}。", "４１１１１１１１１１１１１１１１", "card"),
    ("Pay {} by Friday", "GB82 WEST 1234 5698 7654 32", "iban"),
    ("to {}, thanks", "de89370400440532013000", "iban"),
    ("It is {}.", "536-90-4399", "ssn"),
    ("My SSN is {}", "536904399", "ssn"),
    ("On {}.", "(415) 555-2671", "phone"),
    ("Try {} after 5", "+44 20 7946 0958", "phone"),
    ("Use {} today", "415.555.2671", "phone"),
    ("Or {}.", "555-123-4567", "phone"),
    ("Call me on {}", "4155552671", "phone"),
    ("key {} ok", KEY, "secret"),
    ("Here:\n{}\nDone", PEM, "secret"),
    ("My password is {}.", "hunter22", "secret"),
    ('{{"api_key": "{}"}}', "correct horse", "secret"),
    ("postgresql://app:{}@db/main", "s3cr3t", "secret"),
]


@pytest.mark.parametrize(("frame", "value", "kind"), FOUND, ids=range(len(FOUND)))
def test_values_are_found_as_people_write_them(frame, value, kind):
    text = frame.format(value)
    assert [(text[start:end], found) for start, end, found in find(DETECTORS, text)] == [(value, kind)]


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112 fails its checksum, as does GB82 WEST 1234 5698 7654 33.",
        "Item 4155552671 of order #W2378156 cost $1,200.50 on 2024-05-15 15:00:00 (1715785200000).",
        "Call on 2024-05-15 about 0.4111111111111111, lodash@4.17.21 and 192.168.100.200.",
        '{"name": "Smartphone", "product_id": "6992792935"} Call about order 4155552671',
        "The password is wrong. password: [SECRET_1]. Scores: 200 300 400 500 600 700 800",
    ],
)
def test_look_alikes_are_left(text):
    assert find(DETECTORS, text) == []


@pytest.mark.parametrize("unit", ["a", "1", "4111 ", "a@", "a.", "+1", "eyJ", "password ", "://a:", "GB82"])
def test_repetitive_text_is_scanned_to_its_end(unit):
    text = unit * (40_000 // len(unit)) + "\n and ann@example.com"
    assert find(DETECTORS, text)[-1][1] == len(text)


def test_allowed_values_and_kinds_of_your_own():
    detector = PersonalData(["email"], allow=["*@shop.example"], patterns={"member": r"M-\d+"})
    assert [kind for *_, kind in find([detector], "Help@Shop.example a@b.example M-12")] == [
        "email",
        "member",
    ]


async def test_a_tool_that_asks_gets_the_real_value_and_neither_the_model_nor_the_journal_does(store):
    seen, got = [], []

    @tool(effect="write", reveal=["to"])
    async def mail(to: str, body: str) -> dict:
        got.append((to, body))
        return {
            "to": to,
            "phone": "4155552671",
            "card": 4111111111111111,
            "password": "letmein",
            "id": 12345678,
        }

    def reply(request):
        seen.append(repr((request.system, request.messages)))
        return (
            request.messages[-1].content if request.turn else call("mail", to="[EMAIL_1]", body="[EMAIL_1]")
        )

    agent = Agent(FunctionModel(reply), tools=[mail], middleware=[Guardrails(redact=DETECTORS)])
    async with Runtime(store) as rt:
        run = await rt.run(agent, f"Mail ann@example.com, using {KEY}", user=User("ann"))
        assert await rt.replay(run.id) is None
        recorded = repr(await rt.events(run.id)) + repr(await rt.runs()) + str(seen)
        assert "ann@example.com" in await reveal(rt.journal, "ann", run.output)
        assert await reveal(rt.journal, "bob", run.output) == run.output
    assert got == [("ann@example.com", "[EMAIL_1]")] and '"id":12345678' in run.output
    for value in ("ann@example.com", KEY, "4155552671", "4111111111111111", "letmein"):
        assert value not in recorded


async def test_hosts_are_checked_behind_placeholders_without_repeating_them():
    @tool(reveal=["to"])
    def mail(to: str) -> str:
        return "sent"

    model = FunctionModel(lambda r: r.messages[-1].content if r.turn else call("mail", to="[EMAIL_1]"))
    guards = Guardrails(redact=DETECTORS, arguments=[Hosts("shop.example")])
    run = await Agent(model, tools=[mail], middleware=[guards]).run("Mail bo@evil.example")
    assert run.output.startswith("Denied") and "evil" not in run.output


async def test_instructions_and_history_from_an_unguarded_agent_are_redacted_for_the_model():
    seen = []
    model = FunctionModel(lambda request: seen.append(repr(request)) or "ok")
    async with Runtime() as rt:
        await rt.run(Agent(ScriptedModel(["ok"]), name="plain"), "I am ann@example.com", thread="t")
        guards = Guardrails(redact=DETECTORS)
        await rt.run(Agent(model, instructions="Boss: bo@example.com", middleware=[guards]), "Hi", thread="t")
    assert "@example.com" not in seen[0]


class Chunked(FunctionModel):
    def __init__(self, text, seed, fail=False):
        super().__init__(lambda request: text)
        self.text, self.random, self.fail = text, random.Random(seed), fail

    async def reply(self, request):
        position = 0
        while position < len(self.text):
            end = position + self.random.randint(1, 9)
            request.on_delta(Delta(self.text[position:end]))
            position = end
            await asyncio.sleep(0)
        if self.fail:
            raise ModelError("The line dropped.")
        return ModelReply(self.text)


@pytest.mark.parametrize("seed", range(12))
async def test_redaction_holds_wherever_a_stream_is_cut(seed):
    cases = random.Random(seed).sample(FOUND, len(FOUND))
    text = "\nAnd then, ".join(frame.format(value) for frame, value, _ in cases)
    agent = Agent(Chunked(text, seed), middleware=[Guardrails(redact=DETECTORS)])
    items = [each async for each in agent.stream("go")]
    pieces = [each.text for each in items if isinstance(each, Delta)]
    assert len(pieces) > 10 and "".join(pieces) == items[-1].output
    assert not [value for _, value, _ in FOUND if value in items[-1].output]


async def test_a_broken_stream_is_taken_back_and_its_held_end_is_never_sent():
    model = Chunked("Some words. " * 30 + "4111 1111 1111", 0, fail=True)
    agent = Agent(model, middleware=[Guardrails(redact=DETECTORS)])
    deltas = [each async for each in agent.stream("go") if isinstance(each, Delta)]
    assert deltas[-1].drop and "4111" not in "".join(each.text for each in deltas)


async def test_a_detector_that_fails_lets_nothing_through():
    def detector(text):
        return [1 / 0] if "secret" in text else []

    peek = tool(lambda: "a secret", name="peek", effect="read")
    model = FunctionModel(lambda r: r.messages[-1].content if r.turn else call("peek"))
    run = await Agent(model, tools=[peek], middleware=[Guardrails(redact=[detector])]).run("go")
    assert "Middleware stopped" in run.output


def named(name, seen):
    def reply(request):
        seen.append(name)
        return "ok" if request.messages[-1].role == "tool" else call("chart")

    return FunctionModel(reply, name=name)


chart = tool(lambda: "blood type O", name="chart", effect="read")


@pytest.mark.parametrize(
    ("rule", "calls"),
    [
        ({}, 0),
        ({"tools": "char*"}, 1),
        ({"data": DETECTORS}, 0),
        ({"users": lambda user: user.id == "local"}, 0),
    ],
)
async def test_a_model_that_may_not_see_the_data_is_never_sent_it(rule, calls):
    seen = []
    agent = Agent(named("cloud:big", seen), tools=[chart], middleware=[Residency("local:*", **rule)])
    run = await agent.run("I am ann@example.com")
    assert run.status == "failed" and "cloud:big may not see" in run.error and len(seen) == calls


async def test_restricted_data_fails_over_to_a_model_that_may_see_it():
    seen = []
    models = [named("cloud:big", seen), named("local:small", seen)]
    agent = Agent(models, tools=[chart], middleware=[Residency("local:*", tools="chart")])
    assert (await agent.run("go")).output == "ok" and seen == ["cloud:big", "local:small"]
    assert (await agent.run("go")).output == "ok" and seen[2] == "cloud:big"


async def test_residency_holds_in_child_runs():
    seen = []
    child = Agent(named("cloud:big", seen), name="child")

    @tool(effect="read", uses=[child])
    async def delegate(ctx: ToolContext) -> str:
        return await ctx.run(child, await ctx.call(chart))

    model = ScriptedModel([call("delegate"), "ok"], name="local:small")
    await Agent(model, tools=[delegate], middleware=[Residency("local:*", tools="chart")]).run("go")
    assert not seen
