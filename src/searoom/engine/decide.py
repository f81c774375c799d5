"""Asks the planner, through middleware, and makes its decision fit to be recorded."""

from __future__ import annotations

from dataclasses import replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.errors import RunError, ToolError
from searoom.core.messages import Call
from searoom.core.tools import PLANNING
from searoom.core.values import jsonable

if TYPE_CHECKING:
    from searoom.engine.run import ActiveRun

MAX_CALLS = 500


async def decide(run: ActiveRun) -> Decision:
    run.reusable = list(run.state.exchanges.recent)
    token = PLANNING.set(True)
    try:
        decision = await run.plan(run.context())
    finally:
        PLANNING.reset(token)

    changes: dict[str, Any] = {}
    match decision:
        case Act():
            calls = decision.calls
            if len(calls) > MAX_CALLS:
                raise RunError(
                    f"The planner proposed {len(calls)} calls in one step; {MAX_CALLS} is the most."
                )
            taken: set[str] = set()
            fitted = tuple([_fit(run, call, position, taken) for position, call in enumerate(calls)])
            if decision.by and not (decision.options or decision.evidence or decision.notes):
                return Act(
                    fitted,
                    decision.text,
                    decision.feedback,
                    by=decision.by,
                    goal=decision.goal,
                    progress=decision.progress,
                    source=decision.source,
                )
            changes["calls"] = fitted
        case Answer():
            changes = _validated(run, decision)
        case Ask() | Escalate() | NoPlan():
            pass
        case _:
            raise RunError(
                f"The planner returned {decision!r:.200}, not Act, Ask, Answer, Escalate or NoPlan."
            )
    if not decision.by:
        changes["by"] = type(run.agent.planner).__name__
    if decision.options or decision.evidence or decision.notes:
        changes["options"], changes["evidence"] = _texts(decision.options), _texts(decision.evidence)
        changes["notes"] = jsonable(decision.notes)
    return replace(decision, **changes) if changes else decision


def _texts(items: Any) -> tuple[str, ...]:
    return (items,) if isinstance(items, str) else tuple(map(str, items))


def _fit(run: ActiveRun, call: Call, position: int, taken: set[str]) -> Call:
    """Give a call plain arguments, and an id that is unique in the thread."""
    if not isinstance(call, Call):
        raise RunError(f"The planner put {call!r:.200} in an Act. Write Call(tool, args).")
    state, call_id, error = run.state, call.id, call.error
    if not call_id or call_id in taken or call_id in state.transcript.call_ids:
        # Nine letters and digits, which is the one form that every provider takes.
        call_id = sha256(f"{state.started.nonce}/{len(state.steps)}/{position}".encode()).hexdigest()[:9]
    taken.add(call_id)
    try:
        args = jsonable(call.args)
        if not isinstance(args, dict):
            raise ValueError("they must be a JSON object")
    except ValueError as problem:
        args, error = {}, f"Bad arguments for {call.tool}, which did not run: {problem}."
    return Call(jsonable(call.tool), args, call_id, error, call.opaque)


def _validated(run: ActiveRun, answer: Answer) -> dict[str, Any]:
    output = jsonable(answer.output)
    if run.agent.output is None or answer.objection:
        return {"output": output}
    try:
        return {"output": run.agent.output.plain(output)}
    except ToolError as error:
        return {"output": output, "objection": str(error)}
