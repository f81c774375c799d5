"""`searoom playbook`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from searoom.cli import common
from searoom.cli.common import JsonOption, RoleOption, StoreOption, UserOption, asynchronous, person

if TYPE_CHECKING:
    from searoom.learning import Playbook

app = typer.Typer()
playbook = typer.Typer(
    name="playbook", help="See, approve, pin and undo what agents learn.", no_args_is_help=True
)
app.add_typer(playbook)

Name = Annotated[str, typer.Argument(metavar="AGENT", help="Its name, or file.py:name or module:name.")]
Number = Annotated[int | None, typer.Argument(metavar="[VERSION]")]
Reason = Annotated[str, typer.Option(help="Kept in the version's history.")]


@playbook.command("list")
@asynchronous
async def list_playbooks(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the agents that have a playbook."""
    from searoom.learning import Playbook

    async with common.open_runtime(store, missing_ok=True, quiet=as_json) as runtime:
        found = {name: await Playbook(runtime, name).standing() for name in await Playbook.names(runtime)}
    if as_json:
        common.print_json(found)
        return
    common.print_table(
        ("AGENT", "LIVE", "CANDIDATE", "PROGRESS"),
        [
            (name, f"{each.live}{' (pinned)' * each.pinned}", each.candidate or "", each.progress)
            for name, each in found.items()
        ],
    )


@playbook.command()
@asynchronous
async def versions(agent: Name, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the versions, and how their runs went. The JSON has the learning curve too."""
    async with _opened(agent, store) as book:
        found = await book.versions()
        if as_json:
            common.print_json({"versions": found, "curve": await book.curve()})
            return
    common.print_table(
        ("VERSION", "STATUS", "CHANGED", "RUNS", "SCORED", "REWARD", "WHY"),
        [
            (
                *(each.number, each.status, each.changed, each.runs, each.scored),
                "" if each.reward is None else f"{each.reward:.3f}",
                each.history[-1].reason if each.history else "",
            )
            for each in found
        ],
    )


@playbook.command()
@asynchronous
async def show(
    agent: Name, version: Number = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Show what a version holds, and its history. The default is the live one."""
    async with _opened(agent, store) as book:
        number = (await book.standing()).live if version is None else version
        lines, found = await book.show(number), (await book.versions())[number - 1]
    if as_json:
        common.print_json({"version": found, "lines": lines})
        return
    common.say(f"Version {number} of {book.agent}: {found.status}")
    for change in found.history:
        who = f" by {change.by}" if change.by else ""
        common.say(
            f"  {datetime.fromtimestamp(change.at):%Y-%m-%d %H:%M}  {change.status}{who}: {change.reason}"
        )
    common.say("\n".join(lines) or "It holds nothing learned.")


@playbook.command()
@asynchronous
async def diff(
    agent: Name,
    version: Number = None,
    against: Annotated[int | None, typer.Option(metavar="VERSION", help="Default: its parent.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a version changes. The default is the candidate, or else the live one."""
    async with _opened(agent, store) as book:
        lines = await book.diff(version, against)
    common.print_json(lines) if as_json else common.say("\n".join(lines) or "There is no difference.")


@playbook.command()
@asynchronous
async def approve(
    agent: Name,
    version: Number = None,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let the waiting candidate start its canary, or go live."""
    async with _opened(agent, store) as book:
        await _told(book, f"Approved version {await book.approve(version, by=person(user, role))}.", as_json)


@playbook.command()
@asynchronous
async def reject(
    agent: Name,
    version: Number = None,
    reason: Reason = "",
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """End the candidate's trial."""
    async with _opened(agent, store) as book:
        number = await book.reject(version, by=person(user, role), reason=reason)
        await _told(book, f"Rejected version {number}.", as_json)


@playbook.command()
@asynchronous
async def rollback(
    agent: Name,
    version: Number = None,
    reason: Reason = "",
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Return to an earlier version. The default is the live one's parent."""
    async with _opened(agent, store) as book:
        await book.rollback(version, by=person(user, role), reason=reason)
        await _told(book, "Rolled back.", as_json)


@playbook.command()
@asynchronous
async def pin(
    agent: Name,
    version: Number = None,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Serve one version, with no trials and no rollback. The default is the live one."""
    async with _opened(agent, store) as book:
        await book.pin(version, by=person(user, role))
        await _told(book, "Pinned.", as_json)


@playbook.command()
@asynchronous
async def unpin(
    agent: Name,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let the playbook change again."""
    async with _opened(agent, store) as book:
        await book.unpin(by=person(user, role))
        await _told(book, "Unpinned.", as_json)


@asynccontextmanager
async def _opened(agent: str, store: str | None) -> AsyncIterator[Playbook]:
    from searoom.cli.loading import load_agent
    from searoom.learning import Playbook

    async with common.open_runtime(store) as runtime:
        named = ":" not in agent or agent in await Playbook.names(runtime)
        yield Playbook(runtime, agent if named else load_agent(agent).name)


async def _told(book: Playbook, what: str, as_json: bool) -> None:
    standing = await book.standing()
    common.print_json(standing) if as_json else common.say(f"{what} Version {standing.live} is live.")
