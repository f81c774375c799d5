"""Tries a model with a few short requests, to learn which planner mode suits it."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import replace

from searoom.core.errors import ModelError
from searoom.core.messages import Message
from searoom.core.model import Delta, Model, ModelReply, ModelRequest, ToolSpec
from searoom.core.values import shorten

PATIENCE = 300
"""In seconds for each request. A local server may first have to load the model."""
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_WEATHER = ToolSpec("get_weather", "Get the current weather in a city.", _CITY, "read")


async def probe(model: Model) -> AsyncIterator[tuple[str, bool, str]]:
    """Each ability, whether the model has it, and what was seen. Raises if it does not reply at all."""

    async def ask(text: str, **changes: object) -> ModelReply:
        request = ModelRequest(model, [Message("user", text)], settings={"max_tokens": 1024}, role="doctor")
        try:
            async with asyncio.timeout(PATIENCE):
                return await model.reply(replace(request, **changes))  # type: ignore[arg-type]
        except TimeoutError:
            raise ModelError(f"{model.name} did not reply within {PATIENCE} s.", "transient") from None

    async def tools() -> tuple[bool, str]:
        reply = await ask("What is the weather in Oslo?", tools=(_WEATHER,))
        if not reply.calls:
            return False, f'it made no call, and said "{shorten(reply.text, 60)}"'
        call = reply.calls[0]
        right = call.tool == _WEATHER.name and not call.error and isinstance(call.args.get("city"), str)
        return right, shorten(call.error or f"it called {call.tool} with {json.dumps(call.args)}", 120)

    async def schemas() -> tuple[bool, str]:
        reply = await ask("Which city is the capital of Norway?", schema=_CITY)
        try:
            fits = isinstance(json.loads(reply.text)["city"], str)
        except (ValueError, LookupError, TypeError):
            fits = False
        return fits, f"it wrote {shorten(reply.text, 60)}"

    async def streaming() -> tuple[bool, str]:
        deltas: list[Delta] = []
        await ask("Count from 1 to 5, on one line, and say nothing else.", on_delta=deltas.append)
        pieces = sum(bool(delta.text) for delta in deltas)
        return pieces > 0 and len(deltas) > 1, f"the text came in {pieces} piece{'s' * (pieces != 1)}"

    await ask("Reply with the one word: ready")
    yield "replies", True, "it answered"
    for name, trial in (("tool calling", tools), ("schemas", schemas), ("streaming", streaming)):
        try:
            yield name, *await trial()
        except ModelError as error:
            yield name, False, str(error)
