"""Runs: starting, reading, following and changing them. An id may hold a slash, so its bare route is last."""

import asyncio
import base64
import time
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field, field_validator

from searoom import Media
from searoom.core.errors import UsageError
from searoom.core.events import Status
from searoom.core.messages import Message
from searoom.core.model import Delta, ModelReply
from searoom.core.store import top_run_id
from searoom.core.values import jsonable
from searoom.engine import loading
from searoom.engine.driving import TRIAL
from searoom.server import sse
from searoom.server.driver import Items, follow
from searoom.server.errors import Refusal
from searoom.server.shapes import Body, Id, Name, Object, RunPage, RunView, Shape, Text, Timeline, Words
from searoom.server.timeline import timeline
from searoom.server.views import FEEDBACK, event_view, row
from searoom.server.visit import Caller, Operator, Visit, check_no_trial

router = APIRouter(prefix="/api", tags=["runs"])
RESERVED_LABELS = ("cli", "objective", TRIAL)
"""Searoom acts on these: the command line imports the file that `cli` names."""
LAST = 2**53


class Attachment(Body):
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
    media: Annotated[list[Attachment], Field(max_length=20)] = Field(default_factory=list)
    labels: Object = Field(default_factory=dict)
    dry_run: bool = False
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
    agent: Id | None = None
    user: Id | None = None
    thread: Id | None = None
    status: Status | None = None
    q: Id | None = None
    """Words from the start of the message, or a whole id."""
    before: Id | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class Steer(Body):
    text: Words


class Cancel(Body):
    reason: Text = ""


class Outcome(Body):
    name: Name
    value: Annotated[float, Field(allow_inf_nan=False)] | bool


class Saw(Shape):
    role: str
    system: str
    tools: list[dict[str, Any]]
    output_schema: dict[str, Any] | None
    settings: dict[str, Any]
    messages: list[dict[str, Any]]
    """Each has `role`, `content`, `calls`, `call_id`, `error` and `media`."""
    reply: dict[str, Any]


@router.post("/runs", response_model=RunView, responses=sse.DOCUMENTED)
async def start_run(
    caller: Caller, body: Start, idempotency_key: Annotated[Id | None, Header()] = None
) -> RunView | Response:
    """With an `Idempotency-Key` that you have used before, this returns that run and starts no other."""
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
    """Top runs, the newest first."""
    found = await caller.journal.runs(
        **filters.model_dump(include={"agent", "thread", "status", "before"}),
        user=caller.whose(filters.user),
        text=filters.q,
        parent="",
        limit=filters.limit + 1,
    )
    page = found[: filters.limit]
    return RunPage(runs=list(map(row, page)), next=page[-1].id if len(found) > len(page) else None)


@router.get("/feed", response_class=Response, responses=sse.DOCUMENTED)
async def watch_runs(caller: Caller, request: Request, filters: Annotated[Filters, Query()]) -> Response:
    """Sends `runs` (a page, as `/runs` has it) and `requests` (as `/requests`), now and on each change."""
    caller.whose(filters.user)

    async def frames() -> sse.Frames:
        sent: dict[str, object] = {}
        marks = None
        while not caller.server.draining and await caller.server.door.identify(request) == caller.user:
            began = time.monotonic()
            now: dict[str, object] = {"runs": await list_runs(caller, filters)}
            if marks != (marks := [(i.id, i.seq, i.posted) for i in await caller.journal.runs(pending=True)]):
                now["requests"] = await caller.requests()
            spent = time.monotonic() - began
            for name, value in now.items():
                if sent.get(name) != value:
                    yield sse.frame(value, name)
            sent |= now
            await asyncio.sleep(min(max(0.5, 10 * spent), 3))  # A slow search must not take the server over.

    return sse.stream(frames())


