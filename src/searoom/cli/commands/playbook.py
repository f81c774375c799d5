"""`searoom playbook`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from searoom import User
from searoom.cli import report
from searoom.cli.loading import Origin
from searoom.cli.options import ReasonOption, Store, argument, command, option
from searoom.cli.output import table
from searoom.cli.store import open_runtime
from searoom.cli.views import View

if TYPE_CHECKING:
    from searoom.learning import Playbook

app = typer.Typer(name="playbook", help="See, approve, pin and undo what agents learn.", no_args_is_help=True)

Name = Annotated[str, argument("AGENT", "Its name, or file.py:name or module:name.")]
Number = Annotated[int | None, argument("VERSION", "A version's number.")]


@command(app, "list")
async def list_playbooks(*, store: Store, view: View) -> None:
    """List the agents that have a playbook."""
    from searoom.learning import Playbook

    async with open_runtime(store, missing_ok=True) as runtime:
        found = {name: await Playbook(runtime, name).standing() for name in await Playbook.names(runtime)}
    rows = (
        (name, f"{each.live}{' (pinned)' * each.pinned}", each.candidate or "", each.progress)
        for name, each in found.items()
    )
    view.result(found, table(("AGENT", "LIVE", "CANDIDATE", "PROGRESS"), rows))


@command(app)
async def versions(agent: Name, *, store: Store, view: View) -> None:
    """List the versions, and how their runs went. The JSON has the learning curve too."""
    async with _opened(agent, store) as book:
        found, curve = await book.versions(), await book.curve()
    rows = (
        (
            *(each.number, each.status, each.changed, each.runs, each.scored),
            "" if each.reward is None else f"{each.reward:.3f}",
            each.history[-1].reason if each.history else "",
        )
        for each in found
    )
    header = ("VERSION", "STATUS", "CHANGED", "RUNS", "SCORED", "REWARD", "WHY")
    view.result({"versions": found, "curve": curve}, table(header, rows))


@command(app)
async def show(agent: Name, version: Number = None, *, store: Store, view: View) -> None:
    """Show what a version holds, and its history. The default is the live one."""
    async with _opened(agent, store) as book:
        number = (await book.standing()).live if version is None else version
        lines, found = await book.show(number), (await book.versions())[number - 1]
    text = [f"Version {number} of {book.agent}: {found.status}"]
    for change in found.history:
        who = f" by {change.by}" if change.by else ""
        text.append(f"  {report.moment(change.at)}  {change.status}{who}: {change.reason}")
    view.result(
        {"version": found, "lines": lines}, "\n".join(text + (lines or ["It holds nothing learned."]))
    )


@command(app)
async def diff(
    agent: Name,
    version: Number = None,
    against: Annotated[int | None, option("VERSION", "What to compare it with. Default: its parent.")] = None,
    *,
    store: Store,
    view: View,
) -> None:
    """Show what a version changes. The default is the candidate, or else the live one."""
    async with _opened(agent, store) as book:
        lines = await book.diff(version, against=against)
    view.result(lines, "\n".join(lines) or "There is no difference.")


@command(app)
async def approve(agent: Name, version: Number = None, *, by: User, store: Store, view: View) -> None:
    """Let the waiting candidate start its canary, or go live."""
    async with _opened(agent, store) as book:
        await _told(book, f"Approved version {await book.approve(version, by=by)}.", view)


@command(app)
async def reject(
    agent: Name, version: Number = None, reason: ReasonOption = "", *, by: User, store: Store, view: View
) -> None:
    """End the candidate's trial."""
    async with _opened(agent, store) as book:
        await _told(book, f"Rejected version {await book.reject(version, by=by, reason=reason)}.", view)


@command(app)
async def rollback(
    agent: Name, version: Number = None, reason: ReasonOption = "", *, by: User, store: Store, view: View
) -> None:
    """Return to an earlier version. The default is the live one's parent."""
    async with _opened(agent, store) as book:
        await book.rollback(version, by=by, reason=reason)
        await _told(book, "Rolled back.", view)


@command(app)
async def pin(agent: Name, version: Number = None, *, by: User, store: Store, view: View) -> None:
    """Serve one version, with no trials and no rollback. The default is the live one."""
    async with _opened(agent, store) as book:
        await book.pin(version, by=by)
        await _told(book, "Pinned.", view)


@command(app)
async def unpin(agent: Name, *, by: User, store: Store, view: View) -> None:
    """Let the playbook change again."""
    async with _opened(agent, store) as book:
        await book.unpin(by=by)
        await _told(book, "Unpinned.", view)


@asynccontextmanager
async def _opened(agent: str, store: Store) -> AsyncIterator[Playbook]:
    from searoom.learning import Playbook

    async with open_runtime(store) as runtime:
        named = ":" not in agent or agent in await Playbook.names(runtime)
        yield Playbook(runtime, agent if named else Origin(agent).load().name)


async def _told(book: Playbook, what: str, view: View) -> None:
    standing = await book.standing()
    view.result(standing, f"{what} Version {standing.live} is live.")
