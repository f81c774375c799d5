"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import AsyncIterator
from itertools import groupby
from operator import itemgetter
from typing import Any, ClassVar

from searoom.core.errors import ModelError
from searoom.core.messages import Call, Media, Message
from searoom.core.model import ModelReply, ModelRequest, ToolSpec
from searoom.core.values import Args
from searoom.models import schemas
from searoom.models.calls import read_call, wire_id, wire_name
from searoom.models.layout import arrange
from searoom.models.media import as_document
from searoom.models.wire import Show, WireModel, array, count, encode

MAX_TOKENS = 16_000
"""The API wants a limit with every request."""
_CACHE = {"type": "ephemeral"}
_FINISHES: dict[str, Any] = {"max_tokens": "length", "pause_turn": "length", "refusal": "refusal"}
_PIECES = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}


class MessagesModel(WireModel):
    path = "/v1/messages"
    optional: ClassVar = WireModel.optional | {
        "output_config": r"output_config|output.format|structured output|schema is too complex|grammar",
        "cache_control": r"cache_control",
    }

    def connect(self, **arguments: Any) -> Any:
        from anthropic import AsyncAnthropic

        # The SDK adds /v1 itself, and people often set the address with it, as OpenAI's wants.
        arguments["base_url"] = self.base_url.removesuffix("/v1")
        return AsyncAnthropic(**arguments)

    def body(self, request: ModelRequest, settings: Args) -> Args:
        thinking = count(settings, "thinking", "budget_tokens")
        body: Args = {"model": self.model, "max_tokens": MAX_TOKENS + thinking, "cache_control": _CACHE}
        system = request.system
        if request.tools:
            body["tools"] = self.tools(request.tools)
        if request.schema:
            if shape := self.enforceable(request, "output_config"):
                form = {"type": "json_schema", "schema": shape}
                settings["output_config"] = {**settings.get("output_config", {}), "format": form}
            if not shape or not self.official:  # Imitations accept the field, and may ignore it.
                system = schemas.with_shape(system, request.schema, bool(request.tools))
        if system.strip():
            # The mark at the top follows the conversation's end. This one lets other runs share the start.
            cached = "cache_control" not in self.refused and settings.get("cache_control", _CACHE)
            body["system"] = [
                {"type": "text", "text": system} | ({"cache_control": cached} if cached else {})
            ]
        if stop := settings.pop("stop", None):
            settings["stop_sequences"] = [stop] if isinstance(stop, str) else stop
        # All the results of a turn must be in the one message that follows it.
        turns = groupby(filter(itemgetter(1), self.messages(request.messages)), itemgetter(0))
        messages = array(
            b'{"role":"%b","content":[%b]}' % (role, b",".join([blocks for _, blocks in turn]))
            for role, turn in turns
        )
        return body | settings | {"stream": bool(request.on_delta) or None, "messages": messages}

    def message(self, message: Message) -> tuple[bytes, bytes]:
        if message.role == "assistant":
            blocks = [_block(part) for _, part in arrange(self.kept(message.opaque), message)]
            return b"assistant", encode(blocks)[1:-1]
        blocks = [*map(_media, message.media)]
        if message.content.strip() or not blocks:  # The API refuses blank text.
            blocks.append(_block(message.content if message.content.strip() else "(empty)"))
        if message.role == "tool":
            content = blocks if message.media else blocks[0]["text"]
            result = {"type": "tool_result", "tool_use_id": wire_id(message.call_id), "content": content}
            blocks = [result | {"is_error": True} if message.error else result]
        return b"user", encode(blocks)[1:-1]

    def tool(self, tool: ToolSpec) -> Args:
        shape = schemas.parameters(tool.parameters)
        return {"name": wire_name(tool.name), "description": tool.description, "input_schema": shape}

    async def gather(self, events: AsyncIterator[Args], show: Show) -> Args | None:
        whole: Args = {"content": [], "usage": {}}
        pieces: list[dict[str, list[str]]] = []
        places: dict[Any, int] = {}
        async for event in events:
            match event.get("type"):
                case "message_start":
                    whole["usage"] = event.get("message", {}).get("usage") or {}
                case "content_block_start":
                    places[event.get("index")] = len(pieces)
                    whole["content"].append(block := event["content_block"])
                    pieces.append({key: [block[key]] for key in ("text", "thinking") if block.get(key)})
                    show(block.get("text") or "")
                case "content_block_delta" if (delta := event["delta"]).get("type") in _PIECES:
                    source, field = _PIECES[delta["type"]]
                    pieces[places.get(event.get("index"), -1)].setdefault(field, []).append(delta[source])
                    if field == "text":
                        show(delta[source])
                case "message_delta":
                    whole["stop_reason"] = event["delta"].get("stop_reason")
                    whole["usage"] |= {
                        key: value for key, value in (event.get("usage") or {}).items() if value
                    }
        for block, fields in zip(whole["content"], pieces, strict=True):
            block |= {field: "".join(texts) for field, texts in fields.items() if any(texts)}
        return whole if whole.get("stop_reason") else None

    def read(self, body: Args) -> ModelReply:
        reason = str(body.get("stop_reason"))
        if reason == "model_context_window_exceeded":
            raise ModelError(f"{self.name} filled its context window before it could finish.", "context")
        if reason == "schema_enforcement_failed":
            raise self.fault(f'the reply ended with "{reason}"')
        text, calls = "", []
        layout: list[Args] = []
        for block in body.get("content") or ():
            if block["type"] == "text":
                text += block["text"]
                layout.append({"text": len(block["text"])})
            elif block["type"] == "tool_use":
                calls.append(read_call(block.get("name"), block.get("input"), block.get("id")))
                layout.append({"call": True})
            elif block["type"] != "thinking" or block.get("signature") or not self.official:
                layout.append({"kept": block})  # Thinking that was cut off has no signature, and is refused.
        report = body.get("usage")
        cached, stored = (
            count(report, "cache_read_input_tokens"),
            count(report, "cache_creation_input_tokens"),
        )
        usage = self.tariff.usage(
            count(report, "input_tokens") + cached + stored,
            count(report, "output_tokens"),
            *(cached, count(report, "output_tokens_details", "thinking_tokens"), stored),
        )
        opaque = self.keep(layout) if any("kept" in slot for slot in layout) else None
        return ModelReply(text, tuple(calls), _FINISHES.get(reason, "stop"), usage, self.name, opaque)


def _block(part: Args | str | Call) -> Args:
    if isinstance(part, Call):
        return {"type": "tool_use", "id": wire_id(part.id), "name": wire_name(part.tool), "input": part.args}
    return {"type": "text", "text": part} if isinstance(part, str) else part


def _media(media: Media) -> Args:
    source = {"type": "base64", "media_type": media.mime, "data": media.data}
    if media.mime in ("image/jpeg", "image/png", "image/gif", "image/webp"):
        return {"type": "image", "source": source}
    if media.mime == "application/pdf":
        return {"type": "document", "source": source} | ({"title": media.name} if media.name else {})
    return _block(as_document(media))
