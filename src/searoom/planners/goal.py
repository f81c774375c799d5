"""Goal pursuit (AutoGPT): plan, criticise, take notes and act, until a verifier accepts the answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from searoom.core.checks import counted
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, NoPlan
from searoom.core.errors import UsageError
from searoom.core.messages import Call
from searoom.core.model import Model
from searoom.core.offload import resolved
from searoom.core.values import Args, digest
from searoom.planners.consulting import Consultant, Unusable, answer_shape, paragraphs

NAME = "goal"
NOTES_SHOWN = 30
PROMPT = """\
Pursue the user's goal, one move at a time. In each reply:
- criticism: what is wrong or missing in your work so far.
- plan: the steps that remain, in a few words each.
- note: a fact that is worth keeping, or "".
- move: "call" a `tool` with `args`; or "ask" the user, or "answer", with the words in `text`.
A verifier checks each answer, and tells you what is wrong with it."""


@dataclass
class Move:
    criticism: str
    plan: list[str]
    note: str
    move: Literal["call", "ask", "answer"]
    tool: str = ""
    args: dict[str, Any] | None = None
    text: str = ""


class GoalPlanner:
    """Pursues a goal with a plan, self-criticism and notes, until a verifier accepts the answer.

    Args:
        verify: A sync or async function of the answer's text and the context. It returns `True` to accept
            it, and otherwise what is wrong, or `False`. It may read the world, as its verdict is recorded.
        attempts: How many answers it may turn down before the run fails.
        model: The default is the agent's.
        prompt: What the model is told, beside the agent's instructions.
    """

    def __init__(
        self,
        verify: Callable[[str, Context], Any],
        *,
        attempts: int = 4,
        model: Model | str | None = None,
        prompt: str = PROMPT,
    ) -> None:
        if not callable(verify):
            raise UsageError("GoalPlanner needs a verifier: a function of the answer and the context.")
        counted(attempts=attempts)
        self._verify, self._attempts, self._model, self._prompt = verify, attempts, model, prompt

    async def plan(self, context: Context) -> Decision:
        notes = context.notes.get(NAME, {})
        kept = list(notes.get("notes", {}).values())
        facts = {
            "Goal": context.goal,
            "Your plan": notes.get("plan"),
            "Your notes": kept[-NOTES_SHOWN:],
            "Your last criticism": notes.get("criticism"),
        }
        planner = Consultant("planner", paragraphs(self._prompt, answer_shape(context)), self._model)
        try:
            advice = await planner.ask(context, Move, facts, _incomplete)
        except Unusable as error:
            return NoPlan(str(error), by=NAME)
        move = advice.value
        changes: Args = {k: v for k in ("plan", "criticism") if (v := getattr(move, k)) != notes.get(k)}
        if move.note and move.note not in kept:
            changes["notes"] = {str(len(kept) + 1): move.note}
        evidence = [*advice.evidence, *([f"Criticism: {move.criticism}"] if move.criticism else [])]
        grounds: dict[str, Any] = {
            "by": advice.by,
            "goal": next(iter(move.plan), ""),
            "options": [*(tool.name for tool in context.tools), "ask", "answer"],
            "evidence": evidence,
            "notes": {NAME: changes},
        }
        if move.move == "call":
            return Act([Call(move.tool, move.args or {})], **grounds)
        if move.move == "ask":
            return Ask(move.text, **grounds)
        key = f"{NAME}/{len(context.steps)}/{digest(move.text)}"
        if not (objection := await context.recall(key, lambda: self._objection(move.text, context))):
            evidence.append("The verifier accepted it.")
            return Answer(move.text, **grounds)
        changes["refused"] = refused = notes.get("refused", 0) + 1
        if refused >= self._attempts:
            return NoPlan(f"The verifier turned down {refused} answers. The last: {objection}", **grounds)
        return Answer(move.text, f"The verifier turned this down: {objection}", **grounds)

    async def _objection(self, answer: str, context: Context) -> str:
        verdict = await resolved(self._verify(answer, context))
        if verdict is True:
            return ""
        return verdict if verdict and isinstance(verdict, str) else "The goal is not met yet."


def _incomplete(move: Move) -> str | None:
    field = "tool" if move.move == "call" else "text"
    return None if getattr(move, field).strip() else f'The move "{move.move}" needs its `{field}`.'
