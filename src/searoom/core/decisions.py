"""What a planner can decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, field
from typing import Any, Literal

from searoom.core.messages import Call
from searoom.core.values import Json, frozen, hot

Trend = Literal["better", "same", "worse", "unknown"]


@frozen
class Decision:
    """The grounds that every kind of decision can carry."""

    _: KW_ONLY
    by: str = ""
    """Who chose: `rule:NAME`, `model:NAME`, or the planner's own name. Middleware that checks only a
    model's choices goes by this, so a planner that wraps another keeps it."""
    goal: str = ""
    """What this step is for. Empty means the run's message."""
    options: Sequence[str] = ()
    """What else was open. Empty means the tools on offer."""
    evidence: Sequence[str] = ()
    """Why, for `explain`."""
    notes: Mapping[str, Json] = field(default_factory=dict)
    """Changes to `context.notes`, as a merge patch: objects merge, and `None` deletes."""
    progress: Trend | None = None
    """How the previous decision turned out, where the planner knows better than the runtime."""
    source: str = ""
    """The `key` of the model reply that this repeats, whose reasoning must go back to the provider."""


@hot
@frozen
class Act(Decision):
    """Make these calls. With none, the step only records its notes."""

    calls: Sequence[Call] = ()
    text: str = ""
    """What was said along with the calls."""
    feedback: str = ""
    """Shown to the planner on the next step, after any results."""


@frozen
class Ask(Decision):
    """Put a question to the user, and wait for the answer."""

    question: str


@frozen
class Answer(Decision):
    """End the run with this output. With an `objection` it is only a draft, and goes back to the planner."""

    output: Any
    objection: str = ""


@frozen
class Escalate(Decision):
    """Hand the conversation to a person, and wait until they hand it back."""

    reason: str


@frozen
class NoPlan(Decision):
    """This planner cannot decide. If no other can, the run fails with the reason."""

    reason: str = "No planner knew what to do."
