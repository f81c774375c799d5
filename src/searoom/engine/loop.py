"""The one loop: plan, record the decision, carry it out.

Where it starts makes no difference. A new run, a resumed one and one that crashed all go on from
`state.current`, the step that is decided and not yet carried out.
"""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress

from searoom.core.decisions import Act, Answer, Ask, Escalate, NoPlan
from searoom.core.errors import InDoubt, RunError, SearoomError, StoreError, Suspended
from searoom.core.events import Decided, Heard, Resumed, Stopped
from searoom.core.people import RequestKind
from searoom.core.secrets import describe
from searoom.core.state import Step
from searoom.core.tools import PLANNING
from searoom.core.trail import CallRecord
from searoom.engine.decide import decide
from searoom.engine.executor import perform
from searoom.engine.host import ACTING
from searoom.engine.run import ActiveRun
from searoom.engine.scope import gravest

log = logging.getLogger("searoom")
OBJECTIONS = 5
FAIR_SHARE = 0.002
"""How long steps that never wait may keep the event loop from other tasks, in seconds."""


async def drive(run: ActiveRun) -> None:
    """Go on until the run ends or waits. If this is cancelled, the run is left as a crash would leave it."""
    ACTING.set(ACTING.get() | {run.agent.name})  # Each drive is a task, with a context of its own.
    PLANNING.set(False)
    try:
        if run.state.status in ("done", "cancelled"):
            await run.journal.drop(run.claim)
            return
        if run.claim.epoch > 1:
            run.record(Resumed(run.agent.version))
            await run.flush()
        while not await run.release(await _until_stopped(run)):
            pass
    except BaseException:
        with suppress(StoreError):
            await run.flush()
        with suppress(StoreError):
            await run.journal.drop(run.claim)
        raise


async def _until_stopped(run: ActiveRun) -> Stopped:
    task = asyncio.current_task()
    run.interruptible = task
    try:
        stop = await _advance(run)
    except asyncio.CancelledError:
        if not run.interrupted or run.host.closing:
            raise
        stop = None
    finally:
        run.interruptible = None
    if run.interrupted and task:
        task.uncancel()
        await run.flush(always=True)
        await run.read_mail()
    return await run.end_cancelled() if stop is None or run.state.cancelled else stop


async def _advance(run: ActiveRun) -> Stopped | None:
    budget = run.agent.budget
    try:
        await run.host.take_turn(run)
        run.began, run.seconds_before = time.monotonic(), run.state.usage.seconds
        clock = asyncio.timeout(None if budget.seconds is None else budget.seconds - run.seconds_before)
        try:
            async with clock:
                return await _steps(run)
        except TimeoutError:
            if not clock.expired():
                raise
            raise budget.exhausted("seconds") from None
    except Suspended:
        return Stopped("waiting")
    except StoreError:
        raise
    except Exception as error:
        if not isinstance(error, SearoomError):
            log.debug("Run %s failed", run.id, exc_info=True)
        cut = [each.tool for each in run.state.calls.values() if each.attempt and not each.returned]
        doubt = (
            f" A call to {', '.join(cut)} may or may not have happened: resume to find out." if cut else ""
        )
        return Stopped("failed", error=describe(error) + doubt)


async def _steps(run: ActiveRun) -> Stopped | None:
    state, seconds, breathed = run.state, run.agent.budget.seconds, run.state.at
    while True:
        if not run.is_up_to_date():
            await run.read_mail()
        if state.cancelled:
            return None
        if state.current and isinstance(answer := state.current.decision, Answer):
            run.withdraw()
            return Stopped("done", answer.output)
        if seconds is not None and run.seconds() >= seconds:
            raise run.agent.budget.exhausted("seconds")
        await step(run)
        if state.at - breathed > FAIR_SHARE:
            breathed = state.at
            await asyncio.sleep(0)


async def step(run: ActiveRun) -> None:
    state, budget = run.state, run.agent.budget
    if run.agent.toolsets:
        await run.list_toolsets()
    if state.current is None:
        if budget.steps is not None and len(state.steps) >= budget.steps:
            raise budget.exhausted("steps")
        run.record(Decided(await decide(run)))
        if state.docket.open:
            run.withdraw()  # They were about a draft of this step.
    current = state.current or state.steps[-1]
    match current.decision:
        case Act():
            await run.flush()
            await act(run, current)
        case Ask(question):
            wait_for_person(run, current, "question", question)
        case Escalate(reason):
            wait_for_person(run, current, "escalation", reason)
        case Answer(_, objection) if state.objections >= OBJECTIONS:
            raise RunError(f"{OBJECTIONS} answers in a row were sent back. The last objection: {objection}")
        case NoPlan(reason):
            raise RunError(reason)


async def act(run: ActiveRun, current: Step) -> None:
    """Neighbouring reads run together, and each write alone. Only a call in doubt holds back the rest."""
    run.reusable = list(run.state.exchanges.recent)
    batches: list[list[CallRecord]] = []
    reading = False
    for record in current.calls:
        if record.returned is None:
            tool = run.tools.get(record.tool)
            is_read = tool is not None and tool.spec.effect == "read"
            batches[-1].append(record) if reading and is_read else batches.append([record])
            reading = is_read
    waiting = False
    for batch in batches:
        try:
            if len(batch) == 1:
                await perform(run, batch[0], run.tools.get(batch[0].tool))
                continue
            calls = (perform(run, record, run.tools[record.tool]) for record in batch)
            if stop := gravest(await asyncio.gather(*calls, return_exceptions=True)):
                raise stop
        except InDoubt:
            raise
        except Suspended:
            waiting = True
    if waiting:
        raise Suspended


def wait_for_person(run: ActiveRun, current: Step, kind: RequestKind, text: str) -> None:
    word = run.ask(str(current.number), kind, text)
    said = word.text if word.action == "answer" else f"No. {word.text}".strip()
    run.record(Heard(said, word.by.id if word.by else run.user.id))
