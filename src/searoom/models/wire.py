"""What the HTTP adapters share: one attempt at a request, whose every failure becomes a `ModelError`.

The official SDK addresses, signs and sends the request. The body is put together here, from each message's
cached bytes, and replies are read as plain JSON, because real servers stray from the SDKs' types.
"""

from __future__ import annotations

import asyncio
import json
import logging
import math
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, ClassVar

from searoom.core.errors import ModelError, SearoomError
from searoom.core.messages import Message, Opaque
from searoom.core.model import Delta, ModelReply, ModelRequest, ToolSpec
from searoom.core.values import Args, Json, as_text, clean, digest, jsonable
from searoom.models import schemas
from searoom.models.calls import checked, real_names
from searoom.models.endpoint import Endpoint
from searoom.models.faults import Refused
from searoom.models.providers import Options

log = logging.getLogger("searoom")
Show = Callable[[str], None]
MOST_BYTES = 64 << 20
"""The largest reply that is read."""
_UNSUPPORTED = r"(?=.*\b{}\b).*(unsupported|not support|deprecated|not permitted)"
_DIALECTS: dict[str, schemas.Dialect] = {"gemini": "gemini", "ollama": "grammar", "llamacpp": "grammar"}
_AT_WORK = Delta()
_FORMATS = ("response_format", "text", "output_config")
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")
_STALE = re.compile(
    r"(?i)invalid\W+signature|encrypted.content.{0,120}could not be"
    r"|thought.signature is not valid|(invalid|corrupted) thought.signature"
)
_BLANK = b" \t\r\n\xef\xbb\xbf"


def encode(value: Json) -> bytes:
    return as_text(value).encode(errors="replace")


def array(items: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)


