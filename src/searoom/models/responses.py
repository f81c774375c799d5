"""OpenAI's Responses API, used without server-side state: the journal holds the reasoning, encrypted."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any, ClassVar

from searoom.core.messages import Call, Media, Message
from searoom.core.model import ModelReply, ModelRequest, ToolSpec
from searoom.core.values import Args, Json, as_text
from searoom.models import schemas
from searoom.models.calls import read_call, wire_id, wire_name
from searoom.models.layout import arrange
from searoom.models.media import as_document, data_url
from searoom.models.wire import Show, WireModel, array, count, encode


class ResponsesModel(WireModel):
    path = "/responses"
    optional: ClassVar = WireModel.optional | {
        "text": r"text\.format|response.?format|json.?schema",
        "include": r"encrypted.content is not supported|\binclude\b",
    }

    def body(self, request: ModelRequest, settings: Args) -> Args:
        body: Args = {"model": self.model, "store": False, "include": ["reasoning.encrypted_content"]}
        system = request.system
        if request.tools:
            body["tools"] = self.tools(request.tools)
        if request.schema:
            if (shape := self.enforceable(request, "text")) is None:
                system = schemas.with_shape(system, request.schema, bool(request.tools))
            else:
                form = {"type": "json_schema", "name": "answer", "schema": shape, "strict": self.official}
                settings["text"] = {**settings.get("text", {}), "format": form}
        if "max_tokens" in settings:
            settings["max_output_tokens"] = max(settings.pop("max_tokens"), 16)  # The API's least.
        settings.pop("stop", None)  # The API has no stop sequences.
        items = array(filter(None, self.messages(request.messages)))
        stream = bool(request.on_delta) or None
        return body | settings | {"instructions": system or None, "stream": stream, "input": items}

    def message(self, message: Message) -> bytes:
        items: list[Args] = []
        if message.role == "user":
            items.append({"role": "user", "content": _content(message)})
        elif message.role == "tool":
            output = _content(message)
            items.append(
                {"type": "function_call_output", "call_id": wire_id(message.call_id), "output": output}
            )
        else:
            items += [_item(slot, part) for slot, part in arrange(self.kept(message.opaque), message)]
        return encode(items)[1:-1]

    def tool(self, tool: ToolSpec) -> Args:
        # Strict is this API's default, and would make every optional argument required.
        named = {"type": "function", "name": wire_name(tool.name), "description": tool.description}
        return named | {"parameters": schemas.parameters(tool.parameters), "strict": False}

    async def gather(self, events: AsyncIterator[Args], show: Show) -> Args | None:
        done: list[Args] = []
        texts: list[str] = []
        whole = None
        async for event in events:
            match event.get("type"):
                case "response.output_text.delta":
                    texts.append(event["delta"])
                    show(event["delta"])
                case "response.output_item.done":
                    done.append(event["item"])
                case "response.completed" | "response.incomplete" | "response.failed" as kind:
                    whole = {"status": kind.removeprefix("response.")} | event.get("response", {})
        said = [{"type": "message", "content": [{"text": "".join(texts)}]}]
        return whole and whole | {"output": whole.get("output") or done or said}

    def read(self, body: Args) -> ModelReply:
        status, output = body.get("status") or "completed", body.get("output") or ()
        if body.get("error") or status not in ("completed", "incomplete"):
            raise self.fault(body.get("error") or f'the response is "{status}"')
        finish: Any = "stop"
        if status == "incomplete" or any(item.get("status") == "incomplete" for item in output):
            filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
            finish = "refusal" if filtered else "length"
        answered = any(item.get("phase") == "final_answer" for item in output)
        text, calls = "", []
        layout: list[Args] = []
        for item in output:
            marks = {key: item[key] for key in ("id", "phase") if item.get(key)}
            if item.get("type") == "reasoning":
                layout.append(
                    {"kept": {key: item[key] for key in item if item[key] is not None and key != "status"}}
                )
            elif item.get("type") == "function_call":
                calls.append(read_call(item.get("name"), item.get("arguments"), item.get("call_id")))
                layout.append({"call": True, **marks})
            elif item.get("type") == "message" and not (answered and item.get("phase") == "commentary"):
                parts = item.get("content") or ()
                said = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
                finish = "refusal" if any(part.get("type") == "refusal" for part in parts) else finish
                text += said
                layout.append({"text": len(said), **marks})
        report = body.get("usage")
        usage = self.tariff.usage(
            count(report, "input_tokens"),
            count(report, "output_tokens"),
            count(report, "input_tokens_details", "cached_tokens"),
            count(report, "output_tokens_details", "reasoning_tokens"),
            count(report, "input_tokens_details", "cache_write_tokens"),
        )
        opaque = self.keep(layout) if any("kept" in slot or "phase" in slot for slot in layout) else None
        return ModelReply(text, tuple(calls), finish, usage, self.name, opaque)


def _item(slot: Args, part: Args | str | Call) -> Args:
    marks: Args = {key: slot[key] for key in ("id", "phase") if key in slot}
    if isinstance(part, Call):
        call = {"call_id": wire_id(part.id), "name": wire_name(part.tool), "arguments": as_text(part.args)}
        return {"type": "function_call", **call, **marks}
    if not isinstance(part, str):
        return part
    if "id" not in marks:
        return {"role": "assistant", "content": part, **marks}
    content = [{"type": "output_text", "text": part, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content, **marks}


def _content(message: Message) -> Json:
    if not message.media:
        return message.content
    return [{"type": "input_text", "text": message.content}] * bool(message.content) + [
        *map(_media, message.media)
    ]


def _media(media: Media) -> Args:
    if media.mime.startswith("image/"):
        return {"type": "input_image", "image_url": data_url(media), "detail": "auto"}
    if media.mime == "application/pdf":
        return {"type": "input_file", "filename": media.name or "document.pdf", "file_data": data_url(media)}
    return {"type": "input_text", "text": as_document(media)}
