"""The journal's vocabulary. A run is a list of these, and nothing else.

Class and field names are the stored format. A field may be added, with a default; nothing may be renamed,
and no default may change, because fields that hold their default are not stored.
"""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from searoom.core.decisions import Decision
from searoom.core.errors import ModelFault, UsageError
from searoom.core.messages import Media, Message
from searoom.core.model import ModelReply, ToolSpec, Usage
from searoom.core.people import Request, Resolution, User
from searoom.core.values import Args, Json, frozen, hot

Status = Literal["running", "waiting", "done", "failed", "cancelled"]
CallStatus = Literal["ok", "error", "invalid", "denied", "cancelled", "dry"]
TRIAL = "eval"
"""Labels an eval's run."""


@frozen
class Event:
    """Something recorded of a run. `run_id`, `seq` (from 1) and `at` (Unix time) are stamped once."""

    run_id: str = field(init=False, compare=False, repr=False)
    seq: int = field(init=False, compare=False, repr=False)
    at: float = field(init=False, compare=False, repr=False)

    @property
    def kind(self) -> str:
        """Its class's name in lower case."""
        return type(self).__name__.lower()


_set_run, _set_seq, _set_at = (vars(Event)[name].__set__ for name in ("run_id", "seq", "at"))


def stamp(event: Event, run: str, seq: int, at: float) -> None:
    _set_run(event, run)
    _set_seq(event, seq)
    _set_at(event, at)


# A run's life


@frozen
class Started(Event):
    """A run's first event."""

    agent: str
    message: str
    user: User
    thread: str
    nonce: str
    """Internal. Makes idempotency keys unique, even where two stores hold the same run id."""
    version: str = ""
    media: tuple[Media, ...] = ()
    labels: Args = field(default_factory=dict)
    parent: str = ""
    undoes: str = ""
    dry_run: bool = False
    screened: bool = False
    """Internal. Its agent rewrites what people say before it is journaled, so saying anything needs it."""
    own_deps: bool = False
    """Internal. It was given `deps` in place of the agent's, so only a caller who has them can go on."""

    @property
    def private(self) -> bool:
        """Internal. Whether servers and workers leave it alone, since they lack its dependencies."""
        return self.own_deps or TRIAL in self.labels

    def check_deps(self, given: object) -> None:
        """Internal. With the agent's in their place, a write could go to the wrong system."""
        if self.own_deps and given is None:
            raise UsageError(
                f'The run "{self.run_id}" was started with deps of its own, which are not stored.'
                " Pass them again, with deps= in Python."
            )


@frozen
class Joined(Event):
    """The run took its turn in a thread, and saw the earlier runs: whole, or up to `unfinished[id]`."""

    unfinished: dict[str, int] = field(default_factory=dict)


@frozen
class Resumed(Event):
    """A process went on with the run, under this version of the agent."""

    version: str = ""


@frozen
class Stopped(Event):
    """The run ended, or let go of its process to wait."""

    status: Status
    output: Json = None
    error: str | None = None


# Planning


@frozen
class Listed(Event):
    """The tools that toolsets offered changed."""

    tools: tuple[ToolSpec, ...]


@frozen
class Prompted(Event):
    """The fixed part of a model request. It is recorded once, and replies refer to it by `id`."""

    id: str
    system: str = ""
    tools: tuple[ToolSpec, ...] = ()
    schema: Args | None = None
    settings: Args = field(default_factory=dict)
    tools_of: str = ""
    """An earlier prompt that has the same tools."""


@hot
@frozen
class Excerpt:
    """A stretch of the run's transcript, or of what the reply `of` saw, or else one whole message."""

    start: int = 0
    end: int = 0
    of: str = ""
    message: Message | None = None


@hot
@frozen
class Replied(Event):
    """A model answered. `prompt` is the id of a `Prompted`."""

    prompt: str
    saw: tuple[Excerpt, ...]
    """Internal. The messages that it was sent, by reference."""
    reply: ModelReply
    role: str = "planner"
    own_model: bool = False
    """The role used a model of its own, not the agent's."""


@frozen
class Unanswered(Event):
    """A model call failed for good. A resume tries it again; a replay gets the same failure."""

    prompt: str
    role: str
    error: str
    fault: ModelFault


@frozen
class Recalled(Event):
    """The result of a look-up, kept so that it is made once."""

    key: str
    value: Json = None
    untrusted: bool = False


@frozen
class Noted(Event):
    """A tool or middleware changed the run's notes. Planners do not see keys that start with `_`."""

    changes: Args


@frozen
class Compacted(Event):
    """From here on the model sees `summary`, and then the last `keep` messages."""

    summary: str
    keep: int


@frozen
class Withheld(Event):
    """From here on, planners see `shown` in place of a person's words `text`."""

    text: str
    shown: str


@frozen
class Remarked(Event):
    """Middleware reports something that the model does not see: a retry, a failover, a redaction."""

    topic: str
    text: str
    data: Args = field(default_factory=dict)


@hot
@frozen
class Decided(Event):
    """The planner chose a step."""

    decision: Decision


# Acting. A call's `path` is `step.position`; a nested call adds its position under its parent.


@frozen
class Nested(Event):
    """A running tool made a call, or with `child`, started a run."""

    path: str
    tool: str
    args: Args = field(default_factory=dict)
    child: str = ""


@frozen
class Checked(Event):
    """The gate's verdict on a call, with these validated arguments."""

    path: str
    action: Literal["allow", "ask", "deny"]
    args: Args = field(default_factory=dict)
    rules: tuple[str, ...] = ()
    reason: str = ""
    facts: Args = field(default_factory=dict)
    penalties: dict[str, float] = field(default_factory=dict)
    """The soft rules that the call breaks."""
    approved_by: tuple[str, ...] = ()
    limit: str = ""
    """The limit that turned the policy's verdict into a denial."""


@frozen
class Attempted(Event):
    """A write's intent. It is on disk before the write starts."""

    path: str
    args: Args
    process: str
    """Internal."""
    idempotent: bool = False


@hot
@frozen
class Returned(Event):
    """A call is over. `happened` is whether the tool did its work; `None` when nobody can say."""

    path: str
    tool: str
    value: Json = None
    status: CallStatus = "ok"
    happened: bool | None = True
    untrusted: bool = False
    media: tuple[Media, ...] = ()
    args: Args | None = None
    """The arguments that it ran with, where no other event has them."""
    usage: Usage | None = None
    """What a child run spent."""


# People. These reach a run from outside, through its inbox, except for `Requested` and `Heard`.


@frozen
class Requested(Event):
    """The run asked a person for something."""

    request: Request


@frozen
class Resolved(Event):
    """A person, or a timeout, spoke on a request."""

    request_id: str
    resolution: Resolution


@frozen
class Heard(Event):
    """The reply to this run's question or escalation."""

    text: str
    by: str


@frozen
class Steered(Event):
    """A person said something to the run while it was under way."""

    text: str
    by: str


@frozen
class Cancelled(Event):
    """A person asked for the run to end."""

    by: str = ""
    reason: str = ""


@frozen
class Scored(Event):
    """An outcome, attached at any later time. The latest value under a name counts."""

    name: str
    value: float
    by: str = ""
