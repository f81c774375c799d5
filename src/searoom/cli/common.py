"""What commands share: options, exit statuses, safe printing, and the way into a store."""

from __future__ import annotations

import asyncio
import functools
import json
import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, ParamSpec

import typer

from searoom import Agent, Runtime, User
from searoom.core.errors import NotFound, UsageError
from searoom.core.people import LOCAL
from searoom.core.values import jsonable

P = ParamSpec("P")
DONE, FAILED, MISUSE, WAITING = 0, 1, 2, 3
DEFAULT_STORE = ".searoom/journal.db"

StoreOption = Annotated[
    str | None,
    typer.Option("--store", metavar="URL", help=f"Default: SEAROOM_STORE, then {DEFAULT_STORE}."),
]
ModelOption = Annotated[
    str | None, typer.Option("--model", "-m", metavar="MODEL", help="Such as anthropic:claude-sonnet-4-5.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and never prompt.")]
UserOption = Annotated[str | None, typer.Option("--user", metavar="ID", help="Who you are. Default: local.")]
RoleOption = Annotated[
    list[str] | None, typer.Option("--role", metavar="ROLE", help="A role that you have. Repeat it for more.")
]
AgentOption = Annotated[
    str | None,
    typer.Option("--agent", metavar="AGENT", help="file.py:name or module:name, for a run started in code."),
]
ThreadOption = Annotated[
    str | None, typer.Option("--thread", metavar="ID", help="Go on with this conversation, or start it.")
]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or the start of it.")]

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def asynchronous(command: Callable[P, Coroutine[Any, Any, int | None]]) -> Callable[P, None]:
    """Goes under `@app.command()`. What the command returns is the exit status."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        raise typer.Exit(asyncio.run(command(*args, **kwargs)) or DONE)

    return run


def person(user: str | None, roles: Sequence[str] | None = None) -> User:
    """Whoever can open the store is trusted to say who they are."""
    names = [name.strip() for role in roles or () for name in role.split(",") if name.strip()]
    return User(LOCAL.id if user is None else user, names)


def printable(text: str) -> str:
    """Control characters are spelled out, so that text cannot move the cursor or hide what is approved."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(jsonable(value)), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row, for people and for grep. A terminal cuts the last column short."""
    table = [[" ".join(printable(str(cell)).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    room = os.get_terminal_size().columns if sys.stdout.isatty() else 0
    for row in table:
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        limit = max(room, sum(widths[:-1]) + 2 * len(widths) + 10)
        print(line[: limit - 1] + "…" if room and len(line) > limit else line)


def store_url(store: str | None) -> str:
    return store or os.environ.get("SEAROOM_STORE") or DEFAULT_STORE


def store_exists(url: str) -> bool:
    """A server's database is taken to exist."""
    found = re.match(r"(\w+)(?:\+\w+)?://(.*)", url, re.DOTALL)
    if found and (found[1].lower() != "sqlite" or not re.match(r"/(?!:memory:$).", found[2])):
        return True
    return Path(found[2][1:] if found else url).expanduser().exists()


@asynccontextmanager
async def open_runtime(
    store: str | None,
    agents: Iterable[Agent[Any]] = (),
    *,
    create: bool = False,
    missing_ok: bool = False,
    quiet: bool = False,
) -> AsyncIterator[Runtime]:
    """Only `create` makes a store. With `missing_ok`, for listings, one that is not there reads as empty."""
    url = store_url(store)
    if not create and not store_exists(url):
        message = f"There is no store at {url}. Name one with --store, or start a run with `searoom run`."
        if not missing_ok:
            raise NotFound(message)
        if not quiet:
            warn(message)
        url = "memory://"
    async with Runtime(url, agents) as runtime:
        if create and url == DEFAULT_STORE and not (ignore := Path(url).with_name(".gitignore")).exists():
            ignore.write_text("*\n")  # Journals hold what users said, and must not be committed by accident.
        yield runtime


async def find_run(runtime: Runtime, prefix: str) -> str:
    """The id of the one run whose id starts with `prefix`."""
    if prefix.isprintable() and await runtime.journal.info(prefix):
        return prefix
    ids = [info.id for info in await runtime.journal.runs() if prefix and info.id.startswith(prefix)]
    # A run's children and undos have ids that start with its own.
    ids = [each for each in ids if "~" not in each[len(prefix) :]]
    return only(ids, "run", prefix, "`searoom runs` lists them.")


def only(ids: Sequence[str], what: str, prefix: str, hint: str) -> str:
    if not ids:
        raise NotFound(f'There is no {what} "{prefix}" in this store. {hint}')
    if len(ids) > 1:
        listed = ", ".join(ids[:5]) + (", ..." if len(ids) > 5 else "")
        raise UsageError(f'"{prefix}" could be any of {len(ids)} {what}s: {listed}. Give more of the id.')
    return ids[0]
