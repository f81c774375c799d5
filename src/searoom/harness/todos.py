"""A to-do list that the agent keeps, and that people see in `run.notes["todos"]`."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from typing_extensions import TypedDict

from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.middleware import Middleware, NextStep, RunHandle
from searoom.core.tools import ToolContext
from searoom.tools.define import tool


class Todo(TypedDict):
    text: str
    status: Literal["pending", "doing", "done"]


async def write_todos(ctx: ToolContext, todos: list[Todo]) -> str:
    """Replace your to-do list, which the user sees. For work of three steps or more."""
    await ctx.note({"todos": todos})
    return f"{sum(each['status'] == 'done' for each in todos)} of {len(todos)} done."


class Todos(Middleware):
    """Brings the `write_todos` tool, and shows the list again once compaction has dropped it."""

    def __init__(self) -> None:
        self.tools = [tool(write_todos, effect="read")]

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        todos = context.notes.get("todos")
        if todos and run.cache.get("todos in view") is not context.messages[0]:
            if any(call.tool == "write_todos" for message in context.messages for call in message.calls):
                # Only compaction takes messages away, and it replaces the first.
                run.cache["todos in view"] = context.messages[0]
            else:
                lines = "".join(f"\n- [{each['status']}] {each['text']}" for each in todos)
                context = replace(context, instructions=f"{context.instructions}\n\nYour to-do list:{lines}")
        return await proceed(context)
