"""What an agent writes down for itself: a to-do list for this run, and memories for later ones."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import StringConstraints
from typing_extensions import TypedDict

from searoom.core.secrets import scrub
from searoom.core.tools import Tool, ToolContext
from searoom.memory import Fact, Memory
from searoom.tools.define import tool

Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class Todo(TypedDict):
    text: str
    status: Literal["pending", "doing", "done"]


def todo_list() -> Tool:
    """The `write_todos` tool. The list is `run.notes["todos"]`, which each summary of the context repeats."""

    async def write_todos(ctx: ToolContext, todos: list[Todo]) -> str:
        """Replace your to-do list, which the user sees. For work of three steps or more."""
        await ctx.note({"todos": todos})
        return f"{sum(each['status'] == 'done' for each in todos)} of {len(todos)} done."

    return tool(write_todos, effect="read")


def remember(memory: Memory) -> Tool:
    """The `remember` tool, for an agent that has this middleware. It is a write: it steers later runs."""

    async def keep(ctx: ToolContext, text: Sentence) -> str:
        """Keep one lasting fact for later conversations, such as how to run the tests."""
        tainted = bool(ctx.handle.state.trail.untrusted)
        await memory.of(ctx.handle).add(Fact(scrub(text), source=ctx.run_id, untrusted=tainted))
        return "Remembered."

    return tool(keep, name="remember", effect="write", idempotent=True)
