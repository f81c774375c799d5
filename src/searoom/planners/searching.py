"""Search as a planner: find a whole plan in a world model, and then propose its calls one at a time."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from searoom.core.checks import counted
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Decision, NoPlan
from searoom.core.errors import UsageError
from searoom.core.messages import Call
from searoom.core.offload import resolved
from searoom.core.trail import CallRecord
from searoom.core.values import as_text, digest, shorten
from searoom.planners.consulting import heard, misfit, worked
from searoom.planners.guiding import FromModel, Guide, plain
from searoom.search import Drop, Problem, SearchBudget, SearchResult, best_first, repair
from searoom.search.problem import brief

NAME = "search"


class SearchPlanner:
    """Finds a whole plan by search, without acting, and then proposes its calls one at a time.

    Args:
        problem: A `Problem`, or a function of the context that returns one, or a decision to look or ask
            first. The function is called again when the plan ends or breaks.
        algorithm: Such as `beam`. The default is `best_first`, or with a draft `repair`.
        draft: Has a model write the first plan, for the search to repair.
        budget: For each search. The default allows 100 calls of async functions.
        replans: How many times it may search again before the run fails.
        observed: For a function: whether its `start` is read from the real world each time, or has to be
            brought up to date with the calls that were made.
        answer: A function of the `SearchResult` and the context that gives the output, or a decision.
    """

    def __init__(
        self,
        problem: Problem[Any, Any] | Callable[[Context], Any],
        *,
        algorithm: Callable[..., Awaitable[SearchResult[Any, Any]]] | None = None,
        draft: FromModel | None = None,
        budget: SearchBudget | None = None,
        replans: int = 3,
        observed: bool | None = None,
        answer: Callable[[Any, Context], Any] | None = None,
    ) -> None:
        if not (isinstance(problem, Problem) or callable(problem)):
            raise UsageError("SearchPlanner needs a searoom.search.Problem, or a function that returns one.")
        counted(0, replans=replans)
        self._problem, self._drafter, self._replans, self._answer = problem, draft, replans, answer
        self._algorithm: Any = algorithm or (repair if draft else best_first)
        if (getattr(self._algorithm, "func", self._algorithm) is repair) != bool(draft):
            raise UsageError("`repair` and `draft=FromModel()` go together. Pass only the draft.")
        # Neither is safe to assume: one takes a write that did nothing for done, and one forgets writes.
        if observed is None and not isinstance(problem, Problem):
            raise UsageError(
                "Say where the problem's function gets its `start`: observed=True if it reads the real world"
                " each time, or observed=False to have it brought up to date with the calls that were made."
            )
        if observed and isinstance(problem, Problem):
            raise UsageError("A fixed Problem observes nothing. Pass a function that reads the world.")
        self._observed = observed
        self._budget = budget or SearchBudget(calls=100)

    async def plan(self, context: Context) -> Decision:
        notes = context.notes.get(NAME, {})
        if (
            notes.get("heard") == heard(context)
            and _on_course(context)
            and notes["next"] < len(notes["plan"])
        ):
            return _act(notes["plan"], notes["next"], notes={NAME: {"next": notes["next"] + 1}})
        problem = (
            self._problem if isinstance(self._problem, Problem) else await resolved(self._problem(context))
        )
        if isinstance(problem, Decision):
            return problem
        if not isinstance(problem, Problem):
            raise UsageError(
                f"SearchPlanner's function must return a Problem or a decision, not {problem!r}."
            )
        return await self._search(context, problem)

    async def _search(self, context: Context, given: Problem[Any, Any]) -> Decision:
        spoke = heard(context)
        notes, guide, start = context.notes.get(NAME, {}), Guide(context, given), digest(plain(given.start))
        since = notes["since"] if notes.get("start") == start else len(context.steps)
        # An edit is no fault of the plan's, so it uses up no replan.
        searches = notes["searches"] - _edited(context) if notes.get("heard") == spoke else 0
        spent = [record for record in _calls(context, spoke) if not worked(record)]
        evidence = [f"{brief(each.call)} failed: {shorten(as_text(each.result), 200)}" for each in spent]
        unseen = [record for record in _calls(context, since) if worked(record) or record.happened]
        if self._observed:
            # A write that left no trace is not made again: the world may only be slow to show it.
            futile = [record for record in _calls(context, max(since, spoke)) if record.ok]
            evidence += [f"{brief(each.call)} changed nothing that can be seen." for each in futile]
            spent, unseen = spent + futile, [record for record in unseen if record.status == "dry"]
        try:
            problem = await _caught_up(context, guide.bound(), unseen)
        except Drop as drop:
            return NoPlan(f"The world model cannot follow what has been done: {drop}", by=NAME)
        problem = dataclasses.replace(problem, step=partial(_guarded, context, problem, spent))
        if unseen:
            evidence.append("The present state is predicted from the calls that were made, and not observed.")
        if searches > self._replans and not await resolved(problem.verify(problem.start)):
            return NoPlan(f"The goal was not reached in {searches} plans.", by=NAME, evidence=evidence)
        draft = []
        if self._drafter:
            draft.append(await self._draft(guide, problem, evidence))
        result = await self._algorithm(problem, *draft, budget=self._budget)
        grounds: dict[str, Any] = {"by": NAME, "evidence": [*evidence, *_account(result)]}
        if isinstance(given.step, FromModel):
            grounds["evidence"].append("The states are a model's predictions.")
        if not result.solved:
            reason = " ".join([f"The search ended as {result.status}. {result.reason}", *evidence])
            return NoPlan(reason, **grounds, notes={"_search": trace(result)})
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
            "heard": spoke,
            "searches": searches + 1,
        }
        options = [_option(node) for node in result.tree if node["parent"] == 0]
        return _act(
            plan, 0, grounds["evidence"], options=options, notes={NAME: kept, "_search": trace(result)}
        )

    async def _draft(self, guide: Guide, problem: Problem[Any, Any], evidence: list[str]) -> list[Any]:
        if await resolved(problem.verify(problem.start)):
            return []
        try:
            return await guide.actions("planner", self._drafter, problem.start)
        except Drop as drop:
            evidence.append(f"There was no draft. {drop}")
            return []

    async def _conclude(
        self, context: Context, result: SearchResult[Any, Any], grounds: dict[str, Any]
    ) -> Decision:
        if self._answer:
            output = await resolved(self._answer(result, context))
        elif result.plan:
            output = "\n".join(as_text(plain(action)) for action in result.plan)
        else:
            done = [brief(Call(record.tool, record.args)) for record in _calls(context, 0) if worked(record)]
            output = f"Done: {', '.join(done)}." if done else "Nothing needed doing."
        notes = {"_search": trace(result)} if result.plan else {}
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
    return bool(last) and all(map(worked, last)) and not _edited(context)


async def _caught_up(
    context: Context, problem: Problem[Any, Any], unseen: list[CallRecord]
) -> Problem[Any, Any]:
    state = problem.start
    for call in (_as_run(context, record) for record in unseen):
        if (state := await resolved(problem.step(state, call))) is None:
            raise Drop(f"It gave no state after {brief(call)}.")
    return dataclasses.replace(problem, start=state)


def _guarded(
    context: Context, problem: Problem[Any, Any], spent: list[CallRecord], state: Any, action: Any
) -> Any:
    """The world model, for calls that could be made."""
    if isinstance(action, Call):
        args = plain(action.args)
        if any((record.tool, record.call.args) == (action.tool, args) for record in spent):
            raise Drop("It has been tried, and failed, was denied or changed nothing.")
        # Checking arguments is slow, and those that `actions` lists were written by code.
        listed = problem.actions and any(tool.name == action.tool for tool in context.tools)
        if not listed and (fault := misfit(context, Call(action.tool, args))):
            raise Drop(fault)
    return problem.step(state, action)


def trace(result: SearchResult[Any, Any]) -> dict[str, Any]:
    """How a search went, as JSON of a bounded size, for `explain`, the console and evals."""
    return {name: getattr(result, name) for name in ("status", "reason", "counts", "dropped", "tree")}


def _option(node: dict[str, Any]) -> str:
    return str(node["action"]) + ("" if node["score"] is None else f" scored {node['score']:g}")


def _account(result: SearchResult[Any, Any]) -> list[str]:
    counts = ", ".join(f"{name}: {count}" for name, count in result.counts.items())
    return [
        f"{result.reason} ({counts})",
        *(f"Dropped {d['what']}: {d['reason']}" for d in result.dropped[:5]),
    ]
