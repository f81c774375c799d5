"""Any Pydantic AI model as one of ours, for Bedrock, Vertex and others that have no adapter here."""

from __future__ import annotations

import base64
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any, cast

from pydantic_ai import direct, exceptions
from pydantic_ai import messages as theirs
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from searoom.core.errors import ModelError, UsageError
from searoom.core.messages import Call, Message, Opaque
from searoom.core.model import Delta, ModelReply, ModelRequest
from searoom.core.secrets import describe, scrub
from searoom.core.values import Args, clean, jsonable
from searoom.models import schemas
from searoom.models.calls import checked, read_call, real_names, wire_id, wire_name
from searoom.models.faults import fault
from searoom.models.layout import arrange
from searoom.models.prices import Price, Tariff
from searoom.models.providers import Options, refuse_if_forbidden

_FINISHES: dict[Any, Any] = {"length": "length", "content_filter": "refusal"}
_MARKS = ("id", "provider_name", "provider_details")
_UNREADABLE = (TypeError, AttributeError, LookupError)
"""What an SDK raises for a 200 whose body is not a reply."""
_PASSING = (
    exceptions.ModelConnectionError,
    exceptions.ModelRequestTimeout,
    exceptions.UnexpectedModelBehavior,
    ConnectionError,
    TimeoutError,
)


