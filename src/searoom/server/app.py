"""Puts the server together, and runs it."""

from __future__ import annotations

import asyncio
import mimetypes
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles

from searoom import Request, Runtime, SearoomError
from searoom.core.agent import AgentSpec
from searoom.core.errors import UsageError
from searoom.core.store import Journal
from searoom.objectives import Objective, Objectives
from searoom.server.door import Auth, Door, check_limits
from searoom.server.driver import Driver
from searoom.server.errors import Problem, respond
from searoom.server.keeper import Chore, Keeper, repeat
from searoom.server.routes import chat, health, mcp, objectives, playbooks, requests, runs, session, threads
from searoom.server.tokens import Tokens

CONSOLE = Path(__file__).with_name("console")
ROUTERS = (session, runs, threads, requests, objectives, playbooks, chat, mcp, health)


class Server:
    """Serves agents. `app` is the ASGI application, and works inside `async with server`.

    Args:
        store: As for `Runtime`.
        objectives: Those that it pursues.
        auth: A sync or async function from Starlette's request to a `User`, or `None`. It replaces tokens.
        hosts: The names that it answers to besides `localhost` and bare addresses, such as `*.example.com`.
        rate: Requests a minute for each user, and how many each may have open. 0 is no limit.
        max_body: In bytes.
        grace: How many seconds runs get to finish when the server stops.
        notify: As for `Runtime`.
        temporal: host:port. With it, workers drive the runs and pursue the objectives.
        queue: The workers' queue.
    """

    def __init__(
        self,
        agents: Iterable[AgentSpec],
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
        check_limits(rate=rate, max_body=max_body, grace=grace)
        agents = [agents] if isinstance(agents, AgentSpec) else list(agents)
        # An objective's runs need its own copy of the agent, which does for other runs too.
        briefed = {each.agent.name: each.agent for each in objectives}
        known = [*(agent for agent in agents if getattr(agent, "name", "") not in briefed), *briefed.values()]
        self.runtime = Runtime(store, known, notify=notify)
        self.agents = {agent.name: agent for agent in agents}
        self.objectives = Objectives(self.runtime, objectives)
        self.driver, self.meter = Driver(self.runtime), health.Meter()
        self.pursued = {each.name: each for each in objectives}
        self._temporal, self._queue = temporal, queue
        self.door = Door(lambda: self.tokens, auth, hosts, rate, max_body)
        self.draining = False
        self.standing_by = False
        """While it is set, the server resumes nothing by itself and pursues no objective."""
        self.grace, self._deadline = grace, 0.0
        self._chores: list[asyncio.Task[None]] = []
        self._stack: AsyncExitStack | None = None
        self.app = self._application(max_body)

    @property
    def tokens(self) -> Tokens:
        if self._stack is None:
            raise SearoomError("The server is not open. Give your app FastAPI(lifespan=server.lifespan).")
        return Tokens(self.runtime.journal)

    @property
    def busy(self) -> bool:
        """Whether runs are under way that still have time to finish."""
        return bool(self.driver.tasks) and not (self.draining and time.monotonic() > self._deadline)

    def _application(self, max_body: int) -> FastAPI:
        app = FastAPI(
            title="Searoom",
            version=version("searoom"),
            lifespan=self.lifespan,
            max_body_size=max_body,
            docs_url=None,  # Those pages load their scripts from a CDN.
            redoc_url=None,
            responses={"4XX": {"model": Problem}},
            generate_unique_id_function=lambda route: route.name,
            exception_handlers=dict.fromkeys((SearoomError, HTTPException, RequestValidationError), respond),
        )
        app.state.server = self
        app.add_middleware(self.door.guard)
        app.add_middleware(self.meter.timing)
        for module in ROUTERS:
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

    async def __aenter__(self) -> Self:
        if self._stack:
            raise UsageError("This server is open already.")
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.runtime)
            if self._temporal:
                from searoom.workers import Fleet

                self.driver.fleet = await Fleet.connect(self.runtime, self._temporal, queue=self._queue)
            else:
                keeper = Keeper(self.driver, list(self.runtime.agents))
                chores: list[Chore] = [keeper.round, *(partial(self._pursue, name) for name in self.pursued)]
                self._chores = [
                    asyncio.ensure_future(repeat(each, lambda: self.standing_by)) for each in chores
                ]
            self._stack, self.draining = stack.pop_all(), False
        return self

    async def _pursue(self, name: str) -> None:
        await asyncio.shield(self.driver.spawn(self.objectives.tick(name)))

    async def __aexit__(self, *exception: object) -> None:
        self.drain()
        assert self._stack
        try:
            async with self._stack:
                await asyncio.gather(*self._chores, return_exceptions=True)
                await self.driver.drain(self._deadline)
        finally:
            self._stack = None

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        """For an application that mounts this one, since a mounted application's own is never run."""
        async with self:
            yield

    def drain(self, grace: float | None = None) -> None:
        """Take no new runs, and start the clock on those under way."""
        if not self.draining or grace is not None:
            self._deadline = time.monotonic() + (self.grace if grace is None else grace)
        self.draining = True
        for chore in self._chores:
            chore.cancel()
