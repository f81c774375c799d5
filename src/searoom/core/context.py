"""What a planner sees, and its one way to a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, Protocol

from searoom.core.decisions import Decision
from searoom.core.errors import RunError
from searoom.core.messages import Message
from searoom.core.model import Model, ModelReply, ToolSpec, Usage
from searoom.core.people import User
from searoom.core.state import Step
from searoom.core.trail import CallRecord
from searoom.core.values import Args, Json

if TYPE_CHECKING:
    from searoom.core.middleware import RunHandle


@dataclass(slots=True)
class Context:
    """A planner's view of the run for one step. Made by the runtime.

    Dependencies, facts, the policy and private notes are not in it. Treat it as read-only. To show a planner
    something else, pass on `dataclasses.replace(context, ...)`.
    """

    goal: str
    """The message that started the run."""
    message: str
    """The latest thing that a person said: the goal, an answer to a question, or steering."""
    messages: Sequence[Message]
    """The thread so far, as a model reads it."""
    instructions: str
    tools: tuple[ToolSpec, ...]
    """Those on offer."""
    output_schema: Args | None
    """The JSON Schema of the agent's `output`, if it has one."""
    notes: Mapping[str, Json]
    """What earlier decisions, tools and middleware have noted."""
    steps: Sequence[Step]
    """This run's decisions so far, with their outcomes."""
    _run: RunHandle = field(repr=False)

    @property
    def run_id(self) -> str:
        return self._run.id

    @property
    def user(self) -> User:
        return self._run.user

    @property
    def results(self) -> Sequence[CallRecord]:
        """The calls of the last step."""
        return self.steps[-1].calls if self.steps else ()

    @property
    def since_message(self) -> Sequence[Step]:
        """The steps taken since a person last spoke."""
        return self.steps[self._run.state.heard_after :]

    @property
    def usage(self) -> Usage:
        """What the run and its children have spent."""
        return self._run.usage()

    @property
    def has_model(self) -> bool:
        """Whether the agent, or one above it, has a model for `generate` to use."""
        try:
            self._run.model()
        except RunError:
            return False
        return True

    @property
    def now(self) -> float:
        """The Unix time at which this step began, and the same when the step is rerun."""
        return self._run.state.clock

    @property
    def cache(self) -> dict[Any, Any]:
        """Scratch space that lasts while this process holds the run. Keep only what can be rebuilt."""
        return self._run.cache

    def random(self, key: str | None = None) -> Random:
        """A generator seeded by the run, and by `key` or else the step."""
        return Random(f"{self._run.state.started.nonce}/{len(self.steps) if key is None else key}")

    def forbidden(self, tool: str) -> bool:
        """Whether a tool is left out of `tools` because the policy would deny every call to it."""
        return tool in self._run.forbidden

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
        """Call a model: the agent's, unless the role has its own. Budgeted, retried and recorded.

        A rerun of the step gets the recorded reply. With a `key`, so does any later step of the run.
        With `stream`, the text reaches whoever is watching, as the answer's first draft.
        """
        return await self._run.generate(
            messages,
            role=role,
            model=model,
            system=system,
            tools=tools,
            schema=schema,
            settings=settings,
            key=key,
            stream=stream,
        )

    async def recall(self, key: str, look_up: Callable[[], Any], *, untrusted: bool = False) -> Json:
        """Call a sync or async function once in this run, and get its recorded value from then on."""
        return await self._run.recall(key, look_up, untrusted=untrusted)


class Planner(Protocol):
    """Chooses the next step. It runs no tool and writes no state."""

    async def plan(self, context: Context) -> Decision:
        """The next decision."""
