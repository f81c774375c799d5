"""One pool of connections for each event loop, shared by all models and closed with the loop."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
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
            limits=httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )
        _pools[loop] = client, (closer := _close_with(loop, client))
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
def _certificates() -> SSLContext:
    return httpx2.create_ssl_context()
