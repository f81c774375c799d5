"""What the API takes and returns. Times are Unix seconds, and costs are US dollars."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from searoom import Usage
from searoom.core.events import Status
from searoom.core.model import Effect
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


class Reason(Body):
    reason: Text = ""
    """Why. It is kept with the decision."""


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


class ResolutionView(Shape):
    action: Literal["approve", "reject", "answer", "settle", "withdraw"]
    by: str | None
    """Nobody, for a timeout or a withdrawal."""
    text: str


class RequestView(Shape):
    """Someone who is no operator and may not decide it gets neither its words nor its arguments."""

    id: str
    run_id: str
    agent: str
    user: str
    kind: RequestKind
    created: float
    deadline: float | None
    waits_for: str
    """Who must still decide it, in words."""
    approved_by: list[str]
    actions: list[Literal["approve", "reject", "answer", "settle"]]
    """What the caller may do with it now."""
    text: str
    tool: str = ""
    args: dict[str, Any] = {}
    parameters: dict[str, Any] | None = None
    """The tool's schema, for editing `args`."""
    preview: str = ""
    """What the call would change, such as a diff."""
    rules: list[str] = []
    resolution: ResolutionView | None = None
    """How it was closed."""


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
    """How many requests it has open."""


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
    """The run that it is a child of, or nothing."""
    undoes: str
    """The run that it takes back, or nothing."""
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


class Turn(Shape):
    role: Literal["user", "agent", "person"]
    """A `person` is someone other than the thread's user."""
    run_id: str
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
