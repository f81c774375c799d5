"""The tools: the only way from a run to the folder.

Each call reads the access file afresh, and opens only what the run's user may read. To that user, a closed
document and one that does not exist give the same result, to the byte.
"""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field

from searoom import ToolContext, ToolError, UsageError, User, tool

from .access import OWNER, Access
from .folder import scan
from .index import Index, Shelf
from .ranking import Hit, is_file_name, named, rank

MAX_QUESTION = 2000
MAX_PASSAGES = 150
MAX_LISTED = 100
CLOSED = "The folder or its access rules cannot be read, so every document is closed. Tell whoever keeps it."
Query = Annotated[str, Field(max_length=MAX_QUESTION)]


@dataclass
class Found:
    hits: list[Hit] = field(default_factory=list)
    documents: list[str] = field(default_factory=list)
    """Those that were named or listed."""
    more: int = 0
    """How many documents of a list, or passages of a document, were left out."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What could not be read, and why."""
    more_skipped: int = 0


class Library:
    def __init__(self, root: Path, state: Path) -> None:
        self.root, self.index = root, Index(root, state)
        Access(root, scan(root))  # Whoever builds the agent is told exactly what is wrong.

    @contextmanager
    def _shelf(self, user: User) -> Iterator[Shelf]:
        try:
            entries = scan(self.root)
            access = Access(self.root, entries)
        except (UsageError, OSError) as error:
            # The details can name closed files, so they go to the log and not to the run.
            logging.getLogger(__name__).error("%s", error)
            raise ToolError(CLOSED) from None
        if not access.file and user.id != OWNER:
            raise ToolError("This folder has no access.yaml, so it is closed to named users. Add one.")
        try:
            with self.index.shelf(access.open_to(user), {each.path for each in entries}) as shelf:
                yield shelf
        except (sqlite3.Error, OSError) as error:
            raise ToolError(
                f"The index {self.index.file} cannot be used: {error}. If it is damaged, delete it."
            ) from None

    @tool(effect="read", untrusted=True)
    def search(self, query: Query, ctx: ToolContext[None], hint: Query = "") -> Found:
        """Find the passages that best match a question.

        Args:
            hint: Words that help to choose between passages, and need not be in them.
        """
        with self._shelf(ctx.user) as shelf:
            return _found(shelf, rank(shelf, query, hint))

    @tool(effect="read", untrusted=True)
    def look_up(self, subject: Query, ctx: ToolContext[None], about: Query = "", hint: Query = "") -> Found:
        """Read the document that a subject names. If it names none, find passages on it.

        Args:
            about: Only what is said on this topic.
            hint: Words that help to choose between documents.
        """
        with self._shelf(ctx.user) as shelf:
            documents = {each.path: each for each in shelf.documents}
            titles = dict.fromkeys(shelf.skipped, "") | {path: each.title for path, each in documents.items()}
            paths = named(titles, subject, hint)
            if not paths and not is_file_name(subject):
                return _found(shelf, rank(shelf, f"{subject} {about}", hint))
            if len(paths) != 1 or not (document := documents.get(paths[0])):
                return _found(shelf, [], paths[:MAX_LISTED])
            if about:
                return _found(shelf, rank(shelf, about, within=document), paths)
            count = min(document.passages, MAX_PASSAGES)
            numbers = [place * document.passages // count for place in range(count)]
            hits = [Hit.of(document, shelf.passage(document, number), match=1) for number in numbers]
            return _found(shelf, hits, paths, document.passages - count)

    @tool(effect="read", untrusted=True)
    def list_documents(self, ctx: ToolContext[None]) -> Found:
        """List the documents that the user may read."""
        with self._shelf(ctx.user) as shelf:
            paths = [each.path for each in shelf.documents]
            return _found(shelf, [], paths[:MAX_LISTED], len(paths[MAX_LISTED:]))

    @tool(effect="read")
    def confirm_sources(self, versions: dict[str, str], ctx: ToolContext[None]) -> bool:
        """Say whether these documents are unchanged, and still open to the user."""
        with self._shelf(ctx.user) as shelf:
            return versions.items() <= {(each.path, each.digest[:16]) for each in shelf.documents}


def _found(shelf: Shelf, hits: list[Hit], documents: list[str] | None = None, more: int = 0) -> Found:
    skipped = sorted(shelf.skipped.items(), key=lambda each: each[0] not in (documents or ()))
    return Found(hits, documents or [], more, dict(skipped[:MAX_LISTED]), len(skipped[MAX_LISTED:]))
