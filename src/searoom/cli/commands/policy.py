"""Tools for a policy's author."""

from __future__ import annotations

import re
from typing import Annotated, Any

import typer

from searoom import Agent, Policy, Tool, UsageError
from searoom.cli.loading import Origin
from searoom.cli.options import AgentArgument, Store, argument, command, option
from searoom.cli.output import DONE, FAILED
from searoom.cli.store import find_run, open_runtime
from searoom.cli.views import View
from searoom.core.values import as_text
from searoom.files import read_yaml
from searoom.policy.cases import try_cases
from searoom.policy.expression import BUILT_IN
from searoom.policy.policy import UNRECORDED
from searoom.tools.define import reachable

app = typer.Typer(name="policy", help="Check a policy, and see what it would decide.", no_args_is_help=True)

PolicyOption = Annotated[
    str | None, option("FILE", "In place of the agent's own, with its facts.", "--policy")
]


@command(app)
async def check(
    target: Annotated[str, argument("AGENT", "file.py:name, module:name, a demo, or a policy's own file.")],
    file: PolicyOption = None,
    *,
    view: View,
) -> None:
    """Find unknown keys, tools, arguments and facts. A file alone is checked for its form only."""
    if target.lower().endswith((".yaml", ".yml", ".json")):
        if file:
            raise UsageError("With --policy, name the agent to check it against, as file.py:name.")
        called = re.findall(r"\b([A-Za-z_]\w*) *\(", as_text(read_yaml(target)).replace("\\n", " "), re.ASCII)
        policy, tools = Policy.load(target, dict.fromkeys(set(called) - BUILT_IN, lambda *_: None)), None
        said = "is well formed. To check its tools, arguments and facts too, name the agent."
    else:
        agent, policy = _loaded(target, file)
        tools = list(await _tools(agent, policy))
        said = f"fits the agent's {len(tools)} tool(s). Its version is {policy.version}."
    view.result({"policy": policy.name, "version": policy.version, "tools": tools}, f"{policy.name} {said}")


@command(app)
async def test(
    target: AgentArgument,
    cases: Annotated[str | None, argument("CASES", "A YAML file of examples.")] = None,
    file: PolicyOption = None,
    runs: Annotated[list[str] | None, option("RUN", "Only this run. Repeat it for more.", "--run")] = None,
    last: Annotated[int, option("N", "How many of its latest runs to read.", min=1)] = 100,
    *,
    store: Store,
    view: View,
) -> int:
    """Try example cases; or with none, list the verdicts in stored runs that would change."""
    agent, policy = _loaded(target, file)
    if cases is None:
        return await _recheck(agent, runs or [], last, store, view)
    if runs:
        raise UsageError("Give a file of cases or --run, not both.")
    outcomes = await try_cases(cases, policy, await _tools(agent, policy), agent.name)
    failed = [each for each in outcomes if not each.passed]
    lines = [f"FAILED {each.name}\n  expected: {each.expected}\n  got:      {each.got}" for each in failed]
    lines.append(f"{len(outcomes) - len(failed)} of {len(outcomes)} case(s) passed.")
    view.result({"cases": outcomes, "failed": len(failed)}, "\n".join(lines))
    return FAILED if failed else DONE


async def _recheck(agent: Agent[Any], runs: list[str], last: int, store: Store, view: View) -> int:
    async with open_runtime(store, [agent]) as runtime:
        ids = [await find_run(runtime, each) for each in runs]
        ids = ids or [info.id for info in reversed(await runtime.runs(agent=agent.name, limit=last))]
        if not ids:
            raise UsageError(f'This store has no runs of "{agent.name}". Name another, or a file of cases.')
        changes = [each for run_id in ids for each in await runtime.recheck(run_id, agent)]
    unknown = sum(UNRECORDED in each.today for each in changes)
    lines = [*map(str, changes), f"{len(changes) - unknown} verdict(s) would change in {len(ids)} run(s)."]
    if unknown:
        lines.append(f"{unknown} cannot be told, because the policy now needs a fact that {UNRECORDED}.")
    view.result({"runs": len(ids), "changes": changes, "unknown": unknown}, "\n".join(lines))
    return FAILED if changes else DONE


def _loaded(target: str, file: str | None) -> tuple[Agent[Any], Policy]:
    agent = Origin(target).load()
    policy = agent.policy
    if file:
        policy = Policy.load(file, policy.facts if isinstance(policy, Policy) else None)
        agent = agent.replace(policy=policy)
    if not isinstance(policy, Policy):
        raise UsageError(f'The agent "{agent.name}" has no Policy. Give it one, or pass --policy FILE.')
    return agent, policy


async def _tools(agent: Agent[Any], policy: Policy) -> dict[str, Tool]:
    """Toolsets are opened too: an agent loads before their tools are known, so typos in those get by."""
    tools, children = reachable(agent.tools.values())
    for toolset in (toolset for each in (agent, *children.values()) for toolset in each.toolsets):
        try:
            tools = reachable(await toolset.tools())[0] | tools
        finally:
            await toolset.close()
    policy.validate([tool.spec for tool in tools.values()])
    return tools
