"""Who may see and decide what, and a run as each of them sees it.

Only operators get the journal as it is. Everyone else gets the fields that are named here, and no others:
arguments, results, notes and errors can all quote a prompt, a fact, or a draft that was never released.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from searoom import Act, Answer, Ask, RunInfo, Tool, User
from searoom import events as ev
from searoom.core.events import Status
from searoom.core.people import LOCAL, OPERATOR, Matter
from searoom.core.placeholders import reveal
from searoom.core.state import State
from searoom.core.values import Args, jsonable
from searoom.server.shapes import Me, RequestView, RunRow, RunView

FAILED = "The run failed. An operator can see why."
FEEDBACK = "feedback"
"""The one outcome that users may record. The rest count towards objectives, so they are for operators."""
_WAITS = {
    "approval": "Waiting for approval.",
    "question": "Waiting for an answer.",
    "escalation": "Handed to a person.",
    "in_doubt": "Waiting for a person to check whether an action happened.",
}
_ACTIONS = {
    "approval": ["approve", "reject"],
    "question": ["answer", "reject"],
    "escalation": ["answer", "reject"],
    "in_doubt": ["settle"],
}


def actions(matter: Matter) -> list[str]:
    request = matter.request
    return ["approve"] * (request.kind == "escalation" and bool(request.tool)) + _ACTIONS[request.kind]


def may_decide(user: User, matter: Matter) -> bool:
    """Narrower than in code, where "anyone else" and "whoever is at the keyboard" are trusted people."""
    request = matter.request
    owner = "" if request.user == LOCAL.id else request.user
    named = any(need.accepts(user, owner, need.rule in matter.lapsed) for need in request.needs)
    return matter.may_decide(user) and (named or OPERATOR in user.roles or user.id == request.user)


def took_part(user: User, matter: Matter) -> bool:
    decider = matter.outcome and matter.outcome.by
    return user.id in matter.request.approved_by or bool(decider and decider.id == user.id)


def me(user: User) -> Me:
    return Me(id=user.id, roles=list(user.roles), operator=OPERATOR in user.roles)


def row(info: RunInfo) -> RunRow:
    summary = info.summary
    return RunRow(
        **{name: getattr(info, name) for name in ("id", "agent", "user", "thread", "message")},
        **{name: getattr(summary, name) for name in ("status", "steps", "tokens", "cost", "pending")},
        created=info.created,
        updated=info.updated,
    )


class Viewer:
    """One person's view of one run. `secrets` are put back in the open requests that they may decide."""

    def __init__(
        self, user: User, state: State, tools: Mapping[str, Tool], secrets: Mapping[str, str]
    ) -> None:
        self.user, self.state, self.tools, self.secrets = user, state, tools, secrets
        self.operator = OPERATOR in user.roles

    def run(self) -> RunView:
        state, first = self.state, self.state.started
        return RunView(
            **{name: getattr(first, name) for name in ("agent", "thread", "parent", "undoes", "dry_run")},
            id=state.id,
            user=first.user.id,
            message=first.message,
            status=state.status,
            output=state.output,
            error=state.error if self.operator else _error(state.status),
            created=first.at,
            updated=state.at,
            seq=len([event for event in state.events if event.seq]),
            usage=state.usage.total(),
            pending=[self.request(matter) for matter in state.docket.open.values()],
            outcomes={
                name: value for name, value in state.scores.items() if self.operator or name == FEEDBACK
            },
            labels=first.labels if self.operator else {},
        )

    def request(self, matter: Matter) -> RequestView:
        request, word = matter.request, matter.outcome
        decides = word is None and may_decide(self.user, matter)
        details: Args = {"text": _WAITS[request.kind]}
        if knows := decides or self.operator or took_part(self.user, matter):
            details = {"text": request.text, "args": request.args, "preview": request.preview}
            tool = self.tools.get(request.tool) if decides else None
            details = reveal(details, self.secrets if decides else {}) | {
                "parameters": tool.spec.parameters if tool else None,
                "rules": [need.rule for need in request.needs if need.rule],
            }
        if word:
            by = word.by.id if word.by else None
            details["resolution"] = {"action": word.action, "by": by, "text": word.text if knows else ""}
        left = [
            each for each in actions(matter) if each != "approve" or self.user.id not in request.approved_by
        ]
        nobody_named = not request.needs and request.kind != "question"
        return RequestView(
            id=request.id,
            run_id=request.run_id,
            agent=self.state.started.agent,
            user=request.user,
            kind=request.kind,
            created=matter.opened,
            deadline=request.deadline,
            waits_for="" if word else "an operator" if nobody_named else matter.who(),
            approved_by=list(request.approved_by),
            actions=left if decides else [],  # type: ignore[arg-type]
            tool=request.tool,
            **details,
        )


def _error(status: Status) -> str | None:
    return FAILED if status == "failed" else None


def event_view(event: ev.Event, operator: bool) -> Args:
    """Everyone gets every event, so that a gap in the numbers always means a loss."""
    fields: Any = jsonable(event) if operator else _public(event)
    return {**fields, "kind": event.kind, "run_id": event.run_id, "seq": event.seq, "at": event.at}


def _public(event: ev.Event) -> Args:
    match event:
        case ev.Started(agent, message, _, thread):
            return {"agent": agent, "message": message, "thread": thread}
        case ev.Decided(Act(calls)):
            return {"decision": {"calls": [{"tool": call.tool} for call in calls]}}
        case ev.Decided(Ask(question)):
            return {"decision": {"question": question}}
        case ev.Decided(Answer(output, "")):
            return {"decision": {"output": jsonable(output)}}
        case ev.Checked(path, action):
            return {"path": path, "action": action}
        case ev.Returned(path, tool, _, status):
            return {"path": path, "tool": tool, "status": status}
        case ev.Requested(request):
            return {"request": {"id": request.id, "kind": request.kind, "tool": request.tool}}
        case ev.Resolved(request_id, word):
            said = {"text": word.text} if word.action == "reply" else {}
            return {"request_id": request_id, "resolution": {"action": word.action, **said}}
        case ev.Heard(text, by) | ev.Steered(text, by):
            return {"text": text, "by": by}
        case ev.Stopped(status, output):
            return {"status": status, "output": jsonable(output), "error": _error(status)}
    return {}
