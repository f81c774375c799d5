"""The default planner: the model chooses."""

from __future__ import annotations

from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Decision
from searoom.core.model import Model


class ModelPlanner:
    def __init__(self, model: Model | str | None = None) -> None:
        self.model = model

    async def plan(self, context: Context) -> Decision:
        reply = await context.generate(
            context.messages,
            model=self.model,
            system=context.instructions,
            tools=context.tools,
            schema=context.output_schema,
            stream=True,
        )
        by = f"model:{reply.model}"
        if reply.calls:
            return Act(reply.calls, reply.text, by=by, source=reply.key)
        return Answer(reply.text, by=by, source=reply.key)
