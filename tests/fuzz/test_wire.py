"""Replies are fed to the adapters in memory, cut anywhere."""

import asyncio
import json

import httpx2
import pytest
from hypothesis import strategies as st

from benchmarks.faults import protocols
from searoom.core.errors import ModelError
from searoom.models import Message, ModelRequest, resolve
from searoom.models.calls import read_call
from tests.fuzz.fuzzing import fuzz, mutated, outcome, soup, values

FORMS = {"openai-chat": "chat", "openai": "responses", "anthropic": "messages"}


def written(prefix, turn):
    whole = getattr(protocols, FORMS[prefix])(turn)
    return [
        json.dumps(whole, ensure_ascii=False),
        *[
            each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)
            for each in getattr(protocols, f"{FORMS[prefix]}_events")(whole)
        ],
    ]


def stream(events, ending="\n"):
    return "".join(f"data: {each}{ending * 2}" for each in events).encode()


def reply(prefix, data, size=4096):
    model = resolve(f"{prefix}:m", base_url="http://127.0.0.1/v1", api_key="plain-words-as-a-key")

    async def chunks():
        for start in range(0, len(data), size):
            yield data[start : start + size]

    async def send(*_):
        headers = {"content-type": "text/event-stream"}
        return httpx2.Response(
            200, headers=headers, content=chunks(), request=httpx2.Request("POST", model.base_url)
        )

    model.send = send
    return asyncio.run(model.reply(ModelRequest(model, [Message("user", "Pay.")])))


@pytest.mark.parametrize("prefix", FORMS)
@fuzz(
    st.text('aé😀\n\u2028\x85"\\:', min_size=1, max_size=8).map("<{}>".format),
    st.integers(1, 300),
    st.sampled_from(["\n", "\r\n", "\r"]),
    cases=10,
)
def test_a_stream_adds_up_to_the_same_reply_wherever_it_is_cut(prefix, text, size, ending):
    whole, *events = written(prefix, protocols.Turn(text, calls=[("c1", "pay", json.dumps({"to": text}))]))
    for data in (whole.encode(), stream(events, ending)):
        found = reply(prefix, data, size)
        assert (found.text, [call.args for call in found.calls]) == (text, [{"to": text}])


def replaced(value, draw):
    """With one value, at any depth, swapped for another."""
    if not value or not isinstance(value, dict | list) or not draw(st.integers(0, 5)):
        return draw(values)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = replaced(value[key], draw)
    return value


@pytest.mark.parametrize("prefix", FORMS)
@fuzz(st.data(), cases=30)
def test_a_broken_reply_is_well_formed_or_a_model_error(prefix, data):
    parts = written(prefix, protocols.Turn("Hi", calls=[("c1", "pay", "{}")], reasoning="Hm"))
    at = data.draw(st.integers(0, len(parts) - 1))
    if parts[at] != "[DONE]":
        parts[at] = json.dumps(replaced(json.loads(parts[at]), data.draw))
    body = stream(parts[1:]) if at else parts[0].encode()
    for each in (body, data.draw(mutated(body))):
        if found := outcome(ModelError, reply, prefix, each):
            assert isinstance(found.text, str) and found.usage.tokens >= 0
            assert all(isinstance(call.args, dict) and isinstance(call.tool, str) for call in found.calls)


@fuzz(values, soup(*'{}[]":,1', "NaN", '"a"', "1e999", '"\\ud800"') | values, values)
def test_any_call_has_arguments_that_can_be_stored(name, arguments, id):
    assert (
        json.dumps(read_call(name, arguments, id).args, allow_nan=False, ensure_ascii=False).encode()[:1]
        == b"{"
    )
