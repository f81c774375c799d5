"""Notice a flat loop, and do something about it: change strategy, ask the user, or escalate."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from searoom.core.checks import counted
from searoom.core.context import Context, Planner
from searoom.core.decisions import Act, Ask, Decision, Escalate, NoPlan, Trend
from searoom.core.model import Model
from searoom.core.offload import resolved
from searoom.core.state import Step
from searoom.core.trail import CallRecord
from searoom.core.values import canonical
from searoom.middleware.loops import DELIBERATE, account
from searoom.planners.consulting import Consultant, Unusable, heard, tools_of, worked
from searoom.planners.model import ModelPlanner, reworded

NAME = "adaptive"
PROMPTS = {
    "ask": """\
The work on the user's request has stalled. If it lacks a fact that only the user can give, write one short
question for them. If they could not help, leave the question empty.""",
    "switch": "That approach has stalled: {reason} Try a different one.",
}
BRIEF = 40
"""A result shorter than this, such as "in stock", says something new whenever it is about something new."""


@dataclass
class Question:
    missing_fact: str
    question: str


def findings(record: CallRecord) -> Iterable[Hashable]:
    """What a call that succeeded shows. Each item of a list counts alone, so a reshuffle is nothing new."""
    result = record.result
    if result in (None, "", [], {}) and not record.attempt:
        return ()
    if isinstance(result, list) and not record.attempt:
        return [(record.tool, canonical(item)) for item in result]
    text = canonical(result)
    return [(record.tool, text, canonical(record.args) if record.attempt or len(text) < BRIEF else "")]


@dataclass
class _Watch:
    """A fold over the steps, which a new process rebuilds."""

    read: int = 0
    seen: set[Hashable] = field(default_factory=set)
    flat: list[Step] = field(default_factory=list)


class AdaptivePlanner:
    """Notices that a run has stalled, and changes strategy, asks the user, or escalates.

    It follows each strategy while that brings new evidence. After the last it asks, and if that does not
    help, escalates. Once a person has replied, it starts again from the first.

    Args:
        strategies: Planners. The default asks the agent's model.
        patience: How many steps in a row may bring nothing new. A first failure does not count.
        ask: The question; a function of the context and the reason that returns one or `None`; `True` for
            the model to write it; or `False` to go straight to a person.
        questions: How many questions it may ask in a run.
        evidence: A function that lists what a successful call shows, as hashable values.
        model: Writes the question. The default is the agent's.
        prompts: Replacements for `ask`, and for `switch`, which has `{reason}` in it.
    """

    def __init__(
        self,
        *strategies: Planner,
        patience: int = 2,
        ask: bool | str | Callable[[Context, str], Any] = True,
        questions: int = 1,
        evidence: Callable[[CallRecord], Iterable[Hashable]] = findings,
        model: Model | str | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        counted(patience=patience, questions=questions)
        self._strategies = strategies or (ModelPlanner(),)
        self.tools = tools_of(*self._strategies)
        self._patience, self._ask, self._questions, self._evidence = patience, ask, questions, evidence
        texts = reworded(PROMPTS, prompts)
        self._asker, self._switch = Consultant("asker", texts["ask"], model), texts["switch"]

    async def plan(self, context: Context) -> Decision:
        notes = context.notes.get(NAME, {})
        current, flat = notes.get("strategy", 0), self._flat(context)
        name = type(self._strategies[current]).__name__
        # It plans even when stalled, because it may be about to answer or ask of its own accord.
        decision: Decision = await self._strategies[current].plan(context)
        last = context.steps[-1] if context.steps else None
        verdict: Trend | None = "same" if last and last.progress == "better" and last in flat else None
        stalled = bool(flat) and len(flat) - (flat[0].progress == "worse") >= self._patience
        if isinstance(decision, NoPlan):
            reason = decision.reason
        elif stalled and isinstance(decision, Act) and decision.calls and decision.progress not in DELIBERATE:
            reason = account(flat)
        else:
            return replace(decision, by=decision.by or name, progress=decision.progress or verdict)
        grounds: dict[str, Any] = {
            "by": NAME,
            "evidence": [f"{name} stalled: {reason}"],
            "options": ["change strategy", "ask", "escalate"][current + 1 == len(self._strategies) :],
            "progress": verdict,
        }
        if current + 1 < len(self._strategies):
            goal, told = f"Change to {type(self._strategies[current + 1]).__name__}", self._switch
            changes = {NAME: {"strategy": current + 1}}
            return Act(feedback=told.replace("{reason}", reason), goal=goal, notes=changes, **grounds)
        asked = notes.get("asked", 0)
        if asked < self._questions and (question := await self._question(context, reason, grounds)):
            return Ask(question, notes={NAME: {"strategy": 0, "asked": asked + 1}}, **grounds)
        return Escalate(f"The run is making no progress: {reason}", notes={NAME: {"strategy": 0}}, **grounds)

    def _flat(self, context: Context) -> list[Step]:
        """The steps since the last new evidence, word from a person, or change of strategy."""
        watch: _Watch = context.cache.setdefault(self, _Watch())
        spoke = heard(context)
        for step in context.steps[watch.read :]:
            if step.decision.progress in DELIBERATE:
                watch.flat = []
            known = len(watch.seen)
            watch.seen.update(each for call in step.calls if worked(call) for each in self._evidence(call))
            if len(watch.seen) > known or step.decision.by == NAME:
                watch.flat = []
            elif step.calls:
                watch.flat.append(step)
        watch.read, watch.flat = len(context.steps), [step for step in watch.flat if step.number > spoke]
        return watch.flat

    async def _question(self, context: Context, reason: str, grounds: dict[str, Any]) -> str | None:
        if callable(self._ask):
            question: str | None = await resolved(self._ask(context, reason))
            return question
        if self._ask is not True:
            return self._ask or None
        try:
            advice = await self._asker.ask(context, Question, {"Stalled": reason})
        except Unusable as error:
            grounds["evidence"].append(str(error))
            return None
        grounds["evidence"].append(f"Missing, says {advice.by}: {advice.value.missing_fact}")
        return advice.value.question.strip()
