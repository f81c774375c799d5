"""A fixed backbone in plain Python.

Invariant: the function is only ever fed from recorded steps. What it waits for becomes a decision, and it
moves on once that decision is in the journal with its outcome. So catching up after a restart and taking
the next step are the same code, and the live coroutine is a mere cache.
"""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from types import CoroutineType
from typing import Any

from searoom.core.agent import AgentSpec
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.errors import Diverged, ToolError, UsageError
from searoom.core.messages import Message
from searoom.core.state import Step
from searoom.core.tools import Tool, ToolContext
from searoom.core.values import Args, Json, as_text, digest, jsonable, shorten
from searoom.middleware.loops import show
from searoom.planners.consulting import Unusable, worked
from searoom.planners.flow import Flow, Steps, Want, advance
from searoom.tools.define import tool

WIDEST = 100
"""How many calls and model calls one step makes. Further branches take their turn after it."""
_OF_PEOPLE: dict[str, type[Ask | Escalate]] = {"ask": Ask, "escalate": Escalate}
LOOK_UPS = 100
"""How many rounds of look-ups one step makes. The next, or a second sleep, takes a step of the budget."""


class WorkflowPlanner:
    """Runs `async def function(flow)`, whose return value is the run's output.

    After a wait or a crash the function runs again from its start, and gets the recorded results. So it must
    reach the world only through `flow`. If it then wants anything else than before, the run fails.

    Args:
        function: Takes the `Flow`. It may also return an `Answer` or a `NoPlan`.
        agents: Those that it hands over to with `flow.run`.
    """

    def __init__(
        self, function: Callable[[Flow], Awaitable[Any]], *, agents: Sequence[AgentSpec] = ()
    ) -> None:
        if not callable(function):
            raise UsageError(f"{function!r:.100} is not a workflow. Pass an `async def function(flow)`.")
        self._function = function
        self._name = f"workflow:{getattr(getattr(function, 'func', function), '__name__', 'function')}"
        self._agents = {id(agent): _handover(agent) for agent in agents}
        self.tools = list(self._agents.values())

    async def plan(self, context: Context) -> Decision:
        # Out of the cache while it moves, so that one which raised halfway is rebuilt.
        live: _Live = context.cache.pop(self, None) or _Live(self, context)
        await live.catch_up(context)
        context.cache[self] = live
        return await live.decide(context)


def _handover(agent: AgentSpec) -> Tool:
    if not isinstance(agent, AgentSpec):
        raise UsageError(f"{agent!r:.100} is not an Agent. Tools go in the agent's own tools=[...].")

    async def run(message: str, ctx: ToolContext) -> Any:
        return await ctx.run(agent, message)

    return tool(run, name=f"run_{agent.name}", effect="read", hidden=True, uses=[agent])


