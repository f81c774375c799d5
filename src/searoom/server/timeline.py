"""A run as a list of steps and what happened between them, for the console."""

# ruff: noqa: RUF012 (pydantic copies defaults)
from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal

from searoom import Act, Answer, Ask, Escalate, NoPlan, Usage
from searoom import events as ev
from searoom.core.events import CallStatus
from searoom.core.people import Matter
from searoom.core.state import State, Step
from searoom.core.trail import CallRecord
from searoom.core.values import Args, jsonable
from searoom.server.shapes import RequestView, RunView, Shape
from searoom.server.views import Viewer

_ABOUT_A_STEP = re.compile(r"(.*#\d[\d.]*)(?:[!?]\d+)?", re.DOTALL)
_PLANNING = (ev.Prompted, ev.Replied, ev.Recalled, ev.Remarked, ev.Noted, ev.Compacted, ev.Listed)


class Verdict(Shape):
    action: Literal["allow", "ask", "deny"]
    rules: list[str] = []
    reason: str = ""
    facts: dict[str, Any] = {}
    penalties: dict[str, float] = {}
    approved_by: list[str] = []
    limit: str = ""


class CallView(Shape):
    path: str
    tool: str
    status: CallStatus | None
    happened: bool | None
    verdict: Verdict | None
    requests: list[RequestView]
    seconds: float | None
    """From when it was last let through to its result."""
    args: dict[str, Any] | None = None
    """This and the rest are for operators."""
    proposed: dict[str, Any] | None = None
    """The arguments as they were proposed, where they differ."""
    result: Any = None
    untrusted: bool = False
    attempts: int = 0
    child: str = ""
    """The id of the child run that this stands for."""
    nested: list[CallView] = []


class ReplyView(Shape):
    key: str
    """Names it to `/saw`."""
    role: str
    model: str
    usage: Usage


class Entry(Shape):
    """A step (`act`, `ask`, `answer`, `draft`, `escalate`, `noplan`), or what happened between steps."""

    kind: Literal[
        "act", "ask", "answer", "draft", "escalate", "noplan",
        "request", "heard", "steered", "replied", "cancelled", "resumed", "remark", "outcome",
    ]  # fmt: skip
    seq: int
    at: float
    step: int | None = None
    text: str = ""
    by: str = ""
    """Who chose, or who spoke; for a remark, its topic."""
    output: Any = None
    calls: list[CallView] = []
    requests: list[RequestView] = []
    seconds: float | None = None
    """How long the step took to plan."""
    goal: str = ""
    """This and the rest are for operators."""
    options: list[str] = []
    """What else was open. Empty means the tools on offer, which `/saw` lists."""
    evidence: list[str] = []
    feedback: str = ""
    """What the planner was told: why a draft was sent back, say."""
    progress: str = "unknown"
    notes: dict[str, Any] = {}
    """What the step changed in the notes, as a merge patch."""
    replies: list[ReplyView] = []
    """The model calls that went into it."""


class Timeline(Shape):
    run: RunView
    entries: list[Entry]
    notes: dict[str, Any]
    """For operators: plans, to-do lists and the search's report, as they stand."""


def timeline(viewer: Viewer, top: State) -> Timeline:
    """`top` is the run that holds the requests: this one, or the one that it is a child of."""
    state = viewer.state
    notes = state.notes | state.private if viewer.operator else {}
    return Timeline(run=viewer.run(), entries=list(_Entries(viewer, top)), notes=notes)


