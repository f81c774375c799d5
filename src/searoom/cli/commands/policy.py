"""Tools for a policy's author."""

from __future__ import annotations

import dataclasses
import re
from typing import Annotated, Any

import typer

from searoom import Agent, Tool
from searoom.cli.common import (
    DONE,
    FAILED,
    JsonOption,
    StoreOption,
    asynchronous,
    find_run,
    open_runtime,
    print_json,
    say,
)
from searoom.cli.loading import load_agent
from searoom.core.errors import UsageError
from searoom.core.values import as_text
from searoom.files import read_yaml
from searoom.policy import Policy
from searoom.policy.cases import try_cases
from searoom.policy.expression import BUILT_IN
from searoom.policy.policy import UNRECORDED
from searoom.tools.define import reachable

app = typer.Typer(name="policy", help="Check a policy, and see what it would decide.", no_args_is_help=True)

PolicyOption = Annotated[
    str | None, typer.Option("--policy", metavar="FILE", help="In place of the agent's own, with its facts.")
]


@app.command()
@asynchronous
async def check(
    target: Annotated[str, typer.Argument(metavar="AGENT", help="file.py:name, module:name or a YAML file.")],
    file: PolicyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find unknown keys, tools, arguments and facts. A file alone is checked for its form only."""
    tools = None
    if target.lower().endswith((".yaml", ".yml", ".json")):
        if file:
            raise UsageError("With --policy, name the agent to check it against, as file.py:name.")
        called = set(
            re.findall(r"([A-Za-z_]\w*) *\(", as_text(read_yaml(target)).replace("\\n", " "), re.ASCII)
        )
        policy = Policy.load(target, dict.fromkeys(called - BUILT_IN, lambda *_: None))
    else:
        agent, policy = _loaded(target, file)
        tools = await _tools(agent, policy)
    if as_json:
        print_json({"policy": policy.name, "version": policy.version, "tools": tools and list(tools)})
    elif tools is None:
        say(f"{policy.name} is well formed. To check its tools, arguments and facts too, name the agent.")
    else:
        say(f"{policy.name} fits the agent's {len(tools)} tool(s). Its version is {policy.version}.")


@app.command()
@asynchronous
async def test(
    target: Annotated[str, typer.Argument(metavar="AGENT", help="file.py:name or module:name.")],
    cases: Annotated[str | None, typer.Argument(metavar="[CASES]", help="A YAML file of examples.")] = None,
    file: PolicyOption = None,
    runs: Annotated[list[str] | None, typer.Option("--run", metavar="RUN", help="Only this run.")] = None,
    last: Annotated[int, typer.Option(min=1, help="How many of the agent's latest runs.")] = 100,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Try example cases; or with none, list the verdicts in stored runs that would change."""
    agent, policy = _loaded(target, file)
    if cases is None:
        return await _recheck(agent, runs or [], last, store, as_json)
    if runs:
        raise UsageError("Give a file of cases or --run, not both.")
    outcomes = await try_cases(cases, policy, await _tools(agent, policy), agent.name)
    failed = [each for each in outcomes if not each.passed]
    if as_json:
        print_json({"cases": [dataclasses.asdict(each) for each in outcomes], "failed": len(failed)})
    else:
        for each in failed:
            say(f"FAILED {each.name}\n  expected: {each.expected}\n  got:      {each.got}")
        say(f"{len(outcomes) - len(failed)} of {len(outcomes)} case(s) passed.")
    return FAILED if failed else DONE


async def _recheck(agent: Agent[Any], runs: list[str], last: int, store: str | None, as_json: bool) -> int:
    async with open_runtime(store, [agent]) as runtime:
        ids = [await find_run(runtime, each) for each in runs]
        ids = ids or [info.id for info in reversed(await runtime.runs(agent=agent.name, limit=last))]
        if not ids:
            raise UsageError(f'This store has no runs of "{agent.name}". Name another, or a file of cases.')
        changes = [each for run_id in ids for each in await runtime.recheck(run_id, agent)]
    unknown = sum(UNRECORDED in each.today for each in changes)
    if as_json:
        print_json({"runs": len(ids), "changes": list(map(dataclasses.asdict, changes)), "unknown": unknown})
    else:
        for each in changes:
            say(str(each))
        say(f"{len(changes) - unknown} verdict(s) would change in {len(ids)} run(s).")
        if unknown:
            say(f"{unknown} cannot be told, because the policy now needs a fact that {UNRECORDED}.")
    return FAILED if changes else DONE


def _loaded(target: str, file: str | None) -> tuple[Agent[Any], Policy]:
    agent = load_agent(target, None)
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
