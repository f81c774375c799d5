"""Gives up on a model call that takes too long, or whose stream goes quiet."""

from __future__ import annotations

import asyncio
import math
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from searoom.core.durations import Duration, duration
from searoom.core.errors import ModelError
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import Delta, ModelReply, ModelRequest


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
    """Gives up on an attempt at a model call that takes too long. On by default.

    The defaults leave room for a model that thinks for minutes, and `None` lifts a limit.

    Args:
        total: How long the whole attempt may take.
        idle: The longest silence in a stream.
    """

    order = 80

    def __init__(self, total: Duration | None = 900, *, idle: Duration | None = 300) -> None:
        self._total = math.inf if total is None else duration("total", total)
        self._idle = math.inf if idle is None else duration("idle", idle)

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        task = asyncio.current_task()
        assert task
        loop, cancelling = task.get_loop(), task.cancelling()
        attempt = _Attempt(task, end := loop.time() + self._total)
        if on_delta := request.on_delta:
            attempt.deadline, shown = min(end, loop.time() + self._idle), False

            def alive(delta: Delta) -> None:
                """An empty delta only says that the model is at work, on reasoning or on a call."""
                nonlocal shown
                if not attempt.expired:
                    attempt.deadline = min(end, loop.time() + self._idle)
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
        if attempt.deadline == end:
            what, option = f"took more than {self._total:g} s", "total"
        else:
            what, option = f"sent nothing for {self._idle:g} s", "idle"
        fix = f"If it is only slow, raise Timeout({option}=...)."
        raise ModelError(f"{request.model.name} {what}. {fix}", "transient")
