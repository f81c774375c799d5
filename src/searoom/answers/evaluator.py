"""Middleware that puts each answer to critics, and sends their critiques back to the planner."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Literal, get_args

from searoom.answers.critics import Critic, Critique
from searoom.answers.drafts import Reviewer
from searoom.core.context import Context
from searoom.core.decisions import Answer, Decision, Escalate
from searoom.core.errors import ModelError, RunError, UsageError, suggest
from searoom.core.middleware import NextStep, RunHandle
from searoom.core.offload import resolved
from searoom.core.values import as_text

Resort = Literal["accept", "escalate", "fail"]
MARK = "A review sent that answer back"


class Evaluator(Reviewer):
    """Puts each answer to its critics in order, and the first to find a fault sends it back.

    Nothing streams. The latest critique is in `context.notes["critique"]`, as `kind` and `reason`.

    Args:
        critics: Put code before models, since a fault that code finds then costs no model call.
        rounds: How many times an answer may go back, for each thing that the user says.
        exhausted: What to do with an answer that is still at fault after that.
        on_failure: What to do when a critic's model fails and no other critic objects.
    """

    order = -25

    def __init__(
        self, *critics: Critic, rounds: int = 2, exhausted: Resort = "fail", on_failure: Resort = "accept"
    ) -> None:
        super().__init__(rounds, MARK)
        if not critics or not all(callable(each) and not isinstance(each, type) for each in critics):
            raise UsageError("Evaluator takes critics, such as Evaluator(RuleCritic(...), ModelCritic()).")
        for resort in (exhausted, on_failure):
            if resort not in get_args(Resort):
                raise UsageError(f'An evaluator cannot "{resort}".{suggest(str(resort), get_args(Resort))}')
        self._critics, self._exhausted, self._on_failure = critics, exhausted, on_failure

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        answer = await proceed(context)
        if not isinstance(answer, Answer) or answer.objection:
            return answer
        evidence, failure, critique = [*answer.evidence], "", Critique("pass")
        for critic in self._critics:
            name = getattr(critic, "__name__", type(critic).__name__)
            try:
                found = await resolved(critic(context, as_text(answer.output)))
            except ModelError as error:
                evidence.append(failure := f"{name} could not review the answer: {error}")
                continue
            if found is None:
                continue
            if not isinstance(found, Critique):
                raise UsageError(f'The critic "{name}" returned {found!r:.100}. Return a Critique, or None.')
            critique = found
            evidence.append(f"{name}: {critique.kind}" + (critique.reason and f": {critique.reason}"))
            if critique.kind != "pass":
                break
        unreviewed = failure and critique.kind == "pass"
        notes = {**answer.notes, "critique": None if unreviewed else asdict(critique)}
        answer = replace(answer, evidence=evidence, notes=notes)
        if critique.kind == "pass":
            return _resort(self._on_failure, answer, failure) if failure else answer
        if self._may_object(run, context):
            return replace(answer, objection=f"{MARK} ({critique.kind}). {critique.reason}".strip())
        return _resort(self._exhausted, answer, f"The answer did not pass review ({evidence[-1]})")


def _resort(resort: Resort, answer: Answer, reason: str) -> Decision:
    if resort == "fail":
        raise RunError(reason)
    if resort == "escalate":
        return Escalate(reason, by="Evaluator", evidence=answer.evidence, notes=answer.notes)
    return answer
