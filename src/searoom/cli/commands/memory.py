"""`searoom memory`, `forget` and `prune`."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from searoom.cli import common
from searoom.cli.common import JsonOption, StoreOption, asynchronous, open_runtime
from searoom.core.errors import NotFound, UsageError

if TYPE_CHECKING:
    from searoom import Runtime
    from searoom.memory import Embedder, Fact, Memories

app = typer.Typer()
memory = typer.Typer(name="memory", help="See and delete what agents remember.", no_args_is_help=True)
app.add_typer(memory)

Whose = Annotated[str | None, typer.Option("--user", metavar="ID", help="Whose memories. Default: local.")]
OfAgent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="Only this agent's.")]
Limit = Annotated[int, typer.Option(min=1, max=1000, help="How many to show.")]
EmbedderOption = Annotated[
    str | None,
    typer.Option("--embedder", metavar="MODEL", help="local, local:REPOSITORY_OR_FOLDER or openai:NAME."),
]
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_536_000}


@memory.command("list")
@asynchronous
async def list_memories(
    user: Whose = None,
    agent: OfAgent = None,
    superseded: Annotated[bool, typer.Option("--all", help="Superseded ones too.")] = False,
    limit: Limit = 50,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a user's memories, the newest first."""
    async with open_runtime(store, missing_ok=True, quiet=as_json) as runtime:
        lists = [
            await each.latest(limit, superseded=superseded) for each in await _scopes(runtime, user, agent)
        ]
    _show(sorted(chain(*lists), key=lambda fact: -fact.id)[:limit], as_json)


@memory.command()
@asynchronous
async def search(
    query: str,
    user: Whose = None,
    agent: OfAgent = None,
    embedder: EmbedderOption = None,
    limit: Limit = 10,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search a user's memories by words, and with an embedder by meaning too."""
    async with open_runtime(store, missing_ok=True, quiet=as_json) as runtime:
        lists = [await each.search(query, limit) for each in await _scopes(runtime, user, agent, embedder)]
    _show([fact for fact in chain(*zip_longest(*lists)) if fact][:limit], as_json)


@memory.command()
@asynchronous
async def delete(
    key: Annotated[int, typer.Argument(metavar="ID", min=1, max=2**63 - 1)],
    user: Whose = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a memory and its earlier versions. The run that it came from stays."""
    from searoom.memory import Memories

    owner = common.person(user).id
    async with open_runtime(store) as runtime:
        rows = await runtime.journal.db.execute(
            "SELECT agent FROM memories WHERE key = ? AND user_id = ?", key, owner
        )
        if not rows:
            raise NotFound(f"{owner} has no memory {key}. `searoom memory list --user ID` shows a user's.")
        await Memories(runtime.journal, owner, rows[0][0]).delete(key)
    _report("Erased", {"memories": 1}, as_json)


@memory.command()
@asynchronous
async def reindex(
    embedder: EmbedderOption = "local", store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Embed every memory that has no vector, or one from another model."""
    from searoom.memory import Memories

    model, count = _embedder(embedder), 0
    async with open_runtime(store) as runtime:
        for user, agent in await runtime.journal.db.execute("SELECT DISTINCT user_id, agent FROM memories"):
            count += await Memories(runtime.journal, user, agent, model).reindex()
    _report("Embedded", {"memories": count}, as_json)


@app.command()
@asynchronous
async def forget(
    user: Annotated[str, typer.Option("--user", metavar="ID", help="Whom to erase.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase a user's runs, stored results, redacted values and memories, for good."""
    from searoom.journal import erase

    async with open_runtime(store) as runtime:
        if sys.stdin.isatty() and not (yes or as_json):
            typer.confirm(f"Erase all that is stored of {common.printable(user)}?", abort=True)
        _report("Erased", await erase.forget(runtime.journal, user), as_json)


@app.command()
@asynchronous
async def prune(
    older_than: Annotated[str, typer.Option(metavar="PERIOD", help="Such as 90d, 12h or 1y.")],
    keep_memories: Annotated[bool, typer.Option("--keep-memories", help="Erase runs only.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase ended threads and memories that are older than a retention period."""
    from searoom.journal import erase

    # The unit is case-sensitive only for M, which people write for months.
    if not (found := re.fullmatch(r"\s*(\d{1,5}(?:\.\d+)?) ?([smhdwySHDWY])\s*", older_than)):
        raise UsageError(
            f'"{older_than}" is not a period. Write a number and s, m, h, d, w or y, such as 90d.'
        )
    period = timedelta(seconds=float(found[1]) * _UNITS[found[2].lower()])
    async with open_runtime(store) as runtime:
        counts = await erase.prune(runtime.journal, period, memories=not keep_memories, dry_run=dry_run)
    _report("Would erase" if dry_run else "Erased", counts, as_json)


async def _scopes(
    runtime: Runtime, user: str | None, agent: str | None, embedder: str | None = None
) -> list[Memories]:
    from searoom.memory import Memories

    owner, model = common.person(user), _embedder(embedder)
    rows = await runtime.journal.db.execute("SELECT DISTINCT agent FROM memories WHERE user_id = ?", owner.id)
    return [Memories(runtime.journal, owner, name, model) for (name,) in rows if agent in (None, name)]


def _embedder(given: str | None) -> Embedder | None:
    from searoom.memory import LocalEmbedder, ProviderEmbedder

    if given is None:
        return None
    kind, _, name = given.partition(":")
    if kind == "local":
        return LocalEmbedder(name) if name else LocalEmbedder()
    if kind == "openai" and name:
        return ProviderEmbedder(name)
    raise UsageError(f'Unknown embedder "{given}". Use local, local:REPOSITORY_OR_FOLDER or openai:NAME.')


def _show(facts: Sequence[Fact], as_json: bool) -> None:
    if as_json:
        return common.print_json(facts)
    if not facts:
        return common.say("No memories.")
    rows = []
    for fact in facts:
        marks = " (untrusted)" * fact.untrusted + (
            f" (now {fact.superseded_by})" if fact.superseded_by else ""
        )
        day = f"{datetime.fromtimestamp(fact.created):%Y-%m-%d}"
        rows.append((fact.id, day, fact.agent, fact.source, fact.kind + marks, fact.text))
    return common.print_table(("ID", "DATE", "AGENT", "RUN", "KIND", "TEXT"), rows)


def _report(verb: str, counts: dict[str, int], as_json: bool) -> None:
    if as_json:
        return common.print_json(counts)
    found = [f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items() if count]
    return common.say(f"{verb} {', '.join(found) or 'nothing'}.")
