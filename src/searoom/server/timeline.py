"""A run as a list of steps and what happened between them, and as a conversation."""

from __future__ import annotations

import re
from collections.abc import Iterator

from searoom.core import events as ev
from searoom.core.decisions import Act, Answer, Ask, Escalate, NoPlan
from searoom.core.people import Matter
from searoom.core.state import State, Step
from searoom.core.trail import CallRecord
from searoom.core.values import Args, as_text, jsonable
from searoom.server.shapes import CallView, Entry, ReplyView, RequestView, Timeline, Turn, Verdict
from searoom.server.views import Viewer

_ABOUT_A_STEP = re.compile(r"(.*#\d[\d.]*)(?:[!?]\d+)?", re.DOTALL)
_PLANNING = (ev.Prompted, ev.Replied, ev.Recalled, ev.Remarked, ev.Noted, ev.Compacted, ev.Listed)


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


def turns(state: State) -> Iterator[Turn]:
    """What was said to and by the run's user."""
    first = state.started
    for event in state.events:
        match event:
            case ev.Started(_, text):
                by = first.user.id
            case ev.Heard(text, by) | ev.Steered(text, by):
                pass
            case ev.Resolved(_, word) if word.action == "reply" and word.by:
                text, by = word.text, word.by.id
            case ev.Decided(Ask(text)):
                by = ""
            case ev.Stopped("done", output):
                text, by = as_text(output), ""
            case _:
                continue
        if by:
            yield Turn(
                role="user" if by == first.user.id else "person", run=state.id, by=by, text=text, at=event.at
            )
        else:
            yield Turn(role="agent", run=state.id, by=first.agent, text=text, at=event.at)