def count(value: Json, *path: str) -> int:
    """A number of tokens from a usage report, any part of which may be missing."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return max(int(value), 0) if isinstance(value, int | float) else 0


class WireModel(Endpoint):
    """A subclass says how a request is written, how a stream adds up to a reply, and how that is read."""

    path: ClassVar[str]
    optional: ClassVar[dict[str, str]] = {
        "tool_choice": r"tool.choice",
        "temperature": _UNSUPPORTED.format("temperature"),
        "top_p": _UNSUPPORTED.format("top_p"),
    }
    """Fields that a request can do without, each with the words by which a server refuses it."""

    def __init__(self, prefix: str, model: str, options: Options) -> None:
        super().__init__(prefix, model, options)
        self.dialect = _DIALECTS.get(prefix, "standard")
        self.refused: set[str] = set()
        self._warned = False
        self._form = f"{self.name} {self.official}"
        self._tools: dict[tuple[ToolSpec, ...], bytes] = {}

    # What a subclass fills in

    def body(self, request: ModelRequest, settings: Args) -> Args:
        """The request's fields. A `bytes` value is JSON that is already encoded."""
        raise NotImplementedError

    def message(self, message: Message) -> Any:
        """A message's wire form, which is worked out once."""
        raise NotImplementedError

    def tool(self, tool: ToolSpec) -> Args:
        raise NotImplementedError

    async def gather(self, events: AsyncIterator[Args], show: Show) -> Args | None:
        """The plain reply that a stream adds up to, or `None` if it stopped short."""
        raise NotImplementedError

    def read(self, body: Args) -> ModelReply:
        raise NotImplementedError

    # What a subclass uses

    def messages(self, messages: Sequence[Message]) -> list[Any]:
        form = self._form
        return [
            each.cache[form] if form in each.cache else each.cache.setdefault(form, self.message(each))
            for each in messages
        ]

    def tools(self, tools: tuple[ToolSpec, ...]) -> bytes:
        if (encoded := self._tools.get(tools)) is None:
            real_names(tools)
            if len(self._tools) > 64:
                self._tools.clear()
            encoded = self._tools[tools] = encode([self.tool(each) for each in tools])
        return encoded

    def enforceable(self, request: ModelRequest, field: str) -> Args | None:
        """The request's schema as the server can enforce it through `field`, if it can.

        Other servers than the provider's own hold the whole reply to it, which leaves no way to call a tool.
        """
        if not request.schema or (self.refused and f"{field} {digest(request.schema)}" in self.refused):
            return None
        shape = schemas.adapt(request.schema, self.dialect)
        if self.official and self.provider.catalog in ("openai", "azure", "anthropic"):
            return schemas.strict(shape)
        return None if request.tools else shape

    def keep(self, data: Json) -> Opaque | None:
        return Opaque(self.name, jsonable(data)) if data else None

    def kept(self, opaque: Opaque | None) -> Json:
        """Signed and encrypted parts are good only for the model that made them."""
        return opaque.data if opaque and opaque.provider == self.name else None

    # One attempt

    async def reply(self, request: ModelRequest) -> ModelReply:
        self.check()
        dropped: set[str] = set()
        stripped = False
        while True:
            settings = {**self.settings, **request.settings}
            timeout = settings.pop("timeout", None)
            body = self.body(request, settings)
            fields = {key: body[key] for key in body if body[key] is not None and key not in self.refused}
            try:
                reply = checked(self.name, await self._exchange(fields, timeout, request), request.tools)
            except Refused as error:
                if not stripped and _STALE.search(str(error)) and (stripped := self._strip(request.messages)):
                    log.info("%s refuses its earlier reasoning, so requests go without it.", self.name)
                    continue
                unwanted = (key for key, words in self.optional.items() if re.search(words, str(error), re.I))
                field = next((key for key in unwanted if key in fields), None)
                # It may be only this one schema that the server cannot enforce.
                refusal = f"{field} {digest(request.schema)}" if field in _FORMATS else field
                if refusal is None or refusal in dropped:
                    self.refused -= dropped  # They were not the trouble after all.
                    raise
                log.info("%s refuses %s, so requests go without it from now on.", self.name, field)
                dropped.add(refusal)
                self.refused.add(refusal)
                continue
            if request.on_delta and reply.text and reply.finish != "stop":
                request.on_delta(Delta(drop=True))
            return reply

    def _strip(self, messages: Sequence[Message]) -> bool:
        """Signed reasoning goes stale with a new key, or when anything before it changes, as in a compaction.

        It stays out of these messages' wire form, because later reasoning is signed over the history as sent.
        """
        signed = [each for each in messages if each.opaque or any(call.opaque for call in each.calls)]
        for each in signed:
            calls = tuple(replace(call, opaque=None) for call in each.calls)
            each.cache[self._form] = self.message(replace(each, calls=calls, opaque=None))
        return bool(signed)

    async def _exchange(self, fields: Args, timeout: float | None, request: ModelRequest) -> ModelReply:
        shown = False

        def show(text: str) -> None:
            nonlocal shown
            if text and request.on_delta:
                shown = True
                request.on_delta(Delta(clean(text)))

        content = b"{%b}" % b",".join(
            b"%b:%b" % (encode([key])[1:-1], value if type(value) is bytes else encode([value])[1:-1])
            for key, value in fields.items()
        )
        try:
            async with (
                aclosing(await self.send(self.path, content, timeout)) as response,
                aclosing(self._chunks(response)) as chunks,
            ):
                # What was sent counts, not its label: servers get that wrong both ways.
                start = await anext(chunks, b"")
                labelled = "text/event-stream" in response.headers.get("content-type", "")
                if start.startswith((b"data:", b"event:")) or (labelled and start[:1] not in b"{["):
                    events = self._events(response, _joined(start, chunks), request.on_delta)
                    async with aclosing(events):
                        body = await self.gather(events, show)
                else:
                    data = start + b"".join([chunk async for chunk in chunks])
                    body = self._parse(data.decode(errors="replace"), response.headers) if data else None
                if body is None:
                    raise ModelError(f"{self.name} stopped before its reply was whole.", "transient")
                reply = self.read(body)
                if not shown:
                    show(reply.text)
        except SearoomError:
            raise
        except Exception as error:
            raise self.explained(error) from None
        if not self.official and reply.usage.output_tokens >= fields.get("max_output_tokens", math.inf):
            reply = replace(reply, finish="length")  # Ollama calls a response that it cut off "completed".
        if self.prefix == "ollama":
            self._warn_if_cut(request, reply.usage.input_tokens)
        if not reply.usage.tokens:
            # A budget must still bind on a server that reports nothing.
            wrote = len(reply.text) + sum(len(as_text(call.args)) for call in reply.calls)
            reply = replace(reply, usage=self.tariff.usage(_estimate(request), wrote // 4))
        return reply

    async def _chunks(self, response: Any) -> AsyncGenerator[bytes, None]:
        """The body, from its first byte that is not blank."""
        size, begun = 0, False
        async for chunk in response.aiter_bytes():
            if (size := size + len(chunk)) > MOST_BYTES:
                raise ModelError(f"{self.name} sent more than {MOST_BYTES >> 20} MB. Set max_tokens.")
            if chunk := chunk if begun else chunk.lstrip(_BLANK):
                begun = True
                yield chunk

    async def _events(
        self, response: Any, body: AsyncIterator[bytes], on_delta: Callable[[Delta], None] | None
    ) -> AsyncGenerator[Args, None]:
        import httpx2

        label = {"content-type": "text/event-stream"}
        stream = httpx2.Response(200, headers=label, content=body, request=response.request)
        source: Any = aiter(httpx2.EventSource(stream, max_event_size=MOST_BYTES))
        async with aclosing(source):
            async for each in source:
                if (data := each.data.strip()) == "[DONE]":
                    break
                if data:
                    event = self._parse(data, failed=each.event == "error")
                    kind = event.setdefault("type", each.event)
                    yield event
                    if on_delta and kind != "ping":
                        on_delta(_AT_WORK)
                    if kind in _LAST_EVENTS:
                        break
            # Reading to the end lets the connection be used again. The reply is whole either way.
            with suppress(Exception):
                async with asyncio.timeout(0.25):
                    await anext(source, None)

    def _parse(self, data: str, headers: Any = None, failed: bool = False) -> Args:
        body: Args = json.loads(data)
        if (
            failed
            or isinstance(body, list)
            or body.get("error")
            or "error" in (body.get("type"), body.get("object"))
        ):
            raise self.fault(body, 0, headers)
        return body

    def _warn_if_cut(self, request: ModelRequest, read: int) -> None:
        """Ollama drops the start of a long prompt silently. Only its count of tokens gives that away."""
        sent, window = _estimate(request), self.window or 4096
        if sent > window and (read <= window or read < sent / 2) and not self._warned:
            self._warned = True
            log.warning(
                "%s was sent about %d tokens and read %d: Ollama drops what does not fit its context window."
                " Set OLLAMA_CONTEXT_LENGTH, for the server and here, or resolve(model, window=...).",
                *(self.name, sent, read),
            )


async def _joined(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield start
    async for chunk in rest:
        yield chunk


def _estimate(request: ModelRequest) -> int:
    tools = sum(len(tool.description) + len(str(tool.parameters)) for tool in request.tools)
    return (len(request.system) + tools + sum(len(each.content) + 16 for each in request.messages)) // 4
