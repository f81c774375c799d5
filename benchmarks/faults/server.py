"""A model server on loopback that can fail in every way that real ones do, down to a TCP reset."""

from __future__ import annotations

import asyncio
import json
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from benchmarks.faults.protocols import PROTOCOLS, Body, Turn


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict[str, str]
    body: Body


@dataclass(frozen=True)
class Http:
    status: int
    body: Any
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Stream:
    events: Sequence[Body | str]


@dataclass(frozen=True)
class Broken:
    """A turn that stops just before its finish: with a clean `end`, a `reset`, a `hang`, or an error body."""

    turn: Turn
    how: str | Body = "end"


RESET = object()


def error(message: str, kind: str = "server_error") -> Body:
    return {"type": "error", "error": {"type": kind, "code": kind, "message": message}}


class Server:
    """`respond(request)` returns a `Turn`, a protocol's own body, `Http`, `Stream`, `Broken` or `RESET`."""

    def __init__(self, respond: Callable[[Request], Any]) -> None:
        self.respond = respond
        self.connections = 0
        self._open: dict[asyncio.StreamWriter, asyncio.Task[Any] | None] = {}

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for writer in self._open:
            writer.transport.abort()
        await asyncio.gather(*filter(None, self._open.values()))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        self._open[writer] = asyncio.current_task()
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while not writer.is_closing():
                    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                    headers = {
                        name.lower(): value for name, _, value in (line.partition(": ") for line in lines)
                    }
                    body = json.loads(await reader.readexactly(int(headers["content-length"])))
                    data, then = _written(
                        request := Request(first.split()[1], headers, body), self.respond(request)
                    )
                    writer.write(data)
                    await writer.drain()
                    if then == "reset":
                        linger = struct.pack("ii", 1, 0)
                        writer.get_extra_info("socket").setsockopt(
                            socket.SOL_SOCKET, socket.SO_LINGER, linger
                        )
                        writer.transport.abort()
        finally:
            writer.close()
            del self._open[writer]


def _written(request: Request, reply: Any) -> tuple[bytes, Any]:
    """The bytes to send, and what to do to the connection afterwards."""
    whole, events = PROTOCOLS[request.path.partition("?")[0].rpartition("/")[2]]
    streaming = request.body.get("stream")
    if reply is RESET:
        return b"", "reset"
    if isinstance(reply, Http):
        return _plain(reply), None
    if isinstance(reply, Stream):
        return _stream(reply.events), None
    if not isinstance(reply, Broken):
        body = whole(reply) if isinstance(reply, Turn) else reply
        return _stream(list(events(body))) if streaming else _plain(Http(200, body)), None
    body, how = whole(reply.turn), reply.how
    if streaming:
        start = list(events(body))[: {"chat.completion": -3, "response": -1}.get(body.get("object"), -2)]
        data = _stream([*start, how] if isinstance(how, dict) else start)
    else:
        data = _plain(Http(200, how if isinstance(how, dict) else json.dumps(body)[:-30]))
    return data[:-5] if how in ("reset", "hang") else data, how


def _plain(reply: Http) -> bytes:
    body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
    headers = {"content-type": "application/json", "content-length": len(body), **reply.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {reply.status} X\r\n{lines}\r\n".encode() + body


def _stream(events: Sequence[Body | str]) -> bytes:
    data = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    for event in events:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        piece = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
        data += b"%x\r\n%b\r\n" % (len(piece), piece)
    return data + b"0\r\n\r\n"
