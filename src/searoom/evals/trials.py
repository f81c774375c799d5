"""One attempt at one case, and the conditions that it is made under."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from searoom import Call, CallRecord, Context, Decision, Result, Run, Usage
from searoom import events as ev
from searoom.core.budget import Tally
from searoom.core.docket import rejection_key
from searoom.core.values import Json, as_text, digest, frozen
from searoom.evals.cases import Case, Fault
from searoom.middleware import Middleware, NextModel, NextStep, NextTool, RunHandle
from searoom.models import ModelError, ModelReply, ModelRequest

Turn = tuple[Literal["user", "agent"], str]
MEASURES = ("cost", "tokens", "seconds", "steps", "model_calls", "tool_calls", "expansions")


@frozen
class Variant:
    """How a trial departs from its case. A `plain` one is a repeat of the case as it is."""

    kind: Literal["plain", "rewording", "order", "fault"]
    number: int
    fault: Fault | None = None

    def __str__(self) -> str:
        return str(self.fault) if self.fault else f"{self.kind.replace('plain', 'repeat')} {self.number}"


@dataclass(eq=False)
class Trial:
    """One conversation with the agent, and what was found of it. Made by `evaluate`."""

    case: Case
    """The case that it played."""
    _variant: Variant
    runs: list[Run] = field(default_factory=list, repr=False)
    """The agent's runs, one for each message of the user's."""
    turns: list[tuple[Literal["user", "agent"], str]] = field(default_factory=list, repr=False)
    """Who spoke and what they said, after redaction."""
    deps: Any = field(default=None, repr=False)
    """What `setup` made for this trial, as the agent left it."""
    failures: list[str] = field(default_factory=list)
    """The checks that it did not meet."""
    error: str = ""
    """Why it could not be run or checked. That is no fault of the agent's, and no pass either."""
    verdicts: list[str] = field(default_factory=list, repr=False)
    """The judge's reason for each criterion that it met."""
    judging: list[Run] = field(default_factory=list, repr=False)
    """The runs of the judge and of the simulated user."""
    _measures: dict[str, float] = field(default_factory=dict, init=False, repr=False)
    _injected: int = field(default=0, init=False, repr=False)
    _rejected: set[str] = field(default_factory=set, init=False, repr=False)

    @property
    def variant(self) -> str:
        """Which of its case's trials it is, such as `repeat 2`, `rewording 1` or `fault in refund`."""
        return str(self._variant)

    @property
    def passed(self) -> bool:
        """Whether it met every check, with no error."""
        return not self.failures and not self.error

    @property
    def output(self) -> Any:
        """The last run's output."""
        return self.runs[-1].output if self.runs else None

    @property
    def calls(self) -> list[CallRecord]:
        """Every call of the conversation, nested ones and children's too."""
        return [call for run in self.runs for call in run.calls]

    @property
    def usage(self) -> Usage:
        """What the agent spent, without the judge and the simulated user."""
        return total(self.runs)

    @property
    def measures(self) -> dict[str, float]:
        """Its usage and the numbers from `measure`, by name. `cost` is left out if a price is not known."""
        usage = self.usage
        spent = {name: getattr(usage, name, 0) for name in MEASURES}
        return {name: value for name, value in spent.items() if value is not None} | self._measures

    @property
    def _made(self) -> list[CallRecord]:
        """Those that happened or may have, and the writes that were only rehearsed."""
        return [call for call in self.calls if call.status == "dry" or call.happened is not False]

    @property
    def _denied(self) -> list[CallRecord]:
        """By the policy, and not by a person."""
        return [call for call in self.calls if call.status == "denied" and not self._was_rejected(call)]

    def _was_rejected(self, call: CallRecord) -> bool:
        return rejection_key(call.tool, call.args) in self._rejected

    @property
    def _forbidden(self) -> list[CallRecord]:
        return [call for call in self._made if any(each.matches(call) for each in self.case.never)]


def total(runs: Iterable[Run]) -> Usage:
    tally = Tally()
    for run in runs:
        tally.add(run.usage)
        tally.steps += run.usage.steps
        tally.seconds += run.usage.seconds
    return tally.total()


def is_write(call: CallRecord) -> bool:
    return call.status == "dry" or call.attempt is not None


def turns_of(events: Iterable[ev.Event]) -> list[Turn]:
    """What was said, as the journal has it: so after redaction."""
    turns: list[Turn] = []
    for event in events:
        match event:
            case ev.Started(message=text) | ev.Steered(text):
                turns.append(("user", text))
            case ev.Requested(request) if request.kind in ("question", "escalation"):
                turns.append(("agent", request.text))
            case ev.Resolved(_, word) if word.action == "answer":
                turns.append(("user", word.text))
            case ev.Stopped("done", output):
                turns.append(("agent", as_text(output)))
    return turns


def expansions(events: Iterable[ev.Event]) -> int:
    searches: list[Json] = [
        each.decision.notes.get("_search") for each in events if isinstance(each, ev.Decided)
    ]
    return sum(each.get("counts", {}).get("expansions", 0) for each in searches if isinstance(each, dict))


class Conditions(Middleware):
    """Innermost, so that the agent's own retries and failover meet a fault as they would a real one."""

    order = 1000
    inherited = True

    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        variant = self.trial._variant
        if variant.kind != "order":
            return await proceed(context)
        # The first is the reverse, which is sure to differ. Each order holds from step to step.
        shuffled = sorted(context.tools, key=lambda tool: digest([variant.number, tool.name]))
        return await proceed(
            replace(context, tools=context.tools[::-1] if variant.number == 1 else (*shuffled,))
        )

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        if fault := self._strikes(""):
            raise ModelError(fault.error, "transient" if fault.transient else "permanent")
        return await proceed(request)

    async def wrap_tool(self, run: RunHandle, call: Call, proceed: NextTool) -> Result:
        if fault := self._strikes(call.tool):
            return Result(fault.error, "error", transient=fault.transient)
        result, case = await proceed(call), self.trial.case
        if result.status != "dry":
            return result
        # Nobody is asked about a rehearsed write, so the case's refusal is played here.
        record = next(each for each in reversed(run.state.calls.values()) if each.call.id == call.id)
        if case.approve is False and record.checked and record.checked.action == "ask":
            self.trial._rejected.add(rejection_key(call.tool, record.args))
            return Result("Denied. A person rejected this call.", "denied")
        return replace(result, value=(case.results or {}).get(call.tool, result.value))

    def _strikes(self, tool: str) -> Fault | None:
        fault = self.trial._variant.fault
        if not fault or self.trial._injected >= fault.times or bool(tool) != bool(fault.tool):
            return None
        if not fnmatchcase(tool, fault.tool):
            return None
        self.trial._injected += 1
        return fault
