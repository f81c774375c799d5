"""Gives each objective a Temporal schedule, which only says when to look. The store says what is due.

Cron's ticks all fall on whole minutes, so a look each minute serves every expression and zone, with no second
reading of either. It also takes in late outcomes and freed budget.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from temporalio import client
from temporalio.service import RPCError, RPCStatusCode

from searoom.core.store import Database, Row
from searoom.objectives import Every, Objective, Objectives
from searoom.workers.queues import PATIENCE, Queues
from searoom.workers.workflows import HEARTBEAT, ObjectiveWorkflow


class Schedules:
    def __init__(
        self, db: Database, queues: Queues, pursued: Objectives, objectives: Sequence[Objective]
    ) -> None:
        self._db, self._queues, self._pursued = db, queues, pursued
        self._objectives = {each.name: each for each in objectives}
        self._written: set[str] = set()
        self._hastened: set[Row] = set()

    async def keep(self) -> None:
        """The latest worker to start has the say on the triggers. A stopped objective loses its schedule."""
        for name, objective in list(self._objectives.items()):
            stopped = (await self._pursued.get(name)).phase == "stopped"
            with self._queues.reaching():
                await (self._remove(name) if stopped else self._write(objective))

    async def hasten(self) -> None:
        """An event does not wait for the next look."""
        if not self._objectives:
            return
        newest = "SELECT objective, max(key) FROM objective_runs WHERE status = 'queued' GROUP BY objective"
        found = {row for row in await self._db.execute(newest) if row[0] in self._objectives}
        for name, _ in found - self._hastened:
            with self._queues.reaching():
                await self._handle(name).trigger(rpc_timeout=PATIENCE)
        self._hastened = found

    async def _write(self, objective: Objective) -> None:
        name = self._queues.name("objective", objective.name)
        intervals = {each.seconds for each in objective.triggers if isinstance(each, Every)}
        looks = sorted({60.0, *(each for each in intervals if each % 60)})
        schedule = client.Schedule(
            client.ScheduleActionStartWorkflow(
                ObjectiveWorkflow.run, objective.name, id=name, task_queue=name, task_timeout=HEARTBEAT
            ),
            client.ScheduleSpec(intervals=[client.ScheduleIntervalSpec(timedelta(seconds=n)) for n in looks]),
            client.SchedulePolicy(
                client.ScheduleOverlapPolicy.BUFFER_ONE, catchup_window=timedelta(minutes=1)
            ),
        )
        try:
            await self._queues.client.create_schedule(
                name, schedule, trigger_immediately=True, rpc_timeout=PATIENCE
            )
        except client.ScheduleAlreadyRunningError:
            if name not in self._written:
                update = client.ScheduleUpdate(schedule)
                await self._handle(objective.name).update(lambda _: update, rpc_timeout=PATIENCE)
        self._written.add(name)

    async def _remove(self, name: str) -> None:
        try:
            await self._handle(name).delete(rpc_timeout=PATIENCE)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        del self._objectives[name]

    def _handle(self, name: str) -> client.ScheduleHandle:
        return self._queues.client.get_schedule_handle(self._queues.name("objective", name))
