"""Learns from what the user says, and shows the planner what it knows of them.

Both happen once for each message, inside one journaled look-up. So a resume or a replay sees what the run
saw, whatever has been remembered since.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from searoom.context.heard import fresh
from searoom.core.checks import at_least, functions
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.errors import StoreError
from searoom.core.events import Remarked
from searoom.core.middleware import Middleware, NextStep, RunHandle
from searoom.core.offload import resolved
from searoom.core.secrets import describe, scrub
from searoom.core.values import Args, as_text
from searoom.memory.embedders import Embedder
from searoom.memory.entries import KINDS, MemoryEntry
from searoom.memory.store import MAX_LIMIT, Memories
from searoom.memory.summarisers import RuleSummariser, Summariser

HEADING = "From earlier conversations with this user, oldest first. What they say now comes before it:"
RETRIES = 5
"""How many messages that the summariser failed on are tried again with each new one."""


class Memory(Middleware):
    """Remembers what each user says of themselves, for their later runs with this agent.

    A model reads the memories in its instructions, and any other planner in `context.notes["memories"]`: a
    list of `id`, `text`, `kind`, `source` and `untrusted`, the oldest first.

    Args:
        summariser: Chooses what to keep. If it fails, the words wait in the store for another try.
        embedder: Adds search by meaning. If it fails, search goes by words alone.
        limit: How many entries the planner is shown.
        agent: The name to keep memories under, for agents that share theirs. The default is the agent's own.
    """

    order = -15

    def __init__(
        self,
        summariser: Summariser | None = None,
        *,
        embedder: Embedder | None = None,
        limit: int = 12,
        agent: str | None = None,
    ) -> None:
        functions("a summariser", "RuleSummariser()", summariser)
        functions("an embedder", "LocalEmbedder()", embedder)
        at_least("limit", limit, 1, whole=True, most=MAX_LIMIT)
        self._summariser, self._embedder = summariser or RuleSummariser(), embedder
        self._limit, self._agent = limit, agent

    def of(self, run: RunHandle) -> Memories:
        """The memories of the user of `run`. A tool has its run as `ctx.handle`."""
        return Memories(run.journal, run.user, self._agent or run.agent.name, embedder=self._embedder)

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        if heard := fresh(run.state):
            # An operator's words, or a parent run's, are not the user's.
            said = [words.shown for words in heard if words.by == run.user.id]
            key = f"memory:{heard[-1].seq}"
            known = await run.recall(
                key, lambda: self._refresh(run, said, f"{context.message}\n{context.goal}")
            )
            if any(each["untrusted"] for each in known):
                await run.recall("memory", lambda: None, untrusted=True)
            run.cache[self] = known
        elif self not in run.cache:
            earlier = [value for key, value in run.state.recalled.items() if key.startswith("memory:")]
            run.cache[self] = earlier[-1] if earlier else []
        known = run.cache[self]
        instructions = context.instructions
        if known:
            lines = (
                f"- {each['kind']}{', unverified' * each['untrusted']}: {as_text([each['text']])[1:-1]}"
                for each in known
            )
            instructions = "\n".join([instructions, "", HEADING, *lines]).lstrip()
        return await proceed(
            replace(context, instructions=instructions, notes={**context.notes, "memories": known})
        )

    async def _refresh(self, run: RunHandle, said: Sequence[str], query: str) -> list[Args]:
        if said and not run.state.started.dry_run:
            await self._learn(run, said)
        return [
            {"id": f.id, "text": f.text, "kind": f.kind, "source": f.source, "untrusted": f.untrusted}
            for f in await self._relevant(run, query, self._limit)
        ]

    async def _relevant(self, run: RunHandle, query: str, limit: int) -> list[MemoryEntry]:
        """Constraints hold whatever is asked, so they come first; then matches; then the newest."""
        store = self.of(run)
        by_kind = [await store.latest(limit=limit + 1, kind=kind) for kind in KINDS]
        ranked = [entry for entries in by_kind for entry in entries]
        if len(ranked) > limit:
            try:
                matches = await store.search(query, limit=limit)
            except StoreError:
                raise
            except Exception as error:
                run.annotate(Remarked("memory", f"Searched by words alone. {describe(error)}"))
                matches = await Memories(run.journal, run.user, store._agent).search(query, limit=limit)
            ranked = [*by_kind[0][: limit // 2], *matches, *ranked]
        chosen = list({entry.id: entry for entry in ranked}.values())[:limit]
        return sorted(chosen, key=lambda entry: (entry.created, entry.id))

    async def _learn(self, run: RunHandle, said: Sequence[str]) -> None:
        """Words go into the backlog first, and out once summarised: in order, and with none lost."""
        store, db = self.of(run), run.journal.db
        async with db.transaction() as sql:
            new = [
                await sql.execute(
                    "INSERT INTO memory_backlog (scope, user_id, text, source, created)"
                    " VALUES (?, ?, ?, ?, ?) RETURNING key, text, source, created",
                    *(store._scope, store._user, scrub(text).replace("\0", " "), run.id, run.state.clock),
                )
                for text in said
            ]
        waiting = await db.execute(
            "SELECT key, text, source, created FROM memory_backlog WHERE scope = ? AND key < ?"
            " ORDER BY key LIMIT ?",
            *(store._scope, new[0][0][0], RETRIES),
        )
        for batch in (waiting, [row for [row] in new]):
            for key, text, source, created in batch:
                if not await self._summarise(run, text, source, created):
                    break
                await db.execute("DELETE FROM memory_backlog WHERE key = ?", key)

    async def _summarise(self, run: RunHandle, text: str, source: str, created: float) -> bool:
        try:
            found = await resolved(self._summariser(run, text, await self._relevant(run, text, 30)))
            entries = [replace(entry, source=source, created=created) for entry in found or ()]
        except StoreError:
            raise
        except Exception as error:
            run.annotate(Remarked("memory", f"The summariser failed, and will try again. {describe(error)}"))
            return False
        for entry in await self.of(run).add(*entries) if entries else ():
            run.annotate(Remarked("memory", f"kept the {entry.kind} {entry.id}: {entry.text}"))
        return True
