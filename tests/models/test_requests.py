"""What must go back to a provider, and requests that providers refuse or misread."""

import asyncio
import json
import logging
import re
from dataclasses import replace
from functools import cache
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from benchmarks.faults import protocols
from benchmarks.faults.protocols import Turn, chunk
from benchmarks.faults.server import Http, Stream, error
from searoom import Media, Result, Runtime, tool
from searoom.middleware import Middleware
from searoom.models import schemas
from searoom.planners import ModelPlanner
from searoom.policy import Policy
from tests.models.rig import DONE, Rig, pays, plain_only
from tests.support import until


class Line(BaseModel):
    kind: Literal["item"]
    code: str = Field(pattern=r"^\d+$")
    note: str | None = None


class Bill(BaseModel):
    lines: list[Line]


def refusal(message):
    return Http(400, error(message, "invalid_request_error"))


@cache
def sdk_type(prefix):
    from anthropic.types import MessageCreateParams
    from openai.types.chat import CompletionCreateParams
    from openai.types.responses import ResponseCreateParams

    kind = {
        "openai-chat": CompletionCreateParams,
        "openai": ResponseCreateParams,
        "anthropic": MessageCreateParams,
    }
    adapter = TypeAdapter(kind[prefix], config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))
    # Pydantic checks `Iterable` fields lazily, so the types are used through their JSON Schema.
    return jsonschema.Draft202012Validator(adapter.json_schema())


@pytest.mark.parametrize(("official", "streaming"), [(False, True), (True, False)])
async def test_requests_validate_against_the_sdks_own_types(rig, official):
    @tool(effect="read")
    def draw(bill: Bill | None = None) -> Result:
        return Result("drawn", media=(Media.of(b"x", "image/png"),))

    model = rig.model(settings={"max_tokens": 50, "stop": ["END"]})
    model.official = official
    agent = rig.agent(model, tools=[rig.pay, draw], output=Bill, instructions="Be brief.")
    turn = Turn(
        "Looking.",
        [("a", "draw", "{}"), ("b", "pay", "nonsense")],
        reasoning="x" * (rig.prefix != "openai-chat"),
    )
    media = [Media.of(b"x", kind) for kind in ("image/png", "application/pdf", "text/csv", "audio/wav")]
    run = await rig.run(turn, Turn("No."), Turn('{"lines": []}'), agent=agent, media=media)
    assert run.output == Bill(lines=[])
    sdk_type(rig.prefix).validate(rig.sent)
    key = "input" if "input" in rig.sent else "messages"
    assert not sdk_type(rig.prefix).is_valid(
        rig.sent | {key: [{"role": "user", "content": [{"type": "odd"}]}]}
    )
    assert ('"json_schema"' in json.dumps(rig.sent)) == official


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_reasoning_is_echoed_under_the_name_it_came_with(chat, streaming, field):
    chat.streaming, body = streaming, protocols.chat(pays(1))
    body["choices"][0]["message"][field] = "I should pay."
    await chat.run(body, DONE)
    assert chat.sent["messages"][1][field] == "I should pay."


async def test_streamed_reasoning_details_go_back_whole(chat):
    chat.streaming, text = True, {"type": "reasoning.text", "index": 0}
    pieces = [text | {"text": "I sho"}, text | {"text": "uld."}, text | {"signature": "signed"}]
    events = [
        *(chunk(reasoning_details=[each]) for each in pieces),
        *protocols.chat_events(protocols.chat(pays(1))),
    ]
    await chat.run(Stream(events), DONE)
    assert chat.sent["messages"][1]["reasoning_details"] == [
        text | {"text": "I should.", "signature": "signed"}
    ]


async def test_a_thought_signature_is_echoed_on_its_call(chat, streaming):
    chat.prefix, chat.streaming, body = "gemini", streaming, protocols.chat(pays(1, 2))
    signed = body["choices"][0]["message"]["tool_calls"][0]["extra_content"] = {
        "google": {"thought_signature": "s"}
    }
    await chat.run(body, DONE)
    assert [call.get("extra_content") for call in chat.sent["messages"][1]["tool_calls"]] == [signed, None]


