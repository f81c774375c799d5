"""One connection to an MCP server, which reconnects and knows whether a call may have got through.

The SDK's client must be entered and left by one task. So a task of its own holds it, and any other task can
use it or ask for it to be closed.
"""

from __future__ import annotations

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import IO, TYPE_CHECKING, Any

from searoom import SearoomError
from searoom.core.secrets import describe, scrub
from searoom.core.values import Args

if TYPE_CHECKING:
    from searoom.harness.mcp import MCP

MAX_PAGES = 1000
_NOT_RUN = (-32601, -32602)
"""JSON-RPC's errors for an unknown method and for bad parameters."""


class Refused(SearoomError):
    """The call was not sent, or was turned away."""


class Lost(SearoomError):
    """The call may have been carried out."""


class Connection:
    def __init__(self, server: MCP) -> None:
        self.server = server
        self.changed = False
        """Whether the server's tools may differ from the last listing."""
        self._client: Any = None
        self._owner: asyncio.Task[None] | None = None
        self._stop = asyncio.Event()
        self._opening = asyncio.Lock()
        self._in_flight = 0
        self._suspect = False
        self._stderr: IO[bytes] | None = None
        self._last_words = self._status = ""

    async def list_tools(self) -> list[Any]:
        async def pages(client: Any) -> list[Any]:
            self.changed = False
            tools, cursor = [], None
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    return tools
            raise ValueError(f"its list of tools has over {MAX_PAGES} pages")

        listed: list[Any] = await self._request(pages, repeatable=True)
        return listed

    async def call(self, name: str, args: Args, *, repeatable: bool) -> Any:
        return await self._request(lambda client: client.call_tool(name, args), repeatable)

    async def _request(
        self, send: Callable[[Any], Awaitable[Any]], repeatable: bool, again: bool = True
    ) -> Any:
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        # A write goes only to a server just seen alive, so that one that died earlier leaves no doubt.
        client = await self._open(probe=self._suspect or not repeatable)
        self._in_flight += 1
        self._status = ""
        try:
            async with asyncio.timeout(self.server.timeout):
                return await send(client)
        except Exception as error:
            unsent = isinstance(error, SessionNotFoundError)
            gone = unsent or isinstance(error, ConnectionClosedError)
            self._suspect = gone or isinstance(error, TimeoutError)
            if not (again and gone and (repeatable or unsent)):
                refused = unsent or getattr(error, "code", 0) in _NOT_RUN
                raise (Refused if refused else Lost)(self._explain("failed", error)) from None
        finally:
            self._in_flight -= 1
        return await self._request(send, repeatable, again=False)

    async def _open(self, probe: bool) -> Any:
        async with self._opening:
            if self._client and probe and not await self._answers():
                await self.close()
            if self._client is None:
                await self.close()
                ready: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()
                self._stop = asyncio.Event()
                self._owner = asyncio.ensure_future(self._own(ready, self._stop))
                if error := await asyncio.shield(ready):
                    raise Refused(self._explain("did not start", error))
            self._suspect = False
            return self._client

    async def _answers(self) -> bool:
        """Asks for the tools, because newer versions of the protocol have no ping."""
        try:
            async with asyncio.timeout(self.server.timeout):
                await self._client.list_tools()
        except TimeoutError:
            return self._in_flight > 0  # It may only be busy, and a restart would cut those calls off.
        except Exception:
            return False
        return True

    async def close(self) -> None:
        self._client = None
        self._stop.set()
        if self._owner:
            await asyncio.wait([self._owner])

    async def _own(self, ready: asyncio.Future[Exception | None], stop: asyncio.Event) -> None:
        import anyio
        from mcp import Client

        async def stopper(scope: anyio.CancelScope) -> None:
            await stop.wait()
            scope.cancel()

        failure: Exception = TimeoutError()
        self._status = self._last_words = ""
        try:
            # The SDK shields its clean-up from anyio's cancellation, and not from asyncio's.
            with anyio.move_on_after(self.server.timeout) as scope:
                stopping = asyncio.ensure_future(stopper(scope))
                async with AsyncExitStack() as stack:
                    stack.callback(stopping.cancel)
                    client = Client(await self._transport(stack), message_handler=self._heard, cache=None)
                    await stack.enter_async_context(client)
                    changes = await self._subscribe(client, stack)
                    scope.deadline = float("inf")
                    self._client, self.changed = client, True
                    ready.set_result(None)
                    if changes:
                        with suppress(RuntimeError):  # The subscription was lost; lists also expire.
                            async for _ in changes:
                                self.changed = True
                    await stop.wait()
        except Exception as error:
            failure = error
        finally:
            self._client = None
            self._last_words = self._read_stderr()
            if self._stderr:
                self._stderr.close()
                self._stderr = None
            if not ready.done():
                ready.set_result(failure)

    async def _transport(self, stack: AsyncExitStack) -> Any:
        server = self.server
        if server.url:
            import httpx2
            from mcp.client.streamable_http import streamable_http_client

            http = httpx2.AsyncClient(
                headers=dict(server.headers), timeout=None, event_hooks={"response": [self._note_status]}
            )
            await stack.enter_async_context(http)
            return streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
        from mcp.client.stdio import StdioServerParameters, stdio_client

        errors: Any = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (it outlives the stack, for error messages)
        self._stderr = errors
        cwd = os.fspath(server.cwd) if server.cwd else None
        how = StdioServerParameters(
            command=server.command, args=list(server.args), env=dict(server.env), cwd=cwd
        )
        return stdio_client(how, errors)

    async def _subscribe(self, client: Any, stack: AsyncExitStack) -> Any:
        from mcp.shared.exceptions import MCPError

        # Older servers have no subscriptions, and send their notices unasked.
        with suppress(RuntimeError, MCPError):
            if (tools := client.server_capabilities.tools) and tools.list_changed:
                return await stack.enter_async_context(client.listen(tools_list_changed=True))
        return None

    async def _heard(self, message: Any) -> None:
        if getattr(message, "method", "") == "notifications/tools/list_changed":
            self.changed = True

    async def _note_status(self, response: Any) -> None:
        if response.request.method == "POST" and response.is_error:
            self._status = f"{response.status_code} {response.reason_phrase}"

    def _read_stderr(self) -> str:
        if self._stderr is None:
            return self._last_words
        self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - 8000, 0))
        return self._stderr.read().decode(errors="replace").strip()

    def _explain(self, what: str, error: BaseException) -> str:
        server = self.server
        cause = describe(error.__cause__ or error)
        if isinstance(error, TimeoutError):
            cause = f"no answer after {server.timeout:g} s"
        elif isinstance(error, FileNotFoundError):
            cause = f'there is no "{error.filename or server.command}"'
        elif self._status:
            cause = f"HTTP {self._status}" + (
                ". Check its headers" if self._status[:3] in ("401", "403") else ""
            )
        secrets = [part for each in (*server.env.values(), *server.headers.values()) for part in each.split()]
        stderr = scrub(self._read_stderr(), *secrets)[-1500:]
        text = scrub(f'The MCP server "{server.name}" {what}: {cause.rstrip(".")}.', *secrets)
        return f"{text} Its stderr ends:\n{stderr}" if stderr else text
