"""Puts the server together, and runs it."""

from __future__ import annotations

import mimetypes
import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from searoom import Agent, Request, Runtime, SearoomError, UsageError
from searoom.core.checks import at_least
from searoom.core.store import Journal
from searoom.objectives import Objective, Objectives
from searoom.server.door import Auth, Door
from searoom.server.driver import Driver
from searoom.server.errors import Problem, respond
from searoom.server.keeper import Keeper
from searoom.server.routes import (
    agents,
    chat,
    console,
    health,
    mcp,
    objectives,
    playbooks,
    requests,
    runs,
    threads,
)
from searoom.server.service import Service
from searoom.server.tokens import Tokens

CONSOLE = Path(__file__).with_name("console")
PROMISED = (runs, threads, requests, objectives, playbooks, agents, chat, mcp, health)


class Server:
    """Serves agents over HTTP, while it is open: inside `async with server`, or through `lifespan`.

    Args:
        agents: Those that users may start.
        store: A URL or a path. The default is `SEAROOM_STORE`, or else memory.
        objectives: Those that it pursues.
        auth: A sync or async function from Starlette's request to a `User`, or `None`. It replaces tokens.
        hosts: The names that it answers to besides `localhost` and bare addresses, such as `*.example.com`.
        rate: Requests a minute for each user, and how many each may have open. 0 is no limit.
        max_body: The largest request, in bytes.
        grace: How many seconds runs get to finish when the server stops.
        notify: A sync or async function, called with each new `Request` of the runs that it drives.
        temporal: Temporal's host:port. With it, workers drive the runs and pursue the objectives.
        queue: The workers' queue.
    """

    def __init__(
        self,
        agents: Iterable[Agent[Any]],
        store: str | os.PathLike[str] | Journal | None = None,
        *,
        objectives: Sequence[Objective] = (),
        auth: Auth | None = None,
        hosts: Sequence[str] = (),
        rate: int = 600,
        max_body: int = 10_000_000,
        grace: float = 25.0,
        notify: Callable[[Request], Any] | None = None,
        temporal: str | None = None,
        queue: str = "searoom",
    ) -> None:
        at_least("rate", rate, 0)
        at_least("max_body", max_body, 0)
        at_least("grace", grace, 0, most=86400)
        agents = [agents] if isinstance(agents, Agent) else list(agents)
        # An objective's runs need its own copy of the agent, which does for other runs too.
        briefed = {each.agent.name: each.agent for each in objectives}
        known = [*(agent for agent in agents if getattr(agent, "name", "") not in briefed), *briefed.values()]
        self.runtime: Runtime = Runtime(store, known, notify=notify)
        """The runtime that holds its runs."""
        self.tokens: Tokens = Tokens(self.runtime)
        """The credentials that it accepts."""
        self.objectives: Objectives = Objectives(self.runtime, objectives)
        """The objectives in its store."""
        driver, pursued = Driver(self.runtime, grace), {each.name: each for each in objectives}
        self._service = Service(
            self.runtime,
            {agent.name: agent for agent in agents},
            pursued,
            self.objectives,
            Door(self.tokens, auth, hosts, rate, max_body),
            driver,
            Keeper(driver, self.objectives, list(pursued)),
            health.Meter(),
        )
        self._temporal, self._queue, self._stack = temporal, queue, AsyncExitStack()
        self.app: FastAPI = _application(self._service, self.lifespan)
        """The ASGI application, to serve or to mount."""

    async def __aenter__(self) -> Self:
        door, driver = self._service.door, self._service.driver
        if door.is_open:
            raise UsageError("This server is open already.")
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.runtime)
            stack.callback(setattr, door, "is_open", False)
            stack.push_async_callback(driver.close)
            driver.deadline = None
            if self._temporal:
                from searoom.workers import Fleet

                driver.fleet = await Fleet.connect(self.runtime, self._temporal, queue=self._queue)
            else:
                await stack.enter_async_context(self._service.keeper.at_work())
            self._stack, door.is_open = stack.pop_all(), True
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.drain()
        await self._stack.aclose()

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """Keep the server open while an application that mounts it runs: `FastAPI(lifespan=server.lifespan)`.

        Args:
            app: That application, which its framework passes in.
        """
        async with self:
            yield

    def drain(self) -> None:
        """Take no new runs, and give those under way `grace` seconds from now to finish."""
        self._service.driver.drain()


def service_of(server: Server) -> Service:
    return server._service


def _application(service: Service, lifespan: Any) -> FastAPI:
    app = FastAPI(
        title="Searoom",
        version=version("searoom"),
        description="Times are Unix seconds, and costs are US dollars.",
        lifespan=lifespan,
        max_body_size=service.door.max_body,
        docs_url=None,  # Those pages load their scripts from a CDN.
        redoc_url=None,
        responses={"4XX": {"model": Problem}},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((SearoomError, HTTPException, RequestValidationError), respond),
    )
    app.state.service = service
    app.add_middleware(service.door.guard)
    app.add_middleware(service.meter.timing)
    # First, since an id may hold a slash, and a bare /runs/ID would match these too.
    app.include_router(console.router, include_in_schema=False)
    for module in PROMISED:
        app.include_router(module.router)
    app.add_route("/", lambda _: FileResponse(CONSOLE / "index.html"), include_in_schema=False)
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which would not load.
    app.mount("/console", StaticFiles(directory=CONSOLE, check_dir=False))
    describe = app.openapi

    def with_security() -> dict[str, Any]:
        schema = describe()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema

    app.openapi = with_security  # type: ignore[method-assign]
    return app
