"""`searoom serve`, and what `searoom demo --serve` opens."""

from __future__ import annotations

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
    warn,
)
from searoom.cli.loading import Origin
from searoom.cli.running import ready
from searoom.core.errors import require
from searoom.core.people import OPERATOR

if TYPE_CHECKING:
    from searoom.server import Server

app = typer.Typer()


@app.command()
@asynchronous
async def serve(
    agents: Annotated[
        list[str], typer.Argument(metavar="AGENT...", help="file.py:name, module:name, or a demo's name.")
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
    user: UserOption = None,
    role: RoleOption = None,
    model: ModelOption = None,
    store: StoreOption = None,
) -> None:
    """Serve agents: an API, a console, the OpenAI chat protocol and MCP."""
    module = require("searoom.server.app", "serve")
    loaded = [ready(Origin(agent, model)) for agent in agents]
    async with open_runtime(store, create=True) as runtime:
        server = module.Server(
            loaded,
            runtime.journal,
            hosts=[host, *(allow_host or ())],
            rate=rate,
            max_body=max_body,
            grace=grace,
        )
        await listen(server, host, port, person(user, [OPERATOR, *(role or ())]) if link else None)


async def listen(server: Server, host: str, port: int, user: User | None, *, browse: bool = False) -> None:
    async with require("searoom.server.listener", "serve").listening(server, host, port) as listener:
        say(f"Serving {', '.join(server.agents)} at {listener.url}")
        if user:
            address = await server.tokens.link(user, listener.url)
            say(f"Sign in as {user.id} (one use, within an hour): {address}")
        say("For programs, make a token with `searoom tokens create USER`. Ctrl-C stops the server.")
        await listener.stopped
    warn("Stopped.")
