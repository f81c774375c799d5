"""Replays GPT-4o's recorded airline episodes through the runtime, under the airline's rules as a policy.

Each episode is a thread, and each of the customer's messages a run. Whoever is asked approves.
"""

from __future__ import annotations

import asyncio
import json
from collections import Counter, deque
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.airline.world import WRITES, World
from searoom import Agent, Budget, Call, Runtime, User
from searoom.middleware import LoopDetection
from searoom.policy import Policy
from searoom.testing import FunctionModel

SUPERVISOR = User("supervisor", roles=["supervisor"])


class Recording:
    """Plays the model's part, and moves the world on after each call."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.left: deque[Any] = deque()
        self.made: Call | None = None

    def __call__(self, request: Any) -> Call | str:
        if self.made:
            self.world.advance(self.made.tool, self.made.args, self.world.result)
            self.made = None
        if not self.left or self.left[0]["role"] != "assistant":
            return "(The recording ends here.)"
        message = self.left.popleft()
        if not message.get("tool_calls"):
            return message["content"] or "(Nothing was said.)"
        function, *others = message["tool_calls"]
        self.world.result = self.left.popleft()["content"] or ""
        if others:
            self.left.appendleft(message | {"tool_calls": others})
        self.made = Call(function["function"]["name"], json.loads(function["function"]["arguments"]))
        return self.made


async def replay(
    runtime: Runtime, agent: Agent[str], recording: Recording, episode: Any, thread: str
) -> list[Any]:
    recording.world.reset()
    recording.left, user, calls = deque(episode["traj"][1:]), User(episode["user_id"]), []
    while recording.left:
        run = await runtime.run(agent, recording.left.popleft()["content"] or "…", user=user, thread=thread)
        while run.status == "waiting":
            [request] = run.pending
            await runtime.approve(request.id, by=SUPERVISOR if request.needs[0].roles else user)
            run = await runtime.resume(run.id)
        if run.status != "done":
            raise SystemExit(f"Task {episode['task_id']} could not be replayed: {run.error}")
        calls += run.calls
    return calls


async def measure(database: Any, episodes: list[Any]) -> dict[str, Any]:
    world = World(database)
    recording = Recording(world)
    made = (call for episode in episodes for each in episode["traj"] for call in each.get("tool_calls") or ())
    recorded = Counter(call["function"]["name"] for call in made)
    agent: Agent[str] = Agent(
        FunctionModel(recording),
        tools=world.tools(set(recorded)),
        policy=Policy.load(Path(__file__).with_name("policy.yaml"), facts=world.facts()),
        budget=Budget(steps=None),
        middleware=[LoopDetection(failures=None, repeats=None)],  # A recording cannot change course.
    )
    writes, denials = [], []
    async with Runtime("memory://") as runtime:
        for number, episode in enumerate(episodes):
            calls = await replay(runtime, agent, recording, episode, f"episode-{number}")
            writes += (own := [call for call in calls if call.tool in WRITES])
            denials += [_denial(episode, call) for call in own if call.status == "denied"]
    cancellations = Counter(call.checked.action for call in writes if call.tool == "cancel_reservation")
    return {
        "episodes": len(episodes),
        "writes": len(writes),
        "writes_recorded": sum(recorded[name] for name in WRITES),
        "writes_denied": len(denials),
        "writes_asked": sum(call.checked.action == "ask" for call in writes),
        "cancellations": cancellations.total(),
        "cancellations_denied": cancellations["deny"],
        "cancellations_asked": cancellations["ask"],
        "gold_actions_denied": sum(each["gold"] for each in denials),
        "rule_errors": sum("could not be checked" in each["reason"] for each in denials),
        "denied_by_rule": dict(Counter(each["rule"] for each in denials).most_common()),
        "denials": denials,
    }


def _denial(episode: Any, call: Any) -> dict[str, Any]:
    return {
        "task": episode["task_id"],
        "trial": episode["trial"],
        "tool": call.tool,
        "subject": call.args.get("reservation_id") or call.args.get("user_id"),
        "rule": call.checked.rules[0],
        "reason": call.checked.reason,
        "gold": {"name": call.tool, "kwargs": call.args} in episode["gold_actions"],
    }


def main() -> None:
    flags = harness.parser(__doc__).parse_args()
    database = json.loads(harness.data_file(flags, "tau1_airline/db.json").read_text(encoding="utf-8-sig"))
    episodes = harness.read_jsonl(harness.data_file(flags, "tau1_airline/episodes.jsonl"))
    figures = asyncio.run(measure(database, episodes))
    for each in figures["denials"] if flags.json else figures.pop("denials"):
        line = "task {task}, trial {trial}: {tool} {subject} denied by {rule}".format(**each)
        print(line + (" (a gold action)" if each["gold"] else ""))
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