class BridgedModel:
    def __init__(self, model: Model[Any], options: Options) -> None:
        for name in options.keys() - {"settings", "price", "window"}:
            raise UsageError(f"Set {name} on the Pydantic AI model's own provider.")
        self.model, self.name = model, f"{model.system}:{model.model_name}"
        self.settings = dict(options.get("settings", {}))
        self.real = model.system not in ("test", "function")
        price = options.get("price", None if self.real else Price(0, 0))
        self.tariff = Tariff(model.system, model.model_name, price, options.get("window"))
        self._form = f"pydantic-ai {self.name}"

    @cached_property
    def window(self) -> int | None:
        return self.tariff.size or self.model.context_window

    def check(self, *, priced: bool = False) -> None:
        if self.real:
            refuse_if_forbidden(self.name)
        if priced:
            self.tariff.require_price(self.name)

    async def reply(self, request: ModelRequest) -> ModelReply:
        self.check()
        real_names(request.tools)
        system, tools = request.system, request.tools
        parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=wire_name(tool.name),
                    description=tool.description,
                    parameters_json_schema=schemas.parameters(tool.parameters),
                )
                for tool in tools
            ]
        )
        if request.schema:
            shape = schemas.adapt(request.schema)
            if (
                not tools
                and shape.get("type") == "object"
                and self.model.profile.get("supports_json_schema_output")
            ):
                parameters = replace(
                    parameters, output_mode="native", output_object=OutputObjectDefinition(shape)
                )
            else:
                system = schemas.with_shape(system, request.schema, bool(tools))
        settings = self.settings | dict(request.settings)
        if stop := settings.pop("stop", None):
            settings["stop_sequences"] = [stop] if isinstance(stop, str) else stop
        history = self._history(request, system)
        try:
            response = await self._ask(request, history, cast(ModelSettings, settings), parameters)
        except Exception as error:
            raise self._fault(error) from None
        reply = checked(self.name, self._read(response), tools)
        if request.on_delta and reply.text and reply.finish != "stop":
            request.on_delta(Delta(drop=True))
        return reply

    async def _ask(
        self,
        request: ModelRequest,
        history: list[theirs.ModelMessage],
        settings: ModelSettings,
        parameters: ModelRequestParameters,
    ) -> theirs.ModelResponse:
        options: Args = {"model_settings": settings, "model_request_parameters": parameters}
        streams = type(self.model).request_stream is not Model.request_stream
        if not (request.on_delta and streams and getattr(self.model, "stream_function", True)):
            response = await direct.model_request(self.model, history, **options)
            if request.on_delta and response.text:
                request.on_delta(Delta(clean(response.text)))
            return response
        async with direct.model_request_stream(self.model, history, **options) as stream:
            async for event in stream:
                match event:
                    case (
                        theirs.PartStartEvent(part=theirs.TextPart(content=text))
                        | theirs.PartDeltaEvent(delta=theirs.TextPartDelta(content_delta=text))
                    ):
                        request.on_delta(Delta(clean(text)))
                    case _:
                        request.on_delta(Delta())
        response = stream.get()
        # For a Chat Completions stream that stops short, Pydantic AI makes a finish reason up.
        chat = any(kind.__name__ == "OpenAIStreamedResponse" for kind in type(stream).__mro__)
        if chat and not (response.provider_details or {}).keys() & {"finish_reason", "refusal"}:
            response.state = "incomplete"
        return response

    def _history(self, request: ModelRequest, system: str) -> list[theirs.ModelMessage]:
        history: list[theirs.ModelMessage] = []
        names: dict[str, str] = {}
        for own, turn in groupby(request.messages, lambda message: message.role == "assistant"):
            parts = []
            for message in turn:
                names |= {call.id: wire_name(call.tool) for call in message.calls}
                if self._form not in message.cache:
                    message.cache[self._form] = self._said(message) if own else _heard(message, names)
                parts.append(message.cache[self._form])
            history += parts if own else [theirs.ModelRequest(parts, instructions=system or None)]
        return history

    def _said(self, message: Message) -> theirs.ModelMessage:
        kept = message.opaque.data if message.opaque and message.opaque.provider == self._form else {}
        parts = []
        for slot, part in arrange(kept.get("layout"), message):
            marks = {key: slot[key] for key in _MARKS if key in slot}
            if isinstance(part, Call):
                call = {
                    "tool_name": wire_name(part.tool),
                    "args": part.args,
                    "tool_call_id": wire_id(part.id),
                }
                parts.append({"part_kind": "tool-call", **call, **marks})
            else:
                parts.append(
                    {"part_kind": "text", "content": part, **marks} if isinstance(part, str) else part
                )
        response = {"kind": "response", "parts": parts, **kept.get("origin", {})}
        return theirs.ModelMessagesTypeAdapter.validate_python([response])[0]

    def _read(self, response: theirs.ModelResponse) -> ModelReply:
        if response.state != "complete" or response.finish_reason == "error":
            raise ModelError(f"{self.name} ended its reply before it was whole.", "transient")
        plain = theirs.ModelMessagesTypeAdapter.dump_python([response], mode="json")[0]
        text, calls = "", []
        layout: list[Args] = []
        for part, dumped in zip(response.parts, plain["parts"], strict=True):
            marks = {key: dumped[key] for key in _MARKS if dumped.get(key)}
            if isinstance(part, theirs.TextPart):
                text += part.content
                layout.append({"text": len(part.content), **marks})
            elif isinstance(part, theirs.ToolCallPart):
                calls.append(read_call(part.tool_name, part.args, part.tool_call_id))
                layout.append({"call": True, **marks})
            else:
                layout.append({"kept": dumped})
        opaque = None
        if any(slot.keys() - {"text", "call"} for slot in layout):
            fields = ("model_name", "provider_name", "provider_url", "canonical_system")
            origin = {key: plain[key] for key in fields if plain.get(key)}
            opaque = Opaque(self._form, jsonable({"layout": layout, "origin": origin}))
        spent = response.usage
        usage = self.tariff.usage(
            *(spent.input_tokens, spent.output_tokens, spent.cache_read_tokens),
            spent.details.get("reasoning_tokens") or spent.details.get("thinking_tokens", 0),
            spent.cache_write_tokens,
        )
        return ModelReply(
            text, tuple(calls), _FINISHES.get(response.finish_reason, "stop"), usage, self.name, opaque
        )

    def _fault(self, error: BaseException) -> ModelError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        # Pydantic AI's errors quote the provider, which may quote the key.
        key = getattr(getattr(self.model, "client", None), "api_key", None)
        key = key if isinstance(key, str) else ""
        text = f"{self.name} failed: {scrub(describe(error), key)}"
        if isinstance(error, exceptions.ModelContextWindowExceededError):
            return ModelError(text, "context")
        if isinstance(error, exceptions.ModelHTTPError):
            return fault(self.name, error.body, error.status_code, error.headers, key=key)
        if isinstance(error, exceptions.ContentFilterError | exceptions.ModelRequestRejectedError):
            return ModelError(text)
        if isinstance(error, _PASSING) or (self.real and isinstance(error, _UNREADABLE)):
            return ModelError(text, "transient")
        if isinstance(error, exceptions.ModelAPIError):
            return fault(self.name, error.body or error.message, key=key)
        return ModelError(text)


def _heard(message: Message, names: dict[str, str]) -> theirs.ModelRequestPart:
    media = [
        theirs.BinaryContent(base64.b64decode(each.data), media_type=each.mime) for each in message.media
    ]
    content: Any = [message.content, *media] if media else message.content
    if message.role == "user":
        return theirs.UserPromptPart(content)
    name, call_id = names.get(message.call_id, "tool"), wire_id(message.call_id)
    return theirs.ToolReturnPart(name, content, call_id, outcome="failed" if message.error else "success")
