"""Commands that stay up: `serve`, `worker`, and what `demo --serve` opens."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys
import webbrowser
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from searoom import UsageError, User
from searoom.cli.loading import load_served
from searoom.cli.options import ModelOption, Store, argument, command, option, switch
from searoom.cli.output import say, warn
from searoom.cli.store import open_runtime
from searoom.core.errors import StoreUnavailable, require
from searoom.core.offload import in_thread
from searoom.core.people import OPERATOR
from searoom.policy import Webhook

if TYPE_CHECKING:
    from searoom.server import Server
    from searoom.server.listener import Listener

app = typer.Typer()
RETRY = 2.0
SECRET = "SEAROOM_WEBHOOK_SECRET"
_DISPLAYS = {"DISPLAY", "WAYLAND_DISPLAY"}

Served = Annotated[
    list[str], argument("AGENT...", "Agents and objectives: file.py:name, module:name or a demo.")
]
Grace = Annotated[float, option("SECONDS", "How long runs get to stop after SIGTERM.", min=0, max=86400)]
Queue = Annotated[str, option("NAME", "Begins every name in Temporal. Each store needs its own.")]
Notify = Annotated[str | None, option("URL", f"Post each new request there, signed with {SECRET}.")]


@command(app)
async def serve(
    agents: Served,
    host: Annotated[str, option("ADDRESS", "Where to listen.")] = "127.0.0.1",
    port: Annotated[int, option("N", "0 takes any free one.", min=0, max=65535)] = 8000,
    allow_host: Annotated[
        list[str] | None, option("NAME", "A name to answer to. Repeat it for more.")
    ] = None,
    rate: Annotated[int, option("N", "Requests a minute for each user. 0 is no limit.", min=0)] = 600,
    max_body: Annotated[int, option("BYTES", "The largest request.", min=1)] = 10_000_000,
    no_link: Annotated[bool, switch("--no-link", "Print no link that signs you in as an operator.")] = False,
    temporal: Annotated[str | None, option("HOST:PORT", "Hand runs to workers, and drive none here.")] = None,
    queue: Queue = "searoom",
    grace: Grace = 25,
    notify: Notify = None,
    model: ModelOption = None,
    *,
    by: User,
    store: Store,
) -> None:
    """Serve agents: an API, a console, the OpenAI chat protocol and MCP."""
    require("searoom.server.app", "serve")
    from searoom.server import Server

    if notify and temporal:
        raise UsageError("With --temporal, requests are made on the workers. Give --notify to those.")
    loaded, objectives = load_served(agents, model)
    webhook = _webhook(notify)
    guest = None if no_link else User(by.id, [OPERATOR, *by.roles])
    async with open_runtime(store, create=True) as runtime:
        server = Server(
            loaded,
            runtime.journal,
            objectives=objectives,
            hosts=[host, *(allow_host or ())],
            rate=rate,
            max_body=max_body,
            grace=grace,
            notify=webhook,
            temporal=temporal,
            queue=queue,
        )
        async with _announced(server, host, port, guest) as listener:
            await listener.stopped


async def serve_demos(store: Store, model: str | None) -> None:
    """Open the console, and run the demos while it watches."""
    require("searoom.server.app", "serve")
    from searoom.cli import tour

    async with open_runtime(store, create=True) as runtime:
        server = tour.server(runtime.journal, model)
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
    from searoom.server.app import service_of

    async with require("searoom.server.listener", "serve").listening(server, host, port) as listener:
        gc.freeze()  # Or loading a long run would have the collector go through every module again.
        service = service_of(server)
        say(f"Serving {', '.join(service.agents | service.pursued)} at {listener.url}")
        if user:
            address = await server.tokens.link(user, listener.url)
            say(f"Sign in as {user.id} (one use, within an hour): {address}")
        say("For programs, make a token with `searoom tokens create USER`. Ctrl-C stops the server.")
        yield listener


@command(app)
async def worker(
    agents: Served,
    temporal: Annotated[
        str | None, option("HOST:PORT", "Default: TEMPORAL_ADDRESS, then localhost:7233.")
    ] = None,
    queue: Queue = "searoom",
    concurrency: Annotated[int, option("N", "Runs of each agent at a time.", min=1)] = 100,
    grace: Grace = 25,
    notify: Notify = None,
    model: ModelOption = None,
    *,
    store: Store,
) -> None:
    """Drive these agents' runs, with any number of other workers on the same store."""
    from searoom.workers import Fleet
    from searoom.workers.queues import TemporalUnavailable, quieten

    loaded, pursued = load_served(agents, model)
    webhook = _webhook(notify)
    # An objective's copy of its agent also briefs the objective's runs, and leaves other runs as they are.
    briefed = {each.agent.name: each.agent for each in pursued}
    loaded = [each for each in loaded if each.name not in briefed] + list(briefed.values())
    quieten()
    stopping, trouble = _stop_on_signal(), ""
    while not stopping.is_set():
        async with AsyncExitStack() as stack:
            try:
                runtime = await stack.enter_async_context(
                    open_runtime(store, loaded, create=True, notify=webhook)
                )
                fleet = await Fleet.connect(runtime, temporal, queue=queue)
            except (StoreUnavailable, TemporalUnavailable) as error:
                if str(error) != trouble:
                    warn(f"Warning: {error} This worker waits.")
                trouble = str(error)
            else:
                async with fleet.working(*loaded, objectives=pursued, concurrency=concurrency, grace=grace):
                    names = [each.name for each in loaded] + [each.name for each in pursued]
                    warn(f"Working for {', '.join(names)}.")
                    await stopping.wait()
                    warn(f"Stopping. Runs under way have {grace:g} s, and then go to other workers.")
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), RETRY)


def _stop_on_signal() -> asyncio.Event:
    """A second signal ends the process at once, which is as safe as any crash."""
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stopping.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    return stopping


def _webhook(url: str | None) -> Webhook | None:
    """The secret is not an option, since other users of a machine can read a command line."""
    if url and not os.environ.get(SECRET):
        raise UsageError(f"--notify signs what it posts. Set {SECRET} to a secret that the receiver shares.")
    return Webhook(url, os.environ[SECRET]) if url else None
