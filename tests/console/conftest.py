import importlib.util
import shutil
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio

from searoom.server import Server, keeper
from searoom.server.listener import listening
from tests.support import needs

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 60_000


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    needs(program and importlib.util.find_spec("playwright"), "needs playwright, and chromium on PATH")
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=PATIENCE)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        await browser.close()


class Site:
    """A server on a loopback port, and the browser's complaints about its pages."""

    def __init__(self, browser, stack):
        self.browser, self.stack, self.errors = browser, stack, []
        self.spare = [context.pages[0] for context in browser.contexts]

    async def serve(self, *agents, prepare=lambda server: server, **options):
        self.server = Server(agents, "memory://", grace=0, **options)
        self.rt = self.server.runtime
        self.url = (await self.stack.enter_async_context(listening(prepare(self.server)))).url

    async def open(self, user, path="runs", width=1280):
        """A browser of this user's own, signed in by link. With no user, it is not signed in."""
        # Opening a window takes longer than most tests, so they are handed on.
        page = self.spare.pop() if self.spare else await self.browser.new_page(reduced_motion="reduce")
        page.set_default_timeout(PATIENCE)
        await page.context.clear_cookies()
        await page.set_viewport_size({"width": width, "height": 720})
        self.stack.push_async_callback(page.goto, "about:blank")
        for event, listener in {
            "console": lambda said: said.type in ("error", "warning") and self.errors.append(said.text),
            "pageerror": lambda error: self.errors.append(error.stack),
            "request": lambda sent: sent.url.startswith(self.url) or self.errors.append(sent.url),
        }.items():
            page.on(event, listener)
            self.stack.callback(page.remove_listener, event, listener)
        if user:
            await page.goto(await self.server.tokens.link(user, self.url))
            await page.get_by_role("heading", name="Runs", exact=True).wait_for()
        await self.go(page, path)
        return page

    async def go(self, page, path):
        await page.goto(f"{self.url}/#/{path}")

    def expect_refusal(self, status):
        """The browser logs each refused request as an error."""
        assert any(f"status of {status}" in each for each in self.errors)
        self.errors[:] = [each for each in self.errors if f"status of {status}" not in each]


@pytest_asyncio.fixture(loop_scope="module")
async def site(browser, monkeypatch):
    monkeypatch.setattr(keeper, "ROUND", 0.05)
    async with AsyncExitStack() as stack:
        site = Site(browser, stack)
        yield site
        assert site.errors == []


@pytest.fixture
def expect(browser):
    from playwright.async_api import expect

    return expect
