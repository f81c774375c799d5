"""Gives up on a model call that takes too long, or whose stream goes quiet."""

from __future__ import annotations

import asyncio
import math
from dataclasses import replace

from searoom.core.errors import ModelError
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import Delta, ModelReply, ModelRequest
from searoom.middleware.numbers import at_least


class Timeout(Middleware):
    """Limits on each attempt at a model call, in seconds; `None` lifts one. On by default.

    `idle` is the longest silence in a stream. The defaults leave room for a model that thinks for minutes.
    """

    order = 80

    def __init__(self, seconds: float | None = 900, *, idle: float | None = 300) -> None:
        at_least(0.001, self, seconds=seconds, idle=idle)
        self.seconds, self.idle = seconds or math.inf, idle or math.inf

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        now = asyncio.get_running_loop().time
        end = now() + self.seconds
        clock = asyncio.Timeout(end)
        if on_delta := request.on_delta:
            clock, shown = asyncio.Timeout(min(end, now() + self.idle)), False

            def alive(delta: Delta) -> None:
                """An empty delta only says that the model is at work, on reasoning or on a call."""
                nonlocal shown
                if not clock.expired():
                    clock.reschedule(min(end, now() + self.idle))
                if delta.text or (delta.drop and shown):
                    shown = not delta.drop
                    on_delta(delta)

            request = replace(request, on_delta=alive)
        try:
            async with clock:
                return await proceed(request)
        except TimeoutError:
            if not clock.expired():
                raise
        what, limit = ("took more than", "seconds") if clock.when() == end else ("sent nothing for", "idle")
        raise ModelError(
            f"{request.model.name} {what} {getattr(self, limit):g} s."
            f" If it is only slow, raise Timeout({limit}=...).",
            "transient",
        )
