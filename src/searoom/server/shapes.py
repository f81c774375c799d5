"""What the API takes and returns. Times are Unix seconds, and costs are US dollars."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from searoom.core.events import CallStatus, Status
from searoom.core.model import Effect, Usage
from searoom.core.people import RequestKind
from searoom.core.values import clean, jsonable


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("Give printable characters only")
    return text


def _plain(value: Any) -> Any:
    plain = jsonable(value)
    json.dumps(plain, allow_nan=False)
    return plain


def _said(text: str) -> str:
    if not text.strip():
        raise ValueError("Say something")
    return text


Id = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_printable)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern="^[^~]*$"), AfterValidator(_printable)]
Text = Annotated[str, Field(max_length=1_000_000), AfterValidator(clean)]
Words = Annotated[Text, Field(min_length=1), AfterValidator(_said)]
Value = Annotated[Any, AfterValidator(_plain)]
Object = Annotated[dict[str, Any], AfterValidator(_plain)]


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Body(Shape):
    """An unknown field is refused, so that neither a misspelt one nor a `by` passes in silence."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Me(Shape):
    id: str
    roles: list[str]
    operator: bool


class ToolView(Shape):
    name: str
    description: str
    effect: Effect
    parameters: dict[str, Any]


class AgentView(Shape):
    name: str
    version: str
    model: str | None = None
    """This and the rest are for operators."""
    instructions: str = ""
    tools: list[ToolView] = []


class RequestView(Shape):
    """Someone who is no operator and may not decide it gets neither its words nor its arguments."""

    id: str
    run: str
    agent: str
    user: str
    kind: RequestKind
    opened: float
    deadline: float | None
    needs: str
    """Who must still decide it, in words."""
    approved_by: list[str]
    actions: list[Literal["approve", "reject", "answer", "reply", "settle"]]
    """What the caller may do with it now."""
    text: str
    tool: str = ""
    args: dict[str, Any] = {}
    parameters: dict[str, Any] | None = None
    """The tool's schema, for editing `args`."""
    preview: str = ""
    """What the call would change, such as a diff."""
    rules: list[str] = []
    outcome: str | None = None
    """How it was closed: approve, reject, answer, settle or withdraw."""
    decided_by: str | None = None
    said: str = ""


class RunRow(Shape):
    id: str
    agent: str
    user: str
    thread: str
    message: str
    """The start of it."""
    status: Status
    created: float
    updated: float
    steps: int
    tokens: int
    cost: float | None
    pending: int


class RunPage(Shape):
    runs: list[RunRow]
    next: str | None
    """Pass it as `before` for the next page."""


class RunView(Shape):
    id: str
    agent: str
    user: str
    thread: str
    parent: str
    undoes: str
    dry_run: bool
    message: str
    status: Status
    output: Any
    error: str | None
    created: float
    updated: float
    seq: int
    """Its latest event. Pass it as `after` to follow the run from here."""
    usage: Usage
    pending: list[RequestView]
    outcomes: dict[str, float]
    labels: dict[str, Any]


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


class Turn(Shape):
    role: Literal["user", "agent", "person"]
    """A `person` is someone other than the thread's user."""
    run: str
    by: str
    text: str
    at: float


class ThreadView(Shape):
    id: str
    runs: list[RunView]
    """The oldest first."""
    turns: list[Turn]


class ThreadPage(Shape):
    threads: list[RunRow]
    """The latest run of each."""
    next: str | None
