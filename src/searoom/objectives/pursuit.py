"""Runs objectives on a runtime, and is how people reach them."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import time
from collections.abc import Callable, Iterable

from searoom import Forbidden, NotFound, Run, Runtime, SearoomError, UsageError, User
from searoom.core.errors import suggest
from searoom.core.people import LOCAL, OPERATOR
from searoom.core.store import Database
from searoom.core.values import Json, canonical, digest, jsonable
from searoom.objectives import ledger
from searoom.objectives.definition import Objective
from searoom.objectives.ledger import Entry, Head, Progress
from searoom.objectives.triggers import On
from searoom.objectives.turn import Runner, Turn, cancel_open, escalation_id, halt

log = logging.getLogger("searoom")
MAX_EVENT = 100_000
MAX_QUEUE = 10_000


class Objectives:
    """Runs the objectives of a store, and is how people reach them.

    Args:
        runtime: An open runtime on the store.
        objectives: Their definitions, which only `tick` and `watch` need.
        clock: Gives the Unix time, for triggers, budgets and the measure's history.
        run: What starts a run in place of `runtime.run`, such as a fleet's `start`. It need not wait.
    """

    def __init__(
        self,
        runtime: Runtime,
        objectives: Iterable[Objective] = (),
        *,
        clock: Callable[[], float] = time.time,
        run: Runner | None = None,
    ) -> None:
        self._runtime, self._clock, self._declared = runtime, clock, False
        self._run = run or runtime.run
        self._defined: dict[str, Objective] = {}
        for each in [objectives] if isinstance(objectives, Objective) else objectives:
            if not isinstance(each, Objective):
                raise UsageError(f"{each!r:.100} is not an Objective.")
            if self._defined.setdefault(each.name, each) is not each:
                raise UsageError(f'Two objectives are called "{each.name}". Give each its own name.')
        self._turns = {name: asyncio.Lock() for name in self._defined}

    async def _db(self) -> Database:
        db = self._runtime.journal.db
        if not self._declared:
            for name, each in self._defined.items():
                await ledger.declare(db, name, each._declared(), Head(self._clock(), each._state))
            self._declared = True
        return db

    # Running

    async def tick(self, name: str | None = None) -> list[Run]:
        """Run all that is due, and return those runs once each has ended or waits.

        It is safe to call at any time, any number of times, and from many processes at once.

        Args:
            name: Only this objective.
        """
        if name is not None and name not in self._defined:
            raise NotFound(f'The objective "{name}" is not defined here.{suggest(name, self._defined)}')
        await self._db()
        turns = map(self._turn, self._defined if name is None else [name])
        runs: list[Run] = []
        for result in await asyncio.gather(*turns, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            runs += result
        return runs

    async def _turn(self, name: str) -> list[Run]:
        async with self._turns[name]:
            return await Turn(self._runtime, self._defined[name], self._clock, self._run).take()

    async def watch(self, *, poll: float = 1.0, on_run: Callable[[Run], object] | None = None) -> None:
        """Keep ticking until each objective has stopped. Errors are logged and tried again.

        Args:
            poll: The time between ticks, in seconds.
            on_run: Called with each run that a tick returns.
        """

        async def follow(name: str) -> None:
            failures = 0
            while True:
                try:
                    for run in await self.tick(name):
                        if on_run:
                            on_run(run)
                    if (await ledger.read(await self._db(), name)).head.phase == "stopped":
                        return
                    failures = 0
                except SearoomError as error:
                    log.warning('The objective "%s" could not run: %s', name, error)
                    failures = min(failures + 1, 6)
                await asyncio.sleep(poll * 2**failures)

        async with asyncio.TaskGroup() as group:
            for name in self._defined:
                group.create_task(follow(name))

    async def send(
        self, event: str, data: Json = None, *, id: str | int | None = None, to: str | None = None
    ) -> list[str]:
        """Store an event for each objective that listens for it, and return the ids that its runs will have.

        Args:
            event: The event's name, as in `On`.
            data: Any JSON, which the run finds in `context.notes["event"]`.
            id: What tells it from other events of that name. A repeat starts nothing, and is left out of the
                result. The default is a digest of `data`, or with no data, a new id.
            to: The name of the only objective that gets it.
        """
        db, trigger, text = await self._db(), str(On(event)), _encoded(data)
        entries = [await ledger.read(db, name) for name in (await ledger.names(db) if to is None else [to])]
        listening = [each for each in entries if trigger in each.declared["triggers"]]
        if not listening:
            known = {t[3:] for each in entries for t in each.declared["triggers"] if t.startswith("on ")}
            who = f'The objective "{to}" does not listen' if to else "No objective in this store listens"
            raise NotFound(f'{who} for the event "{event}".{suggest(event, known)}')
        going = [each.name for each in listening if each.head.phase != "stopped"]
        if not going:
            raise UsageError(_stopped(listening[0]))
        key = _key(digest(text, 16) if id is None and data is not None else id)
        ids = {name: f"{name}.{event}.{key}" for name in going}
        return [run_id for name, run_id in ids.items() if await self._queue(name, run_id, trigger, text)]

    async def fire(self, name: str, *, by: User = LOCAL, id: str | None = None) -> str:
        """Ask for one run now, within the budget, and return its id. The next tick starts it.

        Args:
            name: The objective's name.
            by: Its owner, or an operator.
            id: What makes asking twice start one run.
        """
        _check_person(await ledger.read(await self._db(), name), by, "fire")
        run_id = f"{name}.by-hand.{_key(id)}"
        await self._queue(name, run_id, f"by {by.id}", "null")
        return run_id

    async def _queue(self, name: str, run_id: str, trigger: str, data: str) -> bool:
        db = await self._db()
        async with ledger.changing(db, name) as entry:
            if entry.head.phase == "stopped":
                raise UsageError(_stopped(entry))
            new = await entry.queue(run_id, trigger, self._clock(), data)
            [(queued,)] = await entry.sql.execute(
                "SELECT count(*) FROM objective_runs WHERE objective = ? AND status = 'queued'", name
            )
            if new and queued > MAX_QUEUE:
                raise UsageError(
                    f'The objective "{name}" has {MAX_QUEUE:,} events waiting, so this one was not stored.'
                    " Run it or raise its budget, and send the event again."
                )
        await db.sync()
        return new

    # Reading

    async def get(self, name: str) -> Progress:
        """How an objective stands.

        Args:
            name: The objective's name.
        """
        return await (await ledger.read(await self._db(), name)).progress(self._clock())

    async def all(self) -> list[Progress]:
        """How each objective in the store stands, in order of name."""
        return [await self.get(name) for name in await ledger.names(await self._db())]

    # People: the owner, an operator, or whoever is at the keyboard.

    async def pause(self, name: str, *, by: User = LOCAL, reason: str = "") -> Progress:
        """Start no more runs. One that is under way finishes, and events are kept.

        Args:
            name: The objective's name.
            by: Its owner, or an operator.
            reason: Why, for its log.
        """
        return await self._change(name, "pause", by, reason)

    async def resume(self, name: str, *, by: User = LOCAL, reason: str = "") -> Progress:
        """Go on after a pause or an escalation. Ticks from the meantime are not made up.

        Args:
            name: The objective's name.
            by: Its owner, or an operator.
            reason: Why, for its log.
        """
        return await self._change(name, "resume", by, reason)

    async def stop(self, name: str, *, by: User = LOCAL, reason: str = "") -> Progress:
        """End it for good: cancel its unfinished runs, and drop the events that wait.

        Args:
            name: The objective's name.
            by: Its owner, or an operator.
            reason: Why, for its log.
        """
        return await self._change(name, "stop", by, reason)

    async def _change(self, name: str, verb: str, by: User, reason: str) -> Progress:
        db, now = await self._db(), self._clock()
        async with ledger.changing(db, name) as entry:
            _check_person(entry, by, verb)
            was, why = entry.head.phase, jsonable(f"{by.id} asked to {verb} it. {reason:.1000}".strip())
            if was == "stopped" and verb != "stop":
                raise UsageError(_stopped(entry))
            if verb == "stop" and was != "stopped":
                await halt(entry, why, now)
            elif verb == "pause" and was != "paused":
                await entry.enter("paused", why, now)
            elif verb == "resume" and was != "active":
                await entry.enter("active", why, now)
        await db.sync()
        await cancel_open(self._runtime, name, None if verb == "stop" else escalation_id(entry))
        return await self.get(name)


def _check_person(entry: Entry, by: User, verb: str) -> None:
    if not isinstance(by, User):
        raise UsageError(f'{by!r:.100} is not a User. Write User("ann").')
    if by.id not in (owner := entry.declared["owner"], LOCAL.id) and OPERATOR not in by.roles:
        raise Forbidden(f'{by.id} may not {verb} "{entry.name}". Ask its owner, {owner}, or an {OPERATOR}.')


def _stopped(entry: Entry) -> str:
    return f'The objective "{entry.name}" has stopped for good ({entry.head.reason}) Give it a new name.'


def _key(id: str | int | None) -> str:
    if id is None:
        return os.urandom(6).hex()
    if not isinstance(id, str | int) or id == "":
        raise UsageError(f"The event id {id!r:.80} is not usable. Give text or a whole number.")
    # No plain id starts with "_", so a digest cannot be mistaken for one.
    return (
        str(id) if re.fullmatch(r"[A-Za-z0-9][\w-]{0,59}", str(id), re.ASCII) else "_" + digest(str(id), 24)
    )


def _encoded(data: Json) -> str:
    try:
        text = canonical(jsonable(data))
    except ValueError as error:
        raise UsageError(f"The event cannot be stored: {error}.") from None
    if len(text) > MAX_EVENT:
        raise UsageError(f"The event is over {MAX_EVENT:,} characters. Send an id for a tool to look up.")
    return text
