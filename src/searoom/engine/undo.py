"""Undo is a run like any other: its planner proposes each compensation, latest first, to the same gate."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from searoom.core import offload
from searoom.core.agent import AgentSpec
from searoom.core.budget import Budget
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Decision
from searoom.core.messages import Call
from searoom.core.model import ToolSpec
from searoom.core.state import State
from searoom.core.tools import Tool, ToolContext
from searoom.core.trail import CallRecord
from searoom.core.values import Args, Json, as_text
from searoom.engine.host import Host
from searoom.journal import loading
from searoom.tools.define import reachable
from searoom.tools.schemas import context_parameter


def undo_id(run_id: str, number: int) -> str:
    return f"{run_id}~undo{number}"


async def undoing_agent(host: Host, agent: AgentSpec, target: str, own_id: str) -> AgentSpec:
    """The agent's name, policy and dependencies, with compensations for tools."""
    states = await loading.family(host.journal, loading.fold(await host.journal.events(target)))
    writes = [
        record
        for state in states.values()
        for record in state.calls.values()
        if record.attempt and record.happened is not False
    ]
    writes.sort(key=lambda record: record.at, reverse=True)
    settled: set[str] = set()
    number = 1
    while (earlier := undo_id(target, number)) != own_id:
        settled |= _compensated(loading.fold(await host.journal.events(earlier)))
        number += 1

    listed = [tool for toolset in agent.toolsets for tool in await toolset.tools()]
    children = host.agents.children_of(agent)
    known = reachable([*agent.tools.values(), *listed])[0]
    originals = {each.subject: (states[each.run_id].call_key(each.path), each.result) for each in writes}
    tools: dict[str, Tool] = {}
    for record in writes:
        owner = agent if record.run_id == target else children.get(states[record.run_id].started.agent, agent)
        if (tool := owner.tools.get(record.tool) or known.get(record.tool)) and tool.undo:
            tools[f"{record.tool}.undo"] = _compensation(tool, tool.undo, originals)
    planner = _UndoPlanner(writes, settled, set(tools))
    return AgentSpec(
        agent.name,
        None,
        planner,
        "",
        tools,
        (),
        agent.policy,
        Budget(steps=None),
        deps=agent.deps,
        version=agent.version,
    )


def _compensated(undo: State) -> set[str]:
    return {step.decision.goal for step in undo.steps if step.calls and step.calls[0].happened is not False}


def _compensation(tool: Tool, undo: Callable[..., Any], originals: dict[str, tuple[str, Json]]) -> Tool:
    takes = inspect.signature(undo).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in takes.values())

    async def function(_context: ToolContext, **kwargs: Any) -> Any:
        key, result = originals[_context.handle.state.steps[-1].decision.goal]
        if takes_all or "result" in takes:
            kwargs["result"] = result
        if name := context_parameter(undo):
            kwargs[name] = ToolContext(_context._scope, undoes=key)
        return await offload.call(undo, **kwargs)

    spec = ToolSpec(f"{tool.name}.undo", f"Undo a call to {tool.name}.", tool.spec.parameters)
    return replace(
        tool,
        spec=spec,
        function=function,
        declared=True,
        idempotent=False,
        check=None,
        undo=None,
        preview=None,
        confirm=None,
    )


class _UndoPlanner:
    def __init__(self, writes: list[CallRecord], settled: set[str], tools: set[str]) -> None:
        self.writes, self.settled, self.tools = writes, settled, tools

    async def plan(self, context: Context) -> Decision:
        tried = {step.decision.goal: step.calls[0] for step in context.steps if step.calls}
        undone: list[Args] = []
        left: list[Args] = []
        blocked = False
        for write in self.writes:
            entry, attempt = {"tool": write.tool, "args": write.args}, tried.get(write.subject)
            if write.subject in self.settled or (attempt and attempt.ok):
                undone.append(entry)
            elif attempt:
                left.append(entry | {"reason": as_text(attempt.result)})
                blocked = True
            elif write.happened is None:
                left.append(entry | {"reason": "Nobody knows whether it happened."})
            elif f"{write.tool}.undo" not in self.tools:
                left.append(entry | {"reason": "Its tool declares no undo."})
            elif blocked:
                left.append(entry | {"reason": "A later write could not be undone, and may depend on it."})
            else:
                return Act([Call(f"{write.tool}.undo", write.args)], by="undo", goal=write.subject)
        return Answer({"undone": undone, "not_undone": left}, by="undo")
