"""No test here can open a connection but to its own loopback server: the transports are fakes, or check."""

import asyncio
import gzip
import json
from ipaddress import ip_address

import httpx2
import pytest

from searoom import SearoomError
from searoom.harness import web, web_fetch, web_search
from searoom.testing import call
from tests.harness.support import agent_with, use

PUBLIC = "93.184.216.34"
ADDRESSES = {
    "docs.test": [PUBLIC],
    "other.test": [PUBLIC],
    "inner.test": ["10.0.0.7"],
    "both.test": [PUBLIC, "::1"],
}
PAGE = """<title>T</title><script>x()</script><nav>Menu</nav><h1>Café</h1><p>See <a href="/b">b</a>.</p>"""


def serve(request):
    if to := request.url.params.get("to"):
        return httpx2.Response(302, headers={"location": to})
    kind, body, more = {
        "/": ("text/html; charset=latin-1", PAGE.encode("latin-1"), {}),
        "/long": ("text/plain", b"a" * web.PAGE + b"end", {}),
        "/bomb": ("text/plain", gzip.compress(b"a" * 200_000), {"content-encoding": "gzip"}),
        "/image": ("image/png", b"\0", {}),
    }.get(request.url.path, ("", b"", {}))
    if request.url.path == "/loop":
        return httpx2.Response(302, headers={"location": "/loop"})
    return httpx2.Response(200 if kind else 404, headers={"content-type": kind, **more}, content=body)


