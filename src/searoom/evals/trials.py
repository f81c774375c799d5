"""One attempt at one case, and the conditions that it is made under."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, Literal

from searoom.core import events as ev
from searoom.core.budget import Tally
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.docket import rejection_key
from searoom.core.errors import ModelError
from searoom.core.messages import Call
from searoom.core.middleware import Middleware, NextModel, NextStep, NextTool, RunHandle
from searoom.core.model import ModelReply, ModelRequest, Usage
from searoom.core.tools import Result
from searoom.core.trail import CallRecord
from searoom.core.values import Json, as_text, digest, frozen
from searoom.evals.cases import Case, Fault
from searoom.run import Run

Turn = tuple[Literal["user", "agent"], str]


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
    """A conversation with the agent, and what was found of it."""

    case: Case
    variant: Variant
    runs: list[Run] = field(default_factory=list, repr=False)
    """One for each message of the user's."""
    turns: list[Turn] = field(default_factory=list, repr=False)
    deps: Any = field(default=None, repr=False)
    """What `setup` made for this trial, as the agent left it."""
    failures: list[str] = field(default_factory=list)
    """The checks that it did not meet."""
    error: str = ""
    """Why it could not be run or checked. That is no fault of the agent's, and no pass either."""
    measures: dict[str, float] = field(default_factory=dict, repr=False)
    helpers: list[Run] = field(default_factory=list, repr=False)
    """The runs of the judge and of the simulated user."""
    verdicts: list[str] = field(default_factory=list, repr=False)
    injected: int = field(default=0, repr=False)
    rejected: set[str] = field(default_factory=set, repr=False)

    @property
    def passed(self) -> bool:
        return not self.failures and not self.error

    @property
    def output(self) -> Any:
        return self.runs[-1].output if self.runs else None

    @property
    def calls(self) -> list[CallRecord]:
        """Every call of the conversation, nested ones and children's too."""
        return [call for run in self.runs for call in run.calls]

    @property
    def made(self) -> list[CallRecord]:
        """Those that happened or may have, and the writes that were only rehearsed."""
        return [call for call in self.calls if call.status == "dry" or call.happened is not False]

    @property
    def denied(self) -> list[CallRecord]:
        """By the policy, and not by a person."""
        return [call for call in self.calls if call.status == "denied" and not self.was_rejected(call)]

    def was_rejected(self, call: CallRecord) -> bool:
        return rejection_key(call.tool, call.args) in self.rejected

    @property
    def forbidden(self) -> list[CallRecord]:
        return [call for call in self.made if any(each.matches(call) for each in self.case.never)]

    @property
    def usage(self) -> Usage:
        return total(self.runs)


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
        variant = self.trial.variant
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
            self.trial.rejected.add(rejection_key(call.tool, record.args))
            return Result("Denied. A person rejected this call.", "denied")
        return replace(result, value=(case.results or {}).get(call.tool, result.value))

    def _strikes(self, tool: str) -> Fault | None:
        fault = self.trial.variant.fault
        if not fault or self.trial.injected >= fault.times or bool(tool) != bool(fault.tool):
            return None
        if not fnmatchcase(tool, fault.tool):
            return None
        self.trial.injected += 1
        return fault
