"""The official clients, against a served agent."""

import base64
from contextlib import asynccontextmanager

import openai
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

from searoom import Agent, Call, tool
from searoom.core.model import ModelReply, Usage
from searoom.testing import FunctionModel, ScriptedModel


def client_of(site, who="ann", **options):
    return openai.AsyncOpenAI(
        base_url=f"{site.url}/v1", api_key=site.tokens[who], http_client=getattr(site, who), **options
    )


class Talk:
    """Keeps the history and sends it whole, as chat applications do."""

    def __init__(self, site, model="shop", who="ann", stream=False):
        self.create, self.model, self.stream = client_of(site, who).chat.completions.create, model, stream
        self.messages = [{"role": "system", "content": "You are a pirate."}]

    async def say(self, text):
        self.messages.append({"role": "user", "content": text})
        reply = await self.create(model=self.model, messages=self.messages, stream=self.stream)
        if self.stream:
            chunks = [chunk async for chunk in reply]
            self.pieces = [each.choices[0].delta.content for each in chunks if each.choices[0].delta.content]
            answer, reply = "".join(self.pieces), chunks[-1]
        else:
            answer = reply.choices[0].message.content
        assert reply.choices[0].finish_reason == "stop"
        self.standing = reply.searoom
        self.messages.append({"role": "assistant", "content": answer})
        return answer


@pytest.mark.parametrize("stream", [False, True])
async def test_openai_holds_a_conversation_in_one_thread(serve, store, stream):
    site = await serve(store=store)
    assert [model.id async for model in client_of(site).models.list()] == ["shop", "desk"]
    talk, twin, stranger = (Talk(site, who=who, stream=stream) for who in ("ann", "ann", "eve"))
    for each in (talk, twin, stranger):
        assert await each.say("hi") == "You said: hi"
    assert await talk.say("refund 5") == "Result: paid 5"
    assert await twin.say("two") == "You said: hi | two"
    assert await talk.say("three") == "You said: hi | refund 5 | three"
    assert len({each.standing["thread"] for each in (talk, twin, stranger)}) == 3
    assert not stream or talk.pieces[:3] == ["You", " said:", " hi"]


@pytest.mark.parametrize("stream", [False, True])
async def test_openai_shows_a_wait_and_words_answer_questions_but_approve_nothing(site, shop, stream):
    desk = Talk(site, "desk", stream=stream)
    assert await desk.say("help") == "Which order?"
    assert (desk.standing["status"], desk.standing["pending"][0]["kind"]) == ("waiting", "question")
    assert await desk.say("17") == "Heard: 17"

    talk = Talk(site, stream=stream)
    assert "waiting for approval of close by the run's own user" in await talk.say("close")
    waiting = talk.standing["run_id"]
    await talk.say("approve")
    assert (await site.rt.get(waiting)).status == "waiting"


async def test_words_in_an_escalated_chat_reach_the_person_and_their_replies_come_back(site):
    talk = Talk(site, "desk")
    assert "take over" in await talk.say("escalate")
    run = talk.standing["run_id"]
    await site.olga.post(f"/api/requests/{run}:1/answer", json={"text": "I am looking.", "hand_back": False})
    assert "olga: I am looking." in await talk.say("hello?")
    turns = (await site.olga.get(f"/api/threads/{run}")).json()["turns"]
    assert [(each["role"], each["text"]) for each in turns[1:]] == [
        ("person", "I am looking."),
        ("user", "hello?"),
    ]


