"""The way into the store that `--store` names, and to a run in it from the start of its id."""

from __future__ import annotations

import os
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from searoom import Agent, NotFound, Run, Runtime, UsageError
from searoom.cli.output import warn

DEFAULT_STORE = ".searoom/journal.db"
_RANDOM_ID = re.compile(r"[0-9a-f]{12}|k\.[0-9a-f]{24,}")


def store_url(store: str | None) -> str:
    return store or os.environ.get("SEAROOM_STORE") or DEFAULT_STORE


def store_exists(store: str | None) -> bool:
    """A server's database is taken to exist."""
    url = store_url(store)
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
    **options: Any,
) -> AsyncIterator[Runtime]:
    """Only `create` makes a store. With `missing_ok`, for listings, one that is not there reads as empty."""
    url = store_url(store)
    if not create and not store_exists(url):
        message = f"There is no store at {url}. Name one with --store, or start a run with `searoom run`."
        if not missing_ok:
            raise NotFound(message)
        warn(message)
        url = "memory://"
    async with Runtime(url, agents, **options) as runtime:
        if create and url == DEFAULT_STORE and not (ignore := Path(url).with_name(".gitignore")).exists():
            ignore.write_text("*\n")  # Journals hold what users said, and must not be committed by accident.
        yield runtime


def abbreviates(prefix: str, run_id: str) -> bool:
    """Only a random id has a short form. Among chosen ones, `order-1` is not short for `order-17`."""
    return len(prefix) >= 4 and run_id.startswith(prefix) and bool(_RANDOM_ID.fullmatch(run_id))


async def find_run(runtime: Runtime, prefix: str) -> str:
    """The id of the one run that `prefix` names."""
    if prefix.isprintable() and await runtime.journal.info(prefix):
        return prefix
    ids = [info.id for info in await runtime.journal.runs() if abbreviates(prefix, info.id)]
    return only(ids, "run", prefix, "`searoom runs` lists them.")


@asynccontextmanager
async def open_run(store: str | None, prefix: str) -> AsyncIterator[tuple[Runtime, Run]]:
    async with open_runtime(store) as runtime:
        yield runtime, await runtime.get(await find_run(runtime, prefix))


def only(ids: Sequence[str], what: str, prefix: str, hint: str) -> str:
    if not ids:
        raise NotFound(f'There is no {what} "{prefix}" in this store. {hint}')
    if len(ids) > 1:
        listed = ", ".join(ids[:5]) + (", ..." if len(ids) > 5 else "")
        raise UsageError(f'"{prefix}" could be any of {len(ids)} {what}s: {listed}. Give more of the id.')
    return ids[0]
