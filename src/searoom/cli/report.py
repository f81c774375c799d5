"""A run or a request in plain words or JSON, and the exit status that goes with it."""

from __future__ import annotations

import json
import shlex
from dataclasses import asdict
from datetime import datetime
from typing import Any

from searoom import Need, Request, Run, RunInfo, Step, Usage
from searoom.cli.output import DONE, FAILED, WAITING
from searoom.core.people import LOCAL
from searoom.core.secrets import scrub
from searoom.core.values import Args, jsonable

_REQUEST_KEYS = (
    "id",
    "run_id",
    "kind",
    "user",
    "text",
    "tool",
    "args",
    "preview",
    "needs",
    "approved_by",
    "deadline",
)
_NEXT = {
    "approval": ("approve {id}", "reject {id} --reason TEXT"),
    "question": ("answer {id} TEXT",),
    "escalation": ("answer {id} TEXT",),
    "in_doubt": ("settle {id} --happened", "settle {id} --not-happened"),
}


def is_undo(run: Run) -> bool:
    return "~undo" in run.id and run.status == "done"


def undo_text(run: Run) -> str:
    lines = [f"Undone: {signature(each['tool'], each['args'])}" for each in run.output["undone"]]
    lines += [
        f"Not undone: {signature(each['tool'], each['args'])}. {each['reason']}"
        for each in run.output["not_undone"]
    ]
    return "\n".join(lines) or "That run wrote nothing, so there is nothing to undo."


def exit_status(run: Run) -> int:
    if is_undo(run) and run.output["not_undone"]:
        return FAILED
    return {"done": DONE, "failed": FAILED, "cancelled": FAILED}.get(run.status, WAITING)


def run_json(run: Run) -> Args:
    return {
        "id": run.id,
        "status": run.status,
        "output": run.output,
        "calls": [{"tool": call.tool, "args": call.args} for call in run.calls],
        "error": run.error,
        "thread": run.thread,
        "pending": [request_json(request) for request in run.pending],
        "would_write": [{"tool": call.tool, "args": call.args} for call in run.calls if call.status == "dry"],
        "usage": asdict(run.usage),
    }


def info_json(info: RunInfo) -> Args:
    """The same keys as the server's list of runs."""
    own = {
        name: getattr(info, name)
        for name in ("id", "agent", "user", "thread", "message", "created", "updated")
    }
    return own | {
        name: getattr(info.summary, name) for name in ("status", "steps", "tokens", "cost", "pending")
    }


def step_json(step: Step) -> Args:
    calls = [{"tool": c.tool, "args": c.args, "status": c.status, "result": c.result} for c in step.calls]
    decision = {"kind": type(step.decision).__name__.lower()} | asdict(step.decision)
    return decision | {"progress": step.progress, "reply": step.reply, "calls": calls}


def request_json(request: Request) -> Args:
    return {name: getattr(request, name) for name in _REQUEST_KEYS}


def output_text(output: Any) -> str:
    return output if isinstance(output, str) else json.dumps(jsonable(output), indent=2, ensure_ascii=False)


def signature(tool: str, args: Args) -> str:
    values = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in args.items())
    return f"{tool}({', '.join(values)})"


def spent(usage: Usage) -> str:
    parts = [count(usage.steps, "step"), *([count(usage.tokens, "token")] if usage.tokens else [])]
    return " · ".join([*parts, *([money(usage.cost)] if usage.cost != 0 else []), f"{usage.seconds:.1f} s"])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def money(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 1 else f"${cost:.2f}"


def moment(at: float | None) -> str:
    """In local time."""
    return "-" if at is None else datetime.fromtimestamp(at).strftime("%Y-%m-%d %H:%M")


def headline(request: Request) -> str:
    return {
        "approval": "Approval needed",
        "question": "Question",
        "escalation": "Handed to a person",
        "in_doubt": "Nobody knows whether this happened",
    }[request.kind]


def terms(request: Request) -> list[str]:
    """Why it is asked, of whom, and until when."""
    lines = [request.text] if request.text else []
    if any(need.roles or need.users for need in request.needs):
        lines += dict.fromkeys(f"Needs {need.who()}." for need in request.needs)
    if request.approved_by:
        lines.append(f"Approved so far by {', '.join(request.approved_by)}.")
    if request.deadline:
        lines.append(f"Times out at {moment(request.deadline)}.")
    return lines


def request_text(request: Request) -> str:
    """Nothing is cut short: a person approves exactly what they read."""
    call = [signature(request.tool, request.args)] if request.tool else []
    body = "\n".join([*call, *terms(request), request.preview]).strip().split("\n")
    return "\n  ".join([f"{headline(request)} ({request.id}, for {request.user}):", *body])


def command(words: str, store: str | None) -> str:
    """A command to paste. A store's URL is left out if it holds a password."""
    return f"searoom {words}" + (f" --store {shlex.quote(store)}" if store and scrub(store) == store else "")


def next_steps(request: Request, store: str | None) -> str:
    """Where it needs several people, there is a command for each, and any of them can turn it down."""
    first, *others = (way.format(id=shlex.quote(request.id)) for way in _NEXT[request.kind])
    people = list(dict.fromkeys(_flags(request, need) for need in request.needs or [Need()]))
    left = [each for each in people if each not in map(_as_user, request.approved_by)] or people
    ways = "\n and: ".join(command(first + each, store) for each in left)
    return "\n  or: ".join([f"Next: {ways}", *(command(way + left[0], store) for way in others)])


def _flags(request: Request, need: Need) -> str:
    """Those that say that one is a person whom `need` accepts."""
    if need.roles:
        return f" --user YOU --role {shlex.quote(need.roles[0])}"
    if need.users:
        return _as_user(need.users[0])
    own = request.kind in ("approval", "question") or request.user == LOCAL.id
    return _as_user(request.user) if own else " --user YOU"


def _as_user(user: str) -> str:
    return "" if user == LOCAL.id else f" --user {shlex.quote(user)}"
