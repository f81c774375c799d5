"""With hundreds of tools, the model gets the schemas of a few, and a tool that finds the others."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase

from searoom import Act, Context, Decision, ToolContext, tool
from searoom.core.checks import at_least, listed
from searoom.core.values import shorten
from searoom.middleware import Middleware, NextStep, RunHandle
from searoom.models import ToolSpec

UNSENT = "This did not run, as you had not seen its schema. Now you have: call it again."
FOUND = 5
LOOKBACK = 40
"""A tool stays on offer for this many messages after it was found or used."""


class ToolSearch(Middleware):
    """Offers the tools that fit the user's message, those lately found or used, and `find_tools`.

    This saves tokens and forbids nothing: that is for the policy.

    Args:
        limit: The most tools to offer. With no more than this, all are offered.
        always: Names or globs of tools that are always offered, and do not count.
    """

    def __init__(self, limit: int = 20, *, always: Sequence[str] = ()) -> None:
        at_least("limit", limit, FOUND, whole=True)
        self._limit, self._always = limit, listed(always)
        self._finder = tool(self._find, name="find_tools", effect="read", hidden=True)
        self.tools = [self._finder]

    async def _find(self, ctx: ToolContext, query: str) -> str:
        """You have many more tools than you see. Search them by keywords; those found become available."""
        found = self._ranked(ctx.handle, ctx.handle.context().tools, query)[:FOUND]
        lines = (f"{each.name}: {shorten(' '.join(each.description.split()), 150)}" for each in found)
        return "\n".join(lines) or "No tool matches. Try other words."

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        tools = context.tools
        optional = self._optional(run, tools) if len(tools) > self._limit else {}
        if len(optional) <= self._limit:
            return await proceed(context)
        recent: list[ToolSpec] = []
        for message in reversed(context.messages[-LOOKBACK:]):
            for call in message.calls:
                if call.tool == self._finder.name:
                    recent += self._ranked(run, tools, str(call.args.get("query", "")))[:FOUND]
                elif call.tool in optional:
                    recent.append(optional[call.tool])
        fitting = self._ranked(run, tools, context.message)[: self._limit // 2]
        chosen = set(list(dict.fromkeys([*recent[:FOUND], *fitting, *recent]))[: self._limit])
        # In the agent's own order, so that the same choice makes the same prompt, which providers cache.
        offered = [each for each in tools if each in chosen or each.name not in optional]
        decision = await proceed(replace(context, tools=(*offered, self._finder.spec)))
        unsent = optional.keys() - {each.name for each in chosen}
        if isinstance(decision, Act) and any(call.tool in unsent for call in decision.calls):
            # The planner took these for unknown tools. As they have now been used, they are on offer next.
            calls = [replace(c, error=UNSENT) if c.error and c.tool in unsent else c for c in decision.calls]
            return replace(decision, calls=calls)
        return decision

    def _optional(self, run: RunHandle, tools: tuple[ToolSpec, ...]) -> dict[str, ToolSpec]:
        if (key := (self, tools)) not in run.cache:
            kept = {each for each in tools for glob in self._always if fnmatchcase(each.name, glob)}
            # A hidden tool is here only because other middleware needs it on offer.
            kept |= {each for each in tools if (known := run.tool(each.name)) and known.hidden}
            run.cache[key] = {each.name: each for each in tools if each not in kept}
        optional: dict[str, ToolSpec] = run.cache[key]
        return optional

    def _ranked(self, run: RunHandle, tools: tuple[ToolSpec, ...], query: str) -> list[ToolSpec]:
        if (key := (self, tools, query)) not in run.cache:
            run.cache[key] = rank(list(self._optional(run, tools).values()), query)
        ranked: list[ToolSpec] = run.cache[key]
        return ranked


def rank(tools: Sequence[ToolSpec], query: str) -> list[ToolSpec]:
    """The tools that share a word's stem with the query, by BM25, where a name counts most."""
    words = list(dict.fromkeys(_words(query[:4000]).split()))
    if not words:
        return []
    rows = (
        (place, _words(each.name), each.description, _words(" ".join(each.parameters.get("properties", ()))))
        for place, each in enumerate(tools)
    )
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE tools USING fts5(name, about, args, tokenize='porter unicode61')")
        index.executemany("INSERT INTO tools (rowid, name, about, args) VALUES (?, ?, ?, ?)", rows)
        found = index.execute(
            "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 3, 1, 0.5), rowid",
            [" OR ".join(f'"{word}"' for word in words)],
        )
        return [tools[place] for (place,) in found]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))).lower()