class _Live:
    def __init__(self, planner: WorkflowPlanner, context: Context) -> None:
        self.name, self.flow = planner._name, Flow(context, planner._agents)
        self.title = f"The {self.name.replace(':', ' ', 1)}"
        body = planner._function(self.flow)
        if not inspect.isawaitable(body):
            raise UsageError(f"{self.title} is not async. Define it with `async def`.")
        self.steps: Steps = body.__await__()
        self.wants: list[Want] = []
        self.mark = ""
        """A digest of `wants`, which the step that serves them carries in its notes."""
        self.end: Decision | None = None
        self.read = self.recalls = 0

    async def catch_up(self, context: Context) -> None:
        self.flow._context = context
        if not self.wants and not self.end:
            await self._move(context)
        for step in context.steps[self.read :]:
            # A step without the note is another planner's, or one that middleware put in place of ours.
            if note := step.decision.notes.get(self.name):
                self._feed(step, note)
                await self._move(context)
        self.read = len(context.steps)

    async def _move(self, context: Context) -> None:
        sleeps = 0
        for rounds in count():
            self.flow._moving = True
            try:
                wants = advance(self.steps)
            except StopIteration as stop:
                if isinstance(done := stop.value, Act | Ask | Escalate):
                    raise UsageError(
                        f"{self.title} returned {type(done).__name__}, but what it returns ends the run."
                        " Await flow.call, flow.ask or flow.escalate instead."
                    ) from None
                self._check_awaited()
                self.end = done if isinstance(done, Answer | NoPlan) else Answer(done, by=self.name)
            except ToolError as error:
                self.end = NoPlan(f"{self.title} stopped: {error}", by=self.name)
            finally:
                self.flow._moving = False
                self.flow._unawaited = self._unbegun()
            if self.end:
                self.wants, self.mark = [], ""
                return
            recalls = [want for want in wants if want.kind in ("recall", "sleep")]
            sleeps += any(want.kind == "sleep" for want in recalls)
            if not recalls or sleeps > 1 or rounds == LOOK_UPS:
                break
            first, self.recalls = self.recalls, self.recalls + len(recalls)
            await _together([self._recall(context, want, n) for n, want in enumerate(recalls, first)])
        # Questions wait until no branch has anything else to do, so that a person holds up the least.
        self.wants = [want for want in wants if want.kind not in _OF_PEOPLE][:WIDEST] or wants[:1]
        self.mark = digest([[want.kind, want.what] for want in self.wants], 8)

    def _unbegun(self) -> list[CoroutineType[Any, Any, Any]]:
        made = self.flow._unawaited
        return [each for each in made if inspect.getcoroutinestate(each) == inspect.CORO_CREATED]

    def _check_awaited(self) -> None:
        if forgotten := self._unbegun():
            for each in forgotten:
                each.close()
            raise UsageError(
                f"{self.title} ended, but never awaited flow.{forgotten[0].__name__}(...), so that was not"
                " done. Put `await` before it."
            )

    async def _recall(self, context: Context, want: Want, number: int) -> None:
        look_up, untrusted = want.how
        want.value = await context.recall(f"{self.name}/{number}", look_up, untrusted=untrusted)
        want.done = True

    def _feed(self, step: Step, note: Args) -> None:
        calls = [want for want in self.wants if want.kind == "call"]
        if note["wants"] != self.mark:
            raise Diverged(
                f"{self.title} ran again and went another way at step {step.number}. It was to"
                f" {_recorded(step)}, and now it is to {_wanted(self.wants)}. Put its code back as it was,"
                " and take times, random values and look-ups from the flow."
            )
        # Middleware may have left calls out. Those are still wanted.
        records = list(step.calls)
        whole = len(records) == len(calls)
        for want in calls:
            record = next((r for r in records if whole or [r.tool, r.call.args] == want.what), None)
            if record:
                records.remove(record)
                want.done, want.value = True, jsonable(record.result)
                want.error = None if worked(record) else ToolError(as_text(record.result))
        prompts = (want for want in self.wants if want.kind == "generate")
        for want, said in zip(prompts, note.get("said") or (), strict=True):
            want.done, want.value = True, said.get("text")
            want.error = ToolError(said["error"]) if "error" in said else None
        if self.wants[0].kind in _OF_PEOPLE and step.reply is not None:
            self.wants[0].done, self.wants[0].value = True, step.reply
        self.flow._patches.clear()
        if calls:
            self.flow._paused = False

    async def decide(self, context: Context) -> Decision:
        last = context.steps[-1] if context.steps else None
        if self.end:
            if last and isinstance(draft := last.decision, Answer) and draft.objection:
                return NoPlan(f"{self.title}'s output was sent back: {draft.objection}", by=self.name)
            return replace(self.end, notes=self._notes(context, self.end.notes))
        note: Args = {"wants": self.mark}
        grounds: dict[str, Any] = {"by": self.name, "goal": self.flow.goal}
        grounds["notes"] = self._notes(context, {self.name: note})
        if turn := _OF_PEOPLE.get(self.wants[0].kind):
            return turn(self.wants[0].what, **grounds)
        calls, text = [want.how for want in self.wants if want.kind == "call"], ""
        if prompts := [want for want in self.wants if want.kind == "generate"]:
            note["said"] = await _together([_generate(context, want) for want in prompts])
            text = "\n".join(shorten(said.get("text", said.get("error")), 200) for said in note["said"])
            grounds["evidence"] = [f"Asked a model: {shorten(want.what, 200)}" for want in prompts]
        if self.flow._paused and last and last.progress != "better":
            grounds["progress"] = "unknown"
        return Act(calls, text, **grounds)

    def _notes(self, context: Context, own: Mapping[str, Json]) -> Args:
        """One patch with the effect of all those that the function has made since the last step."""
        patch: Args = {}
        for changes in self.flow._patches:
            patch = _then(patch, changes, context.notes)
        return patch | dict(own)


def _then(first: Json, second: Json, old: Json) -> Json:
    """Two merge patches as one. Where the first replaces an object, the fields that it had must still go."""
    if not isinstance(second, dict):
        return second
    old = old if isinstance(old, Mapping) else {}
    first = first if isinstance(first, dict) else dict.fromkeys(old)
    return first | {name: _then(first.get(name, {}), part, old.get(name)) for name, part in second.items()}


async def _generate(context: Context, want: Want) -> Args:
    consultant, output, check = want.how
    try:
        messages = [Message("user", want.what)]
        advice = await consultant.typed(context, output, messages, context.instructions, check)
    except Unusable as error:
        return {"error": str(error)}
    return {"text": advice.text}


async def _together(work: list[Awaitable[Any]]) -> list[Any]:
    """Nothing is left running when one fails, so nothing is recorded after the run has stopped."""
    if len(work) == 1:
        return [await work[0]]
    results = await asyncio.gather(*work, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _recorded(step: Step) -> str:
    if isinstance(step.decision, Ask):
        return f'ask "{step.decision.question}"'
    if isinstance(step.decision, Escalate):
        return f'escalate "{step.decision.reason}"'
    if not step.calls and not step.decision.evidence:
        return "pause"
    return "call " + ", ".join(show(record.call) for record in step.calls) if step.calls else "ask a model"


def _wanted(wants: Sequence[Want]) -> str:
    said = [
        f"call {show(want.how)}" if want.kind == "call" else f'{want.kind} "{shorten(want.what, 160)}"'
        for want in wants[:5]
    ]
    return ", ".join(said) or "end"
