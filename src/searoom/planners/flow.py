"""What a workflow's function awaits.

The function is a coroutine that the planner steps by hand. Each method here suspends it on a `Want`, and
`gather` takes its branches in turn. No event loop is involved, so a rerun goes exactly the same way.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Generator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

from searoom.core.agent import AgentSpec
from searoom.core.context import Context
from searoom.core.errors import UsageError
from searoom.core.messages import Call
from searoom.core.model import Model
from searoom.core.tools import Tool
from searoom.core.values import Json, jsonable
from searoom.planners.consulting import name_of, shape_of

T = TypeVar("T")
Kind = Literal["call", "generate", "ask", "recall"]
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


class Flow:
    """A workflow's way to tools, models, agents and the user. Each result is journaled."""

    def __init__(self, context: Context, agents: Mapping[int, Tool]) -> None:
        self.message = context.goal
        """The message that started the run."""
        self.user = context.user
        self.random = context.random("workflow")
        """A `random.Random` that gives the same numbers in a rerun."""
        self.goal = ""
        """Set this to say what the next steps are for. `explain` shows it."""
        self._context, self._agents = context, agents
        self._moving = self._paused = False

    async def call(self, tool: Tool | Callable[..., Any] | str, /, **args: Any) -> Json:
        """Call one of the agent's tools through the gate. Raises `ToolError` if it is denied or fails."""
        name, args = name_of(tool), jsonable(args)
        return await Want(self, "call", [name, args], Call(name, args))

    @overload
    async def generate(self, prompt: str, *, model: Model | str | None = ..., role: str = ...) -> str: ...
    @overload
    async def generate(
        self, prompt: str, *, output: type[T], model: Model | str | None = ..., role: str = ...
    ) -> T: ...
    async def generate(
        self, prompt: str, *, output: Any = str, model: Model | str | None = None, role: str = "workflow"
    ) -> Any:
        """Ask a model, which sees the agent's instructions and this prompt, and has no tools.

        A reply that is not a valid `output` is sent back. Raises `ToolError` if the third is no better.
        """
        kind = None if output is str else shape_of(output)
        said = await Want(self, "generate", jsonable(prompt), (output, model, role))
        return kind.parse(said) if kind else said

    async def run(self, agent: AgentSpec[T], message: str) -> T:
        """Hand over to an agent with its own tools, as a child run. Raises `ToolError` if that fails."""
        if id(agent) not in self._agents:
            raise UsageError(f"The workflow runs {agent!r}. List it in WorkflowPlanner(..., agents=[...]).")
        output: T = await self.call(self._agents[id(agent)], message=message)
        return agent.output.parse(output) if agent.output else output

    async def ask(self, question: str) -> str:
        """Put a question to the user. The run waits, and needs no process meanwhile."""
        reply: str = await Want(self, "ask", jsonable(question))
        return reply

    async def gather(self, *branches: Awaitable[Any], return_exceptions: bool = False) -> list[Any]:
        """Run branches side by side. All of them finish before the first one's error is raised."""
        results, errors = await _Parallel({n: each.__await__() for n, each in enumerate(branches)})
        if errors and not return_exceptions:
            raise errors[min(errors)]
        return list(results)

    async def recall(self, look_up: Callable[[], Any], *, untrusted: bool = False) -> Json:
        """Call a sync or async function that changes nothing, and get its recorded value in a rerun."""
        return await Want(self, "recall", None, (look_up, untrusted))

    async def now(self) -> float:
        """The Unix time."""
        return float(await self.recall(time.time))

    async def latest(self) -> str:
        """The latest thing that a person said: the message, an answer, or steering."""
        return str(await self.recall(lambda: self._context.message))

    async def sleep(self, seconds: float) -> None:
        """Pause, and so say that the next call is meant even if it is a repeat, as in polling."""
        await self.recall(lambda: asyncio.sleep(seconds))
        self._paused = True
