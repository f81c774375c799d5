"""What is asked of a model, and what comes back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Literal, Protocol, runtime_checkable

from searoom.core.messages import Call, Message, Opaque
from searoom.core.values import Args, Json, frozen, hot

Effect = Literal["read", "write"]


@frozen
class ToolSpec:
    """A tool as a planner sees it."""

    name: str
    description: str
    parameters: Args
    """A JSON Schema."""
    effect: Effect = "write"

    def __hash__(self) -> int:
        return hash(self.name)


@frozen
class Usage:
    """What was spent. Cached tokens count in `input_tokens`, and reasoning tokens in `output_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars. `None` when a model's price is not known."""
    model_calls: int = 0
    tool_calls: int = 0
    steps: int = 0
    seconds: float = 0.0
    """Waiting for a person does not count."""

    @property
    def tokens(self) -> int:
        """Input and output together."""
        return self.input_tokens + self.output_tokens


@frozen
class Delta:
    """A piece of a reply as it streams; never journaled. `drop` takes back the reply's text so far."""

    text: str = ""
    drop: bool = False
    run_id: str = ""


@hot
@frozen
class ModelRequest:
    """One call to a model. Middleware changes it with `dataclasses.replace`."""

    model: Model
    messages: Sequence[Message]
    system: str = ""
    tools: tuple[ToolSpec, ...] = ()
    schema: Args | None = None
    """When set, the reply's text must be JSON of this shape, unless it calls a tool."""
    settings: Mapping[str, Json] = field(default_factory=dict)
    """`max_tokens`, `temperature`, `stop`, and whatever else the provider takes."""
    role: str = "planner"
    turn: int = 0
    """How many times this run has called this model before."""
    on_delta: Callable[[Delta], None] | None = field(default=None, repr=False)
    """Set when someone is watching: the model should stream, and pass each piece of text here.
    An empty piece says that it is still at work."""


@hot
@frozen
class ModelReply:
    """What a model said."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    finish: Literal["stop", "length", "refusal"] = "stop"
    usage: Usage = Usage()
    model: str = ""
    """The one that answered."""
    opaque: Opaque | None = None
    key: str = ""
    """Set by the runtime. A decision that repeats this reply names it as its `source`."""


@runtime_checkable
class Model(Protocol):
    """A language model. It makes one attempt, and raises `ModelError`: retries are middleware."""

    @property
    def name(self) -> str:
        """As it is recorded, such as `anthropic:claude-sonnet-4-5`."""

    @property
    def window(self) -> int | None:
        """How many tokens fit in a request, if that is known."""

    def check(self, *, priced: bool = False) -> None:
        """Raise `UsageError` if no call could work, or if `priced` and the price is not known. No I/O."""

    async def reply(self, request: ModelRequest) -> ModelReply:
        """One attempt at a reply."""
