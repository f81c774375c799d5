"""Tries again what failed in a way that may pass. The journal shows each try, the model only the last."""

from __future__ import annotations

import asyncio
from random import SystemRandom

from searoom.core.checks import counted
from searoom.core.durations import Duration, duration
from searoom.core.errors import ModelError
from searoom.core.events import Remarked
from searoom.core.messages import Call
from searoom.core.middleware import Middleware, NextModel, NextTool, RunHandle
from searoom.core.model import ModelReply, ModelRequest
from searoom.core.secrets import describe
from searoom.core.tools import Result
from searoom.core.values import as_text, shorten


class Retry(Middleware):
    """Exponential backoff with jitter, for model calls and for reads. On by default.

    Args:
        attempts: For a model call, the first included.
        tool_attempts: For a read that meets a `ConnectionError` or `TimeoutError`, or says `transient`.
        first_wait: The wait before the second attempt. It doubles each time.
        longest_wait: A server that asks for a longer wait is not tried again, so a backup can take over.
    """

    order = 60

    def __init__(
        self,
        attempts: int = 5,
        *,
        tool_attempts: int = 3,
        first_wait: Duration = 0.5,
        longest_wait: Duration = 60,
    ) -> None:
        counted(attempts=attempts, tool_attempts=tool_attempts)
        self._attempts, self._tool_attempts = attempts, tool_attempts
        self._first_wait = duration("first_wait", first_wait, zero=True)
        self._longest_wait = duration("longest_wait", longest_wait, zero=True)

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        attempt = 1
        while True:
            try:
                return await proceed(request)
            except ModelError as error:
                if error.kind != "transient":
                    raise
                asked = error.retry_after or 0
                if attempt >= self._attempts or asked > self._longest_wait:
                    why = f"It asks for a wait of {asked:.0f} s" if asked else f"Attempts made: {attempt}"
                    text = f"{error} {why}. Resume the run once the model is back."
                    raise ModelError(text, "transient", retry_after=error.retry_after) from error
                await self._wait(run, attempt, asked, describe(error), model=request.model.name)
            attempt += 1

    async def wrap_tool(self, run: RunHandle, call: Call, proceed: NextTool) -> Result:
        result, attempt = await proceed(call), 1
        while result.transient and attempt < self._tool_attempts:
            if (tool := run.tool(call.tool)) is None or tool.spec.effect != "read":
                break
            cause = f"{call.tool} failed: {shorten(as_text(result.value), 300).rstrip('.')}."
            await self._wait(run, attempt, 0, cause, tool=call.tool)
            result, attempt = await proceed(call), attempt + 1
        return result

    async def _wait(self, run: RunHandle, attempt: int, asked: float, cause: str, **about: str) -> None:
        backoff = min(self._first_wait * 2 ** min(attempt - 1, 30), self._longest_wait)
        # Those who were told the same time must not all come back at once, so the jitter goes on top of it.
        wait = max(asked, backoff / 2) + SystemRandom().uniform(0, backoff / 2)
        data = {**about, "attempt": attempt, "wait": round(wait, 3)}
        run.annotate(Remarked("retry", f"{cause} Trying again in {wait:.1f} s.", data))
        await asyncio.sleep(wait)
