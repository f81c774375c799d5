"""OpenTelemetry spans, named as in version 1.41 of the GenAI semantic conventions.

Each stretch of a run is driven by a task of its own, which inherits its creator's context. So a run's span is
made current for the rest of that task, and whatever the run starts, a child included, finds its parent there.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from searoom.core import events as ev
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.errors import ModelError, Suspended, require
from searoom.core.messages import Call, Message
from searoom.core.middleware import Middleware, NextModel, NextStep, NextTool, RunHandle
from searoom.core.model import Model, ModelReply, ModelRequest, Usage
from searoom.core.secrets import describe, scrub
from searoom.core.tools import Result
from searoom.core.values import Args, as_text

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

_PROVIDERS = {
    "openai-chat": "openai",
    "azure": "azure.ai.openai",
    "azure-responses": "azure.ai.openai",
    "gemini": "gcp.gemini",
    "bedrock": "aws.bedrock",
    "mistral": "mistral_ai",
}
_SETTINGS = ("max_tokens", "temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")


class Tracing(Middleware):
    """A span for each run, model call and tool call, those of child runs included. Needs the `otel` extra.

    Args:
        provider: The default is OpenTelemetry's global one.
        content: Add messages, arguments, results and the text of errors, as the journal has them.
    """

    order = -100
    """Outermost, so that it sees only what guardrails let into the journal."""
    inherited = True

    def __init__(self, provider: TracerProvider | None = None, *, content: bool = False) -> None:
        self._trace, self._context = (
            require("opentelemetry.trace", "otel"),
            require("opentelemetry.context", "otel"),
        )
        self._tracer = self._trace.get_tracer(
            "searoom", tracer_provider=provider, schema_url="https://opentelemetry.io/schemas/1.41.0"
        )
        self._key, self._content = (Tracing, provider), content

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        self._run_span(run)
        return await proceed(context)

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        if self._run_span(run) is None:
            return await proceed(request)
        settings = {**getattr(request.model, "settings", {}), **request.settings}
        stop = settings.get("stop")
        attributes = {
            **_model(request.model),
            **{f"gen_ai.request.{name}": settings.get(name) for name in _SETTINGS},
            "gen_ai.request.stop_sequences": [stop] if isinstance(stop, str) else stop,
            "gen_ai.request.stream": True if request.on_delta else None,
            "gen_ai.output.type": "json" if request.schema else None,
            "searoom.role": request.role,
        }
        with self._operation(run, "chat", attributes["gen_ai.request.model"], attributes) as span:
            if self._content and span.is_recording():
                tools = [
                    {
                        "type": "function",
                        "name": t.name,
                        "description": t.description,
                        "parameters": t.parameters,
                    }
                    for t in request.tools
                ]
                self._show(span, "gen_ai.system_instructions", _text(request.system))
                self._show(span, "gen_ai.input.messages", list(map(_message, request.messages)))
                self._show(span, "gen_ai.tool.definitions", tools)
            reply = await proceed(request)
            finish = "tool_call" if reply.calls else reply.finish.replace("refusal", "content_filter")
            span.set_attributes(_usage(reply.usage) | {"gen_ai.response.finish_reasons": [finish]})
            if reply.model:
                span.set_attribute(
                    "gen_ai.response.model", reply.model.removeprefix(_prefix(request.model) + ":")
                )
            self._show(span, "gen_ai.output.messages", _answer(reply.text, reply.calls, finish))
            return reply

    async def wrap_tool(self, run: RunHandle, call: Call, proceed: NextTool) -> Result:
        if self._run_span(run) is None:
            return await proceed(call)
        tool = run.tool(call.tool)
        record = next(each for each in reversed(run.state.calls.values()) if each.call.id == call.id)
        # A name that a model made up could be anything, and span names must be few.
        name = call.tool if tool or record.path.count(".") > 1 else "unknown"
        attributes = {
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.description": tool and tool.spec.description,
            "searoom.tool.effect": tool and tool.spec.effect,
            "searoom.call.path": record.path,
        }
        with self._operation(run, "execute_tool", name, attributes) as span:
            self._show(span, "gen_ai.tool.call.arguments", call.args)
            try:
                result = await proceed(call)
            finally:
                if checked := record.checked:
                    span.set_attributes(
                        {"searoom.gate.verdict": checked.action, "searoom.gate.rules": checked.rules}
                    )
            # Middleware sees `cancelled` when the run stops in mid-call, and the run's span says why.
            span.set_attribute("searoom.status", result.status.replace("cancelled", "unfinished"))
            if result.status in ("ok", "dry"):
                self._show(span, "gen_ai.tool.call.result", result.value)
            elif result.status != "cancelled":
                self._fail(span, result.status, as_text(result.value))
            return result

    def on_event(self, run: RunHandle, event: ev.Event) -> None:
        if (span := self._run_span(run)) is None:
            return
        about: Args = {}
        match event:
            case ev.Decided(decision):
                about = {"kind": type(decision).__name__.lower(), "by": decision.by}
            case ev.Requested(request):
                about = {"kind": request.kind, "id": request.id, "text": self._content and request.text}
            case ev.Remarked(topic, text):
                about = {"topic": topic, "text": self._content and scrub(text)}
            case ev.Stopped(status, output, error):
                span.set_attribute("searoom.status", status)
                if status == "done":
                    self._show(span, "gen_ai.output.messages", _answer(as_text(output), (), "stop"))
                elif status == "failed":
                    self._fail(span, "failed", error or "")
                span.end()
        if about:
            named = {f"searoom.{name}": value for name, value in about.items() if value}
            span.add_event(f"searoom.{event.kind}", named, int(event.at * 1e9))

    def _run_span(self, run: RunHandle) -> Span | None:
        """`None` in a replay, and where another `Tracing` already sends this run to the same provider."""
        if run.replaying:
            return None
        if self._key not in run.cache:
            run.cache[self._key] = self, self._begin(run)
        owner, span = run.cache[self._key]
        return span if owner is self else None

    def _begin(self, run: RunHandle) -> Span:
        first, agent = run.state.started, run.agent
        attributes = {
            **(_model(agent.model) if agent.model else {"gen_ai.provider.name": "searoom"}),
            **dict.fromkeys(("server.address", "server.port")),
            "gen_ai.agent.version": agent.version,
            "gen_ai.output.type": "json" if agent.output else None,
            "searoom.dry_run": first.dry_run or None,
        }
        span = self._start(run, "invoke_agent", agent.name, attributes)
        self._show(
            span, "gen_ai.input.messages", [_message(Message("user", first.message, media=first.media))]
        )
        self._context.attach(self._trace.set_span_in_context(span))

        def interrupted(task: asyncio.Task[Any]) -> None:
            if span.is_recording():
                self._fail(span, "interrupted", "")
                span.end()

        if task := asyncio.current_task():
            task.add_done_callback(interrupted)
        return span

    def _start(self, run: RunHandle, operation: str, name: str, attributes: Args) -> Span:
        attributes |= {
            "gen_ai.operation.name": operation,
            "gen_ai.agent.name": run.agent.name,
            "gen_ai.conversation.id": run.state.started.thread,
            "searoom.run.id": run.id,
        }
        span: Span = self._tracer.start_span(
            f"{operation} {name}",
            kind=self._trace.SpanKind["CLIENT" if operation == "chat" else "INTERNAL"],
            attributes={key: value for key, value in attributes.items() if value is not None},
        )
        return span

    @contextmanager
    def _operation(self, run: RunHandle, operation: str, name: str, attributes: Args) -> Iterator[Span]:
        span = self._start(run, operation, name, attributes)
        # OpenTelemetry's own record of an exception would carry its text.
        with self._trace.use_span(
            span, end_on_exit=True, record_exception=False, set_status_on_exception=False
        ):
            try:
                yield span
            except Suspended:
                span.set_attribute("searoom.status", "unfinished")
                raise
            except BaseException as error:
                self._fail(
                    span,
                    error.kind if isinstance(error, ModelError) else type(error).__name__,
                    describe(error),
                )
                raise

    def _fail(self, span: Span, kind: str, text: str) -> None:
        span.set_attribute("error.type", kind)
        span.set_status(self._trace.StatusCode.ERROR, scrub(text) if self._content and text else None)

    def _show(self, span: Span, name: str, value: Any) -> None:
        if self._content and span.is_recording() and value != []:
            span.set_attribute(name, scrub(as_text(value)))


def _prefix(model: Model) -> str:
    return model.name.partition(":")[0] if ":" in model.name else ""


def _model(model: Model) -> Args:
    prefix, address = _prefix(model), urlsplit(str(getattr(model, "base_url", "")))
    return {
        "gen_ai.provider.name": _PROVIDERS.get(prefix, prefix or "searoom"),
        "gen_ai.request.model": model.name.removeprefix(f"{prefix}:"),
        "server.address": address.hostname,
        "server.port": address.hostname and (address.port or (443 if address.scheme == "https" else 80)),
    }


def _usage(usage: Usage) -> Args:
    always = {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
    }
    extra = {
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "searoom.usage.cost": usage.cost,
    }
    return always | {name: value for name, value in extra.items() if value}


def _text(text: str) -> list[Args]:
    return [{"type": "text", "content": text}] if text else []


def _message(message: Message) -> Args:
    parts = _text(message.content)
    if message.role == "tool":
        parts = [{"type": "tool_call_response", "id": message.call_id, "response": message.content}]
    parts += [{"type": "tool_call", "id": c.id, "name": c.tool, "arguments": c.args} for c in message.calls]
    return {
        "role": message.role,
        "parts": parts + [{"type": "media", "mime_type": m.mime} for m in message.media],
    }


def _answer(text: str, calls: Sequence[Call], finish: str) -> list[Args]:
    return [_message(Message("assistant", text, tuple(calls))) | {"finish_reason": finish}]
