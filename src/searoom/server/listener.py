"""Puts a server on a socket, until a signal says to stop."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType

import uvicorn

from searoom import UsageError
from searoom.server.app import Server, service_of


class Listener(uvicorn.Server):
    def __init__(self, server: Server, host: str, port: int) -> None:
        config = uvicorn.Config(server.app, lifespan="off", log_config=None, access_log=False, ws="none")
        super().__init__(config)
        self.driver = service_of(server).driver
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.socket = socket.create_server((host, port), family=family, backlog=config.backlog)
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot listen on {host}, port {port} ({error}). Choose another.") from error
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{self.socket.getsockname()[1]}"
        self.stopped: asyncio.Task[None]

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this does not raise the signal again, so the store is closed properly."""
        self.force_exit, self.should_exit = self.should_exit, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.driver.drain()
        self.config.timeout_graceful_shutdown = max(1, round(self.driver.grace))
        closing = asyncio.ensure_future(super().shutdown(sockets))
        while not self.force_exit and (not closing.done() or self.driver.busy):
            await asyncio.sleep(0.02)
        closing.cancel()
        self.driver.deadline = 0


@asynccontextmanager
async def listening(server: Server, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[Listener]:
    """Open the server and serve it. Awaiting `stopped` waits for SIGTERM or Ctrl-C."""
    listener = Listener(server, host, port)
    with listener.socket:
        async with server:
            listener.stopped = asyncio.ensure_future(listener.serve([listener.socket]))
            try:
                while not listener.started and not listener.stopped.done():
                    await asyncio.sleep(0.005)
                yield listener
            finally:
                listener.should_exit = True
                await listener.stopped
