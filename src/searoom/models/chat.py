"""Chat Completions, as OpenAI defines it and as the many servers that imitate it really speak it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any, ClassVar

from searoom.core.messages import Call, Media, Message
from searoom.core.model import ModelReply, ModelRequest, ToolSpec
from searoom.core.values import Args, Json, as_text
from searoom.models import schemas
from searoom.models.calls import read_call, wire_id, wire_name
from searoom.models.media import as_document, data_url
from searoom.models.wire import Show, WireModel, array, count, encode

_ECHOED = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
_FINISHES: dict[str, Any] = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("content_filter", "safety", "refusal"), "refusal"),
}
_FAILURES = ("error", "abort", "insufficient_system_resource", "function_call_filter")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
"""What Gemini asks for on a call that it did not make itself."""


class ChatModel(WireModel):
    path = "/chat/completions"
    optional: ClassVar = WireModel.optional | {
        "response_format": r"response.?format|json.?schema|grammar|structured output",
        "stream_options": r"stream_options|include_usage",
        "max_tokens": r"max_completion_tokens",
    }

    def body(self, request: ModelRequest, settings: Args) -> Args:
        openai = self.official and self.provider.catalog in ("openai", "azure")
        body: Args = {"model": self.model}
        system = request.system
        if request.tools:
            body["tools"] = self.tools(request.tools)
            if self.prefix == "llamacpp":
                body["parallel_tool_calls"] = True  # Its default is one call a reply.
        if request.schema:
            if shape := self.enforceable(request, "response_format"):
                form = {"name": "answer", "schema": shape} | ({"strict": True} if openai else {})
                body["response_format"] = {"type": "json_schema", "json_schema": form}
            else:
                system = schemas.with_shape(system, request.schema, bool(request.tools))
        if request.on_delta:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if "max_tokens" in settings and (openai or "max_tokens" in self.refused):
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        if self.prefix == "openrouter" and self.model.startswith("anthropic/"):
            body["cache_control"] = {"type": "ephemeral"}

        parts = [encode({"role": "system", "content": system})] if system else []
        held: list[bytes] = []
        for is_result, part, media in self.messages(request.messages):
            if held and not is_result:
                parts, held = parts + held, []
            parts.append(part)
            if media:
                held.append(media)
        return body | settings | {"messages": array(parts + held)}

    def message(self, message: Message) -> tuple[bool, bytes, bytes]:
        """A result cannot hold media, so they follow in a user message, after the turn's last result."""
        if message.role == "tool":
            result = {"role": "tool", "tool_call_id": self._id(message.call_id), "content": message.content}
            lead = f"From the result of call {message.call_id}:"
            return True, encode(result), self._user(lead, message.media) if message.media else b""
        if message.role == "user":
            return False, self._user(message.content, message.media), b""
        text = message.content or ("" if message.calls else "(empty)")  # Some servers refuse an empty turn.
        said: Args = {"role": "assistant", "content": text, **(self.kept(message.opaque) or {})}
        if message.calls:
            said["tool_calls"] = calls = [self._call(each) for each in message.calls]
            if self.prefix == "gemini":
                calls[0].setdefault("extra_content", _UNSIGNED)
        return False, encode(said), b""

    def _user(self, text: str, media: tuple[Media, ...]) -> bytes:
        parts = [{"type": "text", "text": text}] * bool(text) + [*map(self._media, media)]
        return encode({"role": "user", "content": parts if media else text})

    def _media(self, media: Media) -> Args:
        """Gemini and self-hosted servers refuse a `file`, and so would every later request of the thread."""
        pdf = media.mime == "application/pdf"
        if media.mime.startswith("image/") or (pdf and self.prefix == "gemini"):
            return {"type": "image_url", "image_url": {"url": data_url(media)}}
        if pdf and self.provider.catalog:
            file = {"filename": media.name or "document.pdf", "file_data": data_url(media)}
            return {"type": "file", "file": file}
        return {"type": "text", "text": as_document(media)}

    def _id(self, call_id: str) -> str:
        """Other servers pack meaning into their ids, and want them back as they were."""
        return wire_id(call_id) if self.official else call_id

    def _call(self, call: Call) -> Args:
        function = {"name": wire_name(call.tool), "arguments": as_text(call.args)}
        return {
            "id": self._id(call.id),
            "type": "function",
            "function": function,
            **(self.kept(call.opaque) or {}),
        }

    def tool(self, tool: ToolSpec) -> Args:
        shape = schemas.parameters(tool.parameters, self.dialect)
        function = {"name": wire_name(tool.name), "description": tool.description, "parameters": shape}
        return {"type": "function", "function": function}

    async def gather(self, events: AsyncIterator[Args], show: Show) -> Args | None:
        texts: dict[str, list[str]] = {}
        message: Args = {}
        calls = _Calls()
        finish = usage = None
        async for event in events:
            usage = event.get("usage") or usage
            for choice in (event.get("choices") or ())[:1]:
                if choice.get("error"):
                    raise self.fault(choice)
                finish = choice.get("finish_reason") or finish
                for key, value in (choice.get("delta") or {}).items():
                    if key == "content":
                        show(value := _text(value))
                    if isinstance(value, str):
                        texts.setdefault(key, []).append(value)
                    elif key == "tool_calls":
                        for piece in value or ():
                            calls.add(piece)
                    elif key == "reasoning_details":
                        _add_details(message.setdefault(key, []), value or ())
                    elif value:
                        message[key] = value
        message |= {key: "".join(pieces) for key, pieces in texts.items()} | {"tool_calls": calls.whole()}
        return (
            {"choices": [{"message": message, "finish_reason": finish}], "usage": usage} if finish else None
        )

    def read(self, body: Args) -> ModelReply:
        choice = (body.get("choices") or [{}])[0]
        message, reason = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
        kind = reason.partition(":")[0]  # Gemini adds its own, as in "content_filter: RECITATION".
        if choice.get("error") or kind in _FAILURES:
            raise self.fault(choice.get("error") or f'the reply ended with "{reason}"')
        calls = []
        for each in message.get("tool_calls") or ():
            function = each.get("function") or {}
            signed = self.keep(
                {key: each[key] for key in ("extra_content", "thought_signature") if each.get(key)}
            )
            calls.append(read_call(function.get("name"), function.get("arguments"), each.get("id"), signed))
        report = body.get("usage")
        read, wrote = count(report, "prompt_tokens"), count(report, "completion_tokens")
        usage = self.tariff.usage(
            read,
            max(wrote, count(report, "total_tokens") - read),  # Gemini counts thinking only in the total.
            count(report, "prompt_tokens_details", "cached_tokens")
            or count(report, "prompt_cache_hit_tokens"),
            count(report, "completion_tokens_details", "reasoning_tokens"),
            count(report, "prompt_tokens_details", "cache_write_tokens"),
        )
        refusal = message.get("refusal")
        text = _text(refusal or message.get("content"))
        echoed = {key: message[key] for key in _ECHOED if message.get(key) is not None}
        opaque = self.keep(echoed) if calls or text.strip() else None
        finish: Any = "refusal" if refusal else _FINISHES.get(kind, "stop")
        return ModelReply(text, tuple(calls), finish, usage, self.name, opaque)


