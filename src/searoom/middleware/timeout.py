"""Gives up on a model call that takes too long, or whose stream goes quiet."""

from __future__ import annotations

import asyncio
import math
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from searoom.core.errors import ModelError
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import Delta, ModelReply, ModelRequest
from searoom.middleware.numbers import at_least


@dataclass(slots=True, eq=False)
class _Attempt:
    task: asyncio.Task[Any]
    deadline: float
    """It may only be put off."""
    expired: bool = False


class _Alarm:
    """One timer for a loop's attempts. With `asyncio.timeout`, each piece of a stream would set a new one."""

    def __init__(self) -> None:
        self.attempts: set[_Attempt] = set()
        self.when = math.inf

    def arm(self, loop: asyncio.AbstractEventLoop, when: float) -> None:
        if when < self.when:
            self.when = when
            loop.call_at(when, self._ring, loop, when)

    def _ring(self, loop: asyncio.AbstractEventLoop, when: float) -> None:
        if when == self.when:
            now, self.when = max(when, loop.time()), math.inf
            for attempt in [each for each in self.attempts if each.deadline <= now]:
                self.attempts.remove(attempt)
                attempt.expired = attempt.task.cancel()
            self.arm(loop, min((each.deadline for each in self.attempts), default=math.inf))


_alarms: WeakKeyDictionary[asyncio.AbstractEventLoop, _Alarm] = WeakKeyDictionary()


class Timeout(Middleware):
    """Limits on each attempt at a model call, in seconds; `None` lifts one. On by default.

    `idle` is the longest silence in a stream. The defaults leave room for a model that thinks for minutes.
    """

    order = 80

    def __init__(self, seconds: float | None = 900, *, idle: float | None = 300) -> None:
        at_least(0.001, self, seconds=seconds, idle=idle)
        self.seconds, self.idle = seconds or math.inf, idle or math.inf

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        task = asyncio.current_task()
        assert task
        loop, cancelling = task.get_loop(), task.cancelling()
        attempt = _Attempt(task, end := loop.time() + self.seconds)
        if on_delta := request.on_delta:
            attempt.deadline, shown = min(end, loop.time() + self.idle), False

            def alive(delta: Delta) -> None:
                """An empty delta only says that the model is at work, on reasoning or on a call."""
                nonlocal shown
                if not attempt.expired:
                    attempt.deadline = min(end, loop.time() + self.idle)
                if delta.text or (delta.drop and shown):
                    shown = not delta.drop
                    on_delta(delta)

            request = replace(request, on_delta=alive)
        alarm = _alarms.get(loop) or _alarms.setdefault(loop, _Alarm())
        alarm.attempts.add(attempt)
        alarm.arm(loop, attempt.deadline)
        try:
            return await proceed(request)
        except asyncio.CancelledError:
            if not attempt.expired or task.cancelling() > cancelling + 1:
                raise
        finally:
            alarm.attempts.discard(attempt)
            if attempt.expired:
                task.uncancel()
        whole = attempt.deadline == end
        what, limit = ("took more than", "seconds") if whole else ("sent nothing for", "idle")
        raise ModelError(
            f"{request.model.name} {what} {getattr(self, limit):g} s."
            f" If it is only slow, raise Timeout({limit}=...).",
            "transient",
        )
