"""Search as a planner: find a whole plan in a world model, and then propose its calls one at a time."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Decision, NoPlan
from searoom.core.errors import UsageError, suggest
from searoom.core.messages import Call
from searoom.core.offload import resolved
from searoom.core.tools import Tool
from searoom.core.trail import CallRecord
from searoom.core.values import as_text, digest, shorten
from searoom.planners.guiding import FromModel, Guide, plain
from searoom.search import Limits, Problem, Reject, Result, best_first, repair
from searoom.search.problem import brief

NAME = "search"


class SearchPlanner:
    """Searches without acting. Actions that are a `Call` then go through the gate like any others.

    `problem` may be a function of the context, which can return a decision instead, to look or ask first.
    It is called again when the plan ends or breaks. A `start` that has not changed by then is brought up to
    date with the calls that were made, unless `observed` says that it is always read from the real world.
    """

    def __init__(
        self,
        problem: Problem[Any, Any] | Callable[[Context], Any],
        *,
        algorithm: Callable[..., Awaitable[Result[Any, Any]]] | None = None,
        draft: FromModel | None = None,
        limits: Limits | None = None,
        replans: int = 3,
        observed: bool = False,
        answer: Callable[[Any, Context], Any] | None = None,
    ) -> None:
        if not (isinstance(problem, Problem) or callable(problem)):
            raise UsageError("SearchPlanner needs a searoom.search.Problem, or a function that returns one.")
        self.problem, self.draft, self.replans, self.answer = problem, draft, replans, answer
        self.algorithm: Any = algorithm or (repair if draft else best_first)
        if (getattr(self.algorithm, "func", self.algorithm) is repair) != bool(draft):
            raise UsageError("`repair` and `draft=FromModel()` go together. Pass only the draft.")
        self.observed = observed
        self.limits = limits or Limits(calls=100)

    async def plan(self, context: Context) -> Decision:
        notes = context.notes.get(NAME, {})
        heard = len(context.steps) - len(context.since_message)
        if notes.get("heard") == heard and _on_course(context) and notes["next"] < len(notes["plan"]):
            return _act(notes["plan"], notes["next"], notes={NAME: {"next": notes["next"] + 1}})
        problem = self.problem if isinstance(self.problem, Problem) else await resolved(self.problem(context))
        if isinstance(problem, Decision):
            return problem
        if not isinstance(problem, Problem):
            raise UsageError(
                f"SearchPlanner's function must return a Problem or a decision, not {problem!r}."
            )
        return await self._search(context, problem, heard)

    async def _search(self, context: Context, given: Problem[Any, Any], heard: int) -> Decision:
        for name, function in vars(given).items():
            if isinstance(function, Tool):
                raise UsageError(f"A search runs no tool. Make `{name}` a plain function that only predicts.")
        notes, guide, start = context.notes.get(NAME, {}), Guide(context, given), digest(plain(given.start))
        since = notes["since"] if notes.get("start") == start and not self.observed else len(context.steps)
        # An edit is no fault of the plan's, so it uses up no replan.
        searches = notes["searches"] - _edited(context) if notes.get("heard") == heard else 0
        failed = [record for record in _calls(context, heard) if not record.ok]
        try:
            problem = await _caught_up(context, guide.bound(), since)
        except Reject as reject:
            return NoPlan(f"The world model cannot follow what has been done: {reject}", by=NAME)
        problem = dataclasses.replace(problem, step=partial(_guarded, context, problem, failed))
        evidence = [
            f"{brief(record.call)} failed: {shorten(as_text(record.result), 200)}" for record in failed
        ]
        if searches > self.replans and not await resolved(problem.verify(problem.start)):
            return NoPlan(f"The goal was not reached in {searches} plans.", by=NAME, evidence=evidence)
        draft = []
        if self.draft:
            draft.append(await self._draft(guide, problem, evidence))
        result = await self.algorithm(problem, *draft, limits=self.limits)
        grounds: dict[str, Any] = {"by": NAME, "evidence": [*evidence, *_account(result)]}
        if isinstance(given.step, FromModel):
            grounds["evidence"].append("The states are a model's predictions.")
        if not result.solved:
            reason = " ".join([f"The search ended as {result.status}. {result.reason}", *evidence])
            return NoPlan(reason, **grounds, notes={"_search": result.evidence()})
        if not any(isinstance(action, Call) for action in result.plan):
            return await self._conclude(context, result, grounds)
        if not all(isinstance(action, Call) for action in result.plan):
            raise UsageError("A plan's actions must all be calls, or none of them.")
        plan = plain(result.plan)
        kept = {
            "plan": plan,
            "next": 1,
            "start": start,
            "since": since,
            "heard": heard,
            "searches": searches + 1,
        }
        options = [_option(node) for node in result.tree if node["parent"] == 0]
        return _act(
            plan, 0, grounds["evidence"], options=options, notes={NAME: kept, "_search": result.evidence()}
        )

    async def _draft(self, guide: Guide, problem: Problem[Any, Any], evidence: list[str]) -> list[Any]:
        if await resolved(problem.verify(problem.start)):
            return []
        try:
            return await guide.actions("planner", self.draft, problem.start)
        except Reject as reject:
            evidence.append(f"There was no draft. {reject}")
            return []

    async def _conclude(
        self, context: Context, result: Result[Any, Any], grounds: dict[str, Any]
    ) -> Decision:
        if self.answer:
            output = await resolved(self.answer(result, context))
        elif result.plan:
            output = "\n".join(as_text(plain(action)) for action in result.plan)
        else:
            done = [brief(Call(record.tool, record.args)) for record in _calls(context, 0) if record.ok]
            output = f"Done: {', '.join(done)}." if done else "Nothing needed doing."
        notes = {"_search": result.evidence()} if result.plan else {}
        return output if isinstance(output, Decision) else Answer(output, **grounds, notes=notes)


def _act(plan: list[Any], index: int, evidence: Sequence[str] = (), **grounds: Any) -> Act:
    # One call a step, because each rests on the one before, which the gate may yet deny.
    evidence = [f"Step {index + 1} of a verified plan of {len(plan)}.", *evidence]
    return Act([Call(plan[index]["tool"], plan[index]["args"])], by=NAME, evidence=evidence, **grounds)


def _calls(context: Context, since: int) -> list[CallRecord]:
    """The calls of plans, as against those that the problem's function made in order to look."""
    return [record for step in context.steps[since:] if NAME in step.decision.notes for record in step.calls]


