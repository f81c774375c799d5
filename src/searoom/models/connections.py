"""One pool of connections for each event loop, shared by all models and closed with the loop."""

from __future__ import annotations

import asyncio
import atexit
import os
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from ssl import SSLContext

import httpx2

_pools: dict[asyncio.AbstractEventLoop, tuple[httpx2.AsyncClient, AsyncGenerator[None, None]]] = {}


async def pool() -> httpx2.AsyncClient:
    loop = asyncio.get_running_loop()
    if loop not in _pools:
        for ended in [each for each in list(_pools) if each.is_closed()]:
            _pools.pop(ended, None)
        # No redirects and no cookies: a key goes only to its own address, and accounts share nothing.
        client = httpx2.AsyncClient(
            verify=_certificates(),
            limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100, keepalive_expiry=30),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
        _pools[loop] = client, (closer := _close_with(loop, client))
        _close_at_exit(os.getpid())
        await anext(closer)
    return _pools[loop][0]


async def _close_with(
    loop: asyncio.AbstractEventLoop, client: httpx2.AsyncClient
) -> AsyncGenerator[None, None]:
    """A loop has no hook for its end, but `asyncio.run` finishes the generators that are left in it."""
    try:
        yield
    finally:
        _pools.pop(loop, None)
        if not loop.is_closed():
            await client.aclose()


@cache
def _close_at_exit(pid: int) -> None:
    """For the loop behind blocking calls, which runs in a thread until the process ends."""

    def close() -> None:
        for loop, (client, _) in list(_pools.items()):
            if loop.is_running() and os.getpid() == pid:
                with suppress(TimeoutError):
                    asyncio.run_coroutine_threadsafe(client.aclose(), loop).result(1)

    atexit.register(close)


@cache
def _certificates() -> SSLContext:
    return httpx2.create_ssl_context()
