"""What middleware that may send an answer back has in common."""

from __future__ import annotations

from dataclasses import replace

from searoom.core.context import Context
from searoom.core.decisions import Answer
from searoom.core.errors import UsageError
from searoom.core.middleware import Middleware, NextModel, RunHandle
from searoom.core.model import ModelReply, ModelRequest

MAX_ROUNDS = 4
"""The loop fails a run at its fifth objection in a row, whoever makes them."""


class Reviewer(Middleware):
    def __init__(self, rounds: int, name: str, mark: str) -> None:
        if type(rounds) is not int or not 0 <= rounds <= MAX_ROUNDS:
            raise UsageError(f"{name}={rounds!r} must be a whole number from 0 to {MAX_ROUNDS}.")
        self.rounds, self.mark = rounds, mark

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        """A draft that may be taken back is not shown to anyone."""
        return await proceed(replace(request, on_delta=None) if request.on_delta else request)

    def may_object(self, run: RunHandle, context: Context) -> bool:
        """Rounds are counted from the journal, since the user last spoke, so a resume adds none."""
        drafts = [step.decision for step in context.since_message if isinstance(step.decision, Answer)]
        made = sum(draft.objection.startswith(self.mark) for draft in drafts)
        return made < self.rounds and run.state.objections < MAX_ROUNDS
