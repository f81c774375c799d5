"""Commands that start an agent: `run` and `chat`."""

from __future__ import annotations

import mimetypes
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from searoom import Media, Runtime, User
from searoom.cli import report
from searoom.cli.common import (
    JsonOption,
    ModelOption,
    RoleOption,
    StoreOption,
    ThreadOption,
    UserOption,
    asynchronous,
    open_runtime,
    person,
)
from searoom.cli.loading import Origin, origin_of
from searoom.cli.running import converse, ready, run_once
from searoom.cli.views import choose_view
from searoom.core.errors import NotFound, UsageError
from searoom.core.store import anothers_thread

app = typer.Typer()
MAX_ATTACHMENT = 20_000_000
_AGENT = "file.py:name, module:name, or a demo's name."


@app.command()
@asynchronous
async def run(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=_AGENT)],
    message: Annotated[str, typer.Argument(metavar="MESSAGE", help="What to ask. - reads standard input.")],
    model: ModelOption = None,
    thread: ThreadOption = None,
    attach: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="An image or a document. Repeat it for more.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the writes, and make none.")] = False,
    run_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The run's id. Given again, nothing runs twice.")
    ] = None,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Run an agent on one message."""
    origin, media = Origin(agent, model), [_attachment(path) for path in attach or ()]
    ended = await run_once(
        ready(origin),
        sys.stdin.read().removeprefix("\ufeff").strip() if message == "-" else message,
        store,
        choose_view(as_json),
        user=person(user, role),
        run_id=run_id,
        thread=thread,
        media=media,
        dry_run=dry_run,
        labels=origin.labels,
    )
    return report.exit_status(ended)


def _attachment(path: Path) -> Media:
    try:
        if path.stat().st_size > MAX_ATTACHMENT:
            raise UsageError(f"{path} is over {MAX_ATTACHMENT // 10**6} MB. Attach a smaller file.")
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be attached: {error.strerror}. Check the path.") from error
    mime = mimetypes.guess_type(path.name)[0] or ""
    if mime.startswith(("image/", "audio/")) or mime == "application/pdf":
        return Media.of(content, mime, path.name)
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeError:
        text = content.decode("cp1252", "replace")
    if "\0" in text:
        raise UsageError(f"{path} is not an image, a PDF or text. Save it as one of those.")
    return Media.of(text.encode(), "text/plain", path.name)


@app.command()
@asynchronous
async def chat(
    agent: Annotated[
        str, typer.Argument(metavar="[AGENT]", help=f"{_AGENT} Default: an assistant for this folder.")
    ] = "",
    model: ModelOption = None,
    thread: ThreadOption = None,
    latest: Annotated[bool, typer.Option("--continue", "-c", help="Go on with your latest one.")] = False,
    policy: Annotated[str | None, typer.Option(metavar="FILE", help="For the assistant: its policy.")] = None,
    mcp: Annotated[
        str | None, typer.Option(metavar="FILE", help="For the assistant: an mcpServers file.")
    ] = None,
    skills: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="For the assistant: more skills.")
    ] = None,
    host: Annotated[
        list[str] | None,
        typer.Option("--host", metavar="HOST", help="For the assistant: fetch from it unasked."),
    ] = None,
    user: UserOption = None,
    role: RoleOption = None,
    store: StoreOption = None,
) -> None:
    """Talk with an agent. From a pipe, each line is a message."""
    given = {"policy": policy, "mcp": mcp, "skills": skills, "hosts": host}
    options = {name: value for name, value in given.items() if value}
    origin, who = Origin(agent, model, options), person(user, role)
    if thread or latest:
        async with open_runtime(store, missing_ok=not latest, quiet=True) as runtime:
            origin, thread = await _earlier(runtime, origin, who, thread)
    if options and origin.agent:
        raise UsageError(
            "--policy, --mcp, --skills and --host are for the built-in assistant. Leave out AGENT."
        )
    await converse(origin, who, thread, store)


async def _earlier(runtime: Runtime, asked: Origin, user: User, thread: str | None) -> tuple[Origin, str]:
    """The conversation to go on with, and the agent that it was held with."""
    for info in await runtime.runs(thread=thread, user=None if thread else user.id):
        if info.user != user.id:
            raise anothers_thread(info.thread)
        recorded = origin_of(await runtime.get(info.id))
        if recorded and "~" not in info.id and asked.agent in ("", recorded.agent):
            return replace(
                recorded, model=asked.model or recorded.model, options=recorded.options | asked.options
            ), info.thread
    if thread is None:
        raise NotFound("There is no earlier conversation to continue. Leave out --continue.")
    return asked, thread
