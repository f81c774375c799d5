"""Hands runs to workers, and is a worker."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from typing import Any, Unpack

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from searoom import Run, Runtime, UsageError
from searoom.core.agent import AgentSpec, Output
from searoom.core.store import top_run_id
from searoom.journal import loading
from searoom.objectives import Objective, Objectives
from searoom.objectives.briefing import Briefing
from searoom.runtime import RunOptions
from searoom.workers.activities import Activities
from searoom.workers.queues import Queues, TemporalUnavailable, connect
from searoom.workers.relay import Relay
from searoom.workers.schedules import Schedules
from searoom.workers.workflows import ObjectiveWorkflow, RunWorkflow

log = logging.getLogger("searoom")


class Fleet:
    """The workers that share a runtime's store. Made by `Fleet.connect`.

    All but starting and resuming, such as approving, is done on the runtime.
    """

    def __init__(self, runtime: Runtime, queues: Queues) -> None:
        self._runtime, self._queues = runtime, queues

    @classmethod
    async def connect(
        cls, runtime: Runtime, temporal: str | Client | None = None, *, queue: str = "searoom"
    ) -> Fleet:
        """Connect to Temporal, for the workers of this runtime's store.

        Args:
            runtime: One that is open.
            temporal: host:port, or a client. The default is `TEMPORAL_ADDRESS`, then localhost:7233.
            queue: Begins every name in Temporal. Stores that share a namespace each need their own.
        """
        if not runtime.journal.durable:
            raise UsageError("Workers cannot share a store in memory. Use postgresql://, or a file.")
        if not (0 < len(queue) <= 100 and queue.isprintable() and "/" not in queue):
            raise UsageError(
                f'The queue {queue!r:.100} is not usable. Give 1 to 100 characters, with no "/".'
            )
        queues = Queues(temporal if isinstance(temporal, Client) else await connect(temporal), queue)
        await queues.check()
        return cls(runtime, queues)

    async def start(
        self, agent: AgentSpec[Output] | str, message: str, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        """Start a run that a worker drives. Once this returns, the run cannot be lost.

        Args:
            agent: One that the workers have, or its name.
            message: What to ask it.
            options: Those of `Runtime.run`, but for `deps`.
        """
        run = await self._runtime.submit(agent, message, **options)
        try:
            if run.status == "running":
                await self._queues.put(run.id, run.agent)
        except TemporalUnavailable as error:
            log.warning("%s Run %s is recorded, and begins when Temporal is back.", error, run.id)
        return run

    async def resume(self, run_id: str) -> None:
        """Have a worker go on with a run, such as one that failed, and return at once.

        Args:
            run_id: A top run's id.
        """
        info = await loading.find(self._runtime.journal, run_id)
        if info.parent:
            raise UsageError(f'"{run_id}" is a child run. Resume "{top_run_id(run_id)}".')
        if info.status not in ("done", "cancelled"):
            loading.started(await self._runtime.journal.events(run_id)).check_deps(None)
            await self._queues.put(info.id, info.agent, info.seq)

    @asynccontextmanager
    async def working(
        self,
        *agents: AgentSpec | str,
        objectives: Sequence[Objective] = (),
        concurrency: int = 100,
        grace: float = 25.0,
    ) -> AsyncIterator[None]:
        """Be a worker for the runtime's agents while the `async with` block lasts.

        Args:
            agents: Only these. The default is all of the runtime's.
            objectives: Each gets a schedule in Temporal. Their agents must be the runtime's.
            concurrency: The most runs of each agent that this worker drives at once.
            grace: How long runs get to reach a stop when the block ends, in seconds. Others take the rest.
        """
        runtime = self._runtime
        pursued = Objectives(runtime, objectives)
        served = [*(agents or runtime.agents), *(each.agent for each in objectives)]
        names = list(dict.fromkeys(each if isinstance(each, str) else each.name for each in served))
        for name in names or [""]:
            if name not in runtime.agents:
                raise UsageError(f'The runtime has no agent "{name}". Pass it in Runtime(agents=[...]).')
            runtime.agents[name].check_ready()
        for objective in objectives:
            if not any(
                isinstance(each, Briefing) for each in runtime.agents[objective.agent.name].middleware
            ):
                raise UsageError(
                    f'The runtime\'s agent cannot brief the runs of "{objective.name}".'
                    " Pass Runtime(agents=[objective.agent])."
                )
        if concurrency < 1 or grace < 0:
            raise UsageError("A worker needs a concurrency of 1 or more, and a grace of 0 or more.")
        activities, queues = Activities(runtime, pursued), self._queues
        workers = [
            self._worker(queues.name("agent", name), RunWorkflow, activities.advance, concurrency, grace)
            for name in names
        ] + [
            self._worker(queues.name("objective", each.name), ObjectiveWorkflow, activities.tick, 2, grace)
            for each in objectives
        ]
        schedules = Schedules(runtime.journal.db, queues, pursued, objectives)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(activities.close)
            for worker in workers:
                await stack.enter_async_context(worker)
            # All stop taking runs together, so that the grace is not paid for each agent.
            stack.push_async_callback(lambda: asyncio.gather(*(each.shutdown() for each in workers)))
            relay = asyncio.ensure_future(Relay(runtime.journal, queues, names, schedules).run())
            stack.push_async_callback(asyncio.wait, [relay])
            stack.callback(relay.cancel)
            yield

    def _worker(
        self, queue: str, workflow: type, activity: Callable[..., Any], concurrency: int, grace: float
    ) -> Worker:
        return Worker(
            self._queues.client,
            task_queue=queue,
            workflows=[workflow],
            activities=[activity],
            workflow_runner=UnsandboxedWorkflowRunner(),
            # A cached workflow's next task would first wait for the worker that has it, which may be dead.
            max_cached_workflows=0,
            # With no cache these go one at a time, and any more than a few would time out in line.
            max_concurrent_workflow_tasks=3,
            max_concurrent_activities=concurrency,
            max_heartbeat_throttle_interval=timedelta(seconds=1.5),
            graceful_shutdown_timeout=timedelta(seconds=grace),
            disable_eager_activity_execution=True,
        )