def _as_run(context: Context, record: CallRecord) -> Call:
    """A call after any edit or rewriting, without the defaults that validation filled in."""
    schema = next((tool.parameters for tool in context.tools if tool.name == record.tool), {})
    known = schema.get("properties", {}).items()
    defaults = {name: each["default"] for name, each in known if isinstance(each, dict) and "default" in each}
    args = {n: v for n, v in record.args.items() if n in record.call.args or v != defaults.get(n, v)}
    return Call(record.tool, args)


def _edited(context: Context) -> bool:
    last = _calls(context, len(context.steps) - 1)
    return any(record.ok and _as_run(context, record).args != record.call.args for record in last)


def _on_course(context: Context) -> bool:
    last = _calls(context, len(context.steps) - 1)
    return bool(last) and all(record.ok for record in last) and not _edited(context)


async def _caught_up(context: Context, problem: Problem[Any, Any], since: int) -> Problem[Any, Any]:
    state = problem.start
    for call in (
        _as_run(context, record) for record in _calls(context, since) if record.ok or record.happened
    ):
        if (state := await resolved(problem.step(state, call))) is None:
            raise Reject(f"It gave no state after {brief(call)}.")
    return dataclasses.replace(problem, start=state)


def _guarded(
    context: Context, problem: Problem[Any, Any], failed: list[CallRecord], state: Any, action: Any
) -> Any:
    """The world model, for calls that could be made."""
    if isinstance(action, Call):
        tool = next((each for each in context.tools if each.name == action.tool), None)
        if tool is None and context.forbidden(action.tool):
            raise Reject(f"The policy forbids {action.tool}.")
        if tool is None:
            hint = suggest(action.tool, [each.name for each in context.tools])
            raise Reject(f'There is no tool "{action.tool}".{hint}')
        if any((record.tool, record.call.args) == (action.tool, plain(action.args)) for record in failed):
            raise Reject("It has been tried, and failed or was denied.")
        if problem.actions is None and (fault := _misfit(tool.parameters, plain(action.args))):
            raise Reject(f"Bad arguments: {fault}")
    return problem.step(state, action)


def _misfit(schema: Any, args: Any) -> str | None:
    import jsonschema
    import referencing

    # An empty registry, so that a `$ref` to a URL is never fetched.
    validator = jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
    return next((error.message for error in validator.iter_errors(args)), None)


def _option(node: dict[str, Any]) -> str:
    return str(node["action"]) + ("" if node["score"] is None else f" scored {node['score']:g}")


def _account(result: Result[Any, Any]) -> list[str]:
    counts = ", ".join(f"{name}: {count}" for name, count in result.counts.items())
    return [
        f"{result.reason} ({counts})",
        *(f"Dropped {d['what']}: {d['reason']}" for d in result.dropped[:5]),
    ]
