"""What agents have learned. A playbook is for operators and for its owner."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from searoom.learning import Playbook, Point, Standing, Version
from searoom.server.errors import Refusal
from searoom.server.shapes import Body, Id, Shape, Text
from searoom.server.visit import Caller, Visit

router = APIRouter(prefix="/api/playbooks", tags=["playbooks"])
Number = Annotated[int, Field(ge=0, le=2**31)]


class PlaybookView(Shape):
    agent: str
    standing: Standing
    versions: list[Version]
    curve: list[Point]


class PlaybookChange(Body):
    version: Number | None = None
    """The candidate that is meant, or the version to roll back to or to pin."""
    reason: Annotated[Text, Field(max_length=1000)] = ""


async def _visible(caller: Visit) -> dict[str, Playbook]:
    books = [Playbook(caller.runtime, name) for name in await Playbook.names(caller.runtime)]
    return {b.agent: b for b in books if caller.operator or (await b.standing()).owner == caller.user.id}


async def find_playbook(caller: Visit, agent: str) -> Playbook:
    if (book := (await _visible(caller)).get(agent)) is None:
        raise Refusal(404, f'There is no playbook for "{agent}" that you can see.', "agent")
    return book


async def _view(book: Playbook) -> PlaybookView:
    return PlaybookView(
        agent=book.agent,
        standing=await book.standing(),
        versions=await book.versions(),
        curve=await book.curve(),
    )


@router.get("")
async def list_playbooks(caller: Caller) -> list[PlaybookView]:
    """List the playbooks that you own. An operator gets all of them."""
    return [await _view(book) for book in (await _visible(caller)).values()]


@router.get("/{agent:path}")
async def get_playbook(caller: Caller, agent: Id) -> PlaybookView:
    """Get an agent's playbook, with its versions and its learning curve."""
    return await _view(await find_playbook(caller, agent))


@router.post("/{agent:path}/{action}")
async def change_playbook(
    caller: Caller,
    agent: Id,
    action: Literal["approve", "reject", "rollback", "pin", "unpin"],
    body: PlaybookChange | None = None,
) -> PlaybookView:
    """Approve or reject the candidate, roll back, pin or unpin."""
    book, change, by = await find_playbook(caller, agent), body or PlaybookChange(), caller.user
    match action:
        case "approve" | "pin":
            await getattr(book, action)(change.version, by=by)
        case "reject" | "rollback":
            await getattr(book, action)(change.version, by=by, reason=change.reason)
        case "unpin":
            await book.unpin(by=by)
    return await _view(book)
