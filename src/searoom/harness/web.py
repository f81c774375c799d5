"""Fetching pages and searching. Whatever comes back is marked untrusted.

Invariant: a fetch connects only to an address that it has just checked. It connects to the number, so a
second look-up cannot give another answer, and it checks each redirect as it did the first request.
"""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from searoom import Tool, ToolError, UsageError, tool
from searoom.core import offload
from searoom.core.checks import listed
from searoom.core.secrets import describe, scrub
from searoom.core.values import Args, shorten

if TYPE_CHECKING:
    from httpx2 import URL, AsyncBaseTransport, Response

PAGE = 15_000
REDIRECTS = 5
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_V6 = ip_network("2000::/3")
_TEXT = re.compile(r"text/.*|application/(?:.*\+)?(?:json|xml|javascript|yaml|x-yaml|toml)|")
_HEADERS = {"User-Agent": "searoom", "Accept": "text/markdown, text/html, */*;q=0.5"}


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        carried = address.ipv4_mapped or address.sixtofour
        if address in _NAT64:
            carried = IPv4Address(int(address) & 0xFFFFFFFF)
        if carried:
            return is_public(carried)
        return address in _GLOBAL_V6 and address.is_global
    return address.is_global and not address.is_multicast and address not in ip_network("192.0.0.0/24")


