"""What Temporal runs. None of it is state: a workflow that is lost is started again from the journal.

Workflows that are open during an upgrade are replayed by the new code, so keep their order of commands.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

HEARTBEAT = timedelta(seconds=5)
TURNS = 50
"""A run's steps add nothing to the history, but each wait does. After this many, a new one is begun."""
_RETRY = RetryPolicy(timedelta(seconds=0.5), 1.5, timedelta(seconds=30))
_NO_LIMIT = timedelta(days=3650)


@dataclass
class Job:
    run_id: str
    asked: int = 0
    """How long the run's journal was when someone last asked for it to go on."""


@dataclass
class Pause:
    seq: int
    """How long the run's journal was when it stopped."""
    seconds: float | None = None
    """When to look at it again unasked."""


@workflow.defn(name="searoom.run")
class RunWorkflow:
    """Open only while its run is queued, under way, or waiting on a timer. Its id keeps it the only one."""

    def __init__(self) -> None:
        self.asked = 0

    @workflow.signal(name="searoom.resume")
    def resume(self, seq: int) -> None:
        self.asked = max(self.asked, seq)

    @workflow.run
    async def run(self, job: Job) -> None:
        self.resume(job.asked)
        for _ in range(TURNS):
            asked, self.asked = self.asked, 0
            pause: Pause = await workflow.execute_activity(
                "searoom.advance",
                Job(job.run_id, asked),
                result_type=Pause,
                start_to_close_timeout=_NO_LIMIT,
                heartbeat_timeout=HEARTBEAT,
                retry_policy=_RETRY,
            )
            if not await self._goes_on(pause):
                return
            if workflow.info().is_continue_as_new_suggested():
                break
        workflow.continue_as_new(Job(job.run_id, self.asked))

    async def _goes_on(self, pause: Pause) -> bool:
        """What was asked before the run stopped has been served."""
        if pause.seconds is None:
            return self.asked >= pause.seq
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self.asked >= pause.seq, timeout=pause.seconds)
        return True


@workflow.defn(name="searoom.objective")
class ObjectiveWorkflow:
    @workflow.run
    async def run(self, name: str) -> None:
        await workflow.execute_activity(
            "searoom.tick",
            name,
            start_to_close_timeout=_NO_LIMIT,
            heartbeat_timeout=HEARTBEAT,
            retry_policy=_RETRY,
        )
