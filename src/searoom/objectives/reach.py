"""The most that an agent can change and spend, worked out from its policy and budgets.

Only what holds for every call counts as a bound. A limit with a `when`, or one for each value of an
argument, is listed but bounds nothing, because the planner chooses the arguments.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from searoom import Policy, Tool
from searoom.core.agent import AgentSpec
from searoom.core.values import frozen
from searoom.objectives.definition import Objective
from searoom.objectives.triggers import spelled
from searoom.policy.rules import Clause

DAY = 86400
CALLS = "calls"
Gate = Literal["denied", "asks", "unasked", "unknown"]
_STRICTEST: tuple[Gate, ...] = ("denied", "asks", "unknown", "unasked")


@frozen
class Write:
    """A tool with consequences, and the bounds that an audit found on it. Made by `audit`."""

    tool: str
    """Its name, after those of any child agents on the way to it, as in `clerk/refund`."""
    gate: Gate
    """What the policy does with it: `unasked` if some call may run with no person's word."""
    run: dict[str, float]
    """The most `calls` in one run, and the most of each limited sum. What is left out has no bound."""
    day: dict[str, float]
    """The same for one day."""
    undo: bool
    """Whether it declares a compensation."""
    evidence: list[str]
    """The rules and limits behind these, in sentences."""


def tools_of(agent: AgentSpec, above: Sequence[AgentSpec] = ()) -> Iterator[tuple[Tool, list[AgentSpec]]]:
    """Each tool that a run can reach, with the agents whose policies and budgets it must pass."""
    chain = [*above, agent]
    pending: list[Tool | AgentSpec] = list(agent.tools.values())
    for each in pending:
        if isinstance(each, Tool):
            yield each, chain
            pending += [used for used in each.uses if used not in pending]
        elif each not in chain:
            yield from tools_of(each, chain)


def spending(agent: AgentSpec, objective: Objective | None) -> tuple[dict[str, float | None], ...]:
    """For one run, and for the runs that start in one day. `None` is no bound."""
    run = {name: getattr(agent.budget, name) for name in ("steps", "tool_calls", "tokens", "cost", "seconds")}
    day: dict[str, float | None] = dict.fromkeys(["runs", *run])
    if objective:
        windows = math.ceil(DAY / objective._budget._seconds)
        day |= {name: limit * windows for name, limit in objective._budget._limits.items()}
        for name, each in run.items():
            if day["runs"] is not None and each is not None:
                day[name] = min(day[name] or math.inf, day["runs"] * each)
    return run, day


def writes(agent: AgentSpec, objective: Objective | None) -> list[Write]:
    runs = spending(agent, objective)[1]["runs"]
    reached = tools_of(agent)
    return [_write(tool, chain, objective, runs) for tool, chain in reached if tool.spec.effect == "write"]


def _write(tool: Tool, chain: Sequence[AgentSpec], objective: Objective | None, runs: float | None) -> Write:
    run: dict[str, float] = {}
    day: dict[str, float] = {}
    gates: list[Gate] = ["unasked"]
    evidence = [] if tool.declared else ["It declares no effect, so it counts as a write."]
    if (calls := chain[0].budget.tool_calls) is not None:
        run[CALLS] = calls
        evidence.append(f"The budget allows {calls} tool calls in a run.")
    for policy in (each.policy for each in chain if each.policy):
        if not isinstance(policy, Policy):
            gates.append("unknown")
            evidence.append(f"The audit cannot read the rules of a {type(policy).__name__}.")
            continue
        clauses = policy.covering(tool.name, "write")
        gate, why = _gate(clauses, policy.default["write"])
        gates.append(gate)
        evidence.append(why)
        for limit in (each for each in clauses if each.action == "limit"):
            evidence.append(_bound(limit, run, day, one_user=objective is not None))
    if not any(each.policy for each in chain):
        evidence.append("There is no policy, so every call may run.")
    if tool.confirm:
        evidence.append("Its own code has some calls confirmed.")
    for unit, most in run.items():
        if runs is not None:
            day[unit] = min(day.get(unit, math.inf), most * runs)
    name = "/".join([*(each.name for each in chain[1:]), tool.name])
    return Write(name, min(gates, key=_STRICTEST.index), run, day, tool.undo is not None, evidence)


def _source(function: object) -> str:
    return str(getattr(function, "source", "a function")).strip()


def _gate(clauses: Sequence[Clause], default: str) -> tuple[Gate, str]:
    def rules(action: str, *, always: bool = False) -> list[Clause]:
        sources = ((each, _source(each.condition)) for each in clauses if each.action == action)
        return [each for each, source in sources if source == "true" or (not always and source != "false")]

    for rule in rules("deny", always=True):
        return "denied", f"The {rule.place} denies every call."
    for rule in rules("ask", always=True):
        if rule.need.on_timeout != "approve":
            return "asks", f"The {rule.place} asks {rule.need.who()} about every call."
    for rule in rules("ask"):
        if rule.need.on_timeout == "approve":
            return "unasked", f"The {rule.place} approves a call when nobody answers in time."
    if allowing := rules("allow"):
        said = (f"The {each.place} allows a call if: {_source(each.condition)}." for each in allowing)
        return "unasked", " ".join(said)
    if default == "allow":
        return "unasked", "The policy allows a write that no rule matches."
    if default == "deny" and not rules("ask"):
        return "denied", "No rule allows it, and the policy denies a write that no rule matches."
    people = [each.need.who() for each in rules("ask")] + ["the run's own user"] * (default == "ask")
    return "asks", f"No rule allows it, so a call needs {', or '.join(dict.fromkeys(people))}."


def _bound(limit: Clause, run: dict[str, float], day: dict[str, float], *, one_user: bool) -> str:
    amount, per = _source(limit.amount), _source(limit.per)
    unit = CALLS if amount == "1" else f"sum of {amount}"
    scope = next((each for each in ("run", "thread", "user", "agent") if per.startswith(f'["{each}", ')), "")
    said = f"The {limit.place} allows {limit.max:,.15g} {unit} for each {scope or per}"
    said += f" in {spelled(limit.window)}" if limit.window else ""
    if (when := _source(limit.condition)) != "true":
        return f"{said}, but only counts a call if: {when}."
    if not scope:
        return f"{said}, of which there may be any number."
    # A run can wait for longer than any window, so only a limit without one bounds it.
    if not limit.window:
        run[unit] = min(run.get(unit, math.inf), limit.max)
    if scope == "agent" or (scope == "user" and one_user):
        windows = math.ceil(DAY / limit.window) if limit.window else 1
        day[unit] = min(day.get(unit, math.inf), limit.max * windows)
    return said + "."
