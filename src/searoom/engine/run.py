"""A run that this process is driving. It is the `RunHandle` that middleware gets."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from types import MethodType
from typing import TYPE_CHECKING, Any

from searoom.core import offload
from searoom.core.agent import AgentSpec
from searoom.core.authority import Authority
from searoom.core.budget import Tally
from searoom.core.context import Context
from searoom.core.errors import Diverged, RunError, Suspended, UsageError
from searoom.core.events import (
    Compacted,
    Event,
    Listed,
    Noted,
    Recalled,
    Remarked,
    Replied,
    Requested,
    Withheld,
)
from searoom.core.messages import History, Message
from searoom.core.middleware import Middleware, NextModel, NextStep
from searoom.core.model import Model, ModelReply, ToolSpec, Usage
from searoom.core.people import Matter, Need, Request, RequestKind, Resolution
from searoom.core.state import State
from searoom.core.store import Claim, Vault
from searoom.core.tools import Tool
from searoom.core.values import Args, Json, jsonable
from searoom.engine.generate import attempt, generate
from searoom.engine.writer import Writer
from searoom.journal.vault import UserVault
from searoom.models import resolve
from searoom.tools.define import reachable, registry

if TYPE_CHECKING:
    from searoom.engine.host import Host

log = logging.getLogger("searoom")
Next = Callable[[Any], Any]


class ActiveRun(Writer):
    replaying = False

    def __init__(
        self,
        host: Host,
        claim: Claim,
        state: State,
        agent: AgentSpec,
        deps: Any,
        parent: ActiveRun | None = None,
    ) -> None:
        super().__init__(host, claim, state)
        self.agent, self.user = agent, state.started.user
        self.deps = agent.deps if deps is None else deps
        self.lineage: tuple[ActiveRun, ...] = (self, *(parent.lineage if parent else ()))
        self.top = self.lineage[-1]
        self.children: dict[str, ActiveRun] = {}
        self.vault: Vault = UserVault(self.journal, self.user.id)
        self.cache: dict[Any, Any] = {}
        self.policies: dict[int, tuple[str, Authority]] = {
            id(run.agent.policy): (run.agent.name, run.agent.policy)
            for run in self.lineage
            if run.agent.policy
        }
        self.calls_in_flight = self.untrusted_recalls = 0
        self.asking: dict[str, int] = {}
        """Model calls in flight, by whose turns they count as."""
        self.reusable: list[Replied] = []
        self.began, self.seconds_before = time.monotonic(), state.usage.seconds
        self.middleware = agent.middleware
        if parent:
            own = set(map(id, agent.middleware))
            handed_down = (each for each in parent.middleware if each.inherited and id(each) not in own)
            self.middleware = tuple(sorted((*handed_down, *agent.middleware), key=lambda each: each.order))
        self.listeners = self.wrappers("on_event")
        self.plan: NextStep = self.wrapped(self.wrappers("wrap_step"), agent.planner.plan)
        self.call_model: NextModel = self.wrapped(self.wrappers("wrap_model"), attempt)
        self.tool_wrappers = self.wrappers("wrap_tool")
        self._dynamic: list[Tool] | None = None
        self.offer(agent.tools, ())

        # These matter on the top run only.
        self.family: dict[str, State] = {self.id: state}
        self.writing = asyncio.Lock()
        """Held from a write's check to its intent, so that rules about earlier calls see parallel ones."""
        self.interruptible: asyncio.Task[Any] | None = None
        self.interrupted = False
        self.caught_up = parent is not None or (claim.epoch == 1 and claim.turn == 1)
        """Whether the state takes in the rest of the thread. The first run of one has nothing to take in."""

    def interrupt(self) -> None:
        """Stop what the run is awaiting, because there is a cancellation in its mail."""
        if self.interruptible and not self.interrupted:
            self.interrupted = True
            self.interruptible.cancel()

    def wrappers(self, hook: str) -> list[Callable[..., Any]]:
        """The middleware that overrides a hook, the innermost first."""
        plain, methods = getattr(Middleware, hook), map(attrgetter(hook), self.middleware[::-1])
        return [each for each in methods if type(each) is not MethodType or each.__func__ is not plain]

    def wrapped(self, wrappers: list[Callable[..., Any]], proceed: Next) -> Next:
        def link(wrapper: Callable[..., Any], inner: Next) -> Next:
            return lambda subject: wrapper(self, subject, inner)

        for wrapper in wrappers:
            proceed = link(wrapper, proceed)
        return proceed

    def published(self, events: list[Event]) -> None:
        super().published(events)
        for listener in self.listeners:
            for event in events:
                try:
                    listener(self, event)
                except Exception:
                    log.exception("A middleware's on_event failed")

    # Tools

    def offer(self, tools: dict[str, Tool], listed: Sequence[ToolSpec]) -> None:
        self.tools = tools
        policies = [policy for _, policy in self.policies.values()]
        specs = [*(tool.spec for tool in self.agent.tools.values() if not tool.hidden), *listed]
        self.forbidden = frozenset(
            s.name for s in specs if any(each.hides(s, self.user) for each in policies)
        )
        self.offered = tuple(spec for spec in specs if spec.name not in self.forbidden)
        parts = [self.agent.instructions, *(policy.hints(self.offered) for policy in policies)]
        self.instructions = "\n\n".join(filter(None, parts))

    async def list_toolsets(self) -> None:
        found = [tool for toolset in self.agent.toolsets for tool in await toolset.tools()]
        if found != self._dynamic:
            self._dynamic, specs = found, tuple(tool.spec for tool in found if not tool.hidden)
            if specs != self.state.listed:
                self._check_policy(found)
                self.record(Listed(specs))
            self.offer(registry([*self.agent.tools.values(), *found]), specs)

    def _check_policy(self, listed: list[Tool]) -> None:
        """The agent loaded before these were known. A name may yet be that of a tool still to come."""
        if policy := self.agent.policy:
            tools, children = reachable([*self.agent.tools.values(), *listed])
            specs = [tool.spec for tool in tools.values()]
            policy.validate(specs, complete=False)
            try:
                policy.validate(specs, complete=not any(each.toolsets for each in children.values()))
            except UsageError as error:
                log.warning("%s", error)

    def tool(self, name: str) -> Tool | None:
        return self.tools.get(name)

    # Budgets

    def usage(self) -> Usage:
        tally = Tally()
        for usage in (self.state.usage.total(), *(child.usage() for child in self.children.values())):
            tally.add(usage)
        return replace(tally.total(), steps=self.state.usage.steps, seconds=self.seconds())

    def seconds(self) -> float:
        return self.seconds_before + time.monotonic() - self.began

    def check_spending(self) -> None:
        for run in self.lineage:
            budget = run.agent.budget
            if budget.tokens is not None or budget.cost is not None:
                budget.check_spending(run.usage())

    # The handle

    @property
    def thread(self) -> str:
        return self.state.started.thread

    @property
    def notes(self) -> Mapping[str, Json]:
        return {**self.state.notes, **self.state.private}

    @property
    def files(self) -> frozenset[Path]:
        paths = [policy.path for _, policy in self.policies.values()]
        return frozenset(filter(None, [*paths, self.journal.db.path if self.journal.durable else None]))

    def context(self) -> Context:
        state, output = self.state, self.agent.output
        return Context(
            state.goal,
            state.message,
            History(state.transcript.messages),
            self.instructions,
            self.offered,
            output.schema if output else None,
            state.notes,
            state.steps,
            self,
        )

    def model(self, model: Model | str | None = None) -> Model:
        if isinstance(model, str):
            if model not in self.agent.models:
                self.agent.models[model] = resolve(model)
            return self.agent.models[model]
        if chosen := model or next((run.agent.model for run in self.lineage if run.agent.model), None):
            return chosen
        raise RunError(f'The agent "{self.agent.name}" has no model, but needs one here. Give it one.')

    def annotate(self, event: Noted | Compacted | Withheld | Remarked) -> None:
        match event:
            case Noted(changes):
                self.record(Noted(jsonable(changes)))
            case Remarked(topic, text, data):
                self.record(Remarked(topic, jsonable(text), jsonable(data)))
            case Compacted() | Withheld():
                self.record(event)
            case _:
                raise UsageError("Middleware may record only Noted, Compacted, Withheld and Remarked events.")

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
        if isinstance(messages, str):
            messages = [Message("user", messages)]
        return await generate(
            self, messages, role, model, system, tuple(tools), schema, settings or {}, key, stream
        )

    async def recall(self, key: str, look_up: Callable[[], Any], *, untrusted: bool = False) -> Json:
        self.untrusted_recalls += untrusted
        if key not in self.state.recalled:
            if self.replaying:
                raise Diverged(f'Today\'s code looks up "{key}", which the recorded run did not.')
            self.record(Recalled(key, jsonable(await offload.resolved(look_up())), untrusted))
        return jsonable(self.state.recalled[key])

    def ask(
        self, key: str, kind: RequestKind, text: str, needs: Sequence[Need] = (), *, args: Args | None = None
    ) -> Resolution:
        subject = f"{self.id}#{key}"
        matter = self.matter(subject)
        word = matter.outcome if matter else None
        if matter and word and word.action == "approve" and matter.unmet(matter.request.needs):
            args = matter.edit  # The other approvers have yet to see the edit.
        elif matter and word and word.action != "withdraw":
            return replace(word, args=matter.edit)
        if matter is None or word:
            if kind == "approval":
                needs = needs or (Need(),)
            self.request(subject, kind, text, needs, args=jsonable(args or {}))
        raise Suspended

    def matter(self, subject: str) -> Matter | None:
        return self.top.state.docket.about.get(subject)

    def request(
        self,
        subject: str,
        kind: RequestKind,
        text: str,
        needs: Sequence[Need] = (),
        *,
        tool: str = "",
        args: Args,
        preview: str = "",
    ) -> None:
        top = self.top
        if not needs and kind in ("escalation", "in_doubt"):
            needs = [policy.operators for _, policy in self.policies.values() if policy.operators][-1:]
        request_id = f"{top.id}:{len(top.state.docket.matters) + 1}"
        request = Request(request_id, kind, text, subject, self.user.id, tool, args, preview, tuple(needs))
        top.record(Requested(replace(request, unguarded=kind == "in_doubt" and not self.policies)))
