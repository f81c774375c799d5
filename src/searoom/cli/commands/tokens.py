"""`searoom tokens`: the credentials that the server accepts."""

from __future__ import annotations

from typing import Annotated

import typer

from searoom.cli import report
from searoom.cli.options import RoleOption, Store, argument, command, option, person
from searoom.cli.output import say, table, warn
from searoom.cli.store import only, open_runtime
from searoom.cli.views import View
from searoom.server import Tokens

app = typer.Typer(name="tokens", help="Make, list and revoke the server's credentials.", no_args_is_help=True)
UserArgument = Annotated[str, argument("USER", "Whom it stands for.")]


@command(app)
async def create(
    user: UserArgument,
    role: RoleOption = None,
    name: Annotated[str, option("TEXT", "What it is for.")] = "",
    lasts: Annotated[str | None, option("PERIOD", "Such as 90d. Default: until revoked.")] = None,
    *,
    store: Store,
) -> None:
    """Print a new bearer token. It is not shown again."""
    async with open_runtime(store, create=True) as runtime:
        say(await Tokens(runtime).create(person(user, role), name=name, lasts=lasts))


@command(app)
async def link(
    user: UserArgument,
    role: RoleOption = None,
    url: Annotated[str, option("ADDRESS", "Where the server is.")] = "http://127.0.0.1:8000",
    *,
    store: Store,
) -> None:
    """Print a link that signs one browser in to the console, once, within an hour."""
    async with open_runtime(store, create=True) as runtime:
        say(await Tokens(runtime).link(person(user, role), url))


@command(app, "list")
async def list_tokens(*, store: Store, view: View) -> None:
    """List tokens, unused links and browser sessions."""
    async with open_runtime(store, missing_ok=True) as runtime:
        found = await Tokens(runtime).all()
    rows = (
        (t.id, t.kind, t.user.id, ",".join(t.user.roles), report.moment(t.expires), t.name) for t in found
    )
    view.result(found, table(("ID", "KIND", "USER", "ROLES", "EXPIRES", "NAME"), rows))


@command(app)
async def revoke(
    token: Annotated[str, argument("TOKEN", "Its id, the start of it, or the token.")], *, store: Store
) -> None:
    """End a credential at once, with the browser sessions that were opened with it."""
    prefix = token.strip().removeprefix("sk-searoom-")[:12]
    async with open_runtime(store) as runtime:
        tokens = Tokens(runtime)
        ids = [each.id for each in await tokens.all() if prefix and each.id.startswith(prefix)]
        await tokens.revoke(found := only(ids, "token", prefix, "`searoom tokens list` lists them."))
    warn(f"Revoked {found}.")
