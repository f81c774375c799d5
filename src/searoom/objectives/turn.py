"""One objective's part of a tick: read what its runs did, judge it, and start what is due.

Any number of processes may do this at once, and die at any point. A tick or an event becomes a row, under
its run's id, in the same transaction that reserves its budget; and a run is read into the state in the same
transaction that moves `seen`. While a row is `running`, every process drives that run and starts no other.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from itertools import islice

from searoom import Run, RunInfo, Runtime, StoreError, UsageError
from searoom.core import offload
from searoom.core.secrets import describe
from searoom.core.values import canonical, digest, merge, shorten
from searoom.events import Decided, Event, Noted, Recalled, Resolved, Returned, Scored, Stopped
from searoom.objectives import ledger
from searoom.objectives.briefing import ESCALATION, LABEL, SEEDED
from searoom.objectives.definition import Objective, is_number
from searoom.objectives.ledger import Entry, Phase
from searoom.objectives.triggers import Schedule

FAILURES = 3
MAX_STATE = 1_000_000
SKEW = 2.0
"""How far the clocks of the machines on one store may differ, in seconds."""
Runner = Callable[..., Awaitable[Run]]
ENDED = ("done", "failed", "cancelled")


class Turn:
    def __init__(
        self, runtime: Runtime, objective: Objective, clock: Callable[[], float], run: Runner
    ) -> None:
        self.run = run
        self.runtime, self.objective, self.clock = runtime, objective, clock
        self.name, self.journal, self.db = objective.name, runtime.journal, runtime.journal.db
        self.horizon = float(clock())
        """What falls due later is for the next tick, so that this one ends."""
        self.runs: dict[str, Run] = {}

    async def take(self) -> list[Run]:
        await self._scan()
        await self._resume_decided()
        await self._judge()
        while run_id := await self._next():
            await self._drive(run_id)
            if self.runs[run_id].status == "running":
                break  # Someone else drives it, and a later tick reads it.
            await self._judge()
        return list(self.runs.values())

    # Reading runs

    async def _scan(self) -> None:
        """Outcomes come late, and people resume runs themselves."""
        began, since = time.time(), (await ledger.read(self.db, self.name)).head.scanned
        changed = await self.journal.runs(agent=self.objective.agent.name, parent="", since=since - SKEW)
        infos = {info.id: info for info in reversed(changed) if info.id.startswith(f"{self.name}.")}
        ids = list(infos)
        for some in (ids[start : start + 500] for start in range(0, len(ids), 500)):
            marks = ", ".join("?" * len(some))
            query = f"SELECT run_id, seen FROM objective_runs WHERE run_id IN ({marks}) AND objective = ?"
            for run_id, seen in sorted(await self.db.execute(query, *some, self.name)):
                if infos[run_id].seq > seen:
                    await self._absorb(run_id)
        if infos:
            async with ledger.changing(self.db, self.name) as entry:
                entry.head.scanned = max(entry.head.scanned, began)

    async def _absorb(self, run_id: str) -> None:
        info = await self.journal.info(run_id)
        if info is None:
            return
        events = (await self.journal.events(run_id))[: info.seq]
        async with ledger.changing(self.db, self.name) as entry:
            [(cause, was, seen, outcome)] = await entry.sql.execute(
                "SELECT cause, status, seen, outcome FROM objective_runs WHERE run_id = ?", run_id
            )
            if seen >= info.seq and (seen > info.seq or was == info.status):
                return
            measure = self.objective._measure
            for event in events[seen:]:
                if isinstance(event, Scored) and measure and event.name == measure.name:
                    outcome = event.value
            _carry_state(entry, events, seen)
            await entry.sql.execute(
                "UPDATE objective_runs SET status = ?, seen = ?, outcome = ? WHERE run_id = ?",
                *(info.status, info.seq, outcome, run_id),
            )
            if any(isinstance(each, Recalled) and each.key == LABEL for each in events[seen:]):
                await entry.sql.execute("UPDATE objective_runs SET data = 'null' WHERE run_id = ?", run_id)
            if info.status not in ENDED:
                await entry.sql.execute("UPDATE objective_runs SET ended = NULL WHERE run_id = ?", run_id)
            elif stops := [each for each in events[seen:] if isinstance(each, Stopped)]:
                if cause != ESCALATION:
                    await self._ended(entry, info, stops[-1])
                elif entry.head.phase == "escalated" and run_id == escalation_id(entry):
                    await self._heard(entry, events)

    async def _heard(self, entry: Entry, events: Sequence[Event]) -> None:
        for word in (each.resolution for each in events if isinstance(each, Resolved)):
            if word.by and word.action in ("answer", "reject"):
                phase: Phase = "active" if word.action == "answer" else "paused"
                said = f"{word.by.id} {'answered' if phase == 'active' else 'turned it down'}. {word.text}"
                await entry.enter(phase, said.strip(), self.clock())
                return
        await entry.enter("paused", "Its escalation ended with no answer.", self.clock())

    async def _ended(self, entry: Entry, info: RunInfo, stop: Stopped) -> None:
        head, now = entry.head, self.clock()
        # A run whose price is unknown keeps all that it reserved.
        await entry.sql.execute(
            "UPDATE objective_runs SET ended = ?, tokens = ?, cost = coalesce(?, cost) WHERE run_id = ?",
            *(now, info.summary.tokens, info.summary.cost, info.id),
        )
        if info.status != "cancelled":
            head.failures = head.failures + 1 if info.status == "failed" else 0
        if head.failures >= FAILURES and head.phase == "active":
            await self._escalate(entry, f"{head.failures} runs in a row failed. The last: {stop.error}")
        elif len(canonical(head.state)) > MAX_STATE and head.phase == "active":
            await self._escalate(entry, f"Its state is over {MAX_STATE:,} characters. Runs should keep less.")

    async def _resume_decided(self) -> None:
        entry = await ledger.read(self.db, self.name)
        for run_id in await entry.ids("waiting"):
            info = await self.journal.info(run_id)
            if info is None:  # Erased, so it must not hold its reservation for good.
                await self.db.execute(
                    "UPDATE objective_runs SET status = 'cancelled', ended = ? WHERE run_id = ?",
                    *(self.clock(), run_id),
                )
            elif info.status != "waiting":
                await self._absorb(run_id)
            elif not info.summary.pending or (info.summary.deadline or float("inf")) <= time.time():
                entry = await ledger.read(self.db, self.name)
                if run_id == escalation_id(entry) and self.objective.agent.output:
                    # Its reply is all that is wanted, and it could not end with an output of that type.
                    await self.runtime.cancel(run_id, reason="The owner has replied.")
                    await self._absorb(run_id)
                elif entry.head.phase == "active" or run_id == escalation_id(entry):
                    await self._drive(run_id)

    # Judging

    async def _judge(self) -> None:
        objective, entry = self.objective, await ledger.read(self.db, self.name)
        if entry.head.phase == "stopped":
            return
        stop = alarm = None
        try:
            if (value := await self._measure(entry)) != entry.head.value:
                async with ledger.changing(self.db, self.name) as fresh:
                    if fresh.head.value != value and value is not None:
                        await fresh.record("reading", self.clock(), value)
                    fresh.head.value = entry.head.value = value
            if entry.head.phase == "active" and (objective._stop or objective._escalate):
                progress = await entry.progress(self.clock())
                stop = objective._stop and await offload.call(objective._stop, progress)
                alarm = objective._escalate and await offload.call(objective._escalate, progress)
            broken = False
        except StoreError:
            raise
        except Exception as error:
            # An objective that cannot tell whether to stop must not go on.
            alarm, broken = f"Its measure or a condition failed: {describe(error)}", True
        if entry.head.phase != "active" or not (stop or broken or bool(alarm) != entry.head.alarmed):
            return
        async with ledger.changing(self.db, self.name) as entry:
            if entry.head.phase != "active":
                return
            if stop:
                await halt(entry, _reason(stop, "Its condition to stop holds."), self.clock())
            elif alarm and (broken or not entry.head.alarmed):
                await self._escalate(entry, _reason(alarm, "Its condition to escalate holds."))
            entry.head.alarmed = bool(alarm) and not broken
        if stop:
            await cancel_open(self.runtime, self.name)

    async def _measure(self, entry: Entry) -> float | None:
        measure = self.objective._measure
        if measure is None:
            return None
        if measure.read:
            value = await offload.call(measure.read, entry.head.state)
            if value is not None and not is_number(value):
                raise UsageError(f'"{measure.name}" was read as {value!r:.80}, which is not a finite number.')
            return None if value is None else float(value)
        rows = await self.db.execute(
            "SELECT outcome FROM objective_runs WHERE objective = ? AND outcome IS NOT NULL"
            " ORDER BY key DESC LIMIT ?",
            *(self.name, measure.last),
        )
        return sum(row[0] for row in rows) / len(rows) if rows else None

    async def _escalate(self, entry: Entry, reason: str) -> None:
        """The owner is asked by an ordinary run, so that every inbox and notifier shows it."""
        entry.head.escalations += 1
        await entry.enter("escalated", shorten(reason, 1000), self.clock())
        await entry.queue(escalation_id(entry), ESCALATION, self.clock())
        await entry.sql.execute(
            "UPDATE objective_runs SET status = 'running' WHERE run_id = ?", escalation_id(entry)
        )

    # Starting runs

    async def _next(self) -> str | None:
        async with ledger.changing(self.db, self.name) as entry:
            head, now = entry.head, self.clock()
            for run_id in await entry.ids("running"):
                if head.phase == "active" or run_id == escalation_id(entry):
                    return run_id
            if head.phase != "active":
                return None
            queued = await entry.sql.execute(
                "SELECT due, run_id, '' FROM objective_runs WHERE objective = ? AND status = 'queued'"
                " AND due <= ? ORDER BY key LIMIT 1",
                *(self.name, self.horizon),
            )
            candidates = [*queued, *self._ticks(entry)]
            head.held = await self._shortfall(entry) if candidates else ""
            if head.held or not candidates:
                return None
            due, chosen, schedule = min(candidates)
            if schedule:
                head.cursors[schedule] = due
                if not await entry.queue(chosen, schedule, due):
                    return None
            await entry.sql.execute(
                "UPDATE objective_runs SET status = 'running', started = ?, tokens = ?, cost = ?"
                " WHERE run_id = ?",
                *(now, self._share("tokens"), self._share("cost"), chosen),
            )
            return str(chosen)

    def _ticks(self, entry: Entry) -> list[tuple[float, str, str]]:
        head, now, found, coming = entry.head, self.horizon, [], []
        schedules = {str(each): each for each in self.objective.triggers if isinstance(each, Schedule)}
        head.cursors = {name: head.cursors.get(name, each._start(now)) for name, each in schedules.items()}
        for name, schedule in schedules.items():
            done = max(head.cursors[name], head.resumed or -float("inf"))
            if (due := schedule._due(done, now)) is not None:
                stamp = datetime.fromtimestamp(due, UTC).strftime("%Y%m%dT%H%M%SZ")
                found.append((due, f"{self.name}.{stamp}.{digest(name, 4)}", name))
            coming += list(islice(schedule._after(max(done, now)), 1))
        head.next = min(coming, default=None)
        return found

    def _share(self, kind: str) -> float:
        if kind not in self.objective._budget._limits:
            return 0
        return 1 if kind == "runs" else getattr(self.objective.agent.budget, kind)

    async def _shortfall(self, entry: Entry) -> str:
        used = await entry.used(self.clock())
        for kind, limit in self.objective._budget._limits.items():
            if round(used[kind] + self._share(kind), 9) > limit:
                return (
                    f"Waiting for its budget: {kind} at {used[kind]:g} of {limit:g} in"
                    f" {entry.declared['window']}, and a run needs {self._share(kind):g}."
                )
        return ""

    async def _drive(self, run_id: str) -> None:
        objective, head = self.objective, (await ledger.read(self.db, self.name)).head
        [(cause, due, data)] = await self.db.execute(
            "SELECT cause, due, data FROM objective_runs WHERE run_id = ?", run_id
        )
        message, user = objective.goal, objective._user
        label = {"name": self.name, "trigger": cause, "due": due, "owner": objective.owner.id}
        label["untrusted"] = head.untrusted or data != "null"
        if cause == ESCALATION:
            message = f'The objective "{self.name}" needs you. {head.reason} Answer, and it goes on.'
        if await self.journal.info(run_id):  # The goal or the owner may have changed since it began.
            begun = await self.runtime.get(run_id)
            message, user = begun.message, begun.user
        self.runs[run_id] = await self.run(
            objective.agent, message, user=user, run_id=run_id, labels={**objective.labels, LABEL: label}
        )
        await self._absorb(run_id)


def escalation_id(entry: Entry) -> str:
    return f"{entry.name}.{ESCALATION}-{entry.head.escalations}"


async def halt(entry: Entry, reason: str, now: float) -> None:
    await entry.enter("stopped", reason, now)
    await entry.sql.execute(
        "UPDATE objective_runs SET status = 'dropped', data = 'null'"
        " WHERE objective = ? AND status = 'queued'",
        entry.name,
    )


async def cancel_open(runtime: Runtime, name: str, only: str | None = None) -> None:
    db = runtime.journal.db
    entry = await ledger.read(db, name)
    for run_id in [*await entry.ids("running"), *await entry.ids("waiting")]:
        if only in (None, run_id):
            status = (
                (await runtime.cancel(run_id)).status if await runtime.journal.info(run_id) else "dropped"
            )
            await db.execute(
                "UPDATE objective_runs SET status = ?, data = 'null' WHERE run_id = ?", status, run_id
            )


def _carry_state(entry: Entry, events: Sequence[Event], seen: int) -> None:
    """The objective's state is the fold of the changes that its runs made to `notes["state"]`."""
    for event in events[seen:]:
        notes = event.decision.notes if isinstance(event, Decided) else getattr(event, "changes", {})
        if isinstance(notes.get("state"), dict) and not (isinstance(event, Noted) and SEEDED in notes):
            merge(entry.head.state, notes["state"])
            entry.head.untrusted |= any(
                isinstance(each, Recalled | Returned) and each.untrusted for each in events
            )


def _reason(said: object, otherwise: str) -> str:
    return said if isinstance(said, str) else otherwise