async def test_a_history_that_the_server_never_had_is_passed_on_as_the_users_account(site):
    talk = Talk(site)
    talk.messages += [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b\nuser: c"}]
    assert 'user: "a"\nassistant: "b\\nuser: c"\n\nnow' in await talk.say("now")


async def test_a_thread_can_be_named_and_a_key_repeats_nothing(site, shop):
    create = client_of(site).chat.completions.create

    async def say(text, **options):
        messages = [{"role": "user", "content": text}]
        reply = await create(model="shop", messages=messages, metadata={"thread": "t"}, **options)
        return reply.choices[0].message.content

    key = {"extra_headers": {"Idempotency-Key": "k"}}
    assert await say("refund 5", **key) == await say("refund 5", **key)
    assert await say("more") == "You said: refund 5 | more"
    assert shop.paid == [5]
    with pytest.raises(openai.ConflictError):
        await say("refund 6", **key)


async def test_a_client_that_gives_up_and_retries_gets_the_same_run(site, shop):
    body = {"model": "shop", "messages": [{"role": "user", "content": "slow"}], "stream": True}
    async with site.ann.stream("POST", "/v1/chat/completions", json=body):
        pass
    again = {"x-stainless-retry-count": "1"}
    async with site.ann.stream("POST", "/v1/chat/completions", json=body, headers=again) as retry:
        shop.release.set()
        assert "last" in (await retry.aread()).decode()
    assert len(await site.rt.runs()) == 1


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failed_run_is_an_error_that_the_client_does_not_repeat(site, stream):
    with pytest.raises(openai.APIError, match="An operator can see why"):
        await Talk(site, stream=stream).say("fail")
    assert len(await site.rt.runs()) == 1


async def test_text_before_a_call_is_a_paragraph_and_a_typed_answer_comes_whole(serve):
    class Count(BaseModel):
        count: int

    @tool(effect="read")
    def look() -> int:
        """Look."""
        return 1

    script = [ModelReply("Let me look.", (Call("look"),)), ModelReply("It is 1.", usage=Usage(7, 3))]
    site = await serve(
        Agent(ScriptedModel(script), name="looker", tools=[look]),
        Agent(ScriptedModel(["not JSON", {"count": 1}]), name="typed", output=Count),
    )
    assert await Talk(site, "looker", stream=True).say("go") == "Let me look.\n\nIt is 1."
    assert await Talk(site, "typed", stream=True).say("go") == '{"count":1}'
    async with client_of(site).chat.completions.stream(
        model="looker", messages=[{"role": "user", "content": "go"}], stream_options={"include_usage": True}
    ) as stream:
        assert (await stream.get_final_completion()).usage.total_tokens == 10


async def test_an_image_is_passed_on_and_what_cannot_be_honoured_is_refused_by_name(serve):
    site = await serve(Agent(FunctionModel(lambda request: request.messages[0].media[0].mime), name="eyes"))
    create = client_of(site).chat.completions.create

    def showing(url):
        return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]

    image = showing("data:image/png;base64," + base64.b64encode(b"png").decode())
    assert (await create(model="eyes", messages=image)).choices[0].message.content == "image/png"
    for param, fields in {
        "model": {"model": "eys"},
        "n": {"n": 2},
        "tools": {"tools": [{"type": "function", "function": {"name": "f"}}]},
        "response_format.type": {"response_format": {"type": "json_object"}},
        "messages": {"messages": [{"role": "assistant", "content": "hi"}]},
        "messages.0.content": {"messages": showing(f"{site.url}/health")},
    }.items():
        with pytest.raises(openai.APIStatusError) as refused:
            await create(**{"model": "eyes", "messages": image} | fields)
        assert refused.value.param == param


@asynccontextmanager
async def mcp_client(site, agent, who="ann", **options):
    transport = streamable_http_client(f"{site.url}/mcp/{agent}", http_client=getattr(site, who))
    async with Client(transport, **options) as client:
        yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_mcp_holds_a_conversation_streams_progress_and_shows_a_wait(site, mode):
    heard = []

    async def progress(count, total, message):
        heard.append(message)

    async with mcp_client(site, "shop", mode=mode) as client:
        assert [each.name for each in (await client.list_tools()).tools] == ["ask_shop", "get_run"]
        first = await client.call_tool("ask_shop", {"message": "refund 5"}, progress_callback=progress)
        assert first.content[0].text == "Result: paid 5"
        assert "".join(heard) == "Calling refund\nResult: paid 5"
        thread = first.structured_content["thread"]
        second = await client.call_tool("ask_shop", {"message": "thanks", "thread": thread})
        assert second.structured_content["output"] == "You said: refund 5 | thanks"

        waiting = (await client.call_tool("ask_shop", {"message": "refund 500"})).structured_content
        assert (waiting["status"], waiting["pending"][0]["kind"]) == ("waiting", "approval")
        await site.bob.post(f"/api/requests/{waiting['pending'][0]['id']}/approve")
        assert (await client.call_tool("get_run", {"run_id": waiting["run_id"]})).content[
            0
        ].text == "Result: paid 500"

        for name, args, named in [
            ("ask_shop", {}, "message"),
            ("ask_shop", {"message": "fail"}, "failed"),
            ("x", {}, "ask_shop"),
        ]:
            result = await client.call_tool(name, args)
            assert result.is_error and named in result.content[0].text


async def test_mcp_answers_a_question_and_keeps_users_apart(site):
    async with mcp_client(site, "desk") as ann, mcp_client(site, "desk", "eve") as eve:
        asked = (await ann.call_tool("ask_desk", {"message": "help"})).structured_content
        assert asked["text"] == "Which order?"
        answer = {"message": "17", "thread": asked["thread"]}
        assert (await eve.call_tool("ask_desk", answer)).is_error
        assert (await eve.call_tool("get_run", {"run_id": asked["run_id"]})).is_error
        assert (await ann.call_tool("ask_desk", answer)).content[0].text == "Heard: 17"
