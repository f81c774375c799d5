"""Hierarchical task networks: written methods first, and a model's decomposition where there is none.

A whole plan is found, with backtracking, before the first call. When a call fails, only the smallest task
around it that can be done another way is planned again.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from inspect import getdoc, signature
from typing import Any

from searoom.core.checks import counted
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Decision, NoPlan
from searoom.core.errors import ToolError, UsageError, suggest
from searoom.core.messages import Call
from searoom.core.model import Model
from searoom.core.offload import resolved
from searoom.core.trail import CallRecord
from searoom.core.values import Args, Json, as_text, jsonable, shorten
from searoom.middleware.loops import show
from searoom.planners.consulting import ATTEMPTS, Consultant, Unusable, grounded, misfit, worked

NAME = "hierarchy"
DEEPEST = 50
PROMPT = """\
Break the task into subtasks, in order. Each is a tool or a known task, with its arguments.
Each one's preconditions must hold in the state that those before it leave."""


@dataclass
class Subtask:
    name: str
    args: dict[str, Any] = field(default_factory=dict)


@dataclass
class Decomposition:
    subtasks: list[Subtask]


class HierarchicalPlanner:
    """Breaks a task down into calls, by written methods first and by a model where there is none.

    A task is a `Call`: of a tool, of a name in `methods`, or of any other name, for the model to break up.

    Args:
        task: The top task, or a function of the context that returns it, or a decision to make first.
            The default is the run's message.
        methods: By task, functions of the state and the task's arguments, tried in order. Each returns the
            subtasks, or `None` if it does not apply.
        operators: By tool, a function of a copy of the state and the call's arguments that returns the state
            after it. If its precondition does not hold, it raises `ToolError` or returns `None`.
        state: JSON; or a function of the context that reads it from the world, before each step.
        answer: A function of the context that gives the output. The default is the last call's result.
        expansions: How many tasks one search for a plan may look at.
        consultations: How many decompositions it may ask of the model.
        model: The default is the agent's.
        prompt: What the model is told, beside the agent's instructions.
    """

    def __init__(
        self,
        task: Call | Callable[[Context], Any] | None = None,
        *,
        methods: Mapping[str, Sequence[Callable[..., Sequence[Call] | None]]] | None = None,
        operators: Mapping[str, Callable[..., Json]] | None = None,
        state: Json | Callable[[Context], Any] = None,
        answer: Callable[[Context], Any] | None = None,
        expansions: int = 2000,
        consultations: int = 10,
        model: Model | str | None = None,
        prompt: str = PROMPT,
    ) -> None:
        counted(expansions=expansions, consultations=consultations)
        self._task, self._methods, self._operators = task, methods or {}, operators or {}
        for name, given in self._methods.items():
            if not isinstance(given, Sequence) or not all(map(callable, given)):
                raise UsageError(f'The methods of "{name}" must be a list of functions.')
        if not (task is None or isinstance(task, Call) or callable(task)):
            raise UsageError(
                f'{task!r:.100} is not a task. Pass one such as Call("travel", {{"to": "Rome"}}).'
            )
        self._start: Any = {} if state is None else state
        self._answer = answer
        self._expansions, self._consultations = expansions, consultations
        self._decomposer = Consultant("decomposer", prompt, model)

    async def plan(self, context: Context) -> Decision:
        # An entry of the plan is a task with those that it is `under`, the top one first.
        if (notes := context.notes.get(NAME)) is None:
            task = await resolved(self._task(context)) if callable(self._task) else self._task
            if isinstance(task, Decision):
                return task
            return await self._seek(context, [[_entry(task or Call(context.goal), [])]], [])
        plan, place = notes["plan"], notes["at"]
        if place < len(plan) and (made := context.steps[notes["step"]].calls):
            if not worked(made[0]):
                return await self._repair(context, plan[place:], f"failed: {as_text(made[0].result)}")
            place += 1
        if place < len(plan) and callable(self._start):
            try:
                self._after(await self._state(context), _call(plan[place]))
            except ToolError as error:
                return await self._repair(context, plan[place:], f"can no longer run: {error}")
        return await self._go(context, plan, place, {}, [])

    async def _go(
        self, context: Context, plan: list[Args], place: int, changes: Args, evidence: list[str]
    ) -> Decision:
        notes = {NAME: changes | {"at": place, "step": len(context.steps)}}
        if place == len(plan):
            results = [record.result for record, _ in _made(context) if worked(record)] or ["Nothing to do."]
            output = await resolved(self._answer(context)) if self._answer else results[-1]
            decision = output if isinstance(output, Decision) else Answer(output)
            return grounded(decision, *evidence, by=NAME, notes=notes)
        under = plan[place]["under"]
        methods = self._methods.get(under[-1]["name"], ()) if under else ()
        return Act(
            [_call(plan[place])],
            by=under[-1]["by"] if under else NAME,
            goal=" > ".join(show(_call(each)) for each in under),
            options=[getattr(m, "__name__", "method") for m in methods],
            evidence=[*evidence, f"Step {place + 1} of a checked plan of {len(plan)}."],
            notes=notes,
        )

    async def _repair(self, context: Context, rest: list[Args], why: str) -> Decision:
        under, agendas = rest[0]["under"], []
        for depth in reversed(range(len(under))):
            outside = [each for each in rest if under[depth] not in each["under"]]
            agendas.append(
                [_entry(_call(under[depth]), under[:depth]) | {"was": under[depth]["id"]}, *outside]
            )
        return await self._seek(context, agendas, [shorten(f"{show(_call(rest[0]))} {why}", 400)])

    async def _seek(self, context: Context, agendas: list[list[Args]], evidence: list[str]) -> Decision:
        search, state = _Search(self, context), await self._state(context)
        for agenda in agendas:
            if (plan := await search.run(state, agenda)) is not None:
                return await self._go(context, plan, 0, {"plan": plan}, evidence + search.faults[-5:])
        verdict = "No plan was found within the limits." if search.spent else "There is no plan."
        return NoPlan(" ".join([verdict, *evidence, *search.faults[-3:]]), by=NAME)

    async def _state(self, context: Context) -> Json:
        if callable(self._start):
            return await context.recall(f"{NAME}/{len(context.steps)}", lambda: self._start(context))
        state = self._start
        for record, _ in _made(context):
            if worked(record):
                # As an approver may have edited them, but without the defaults that validation filled in.
                args = {name: record.args.get(name, value) for name, value in record.call.args.items()}
                state = self._after(state, Call(record.tool, args))
        return state

    def _after(self, state: Json, call: Call) -> Json:
        """The state that a call leaves. Raises `ToolError` if its precondition does not hold."""
        if call.tool not in self._operators:
            return state
        state = self._operators[call.tool](deepcopy(state), **call.args)
        if state is None or state is False:
            raise ToolError("Its precondition does not hold.")
        return state


