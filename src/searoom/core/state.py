"""A run's state: a fold over its events, one event at a time, at a cost that does not grow with the run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from searoom.core import events as ev
from searoom.core.budget import Tally
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, Trend
from searoom.core.docket import Docket, rejection_key
from searoom.core.exchanges import Exchanges
from searoom.core.messages import Call, Message
from searoom.core.model import ToolSpec
from searoom.core.trail import CallRecord, Trail
from searoom.core.transcript import Entry, Transcript, quoted
from searoom.core.values import Args, Json, as_text, digest, merge


@dataclass(slots=True, eq=False)
class Step:
    """A decision on record, with its outcome. Made by the runtime."""

    number: int
    decision: Decision
    calls: list[CallRecord] = field(default_factory=list)
    reply: str | None = None
    """What a person said to a question or an escalation."""
    progress: Trend = "unknown"
    """Better for something new, the same for a result already seen, worse when nothing worked."""


class State:
    def __init__(self, started: ev.Started, trail: Trail | None = None) -> None:
        self.id = started.run_id
        self.started = started
        self.trail = trail or Trail()
        self.transcript = Transcript()
        self.events: list[ev.Event] = [started]
        self.joined: ev.Joined | None = None
        self.docket = Docket()
        self.usage = Tally()
        self.status: ev.Status = "running"
        self.output: Json = None
        self.error: str | None = None
        self.cancelled: ev.Cancelled | None = None
        self.seq = started.seq
        self.at = self.clock = started.at
        """`clock` stands still while a step is planned, so that a rerun sees the same time."""
        self.goal = self.message = started.message
        """`message` is the latest thing that a person said."""
        self.heard_after = 0
        """How many steps had been taken when they said it."""
        self.steps: list[Step] = []
        self.current: Step | None = None
        """The step that is decided and not yet carried out."""
        self.calls: dict[str, CallRecord] = {}
        self.notes: Args = {}
        self.private: Args = {}
        self.exchanges = Exchanges()
        self.recalled: dict[str, Json] = {}
        self.listed: tuple[ToolSpec, ...] = ()
        self.scores: dict[str, float] = {}
        self.objections = 0
        """Drafts sent back since the last call."""
        self._open = 0
        self._held: list[Message] = []
        self._seen: set[int] = set()
        self.transcript.add(Message("user", started.message, media=started.media))
        if not started.parent:
            self.trail.said.append(started.message)

    def apply(self, event: ev.Event) -> None:
        kind = type(event)
        if self.status == "running" and kind not in _AFTER_A_PAUSE:
            self.usage.seconds += event.at - self.at
        self.seq, self.at = event.seq, event.at
        self.events.append(event)
        if handler := _HANDLERS.get(kind):
            handler(self, event)

    def call_key(self, path: str) -> str:
        """A call's idempotency key."""
        return digest(f"{self.started.nonce}/{path}", 32)

    def entries(self) -> Iterator[Entry]:
        """This run's part of the thread. A call that is still open gets a result that says so."""
        yield from self.transcript.own
        if self._open and self.current:
            yield from map(_result, self.current.calls)
            yield from self._held

    def _joined(self, event: ev.Joined) -> None:
        self.joined = event

    def _resumed(self, event: ev.Resumed) -> None:
        if self.status == "failed":
            # The replies that led to the failure would only lead to it again.
            self.objections, self.exchanges.recent = 0, []
        self.status, self.error = "running", None

    def _stopped(self, event: ev.Stopped) -> None:
        self.status, self.output, self.error = event.status, event.output, event.error

    def _listed(self, event: ev.Listed) -> None:
        self.listed = event.tools

    def _prompted(self, event: ev.Prompted) -> None:
        self.exchanges.prompted(event)

    def _replied(self, event: ev.Replied) -> None:
        self.exchanges.replied(event, self.transcript.messages)
        self.usage.add(event.reply.usage)
        self.usage.model_calls += 1

    def _recalled(self, event: ev.Recalled) -> None:
        self.recalled[event.key] = event.value
        if event.untrusted:
            self.trail.untrusted[event.key] = None

    def _noted(self, event: ev.Noted) -> None:
        self._note(event.changes)

    def _note(self, changes: Any) -> None:
        for key, value in changes.items():
            merge(self.private if key.startswith("_") else self.notes, {key: value})

    def _compacted(self, event: ev.Compacted) -> None:
        self.transcript.add(event)

    def _withheld(self, event: ev.Withheld) -> None:
        self.transcript.add(event)
        self.goal, self.message = (
            event.shown if each == event.text else each for each in (self.goal, self.message)
        )
        self.trail.said[:] = [event.shown if each == event.text else each for each in self.trail.said]

    def _decided(self, event: ev.Decided) -> None:
        decision = event.decision
        if decision.progress and self.steps:
            self.steps[-1].progress = decision.progress
        step = Step(len(self.steps) + 1, decision)
        self.steps.append(step)
        self.usage.steps += 1
        if decision.notes:
            self._note(decision.notes)
        self.exchanges.recent = []
        source = self.exchanges.replies.get(decision.source)
        opaque = source.reply.opaque if source else None
        match decision:
            case Act():
                calls, text, feedback = decision.calls, decision.text, decision.feedback
                if calls or text:
                    self.transcript.add(Message("assistant", text, tuple(calls), opaque=opaque))
                for position, call in enumerate(calls, 1):
                    step.calls.append(self._track(f"{step.number}.{position}", call, event.at))
                if calls:
                    self.current, self._open, self.objections = step, len(calls), 0
                if feedback:
                    self._say(feedback)
            case Answer(output, objection):
                self.transcript.add(Message("assistant", as_text(output), opaque=opaque))
                if objection:
                    self.objections += 1
                    step.progress = "worse"
                    self._say(objection)
                else:
                    self.current, step.progress = step, "better"
            case Ask(text) | Escalate(text):
                lead = "" if isinstance(decision, Ask) else "I am handing this to a person: "
                self.transcript.add(Message("assistant", lead + text))
                self.current = step

    def _track(self, path: str, call: Call, at: float, child: str = "") -> CallRecord:
        record = self.calls[path] = CallRecord(self.id, path, call, call.args, at, child)
        return record

    def _nested(self, event: ev.Nested) -> None:
        record = self._track(event.path, Call(event.tool, event.args, event.path), event.at, event.child)
        self.calls[event.path.rpartition(".")[0]].nested.append(record)

    def _checked(self, event: ev.Checked) -> None:
        record = self.calls[event.path]
        record.checked = event
        if not record.attempt:
            record.args = event.args

    def _attempted(self, event: ev.Attempted) -> None:
        record = self.calls[event.path]
        record.args, record.attempt, record.at = event.args, event, event.at
        record.attempts += 1
        if record.attempts == 1:
            self.trail.add(record)

    def _returned(self, event: ev.Returned) -> None:
        record = self.calls[event.path]
        record.returned, self.clock = event, event.at
        if event.args is not None:
            record.args = event.args
        if event.usage:
            self.usage.add(event.usage)
        if event.untrusted:
            self.trail.untrusted[event.tool] = None
        if not record.child:
            self.usage.tool_calls += 1
            if event.happened and not record.attempt:
                self.trail.add(record)
            if event.status == "ok":
                self.trail.results.append(record)
        if self.current and event.path.count(".") == 1:
            self._open -= 1
            if not self._open:
                self._close(self.current)

    def _close(self, step: Step) -> None:
        known = len(self._seen)
        for record in step.calls:
            message = _result(record)
            self.transcript.add(message)
            if not message.error:
                self._seen.add(hash((record.tool, repr(sorted(record.args.items())), message.content)))
                step.progress = "same"
        if len(self._seen) > known:
            step.progress = "better"
        elif step.progress == "unknown":
            step.progress = "worse"
        for message in self._held:
            self.transcript.add(message)
        self.current, self._held, self.exchanges.recent = None, [], []

    def _requested(self, event: ev.Requested) -> None:
        self.docket.file(event.request, event.at)

    def _resolved(self, event: ev.Resolved) -> None:
        word, matter = event.resolution, self.docket.open.get(event.request_id)
        self.docket.resolve(event.request_id, word)
        if matter is None or word.by is None:
            return
        request = matter.request
        if word.action == "reject" and request.tool and word.by.id != request.user:
            self.trail.rejections[rejection_key(request.tool, request.args)] = word
        elif word.action == "reply":
            self._say(self._quoted(word.text, word.by.id))
        if word.action in ("answer", "reply"):
            self.trail.said.append(word.text)
        elif word.args is not None:
            self.trail.said.append(as_text(word.args))

    def _heard(self, event: ev.Heard) -> None:
        if self.current:
            self.current.reply, self.current.progress = event.text, "better"
        self.current = None
        self._hear(event)

    def _steered(self, event: ev.Steered) -> None:
        if self.current and isinstance(self.current.decision, Answer):
            # The answer was written without these words, so it does not end the run.
            self.current = None
        self.trail.said.append(event.text)
        self._hear(event)

    def _hear(self, event: ev.Heard | ev.Steered) -> None:
        self.message, self.clock, self.heard_after = event.text, event.at, len(self.steps)
        self._seen.clear()
        self._say(self._quoted(event.text, event.by))

    def _quoted(self, text: str, by: str) -> str:
        return text if by == self.started.user.id else quoted(text, by)

    def _say(self, text: str) -> None:
        if self._open:
            self._held.append(Message("user", text))
        else:
            self.transcript.add(Message("user", text))

    def _cancelled(self, event: ev.Cancelled) -> None:
        self.cancelled = event

    def _scored(self, event: ev.Scored) -> None:
        self.scores[event.name] = event.value


def _result(record: CallRecord) -> Message:
    if (returned := record.returned) is None:
        text = "This call has not finished: it is waiting for a person, or was interrupted. Do not repeat it."
        return Message("tool", text, call_id=record.call.id)
    text, failed = as_text(returned.value), returned.status not in ("ok", "dry")
    if (checked := record.checked) and checked.approved_by and not failed:
        changed = {name: new for name, new in record.args.items() if record.call.args.get(name, new) != new}
        text += f"\n[It was approved and run with {as_text(changed)}.]" if changed else ""
    return Message("tool", text, call_id=record.call.id, error=failed, media=returned.media)


_AFTER_A_PAUSE = frozenset({ev.Resumed, ev.Joined, ev.Resolved, ev.Steered, ev.Cancelled, ev.Scored})
_HANDLERS: dict[type, Callable[[State, Any], None]] = {
    kind: handler
    for kind in vars(ev).values()
    if isinstance(kind, type)
    and issubclass(kind, ev.Event)
    and (handler := getattr(State, f"_{kind.__name__.lower()}", None))
}
