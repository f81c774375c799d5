"""Server-sent events."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from fastapi.sse import format_sse_event
from pydantic_core import to_json
from starlette.responses import StreamingResponse

from searoom.server.errors import problem

Frames = AsyncGenerator[bytes, None]
PING = 15.0
DOCUMENTED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


def frame(data: Any, event: str | None = None, number: int | None = None) -> bytes:
    text = to_json(data, inf_nan_mode="null").decode()
    return format_sse_event(data_str=text, event=event, id=None if number is None else str(number))


def stream(frames: Frames, headers: dict[str, str] | None = None) -> StreamingResponse:
    headers = {"X-Accel-Buffering": "no", **(headers or {})}
    return StreamingResponse(_kept_alive(frames), media_type="text/event-stream", headers=headers)


async def _kept_alive(frames: Frames) -> Frames:
    """Proxies close a quiet connection, so fill silences. What is ready together goes out in one write."""
    queue: asyncio.Queue[bytes] = asyncio.Queue(256)

    async def read() -> None:
        try:
            async with aclosing(frames):
                async for each in frames:
                    await queue.put(each)
        except Exception as error:
            await queue.put(frame(problem(error), "error"))
        await queue.put(b"")

    reader = asyncio.ensure_future(read())
    try:
        while True:
            try:
                async with asyncio.timeout(PING):
                    ready = [await queue.get()]
            except TimeoutError:
                ready = [b": ping\n\n"]
            ready += [queue.get_nowait() for _ in range(queue.qsize())]
            yield b"".join(ready)
            if not ready[-1]:
                return
    finally:
        reader.cancel()
