"""Runs users' plain functions off the event loop.

asyncio's own pool has a handful of threads and joins them at exit, so a few slow tools would starve the
rest, and one that hangs would keep the process alive. These threads are daemons, and come on demand.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

MAX_IDLE = 32
_idle: dict[int, list[SimpleQueue[Callable[[], Callable[[], None]]]]] = {}
"""By process id, because threads do not survive a fork."""


def in_thread(function: Callable[[], Any]) -> asyncio.Future[Any]:
    loop = asyncio.get_running_loop()
    future, context = loop.create_future(), contextvars.copy_context()

    def finish(value: Any, error: BaseException | None) -> None:
        if not future.done():
            future.set_result(value) if error is None else future.set_exception(error)

    def job() -> Callable[[], None]:
        value, error = None, None
        try:
            value = context.run(function)
        except (SystemExit, StopIteration) as caught:  # A future cannot carry these.
            error = RuntimeError(repr(caught))
        except BaseException as caught:
            return _reporter(loop, finish, None, caught)
        return _reporter(loop, finish, value, error)

    idle = _idle.setdefault(os.getpid(), [])
    try:
        jobs = idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=(jobs, idle), name="searoom-tool", daemon=True).start()
    jobs.put(job)
    return future


def _reporter(loop: asyncio.AbstractEventLoop, finish: Callable[..., None], *args: Any) -> Callable[[], None]:
    def report() -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(finish, *args)

    return report


def _work(jobs: SimpleQueue[Any], idle: list[SimpleQueue[Any]]) -> None:
    stay = True
    while stay:
        report = jobs.get()()
        # Become free before reporting, so that the caller's next job finds this thread.
        if stay := len(idle) < MAX_IDLE:
            idle.append(jobs)
        report()
        del report


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a plain one in a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    return await resolved(await in_thread(lambda: function(*args, **kwargs)))


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
