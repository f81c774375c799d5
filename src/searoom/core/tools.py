"""A tool as the engine holds it, and what a tool can ask of its run."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, Protocol

from typing_extensions import TypeVar

from searoom.core.errors import UsageError
from searoom.core.events import CallStatus
from searoom.core.messages import Media
from searoom.core.model import Model, ModelReply, ToolSpec
from searoom.core.people import User
from searoom.core.trail import CallRecord
from searoom.core.values import Args, Json, frozen, hot

if TYPE_CHECKING:
    from searoom.core.agent import AgentSpec
    from searoom.core.middleware import RunHandle

Deps = TypeVar("Deps", default=Any)
PLANNING = ContextVar("planning", default=False)


@hot
@frozen
class Result:
    """A call's outcome, as middleware sees it. A tool may return one, to add media or mark it untrusted."""

    value: Json = None
    status: CallStatus = "ok"
    untrusted: bool = False
    media: tuple[Media, ...] = ()
    transient: bool = False
    """The call failed in a way that may pass, and trying it again is safe."""


Binder = Callable[[Args], tuple[Args, dict[str, Any]]]
"""Validates arguments into their JSON form and the function's own. Raises `ToolError` if they are bad."""


@dataclass(frozen=True, slots=True, eq=False)
class Tool:
    """A function that an agent can call. Made by `@tool`."""

    spec: ToolSpec
    function: Callable[..., Any]
    bind: Binder = field(repr=False)
    """Internal."""
    declared: bool = True
    """Internal. Whether it says what its effect is."""
    idempotent: bool = False
    check: Callable[..., Any] | None = None
    undo: Callable[..., Any] | None = None
    preview: Callable[..., Any] | None = None
    confirm: Callable[[Args], str] | None = None
    untrusted: bool = False
    timeout: float | None = None
    hidden: bool = False
    """Kept out of `context.tools`. Other tools can call it, and middleware can put it on offer."""
    reveal: tuple[str, ...] = ()
    """The parameters that get real values in place of placeholders."""
    uses: tuple[Tool | AgentSpec, ...] = ()
    """The tools and agents that it calls, so that the policy can be checked against theirs too."""

    @property
    def name(self) -> str:
        return self.spec.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the plain function, outside any run."""
        if self.spec.effect == "write" and PLANNING.get():
            raise UsageError(
                f'A planner called the write "{self.name}" itself, which would pass no gate and repeat on'
                " each rerun. Propose it in an Act, or in a workflow, `await flow.call(...)`."
            )
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Tool:
        """A decorated method is bound to its object, as is a `check`, `undo` or `preview` that is one."""
        if instance is None or not is_method(self.function):
            return self
        parts: dict[str, Any] = {
            name: getattr(self, name) for name in ("function", "check", "undo", "preview")
        }
        return replace(
            self, **{name: part.__get__(instance) for name, part in parts.items() if is_method(part)}
        )


def name_of(tool: Tool | Callable[..., Any] | str) -> str:
    return tool if isinstance(tool, str) else tool.name if isinstance(tool, Tool) else tool.__name__


def is_method(function: Any) -> bool:
    """Whether a function still lacks its `self`."""
    return inspect.isfunction(function) and next(iter(inspect.signature(function).parameters), "") == "self"


class Toolset:
    """Tools that are only known, or that change, while an agent runs. A fixed set is just a list."""

    users = 0
    """Internal. How many open runtimes use it. The last one to close calls `close`."""

    async def tools(self) -> Sequence[Tool]:
        """Asked before each step, so return the same objects until something changes."""
        raise NotImplementedError

    async def close(self) -> None:
        """Let go of connections and processes. It may be used again afterwards."""


class CallScope(Protocol):
    """The engine's side of a `ToolContext`."""

    @property
    def handle(self) -> RunHandle: ...
    @property
    def record(self) -> CallRecord: ...
    @property
    def idempotency_key(self) -> str: ...
    async def call(self, tool: Tool | str, args: Args) -> Json: ...
    async def run(self, agent: AgentSpec, message: str) -> Any: ...
    async def ask(self, question: str) -> str: ...
    async def generate(self, prompt: str, system: str, **options: Any) -> ModelReply: ...
    async def note(self, changes: Mapping[str, Json]) -> None: ...
    async def recall(self, key: str, look_up: Callable[[], Any]) -> Json: ...


class ToolContext(Generic[Deps]):
    """Passed to a tool that has a parameter of this type, which the model never sees. Made by the runtime.

    `call`, `run` and `ask` may have to wait for a person. The tool is then unwound, and later runs again
    from its start, getting recorded results for what it has already done. So a tool that uses them should
    declare the effect of its own body: `effect="read"` if all its writes are nested calls.
    """

    __slots__ = ("_scope", "undoes")

    def __init__(self, scope: CallScope, undoes: str = "") -> None:
        self._scope = scope
        self.undoes = undoes
        """In an `undo` function, the idempotency key of the call that it compensates for."""

    @property
    def deps(self) -> Deps:
        """The application's own objects, as given to the agent or the run."""
        deps: Deps = self._scope.handle.deps
        return deps

    @property
    def user(self) -> User:
        return self._scope.handle.user

    @property
    def run_id(self) -> str:
        return self._scope.handle.id

    @property
    def thread(self) -> str:
        return self._scope.handle.thread

    @property
    def path(self) -> str:
        """The call's place in its run: `step.position`, and a further position for each nesting."""
        return self._scope.record.path

    @property
    def approved_by(self) -> tuple[str, ...]:
        """The ids of those who approved this call. Empty if the policy allowed it without asking."""
        checked = self._scope.record.checked
        return checked.approved_by if checked else ()

    @property
    def idempotency_key(self) -> str:
        """Unique to this call, and the same for each attempt at it."""
        return self._scope.idempotency_key

    @property
    def notes(self) -> Mapping[str, Json]:
        """The run's notes, the private ones too."""
        return self._scope.handle.notes

    @property
    def handle(self) -> RunHandle:
        """The run as middleware sees it."""
        return self._scope.handle

    async def call(self, tool: Tool | str, /, **args: Any) -> Json:
        """Call another tool through the gate. Raises `ToolError` if it is denied or fails."""
        return await self._scope.call(tool, args)

    async def run(self, agent: AgentSpec, message: str) -> Any:
        """Run a child agent within this run's budget and policy. Raises `ToolError` if it fails."""
        return await self._scope.run(agent, message)

    async def ask(self, question: str) -> str:
        """Put a question to the user."""
        return await self._scope.ask(question)

    async def generate(
        self,
        prompt: str,
        *,
        role: str = "tool",
        model: Model | str | None = None,
        system: str = "",
        schema: Args | None = None,
        settings: Mapping[str, Json] | None = None,
    ) -> ModelReply:
        """Call a model, as `Context.generate` does. When the tool runs again, it gets the recorded reply."""
        return await self._scope.generate(
            prompt, system, role=role, model=model, schema=schema, settings=settings
        )

    async def note(self, changes: Mapping[str, Json]) -> None:
        """Change the run's notes with a merge patch. Planners do not see keys that start with `_`."""
        await self._scope.note(changes)

    async def recall(self, key: str, look_up: Callable[[], Any]) -> Json:
        """Call a function once for this call, and get its recorded value when the tool runs again."""
        return await self._scope.recall(key, look_up)
