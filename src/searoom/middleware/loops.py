"""Loop detection, which every agent has: a planner that goes round in circles is told, and then stopped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from searoom.core.checks import at_least
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Decision, NoPlan
from searoom.core.messages import Call
from searoom.core.middleware import Middleware, NextStep, RunHandle
from searoom.core.state import Step
from searoom.core.tools import Tool
from searoom.core.values import as_text, shorten

NAME = "loop detection"
PROMPT = "You are going round in circles: {reason} Do something else, ask the user, or say what stops you."
DELIBERATE = ("better", "unknown")
"""With one of these as its `progress`, a planner says that a repeat is meant."""


class LoopDetection(Middleware):
    """Stops a planner that only repeats earlier calls and brings nothing new. On by default.

    Halfway to a limit the planner is told. At the limit, one more repeat fails the run, and is not made.
    An answer, a question or a new call always passes.

    Args:
        failures: How often a call may fail in a row. `None` is no limit.
        repeats: How often a call may bring the same result in a row. `None` is no limit.
        polling: Tools that are meant to be called again and again.
        prompt: What the planner is told, with `{reason}` in it.
    """

    order = -30

    def __init__(
        self,
        *,
        failures: int | None = 5,
        repeats: int | None = 10,
        polling: Iterable[Tool | str] = (),
        prompt: str = PROMPT,
    ) -> None:
        for name, limit in (("failures", failures), ("repeats", repeats)):
            if limit is not None:
                at_least(name, limit, 2, whole=True)
        self._failures, self._repeats, self._prompt = failures, repeats, prompt
        tools = [polling] if isinstance(polling, Tool | str) else polling
        self._polling = {each.name if isinstance(each, Tool) else each for each in tools}
        self._window = 2 * max(failures or 0, repeats or 0)

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        steps = context.steps
        if not steps or steps[-1].progress == "better":
            return await proceed(context)
        decision = await proceed(context)
        if not isinstance(decision, Act) or not decision.calls or decision.progress in DELIBERATE:
            return decision
        flat = self._flat(steps[max(run.state.heard_after, len(steps) - self._window) :])
        made: list[Call] = []
        failed = same = 0
        for step in flat:
            calls = [record.call for record in step.calls]
            same += step.progress == "same"
            failed += step.progress == "worse" and _among(calls, made)
            made += calls
        if not _among(decision.calls, made):
            return decision
        # The first call of its kind is no repeat, so a limit of n allows n - 1 of them.
        limits = ((failed, self._failures), (same, self._repeats))
        used = max((count / (limit - 1) for count, limit in limits if limit), default=0)
        if used >= 1:
            way_out = "If that is meant, see LoopDetection(polling=...)."
            return NoPlan(f"The run is in a loop: {account(flat)} {way_out}", by=NAME)
        if used < 0.5:
            return decision
        warning = self._prompt.replace("{reason}", reason := account(flat))
        return replace(
            decision,
            feedback=f"{decision.feedback}\n{warning}".lstrip(),
            evidence=(*decision.evidence, f"Loop detection warned: {reason}"),
        )

    def _flat(self, steps: Sequence[Step]) -> list[Step]:
        """The last steps, as far back as none brought anything new."""
        flat = []
        for step in reversed(steps):
            if isinstance(step.decision, Answer):
                continue
            if step.progress in DELIBERATE or all(record.tool in self._polling for record in step.calls):
                break
            flat.append(step)
        return flat[::-1]


def _among(calls: Iterable[Call], made: Sequence[Call]) -> bool:
    return all(any(call.tool == old.tool and call.args == old.args for old in made) for call in calls)


def show(call: Call) -> str:
    args = ", ".join(f"{name}={as_text([value])[1:-1]}" for name, value in dict(call.args).items())
    return shorten(f"{call.tool}({args})", 160)


def account(flat: Sequence[Step]) -> str:
    """What kind of rut these steps are, in a sentence.

    It never quotes a result, which outsiders may have written: a planner reads this as the runtime's word.
    """
    records = [record for step in flat for record in step.calls]
    calls = list(dict.fromkeys(show(record.call) for record in records))
    listed = " and ".join(calls[:3]) + (" and others" if len(calls) > 3 else "")
    if all(record.status not in ("ok", "dry") for record in records):
        how = "was denied" if all(record.status == "denied" for record in records) else "failed"
        subject = listed if len(calls) == 1 else f"each of {listed}"
        return f"{subject} {how}, in {len(flat)} steps in a row."
    return f"{listed} brought nothing new, in {len(flat)} steps in a row."