def fetcher(allow, sent, **settings):
    transport = httpx2.MockTransport(lambda request: sent.append(request) or serve(request))
    return web_fetch(
        allow,
        resolver=lambda host: ADDRESSES.get(host, []),
        transport=transport,
        max_bytes=100_000,
        **settings,
    )


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *(
            "224.0.0.1",
            "255.255.255.255",
            "192.0.0.9",
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "fec0::1",
            "ff02::1",
        ),
        *("::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_private_addresses_are_known_in_every_form(address):
    assert not web.is_public(ip_address(address))


def test_public_addresses_are_known():
    assert all(web.is_public(ip_address(each)) for each in (PUBLIC, f"::ffff:{PUBLIC}", "2606:2800::1"))


async def test_a_page_comes_back_as_untrusted_text_from_the_address_that_was_checked():
    sent = []
    record = await use([fetcher(["docs.test"], sent)], call("web_fetch", url="https://DOCS.test/x?to=/"))
    assert record.result == "T\n\n# Café\n\nSee [b](https://docs.test/b)." and record.returned.untrusted
    assert {(r.url.host, r.headers["host"], r.extensions["sni_hostname"]) for r in sent} == {
        (PUBLIC, "docs.test", "docs.test")
    }


async def test_a_long_page_is_read_in_parts():
    tools = [fetcher(["*.test"], [])]
    assert f"start={web.PAGE}" in (await use(tools, call("web_fetch", url="http://docs.test/long"))).result
    assert (await use(tools, call("web_fetch", url="http://docs.test/long", start=web.PAGE))).result == "end"


@pytest.mark.parametrize(
    ("allow", "url", "error", "requests"),
    [
        ("docs.test", "http://other.test/", "not an allowed host", 0),
        ("docs.test", "http://docs.test.other.test/", "not an allowed host", 0),
        ("docs.test", "http://docs.test@other.test/", "not an http", 0),
        ("docs.test", "http://docs.test/?to=http://other.test/", "not an allowed host", 1),
        ("*", "http://inner.test/", "private address", 0),
        ("*", "http://both.test/", "private address", 0),
        ("*", "http://[::ffff:10.0.0.7]/", "private address", 0),
        ("*", "http://docs.test/?to=http://inner.test/", "private address", 1),
        ("*", "http://docs.test/?to=ftp://docs.test/", "not an http", 1),
        ("*", "http://absent.test/", "not found", 0),
        ("*", "http://docs.test/loop", "redirects more than", 6),
        ("*", "http://docs.test/bomb", "larger than", 1),
        ("*", "http://docs.test/image", "not text", 1),
        ("*", "http://docs.test/absent", "404", 1),
    ],
)
async def test_what_may_not_be_fetched_is_refused_before_it_is_asked_for(allow, url, error, requests):
    sent = []
    record = await use([fetcher([allow], sent)], call("web_fetch", url=url))
    assert error in record.result and len(sent) == requests


async def test_another_host_needs_approval_which_does_not_cover_its_redirects():
    urls = ["http://docs.test/", "http://other.test/", "http://other.test/?to=http://both.test/"]
    asked = []
    agent = agent_with([fetcher(["docs.test"], [], ask=True)], *(call("web_fetch", url=url) for url in urls))
    run = await agent.run("go", on_request=lambda request: asked.append(request.args["url"]) or True)
    assert asked == urls[1:] and [each.ok for each in run.calls] == [True, True, False]


async def test_a_private_network_can_be_allowed_and_is_reached_over_a_real_socket():
    async def answer(reader, writer):
        request = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n" + request)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]

        class OnlyOurs(httpx2.AsyncHTTPTransport):
            async def handle_async_request(self, request):
                assert (request.url.host, request.url.port) == ("127.0.0.1", port)
                return await super().handle_async_request(request)

        fetch = web_fetch(
            ["wiki.test"], private=["127.0.0.1/32"], resolver=lambda _: ["127.0.0.1"], transport=OnlyOurs()
        )
        assert (
            f"Host: wiki.test:{port}"
            in (await use([fetch], call("web_fetch", url=f"http://wiki.test:{port}"))).result
        )


@pytest.mark.parametrize("provider", ["brave", "tavily", "http://searx.test"])
async def test_each_search_provider_gives_untrusted_results_of_one_shape(provider, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "key-of-brave")
    monkeypatch.setenv("TAVILY_API_KEY", "key-of-tavily")

    def answer(request):
        query = request.url.params.get("q") or json.loads(request.content)["query"]
        assert provider.startswith("http") or f"key-of-{provider}" in str(list(request.headers.values()))
        found = {
            "results": [
                {"title": query, "url": "u", "description" if provider == "brave" else "content": "c"}
            ]
        }
        return httpx2.Response(200, json={"web": found} if provider == "brave" else found)

    record = await use(
        [web_search(provider, transport=httpx2.MockTransport(answer))], call("web_search", query="a&b=c")
    )
    assert record.result == [{"title": "a&b=c", "url": "u", "content": "c"}] and record.returned.untrusted


@pytest.mark.parametrize(("provider", "field"), [("brave", "count"), ("tavily", "max_results")])
@pytest.mark.parametrize("nothing", [{}, {"web": None}, {"results": None}])
async def test_a_provider_is_told_how_many_results_and_may_find_none(provider, field, nothing, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "key")

    def answer(request):
        assert int((request.url.params or json.loads(request.content))[field]) == 12
        return httpx2.Response(200, json=nothing)

    search = web_search(provider, limit=12, transport=httpx2.MockTransport(answer))
    assert (await use([search], call("web_search", query="a"))).result == []


async def test_a_searxng_server_with_json_off_says_how_to_turn_it_on():
    search = web_search("https://searx.test", transport=httpx2.MockTransport(lambda _: httpx2.Response(403)))
    assert "search.formats" in (await use([search], call("web_search", query="a"))).result


def test_bad_settings_are_named(monkeypatch):
    monkeypatch.delenv("BRAVE_API_KEY", raising=False)
    for build, error in [
        (web_fetch, "needs hosts"),
        (lambda: web_fetch(["https://docs.test"]), "no scheme"),
        (lambda: web_search("brave"), "BRAVE_API_KEY"),
        (lambda: web_search("other"), "Unknown search provider"),
    ]:
        with pytest.raises(SearoomError, match=error):
            build()
