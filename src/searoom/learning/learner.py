"""What the three kinds of learning have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from searoom import Runtime
from searoom.core.agent import AgentSpec
from searoom.core.values import frozen
from searoom.learning.shelf import Part, Shelf


@frozen
class Desk:
    """What a learner may read."""

    runtime: Runtime
    agent: AgentSpec
    shelf: Shelf
    live: Sequence[Part]
    """The live version's parts of this learner's kind."""
    asked: int
    """The key of the latest run that it had seen when it last made a candidate."""
    scored: bool
    """Whether the agent declares any signal."""


@frozen
class Candidate:
    parts: Sequence[Part | str]
    """All the parts of its kind. A string keeps a live one."""
    passed: bool
    check: str
    """What the offline check on held-out runs found."""
    paired: bool = False
    user: str = ""


class Learner(Protocol):
    _name: str

    async def _propose(self, desk: Desk) -> Candidate | str:
        """A candidate, or what is missing for one."""
