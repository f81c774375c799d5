"""What a workflow's function awaits.

The function is a coroutine that the planner steps by hand. Each method here suspends it on a `Want`, and
`gather` takes its branches in turn. No event loop is involved, so a rerun goes exactly the same way.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass
from functools import wraps
from random import Random
from typing import Any, Literal, cast

from typing_extensions import TypeVar

from searoom.core.agent import AgentSpec
from searoom.core.context import Context
from searoom.core.errors import UsageError
from searoom.core.messages import Call
from searoom.core.model import Model
from searoom.core.people import User
from searoom.core.tools import Tool, name_of
from searoom.core.values import Args, Json, jsonable, merge
from searoom.planners.consulting import Consultant, shape_of

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Coroutine[Any, Any, Any]])
Reply = TypeVar("Reply", default=str)
Kind = Literal["call", "generate", "ask", "escalate", "recall", "sleep"]
Steps = Generator[list["Want"], None, Any]


@dataclass(slots=True, eq=False)
class Want:
    """One thing that the function waits for."""

    flow: Flow
    kind: Kind
    what: Json
    """What a rerun must want again."""
    how: Any = None
    done: bool = False
    value: Json = None
    error: Exception | None = None

    def __await__(self) -> Steps:
        if not self.flow._moving:
            # A run that waits is being let go of. What its `finally` blocks want is for the resumed one.
            raise GeneratorExit
        while not self.done:
            yield [self]
        if self.error:
            raise self.error
        return self.value


def advance(steps: Steps) -> list[Want]:
    """Run up to the next wants. Raises `StopIteration` with the result if there are none."""
    wants: Any = next(steps)
    if type(wants) is not list:
        if isinstance(wants, asyncio.Future) and not isinstance(wants, asyncio.Task):
            wants.cancel()
        raise UsageError(
            "A workflow may await only its flow, because a rerun must go the same way. Use flow.gather for"
            " asyncio.gather, flow.sleep for asyncio.sleep, and a tool or flow.recall for anything else."
        )
    return wants


@dataclass(slots=True)
class _Parallel:
    branches: dict[int, Steps]

    def __await__(self) -> Steps:
        results: list[Any] = [None] * len(self.branches)
        errors: dict[int, Exception] = {}
        while True:
            wants = []
            for place, branch in list(self.branches.items()):
                try:
                    wants += advance(branch)
                    continue
                except StopIteration as stop:
                    results[place] = stop.value
                except UsageError:
                    raise
                except Exception as error:
                    results[place] = errors[place] = error
                del self.branches[place]
            if not wants:
                return results, errors
            yield wants


def _must_await(method: Method) -> Method:
    """Keeps each coroutine until it begins, so that a forgotten `await` does not pass for a step taken."""

    @wraps(method)
    def begin(flow: Flow, /, *args: Any, **kwargs: Any) -> Any:
        flow._unawaited.append(coroutine := method(flow, *args, **kwargs))
        return coroutine

    return cast(Method, begin)


class Flow:
    """A workflow's way to tools, models, agents and the user. Each result is journaled.

    Made by `WorkflowPlanner`.
    """

    message: str
    """The message that started the run."""
    user: User
    """Whose run it is."""
    random: Random
    """A generator that gives the same numbers in a rerun."""
    has_model: bool
    """Whether the agent has a model for `generate` to use."""
    goal: str
    """What the next steps are for, which you set and `explain` shows."""

    def __init__(self, context: Context, agents: Mapping[int, Tool]) -> None:
        self.message, self.user, self.goal = context.goal, context.user, ""
        self.random, self.has_model = context.random("workflow"), context.has_model
        self._context, self._agents = context, agents
        self._moving = self._paused = False
        self._patches: list[Args] = []
        """The changes to the notes that no recorded step has carried yet."""
        self._unawaited: list[Any] = []

    @_must_await
    async def call(self, tool: Tool | Callable[..., Any] | str, /, **args: Any) -> Json:
        """Call `tool`, one of the agent's, with `args`. Raises `ToolError` if it is denied or fails."""
        name, args = name_of(tool), jsonable(args)
        return await Want(self, "call", [name, args], Call(name, args))

    @_must_await
    async def generate(
        self,
        prompt: str,
        *,
        output: type[Reply] = str,  # type: ignore[assignment]
        check: Callable[[Reply], str | None] | None = None,
        model: Model | str | None = None,
        role: str = "workflow",
        settings: Mapping[str, Json] | None = None,
    ) -> Reply:
        """Ask a model, which sees the agent's instructions and has no tools.

        A reply that is invalid or fails the check is sent back. Raises `ToolError` if the third is no better.

        Args:
            prompt: All that it is told, beside the instructions.
            output: The type that the reply is validated as.
            check: A function of the reply that says what is wrong with it, or returns `None`.
            model: The default is the agent's.
            role: What the call is counted under in `explain`.
            settings: Such as `max_tokens` and `temperature`.
        """
        kind = None if output is str else shape_of(output)
        how = Consultant(role, "", model, settings), output, check
        said: Reply = await Want(self, "generate", jsonable(prompt), how)
        return kind.parse(said) if kind else said

    @_must_await
    async def run(self, agent: AgentSpec[T], message: str) -> T:
        """Give `message` to `agent`, in a child run with its own tools. Raises `ToolError` if that fails."""
        if id(agent) not in self._agents:
            raise UsageError(f"The workflow runs {agent!r}. List it in WorkflowPlanner(..., agents=[...]).")
        output: T = await self.call(self._agents[id(agent)], message=message)
        return agent.output.parse(output) if agent.output else output

    @_must_await
    async def ask(self, question: str) -> str:
        """Put `question` to the user. The run waits, and needs no process meanwhile."""
        reply: str = await Want(self, "ask", jsonable(question))
        return reply

    @_must_await
    async def escalate(self, reason: str) -> str:
        """Hand over to a person, who is told `reason`, and wait for what they answer."""
        reply: str = await Want(self, "escalate", jsonable(reason))
        return reply

    async def gather(self, *branches: Awaitable[Any], return_exceptions: bool = False) -> list[Any]:
        """Run `branches` side by side, and list their results.

        All of them finish before the first one's error is raised, or with `return_exceptions` is listed.
        """
        results, errors = await _Parallel({n: each.__await__() for n, each in enumerate(branches)})
        if errors and not return_exceptions:
            raise errors[min(errors)]
        return list(results)

    async def recall(self, look_up: Callable[[], Any], *, untrusted: bool = False) -> Json:
        """Call `look_up`, a sync or async function that changes nothing. A rerun gets the recorded value.

        Say `untrusted` if outsiders may have written that value.
        """
        return await Want(self, "recall", "", (look_up, untrusted))

    async def now(self) -> float:
        """The Unix time."""
        return float(await self.recall(time.time))

    async def latest(self) -> str:
        """The latest thing that a person said: the message, an answer, or steering."""
        return str(await self.recall(lambda: self._context.message))

    async def notes(self, name: str) -> Json:
        """The run's note called `name`, such as `"memories"` or one that a tool made, or else `None`."""

        def current() -> Json:
            notes = {name: jsonable(self._context.notes.get(name))}
            for patch in self._patches:
                merge(notes, patch)
            return notes.get(name)

        return await self.recall(current)

    @_must_await
    async def note(self, changes: Mapping[str, Json]) -> None:
        """Change the run's notes with `changes`, a merge patch that is recorded with the next step."""
        self._patches.append(jsonable(changes))

    @_must_await
    async def sleep(self, seconds: float) -> None:
        """Pause for `seconds`, and so say that the next call is meant even if it repeats, as in polling."""
        await Want(self, "sleep", "", (lambda: asyncio.sleep(seconds), False))
        self._paused = True
