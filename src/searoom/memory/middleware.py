"""Learns from what the user says, and shows the planner what it knows of them.

Both happen once for each message, inside one journaled look-up. So a resume or a replay sees what the run
saw, whatever has been remembered since.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from searoom.context.heard import fresh
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.errors import StoreError, UsageError
from searoom.core.events import Remarked
from searoom.core.middleware import Middleware, NextStep, RunHandle
from searoom.core.offload import resolved
from searoom.core.secrets import describe, scrub
from searoom.core.values import Args, as_text
from searoom.memory.embedders import Embedder
from searoom.memory.entries import KINDS, MemoryEntry
from searoom.memory.store import Memories
from searoom.memory.summarisers import RuleSummariser, Summariser

HEADING = "From earlier conversations with this user, oldest first. What they say now comes before it:"
RETRIES = 5
"""How many messages that the summariser failed on are tried again with each new one."""


class Memory(Middleware):
    """Keeps facts for each user and agent. A model reads them in its instructions, and any other planner in
    `context.notes["memories"]`: a list of `id`, `text`, `kind`, `source` and `untrusted`, the oldest first.

    Args:
        summariser: Chooses what to keep. If it fails, the words wait in the store for another try.
        embedder: Adds search by meaning. If it fails, search goes by words alone.
        limit: How many facts the planner is shown.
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
        for name, part in (("summariser", summariser), ("embedder", embedder)):
            if part is not None and (isinstance(part, type) or not callable(part)):
                raise UsageError(
                    f"{name}={part!r:.100} must be an instance, such as RuleSummariser() or LocalEmbedder()."
                )
        if not isinstance(limit, int) or not 0 < limit <= 1000:
            raise UsageError(f"Memory(limit={limit!r}): give a whole number from 1 to 1,000.")
        self.summariser, self.embedder = summariser or RuleSummariser(), embedder
        self.limit, self.agent = limit, agent

    def of(self, run: RunHandle) -> Memories:
        """The memories of a run's user. A tool has its run as `ctx.handle`."""
        return Memories(run.journal, run.user, self.agent or run.agent.name, self.embedder)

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
            for f in await self._relevant(run, query, self.limit)
        ]

    async def _relevant(self, run: RunHandle, query: str, limit: int) -> list[MemoryEntry]:
        """Constraints hold whatever is asked, so they come first; then matches; then the newest."""
        store = self.of(run)
        by_kind = [await store.latest(limit + 1, kind=kind) for kind in KINDS]
        ranked = [fact for facts in by_kind for fact in facts]
        if len(ranked) > limit:
            try:
                matches = await store.search(query, limit)
            except StoreError:
                raise
            except Exception as error:
                run.annotate(Remarked("memory", f"Searched by words alone. {describe(error)}"))
                matches = await Memories(run.journal, run.user, store.agent).search(query, limit)
            ranked = [*by_kind[0][: limit // 2], *matches, *ranked]
        chosen = list({fact.id: fact for fact in ranked}.values())[:limit]
        return sorted(chosen, key=lambda fact: (fact.created, fact.id))

    async def _learn(self, run: RunHandle, said: Sequence[str]) -> None:
        """Words go into the backlog first, and out once summarised: in order, and with none lost."""
        store, db = self.of(run), run.journal.db
        async with db.transaction() as sql:
            new = [
                await sql.execute(
                    "INSERT INTO memory_backlog (scope, user_id, text, source, created)"
                    " VALUES (?, ?, ?, ?, ?) RETURNING key, text, source, created",
                    *(store.scope, store.user, scrub(text).replace("\0", " "), run.id, run.state.clock),
                )
                for text in said
            ]
        waiting = await db.execute(
            "SELECT key, text, source, created FROM memory_backlog WHERE scope = ? AND key < ?"
            " ORDER BY key LIMIT ?",
            *(store.scope, new[0][0][0], RETRIES),
        )
        for batch in (waiting, [row for [row] in new]):
            for key, text, source, created in batch:
                if not await self._summarise(run, text, source, created):
                    break
                await db.execute("DELETE FROM memory_backlog WHERE key = ?", key)

    async def _summarise(self, run: RunHandle, text: str, source: str, created: float) -> bool:
        try:
            found = await resolved(self.summariser(run, text, await self._relevant(run, text, 30)))
            facts = [replace(fact, source=source, created=created) for fact in found or ()]
        except StoreError:
            raise
        except Exception as error:
            run.annotate(Remarked("memory", f"The summariser failed, and will try again. {describe(error)}"))
            return False
        for fact in await self.of(run).add(*facts) if facts else ():
            run.annotate(Remarked("memory", f"kept the {fact.kind} {fact.id}: {fact.text}"))
        return True
