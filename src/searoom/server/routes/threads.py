"""Conversations. To go on with one, start a run with its `thread`."""

from typing import Annotated

from fastapi import APIRouter, Query

from searoom.server.errors import Refusal
from searoom.server.shapes import Id, ThreadPage, ThreadView
from searoom.server.timeline import turns
from searoom.server.views import row
from searoom.server.visit import Caller

router = APIRouter(prefix="/api/threads", tags=["threads"])


@router.get("")
async def list_threads(
    caller: Caller,
    agent: Id | None = None,
    user: Id | None = None,
    before: Id | None = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> ThreadPage:
    """The most recently continued first. `limit` counts runs, so a page may hold fewer threads."""
    journal = caller.journal
    found = await journal.runs(agent=agent, user=caller.whose(user), parent="", before=before, limit=limit)
    latest = [
        row(info)
        for info in found
        if (await journal.runs(thread=info.thread, agent=agent, parent="", limit=1))[0].id == info.id
    ]
    return ThreadPage(threads=latest, next=found[-1].id if len(found) == limit else None)


@router.get("/{thread:path}")
async def get_thread(caller: Caller, thread: Id) -> ThreadView:
    found = await caller.journal.runs(thread=thread, user=caller.whose(None), parent="")
    if not found:
        raise Refusal(404, f'There is no thread "{thread}" that you can see.', "thread")
    states = [await caller.state(info.id) for info in reversed(found)]
    return ThreadView(
        id=thread,
        runs=[(await caller.viewer(state)).run() for state in states],
        turns=sorted((turn for state in states for turn in turns(state)), key=lambda turn: turn.at),
    )