async def test_thinking_blocks_go_back_unchanged_and_in_order(chat, streaming):
    chat.prefix, chat.streaming = "anthropic", streaming
    body, more = (protocols.messages(pays(n, text=f"Part {n}.", reasoning=f"Why {n}")) for n in (1, 2))
    body["content"] += [{"type": "redacted_thinking", "data": "sealed"}, *more["content"]]
    await chat.run(body, DONE)
    assert chat.sent["messages"][1]["content"] == body["content"]
    assert [message["role"] for message in chat.sent["messages"]] == ["user", "assistant", "user"]
    assert chat.sent["cache_control"] == {"type": "ephemeral"}


async def test_a_reasoning_item_stays_with_its_call(chat, streaming):
    chat.prefix, chat.streaming = "openai", streaming
    body = protocols.responses(Turn("Looking.", [("a", "pay", "{}")], reasoning="sealed"))
    body["output"][1]["phase"] = "commentary"
    await chat.run(body, DONE)
    assert (chat.sent["input"][1:4], chat.sent["store"]) == (body["output"], False)


STALE = {
    "anthropic": "messages.1.content.0: Invalid `signature` in `thinking` block. It is bound elsewhere.",
    "openai": "The encrypted content gAAA...DQ== could not be verified.",
    "openai-chat": "Thought signature is not valid.",
}


@plain_only
async def test_reasoning_that_has_gone_stale_is_left_out_from_then_on_and_later_reasoning_is_not(rig):
    stale = refusal(STALE[rig.prefix])
    run = await rig.run(pays(1, reasoning="older"), stale, pays(2, reasoning="newer"), DONE)
    assert (run.output, rig.paid, len(rig.requests)) == ("Done.", [1, 2], 4)
    assert ["older" in json.dumps(request.body) for request in rig.requests] == [False, True, False, False]
    assert "newer" in json.dumps(rig.sent)

    rig.requests.clear()
    run = await rig.run(pays(1, reasoning="older"), stale)
    assert (run.status, len(rig.requests)) == ("failed", 3)


@pytest.mark.parametrize(
    ("prefix", "part"),
    [
        ("openrouter", "file"),
        ("gemini", "image_url"),
        *((each, "text") for each in ("ollama", "vllm", "llamacpp")),
    ],
)
async def test_each_preset_gets_a_pdf_in_a_form_that_it_takes_and_may_call_in_parallel(chat, prefix, part):
    chat.prefix = prefix
    await chat.run(DONE, media=[Media.of(b"x", "application/pdf")])
    assert chat.sent["messages"][0]["content"][1]["type"] == part
    assert chat.sent.get("parallel_tool_calls", False) == (prefix == "llamacpp")


async def test_reasoning_that_led_to_nothing_is_not_sent_back(rig):
    assert (await rig.run(Turn(reasoning="half a thought", finish="length"), DONE)).output == "Done."
    assert "half a thought" not in json.dumps(rig.sent)


@plain_only
async def test_kept_reasoning_does_not_undo_what_middleware_changed(rig):
    class Censor(Middleware):
        async def wrap_model(self, run, request, proceed):
            reply = await proceed(request)
            return replace(reply, text=reply.text.replace("hunter2", "…"), calls=reply.calls[:1])

    await rig.run(
        pays(1, 2, text="It is hunter2", reasoning="hm"), DONE, agent=rig.agent(middleware=[Censor()])
    )
    assert "hunter2" not in json.dumps(rig.sent)
    assert rig.results == ["paid 1"]


@plain_only
@pytest.mark.parametrize("ending", ["denial", "cancellation", "crash"])
async def test_every_call_has_a_result(rig, ending, sqlite_url):
    began = []

    @tool(effect="write")
    async def pay(amount: int) -> str:
        began.append(amount)
        await asyncio.Event().wait()

    policy = Policy(default="deny") if ending == "denial" else None
    agent = rig.agent(tools=[pay], policy=policy)
    rig.script = [pays(1, 2), DONE]
    async with Runtime(sqlite_url) as runtime:
        await runtime.start(agent, "Pay.", run_id="r", thread="t")
        await (runtime.resume("r") if policy else until(lambda: began))
        if ending == "cancellation":
            await runtime.cancel("r")
    if ending == "crash":
        async with Runtime(sqlite_url, [agent]) as runtime:
            assert (await runtime.resume("r")).pending[0].kind == "in_doubt"
    run = await rig.run(DONE, agent=agent, store=sqlite_url, thread="t", message="And now?")
    assert (run.output, len(rig.results)) == ("Done.", 2)


