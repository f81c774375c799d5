"""A conversation: each message is a run in one thread. From a pipe, a message is a line."""

from __future__ import annotations

import asyncio
import codecs
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from searoom import Agent, Request, Run, Runtime, UsageError, User
from searoom.cli import report, views
from searoom.cli.loading import Origin
from searoom.cli.output import say
from searoom.cli.store import only
from searoom.cli.views import View
from searoom.core.errors import suggest
from searoom.core.offload import in_thread
from searoom.core.store import anothers_thread
from searoom.events import Resolved
from searoom.files.text import decode

if TYPE_CHECKING:
    from searoom.cli.asking import Asker

COMMANDS = {
    "/pending": "show what is waiting, and decide it",
    "/approve": "[ID] approve a waiting call",
    "/reject": "[WHY] turn down the latest waiting call",
    "/cancel": "end the runs that are waiting",
    "/resume": "go on with the last run, if it failed",
    "/undo": "undo the latest run that wrote something",
    "/explain": "show how the last answer came about",
    "/cost": "show what this conversation has spent",
    "/new": "start a new conversation",
    "/help": "show this",
    "/exit": "leave, as Ctrl-D does",
}
RECAP = 3


class Chat:
    def __init__(
        self, runtime: Runtime, agent: Agent[Any], origin: Origin, user: User, thread: str | None, view: View
    ) -> None:
        self.runtime, self.agent, self.origin, self.user, self.view = runtime, agent, origin, user, view
        self.thread = thread or os.urandom(4).hex()
        self.asker: Asker | None = None
        self.question: Request | None = None
        """What the next message answers."""
        self.waiting: dict[str, int] = {}
        """The runs that wait, and how much of each has been seen."""
        self.status = ""
        """One line on the conversation so far."""

    async def hold(self, lines: AsyncIterator[str]) -> None:
        await self._recap()
        await self._tally()
        async for line in lines:
            if line.strip() == "/exit":
                return
            try:
                await self._catch_up()
                if line.strip():
                    await self._take(line.strip())
            except UsageError as error:
                self.view.error(str(error))
            await self._tally()

    async def _take(self, line: str) -> None:
        name, _, rest = line.partition(" ")
        if name in COMMANDS:
            await getattr(self, f"_on_{name[1:]}")(rest.strip())
        elif self.asker and line.startswith("/") and line[1:].isalpha():
            raise UsageError(f"There is no command {line}.{suggest(line, COMMANDS)}")
        elif question := self.question:
            await self.runtime.answer(question.id, line, by=self.user)
            await self._resume(question.run_id)
        else:
            run = await self.runtime.start(
                self.agent, line, user=self.user, thread=self.thread, labels=self.origin.labels
            )
            await self._drive(run.id, views.follow(self.runtime, run.id, self.view))

    async def _resume(self, run_id: str) -> None:
        await self._drive(run_id, views.resume(self.runtime, run_id, self.view))

    async def _drive(self, run_id: str, work: Awaitable[Run]) -> None:
        while True:
            with self._interruptible(run_id):
                run = await work
            if not (self.asker and await self.asker.decide(run, questions=False)):
                break
            work = views.resume(self.runtime, run_id, self.view)
        for request in () if self.asker else run.pending:
            self.view.request(request)
        await self._report(run)

    async def _report(self, run: Run) -> None:
        if run.status == "cancelled":
            self.view.note("Stopped. What had finished is kept. Say what to do instead.")
        else:
            self.view.outcome(run)
        if run.status == "failed":
            self.view.note("/resume goes on from where it stopped.")
        self.waiting.pop(run.id, None)
        if self.question and self.question.run_id == run.id:
            self.question = None
        if run.status == "waiting":
            self.waiting[run.id] = (await self.runtime.events(run.id))[-1].seq
            self.question = next((each for each in run.pending if each.kind == "question"), self.question)
            if any(each.kind != "question" for each in run.pending):
                self.view.note("That is waiting, and you can keep talking. /pending shows it again.")
                if not self.asker and any(each.kind == "approval" for each in run.pending):
                    self.view.note("From a pipe, only /approve or /reject decides it.")

    @contextmanager
    def _interruptible(self, run_id: str) -> Iterator[None]:
        """At a keyboard, Ctrl-C cancels the run and keeps the conversation."""
        if self.asker is None or threading.current_thread() is not threading.main_thread():
            yield
            return
        loop = asyncio.get_running_loop()

        def interrupt(*_: object) -> None:
            signal.signal(signal.SIGINT, before)  # If a tool will not stop, a second one leaves.
            loop.call_soon_threadsafe(self.view.note, "Stopping. Ctrl-C again leaves.")
            reason = "The user interrupted."
            asyncio.run_coroutine_threadsafe(self.runtime.cancel(run_id, by=self.user, reason=reason), loop)

        before = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, before)

    async def _catch_up(self) -> None:
        """Show what other people have done about waiting runs, and go on with those that they freed."""
        if self.waiting:
            await self.runtime.pending()  # This is what times requests out.
        for run_id, seen in list(self.waiting.items()):
            if not (news := (await self.runtime.events(run_id))[seen:]):
                continue
            for word in (event.resolution for event in news if isinstance(event, Resolved)):
                if word.by and word.action in ("reply", "answer"):
                    self.view.answer(f"{word.by.id}: {word.text}")
                elif word.by:
                    self.view.note(f"{word.by.id} decided: {word.action}. {word.text}")
            self.waiting[run_id] = news[-1].seq
            run = await self.runtime.get(run_id)
            if run.status not in ("waiting", "running"):
                await self._report(run)
            elif not run.pending or not isinstance(news[-1], Resolved):
                await self._resume(run_id)

    async def _recap(self) -> None:
        """Pick up a conversation that began earlier."""
        runs = [await self.runtime.get(info.id) for info in await self.runtime.runs(thread=self.thread)]
        if runs and runs[0].user.id != self.user.id:
            raise anothers_thread(self.thread)
        for place, run in reversed(list(enumerate(runs))):
            if self.view.live and (place < RECAP or run.pending):
                self.view.note(f"› {run.message}")
                self.view.outcome(run)
            if run.status == "waiting":
                await self._resume(run.id)
            elif run.status == "running" and place == 0:
                self.view.note("That run was interrupted. /resume goes on with it.")

    async def _tally(self) -> None:
        spent = [info.summary for info in await self.runtime.runs(thread=self.thread, limit=None)]
        costs = [each.cost for each in spent]
        parts = [self.agent.name, self.agent.model.name if self.agent.model else "no model"]
        if self.agent.model:
            parts.append(report.count(sum(each.tokens for each in spent), "token"))
            parts.append(report.money(None if None in costs else sum(filter(None, costs))))
        if others := len(self.waiting) - bool(self.question):
            parts.append(f"{others} waiting")
        self.status = " · ".join(parts)

    async def _last(self) -> Run:
        for info in await self.runtime.runs(thread=self.thread, limit=1):
            return await self.runtime.get(info.id)
        raise UsageError("Nothing has run in this conversation yet.")

    async def _approvals(self) -> list[Request]:
        runs = [await self.runtime.get(run_id) for run_id in self.waiting]
        if found := [request for run in runs for request in run.pending if request.kind == "approval"]:
            return found
        raise UsageError("No call in this conversation is waiting for approval.")

    # Commands, which take the rest of their line.

    async def _on_pending(self, _: str) -> None:
        if not self.waiting:
            self.view.note("Nothing is waiting.")
        for run_id in list(self.waiting):
            await self._resume(run_id)

    async def _on_approve(self, prefix: str) -> None:
        # A whole id is never a prefix: `r:1` must not decide `r:10`.
        fits = str.__eq__ if prefix.rpartition(":")[2].isdigit() and ":" in prefix else str.startswith
        ids = [request.id for request in await self._approvals() if fits(request.id, prefix)]
        request_id = only(ids, "request", prefix, "/pending shows them.")
        await self.runtime.approve(request_id, by=self.user)
        await self._resume(request_id.rpartition(":")[0])

    async def _on_reject(self, reason: str) -> None:
        request = (await self._approvals())[-1]
        await self.runtime.reject(request.id, by=self.user, reason=reason)
        await self._resume(request.run_id)

    async def _on_cancel(self, _: str) -> None:
        if not self.waiting:
            raise UsageError("Nothing is waiting.")
        for run_id in self.waiting:
            await self.runtime.cancel(run_id, by=self.user)
        self.view.note(f"Cancelled {report.count(len(self.waiting), 'run')}.")
        self.waiting, self.question = {}, None

    async def _on_resume(self, _: str) -> None:
        if (run := await self._last()).status not in ("failed", "running"):
            raise UsageError(f"The last run is {run.status}, so there is nothing to resume.")
        await self._resume(run.id)

    async def _on_undo(self, _: str) -> None:
        for info in await self.runtime.runs(thread=self.thread):
            wrote = any(call.attempt for call in (await self.runtime.get(info.id)).calls)
            earlier = await self.runtime.journal.info(f"{info.id}~undo1")
            if wrote and not (earlier and earlier.status == "done"):
                with self.view.working():
                    undo = await self.runtime.undo(info.id, by=self.user)
                return await self._resume(undo.id)
        raise UsageError("Nothing in this conversation is left to undo.")

    async def _on_explain(self, _: str) -> None:
        say((await self._last()).explain())

    async def _on_cost(self, _: str) -> None:
        say(self.status)

    async def _on_new(self, _: str) -> None:
        self.view.note(f"A new conversation. The last one was --thread {self.thread}.")
        self.thread, self.waiting, self.question = os.urandom(4).hex(), {}, None
        if self.asker:
            self.asker.always.clear()

    async def _on_help(self, _: str) -> None:
        for name, meaning in COMMANDS.items():
            say(f"{name:10}{meaning}")
        say("Ctrl-C stops what is running. Alt-Enter starts a new line. Up and Ctrl-R search the history.")


async def piped_lines() -> AsyncIterator[str]:
    """Each line as soon as it comes, in any encoding that a file may have."""
    while data := await in_thread(sys.stdin.buffer.readline):
        if b"\0" in data[:4] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data += await in_thread(sys.stdin.buffer.read)  # In UTF-16, a newline's byte need not end a line.
        try:
            text = decode(data)
        except UsageError:
            text = data.decode(errors="replace")  # One odd byte must not lose the rest.
        for line in text.removesuffix("\n").split("\n"):
            yield line
