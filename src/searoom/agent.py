"""What users write: a model, tools and rules, under a name."""

from __future__ import annotations

import inspect
import os
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Unpack

from searoom.context import ContextWindow, LargeResults
from searoom.core import offload
from searoom.core.agent import AgentSpec, Output
from searoom.core.authority import Authority
from searoom.core.blocking import block
from searoom.core.budget import Budget
from searoom.core.checks import instance, several
from searoom.core.context import Planner
from searoom.core.errors import UsageError, suggest
from searoom.core.events import Event, Stopped
from searoom.core.middleware import Middleware
from searoom.core.model import Delta, Model
from searoom.core.people import Request, Resolution
from searoom.core.tools import Tool, Toolset
from searoom.core.values import digest
from searoom.journal.erase import delete_run
from searoom.journal.memory import MemoryJournal
from searoom.middleware import Failover, LoopDetection, Retry, Timeout
from searoom.models import resolve
from searoom.planners.model import ModelPlanner
from searoom.run import Run
from searoom.runtime import RunOptions, Runtime
from searoom.tools.define import ToolLike, flatten, reachable, registry
from searoom.tools.schemas import output_type

OnRequest = Callable[[Request], Any]
Store = str | os.PathLike[str] | None
UNNAMED_KEPT = 100
"""How many finished runs with no `thread` or `run_id` an agent keeps in memory."""


class Agent(AgentSpec[Output]):
    """An agent. It holds no run's state, so one can serve many runs at once.

    Args:
        model: Such as `"anthropic:claude-sonnet-4-5"`; a list to fail over; `None` if the planner needs none.
        name: What its runs are stored under.
        instructions: For the model. Rules that must hold go in the policy.
        tools: Functions, `@tool`s, lists of them, and toolsets.
        policy: What may run, and who must approve. With none, every listed tool may run.
        budget: What one run may spend.
        planner: What chooses each step. The default asks the model.
        output: A type that the answer is validated as.
        middleware: One of the same class as a default replaces that default.
        deps: The application's own objects, for `ToolContext.deps`.
        version: Recorded with each run. The default is a digest of the instructions, tools and policy.
    """

    def __init__(
        self,
        model: Model | str | Sequence[Model | str] | None = None,
        *,
        name: str = "agent",
        instructions: str = "",
        tools: Sequence[ToolLike] = (),
        policy: Authority | None = None,
        budget: Budget | None = None,
        planner: Planner | None = None,
        output: type[Output] | None = None,
        middleware: Sequence[Middleware] = (),
        deps: Any = None,
        version: str | None = None,
    ) -> None:
        self._given: dict[str, Any] = {key: value for key, value in locals().items() if key in _SETTINGS}
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise UsageError(f"An agent's name must be printable text, not {name!r}.")
        instance("instructions", instructions, str, "text (middleware can vary `request.system` by run)")
        instance("version", version, str | None, "text")
        models = [
            resolve(each)
            for each in (model if isinstance(model, list | tuple) else [model])
            if each is not None
        ]
        if planner is None and not models:
            raise UsageError(f'The agent "{name}" has no model. Give it one, or a planner that needs none.')
        _expect(planner, "plan", "planner", "an object with `async def plan(self, context)`")
        _expect(policy, "judge", "policy", 'a Policy, such as Policy.load("policy.yaml")')
        _expect(budget, "steps", "budget", "a Budget, such as Budget(steps=30)")
        middleware = several("middleware", middleware, Middleware, "instances of `Middleware` subclasses")
        defaults = [
            each for each in _defaults(models) if not any(isinstance(own, type(each)) for own in middleware)
        ]
        layers = tuple(sorted([*middleware, *defaults], key=lambda each: each.order))
        listed = list(flatten([tools, *(each.tools for each in layers), getattr(planner, "tools", ())]))
        named = registry(each for each in listed if isinstance(each, Tool))
        super().__init__(
            name,
            model=models[0] if models else None,
            planner=planner or ModelPlanner(),
            instructions=instructions,
            tools=named,
            toolsets=tuple(each for each in listed if isinstance(each, Toolset)),
            policy=policy,
            budget=budget or Budget(),
            output=None if output in (None, str) else output_type(output),
            middleware=layers,
            deps=deps,
        )
        if policy:
            reached, children = reachable(named.values())
            complete = not any(each.toolsets for each in (self, *children.values()))
            policy.validate([each.spec for each in reached.values()], complete=complete)
        specs = [[each.name, each.spec.parameters, each.spec.effect] for each in named.values()]
        self.version = version or digest([instructions, specs, policy and policy.version])
        self._memory = MemoryJournal()
        self._unnamed: deque[str] = deque()

    def replace(self, **changes: Any) -> Agent[Output]:
        """A copy with other arguments, such as `agent.replace(model="ollama:qwen3")`.

        It has a journal in memory of its own. To share threads and limits, use a store.
        """
        for name in changes.keys() - _SETTINGS:
            raise UsageError(f'An agent has no argument "{name}".{suggest(name, _SETTINGS)}')
        return Agent(**self._given | changes)

    async def run(
        self,
        message: str,
        *,
        store: Store = None,
        on_request: OnRequest | None = None,
        **options: Unpack[RunOptions],
    ) -> Run[Output]:
        """Run in a runtime of its own. The options are those of `Runtime.run`.

        Args:
            store: The default is `SEAROOM_STORE`, or else this agent's memory.
            on_request: Decides each request in line. It returns `True` or `False` to approve or reject as the
                run's user, text to answer, a `Resolution`, or `None` to leave the run waiting.
        """
        async with self._runtime(store, on_request) as runtime:
            run = await runtime.run(self, message, **options)
            while on_request and await _decide(runtime, run, on_request):
                run = await runtime.resume(run.id, deps=options.get("deps"))
            await self._tidy(runtime, run.id, options)
            return run

    def run_sync(
        self,
        message: str,
        *,
        store: Store = None,
        on_request: OnRequest | None = None,
        **options: Unpack[RunOptions],
    ) -> Run[Output]:
        """`run`, for code that is not async. It also works inside a running loop, as in a notebook."""
        return block(self.run(message, store=store, on_request=on_request, **options))

    async def stream(
        self,
        message: str,
        *,
        store: Store = None,
        on_request: OnRequest | None = None,
        **options: Unpack[RunOptions],
    ) -> AsyncGenerator[Event | Delta, None]:
        """`run`, yielding events and text as they come. The last event has the `status` and `output`."""
        async with self._runtime(store, on_request) as runtime:
            items = runtime.stream(self, message, **options)
            while True:
                async with aclosing(items):
                    async for item in items:
                        yield item
                assert isinstance(item, Stopped)
                if not (on_request and await _decide(runtime, await runtime.get(item.run_id), on_request)):
                    await self._tidy(runtime, item.run_id, options)
                    return
                items = runtime.stream(item.run_id, after=item.seq, resume=True, deps=options.get("deps"))

    def _runtime(self, store: Store, on_request: OnRequest | None) -> Runtime:
        instance("on_request", on_request, Callable | None, "a function of the request")
        store = store or os.environ.get("SEAROOM_STORE")
        if self.policy and self.policy.windowed and store in (None, "", "memory://"):
            raise UsageError(
                "The policy has a limit with a window, which a journal in memory would forget when this"
                ' process ends. Pass store="sqlite:///runs.db", or set SEAROOM_STORE.'
            )
        return Runtime(store or self._memory)

    async def _tidy(self, runtime: Runtime, run_id: str, options: RunOptions) -> None:
        if runtime.journal is self._memory and not options.get("run_id") and not options.get("thread"):
            self._unnamed.append(run_id)
        if len(self._unnamed) > UNNAMED_KEPT:
            thread = await self._memory.runs(thread=(oldest := self._unnamed.popleft()))
            if all(info.parent or info.id == oldest for info in thread):
                for info in thread:
                    await (
                        delete_run(self._memory, info.id)
                        if self._memory.has_tables
                        else self._memory.delete(info.id)
                    )


