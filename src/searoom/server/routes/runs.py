"""Runs: starting, reading, following and changing them. An id may hold a slash, so its bare route is last."""

import asyncio
import base64
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import ConfigDict, Field, field_validator

from searoom import Media, UsageError
from searoom.core.events import TRIAL, Status
from searoom.events import Delta
from searoom.journal import loading
from searoom.server import sse
from searoom.server.driver import Items, follow
from searoom.server.errors import Refusal
from searoom.server.shapes import Body, Id, Name, Object, Reason, RunPage, RunView, Shape, Text, Words
from searoom.server.views import FEEDBACK, event_view, row
from searoom.server.visit import Caller, Operator, Visit, check_no_trial

router = APIRouter(prefix="/api", tags=["runs"])
RESERVED_LABELS = ("cli", "objective", TRIAL)
"""Searoom acts on these: the command line imports the file that `cli` names."""
LAST = 2**53


class MediaFile(Body):
    mime: Annotated[str, Field(pattern=r"^[\w.+-]{1,100}/[\w.+-]{1,100}$")]
    data: str
    """In base64."""
    name: Annotated[Text, Field(max_length=200)] = ""

    @field_validator("data")
    @classmethod
    def _is_base64(cls, data: str) -> str:
        base64.b64decode(data, validate=True)
        return data


class Start(Body):
    agent: Id
    message: Words
    thread: Name | None = None
    """Go on with this conversation, or start it."""
    media: Annotated[list[MediaFile], Field(max_length=20)] = Field(default_factory=list)
    labels: Object = Field(default_factory=dict)
    dry_run: bool = False
    """Writes pass the gate, but are not made."""
    wait: bool = False
    """Answer when the run has ended or waits for a person, and not at once."""
    stream: bool = False
    """Answer with the run's events, as `/events` does."""

    @field_validator("labels")
    @classmethod
    def _not_reserved(cls, labels: dict[str, Any]) -> dict[str, Any]:
        for name in labels.keys() & RESERVED_LABELS:
            raise ValueError(f'"{name}" is Searoom\'s own label. Choose another name')
        return labels


class Filters(Shape):
    model_config = ConfigDict(extra="forbid")  # A misspelt filter must not list everything.

    agent: Id | None = None
    user: Id | None = None
    thread: Id | None = None
    status: Status | None = None
    text: Id | None = None
    """Words from the start of the message, or a whole id."""
    before: Id | None = None
    """The `next` of the page before."""
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class Steer(Body):
    text: Words


class Outcome(Body):
    name: Name
    value: Annotated[float, Field(allow_inf_nan=False)] | bool


@router.post("/runs", response_model=RunView, responses=sse.DOCUMENTED)
async def start_run(
    caller: Caller, body: Start, idempotency_key: Annotated[Id | None, Header()] = None
) -> RunView | Response:
    """Start a run. With an `Idempotency-Key` that you have used before, return that run instead."""
    run_id = caller.run_id(idempotency_key)
    media = [Media(each.mime, each.data, each.name) for each in body.media]
    items = await caller.start(
        run_id, body.agent, body.message, body.thread, media, body.labels, body.dry_run
    )
    if body.stream:
        return sse.stream(_frames(caller, run_id, items, 0))
    if body.wait:
        async for _ in items:
            pass
    return await caller.view(run_id)


@router.get("/runs")
async def list_runs(caller: Caller, filters: Annotated[Filters, Query()]) -> RunPage:
    """List top runs, the newest first."""
    found = await caller.runtime.runs(
        **filters.model_dump(include={"agent", "thread", "status", "text", "before"}),
        user=caller.whose(filters.user),
        limit=filters.limit + 1,
    )
    page = found[: filters.limit]
    return RunPage(runs=list(map(row, page)), next=page[-1].id if len(found) > len(page) else None)


