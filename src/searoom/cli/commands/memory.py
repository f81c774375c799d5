"""`searoom memory`: what agents remember about users."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from searoom import NotFound, Runtime, UsageError
from searoom.cli import report
from searoom.cli.options import Store, argument, command, option, person, switch
from searoom.cli.output import table
from searoom.cli.store import open_runtime
from searoom.cli.views import View

if TYPE_CHECKING:
    from searoom.memory import Embedder, Memories, MemoryEntry

app = typer.Typer(name="memory", help="See and delete what agents remember.", no_args_is_help=True)

Whose = Annotated[str | None, option("ID", "Whose memories. Default: local.")]
OfAgent = Annotated[str | None, option("NAME", "Only this agent's.")]
Limit = Annotated[int, option("N", "How many to show.", min=1, max=1000)]
EmbedderOption = Annotated[str | None, option("MODEL", "local, local:REPOSITORY_OR_FOLDER or openai:NAME.")]


@command(app, "list")
async def list_memories(
    user: Whose = None,
    agent: OfAgent = None,
    superseded: Annotated[bool, switch("--superseded", "Also those that a later one replaced.")] = False,
    limit: Limit = 50,
    *,
    store: Store,
    view: View,
) -> None:
    """List a user's memories, the newest first."""
    async with open_runtime(store, missing_ok=True) as runtime:
        scopes = await _scopes(runtime, user, agent)
        lists = [await each.latest(limit=limit, superseded=superseded) for each in scopes]
    _show(sorted(chain(*lists), key=lambda entry: -entry.id)[:limit], view)


@command(app)
async def search(
    query: Annotated[str, argument("QUERY", "What to look for.")],
    user: Whose = None,
    agent: OfAgent = None,
    embedder: EmbedderOption = None,
    limit: Limit = 10,
    *,
    store: Store,
    view: View,
) -> None:
    """Search a user's memories by words, and with an embedder by meaning too."""
    async with open_runtime(store, missing_ok=True) as runtime:
        lists = [
            await each.search(query, limit=limit) for each in await _scopes(runtime, user, agent, embedder)
        ]
    _show([entry for entry in chain(*zip_longest(*lists)) if entry][:limit], view)


@command(app)
async def delete(
    key: Annotated[int, argument("ID", "As `memory list` shows it.", min=1, max=2**63 - 1)],
    user: Whose = None,
    *,
    store: Store,
    view: View,
) -> None:
    """Erase a memory and its earlier versions. The run that it came from stays."""
    from searoom.memory import Memories

    owner = person(user).id
    async with open_runtime(store) as runtime:
        rows = await runtime.journal.db.execute(
            "SELECT agent FROM memories WHERE key = ? AND user_id = ?", key, owner
        )
        if not rows:
            raise NotFound(f"{owner} has no memory {key}. `searoom memory list --user ID` shows a user's.")
        await Memories(runtime.journal, owner, rows[0][0]).delete(key)
    view.result({"memories": 1}, "Erased memories: 1.")


@command(app)
async def reindex(embedder: EmbedderOption = "local", *, store: Store, view: View) -> None:
    """Embed every memory that has no vector, or one from another model."""
    from searoom.memory import Memories

    model, count = _embedder(embedder), 0
    async with open_runtime(store) as runtime:
        for user, agent in await runtime.journal.db.execute("SELECT DISTINCT user_id, agent FROM memories"):
            count += await Memories(runtime.journal, user, agent, embedder=model).reindex()
    view.result({"memories": count}, f"Embedded memories: {count:,}.")


async def _scopes(
    runtime: Runtime, user: str | None, agent: str | None, embedder: str | None = None
) -> list[Memories]:
    from searoom.memory import Memories

    owner, model = person(user), _embedder(embedder)
    rows = await runtime.journal.db.execute("SELECT DISTINCT agent FROM memories WHERE user_id = ?", owner.id)
    return [
        Memories(runtime.journal, owner, name, embedder=model) for (name,) in rows if agent in (None, name)
    ]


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


def _show(entries: Sequence[MemoryEntry], view: View) -> None:
    rows = []
    for entry in entries:
        kind = entry.kind + " (untrusted)" * entry.untrusted
        kind += f" (now {entry.superseded_by})" if entry.superseded_by else ""
        rows.append((entry.id, report.moment(entry.created), entry.agent, entry.source, kind, entry.text))
    view.result(
        entries, table(("ID", "SAID", "AGENT", "RUN", "KIND", "TEXT"), rows) if rows else "No memories."
    )
