"""Tool calls on their way to and from a provider: legal names, and arguments that are never guessed."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from searoom.core.errors import ModelError
from searoom.core.messages import Call, Opaque
from searoom.core.model import ModelReply, ToolSpec
from searoom.core.values import Json, clean, digest, jsonable, shorten

_LEGAL_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)
_LEGAL_ID = re.compile(r"[\w-]{1,40}", re.ASCII)
_ILLEGAL = re.compile(r"^[^A-Za-z_]|[^\w-]", re.ASCII)
_CUT_OFF = "Your reply was cut off, so this call did not run. Send it again, complete and shorter."


def wire_name(name: str) -> str:
    """A name that every provider takes. It depends on no other tool, so encoded history stays valid."""
    return name if _LEGAL_NAME.fullmatch(name) else f"{_ILLEGAL.sub('_', name)[:55]}_{digest(name, 8)}"


def wire_id(call_id: str) -> str:
    """After a failover, the history holds ids in another provider's form."""
    return call_id if _LEGAL_ID.fullmatch(call_id) else digest(call_id, 24)


@lru_cache(maxsize=256)
def real_names(tools: tuple[ToolSpec, ...]) -> dict[str, str]:
    names: dict[str, str] = {}
    for tool in tools:
        if (other := names.setdefault(wire_name(tool.name), tool.name)) != tool.name:
            raise ModelError(f'The tools "{other}" and "{tool.name}" look alike to a model. Rename one.')
    return names


def read_call(name: Json, arguments: Json, call_id: Json, opaque: Opaque | None = None) -> Call:
    name, call_id = clean(str(name or "")), clean(str(call_id or ""))
    try:
        args = arguments
        for _ in range(2):  # Some servers encode the arguments twice.
            if isinstance(args, str):
                args = json.loads(args, strict=False) if args.strip() else None
        if not isinstance(args, dict | None):
            raise ValueError("not an object")
        json.dumps(args, allow_nan=False)  # Python reads NaN, which no server would take back.
        return Call(name, jsonable(args or {}), call_id, opaque=opaque)
    except (ValueError, RecursionError) as error:
        problem = (
            f"The arguments for {shorten(name, 80)} are not a JSON object ({error}), so it did not run."
            f" Send the call again. You sent: {clean(shorten(str(arguments), 200))}"
        )
        return Call(name, {}, call_id, problem, opaque)


def checked(model: str, reply: ModelReply, tools: tuple[ToolSpec, ...]) -> ModelReply:
    """For every adapter: real tool names, no calls from an unfinished reply, and no empty reply."""
    if not reply.calls:
        if reply.finish == "stop" and not reply.text.strip():
            raise ModelError(f"{model} sent an empty reply, with no text and no tool call.", "transient")
        return reply
    names = real_names(tools)
    calls: Sequence[Call] = [
        call if names.get(call.tool, call.tool) == call.tool else replace(call, tool=names[call.tool])
        for call in reply.calls
    ]
    if reply.finish != "stop":
        calls = [replace(call, error=_CUT_OFF) for call in calls]
    return replace(reply, calls=tuple(calls))
