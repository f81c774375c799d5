"""Three wrap points, and what code at those points can ask of the run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.events import Compacted, Event, Noted, Remarked, Withheld
from searoom.core.messages import Call, Message
from searoom.core.model import Model, ModelReply, ModelRequest, ToolSpec, Usage
from searoom.core.people import Need, RequestKind, Resolution, User
from searoom.core.state import State
from searoom.core.store import Journal, Vault
from searoom.core.tools import Result, Tool, Toolset
from searoom.core.values import Args, Json

if TYPE_CHECKING:
    from searoom.core.agent import AgentSpec

NextStep = Callable[[Context], Awaitable[Decision]]
"""The rest of a step: the middleware inside this one, and then the planner."""
NextModel = Callable[[ModelRequest], Awaitable[ModelReply]]
"""The rest of a model call."""
NextTool = Callable[[Call], Awaitable[Result]]
"""The rest of a tool call, which ends with validation, the gate and the tool."""


class RunHandle(Protocol):
    """A run in progress. Nothing here executes a tool or decides a request."""

    id: str
    user: User
    agent: AgentSpec
    deps: Any
    state: State
    """Internal, and read-only."""
    journal: Journal
    """As `Runtime.journal`."""
    vault: Vault
    """That of the run's user."""
    cache: dict[Any, Any]
    """As `Context.cache`."""
    forbidden: frozenset[str]
    """Internal."""
    replaying: bool
    """In a replay nothing is recorded, and middleware must change nothing outside the run."""

    @property
    def thread(self) -> str: ...

    @property
    def notes(self) -> Mapping[str, Json]:
        """The run's notes, the private ones too."""

    @property
    def files(self) -> frozenset[Path]:
        """Internal. The journal and the policy files that govern the run, which its tools must not write."""

    def context(self) -> Context:
        """A fresh view, such as after recording `Compacted`."""

    def usage(self) -> Usage:
        """What the run and its children have spent."""

    def tool(self, name: str) -> Tool | None:
        """The tool of this name, hidden or not."""

    def model(self, model: Model | str | None = None) -> Model:
        """The model that a string names, or the agent's."""

    def annotate(self, event: Noted | Compacted | Withheld | Remarked) -> None:
        """Record one of the events that middleware may write."""

    async def generate(
        self,
        messages: str | Sequence[Message],
        *,
        role: str = "planner",
        model: Model | str | None = None,
        system: str = "",
        tools: Sequence[ToolSpec] = (),
        schema: Args | None = None,
        settings: Mapping[str, Json] | None = None,
        key: str | None = None,
        stream: bool = False,
    ) -> ModelReply:
        """See `Context.generate`."""

    async def recall(self, key: str, look_up: Callable[[], Any], *, untrusted: bool = False) -> Json:
        """See `Context.recall`."""

    def ask(
        self,
        key: str,
        kind: RequestKind,
        text: str,
        needs: Sequence[Need] = (),
        *,
        args: Args | None = None,
    ) -> Resolution:
        """A person's word on the request named `key`. Until there is one, this unwinds the step or call,
        which runs again on resume. An approval has the action `approve` or `reject`, and any edited `args`.
        """


class Middleware:
    """Code around each step, model call or tool call. Override any of its members.

    A step can be planned again after a crash or a wait, and in a replay. So whatever `wrap_step` reads from
    outside the run goes through `run.recall` or `run.generate`.
    """

    order = 0
    """Lower wraps higher; equal ones nest as listed, the first outermost."""
    inherited = False
    """Whether it also wraps child runs, whatever their own agents say."""
    tools: Sequence[Tool | Toolset] = ()
    """Added to the agent's."""

    async def admit(self, text: str, vault: Vault) -> str:
        """Rewrite a person's words before they are journaled. `vault` is that of the run's user."""
        return text

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        """Around the planner. What this returns is recorded, and then carried out."""
        return await proceed(context)

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        """Around each model call, whatever its role."""
        return await proceed(request)

    async def wrap_tool(self, run: RunHandle, call: Call, proceed: NextTool) -> Result:
        """Around validation, the gate and the call. Proceeding twice never repeats a write."""
        return await proceed(call)

    def on_event(self, run: RunHandle, event: Event) -> None:
        """Called once an event is in the journal. An exception is logged, and changes nothing."""
