"""One model turn, written as each of the three protocols sends it: whole, or as a stream of events."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

Body = dict[str, Any]


@dataclass(frozen=True)
class Turn:
    """A call is `(id, name, arguments)`, with the arguments exactly as they go on the wire."""

    text: str = ""
    calls: Sequence[tuple[str, str, Any]] = ()
    finish: str = "stop"
    reasoning: str = ""


def halves(value: Any) -> list[Any]:
    return [value[: len(value) // 2], value[len(value) // 2 :]] if isinstance(value, str) else [value]


def chat(turn: Turn) -> Body:
    message: Body = {"role": "assistant", "content": turn.text or None}
    if turn.reasoning:
        message["reasoning_content"] = turn.reasoning
    if turn.calls:
        message["tool_calls"] = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id_, name, arguments in turn.calls
        ]
    finishes = {
        "stop": "tool_calls" if turn.calls else "stop",
        "length": "length",
        "refusal": "content_filter",
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    details = {
        "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }
    choice = {"index": 0, "message": message, "finish_reason": finishes[turn.finish]}
    head = {"id": "c1", "object": "chat.completion", "created": 1, "model": "m"}
    return head | {"choices": [choice], "usage": usage | details}


def chunk(finish: str | None = None, **delta: Any) -> Body:
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat_events(whole: Body) -> Iterator[Body | str]:
    choice = whole["choices"][0]
    yield chunk(role="assistant")
    for field in ("reasoning_content", "reasoning", "content"):
        if choice["message"].get(field):
            yield from (chunk(**{field: piece}) for piece in halves(choice["message"][field]))
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        yield chunk(tool_calls=[call | {"index": index, "function": call["function"] | {"arguments": ""}}])
        for piece in halves(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield chunk(choice["finish_reason"])
    yield chunk() | {"choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def responses(turn: Turn) -> Body:
    output: list[Body] = []
    if turn.reasoning:
        output.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": turn.reasoning})
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        output.append(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        )
    for id_, name, arguments in turn.calls:
        output.append(
            {"type": "function_call", "id": f"fc_{id_}", "call_id": id_, "name": name, "arguments": arguments}
        )
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(turn.finish)
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    details = {
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens_details": {"reasoning_tokens": 5},
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "error": None}
    ending = {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
    }
    return head | ending | {"output": output, "usage": usage | details}


def responses_events(whole: Body) -> Iterator[Body | str]:
    yield {
        "type": "response.created",
        "response": whole | {"status": "in_progress", "output": [], "usage": None},
    }
    for index, item in enumerate(whole["output"]):
        for piece in halves(item["content"][0]["text"]) if item["type"] == "message" else ():
            yield {"type": "response.output_text.delta", "output_index": index, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}


def messages(turn: Turn) -> Body:
    content: list[Body] = []
    if turn.reasoning:
        content.append({"type": "thinking", "thinking": turn.reasoning, "signature": "signed"})
    if turn.text:
        content.append({"type": "text", "text": turn.text})
    for id_, name, arguments in turn.calls:
        with suppress(TypeError, ValueError, RecursionError):  # What is not JSON is sent as it is.
            arguments = json.loads(arguments)
        content.append({"type": "tool_use", "id": id_, "name": name, "input": arguments})
    finishes = {
        "stop": "tool_use" if turn.calls else "end_turn",
        "length": "max_tokens",
        "refusal": "refusal",
    }
    usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 20}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    details = {"output_tokens_details": {"thinking_tokens": 5}}
    return head | {"content": content, "stop_reason": finishes[turn.finish], "usage": usage | details}


def messages_events(whole: Body) -> Iterator[Body | str]:
    start = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(whole["content"]):
        fields = [field for field in ("text", "thinking", "signature", "input") if field in block]
        empty = {field: {} if field == "input" else "" for field in fields}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for field in fields:
            kind, key = (
                ("input_json_delta", "partial_json") if field == "input" else (f"{field}_delta", field)
            )
            for piece in halves(block[field] if isinstance(block[field], str) else json.dumps(block[field])):
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": whole["stop_reason"]},
        "usage": {"output_tokens": 20},
    }
    yield {"type": "message_stop"}


def exchanges(body: Body) -> tuple[list[tuple[str, str, Any]], list[tuple[str, Any]]]:
    """The calls `(id, name, arguments)` and the results `(id, content)` in a request of any protocol."""
    calls, results = [], []
    for item in body.get("messages") or body["input"]:
        for call in item.get("tool_calls") or ():
            calls.append((call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])))
        if item.get("role") == "tool":
            results.append((item["tool_call_id"], item["content"]))
        elif item.get("type") == "function_call":
            calls.append((item["call_id"], item["name"], json.loads(item["arguments"])))
        elif item.get("type") == "function_call_output":
            results.append((item["call_id"], item["output"]))
        for block in item["content"] if isinstance(item.get("content"), list) else ():
            if block["type"] == "tool_use":
                calls.append((block["id"], block["name"], block["input"]))
            elif block["type"] == "tool_result":
                results.append((block["tool_use_id"], block["content"]))
    return calls, results


PROTOCOLS = {
    "completions": (chat, chat_events),
    "responses": (responses, responses_events),
    "messages": (messages, messages_events),
}