@plain_only
@pytest.mark.parametrize("backup", ["openai-chat", "openai", "anthropic", "gemini"])
async def test_failover_leaves_out_the_first_providers_opaque_parts(rig, backup):
    async with Rig(backup) as other:
        other.script = [DONE]
        turn = Turn(calls=[("functions.pay:0", "pay", "{}")], reasoning="private")
        run = await rig.run(turn, Http(500, "Down"), agent=rig.agent([rig.model(), other.model("other")]))
    assert (run.output, other.results) == ("Done.", ["paid 1"])
    assert "private" in json.dumps(rig.sent)
    assert "private" not in json.dumps(other.sent)
    assert backup != "anthropic" or re.fullmatch(r"[\w-]+", other.calls[0][0])
    assert ("skip_thought_signature_validator" in json.dumps(other.sent)) == (backup == "gemini")


@pytest.mark.parametrize(
    ("prefix", "refused"),
    [
        ("openai-chat", []),
        ("ollama", ["pattern", "const"]),
        ("gemini", ["pattern", "const", "additionalProperties", "null"]),
    ],
)
async def test_schemas_are_adapted_and_the_full_one_still_validates(chat, prefix, refused):
    @tool(effect="read")
    def send(bill: Bill) -> str:
        return "sent"

    chat.prefix = prefix
    bad = json.dumps({"bill": {"lines": [{"kind": "item", "code": "abc"}]}})
    await chat.run(Turn(calls=[("a", "send", bad)]), DONE, agent=chat.agent(tools=[send]))
    sent = json.dumps(chat.sent["tools"])
    assert [word for word in ["$ref", "$defs", *refused] if f'"{word}"' in sent] == []
    assert "d+$" in sent
    assert "should match pattern" in chat.results[0]


@pytest.mark.parametrize("dialect", ["standard", "grammar", "gemini"])
def test_adapting_keeps_fields_that_are_named_like_keywords_and_ends_on_any_references(dialect):
    fields = {name: {"type": "string"} for name in ("$ref", "pattern", "definitions", "const")}
    assert schemas.parameters({"properties": fields}, dialect)["properties"] == fields
    levels = {
        f"L{n}": {
            "type": "object",
            "properties": {name: {"$ref": f"#/$defs/L{(n + 1) % 40}"} for name in "ab"},
        }
        for n in range(40)
    }
    flat = json.dumps(schemas.parameters({"$ref": "#/$defs/L0", "$defs": levels}, dialect))
    assert "$ref" not in flat
    assert len(flat) < 100_000


def test_alternatives_at_the_top_of_a_tools_schema_become_one_object():
    either = {"oneOf": [{"properties": {name: {"type": "string"}}, "required": [name]} for name in "ab"]}
    assert schemas.parameters(either) == {
        "type": "object",
        "properties": {name: {"type": "string"} for name in "ab"},
    }


def test_a_schema_that_cannot_be_closed_is_not_called_strict():
    assert schemas.strict(schemas.adapt(TypeAdapter(dict[str, int]).json_schema())) is None
    assert schemas.strict(schemas.adapt(TypeAdapter(list[int]).json_schema())) is None
    both = {"type": "string", "anyOf": [{"type": "string"}]}
    assert schemas.strict({"type": "object", "properties": {"a": both}}) is None


async def test_illegal_tool_names_are_mapped_and_back_with_no_collisions(rig):
    names = ["files.read", "files_read", "files/read", "x" * 70 + "a", "x" * 70 + "b", "9é"]
    tools = [
        replace(rig.pay, spec=replace(rig.pay.spec, name=name), function=lambda amount=1, name=name: name)
        for name in names
    ]

    def call_them_all(request):
        legal = [each.get("function", each)["name"] for each in request.body["tools"]]
        assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name) for name in legal)
        return Turn(calls=[(f"c{n}", name, "{}") for n, name in enumerate(legal)])

    await rig.run(call_them_all, DONE, agent=rig.agent(tools=tools))
    assert rig.results == names
    assert [call[1] for call in rig.calls] == [
        each.get("function", each)["name"] for each in rig.sent["tools"]
    ]


