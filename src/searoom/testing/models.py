"""Models that say what a test tells them to."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from inspect import isawaitable
from typing import Any

from searoom.core.checks import instance, several
from searoom.core.errors import ModelError
from searoom.core.messages import Call
from searoom.core.model import Delta, ModelReply, ModelRequest
from searoom.core.tools import Tool, name_of
from searoom.core.values import as_text, jsonable


def call(name: str | Tool | Callable[..., Any], /, **args: Any) -> Call:
    """A call to a tool, given itself or by name, as a script's item or a function's reply."""
    return Call(name_of(name), args)


class FunctionModel:
    """Replies with what `function(request)` returns, be it sync or async.

    That is a `call`, a list of them, the answer's text, a value to send as JSON, or a whole `ModelReply`.
    """

    window: int | None = None

    def __init__(self, function: Callable[[ModelRequest], Any], *, name: str = "function") -> None:
        instance("function", function, Callable, "a function of the request")
        self.function, self.name = function, name

    def check(self, *, priced: bool = False) -> None:
        """It is always ready."""

    async def reply(self, request: ModelRequest) -> ModelReply:
        """The function's reply."""
        item = self.function(request)
        if not isinstance(item, Call | str) and isawaitable(item):
            item = await item
        if isinstance(item, Call):
            return ModelReply(calls=(item,))
        if isinstance(item, list | tuple) and item and all(isinstance(each, Call) for each in item):
            return ModelReply(calls=tuple(item))
        reply = item if isinstance(item, ModelReply) else ModelReply(as_text(jsonable(item)))
        if request.on_delta:
            for word in re.findall(r"\s*\S+|\s+", reply.text):
                request.on_delta(Delta(word))
        return reply


class ScriptedModel(FunctionModel):
    """Replies with the script's item for the run's turn, so runs can share one, and it survives a resume."""

    def __init__(self, script: Sequence[Any], *, name: str = "scripted") -> None:
        super().__init__(self._item, name=name)
        self.script = list(several("script", script, object, "replies"))

    def _item(self, request: ModelRequest) -> Any:
        if request.turn >= len(self.script):
            last = request.messages[-1].content if request.messages else ""
            raise ModelError(
                f"The script has {len(self.script)} replies, and the {request.role} asked for another."
                f" The last message was: {last[:300]}"
            )
        return self.script[request.turn]
