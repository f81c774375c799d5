"""Server-sent events."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

from fastapi.sse import format_sse_event
from pydantic_core import to_json
from starlette.responses import StreamingResponse

from searoom.server.errors import problem

Frames = AsyncGenerator[bytes, None]
Check = Callable[[], Awaitable[None]]
PING = 15.0
RECHECK = 5.0
DOCUMENTED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


def frame(data: Any, event: str | None = None, number: int | None = None) -> bytes:
    text = to_json(data, inf_nan_mode="null").decode()
    return format_sse_event(data_str=text, event=event, id=None if number is None else str(number))


def stream(frames: Frames, check: Check | None = None) -> StreamingResponse:
    """`check` is called now and then, and ends the stream by raising."""
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(_kept_alive(frames, check), media_type="text/event-stream", headers=headers)


async def _kept_alive(frames: Frames, check: Check | None) -> Frames:
    """Proxies close a quiet connection, so fill silences. What is ready together goes out in one write."""
    queue: asyncio.Queue[bytes] = asyncio.Queue(256)

    async def read() -> None:
        async with aclosing(frames):
            async for each in frames:
                await queue.put(each)

    async def watch() -> None:
        while check:
            await asyncio.sleep(RECHECK)
            await check()

    async def end_after(work: Check) -> None:
        try:
            await work()
        except Exception as error:
            await queue.put(frame(problem(error), "error"))
        await queue.put(b"")

    tasks = [asyncio.ensure_future(end_after(work)) for work in ([read, watch] if check else [read])]
    try:
        while True:
            try:
                async with asyncio.timeout(PING):
                    ready = [await queue.get()]
            except TimeoutError:
                ready = [b": ping\n\n"]
            ready += [queue.get_nowait() for _ in range(queue.qsize())]
            yield b"".join(ready)
            if b"" in ready:
                return
    finally:
        for task in tasks:
            task.cancel()
