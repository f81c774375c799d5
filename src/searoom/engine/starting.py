"""Records a new top run, or finds the one that has its id, and sets it going."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from searoom.core.agent import AgentSpec
from searoom.core.checks import instance, several
from searoom.core.errors import UsageError, suggest
from searoom.core.events import Started
from searoom.core.messages import Media
from searoom.core.people import LOCAL, User
from searoom.core.state import State
from searoom.core.store import Claim
from searoom.core.values import Args, jsonable
from searoom.engine import driving, expect, inbox
from searoom.engine.host import Host
from searoom.engine.undo import undo_id, undoing_agent
from searoom.journal import loading


class RunOptions(TypedDict, total=False):
    user: User | None
    run_id: str | None
    thread: str | None
    deps: Any
    media: Sequence[Media]
    labels: Args
    dry_run: bool


async def start(host: Host, agent: AgentSpec, message: str, options: RunOptions) -> str:
    run_id, task = await begin(host, agent, message, options)
    if task is None and (await loading.find(host.journal, run_id)).status != "failed":
        await driving.take(host, run_id, options.get("deps"))
    return run_id


async def begin(
    host: Host, agent: AgentSpec, message: str, options: RunOptions
) -> tuple[str, asyncio.Task[State] | None]:
    """There is no task if the run exists already."""
    agent.check_ready()
    run_id, claim, started = await create(host, agent, message, options)
    if claim is None:
        return run_id, None
    return run_id, driving.launch(host, claim, State(started), agent, options.get("deps"))


async def create(
    host: Host, agent: AgentSpec, message: str, options: RunOptions
) -> tuple[str, Claim | None, Started]:
    """There is no claim if the run exists already."""
    for name in options.keys() - RunOptions.__optional_keys__:
        raise UsageError(f'A run has no option "{name}".{suggest(name, RunOptions.__optional_keys__)}')
    user = expect.person(options.get("user") or LOCAL)
    run_id = expect.identifier("run_id", options.get("run_id")) or os.urandom(6).hex()
    thread = expect.identifier("thread", options.get("thread")) or run_id
    labels, dry_run, deps = options.get("labels") or {}, options.get("dry_run", False), options.get("deps")
    instance("labels", labels, Mapping, "a dict")
    instance("dry_run", dry_run, bool, "True or False")
    started = Started(
        agent.name,
        await inbox.admitted(host, agent, user.id, message),
        user,
        thread,
        nonce=os.urandom(8).hex(),
        version=agent.version,
        media=several("media", options.get("media") or (), Media, "`Media.of(...)`"),
        screened=agent.screens,
        labels=jsonable(labels),
        dry_run=dry_run,
        own_deps=_are_own(deps, agent),
    )
    while (claim := await host.create(run_id, started)) is None:
        if events := await host.journal.events(run_id):
            expect.same_run(loading.started(events), started, options.get("thread"))
            break
        await asyncio.sleep(0.01)
    host.agents.assign(run_id, agent)
    return run_id, claim, started


async def undo(host: Host, run_id: str, by: User, deps: Any) -> State:
    """Drive the run's undo that has not ended, or else a new one."""
    target = (await loading.current(host.journal, run_id))[1]
    if expect.top_run(target).undoes or target.status in ("running", "waiting"):
        raise UsageError(
            f'The run "{run_id}" is {"an undo" if target.started.undoes else target.status}.'
            " Only an ordinary run that has ended can be undone. To end one, cancel it."
        )
    target.started.check_deps(deps)
    number = 1
    while (info := await host.journal.info(undo_id(run_id, number))) and info.status in ("done", "cancelled"):
        number += 1
    own_id = undo_id(run_id, number)
    agent = await undoing_agent(host, host.agents.get(target.started.agent, run_id), run_id, own_id)
    started = Started(
        agent.name,
        f"Undo {run_id}",
        by,
        thread=own_id,
        nonce=os.urandom(8).hex(),
        version=agent.version,
        labels=target.started.labels,
        undoes=run_id,
        own_deps=_are_own(deps, agent),
    )
    if claim := await host.create(own_id, started):
        return await driving.launch(host, claim, State(started), agent, deps)
    return await driving.resume(host, own_id, deps)


def _are_own(deps: Any, agent: AgentSpec) -> bool:
    return deps is not None and deps is not agent.deps