_SETTINGS = set(inspect.signature(Agent.__init__).parameters) - {"self"}


def _defaults(models: Sequence[Model]) -> list[Middleware]:
    failover = [Failover(*models[1:])] if len(models) > 1 else []
    return [LargeResults(), ContextWindow(), LoopDetection(), *failover, Retry(), Timeout()]


def _expect(value: Any, attribute: str, name: str, wanted: str) -> None:
    if value is not None and (isinstance(value, type) or not hasattr(value, attribute)):
        raise UsageError(f"{name}={value!r:.100} must be {wanted}.")


async def _decide(runtime: Runtime, run: Run, on_request: OnRequest) -> bool:
    """Put a waiting run's requests to the callback, and say whether it decided any."""
    decided = False
    for request in run.pending if run.status == "waiting" else ():
        word = await offload.call(on_request, request)
        if isinstance(word, bool) and request.kind == "in_doubt":
            raise UsageError(
                'Yes or no does not settle a call in doubt. Return None, or Resolution("settle", ...).'
            )
        if isinstance(word, str) and request.kind == "approval":
            raise UsageError("Text does not decide an approval. Return True, False, a Resolution or None.")
        if isinstance(word, bool):
            word = Resolution("approve" if word else "reject")
        elif isinstance(word, str):
            word = Resolution("answer", text=word)
        if isinstance(word, Resolution):
            await runtime.resolve(request.id, replace(word, by=word.by or run.user))
            decided = True
        elif word is not None:
            raise UsageError(
                f"on_request returned {word!r:.100}. Return True, False, text, a Resolution or None."
            )
    return decided
