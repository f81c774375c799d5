"""What an agent writes down for itself: a to-do list for this run, and memories for later ones."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import StringConstraints
from typing_extensions import TypedDict

from searoom import Tool, ToolContext, tool
from searoom.core.secrets import scrub
from searoom.memory import Memory, MemoryEntry

Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class Todo(TypedDict):
    text: str
    status: Literal["pending", "doing", "done"]


def write_todos() -> Tool:
    """A tool with which a model keeps a to-do list, in `run.notes["todos"]`."""

    async def write(ctx: ToolContext, todos: list[Todo]) -> str:
        """Replace your to-do list, which the user sees. For work of three steps or more."""
        await ctx.note({"todos": todos})
        return f"{sum(each['status'] == 'done' for each in todos)} of {len(todos)} done."

    return tool(write, name="write_todos", effect="read")


def remember(memory: Memory) -> Tool:
    """A tool with which a model keeps a fact of its own. It is a write, because it steers later runs.

    Args:
        memory: The agent's `Memory` middleware, which stores the fact and brings it back.
    """

    async def keep(ctx: ToolContext, text: Sentence) -> str:
        """Keep one lasting fact for later conversations, such as how to run the tests."""
        tainted = bool(ctx.handle.state.trail.untrusted)
        await memory.of(ctx.handle).add(MemoryEntry(scrub(text), source=ctx.run_id, untrusted=tainted))
        return "Remembered."

    return tool(keep, name="remember", effect="write", idempotent=True)
