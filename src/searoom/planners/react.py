"""ReAct: thought, action and observation in plain text, for models with no tool calling."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, NoPlan
from searoom.core.messages import Call
from searoom.core.model import Model
from searoom.core.values import Json
from searoom.planners.consulting import ATTEMPTS, answer_shape, paragraphs, prose, tool_list

PROMPT = """\
Work in steps. Start each reply with "Thought:" and your reasoning, and end it in one of three ways.

To use a tool, write these two lines and stop. Its result comes back as an Observation.
Action: the tool's name
Action Input: its arguments, as a JSON object

To ask the user for something that only they know:
Ask User: your question

When you have the answer:
Final Answer: the answer"""
CORRECTION = 'End your reply with "Action:" and "Action Input:", or "Ask User:", or "Final Answer:".'
_GOAL = "Correct the reply"


def _label(names: str) -> re.Pattern[str]:
    """Models dress labels in Markdown, and number them."""
    return re.compile(rf"^[ *#>_-]{{0,8}}({names})(?: \d+)?[*_]{{0,2}} ?:(?:\*\*|__)?", re.I | re.M)


_MOVE, _THOUGHT = _label("action|ask user|final answer"), _label("thought")
_INPUT, _INVENTED = _label("action[ _]input"), _label("observation")
_NEXT = _label("thought|action|observation|ask user|final answer")


class ReActPlanner:
    """Has a model write its thoughts and actions as plain text, so that it needs no tool calling.

    The first move in a reply counts, so an observation that the model makes up is never believed.

    Args:
        model: The agent's, by default.
        prompt: Tells it the form of a reply.
        settings: For the model. The default stops it at "Observation:"; pass `{}` if it takes no `stop`.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        *,
        prompt: str = PROMPT,
        settings: Mapping[str, Json] | None = None,
    ) -> None:
        self._model, self._prompt = model, prompt
        self._settings = {"stop": ["\nObservation:"]} if settings is None else settings

    async def plan(self, context: Context) -> Decision:
        system = paragraphs(context.instructions, tool_list(context), self._prompt, answer_shape(context))
        reply = await context.generate(
            prose(context.messages), model=self._model, system=system, settings=self._settings
        )
        text, by = reply.text, f"model:{reply.model}"
        move, invented = _MOVE.search(text), _INVENTED.search(text)
        rest = text[move.end() :].strip() if move else ""
        if reply.finish == "refusal":
            return NoPlan(f"The model refused: {text}", by=by)
        if reply.finish == "length":
            return _send_back(context, text, "The reply was cut off. Write a shorter one.", by)
        if not move or not rest or (invented and invented.start() < move.start()):
            return _send_back(context, text[: invented.start()] if invented else text, CORRECTION, by)
        thought = _THOUGHT.sub("", text[: move.start()]).strip()
        grounds: dict[str, Any] = {"by": by, "options": [*(t.name for t in context.tools), "ask", "answer"]}
        if move[1].lower() == "action":
            return Act([_call(context, _NEXT.split(rest)[0])], thought, **grounds)
        grounds["evidence"] = [thought] if thought else []
        if move[1].lower() == "ask user":
            return Ask(_NEXT.split(rest)[0].strip() or rest, **grounds)
        return Answer(rest, **grounds)


def _send_back(context: Context, text: str, fault: str, by: str) -> Decision:
    earlier = context.steps[1 - ATTEMPTS :]
    if sum(step.decision.goal == _GOAL for step in earlier) == ATTEMPTS - 1:
        return NoPlan(f"The model wrote no usable step in {ATTEMPTS} attempts. {fault}", by=by)
    return Act(text=text.strip(), feedback=fault, by=by, goal=_GOAL)


def _call(context: Context, action: str) -> Call:
    head, *rest = _INPUT.split(action, maxsplit=1)
    named = re.match(r"[\s`*\"'\[]*([\w.-]*\w)?[`*\"']*(.*)", head, re.DOTALL)
    assert named
    name, given = named[1] or "(none)", (rest[1] if rest else named[2].strip().strip("()[]")).strip()
    given = re.sub(r"^```(json)?", "", given).strip("` \r\n")
    try:
        # Only the first value counts: models go on talking after it.
        value, end = json.JSONDecoder(strict=False).raw_decode(given or "{}")
        value = value if isinstance(value, dict) or end == len(given) else given
    except (ValueError, RecursionError):
        value = given
    if isinstance(value, dict):
        return Call(name, value)
    tool = next((each for each in context.tools if each.name == name), None)
    parameters = tool.parameters.get("properties", {}) if tool else {}
    if not parameters:
        return Call(name)
    if len(parameters) == 1 and not given.startswith("{"):
        [(parameter, schema)] = parameters.items()
        verbatim = schema.get("type") == "string" and not isinstance(value, str)
        return Call(name, {parameter: given if verbatim else value})
    return Call(name, error=f"Action Input must be a JSON object, with the keys: {', '.join(parameters)}.")