def _look_up(host: str) -> list[str]:
    return [str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def web_fetch(
    hosts: Sequence[str] = (),
    *,
    ask: bool = False,
    private: Sequence[str] = (),
    max_bytes: int = 5_000_000,
    timeout: float = 30,
    resolver: Callable[[str], Any] = _look_up,
    transport: AsyncBaseTransport | None = None,
) -> Tool:
    """A tool that reads a page of the public web as text.

    Args:
        hosts: The allowed hosts, such as `docs.python.org`, `*.example.com`, or `*` for any.
        ask: Have a person approve a fetch from any other host, in place of refusing it.
        private: Networks that may be reached though they are not public, such as `10.1.0.0/16`.
        max_bytes: The largest page, once decompressed.
        timeout: The longest that a fetch may take, in seconds.
        resolver: A sync or async function from a host to its addresses.
        transport: An `httpx2` transport, such as one with your own certificates.
    """
    fetcher = _Fetcher(hosts, ask, private, max_bytes, resolver, transport)
    options: Any = {"confirm": fetcher.concern} if ask else {}
    return tool(fetcher.fetch, name="web_fetch", effect="read", untrusted=True, timeout=timeout, **options)


class _Fetcher:
    def __init__(
        self,
        hosts: Sequence[str],
        ask: bool,
        private: Sequence[str],
        max_bytes: int,
        resolver: Callable[[str], Any],
        transport: AsyncBaseTransport | None,
    ) -> None:
        self.hosts = [each.lower().rstrip(".") for each in listed(hosts)]
        if any("/" in each or each.count(":") == 1 for each in self.hosts) or not (self.hosts or ask):
            raise UsageError(
                'web_fetch needs hosts, with no scheme, port or path: hosts=["docs.python.org"].'
            )
        try:
            self.private = [ip_network(each) for each in listed(private)]
        except ValueError as error:
            raise UsageError(f'private= takes networks, such as "10.1.0.0/16": {error}.') from None
        self.ask, self.max_bytes, self.resolver, self.transport = ask, max_bytes, resolver, transport

    def _listed(self, url: URL) -> bool:
        names = (url.host.rstrip("."), _host(url))
        return any(fnmatchcase(name, pattern) for name in names for pattern in self.hosts)

    def concern(self, args: Args) -> str:
        try:
            url = _parsed(args["url"])
        except ToolError:
            return ""  # The call will fail in the same way.
        return "" if self._listed(url) else f"{_host(url)} is not among the allowed hosts."

    async def fetch(self, url: str, start: Annotated[int, Field(ge=0)] = 0) -> str:
        """Read a web page as text, from character `start`."""
        import httpx2

        target = _parsed(url)
        approved = _host(target) if self.ask else None
        for _ in range(REDIRECTS + 1):
            if not self._listed(target) and _host(target) != approved:
                way_out = f"Fetch {target} itself." if self.ask else f"Allowed: {', '.join(self.hosts)}."
                raise ToolError(f"{_host(target)} is not an allowed host. {way_out}")
            try:
                response, body = await self._get(target)
            except httpx2.TransportError as error:
                raise ConnectionError(f"{_host(target)} did not answer: {describe(error)}") from error
            if not response.has_redirect_location:
                text = await offload.call(_as_text, target, response, body)
                rest = f"\n[{len(text):,} characters in all. Read on with start={start + PAGE}.]"
                return text[start : start + PAGE] + rest * (len(text) > start + PAGE) or "There is no text."
            target = _parsed(response.headers["location"], target)
        raise ToolError(f"{url} redirects more than {REDIRECTS} times.")

    async def _addresses(self, host: str) -> list[IPv4Address | IPv6Address]:
        try:
            addresses = [ip_address(host)]
        except ValueError:
            try:
                addresses = [ip_address(each) for each in await offload.call(self.resolver, host)]
            except (OSError, ValueError):
                addresses = []
        if not addresses:
            raise ToolError(f"The host {host} was not found.")
        for address in addresses:
            if not is_public(address) and not any(address in network for network in self.private):
                raise ToolError(f"{host} has a private address, so it is not fetched.")
        return list(dict.fromkeys(addresses))

    async def _get(self, url: URL) -> tuple[Response, bytes]:
        import httpx2

        *others, last = (await self._addresses(_host(url)))[:4]
        for address in others:
            try:
                return await self._get_from(url, str(address))
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await self._get_from(url, str(last))

    async def _get_from(self, url: URL, address: str) -> tuple[Response, bytes]:
        import httpx2

        # A transport of its own, so that no proxy from the environment resolves the name again.
        transport = self.transport or await offload.call(httpx2.AsyncHTTPTransport)
        async with (
            httpx2.AsyncClient(transport=transport, timeout=httpx2.Timeout(None, connect=8)) as client,
            client.stream(
                "GET",
                url.copy_with(host=address),
                headers={**_HEADERS, "Host": url.netloc.decode()},
                extensions={"sni_hostname": _host(url)},
            ) as response,
        ):
            if response.has_redirect_location:
                return response, b""
            if not response.is_success:
                raise ToolError(f"{url} answered {response.status_code} {response.reason_phrase}.")
            if not _TEXT.fullmatch(_mime(response)):
                raise ToolError(f"{url} is {_mime(response)}, not text.")
            body = bytearray()
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > self.max_bytes:
                    raise ToolError(f"{url} is larger than the limit of {self.max_bytes:,} bytes.")
            return response, bytes(body)


def _parsed(text: str, base: URL | None = None) -> URL:
    import httpx2

    try:
        url = base.join(text) if base else httpx2.URL(text.strip())
        usable = url.scheme in ("http", "https") and url.host and not url.userinfo
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise ToolError(f"{shorten(text, 200)!r} is not an http or https address, or has a password in it.")
    return url


def _host(url: URL) -> str:
    return url.raw_host.decode().rstrip(".")


def _mime(response: Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _as_text(url: URL, response: Response, body: bytes) -> str:
    from bs4 import BeautifulSoup, UnicodeDammit
    from markdownify import MarkdownConverter

    is_html = "html" in _mime(response) or (not _mime(response) and b"<html" in body[:1000].lower())
    stated = [response.charset_encoding] if response.charset_encoding else []
    text = UnicodeDammit(body, stated, is_html=is_html).unicode_markup or ""
    if "\0" in text:
        raise ToolError(f"{url} is binary, not text.")
    if not is_html:
        return text
    page = BeautifulSoup(text, "html.parser")
    for unseen in page.select("script, style, noscript, template, svg, iframe, nav, [hidden]"):
        unseen.extract()
    for link in page.select("a[href]"):
        try:
            link["href"] = str(_parsed(str(link["href"]), url))
        except ToolError:
            del link["href"]
    converter = MarkdownConverter(heading_style="ATX", strip=["img"], escape_underscores=False)
    try:
        text = converter.convert_soup(page)
    except RecursionError:
        text = page.get_text("\n")
    return re.sub(r"\n\s*\n", "\n\n", text).strip()


def web_search(
    provider: str | Callable[[str], Any], *, limit: int = 8, transport: AsyncBaseTransport | None = None
) -> Tool:
    """A tool that searches the web through a provider.

    Args:
        provider: `"brave"` or `"tavily"`, with `BRAVE_API_KEY` or `TAVILY_API_KEY` set; a SearXNG server's
            URL; or a sync or async function from a query to mappings with `title`, `url` and `content`.
        limit: The most results for a query.
        transport: An `httpx2` transport for the built-in providers.
    """
    find = _provider(provider, limit, transport) if isinstance(provider, str) else provider

    async def search(query: str) -> list[Args]:
        """Search the web."""
        found = list(await offload.call(find, query))[:limit]
        return [
            {
                "title": shorten(str(each.get("title", "")), 200),
                "url": each.get("url", ""),
                "content": shorten(str(each.get("content") or each.get("description") or ""), 600),
            }
            for each in found
        ]

    return tool(search, name="web_search", effect="read", untrusted=True, timeout=30)


def _provider(name: str, limit: int, transport: AsyncBaseTransport | None) -> Callable[[str], Any]:
    key = ""
    if name in ("brave", "tavily"):
        if not (key := os.environ.get(variable := f"{name.upper()}_API_KEY", "").strip()):
            raise UsageError(f"Searching with {name} needs a key. Set {variable}.")
    elif not name.startswith(("http://", "https://")):
        raise UsageError(f'Unknown search provider "{name}". Use "brave", "tavily" or a SearXNG URL.')

    async def find(query: str) -> Any:
        import httpx2

        count, accept = min(limit, 20), {"Accept": "application/json"}  # Neither service gives more.
        async with httpx2.AsyncClient(transport=transport, timeout=25, headers=accept) as client:
            if name == "brave":
                url, headers = "https://api.search.brave.com/res/v1/web/search", {"X-Subscription-Token": key}
                asked = {"q": query, "count": str(count), "text_decorations": "false"}
                response = await client.get(url, params=asked, headers=headers)
            elif name == "tavily":
                url, headers = "https://api.tavily.com/search", {"Authorization": f"Bearer {key}"}
                response = await client.post(
                    url, json={"query": query, "max_results": count}, headers=headers
                )
            else:
                url = name.rstrip("/").removesuffix("/search") + "/search"
                response = await client.get(url, params={"q": query, "format": "json"})
                if response.status_code == 403:
                    raise ToolError("SearXNG answered 403. Add json to search.formats in its settings.yml.")
        if not response.is_success or "json" not in _mime(response):
            said = shorten(scrub(response.text, key), 200)
            raise ToolError(f"The search provider answered {response.status_code}, with no results: {said}")
        answer = response.json()
        return (answer.get("web") or answer).get("results") or []

    return find