class _Entries:
    def __init__(self, viewer: Viewer, top: State) -> None:
        self.viewer, self.state, self.operator = viewer, viewer.state, viewer.operator
        self.matters: dict[str, list[Matter]] = {}
        for matter in top.docket.matters.values():
            if about := _ABOUT_A_STEP.fullmatch(matter.request.subject):
                self.matters.setdefault(about[1], []).append(matter)

    def __iter__(self) -> Iterator[Entry]:
        steps, replies, began = iter(self.state.steps), list[ReplyView](), self.state.started.at
        for event in self.state.events:
            fields: Args | None = None
            if isinstance(event, ev.Decided):
                fields = {**self.step(next(steps), replies), "seconds": event.at - began}
                replies = []
            elif isinstance(event, ev.Replied):
                reply = event.reply
                replies.append(
                    ReplyView(key=reply.key, role=event.role, model=reply.model, usage=reply.usage)
                )
            else:
                fields = self.aside(event)
            if not isinstance(event, _PLANNING):
                began = event.at
            if fields:
                yield Entry(seq=event.seq, at=event.at, **fields)
        if replies and self.operator:
            text = "Model calls that no decision has come of."
            yield Entry(kind="remark", seq=event.seq, at=event.at, by="model", text=text, replies=replies)

    def step(self, step: Step, replies: list[ReplyView]) -> Args:
        decision = step.decision
        public: Args = {"kind": type(decision).__name__.lower(), "step": step.number}
        public["requests"] = self.requests(f"{self.state.id}#{step.number}")
        private: Args = {}
        match decision:
            case Act(_, text, feedback):
                public["calls"] = [self.call(record) for record in step.calls]
                private = {"text": text, "feedback": feedback}
            case Answer(output, ""):
                public["output"] = jsonable(output)
            case Answer(output, objection):
                public["kind"] = "draft"
                private = {"output": jsonable(output), "feedback": objection}
            case Ask(question):
                public["text"] = question
            case Escalate(reason) | NoPlan(reason):
                private = {"text": reason}
        if not self.operator:
            return public
        grounds = {name: getattr(decision, name) for name in ("by", "goal", "options", "evidence", "notes")}
        return public | private | grounds | {"progress": step.progress, "replies": replies}

    def call(self, record: CallRecord) -> CallView:
        checked, returned = record.checked, record.returned
        verdict = Verdict(action=checked.action) if checked else None
        private: Args = {}
        if self.operator:
            verdict = Verdict.model_validate(checked, from_attributes=True) if checked else None
            private = {
                "args": record.args,
                "proposed": None if record.call.args == record.args else record.call.args,
                "result": record.result,
                "untrusted": bool(returned and returned.untrusted),
                "attempts": record.attempts,
                "child": record.child,
                "nested": [self.call(each) for each in record.nested],
            }
        return CallView(
            path=record.path,
            tool=record.tool,
            status=record.status,
            happened=record.happened,
            verdict=verdict,
            requests=self.requests(record.subject),
            seconds=returned.at - max(record.at, checked.at if checked else 0) if returned else None,
            **private,
        )

    def requests(self, subject: str) -> list[RequestView]:
        return [self.viewer.request(matter) for matter in self.matters.get(subject, ())]

    def aside(self, event: ev.Event) -> Args | None:
        match event:
            case ev.Requested(request) if not _ABOUT_A_STEP.fullmatch(request.subject):
                matter = self.state.docket.matters[request.id]
                return {"kind": "request", "requests": [self.viewer.request(matter)]}
            case ev.Heard(text, by) | ev.Steered(text, by):
                return {"kind": event.kind, "text": text, "by": by}
            case ev.Resolved(_, word) if word.action == "reply" and word.by:
                return {"kind": "replied", "text": word.text, "by": word.by.id}
            case ev.Cancelled(by, reason):
                return {"kind": "cancelled", "text": reason if self.operator else "", "by": by}
            case ev.Resumed():
                return {"kind": "resumed"}
            case _ if not self.operator:
                return None
            case ev.Scored(name, value, by):
                return {"kind": "outcome", "text": name, "output": value, "by": by}
            case ev.Remarked(topic, text, data):
                return {"kind": "remark", "by": topic, "text": text, "output": data or None}
            case ev.Unanswered(_, role, error):
                return {"kind": "remark", "by": "model", "text": f"The {role}'s model failed: {error}"}
            case ev.Compacted(summary, keep):
                text = f"All but the last {keep} messages became a summary."
                return {"kind": "remark", "by": "context", "text": text, "output": summary}
            case ev.Withheld():
                return {"kind": "remark", "by": "guardrail", "text": "Planners no longer see one message."}
            case ev.Stopped("failed", _, error):
                return {"kind": "remark", "by": "failed", "text": error or ""}
        return None
