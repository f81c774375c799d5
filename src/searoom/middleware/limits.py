"""Rate and concurrency limits, shared by every agent, thread and event loop that is given the same object."""

from __future__ import annotations

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from fnmatch import fnmatchcase

from searoom.core.checks import counted
from searoom.core.durations import Duration, duration
from searoom.core.errors import UsageError
from searoom.core.events import Remarked
from searoom.core.messages import Call
from searoom.core.middleware import Middleware, NextModel, NextTool, RunHandle
from searoom.core.model import ModelReply, ModelRequest
from searoom.core.tools import Result


class RateLimit(Middleware):
    """Makes calls wait, first come first served, so that they stay within a provider's limits.

    Args:
        requests: How many may start in any `window`. Each retry counts.
        tokens: No call starts while those that ended in the last `window` have used this many.
        window: The period that those two count over.
        concurrency: How many may be under way at once.
        model: A name or glob, such as `"openai:*"`.
        tool: A name or glob. With it, the limit is on calls to these tools instead of on models.
    """

    order = 70

    def __init__(
        self,
        *,
        requests: int | None = None,
        tokens: int | None = None,
        window: Duration = 60,
        concurrency: int | None = None,
        model: str = "*",
        tool: str = "",
    ) -> None:
        given = {"requests": requests, "tokens": tokens, "concurrency": concurrency}
        counted(**{name: each for name, each in given.items() if each is not None})
        seconds = duration("window", window)
        if not (requests or concurrency or (tokens and not tool)):
            raise UsageError("RateLimit needs requests= or concurrency=, or for models, tokens=.")
        self._model, self._tool = model, tool
        self._requests, self._tokens = _Window(requests, seconds), _Window(tokens, seconds)
        self._door, self._places = _Places(1), _Places(concurrency)

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        if self._tool or not fnmatchcase(request.model.name, self._model):
            return await proceed(request)
        async with self._turn(run, request.model.name):
            reply = await proceed(request)
            self._tokens.spend(reply.usage.tokens)
            return reply

    async def wrap_tool(self, run: RunHandle, call: Call, proceed: NextTool) -> Result:
        if run.replaying or not self._tool or not fnmatchcase(call.tool, self._tool):
            return await proceed(call)
        async with self._turn(run, call.tool):
            return await proceed(call)

    @asynccontextmanager
    async def _turn(self, run: RunHandle, name: str) -> AsyncIterator[None]:
        began = time.monotonic()
        async with self._places.one() as queued:
            async with self._door.one() as held:
                while (wait := max(self._requests.wait(), self._tokens.wait())) > 0:
                    held = True
                    await asyncio.sleep(wait)
                self._requests.spend(1)
            if queued or held:
                waited = round(time.monotonic() - began, 3)
                text = f"A call to {name} waited {waited:.1f} s for its turn."
                run.annotate(Remarked("rate_limit", text, {"wait": waited}))
            yield


class _Window:
    """What was spent in the last `window` seconds."""

    def __init__(self, limit: int | None, window: float) -> None:
        self.limit, self.window, self.total = limit, window, 0
        self.spent: deque[tuple[float, int]] = deque()
        self.lock = threading.Lock()

    def spend(self, amount: int) -> None:
        if self.limit:
            with self.lock:
                self.spent.append((time.monotonic() + self.window, amount))
                self.total += amount

    def wait(self) -> float:
        with self.lock:
            now = time.monotonic()
            while self.spent and self.spent[0][0] <= now:
                self.total -= self.spent.popleft()[1]
            return self.spent[0][0] - now if self.limit and self.total >= self.limit else 0


class _Places:
    """A semaphore that, unlike asyncio's, is not tied to one event loop."""

    def __init__(self, size: int | None) -> None:
        self.size = size
        self.inside: set[Future[None]] = set()
        self.queue: dict[Future[None], None] = {}
        self.lock = threading.Lock()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[bool]:
        """Yields whether there was a queue."""
        ticket: Future[None] = Future()
        with self.lock:
            self.queue[ticket] = None
            self._admit()
        try:
            if queued := not ticket.done():
                await asyncio.wrap_future(ticket)
            yield queued
        finally:
            with self.lock:
                self.queue.pop(ticket, None)
                self.inside.discard(ticket)
                self._admit()

    def _admit(self) -> None:
        while self.queue and (self.size is None or len(self.inside) < self.size):
            del self.queue[ticket := next(iter(self.queue))]
            if ticket.set_running_or_notify_cancel():
                self.inside.add(ticket)
                ticket.set_result(None)
