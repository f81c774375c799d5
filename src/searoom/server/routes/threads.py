"""Conversations. To go on with one, start a run with its `thread`."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Query

from searoom import Ask
from searoom import events as ev
from searoom.core.state import State
from searoom.core.values import as_text
from searoom.server.errors import Refusal
from searoom.server.shapes import Id, ThreadPage, ThreadView, Turn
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
    """List conversations, the last continued first. `limit` counts runs, so a page may hold fewer."""
    runtime = caller.runtime
    found = await runtime.runs(agent=agent, user=caller.whose(user), before=before, limit=limit)
    latest = [
        row(info)
        for info in found
        if (await runtime.runs(thread=info.thread, agent=agent, limit=1))[0].id == info.id
    ]
    return ThreadPage(threads=latest, next=found[-1].id if len(found) == limit else None)


@router.get("/{thread:path}")
async def get_thread(caller: Caller, thread: Id) -> ThreadView:
    """Get a conversation: its runs, and what was said."""
    found = await caller.runtime.runs(thread=thread, user=caller.whose(None), limit=None)
    if not found:
        raise Refusal(404, f'There is no thread "{thread}" that you can see.', "thread")
    states = [await caller.state(info.id) for info in reversed(found)]
    return ThreadView(
        id=thread,
        runs=[(await caller.viewer(state)).run() for state in states],
        turns=sorted((turn for state in states for turn in _turns(state)), key=lambda turn: turn.at),
    )


def _turns(state: State) -> Iterator[Turn]:
    """What was said to and by the run's user."""
    first = state.started
    for event in state.events:
        match event:
            case ev.Started(_, text):
                by = first.user.id
            case ev.Heard(text, by) | ev.Steered(text, by):
                pass
            case ev.Resolved(_, word) if word.action == "reply" and word.by:
                text, by = word.text, word.by.id
            case ev.Decided(Ask(text)):
                by = ""
            case ev.Stopped("done", output):
                text, by = as_text(output), ""
            case _:
                continue
        role: Any = "user" if by == first.user.id else "person" if by else "agent"
        yield Turn(role=role, run_id=state.id, by=by or first.agent, text=text, at=event.at)