class _Calls:
    """Streamed calls. Servers leave out or repeat `index`, so a new id or a second name starts a call."""

    def __init__(self) -> None:
        self.calls: list[Args] = []
        self.at: dict[Json, Args] = {}

    def add(self, piece: Args) -> None:
        function, index, call_id = piece.get("function") or {}, piece.get("index"), piece.get("id")
        name, arguments = function.get("name"), function.get("arguments")
        arguments = "" if arguments is None else as_text(arguments)
        call = self.at.get(index)
        if call and call_id and call["id"] and call["id"] != call_id:
            call = None if name else next((each for each in self.calls if each["id"] == call_id), call)
        elif call and name and call["name"] and self._restarts(call, name, arguments):
            call = None
        if call is None:
            self.calls.append(call := {"id": "", "name": "", "pieces": []})
        self.at[index] = self.at[None] = call
        call["id"], call["name"] = call["id"] or call_id, call["name"] or name
        call["pieces"].append(arguments)
        call.update({key: piece[key] for key in ("extra_content", "thought_signature") if piece.get(key)})

    @staticmethod
    def _restarts(call: Args, name: str, arguments: str) -> bool:
        """Some servers repeat the name on each piece, so the same name counts only after whole arguments."""
        if name != call["name"]:
            return True
        so_far = "".join(call["pieces"]) if arguments.lstrip().startswith("{") else ""
        return bool(so_far.strip()) and not read_call(name, so_far, "").error

    def whole(self) -> list[Args]:
        return [
            call | {"function": {"name": call["name"], "arguments": "".join(call["pieces"])}}
            for call in self.calls
        ]


def _add_details(details: list[Args], pieces: Any) -> None:
    """OpenRouter streams a reasoning block in pieces, and checks its signature against the whole."""
    for piece in pieces:
        last = details[-1] if details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type"))
        if field and all(last.get(key) == piece.get(key) for key in ("type", "index")):
            text = (last.get(field) or "") + (piece.get(field) or "")
            last |= {key: value for key, value in piece.items() if value} | {field: text}
        else:
            details.append(piece)


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if part.get("type") == "text")
    return "" if content is None else as_text(content)
