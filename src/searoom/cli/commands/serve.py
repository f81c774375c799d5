"""`searoom serve`, and what `searoom demo --serve` opens."""

from __future__ import annotations

import asyncio
import gc
import os
import sys
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from searoom import User
from searoom.cli.common import (
    ModelOption,
    RoleOption,
    StoreOption,
    UserOption,
    asynchronous,
    open_runtime,
    person,
    say,
)
from searoom.cli.loading import load_served
from searoom.core.errors import require
from searoom.core.offload import in_thread
from searoom.core.people import OPERATOR

if TYPE_CHECKING:
    from searoom.server import Server
    from searoom.server.listener import Listener

app = typer.Typer()
_DISPLAYS = {"DISPLAY", "WAYLAND_DISPLAY"}


@app.command()
@asynchronous
async def serve(
    agents: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT...", help="file.py:name or module:name, of an agent or an objective; or a demo."
        ),
    ],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name to answer to. Repeat it for more.")
    ] = None,
    rate: Annotated[int, typer.Option(min=0, help="Requests a minute for each user. 0 is no limit.")] = 600,
    max_body: Annotated[int, typer.Option(min=1, metavar="BYTES", help="The largest request.")] = 10_000_000,
    grace: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long runs get to finish on SIGTERM.")
    ] = 25.0,
    link: Annotated[bool, typer.Option(help="Print a link that signs you in as an operator.")] = True,
    temporal: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Hand runs to workers, and drive none here.")
    ] = None,
    queue: Annotated[
        str, typer.Option(metavar="NAME", help="With --temporal: the workers' queue.")
    ] = "searoom",
    user: UserOption = None,
    role: RoleOption = None,
    model: ModelOption = None,
    store: StoreOption = None,
) -> None:
    """Serve agents: an API, a console, the OpenAI chat protocol and MCP."""
    module = require("searoom.server.app", "serve")
    loaded, objectives = load_served(agents, model)
    async with open_runtime(store, create=True) as runtime:
        server = module.Server(
            *(loaded, runtime.journal),
            objectives=objectives,
            hosts=[host, *(allow_host or ())],
            rate=rate,
            max_body=max_body,
            grace=grace,
            temporal=temporal,
            queue=queue,
        )
        guest = person(user, [OPERATOR, *(role or ())]) if link else None
        async with _announced(server, host, port, guest) as listener:
            await listener.stopped


async def serve_demos(store: str | None, model: str | None) -> None:
    """Open the console, and run the demos while it watches."""
    module = require("searoom.server.app", "serve")
    from searoom.server import tour

    agents, objectives = tour.build(model)
    async with open_runtime(store, create=True) as runtime:
        server = module.Server(agents, runtime.journal, objectives=objectives)
        server.standing_by = True
        async with _announced(server, "127.0.0.1", 0, tour.GUIDE) as listener:
            # With no display, Python would start a text browser in this terminal.
            if sys.stdout.isatty() and (sys.platform != "linux" or _DISPLAYS & os.environ.keys()):
                await in_thread(partial(webbrowser.open, await server.tokens.link(tour.GUIDE, listener.url)))
            say("The demos are running. The first time, their runs take about ten seconds to come in.")
            playing = asyncio.ensure_future(tour.play(server))
            listener.stopped.add_done_callback(lambda _: playing.cancel())
            await asyncio.wait([playing])
            if not playing.cancelled():
                playing.result()
            await listener.stopped


@asynccontextmanager
async def _announced(server: Server, host: str, port: int, user: User | None) -> AsyncIterator[Listener]:
    async with require("searoom.server.listener", "serve").listening(server, host, port) as listener:
        gc.freeze()  # Or loading a long run would have the collector go through every module again.
        say(f"Serving {', '.join({**server.agents, **server.pursued})} at {listener.url}")
        if user:
            address = await server.tokens.link(user, listener.url)
            say(f"Sign in as {user.id} (one use, within an hour): {address}")
        say("For programs, make a token with `searoom tokens create USER`. Ctrl-C stops the server.")
        yield listener
