"""`searoom tokens`: the credentials that the server accepts."""

from __future__ import annotations

import time
from typing import Annotated

import typer

from searoom.cli.common import (
    JsonOption,
    RoleOption,
    StoreOption,
    asynchronous,
    only,
    open_runtime,
    person,
    print_json,
    print_table,
    say,
    warn,
)
from searoom.server import Tokens

app = typer.Typer(name="tokens", help="Make, list and revoke the server's credentials.", no_args_is_help=True)
UserArgument = Annotated[str, typer.Argument(metavar="USER", help="Whom it stands for.")]


@app.command()
@asynchronous
async def create(
    user: UserArgument,
    role: RoleOption = None,
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    days: Annotated[float | None, typer.Option(help="How long it lasts. Default: until revoked.")] = None,
    store: StoreOption = None,
) -> None:
    """Print a new bearer token. It is not shown again."""
    async with open_runtime(store, create=True) as runtime:
        seconds = None if days is None else days * 86400
        say(await Tokens(runtime.journal).create(person(user, role), name=name, seconds=seconds))


@app.command()
@asynchronous
async def link(
    user: UserArgument,
    role: RoleOption = None,
    url: Annotated[str, typer.Option(help="Where the server is.")] = "http://127.0.0.1:8000",
    store: StoreOption = None,
) -> None:
    """Print a link that signs one browser in to the console, once, within an hour."""
    async with open_runtime(store, create=True) as runtime:
        say(await Tokens(runtime.journal).link(person(user, role), url))


@app.command("list")
@asynchronous
async def list_tokens(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List tokens, unused links and browser sessions."""
    async with open_runtime(store, missing_ok=True, quiet=as_json) as runtime:
        found = await Tokens(runtime.journal).all()
    if as_json:
        print_json(found)
        return
    print_table(
        ("ID", "KIND", "USER", "ROLES", "EXPIRES", "NAME"),
        [(t.id, t.kind, t.user.id, ",".join(t.user.roles), _day(t.expires), t.name) for t in found],
    )


def _day(at: float | None) -> str:
    return "never" if at is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


@app.command()
@asynchronous
async def revoke(
    token: Annotated[str, typer.Argument(metavar="TOKEN", help="Its id, the start of it, or the token.")],
    store: StoreOption = None,
) -> None:
    """End a credential at once, with the browser sessions that were opened with it."""
    prefix = token.strip().removeprefix("sk-searoom-")[:12]
    async with open_runtime(store) as runtime:
        tokens = Tokens(runtime.journal)
        ids = [each.id for each in await tokens.all() if prefix and each.id.startswith(prefix)]
        await tokens.revoke(found := only(ids, "token", prefix, "`searoom tokens list` lists them."))
    warn(f"Revoked {found}.")
