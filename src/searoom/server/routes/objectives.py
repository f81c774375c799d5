"""Objectives, which are for operators and their owners; the events that they listen for; and the audit."""

from typing import Annotated, Literal

from fastapi import APIRouter, Header

from searoom.core.errors import Forbidden, NotFound
from searoom.objectives import Audit, Progress, audit
from searoom.server.errors import Refusal
from searoom.server.shapes import Body, Id, Shape, Text, Value
from searoom.server.visit import Caller, Operator

router = APIRouter(prefix="/api", tags=["objectives"])
SENDER = "events"
"""The role for a webhook's token, which should be able to do nothing else to objectives."""


class Happening(Body):
    name: Id
    data: Value = None
    id: Id | int | None = None
    """An event with the name and id of an earlier one starts nothing. The default is a digest of `data`."""
    to: Id | None = None
    """Only for this objective."""


class Queued(Shape):
    runs: list[str]
    """The ids that the runs will have. Empty for a repeat."""


class Why(Body):
    reason: Text = ""


@router.get("/audit/{agent:path}")
async def get_audit(caller: Operator, agent: Id) -> Audit:
    """Where an agent's agency lives, with its objective if it has one, on the evidence of its latest runs."""
    pursued = {objective.agent.name: objective for objective in caller.server.pursued.values()}
    return await audit(pursued.get(agent) or caller.agent(agent), caller.runtime)


@router.post("/events", status_code=202)
async def send_event(caller: Caller, event: Happening) -> Queued:
    if not caller.operator and SENDER not in caller.user.roles:
        raise Forbidden(f'This needs the role "{SENDER}" or "operator".')
    return Queued(runs=await caller.server.objectives.send(event.name, event.data, id=event.id, to=event.to))


@router.get("/objectives")
async def list_objectives(caller: Caller) -> list[Progress]:
    return [
        each
        for each in await caller.server.objectives.all()
        if caller.operator or each.owner == caller.user.id
    ]


@router.get("/objectives/{name}")
async def get_objective(caller: Caller, name: Id) -> Progress:
    try:
        found = await caller.server.objectives.get(name)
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
    return Queued(runs=[await caller.server.objectives.fire(name, by=caller.user, id=idempotency_key)])


@router.post("/objectives/{name}/{action}")
async def change_objective(
    caller: Caller, name: Id, action: Literal["pause", "resume", "stop"], body: Why | None = None
) -> Progress:
    await get_objective(caller, name)
    change = getattr(caller.server.objectives, action)
    progress: Progress = await change(name, by=caller.user, reason=body.reason if body else "")
    return progress