@router.get("/runs/{run_id:path}/events", response_class=Response, responses=sse.DOCUMENTED)
async def stream_run(
    caller: Caller,
    request: Request,
    run_id: Id,
    after: Annotated[int, Query(ge=0, le=LAST)] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=LAST)] = None,
) -> Response:
    """Follow a run, as server-sent events.

    Each event of the journal has its number as the id. `delta` is text as it is written, `child` is an event
    of a child run, and the last, `end`, is the run.
    """
    state = await caller.state(run_id)
    after = after if last_event_id is None else last_event_id
    if last_event_id is not None and state.status in ("done", "cancelled") and after > state.seq:
        return Response(status_code=204)

    async def check() -> None:
        if await caller.service.door.identify(request) != caller.user:
            raise Refusal(401, "The credential is no longer valid.")
        if not caller.driver.busy:  # So the run is another process's, and no reason to keep this one up.
            caller.check_open()

    return sse.stream(_frames(caller, run_id, follow(caller.runtime, run_id, after), after), check)


async def _frames(caller: Visit, run_id: str, items: Items, after: int) -> sse.Frames:
    async for item in items:
        if isinstance(item, Delta):
            if item.text or item.drop:
                yield sse.frame({"kind": "delta", "text": item.text, "drop": item.drop}, "delta")
        elif item.run_id != run_id:
            if caller.operator:
                yield sse.frame(event_view(item, True), "child")
        elif item.seq > after:
            after = item.seq
            yield sse.frame(event_view(item, caller.operator), item.kind, item.seq)
    # Not `caller.view`: an approver's right to the run may have ended while they watched.
    run = (await caller.viewer((await loading.current(caller.journal, run_id))[1])).run()
    yield sse.frame(run, "end", run.seq + 1 if run.status in ("done", "cancelled") else None)


@router.post("/runs/{run_id:path}/steer")
async def steer_run(caller: Caller, run_id: Id, body: Steer) -> RunView:
    """Say something to a run that has not ended. It reaches the next step."""
    await caller.state(run_id, to_change=True)
    await caller.runtime.steer(run_id, body.text, by=caller.user)
    return await caller.view(run_id)


@router.post("/runs/{run_id:path}/cancel")
async def cancel_run(caller: Caller, run_id: Id, body: Reason | None = None) -> RunView:
    """End a run. What has finished is kept."""
    await caller.state(run_id, to_change=True)
    await caller.runtime.cancel(run_id, by=caller.user, reason=body.reason if body else "")
    return await caller.view(run_id)


@router.post("/runs/{run_id:path}/resume")
async def resume_run(caller: Caller, run_id: Id) -> RunView:
    """Try a failed run again. The server goes on with interrupted and decided runs by itself."""
    state = await caller.state(run_id, to_change=True)
    if state.status == "failed":
        await caller.resume(state)
    return await caller.view(run_id)


@router.post("/runs/{run_id:path}/undo")
async def undo_run(caller: Operator, run_id: Id) -> RunView:
    """Compensate for a run's writes, and return the run that does so. For operators."""
    check_no_trial(await caller.state(run_id))
    caller.check_open()
    undoing = caller.driver.spawn(caller.runtime.undo(run_id, by=caller.user))
    return await caller.view((await asyncio.shield(undoing)).id)


@router.post("/runs/{run_id:path}/outcomes")
async def record_outcome(caller: Caller, run_id: Id, body: Outcome) -> RunView:
    """Record how a run turned out. Its user may record only `feedback`, from 0 to 1."""
    await caller.state(run_id, to_change=True)
    if not caller.operator and body.name != FEEDBACK:
        raise Refusal(403, f'Only an operator can record an outcome other than "{FEEDBACK}".', "name")
    if body.name == FEEDBACK and not 0 <= body.value <= 1:
        raise Refusal(422, "value: Feedback is from 0 to 1.", "value")
    try:
        await caller.runtime.record_outcome(run_id, body.name, body.value, by=caller.user)
    except UsageError as error:
        raise Refusal(422, str(error), "value") from error
    return await caller.view(run_id)


@router.get("/runs/{run_id:path}")
async def get_run(caller: Caller, run_id: Id) -> RunView:
    """Get a run as it stands."""
    return await caller.view(run_id)
