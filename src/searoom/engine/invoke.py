"""Calls a user's function: on the loop or in a thread, with its context and its timeout."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from searoom.core import offload
from searoom.core.events import Attempted
from searoom.core.tools import ToolContext
from searoom.core.trail import CallRecord
from searoom.engine.scope import Scope
from searoom.journal.process import is_dead, this_process
from searoom.tools.schemas import context_parameter

if TYPE_CHECKING:
    from searoom.engine.run import ActiveRun

GRACE = 2.0
"""How long a cancelled run waits to keep the result of a write in a thread, which cannot be stopped."""
_under_way: set[tuple[str, int]] = set()
"""This process's attempts at writes that have not been seen to return."""


class TimedOut(TimeoutError):
    pass


def is_over(run: ActiveRun, attempt: Attempted) -> bool:
    """Only a call that returned, or a dead process, is proof. A lease that ran out is not."""
    if attempt.process == this_process():
        return (run.state.call_key(attempt.path), attempt.seq) not in _under_way
    return is_dead(attempt.process)


async def invoke(
    run: ActiveRun,
    record: CallRecord,
    function: Callable[..., Any],
    kwargs: dict[str, Any],
    timeout: float | None,
    secrets: Mapping[str, str],
    *,
    aside: bool = False,
) -> Any:
    """`aside` is for a `check` or a `preview`, which is no attempt, and must not get recorded results."""
    context, is_async = _manner(function)
    scope = None
    if context:
        scope = Scope(run, record, aside, secrets)
        kwargs = kwargs | {context: ToolContext(scope)}
    attempt = (run.state.call_key(record.path), record.attempt.seq) if record.attempt and not aside else None
    body = _body(run, partial(function, **kwargs), is_async, attempt)
    supervised = scope.supervise(body) if scope else body
    if timeout is None:
        return await supervised
    limit = asyncio.timeout(timeout)
    try:
        async with limit:
            return await supervised
    except TimeoutError:
        if not limit.expired():
            raise
    if scope:
        scope.check_finished()
    raise TimedOut(f"no result after {timeout:g} s")


@lru_cache(maxsize=1024)
def _manner(function: Callable[..., Any]) -> tuple[str | None, bool]:
    return context_parameter(function), inspect.iscoroutinefunction(function)


async def _body(
    run: ActiveRun, call: Callable[[], Any], is_async: bool, attempt: tuple[str, int] | None
) -> Any:
    over = True
    if attempt:
        _under_way.add(attempt)
    try:
        if is_async:
            return await call()
        return await offload.resolved(
            await (_write_in_thread(run, call, attempt) if attempt else offload.in_thread(call))
        )
    except (SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, SystemExit) or not (run.top.interrupted or (task and task.cancelling())):
            raise RuntimeError(f"the tool raised {error!r}") from error
        # A request that was cut off may still arrive, so the attempt is not known to be over.
        over = False
        raise
    finally:
        if attempt and over:
            _under_way.discard(attempt)


async def _write_in_thread(run: ActiveRun, call: Callable[[], Any], attempt: tuple[str, int]) -> Any:
    def late(thread: asyncio.Future[Any]) -> None:
        thread.exception()
        _under_way.discard(attempt)

    thread = offload.in_thread(call)
    try:
        await asyncio.wait([thread])
    except asyncio.CancelledError:
        if run.top.interrupted:
            await asyncio.wait([thread], timeout=GRACE)
        if not thread.done():
            thread.add_done_callback(late)
            raise
    return thread.result()
