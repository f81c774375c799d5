"""Runs agents on a store, and is how people reach those runs."""

from __future__ import annotations

import asyncio
import math
import os
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from typing import Any, Self, Unpack, get_args

from searoom.core.agent import AgentSpec, Output
from searoom.core.checks import at_least, functions, several
from searoom.core.durations import Duration
from searoom.core.errors import UsageError, suggest
from searoom.core.events import Cancelled, Event, Scored, Status, Steered, Stopped, stamp
from searoom.core.model import Delta
from searoom.core.people import LOCAL, Request, Resolution, User
from searoom.core.state import State
from searoom.core.store import LEASE, Journal, RunInfo
from searoom.core.tools import Toolset
from searoom.core.values import Args, Json
from searoom.engine import driving, expect, inbox, starting
from searoom.engine.host import Host
from searoom.engine.replay import Difference, replay
from searoom.engine.starting import RunOptions as RunOptions
from searoom.engine.undo import undoing_agent
from searoom.journal import erase, loading, open_journal
from searoom.run import Run, typed_output
from searoom.tools.define import reachable

STATUSES = get_args(Status)


class Runtime:
    """Runs agents on a store. Use it as `async with Runtime(store, agents=[...]) as rt`.

    Leaving interrupts what is still running.

    Args:
        store: A URL or a path. The default is `SEAROOM_STORE`, or else memory.
        agents: Those whose runs it can resume. One that is passed to `run` is added, or if its name is
            taken, drives only the runs that it is passed for.
        notify: A sync or async function, called with each new `Request`.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | Journal | None = None,
        agents: Iterable[AgentSpec] = (),
        *,
        notify: Callable[[Request], Any] | None = None,
    ) -> None:
        self._store = store or os.environ.get("SEAROOM_STORE") or "memory://"
        if not isinstance(self._store, str | os.PathLike) and not hasattr(self._store, "claim"):
            raise UsageError(f'store must be a URL such as "sqlite:///runs.db", not {store!r:.100}.')
        functions("something to notify", "Webhook(url, secret)", notify)
        self._notify = notify
        self._opened: Host | None = None
        self._toolsets: dict[int, Toolset] = {}
        self._agents: dict[str, AgentSpec] = {}
        for agent in several("agents", agents, AgentSpec, "agents"):
            if self._agents.get(agent.name, agent) is not agent:
                raise UsageError(f'Two agents are called "{agent.name}". Give each its own name=.')
            self._agents[agent.name] = agent

    async def __aenter__(self) -> Self:
        store = self._store
        self._opened = Host(
            await open_journal(store) if isinstance(store, str | os.PathLike) else store, self._notify
        )
        self._opened.agents.named |= self._agents  # Before any child that has the name of one.
        for agent in self._agents.values():
            self._adopt(agent)
        return self

    async def __aexit__(self, *exception: object) -> None:
        host, toolsets, self._toolsets = self._host, self._toolsets, {}
        try:
            await host.close()
            for toolset in toolsets.values():
                toolset.users -= 1
                if not toolset.users:
                    await toolset.close()
        finally:
            self._opened = None
            if host.journal is not self._store:
                await host.journal.close()

    @property
    def _host(self) -> Host:
        if self._opened is None:
            raise UsageError("This runtime is not open. Use it inside `async with Runtime(...) as rt:`.")
        return self._opened

    @property
    def journal(self) -> Journal:
        """The open store, to pass to what takes one. Its own members are not public."""
        return self._host.journal

    @property
    def agents(self) -> Mapping[str, AgentSpec]:
        """By name, with the child agents that their tools use."""
        return self._host.agents.named

    def _register(self, agent: AgentSpec | str) -> AgentSpec:
        if isinstance(agent, str):
            return self._host.agents.get(agent)
        if self.agents.get(expect.agent(agent).name) is not agent:
            self._adopt(agent)
        return agent

    def _adopt(self, agent: AgentSpec) -> None:
        for each in (agent, *reachable(agent.tools.values())[1].values()):
            self._host.agents.add(each)
            for toolset in each.toolsets:
                if id(toolset) not in self._toolsets:
                    self._toolsets[id(toolset)] = toolset
                    toolset.users += 1

    # Running

    async def run(
        self, agent: AgentSpec[Output] | str, message: str, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        """Run until the agent is done, fails, or has to wait for a person.

        Args:
            user: Whom it acts for.
            run_id: If that run exists, it is continued, or returned if it has ended.
            thread: Continues a conversation. Its runs go one at a time, in order.
            deps: In place of the agent's, for `ToolContext.deps`. `resume` and `undo` then need them too.
            media: Images and documents that go with the message.
            labels: Any JSON to keep with the run.
            dry_run: Writes pass the gate, and are listed in `run.calls`, but are not made.
        """
        run_id, task = await starting.begin(self._host, self._register(agent), message, options)
        if task:
            return await self._snapshot(await task)
        if (await loading.find(self.journal, run_id)).status == "failed":
            return await self.get(run_id)
        return await self.resume(run_id, deps=options.get("deps"))

    async def start(
        self, agent: AgentSpec[Output] | str, message: str, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        """Like `run`, but returns at once. The run goes on while this runtime is open."""
        return await self.get(await starting.start(self._host, self._register(agent), message, options))

    async def submit(
        self, agent: AgentSpec[Output] | str, message: str, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        """Record a run without starting it. Any runtime on the store can then `resume` it."""
        if options.get("deps") is not None:
            raise UsageError("Dependencies are not stored. Give them to the agent, or to `resume`.")
        run_id, claim, _ = await starting.create(self._host, self._register(agent), message, options)
        if claim:
            async with self._host.writing(claim):
                await self.journal.drop(claim)
        return await self.get(run_id)

    async def stream(
        self,
        target: AgentSpec | str,
        /,
        message: str | None = None,
        *,
        after: int = 0,
        resume: bool = False,
        **options: Unpack[RunOptions],
    ) -> AsyncGenerator[Event | Delta, None]:
        """Start a run; or given a run's id, follow it from event `after`, and with `resume` go on with it.

        The last event is `Stopped`.
        """
        if message is None and not isinstance(target, str):
            raise UsageError("Pass an agent and a message to start a run, or a run's id to follow one.")
        run_id = str(target)
        if message is not None:
            run_id = await starting.start(self._host, self._register(target), message, options)
        if resume:
            await driving.take(self._host, run_id, options.get("deps"))
        last: Event | Delta | None = None
        async with aclosing(driving.follow(self._host, run_id, after)) as items:
            async for last in items:
                yield await self._typed(last) if isinstance(last, Stopped) and last.run_id == run_id else last
        if last and not isinstance(last, Stopped):
            # People may have written to the run since it stopped.
            stops = [each for each in await self.events(run_id) if isinstance(each, Stopped)]
            for stop in stops[-1:]:
                yield await self._typed(stop)

    async def _typed(self, stop: Stopped) -> Stopped:
        info = await loading.find(self.journal, stop.run_id)
        agent = None if "~undo" in info.id else self._host.agents.find(info.agent, info.id)
        typed = Stopped(stop.status, typed_output(stop.status, stop.output, agent), stop.error)
        stamp(typed, stop.run_id, stop.seq, stop.at)
        return typed

    async def resume(self, run_id: str, *, deps: Any = None, force: bool = False) -> Run:
        """Go on with a run that waits, failed or was interrupted, checking the policy again.

        While another process that is alive holds the run, this waits for it. `force` takes the run over.
        """
        return await self._snapshot(await driving.resume(self._host, run_id, deps, force))

    # Reading

    async def get(self, run_id: str) -> Run:
        """A run as it stands now."""
        return await self._snapshot((await loading.current(self.journal, run_id))[1])

    async def _snapshot(self, state: State) -> Run[Any]:
        agent = None if state.started.undoes else self._host.agents.find(state.started.agent, state.id)
        family = await loading.family(self.journal, state)
        return Run(family, state.id, await inbox.open_requests(self.journal, state), agent)

    async def events(self, run_id: str) -> list[Event]:
        """All that is recorded of a run, in order."""
        await loading.find(self.journal, run_id)
        return await self.journal.events(run_id)

    async def runs(
        self,
        *,
        agent: AgentSpec | str | None = None,
        user: User | str | None = None,
        thread: str | None = None,
        status: Status | None = None,
        text: str | None = None,
        before: str | None = None,
        limit: int | None = 50,
    ) -> list[RunInfo]:
        """Top runs, the newest first.

        Args:
            text: Only those that have it in the start of their message.
            before: A run's id. Only those older than it, for the next page.
        """
        if status not in (None, *STATUSES):
            raise UsageError(f"There is no status {status!r:.50}.{suggest(str(status), STATUSES)}")
        if limit is not None:
            at_least("limit", limit, 0, whole=True)
        return await self.journal.runs(
            agent=agent.name if isinstance(agent, AgentSpec) else agent,
            user=user.id if isinstance(user, User) else user,
            thread=thread,
            parent="",
            status=status,
            text=text,
            before=before,
            limit=limit,
        )

    async def verify(self, run_id: str) -> str:
        """Check a run's hash chain and return its head, or raise `StoreError` at the first break."""
        await loading.find(self.journal, run_id)
        return await self.journal.verify(run_id)

    async def pending(self, *, by: User | None = None) -> list[Request]:
        """The open requests, the oldest first: all of them, or those that `by` may decide."""
        by, found = by and expect.person(by), []
        for info in reversed(await self.journal.runs(pending=True)):
            if info.summary.deadline is not None and info.summary.deadline <= time.time():
                await inbox.post(self._host, info.id, inbox.nothing)
            state = (await loading.current(self.journal, info.id))[1]
            requests = await inbox.open_requests(self.journal, state)
            found += [each for each in requests if by is None or state.docket.open[each.id].may_decide(by)]
        return found

    async def replay(self, run_id: str, agent: AgentSpec | None = None) -> Difference | None:
        """Rerun today's code against the recorded replies and results, and return the first difference."""
        return next(iter(await self._replay(run_id, agent, verdicts_only=False)), None)

    async def recheck(self, run_id: str, agent: AgentSpec | None = None) -> list[Difference]:
        """Put each recorded call to today's policy, with its recorded facts; list the changed verdicts."""
        return await self._replay(run_id, agent, verdicts_only=True)

    async def _replay(self, run_id: str, agent: AgentSpec | None, verdicts_only: bool) -> list[Difference]:
        first = (await loading.current(self.journal, run_id))[1].started
        agent = expect.agent(agent or self._host.agents.get(first.agent, run_id))
        if first.undoes:
            agent = await undoing_agent(self._host, agent, first.undoes, run_id)
        return await replay(self._host, run_id, agent, verdicts_only=verdicts_only)

    # People. These only record; `resume` goes on from what they say.

    async def approve(self, request_id: str, *, by: User = LOCAL, args: Args | None = None) -> None:
        """Approve one call. `args` changes some of its arguments; it is then validated and checked again."""
        await self.resolve(request_id, Resolution("approve", by, args=args))

    async def reject(
        self, request_id: str, *, by: User = LOCAL, reason: str = "", abort: bool = False
    ) -> None:
        """Turn a request down, and tell the planner why. With `abort`, cancel the run as well."""
        await self.resolve(request_id, Resolution("reject", by, reason))
        if abort:
            await self.cancel(request_id.rpartition(":")[0], by=by, reason=reason)

    async def answer(self, request_id: str, text: str, *, by: User = LOCAL, hand_back: bool = True) -> None:
        """Answer a question or an escalation. Without `hand_back`, only reply in an escalated thread."""
        await self.resolve(request_id, Resolution("answer" if hand_back else "reply", by, text))

    async def settle(self, request_id: str, *, happened: bool, result: Json = None, by: User = LOCAL) -> None:
        """Say whether a call in doubt happened. One that did not is tried again."""
        await self.resolve(request_id, Resolution("settle", by, happened=happened, result=result))

    async def resolve(self, request_id: str, resolution: Resolution) -> None:
        """`approve`, `reject`, `answer` or `settle`, given as a value."""
        expect.person(resolution.by)
        await inbox.resolve(self._host, request_id, resolution)

    async def steer(self, run_id: str, text: str, *, by: User | None = None) -> None:
        """Say something to a run that is under way or waiting. It reaches the next step."""

        async def compose(state: State) -> Event:
            first = expect.top_run(state)
            if state.status in ("done", "cancelled"):
                raise UsageError(f'The run "{run_id}" has ended. Start another with thread="{first.thread}".')
            person = expect.person(by or first.user)
            return Steered(await inbox.admitted_to(self._host, state, text), person.id)

        await inbox.post(self._host, run_id, compose)

    async def cancel(self, run_id: str, *, by: User | None = None, reason: str = "") -> Run:
        """End a run. What has finished is kept, and its thread can go on."""

        async def compose(state: State) -> Event | None:
            expect.top_run(state)
            if state.status in ("done", "cancelled") or state.cancelled:
                return None
            said = await inbox.admitted_to(self._host, state, reason)
            return Cancelled(expect.person(by).id if by else "", said)

        await inbox.post(self._host, run_id, compose)
        patience = time.monotonic() + LEASE + 1
        while time.monotonic() < patience:
            if (await loading.find(self.journal, run_id)).status in ("done", "cancelled"):
                self._host.agents.retire(run_id)
                break
            await asyncio.sleep(0.01)
            await inbox.deliver(self._host, run_id)
        return await self.get(run_id)

    async def undo(self, run_id: str, *, by: User = LOCAL, deps: Any = None) -> Run:
        """Compensate for a run's writes, the latest first, in a run of its own that acts for `by`.

        Its output lists what was `undone`, and what was `not_undone` and why. Nothing is undone twice.
        """
        return await self._snapshot(await starting.undo(self._host, run_id, expect.person(by), deps))

    async def record_outcome(self, run_id: str, name: str, value: float, *, by: User | None = None) -> None:
        """Attach an outcome to a run, at any time. A later value under the same name replaces it."""
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise UsageError(f'The outcome "{name}" must be a finite number, True or False, not {value!r}.')
        expect.identifier("outcome name", name)

        async def compose(state: State) -> Event | None:
            expect.outcome(state, name, value)
            return (
                None
                if state.scores.get(name) == value
                else Scored(name, float(value), expect.person(by).id if by else "")
            )

        await inbox.post(self._host, run_id, compose)

    # Erasing

    async def forget(self, user: User | str) -> dict[str, int]:
        """Erase a user's runs, stored results, vault, memories and what was learned from them. Count each."""
        return await erase.forget(self.journal, user if isinstance(user, str) else expect.person(user))

    async def prune(
        self, older_than: Duration, *, memories: bool = True, dry_run: bool = False
    ) -> dict[str, int]:
        """Erase threads and memories older than a period such as "90d". Count the runs and the memories.

        A thread goes whole or not at all. One with an unfinished run or an open request stays.
        """
        return await erase.prune(self.journal, older_than, memories=memories, dry_run=dry_run)
