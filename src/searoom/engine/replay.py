"""Reruns today's code against a recorded run, with no effects and no network.

The recorded events are folded in order. Just before each decision, the planner is asked again: that is
the position of a run that crashed there, so its model calls and look-ups get their recorded results. Just
before each verdict, the gate is asked again with the recorded facts. No tool runs, and nothing is stored.
"""

from __future__ import annotations

import difflib
import json
from collections.abc import Sequence

from searoom.core.agent import AgentSpec
from searoom.core.decisions import Decision
from searoom.core.errors import Suspended, ToolError
from searoom.core.events import Checked, Decided, Event, Prompted, Returned, Started
from searoom.core.messages import Message
from searoom.core.placeholders import PLACEHOLDER
from searoom.core.secrets import describe
from searoom.core.state import State
from searoom.core.store import Claim
from searoom.core.values import as_text, frozen
from searoom.engine import gate
from searoom.engine.decide import decide
from searoom.engine.explain import choice
from searoom.engine.generate import Unrecorded
from searoom.engine.host import Host
from searoom.engine.run import ActiveRun
from searoom.journal import loading
from searoom.tools.define import reachable


@frozen
class Difference:
    """Where today's code parts from a recorded run. Made by `Runtime.replay` and `Runtime.recheck`."""

    run_id: str
    step: int
    what: str
    """`prompt`, `decision`, `verdict` or `arguments`."""
    recorded: str
    today: str

    def __str__(self) -> str:
        head = f"Step {self.step} of {self.run_id}: the {self.what} differs."
        if "\n" not in self.recorded + self.today:
            return f"{head}\n  recorded: {self.recorded}\n  today:    {self.today}"
        lines = difflib.unified_diff(
            self.recorded.splitlines(), self.today.splitlines(), "recorded", "today", n=1, lineterm=""
        )
        return "\n".join([head, *lines])


class _Rehearsal(ActiveRun):
    replaying = True

    def record(self, event: Event) -> None:
        pass

    async def flush(self, *, always: bool = False) -> None:
        pass


async def replay(
    host: Host, run_id: str, agent: AgentSpec, *, verdicts_only: bool = False
) -> list[Difference]:
    """The first difference, if any. With `verdicts_only`, every changed verdict, and no planner runs."""
    info = await loading.find(host.journal, run_id)
    states: dict[str, State] = {}
    runs: dict[str, _Rehearsal] = {}
    found: list[Difference] = []
    known = host.agents.children_of(agent)
    for event in loading.unfold(await loading.thread_histories(host.journal, info.thread), run_id, states):
        if isinstance(event, Started) or not (
            event.run_id == run_id or event.run_id.startswith(run_id + "~call")
        ):
            continue
        state = states[event.run_id]
        if (run := runs.get(event.run_id)) is None:
            # A child whose agent is not at hand is taken as recorded, like a tool's result.
            owner = agent if event.run_id == run_id else known.get(state.started.agent)
            if owner is None:
                continue
            run = runs[event.run_id] = _Rehearsal(
                host, Claim(event.run_id, 0), state, owner, None, runs.get(state.started.parent)
            )
        difference = None
        if isinstance(event, Decided) and not verdicts_only:
            difference = await _decision(run, event.decision)
        elif isinstance(event, Checked | Returned):
            difference = await _verdict(run, event)
        if difference:
            found.append(difference)
            if not verdicts_only:
                break
    return found


async def _decision(run: _Rehearsal, recorded: Decision) -> Difference | None:
    state = run.state
    run.offer(run.agent.tools, state.listed)
    step = len(state.steps) + 1
    try:
        today = await decide(run)
    except Unrecorded as asked:
        exchanges = state.exchanges
        if earlier := next((each for each in run.reusable if each.role == asked.role), None):
            before = _request(exchanges.prompts[earlier.prompt], exchanges.saw(earlier.reply.key))
            return Difference(run.id, step, "prompt", before, _request(asked.prompt, asked.messages))
        return Difference(run.id, step, "decision", choice(recorded), f"ask the model, as {asked.role}")
    except Suspended:
        return Difference(run.id, step, "decision", choice(recorded), "wait for a person")
    except Exception as error:
        return Difference(run.id, step, "decision", choice(recorded), f"fail: {describe(error)}")
    before, after = choice(recorded), choice(today)
    return None if before == after else Difference(run.id, step, "decision", before, after)


def _request(prompt: Prompted, messages: Sequence[Message]) -> str:
    tools = (f"tool {tool.name}: {tool.description} {json.dumps(tool.parameters)}" for tool in prompt.tools)
    said = (
        f"{each.role}: {each.content}{''.join(f' {c.tool}({as_text(c.args)})' for c in each.calls)}"
        for each in messages
    )
    return "\n".join(
        [prompt.system, *tools, f"schema: {prompt.schema}", f"settings: {prompt.settings}", *said]
    )


async def _verdict(run: _Rehearsal, event: Checked | Returned) -> Difference | None:
    record = run.state.calls[event.path]
    step, tool = int(event.path.partition(".")[0]), run.agent.tools.get(record.tool)
    if tool is None and event.path.count(".") > 1:
        tool = reachable(run.agent.tools.values())[0].get(record.tool)
    if isinstance(event, Checked):
        args, facts, action = event.args, event.facts, event.action
        if event.limit or gate.rejection(run, run.matter(record.subject), record.tool, args):
            return None  # The store's totals and people's words are inputs, not code.
    elif record.checked is None and not record.child and event.status in ("ok", "error"):
        args, facts, action = record.args if event.args is None else event.args, {}, "allow"
    else:
        return None
    spec = tool.spec if tool else next((each for each in run.state.listed if each.name == record.tool), None)
    call = f"{record.tool}({as_text(args)})"
    if spec is None:
        gone = not run.agent.toolsets and event.path.count(".") == 1
        return (
            Difference(run.id, step, "arguments", call, f'there is no tool "{record.tool}"') if gone else None
        )
    try:
        if tool and not PLACEHOLDER.search(as_text(args)):
            tool.bind(args)
    except ToolError as error:
        return Difference(run.id, step, "arguments", call, str(error))
    today = await gate.judge(run, record, spec, args, event.at, facts)
    today = gate.confirmed(tool, args, today) if tool else today
    if today.action == action:
        return None
    why = f" ({', '.join(today.rules) or 'default'}: {today.reason})" if today.reason else ""
    return Difference(run.id, step, "verdict", f"{action} {call}", f"{today.action} {call}{why}")
