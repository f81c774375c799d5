"""Starts and resumes top runs as tasks, and lets callers follow them."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from searoom.core.agent import AgentSpec
from searoom.core.errors import StoreError, UsageError
from searoom.core.events import Event
from searoom.core.model import Delta
from searoom.core.state import State
from searoom.core.store import Claim, top_run_id
from searoom.engine.host import Host, Seen
from searoom.engine.loop import drive
from searoom.engine.run import ActiveRun
from searoom.engine.undo import undoing_agent
from searoom.journal import loading

log = logging.getLogger("searoom")
POLL = 0.05


def launch(host: Host, claim: Claim, state: State, agent: AgentSpec, deps: Any) -> asyncio.Task[State]:
    run = host.active[state.id] = ActiveRun(host, claim, state, agent, deps)

    async def work() -> State:
        await drive(run)
        return run.state

    def finished(task: asyncio.Task[State]) -> None:
        del host.active[run.id], host.drives[run.id]
        host.held.discard(run.id)
        if run.state.status in ("done", "cancelled"):
            host.agents.retire(run.id)
        for queue in host.watchers.get(run.id, ()):
            queue.put_nowait(None)
        if not task.cancelled() and (error := task.exception()):
            log.info("Run %s was interrupted: %s", run.id, error)

    task = host.drives[run.id] = asyncio.ensure_future(work())
    task.add_done_callback(finished)
    return task


async def take(host: Host, run_id: str, deps: Any, force: bool = False) -> asyncio.Task[State] | None:
    """Go on with a run. `None` if it has ended, or if someone else holds it."""
    if task := host.drives.get(run_id):
        return task
    info = await loading.find(host.journal, run_id)
    if info.parent:
        raise UsageError(f'"{run_id}" is a child run. Resume its top run, "{top_run_id(run_id)}".')
    if info.status in ("done", "cancelled"):
        return None
    agent = host.agents.get(info.agent, run_id)
    if not force and host.is_held(info):
        return None  # Before its events are read: one who waits for it asks many times a second.
    started = loading.started(await host.journal.events(run_id))
    started.check_deps(deps)
    if started.undoes:
        agent = await undoing_agent(host, agent, started.undoes, run_id)
    agent.check_ready()
    claim = await host.claim(info, force)
    if claim is None:
        return None
    try:
        return launch(host, claim, loading.fold(await host.journal.events(run_id)), agent, deps)
    except BaseException:
        host.held.discard(run_id)
        with suppress(StoreError):
            await host.journal.drop(claim)
        raise


async def resume(host: Host, run_id: str, deps: Any, force: bool = False) -> State:
    """Drive a run until it stops. While a live writer holds it, wait for that one."""
    waited, change = False, None
    while True:
        ours = run_id not in host.drives
        if task := await take(host, run_id, deps, force):
            return await (task if ours else asyncio.shield(task))
        info = await loading.find(host.journal, run_id)
        if info.status in ("done", "cancelled"):
            break
        waited = waited or info.status == "running"
        change = change or host.journal.watch(run_id)
        await (asyncio.sleep(0.005) if run_id in host.held else change.wait(POLL))
        info = await loading.find(host.journal, run_id)
        if waited and info.status == "failed" and not host.is_held(info):
            break
    return (await loading.current(host.journal, run_id))[1]


async def follow(host: Host, run_id: str, after: int) -> AsyncGenerator[Event | Delta, None]:
    """A run's events from `after` on, until it stops. Text and children's events only come live."""
    queue: asyncio.Queue[Seen] = asyncio.Queue()
    host.watchers.setdefault(run_id, []).append(queue)
    change = None
    try:
        while True:
            task = host.drives.get(run_id)
            info = await loading.find(host.journal, run_id)
            for event in await host.journal.events(run_id, after):
                after = event.seq
                yield event
            if task:
                while seen := await queue.get():
                    position, item = seen
                    if isinstance(item, Delta):
                        if position >= after:
                            yield item
                    elif item.run_id != run_id:
                        yield item
                    elif item.seq > after:
                        after = item.seq
                        yield item
                if task.done() and not task.cancelled():
                    task.result()
            elif host.closing or (info.status != "running" and not host.is_held(info)):
                return
            elif change is None:
                change = host.journal.watch(run_id)
            else:
                await change.wait(POLL)
    finally:
        host.watchers[run_id].remove(queue)
        if not host.watchers[run_id]:
            del host.watchers[run_id]
