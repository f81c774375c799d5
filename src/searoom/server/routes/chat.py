"""Each agent as a model, in OpenAI's Chat Completions protocol.

Its clients send the whole conversation each time. The table `chats` leads from a digest of that to a run, and
so to the thread: under the request's digest until the answer is delivered, then with the answer added.
"""

import base64
import json
import re
import time
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Request, Response
from pydantic import Field, field_validator

from searoom import Media, Usage
from searoom.core.values import Args, digest
from searoom.events import Decided, Delta
from searoom.server import sse
from searoom.server.conversation import Standing, say, standing
from searoom.server.driver import Items, follow
from searoom.server.errors import Refusal
from searoom.server.shapes import Id, Name, Shape, Text
from searoom.server.visit import Caller, Visit

router = APIRouter(prefix="/v1", tags=["openai"])
_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,(.*)", re.DOTALL)


class Source(Shape):
    url: str = ""
    file_data: str = ""
    filename: Text = ""


class Part(Shape):
    type: Literal["text", "image_url", "file"]
    text: Text = ""
    image_url: Source | None = None
    file: Source | None = None


class Said(Shape):
    role: Literal["system", "developer", "user", "assistant"]
    content: list[Part]

    @field_validator("content", mode="before", json_schema_input_type=str | list[Part] | None)
    @classmethod
    def _as_parts(cls, content: Any) -> Any:
        return [{"type": "text", "text": content or ""}] if isinstance(content, str | None) else content

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if part.type == "text").strip()

    @property
    def mark(self) -> tuple[str, ...]:
        """What tells it from another. The same words about another picture are another message."""
        files = (digest(part.model_dump(), 64) for part in self.content if part.type != "text")
        return (self.role, self.text, *files)


class Metadata(Shape):
    thread: Name | None = None


class StreamOptions(Shape):
    include_usage: bool = False


class Format(Shape):
    type: Literal["text"]


class Chat(Shape):
    """The agent's own instructions and settings hold, so system messages and sampling are ignored."""

    model: Id
    messages: Annotated[list[Said], Field(min_length=1)]
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    metadata: Metadata | None = None
    n: Literal[1] | None = None
    response_format: Format | None = None
    tools: list[Any] | None = None

    @field_validator("tools")
    @classmethod
    def _has_none(cls, tools: list[Any] | None) -> None:
        if tools:
            raise ValueError("An agent calls its own tools, under its policy. Send none")


@router.get("/models")
async def list_models(caller: Caller) -> Args:
    """List the agents, as OpenAI lists models."""
    return {"object": "list", "data": [await get_model(caller, name) for name in caller.service.agents]}


@router.get("/models/{model:path}")
async def get_model(caller: Caller, model: Id) -> Args:
    """Get an agent, as OpenAI describes a model."""
    return {"id": caller.agent(model, "model").name, "object": "model", "created": 0, "owned_by": "searoom"}


@router.post("/chat/completions", response_model=dict[str, Any], responses=sse.DOCUMENTED)
async def complete_chat(
    caller: Caller,
    request: Request,
    chat: Chat,
    idempotency_key: Annotated[Id | None, Header()] = None,
) -> Args | Response:
    """Talk with the agent that `model` names. The reply's extra field `searoom` says how its run stands."""
    caller.agent(chat.model, "model")
    turn = _Turn(caller, chat)
    items = await turn.begin(idempotency_key, request.headers.get("x-stainless-retry-count", "0") != "0")
    if chat.stream:
        return sse.stream(turn.chunks(items))
    async for _ in items:
        pass
    ended = await turn.end()
    if not await request.is_disconnected():
        await turn.delivered(ended.text)
    choice = {"index": 0, "message": {"role": "assistant", "content": ended.text}, "finish_reason": "stop"}
    return turn.reply("chat.completion", [choice], usage=_usage(ended.usage), searoom=ended.model_dump())


