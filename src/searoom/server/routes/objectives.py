"""Objectives, which are for operators and their owners, and the events that they listen for."""

from typing import Annotated, Literal

from fastapi import APIRouter, Header

from searoom import NotFound
from searoom.objectives import Progress
from searoom.server.errors import Refusal
from searoom.server.shapes import Body, Id, Reason, Shape, Value
from searoom.server.visit import Caller

router = APIRouter(prefix="/api", tags=["objectives"])
SENDER = "events"
"""The role for a webhook's token, which should be able to do nothing else to objectives."""


class Event(Body):
    name: Id
    data: Value = None
    id: Id | int | None = None
    """An event with the name and id of an earlier one starts nothing. The default is a digest of `data`."""
    to: Id | None = None
    """Only for this objective."""


class Queued(Shape):
    runs: list[str]
    """The ids that the runs will have. Empty for a repeat."""


@router.post("/events", status_code=202)
async def send_event(caller: Caller, event: Event) -> Queued:
    """Store an event for the objectives that listen for it. For the roles `events` and `operator`."""
    caller.needs_role(SENDER)
    return Queued(runs=await caller.service.objectives.send(event.name, event.data, id=event.id, to=event.to))


@router.get("/objectives")
async def list_objectives(caller: Caller) -> list[Progress]:
    """List the objectives that you own. An operator gets all of them."""
    return [
        each
        for each in await caller.service.objectives.all()
        if caller.operator or each.owner == caller.user.id
    ]


@router.get("/objectives/{name}")
async def get_objective(caller: Caller, name: Id) -> Progress:
    """Get an objective: its measure, its budget, its latest runs and its state."""
    try:
        found = await caller.service.objectives.get(name)
    except NotFound:
        found = None  # Its message names the others.
    if found and (caller.operator or found.owner == caller.user.id):
        return found
    raise Refusal(404, f'There is no objective "{name}" that you can see.', "name")


@router.post("/objectives/{name}/fire", status_code=202)
async def fire_objective(
    caller: Caller, name: Id, idempotency_key: Annotated[Id | None, Header()] = None
) -> Queued:
    """Ask for one run now, within the budget."""
    await get_objective(caller, name)
    return Queued(runs=[await caller.service.objectives.fire(name, by=caller.user, id=idempotency_key)])


@router.post("/objectives/{name}/{action}")
async def change_objective(
    caller: Caller, name: Id, action: Literal["pause", "resume", "stop"], body: Reason | None = None
) -> Progress:
    """Pause, resume or stop an objective."""
    await get_objective(caller, name)
    change = getattr(caller.service.objectives, action)
    progress: Progress = await change(name, by=caller.user, reason=body.reason if body else "")
    return progress
