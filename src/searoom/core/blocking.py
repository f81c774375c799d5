"""The one bridge from blocking code to the async core.

Coroutines run on a loop in a background thread. So this works where a loop is already running, as in a
notebook, and connections to providers last from one call to the next.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_starting = threading.Lock()


@cache
def _loop(pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="searoom-loop", daemon=True).start()
    return loop


def block(coroutine: Coroutine[Any, Any, T]) -> T:
    if threading.current_thread().name == "searoom-loop":
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, coroutine).result()
    with _starting:
        loop = _loop(os.getpid())
    unwound = threading.Event()

    async def watched() -> T:
        try:
            return await coroutine
        finally:
            unwound.set()

    future = asyncio.run_coroutine_threadsafe(watched(), loop)
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        unwound.wait(5)
        raise