@router.get("/runs/{run_id:path}/events", response_class=Response, responses=sse.DOCUMENTED)
async def follow_run(
    caller: Caller,
    request: Request,
    run_id: Id,
    after: Annotated[int, Query(ge=0, le=LAST)] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=LAST)] = None,
) -> Response:
    """Each event, with its number as the id; `delta` for text as it is written; and last `end`, the run."""
    state = await caller.state(run_id)
    after = after if last_event_id is None else last_event_id
    if last_event_id is not None and state.status in ("done", "cancelled") and after > state.seq:
        return Response(status_code=204)

    async def check() -> None:
        if await caller.server.door.identify(request) != caller.user:
            raise Refusal(401, "The credential is no longer valid.")
        if not caller.server.busy:  # So the run is another process's, and no reason to keep this one up.
            caller.check_open()

    return sse.stream(_frames(caller, run_id, follow(caller.runtime, run_id, after), after), check)


async def _frames(caller: Visit, run_id: str, items: Items, after: int) -> sse.Frames:
    async for item in items:
        if isinstance(item, Delta):
            if item.text or item.drop:
                yield sse.frame({"kind": "delta", "text": item.text, "drop": item.drop}, "delta")
        elif item.run != run_id:
            if caller.operator:
                yield sse.frame(event_view(item, True), "child")
        elif item.seq > after:
            after = item.seq
            yield sse.frame(event_view(item, caller.operator), item.kind, item.seq)
    # Not `caller.view`: an approver's right to the run may have ended while they watched.
    run = (await caller.viewer((await loading.current(caller.journal, run_id))[1])).run()
    yield sse.frame(run, "end", run.seq + 1 if run.status in ("done", "cancelled") else None)


@router.get("/runs/{run_id:path}/timeline")
async def get_timeline(caller: Caller, run_id: Id) -> Timeline:
    """Each step, with its grounds and its calls. A child run has a timeline of its own."""
    state = await caller.state(run_id)
    top = await caller.state(top_run_id(run_id)) if state.started.parent else state
    return timeline(await caller.viewer(state), top)


@router.get("/runs/{run_id:path}/saw")
async def get_what_the_model_saw(caller: Operator, run_id: Id, key: Id) -> Saw:
    """The request that led to one reply, as the run made it: before middleware that wraps model calls."""
    state = await caller.state(run_id)
    if key not in state.exchanges.replies:
        raise Refusal(404, f'The run has no reply "{key}". Its timeline lists them.', "key")
    histories = await loading.thread_histories(caller.journal, state.started.thread)
    exchanges = loading.fold_thread(histories, run_id)[run_id].exchanges
    replied = exchanges.replies[key]
    prompt = exchanges.prompts[replied.prompt]
    return Saw(
        role=replied.role,
        system=prompt.system,
        tools=jsonable(prompt.tools),
        output_schema=prompt.schema,
        settings=prompt.settings,
        messages=list(map(_readable, exchanges.saw(key))),
        reply=_readable(replied.reply),
    )


def _readable(said: Message | ModelReply) -> dict[str, Any]:
    names = ("role", "content", "call_id", "error", "text", "finish", "model", "usage")
    return {name: jsonable(getattr(said, name)) for name in names if hasattr(said, name)} | {
        "calls": [{"id": c.id, "tool": c.tool, "args": c.args, "error": c.error} for c in said.calls],
        "media": [{"mime": each.mime, "name": each.name} for each in getattr(said, "media", ())],
    }


@router.post("/runs/{run_id:path}/steer")
async def steer_run(caller: Caller, run_id: Id, body: Steer) -> RunView:
    """Say something to a run that has not ended. It reaches the next step."""
    await caller.state(run_id, to_change=True)
    await caller.runtime.steer(run_id, body.text, by=caller.user)
    return await caller.view(run_id)


@router.post("/runs/{run_id:path}/cancel")
async def cancel_run(caller: Caller, run_id: Id, body: Cancel | None = None) -> RunView:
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
    """Compensate for the run's writes. Returns the run that does so."""
    check_no_trial(await caller.state(run_id))
    caller.check_open()
    undoing = caller.driver.spawn(caller.runtime.undo(run_id, by=caller.user))
    return await caller.view((await asyncio.shield(undoing)).id)


@router.post("/runs/{run_id:path}/outcomes")
async def record_outcome(caller: Caller, run_id: Id, body: Outcome) -> RunView:
    """Operators record any outcome. The run's user records `feedback`, from 0 to 1."""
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
    return await caller.view(run_id)
