"""A planner that only names the tool, for models that cannot choose and fill in one go."""

from __future__ import annotations

from searoom.answers.extractors import briefing, conversation
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Decision, NoPlan
from searoom.core.messages import Call
from searoom.core.model import Model
from searoom.models.replies import json_object
from searoom.models.schemas import closed, one_of

NONE = "none"
CHOOSE = 'Which tool does what is asked? Reply as JSON. Choose "{none}" if no tool does.'
CHOOSE_AGAIN = 'Is another tool needed? Reply as JSON. Choose "{none}" if the results answer the request.'


class ToolChooser:
    """Has a model pick one tool from a list, or none. Use it with `Arguments`, which fills the call.

    Args:
        model: The default is the agent's.
        decline: The answer when no tool fits a request. By default the model answers it.
    """

    def __init__(self, model: Model | str | None = None, *, decline: str | None = None) -> None:
        self._model, self._decline = model, decline

    async def plan(self, context: Context) -> Decision:
        names = [tool.name for tool in context.tools]
        none = NONE + "_" * (NONE in names)
        acted, choice = any(step.calls for step in context.since_message), none
        if names:
            reply = await context.generate(
                conversation(context.messages, (CHOOSE_AGAIN if acted else CHOOSE).format(none=none)),
                model=self._model,
                system=briefing(context.instructions, context.tools),
                schema=closed(tool=one_of([*names, none])),
            )
            choice = (json_object(reply.text) or {}).get("tool", "")
            if choice in names:
                return Act([Call(choice)], by=f"model:{reply.model}", options=[*names, none])
        if choice != none:
            return NoPlan(f"The model named no tool on offer: {reply.text!r:.200}")
        if self._decline is not None and not acted:
            return Answer(self._decline, by="rule:decline", options=[*names, none])
        reply = await context.generate(
            conversation(context.messages),
            model=self._model,
            system=context.instructions,
            schema=context.output_schema,
            stream=True,
        )
        return Answer(reply.text, by=f"model:{reply.model}", options=[*names, none])
