"""Plan and revise: act on a typed plan, compare each result with what was expected, and repair what broke."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from itertools import takewhile
from typing import Any

from searoom.core.checks import counted
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, NoPlan
from searoom.core.errors import UsageError
from searoom.core.messages import Call
from searoom.core.model import Model
from searoom.core.offload import resolved
from searoom.core.values import Args, Json, as_text, jsonable, shorten
from searoom.planners import plans
from searoom.planners.consulting import Consultant, Unusable, answer_shape, heard, paragraphs, worked
from searoom.planners.plans import PlanStep, Revision, Situation

NAME = "revising"
PROMPT = """\
Plan the tool calls that fulfil the user's request. They are made for you, and you see the results.
- Give each step a short `id`, and list in `after` the steps that must come before it.
- An argument "$ID" or "$ID.field" stands for the result of an earlier step.
- `expect` holds the fields that the result must have for the plan to go on, or null for any success.
- When a step is broken, change as little as you can. A step with the same id replaces it, `drop` removes
  steps, and the rest stay. Never repeat what is done.
- Once the results fulfil the request, or nothing can, give no steps and write the `answer`. If you need
  something that only the user knows, give no steps and write a `question`."""


class RevisingPlanner:
    """Acts on a typed plan, compares each result with what was expected, and repairs what broke.

    It plans only at the start, when a step breaks, when a person speaks, and at the end.

    Args:
        propose: In place of the model, a function of the context and the `Situation` that returns a
            `Revision`. It is checked like the model's.
        compare: A function of a step and its result that says what is wrong with it, or returns `None`.
        horizon: Also look at the plan again after this many of its steps.
        repairs: How many times the plan may break before the run fails.
        model: The default is the agent's.
        prompt: What the model is told, beside the agent's instructions.
    """

    def __init__(
        self,
        propose: Callable[[Context, Situation], Any] | None = None,
        *,
        compare: Callable[[PlanStep, Json], str | None] = plans.surprise,
        horizon: int | None = None,
        repairs: int = 10,
        model: Model | str | None = None,
        prompt: str = PROMPT,
    ) -> None:
        counted(repairs=repairs, horizon=1 if horizon is None else horizon)
        if propose is not None and not callable(propose):
            raise UsageError("RevisingPlanner's first argument is a function. Pass a model as model=.")
        self._propose, self._compare, self._horizon, self._repairs = propose, compare, horizon, repairs
        self._model, self._prompt = model, prompt

    async def plan(self, context: Context) -> Decision:
        board = _Board(context)
        board.observe(self._compare)
        notes, calls = board.notes, board.ready()
        due = self._horizon is not None and len(board.done) - notes.get("reviewed", 0) >= self._horizon
        by, evidence = notes.get("by", NAME), list[str]()
        while not calls or board.broken or due or notes.get("heard") != heard(context):
            evidence += [f"{name} broke: {why}" for name, why in board.broken.items()]
            board.set(repairs=notes.get("repairs", 0) + bool(board.broken))
            if notes["repairs"] > self._repairs:
                return NoPlan(f"The plan broke again after {self._repairs} repairs. {evidence[-1]}", by=NAME)
            try:
                revision, by = await self._revision(context, board, evidence)
            except Unusable as error:
                return NoPlan(" ".join([str(error), *evidence]), by=NAME)
            # An answer that comes with steps was written before their results.
            if not revision.steps and (revision.question or revision.answer):
                grounds: dict[str, Any] = {"by": by, "evidence": evidence, "notes": {NAME: board.changes}}
                if revision.question:
                    return Ask(revision.question, **grounds)
                evidence += [f"Left undone: {', '.join(board.todo)}"] * bool(board.todo)
                return Answer(revision.answer, **grounds)
            evidence.append(board.apply(revision))
            calls, due = board.ready(), False
        board.set(running=[len(context.steps), list(calls)], by=by)
        return Act(
            list(calls.values()),
            by=by,
            goal=", ".join(calls),
            options=list(board.todo)[:10],
            evidence=evidence + [f"{n} expects {as_text(e)}" for n in calls if (e := board.todo[n].expect)],
            notes={NAME: board.changes},
            progress="worse" if board.surprised else None,
        )

    async def _revision(self, context: Context, board: _Board, evidence: list[str]) -> tuple[Revision, str]:
        situation = board.situation()
        records = (record for step in context.since_message for record in step.calls)
        denied = [Call(record.tool, record.call.args) for record in records if record.status == "denied"]

        def flaw(revision: Revision) -> str | None:
            return plans.flaw(context, situation, revision, denied)

        if self._propose:
            revision = await resolved(self._propose(context, situation))
            if not isinstance(revision, Revision):
                raise UsageError(f"The plan's function returned {revision!r:.100}. Return a Revision.")
            if fault := flaw(revision):
                raise Unusable(f"The plan is not usable. {fault}")
            return revision, f"rule:{getattr(self._propose, '__name__', 'function')}"
        facts = {
            "Done": list(situation.results),
            "Broken": situation.broken,
            "Still to do": [asdict(step) for step in situation.todo.values()],
        }
        planner = Consultant("planner", paragraphs(self._prompt, answer_shape(context)), self._model)
        advice = await planner.ask(context, Revision, facts, flaw)
        evidence += advice.evidence
        return advice.value, advice.by


class _Board:
    """The plan as the notes have it, and the changes that this step makes to them."""

    def __init__(self, context: Context) -> None:
        self.context, self.notes = context, dict(context.notes.get(NAME, {}))
        # A step is kept in a list, because a merge patch would mix an object with the one that it replaces.
        self.todo = {name: PlanStep(**step) for name, [step] in self.notes.get("todo", {}).items()}
        self.done: dict[str, list[int]] = dict(self.notes.get("done", {}))
        """Where each result is: the index of a step, and of its call."""
        self.broken: dict[str, str] = dict(self.notes.get("broken", {}))
        self.written: dict[str, list[int]] = dict(self.notes.get("written", {}))
        self.reads = {tool.name for tool in context.tools if tool.effect == "read"}
        self.changes: Args = {}
        self.surprised = False

    def set(self, **values: Json) -> None:
        self.changes |= {name: value for name, value in values.items() if self.notes.get(name) != value}
        self.notes |= values

    def _put(self, table: str, name: str, value: Any) -> None:
        entries = getattr(self, table)
        entries.pop(name) if value is None else entries.update({name: value})
        self.changes.setdefault(table, {})[name] = [asdict(value)] if isinstance(value, PlanStep) else value

    def _results(self, places: Mapping[str, list[int]]) -> dict[str, Json]:
        steps = self.context.steps
        return {name: jsonable(steps[step].calls[call].result) for name, (step, call) in places.items()}

    def situation(self) -> Situation:
        return Situation(
            self._results(self.done), dict(self.broken), dict(self.todo), self._results(self.written)
        )

    def observe(self, compare: Callable[[PlanStep, Json], str | None]) -> None:
        index, names = self.notes.get("running") or (0, [])
        records = self.context.steps[index].calls if names else []
        for place, (name, record) in enumerate(zip(names, records, strict=False)):
            if not worked(record):
                fault: str | None = f"{record.status}: {shorten(as_text(record.result), 300)}"
            elif fault := compare(self.todo[name], record.result) if record.ok else None:
                self.surprised = index == len(self.context.steps) - 1
                if record.tool not in self.reads:
                    self._put("written", name, [index, place])
            if fault:
                self._put("broken", name, fault)
            else:
                self._put("done", name, [index, place])
                self._put("todo", name, None)
        self.set(running=None)

    def apply(self, revision: Revision) -> str:
        situation = self.situation()
        todo = plans.revised(situation, revision)
        dropped = [name for name in self.todo if name not in todo]
        for name in dropped:
            self._put("todo", name, None)
        for name in list(self.broken):
            self._put("broken", name, None)
        for step in revision.steps:
            if plans.repeats(situation, step):
                self._put("done", step.id, self.written[step.id])
            self._put("todo", step.id, None if step.id in self.done else PlanStep(**jsonable(asdict(step))))
        for name in list(self.written):
            self._put("written", name, None)
        self.set(reviewed=len(self.done), heard=heard(self.context))
        planned = [step.id for step in revision.steps]
        parts = {"Planned": planned, "Dropped": dropped, "Kept": [n for n in todo if n not in planned]}
        return " ".join(f"{verb} {', '.join(names)}." for verb, names in parts.items() if names)

    def ready(self) -> dict[str, Call]:
        """The next reads together, or else one write, whose result may change what should follow."""
        ids = {*self.todo, *self.done}
        free = [step for step in self.todo.values() if self.done.keys() >= {*plans.needs(step, ids)}]
        free = [step for step in free if step.id not in self.broken]
        calls = {}
        for step in list(takewhile(lambda each: each.tool in self.reads, free)) or free[:1]:
            results = self._results({name: self.done[name] for name in plans.references(step.args, ids)})
            try:
                calls[step.id] = Call(step.tool, plans.filled(step.args, results))
            except LookupError as error:
                self._put("broken", step.id, str(error))
        return calls
