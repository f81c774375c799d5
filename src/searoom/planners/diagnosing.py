"""A belief state as a planner: make the probe that tells most for its cost, until a hypothesis wins."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.errors import UsageError
from searoom.core.messages import Call
from searoom.core.offload import resolved
from searoom.core.state import Step
from searoom.core.values import Json, as_text, shorten
from searoom.models.replies import json_field
from searoom.models.schemas import closed, one_of
from searoom.planners.guiding import FromModel
from searoom.search import Belief, Drop, Probe

NAME = "diagnose"
UNCLEAR = "unclear"
PROMPT = f'Say which outcome the observation shows. If it does not clearly show one, say "{UNCLEAR}".'


class DiagnosisPlanner:
    """Makes the probe that tells most for its cost, until one hypothesis wins.

    Each probe is made at most once. One that fails, or whose result is unclear, changes no belief.

    Args:
        hypotheses: A `Belief`, or what one is made from.
        probes: The questions and calls to choose from.
        confidence: The probability at which a hypothesis wins.
        read: For a result that spells no outcome: a function of the probe and the result, or `FromModel()`.
        answer: A function of the hypothesis and the context that gives the output, or a decision.
    """

    def __init__(
        self,
        hypotheses: Belief | Mapping[str, float] | Iterable[str],
        probes: Sequence[Probe],
        *,
        confidence: float = 0.9,
        read: FromModel | Callable[[Probe, Json], Any] | None = None,
        answer: Callable[[str, Context], Any] | None = None,
    ) -> None:
        self._prior = hypotheses if isinstance(hypotheses, Belief) else Belief(hypotheses)
        self._probes = {probe.name: probe for probe in probes}
        self._confidence, self._read, self._answer = confidence, read, answer
        if len(self._probes) < len(probes):
            raise UsageError("Two probes have the same name. Give each its own.")
        if not (isinstance(confidence, int | float) and 0 < confidence <= 1):
            raise UsageError(f"confidence is a probability above 0 and up to 1, not {confidence!r}.")
        self._prior.rank(probes)  # refuses a probe that names an unknown hypothesis

    async def plan(self, context: Context) -> Decision:
        belief, left, evidence = self._prior, dict(self._probes), []
        for step in context.steps:
            if probe := left.pop(step.decision.notes.get(NAME, {}).get("probe"), None):
                outcome = await self._outcome(context, probe, step)
                evidence.append(f"{probe.name} -> {outcome or 'nothing clear'}")
                try:
                    belief = belief.update(probe, outcome) if outcome else belief
                except Drop as drop:
                    return _give_up(context, str(drop), evidence)
        leaders = sorted(belief.probabilities.items(), key=lambda each: -each[1])[:5]
        evidence.append(standing := "Belief: " + ", ".join(f"{name} {p:.0%}" for name, p in leaders) + ".")
        best, chance = belief.best
        if chance >= self._confidence - 1e-9:
            output = await resolved(self._answer(best, context)) if self._answer else best
            return output if isinstance(output, Decision) else Answer(output, by=NAME, evidence=evidence)
        ranked = belief.rank(p for p in left.values() if not (p.tool and context.forbidden(p.tool)))
        if not ranked:
            return _give_up(context, f"No probe is left that could settle it. {standing}", evidence)
        probe = ranked[0][0]
        grounds: dict[str, Any] = {
            "by": NAME,
            "evidence": evidence,
            "options": [f"{each.name} ({gain:.2f} bits, cost {each.cost:g})" for each, gain in ranked[:10]],
            "notes": {NAME: {"probe": probe.name}},
        }
        return (
            Act([Call(probe.tool, dict(probe.args))], **grounds) if probe.tool else Ask(probe.name, **grounds)
        )

    async def _outcome(self, context: Context, probe: Probe, step: Step) -> str | None:
        seen = step.reply if not step.calls else step.calls[0].result if step.calls[0].ok else None
        if seen is None:
            return None
        if outcome := _spelt(probe, seen):
            return outcome
        if isinstance(read := self._read, FromModel):
            return _spelt(probe, await _classified(context, read, probe, seen, f"{NAME}/{step.number}"))
        if read is None:
            return None
        return _spelt(probe, await context.recall(f"{NAME}/{step.number}", lambda: read(probe, seen)))


def _spelt(probe: Probe, seen: Json) -> str | None:
    words = [as_text(seen).strip().rstrip(".!").casefold()]
    if isinstance(seen, bool):
        words.append("yes" if seen else "no")
    return next((each for each in probe.outcomes if each == seen or each.casefold() in words), None)


async def _classified(context: Context, source: FromModel, probe: Probe, seen: Json, key: str) -> Json:
    choices = list(dict.fromkeys([*probe.outcomes, UNCLEAR]))
    reply = await context.generate(
        f"Probe: {probe.name}\nOutcomes: {as_text(choices)}\nObservation: {shorten(as_text(seen), 4000)}",
        role="classifier",
        model=source.model,
        system=source.prompt or PROMPT,
        schema=closed(outcome=one_of(choices)),
        settings=source.settings,
        key=key,
    )
    outcome = json_field(reply.text, "outcome")
    return reply.text if outcome is None else outcome


def _give_up(context: Context, reason: str, evidence: list[str]) -> Decision:
    handed_over = any(isinstance(step.decision, Escalate) for step in context.steps)
    return (NoPlan if handed_over else Escalate)(reason, by=NAME, evidence=evidence)