@plain_only
async def test_typed_output_with_tools_uses_neither_a_format_nor_a_forced_choice(rig):
    run = await rig.run(pays(1), Turn('{"lines": []}'), agent=rig.agent(output=Bill))
    assert (run.output, rig.paid) == (Bill(lines=[]), [1])
    assert not rig.sent.keys() & {"response_format", "text", "output_config", "tool_choice"}


@plain_only
async def test_a_refused_format_falls_back_to_the_prompt_and_is_remembered(rig):
    def respond(request):
        refused = request.body.keys() & {"response_format", "text", "output_config"}
        return (
            refusal("response_format and output_config are unavailable") if refused else Turn('{"lines": []}')
        )

    agent = rig.agent(output=Bill, tools=[])
    for _ in range(2):
        assert (await rig.run(respond, agent=agent)).output == Bill(lines=[])
    assert len(rig.requests) == 3
    assert "JSON Schema" in json.dumps(rig.sent)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("tool_choice", "tool_choice 'required' is not allowed"),
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model"),
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead"),
        ("stream_options", "Extra inputs are not permitted: stream_options"),
    ],
)
async def test_a_request_does_without_an_optional_field_that_is_refused(chat, field, message):
    chat.streaming = True
    agent = chat.agent(chat.model(settings={"tool_choice": "required", "temperature": 0, "max_tokens": 9}))
    run = await chat.run(lambda request: refusal(message) if field in request.body else DONE, agent=agent)
    assert (run.output, len(chat.requests)) == ("Done.", 2)
    assert chat.sent.get("max_tokens", chat.sent.get("max_completion_tokens")) == 9


async def test_a_field_that_was_not_the_trouble_is_sent_again(chat):
    agent = chat.agent(chat.model(settings={"tool_choice": "auto"}))
    assert (await chat.run(refusal("Something near tool_choice is wrong"), agent=agent)).status == "failed"
    await chat.run(DONE, agent=agent)
    assert ["tool_choice" in request.body for request in chat.requests] == [True, False, True]


async def test_there_is_one_system_message_and_it_leads(chat, streaming):
    chat.streaming = streaming
    await chat.run(
        pays(1), Turn("No."), Turn('{"lines": []}'), agent=chat.agent(instructions="Hi.", output=Bill)
    )
    assert [each["role"] for each in chat.sent["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]


async def test_a_model_with_no_tool_calling_says_so_and_works_in_schema_mode(chat):
    def respond(request):
        roles = [message["role"] for message in request.body["messages"]]
        if "tools" in request.body or "tool" in roles:
            return refusal("tiny does not support tools")
        return Turn(
            '{"answer": "Done."}' if "assistant" in roles else '{"call": "pay", "args": {"amount": 4}}'
        )

    assert 'ModelPlanner(mode="schema")' in (await chat.run(respond)).error
    run = await chat.run(respond, agent=chat.agent(planner=ModelPlanner(mode="schema")))
    assert (run.output, chat.paid) == ("Done.", [4])
    assert chat.sent["response_format"]["type"] == "json_schema"


async def test_ollama_cutting_a_long_prompt_is_warned_of_once(chat, streaming, caplog):
    chat.prefix, chat.streaming = "ollama", streaming
    agent = chat.agent()
    with caplog.at_level(logging.WARNING, "searoom"):
        await chat.run(DONE, agent=agent)
        assert not caplog.messages
        await chat.run(pays(1), DONE, agent=agent, message="word " * 5000)
    assert len(caplog.messages) == 1
    assert "OLLAMA_CONTEXT_LENGTH" in caplog.text


async def test_history_is_kept_within_ollamas_known_window(chat, monkeypatch):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "2048")
    chat.prefix = "ollama"
    bodies = [protocols.chat(pays(n, text=f"Note {n}. " * 100)) | {"usage": None} for n in range(20)]
    assert (await chat.run(*bodies, DONE)).output == "Done."
    assert max(len(json.dumps(request.body["messages"])) for request in chat.requests) < 2048 * 4


async def test_each_message_is_encoded_once_and_one_connection_carries_them_all(rig):
    model, encoded = rig.model(), []
    encode = model.message
    model.message = lambda message: encoded.append(message) or encode(message)
    await rig.run(*map(pays, range(5)), DONE, agent=rig.agent(model))
    assert (len(encoded), rig.connections) == (11, 1)
