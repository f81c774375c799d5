"""What middleware that may send an answer back has in common."""

from __future__ import annotations

from dataclasses import replace

from searoom.core.checks import at_least
from searoom.core.context import Context
from searoom.core.decisions import Answer
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import ModelReply, ModelRequest

MAX_ROUNDS = 4
"""The loop fails a run at its fifth objection in a row, whoever makes them."""


class Reviewer(Middleware):
    def __init__(self, rounds: int, mark: str) -> None:
        at_least("rounds", rounds, 0, whole=True, most=MAX_ROUNDS)
        self._rounds, self._mark = rounds, mark

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        """A draft that may be taken back is not shown to anyone."""
        return await proceed(replace(request, on_delta=None) if request.on_delta else request)

    def _may_object(self, run: RunHandle, context: Context) -> bool:
        """Rounds are counted from the journal, since the user last spoke, so a resume adds none."""
        drafts = [step.decision for step in context.since_message if isinstance(step.decision, Answer)]
        made = sum(draft.objection.startswith(self._mark) for draft in drafts)
        return made < self._rounds and run.state.objections < MAX_ROUNDS
