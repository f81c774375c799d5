"""Answers, summarises and compares from a folder of documents, with citations and access control."""

from __future__ import annotations

from pathlib import Path

from searoom import Agent, Budget, Policy
from searoom.models import Model

from .library import Library
from .planning import Librarian
from .writing import INSTRUCTIONS

__all__ = ["build"]


def build(
    model: Model | str | None = None, *, docs: Path | None = None, state: Path | None = None
) -> Agent[str]:
    """With no model it answers in extracts. `state` is the folder for indexes.

    Args:
        docs: Your own folder of Markdown, text, PDF and Word files. Its access.yaml says who may read what.
    """
    here = Path(__file__).parent
    root = Path(docs or here / "sample").expanduser().resolve()
    library = Library(root, Path(state or ".searoom/knowledge").absolute())
    return Agent(
        model,
        name="knowledge",
        instructions=INSTRUCTIONS,
        tools=[library.search, library.look_up, library.list_documents, library.confirm_sources],
        planner=Librarian(),
        policy=Policy.load(here / "policy.yaml"),
        budget=Budget(steps=12),
    )
