"""Sub-agents and handoffs. Both are child runs, within their parent's budget and policy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from searoom import (
    Act,
    Agent,
    Answer,
    Call,
    CallRecord,
    Context,
    Decision,
    NoPlan,
    Tool,
    ToolContext,
    ToolError,
    UsageError,
    tool,
)
from searoom.core.values import as_text, jsonable, shorten
from searoom.middleware import Middleware, NextStep, RunHandle

HANDED = 40_000
"""The most characters of a conversation that go with a handoff."""
HANDOVER = (
    "This conversation is handed to you. Reason: {reason}\n\n<conversation>\n{conversation}\n</conversation>"
    "\n\nAnswer the user's last message:\n{message}"
)


def subagent(agent: Agent[Any], *, task: Any = str, name: str = "", description: str = "") -> Tool:
    """A tool that gives a task to another agent, and returns its output. Several calls run in parallel.

    Args:
        agent: The child, which sees only its task.
        task: The task's type. Anything but text reaches the agent as JSON.
        name: The tool's name. The default is the agent's.
        description: When to use it. The default is the start of its instructions.
    """

    async def delegate(ctx: ToolContext, task: Any) -> Any:
        return await ctx.run(agent, as_text(jsonable(task)))

    delegate.__annotations__["task"] = task
    about = description or f"Give a task to another agent, which sees nothing but the task. {_about(agent)}"
    return tool(delegate, name=name or _name(agent), description=about.strip(), effect="read", uses=[agent])


def _name(agent: Agent[Any]) -> str:
    if not isinstance(agent, Agent):
        raise UsageError(f"{agent!r:.100} is not an Agent.")
    return re.sub(r"[^\w-]", "_", agent.name)


def _about(agent: Agent[Any]) -> str:
    _name(agent)
    start = shorten(agent.instructions.strip().partition("\n")[0], 200)
    return f"Its instructions begin: {start}" if start else ""


async def hand_back(reason: str) -> str:
    """Give the conversation back, if the user's last message is not for you."""
    return reason


class Handoff(Middleware):
    """Lets an agent hand its conversation to one of `agents`, through a `hand_to_NAME` tool.

    That agent's answer is the run's, and later messages in the thread go straight to it, until it fails or
    hands them back. A `subagent`, in contrast, answers to the agent that called it.

    Args:
        agents: Those that may take the conversation.
        back: Give this agent the `hand_back` tool, for when it is the one handed to.
    """

    def __init__(self, *agents: Agent[Any], back: bool = False) -> None:
        handing = [self._tool(agent) for agent in agents]
        self._names = [each.name for each in handing]
        self.tools = [*handing, *([tool(hand_back, effect="read")] if back else [])]

    def _tool(self, agent: Agent[Any]) -> Tool:
        async def hand_over(ctx: ToolContext, reason: str) -> Any:
            message = await ctx.recall("conversation", lambda: self._handover(ctx.handle, reason))
            try:
                return await ctx.run(agent, message)
            except ToolError as error:
                return f"The conversation is yours again. {error}"

        about = f"Hand the conversation to {_name(agent)}, who then answers the user. {_about(agent)}"
        name = f"hand_to_{_name(agent)}"
        return tool(hand_over, name=name, description=about.strip(), effect="read", uses=[agent])

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        for record in context.results if context.since_message else ():
            if record.tool == "hand_back" and record.ok:
                return NoPlan(f"It handed the conversation back: {record.args['reason']}", by="handoff")
            if record.tool in self._names and _answered(record):
                return Answer(record.nested[-1].result, by="handoff")
        if not context.since_message:
            last = max(self._handoffs(run), key=lambda record: record.at, default=None)
            if last and _answered(last):
                return Act([Call(last.tool, last.args)], by="handoff")
        return await proceed(context)

    def _handoffs(self, run: RunHandle) -> Iterator[CallRecord]:
        return (record for name in self._names for record in run.state.trail.calls(name))

    def _handover(self, run: RunHandle, reason: str) -> str:
        """The conversation as text, with the calls that were made after earlier handoffs in their place."""
        children = {each.call.id: each.nested[-1].child for each in self._handoffs(run) if each.nested}
        lines = []
        for message in run.context().messages:
            if child := children.get(message.call_id):
                done = (record for record in run.state.trail.results if record.run_id == child)
                lines += [f"call: {r.tool}({as_text(r.args)})\nresult: {_brief(r.result)}" for r in done]
            elif message.role == "tool":
                lines.append(f"result: {_brief(message.content)}")
            else:
                lines += [f"{message.role}: {_indented(message.content)}"] if message.content else []
                lines += [
                    f"call: {c.tool}({as_text(c.args)})" for c in message.calls if c.tool not in self._names
                ]
        conversation = "\n".join(lines)[-HANDED:]
        return HANDOVER.format(reason=reason, conversation=conversation, message=run.state.message)


def _indented(text: str) -> str:
    """So that no line of a result can pass for a turn of the user's."""
    return "\n  ".join(text.splitlines())


def _brief(value: Any) -> str:
    return _indented(shorten(as_text(value), 4000))


def _answered(record: CallRecord) -> bool:
    return record.ok and bool(record.nested) and record.nested[-1].ok
