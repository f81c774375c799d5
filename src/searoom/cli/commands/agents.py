"""Commands that start an agent: `run` and `chat`."""

from __future__ import annotations

import mimetypes
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from searoom import Media, NotFound, Runtime, UsageError, User
from searoom.cli import report
from searoom.cli.loading import Origin, origin_of
from searoom.cli.options import (
    AgentArgument,
    ModelOption,
    Store,
    ThreadOption,
    argument,
    command,
    option,
    switch,
)
from searoom.cli.running import converse, ready, run_once
from searoom.cli.store import open_runtime, store_exists
from searoom.cli.views import View
from searoom.core.store import anothers_thread
from searoom.files.text import decode, within

app = typer.Typer()
MAX_MEDIA = 20_000_000


@command(app)
async def run(
    agent: AgentArgument,
    message: Annotated[str, argument("MESSAGE", "What to ask. - reads standard input.")],
    model: ModelOption = None,
    thread: ThreadOption = None,
    media: Annotated[list[Path] | None, option("FILE", "An image or a document. Repeat it for more.")] = None,
    dry_run: Annotated[bool, switch("--dry-run", "List the writes, and make none.")] = False,
    run_id: Annotated[str | None, option("ID", "The run's id. Given again, nothing runs twice.")] = None,
    *,
    by: User,
    store: Store,
    view: View,
) -> int:
    """Run an agent on one message."""
    origin, files = Origin(agent, model), [_media(path) for path in media or ()]
    if message == "-":
        with within("Standard input"):
            message = decode(sys.stdin.buffer.read()).strip()
    ended = await run_once(
        ready(origin),
        message,
        store,
        view,
        user=by,
        run_id=run_id,
        thread=thread,
        media=files,
        dry_run=dry_run,
        labels=origin.labels,
    )
    return report.exit_status(ended)


def _media(path: Path) -> Media:
    try:
        if path.stat().st_size > MAX_MEDIA:
            raise UsageError(f"{path} is over {MAX_MEDIA // 10**6} MB. Attach a smaller file.")
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be attached: {error.strerror}. Check the path.") from error
    mime = mimetypes.guess_type(path.name)[0] or ""
    if mime.startswith(("image/", "audio/")) or mime == "application/pdf":
        return Media.of(content, mime, path.name)
    try:
        return Media.of(decode(content).encode(), "text/plain", path.name)
    except UsageError:
        raise UsageError(f"{path} is not an image, a PDF or text. Save it as one of those.") from None


@command(app)
async def chat(
    agent: Annotated[str, argument("AGENT", "As for `run`. Default: an assistant for this folder.")] = "",
    model: ModelOption = None,
    thread: ThreadOption = None,
    latest: Annotated[bool, switch("--continue", "Go on with your latest conversation.", "-c")] = False,
    policy: Annotated[str | None, option("FILE", "For the assistant: its policy.")] = None,
    mcp: Annotated[str | None, option("FILE", "For the assistant: an mcpServers file.")] = None,
    skills: Annotated[list[str] | None, option("DIR", "For the assistant: more skills.")] = None,
    allow_host: Annotated[
        list[str] | None, option("NAME", "For the assistant: fetch from it unasked.")
    ] = None,
    *,
    by: User,
    store: Store,
) -> None:
    """Talk with an agent. From a pipe, each line is a message."""
    given = {"policy": policy, "mcp": mcp, "skills": skills, "hosts": allow_host}
    options = {name: value for name, value in given.items() if value}
    origin = Origin(agent, model, options)
    if latest or (thread and store_exists(store)):
        async with open_runtime(store) as runtime:
            origin, thread = await _earlier(runtime, origin, by, thread)
    if options and origin.agent:
        raise UsageError("--policy, --mcp, --skills and --allow-host are for the assistant. Leave out AGENT.")
    await converse(origin, by, thread, store)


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