class _Turn:
    def __init__(self, caller: Visit, chat: Chat) -> None:
        self.caller, self.chat, self.db = caller, chat, caller.journal.db
        self.said = [each.mark for each in chat.messages if each.role in ("user", "assistant")]
        self.thread = chat.metadata.thread if chat.metadata else None
        self.run_id, self.created = "", int(time.time())

    def _digest(self, said: Sequence[tuple[str, ...]]) -> str:
        return digest([self.caller.user.id, self.chat.model, self.thread, said], 64)

    async def _latest(self, said: Sequence[tuple[str, ...]]) -> tuple[int, str]:
        statement = "SELECT key, run_id FROM chats WHERE digest = ? ORDER BY key DESC LIMIT 1"
        rows = await self.db.execute(statement, self._digest(said))
        return rows[0] if rows and await self.caller.journal.info(rows[0][1]) else (0, "")

    async def begin(self, key: str | None, retry: bool) -> Items:
        caller, last = self.caller, self.chat.messages[-1]
        media = _media(last, f"messages.{len(self.chat.messages) - 1}.content")
        if last.role != "user" or not (last.text or media):
            raise Refusal(422, "messages: The last one must be the user's, and say something.", "messages")
        if retry and (unanswered := (await self._latest(self.said))[1]):
            self.run_id = unanswered  # The client gave up and is trying again. Nothing must be done twice.
            return follow(caller.runtime, unanswered, 0)
        earlier, message = self.said[:-1], last.text
        thread, (row, previous) = self.thread, await self._latest(earlier)
        if key and (repeated := await caller.journal.info(caller.run_id(key))):
            if (await caller.state(repeated.id)).started.labels.get("chat") != self._digest(self.said):
                raise Refusal(409, "That key has been used for another request.", "Idempotency-Key")
            self.run_id = repeated.id
            return follow(caller.runtime, repeated.id, 0)
        if info := previous and await caller.journal.info(previous):
            thread = info.thread
        elif earlier and not (thread and await caller.journal.runs(thread=thread, limit=1)):
            # An edited or regenerated conversation. It is the user's own account, and is passed on as that.
            history = "\n".join(
                f"{role}: {json.dumps(text, ensure_ascii=False)}" for role, text, *_ in earlier
            )
            message = f"Our conversation so far:\n{history}\n\n{message}"
        labels = {"chat": self._digest(self.said)} if key else {}
        self.run_id, items = await say(caller, self.chat.model, message, thread, key, media, labels)
        async with self.db.transaction() as sql:
            await sql.execute("DELETE FROM chats WHERE key = ?", row)
            await sql.execute(
                "INSERT INTO chats (digest, user_id, run_id) VALUES (?, ?, ?)",
                *(self._digest(self.said), caller.user.id, self.run_id),
            )
        return items

    async def end(self) -> Standing:
        ended = await standing(self.caller, self.run_id)
        if ended.status in ("failed", "cancelled"):
            raise Refusal(424, f"{ended.text} (run {ended.run_id})")  # Not a 5xx, which clients would repeat.
        if ended.status == "running":
            raise Refusal(503, f"The run {ended.run_id} was interrupted, and will go on.", retry_after=2)
        return ended

    async def delivered(self, text: str) -> None:
        await self.db.execute(
            "UPDATE chats SET digest = ? WHERE digest = ? AND run_id = ?",
            *(self._digest([*self.said, ("assistant", text.strip())]), self._digest(self.said), self.run_id),
        )

    def reply(self, kind: str, choices: list[Args], **more: Any) -> Args:
        head = {"id": f"chatcmpl-{self.run_id}", "object": kind, "created": self.created}
        return head | {"model": self.chat.model, "choices": choices} | more

    def _chunk(self, delta: Args, finish: str | None = None, **more: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return sse.frame(self.reply("chat.completion.chunk", [choice], **more))

    async def chunks(self, items: Items) -> sse.Frames:
        """This protocol cannot take text back, so each reply is a paragraph, and the last is the answer."""
        yield self._chunk({"role": "assistant", "content": ""})
        typed = self.caller.agent(self.chat.model).output is not None
        sent, current, closed = "", "", False
        async for item in items:
            if isinstance(item, Decided) or (isinstance(item, Delta) and item.drop):
                closed = True
            elif isinstance(item, Delta) and item.text and not typed:
                text = "\n\n" + item.text if closed and sent else item.text
                sent, current, closed = sent + text, ("" if closed else current) + item.text, False
                yield self._chunk({"content": text})
        ended = await self.end()
        if ended.text.strip().startswith(current.strip()) and current.strip():
            rest = ended.text.strip()[len(current.strip()) :]
        else:
            rest = "\n\n" + ended.text if sent else ended.text
        await self.delivered(sent + rest)
        if rest:
            yield self._chunk({"content": rest})
        yield self._chunk({}, "stop", searoom=ended.model_dump())
        if self.chat.stream_options and self.chat.stream_options.include_usage:
            yield sse.frame(self.reply("chat.completion.chunk", [], usage=_usage(ended.usage)))
        yield b"data: [DONE]\n\n"


def _media(message: Said, param: str) -> list[Media]:
    found = []
    for part in message.content:
        if part.type != "text":
            source = part.image_url or part.file or Source()
            url = _DATA_URL.fullmatch(source.url or source.file_data)
            try:
                if url is None:
                    raise ValueError
                found.append(Media.of(base64.b64decode(url[2], validate=True), url[1], source.filename))
            except ValueError:
                raise Refusal(
                    422, f"{param}: Send files as base64 data: URLs. None is fetched.", param
                ) from None
    return found


def _usage(usage: Usage) -> Args:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
    }
