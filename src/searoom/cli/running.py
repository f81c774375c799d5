"""Takes one run from the command line to its exit status."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable
from typing import Any, Unpack

from searoom import Agent, Run, Runtime, UsageError, User
from searoom.cli import report, views
from searoom.cli.loading import Origin, within
from searoom.cli.store import open_runtime
from searoom.cli.views import View, choose_view
from searoom.core.values import shorten
from searoom.runtime import RunOptions


def ready(origin: Origin) -> Agent[Any]:
    """Load an agent and check its model, before any store is made."""
    agent = origin.load()
    agent.check_ready()
    return agent


async def run_once(
    agent: Agent[Any], message: str, store: str | None, view: View, **options: Unpack[RunOptions]
) -> Run:
    if not message.strip():
        raise UsageError("The message is empty. Say what the agent should do.")
    async with open_runtime(store, [agent], create=True) as runtime:
        repeated = view.live and (run_id := options.get("run_id")) and await runtime.journal.info(run_id)
        run = await runtime.start(agent, message, **options)
        if repeated:
            view.note(f"The run {run.id} exists. What it has done is shown again, and not done again.")
        return await conclude(runtime, run.id, views.follow(runtime, run.id, view), view, run.user, store)


async def converse(origin: Origin, user: User, thread: str | None, store: str | None) -> None:
    from searoom.cli.chat import Chat, piped_lines

    with within(origin):
        agent, view = ready(origin), choose_view()
    async with open_runtime(store, [agent], create=True) as runtime:
        conversation = Chat(runtime, agent, origin, user, thread, view)
        with within(origin):
            if not (view.live and sys.stdin.isatty()):
                await conversation.hold(piped_lines())
                return
            from searoom.cli.asking import Asker
            from searoom.cli.keyboard import typed_lines

            conversation.asker = Asker(runtime, user, view)
            view.note(f"{agent.name}, in {origin.folder}. Ctrl-C stops a step, and Ctrl-D leaves.")
            await conversation.hold(typed_lines(conversation))
        if await runtime.runs(thread=conversation.thread, limit=1):
            again = f"chat --thread {conversation.thread}" + (f" --user {user.id}" * (user.id != "local"))
            view.note(f"{conversation.status}\nTo go on: {report.command(again, store)}")


async def conclude(
    runtime: Runtime, run_id: str, work: Awaitable[Run], view: View, user: User, store: str | None
) -> Run:
    """Wait for a run to stop, ask in line where someone is at the keyboard, and say how it stands."""
    asks = view.live and sys.stdin.isatty()
    try:
        run = await work
        if asks and run.pending:
            from searoom.cli.asking import Asker

            asker = Asker(runtime, user, view, offers_always=False)
            while await asker.decide(run):
                run = await views.resume(runtime, run.id, view)
    except asyncio.CancelledError:
        view.note(f"Interrupted. Nothing is lost: {report.command(f'resume {run_id}', store)}")
        raise
    show(run, view, store, requests=not asks)
    return run


def show(run: Run, view: View, store: str | None, *, requests: bool = True) -> None:
    view.outcome(run)
    if view.json:
        return
    if run.status != "done" and not view.live:  # No answer says what happened, and nobody watched.
        for call in run.calls:
            if call.attempts and call.ok:
                view.note(f"Already done: {shorten(report.signature(call.tool, call.args), 200)}")
    for request in run.pending:
        if requests:
            view.request(request)
        view.note(report.next_steps(request, store))
    if view.live:
        view.note(f"{run.status} · run {run.id} · {report.spent(run.usage)}")