class _Search:
    """Depth first, left to right. It only predicts: no tool runs."""

    def __init__(self, planner: HierarchicalPlanner, context: Context) -> None:
        self.planner, self.context, self.made = planner, context, _made(context)
        self.tools = {tool.name for tool in context.tools}
        self.faults: list[str] = []
        self.expansions = self.consultations = 0
        self.spent = False

    async def run(self, state: Json, agenda: list[Args]) -> list[Args] | None:
        failed = [Call(record.tool, record.call.args) for record, _ in self.made if not worked(record)]
        # What a task did before it broke is not done again when it is planned again.
        done = [
            Call(record.tool, record.call.args)
            for record, entry in self.made
            if worked(record) and any(agenda[0].get("was") == each["id"] for each in entry["under"])
        ]
        stack: list[tuple[Json, list[Args], list[Args], list[Call], int]] = [(state, agenda, [], done, 0)]
        while stack:
            state, agenda, plan, done, tried = stack.pop()
            if not agenda:
                return plan
            if (expansions := self.expansions + 1) > self.planner._expansions:
                self.spent = True
                break
            self.expansions, (entry, *rest) = expansions, agenda
            task, methods = _call(entry), self.planner._methods.get(entry["name"])
            try:
                if methods is None and (task.tool in self.tools or self.context.forbidden(task.tool)):
                    if task in done:
                        stack.append((state, rest, plan, _without(done, task), 0))
                        continue
                    if fault := "It was tried, and failed." if task in failed else misfit(self.context, task):
                        raise ToolError(fault)
                    stack.append((self.planner._after(state, task), rest, [*plan, entry], done, 0))
                elif tried < (ATTEMPTS if methods is None else len(methods)):
                    stack.append((state, agenda, plan, done, tried + 1))
                    subtasks, by = await self._decompose(state, entry, methods and methods[tried])
                    stack.append((state, [*self._below(entry, subtasks, by), *rest], plan, done, 0))
            except (ToolError, TypeError, ValueError, LookupError) as error:
                # Written code that trips over a model's arguments rules them out. Otherwise it has a bug.
                guessed = any(each["by"].startswith("model:") for each in entry["under"])
                if not (guessed or isinstance(error, ToolError)):
                    raise
                self.faults.append(shorten(f"Ruled out {show(task)}: {error}", 400))
        return None

    def _below(self, entry: Args, subtasks: Sequence[Call], by: str) -> list[Args]:
        # A task that is planned again keeps its id, so that what was done under it is still known.
        mark = entry.get("was") or f"{len(self.context.steps)}.{self.expansions}"
        parent = {"id": mark, "name": entry["name"], "args": entry["args"], "by": by}
        return [_entry(each, [*entry["under"], parent]) for each in subtasks]

    async def _decompose(self, state: Json, entry: Args, method: Any) -> tuple[Sequence[Call], str]:
        if len(entry["under"]) >= DEEPEST:
            self.spent = True
            raise ToolError(f"Tasks may nest {DEEPEST} deep at most.")
        if not method:
            return await self._consult(state, _call(entry))
        name = getattr(method, "__name__", "method")
        subtasks = method(deepcopy(state), **entry["args"])
        if subtasks is None or subtasks is False:
            raise ToolError(f"The method {name} does not apply.")
        if not isinstance(subtasks, list | tuple) or not all(isinstance(each, Call) for each in subtasks):
            raise UsageError(
                f"The method {name} returned {subtasks!r:.100}. Return a list of Calls, or None."
            )
        return subtasks, f"method:{name}"

    async def _consult(self, state: Json, task: Call) -> tuple[Sequence[Call], str]:
        if self.consultations >= self.planner._consultations:
            self.spent = True
            raise ToolError("The model has been asked as often as it may be.")
        self.consultations += 1
        methods = self.planner._methods
        known = [*self.tools, *methods]

        def unknown(reply: Decomposition) -> str | None:
            name = next((each.name for each in reply.subtasks if each.name not in known), None)
            if name is None:
                return None if reply.subtasks else "Give at least one subtask."
            return f'There is no tool or task "{name}".{suggest(name, known)}'

        facts = {
            "Task": show(task) if task.args else task.tool,
            "State": state,
            "Known tasks": [_described(name, each[0]) for name, each in methods.items() if each],
            "Preconditions": {name: getdoc(op) for name, op in self.planner._operators.items() if getdoc(op)},
            "Did not work": self.faults[-5:],
        }
        try:
            advice = await self.planner._decomposer.ask(self.context, Decomposition, facts, unknown)
        except Unusable as error:
            raise ToolError(str(error)) from None
        self.faults += advice.evidence
        return [Call(each.name, each.args) for each in advice.value.subtasks], advice.by


def _described(name: str, method: Callable[..., Any]) -> str:
    return f"{name}({', '.join(list(signature(method).parameters)[1:])}) {getdoc(method) or ''}".strip()


def _without(calls: list[Call], call: Call) -> list[Call]:
    place = calls.index(call)
    return calls[:place] + calls[place + 1 :]


def _entry(task: Call, under: list[Args]) -> Args:
    return {"name": task.tool, "args": jsonable(task.args), "under": under}


def _call(entry: Args) -> Call:
    return Call(entry["name"], entry["args"])


def _made(context: Context) -> list[tuple[CallRecord, Args]]:
    """The calls that plans have made, each with its entry."""
    made, plan = [], list[Args]()
    for step in context.steps:
        if note := step.decision.notes.get(NAME):
            plan = note.get("plan", plan)
            made += [(record, plan[note["at"]]) for record in step.calls[:1] if note["at"] < len(plan)]
    return made
