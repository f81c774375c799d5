"""Middleware that renders the answer, and lets it out only if its values have sources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

from searoom.answers.drafts import Reviewer
from searoom.answers.grounding import Citation, cite
from searoom.answers.renderers import Renderer, Templated, TemplateRenderer
from searoom.answers.sources import Sources, from_model, leaves, parsed
from searoom.core.checks import functions
from searoom.core.context import Context
from searoom.core.decisions import Answer, Decision
from searoom.core.errors import ModelError, RunError, UsageError
from searoom.core.middleware import NextStep, RunHandle
from searoom.core.offload import resolved
from searoom.core.values import Json, as_text
from searoom.models.replies import json_object

MARK = "That answer was not sent."
PROBLEM = (
    MARK + " No tool result or message of mine supports: {values}."
    " Answer again with only values that they hold, and show the parts of any total."
)
APOLOGY = "I could not check my answer against the records, so I would rather not give it."
MAX_EVIDENCE = 20


class Grounded(Reviewer):
    """Renders each answer and checks its values. An ungrounded one is redone, then left to the template.

    Citations go in `run.notes["citations"]`, and in the decision's evidence. When the renderer is unsure or
    its model fails, the template answers, or else the planner's own words, once checked. Nothing streams.

    Args:
        renderer: What words the answer. By default the planner's words stand, and it redoes them itself.
        template: What answers when no grounded answer can be had; usually a `TemplateRenderer`.
        rounds: How many more tries an ungrounded answer gets.
        apology: The answer when the template has none either. With `None`, the run fails.
    """

    order = -20

    def __init__(
        self,
        renderer: Renderer | None = None,
        *,
        template: Renderer | None = None,
        rounds: int = 1,
        apology: str | None = APOLOGY,
    ) -> None:
        super().__init__(rounds, MARK)
        functions("a renderer", "TemplateRenderer(...)", renderer, template)
        self._renderer, self._template, self._apology = renderer, template, apology

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        answer = await proceed(context)
        if not isinstance(answer, Answer) or answer.objection:
            return answer
        typed, log = context.output_schema is not None, [*answer.evidence]
        if self._renderer and not typed:
            draft, problem = as_text(answer.output), ""
            for _ in range(1 + self._rounds):
                if (text := await _render(self._renderer, context, draft, problem, log)) is None:
                    break
                draft, citations = text, _cited(run, context, text)
                if not (problem := _problem(text, citations, log)):
                    return _final(answer, text, citations, log)
            if problem:
                return await self._give_up(run, context, answer, log)
            if text := await _render(self._template, context, draft, "", log):
                return _final(answer, text, _cited(run, context, text), log)

        citations = _cited(run, context, _words(answer.output, typed))
        if not from_model(run, answer) or not (problem := _problem(answer.output, citations, log)):
            return _final(answer, answer.output, citations, log)
        if self._may_object(run, context):
            return replace(answer, objection=problem, evidence=log)
        if typed:
            raise RunError(f"The answer has values that nothing supports ({log[-1]}).")
        return await self._give_up(run, context, answer, log)

    async def _give_up(self, run: RunHandle, context: Context, answer: Answer, log: list[str]) -> Answer:
        if text := await _render(self._template, context, "", "", log):
            return _final(answer, text, _cited(run, context, text), log)
        if self._apology is None:
            raise RunError(
                f"The answer has values that nothing supports, and no template applies ({log[-1]})."
            )
        return _final(answer, self._apology, [], log)


async def _render(
    renderer: Renderer | None, context: Context, draft: str, problem: str, log: list[str]
) -> str | None:
    try:
        text: str | None = await resolved(renderer(context, draft, problem)) if renderer else None
    except ModelError as error:
        log.append(f"the renderer's model failed: {error}")
        return None
    finally:
        log += filter(None, [context.cache.pop(TemplateRenderer, "")])
    if text is not None and not isinstance(text, str):
        raise UsageError(f"A renderer returned {text!r:.100}. Return the answer's text, or None.")
    return text


def _words(output: Json, typed: bool) -> str:
    """The values of a structured answer, a line each. Its keys and its JSON quotes state nothing."""
    if typed and isinstance(output, str):
        output = parsed(output) if output.lstrip()[:1] in "[{" else json_object(output) or output.strip('"')
    if isinstance(output, str):
        return output
    return "\n".join(f"is {as_text(leaf)};" for _, leaf in leaves(output, keys=False))


def _cited(run: RunHandle, context: Context, text: str) -> list[Citation]:
    earlier = [each.content for each in context.messages[-60:] if each.role == "assistant" and each.content]
    return cite(text, Sources.of(run, context, failures=True), earlier)


def _problem(text: Json, citations: Sequence[Citation], log: list[str]) -> str:
    values = ", ".join(list(dict.fromkeys(each.text for each in citations if not each.source))[:MAX_EVIDENCE])
    if not values or isinstance(text, Templated):
        return ""
    log.append(f"ungrounded: {values}")
    return PROBLEM.format(values=values)


def _final(answer: Answer, output: Json, citations: Sequence[Citation], log: list[str]) -> Answer:
    if isinstance(output, Templated):
        log.append(
            f"worded by the template for {', '.join(dict.fromkeys(each.tool for each in output.calls))}"
        )
        output = str(output)
    sourced = [each for each in citations if each.source]
    lines = list(dict.fromkeys(f"{each.text} ← {each.source}" for each in sourced))
    return replace(
        answer,
        output=output,
        evidence=[*log, *lines[:MAX_EVIDENCE]],
        notes={**answer.notes, "citations": [asdict(each) for each in sourced]},
        # A provider's signed reasoning belongs only with the words that it led to.
        source=answer.source if output == answer.output else "",
    )
