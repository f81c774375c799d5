"""What runs wait for. Whoever decides is whoever the credential says. The run then goes on by itself."""

from fastapi import APIRouter

from searoom import Resolution
from searoom.server.shapes import Body, Id, Object, Reason, RequestView, Value, Words
from searoom.server.visit import Caller, Visit

router = APIRouter(prefix="/api/requests", tags=["requests"])


class Approve(Body):
    args: Object | None = None
    """Changes to some of the call's arguments. The call is then validated and checked again."""


class Answer(Body):
    text: Words
    hand_back: bool = True
    """If not, only reply in an escalated conversation, and keep it."""


class Settle(Body):
    happened: bool
    result: Value = None


@router.get("")
async def list_requests(caller: Caller) -> list[RequestView]:
    """List the open requests that you may decide, the oldest first. An operator gets all of them."""
    return await caller.requests()


@router.post("/{request_id:path}/approve")
async def approve(caller: Caller, request_id: Id, body: Approve | None = None) -> RequestView:
    """Approve one call, with exactly the arguments shown or edited."""
    word = Resolution("approve", caller.user, args=body.args if body else None)
    return await _decide(caller, request_id, word)


@router.post("/{request_id:path}/reject")
async def reject(caller: Caller, request_id: Id, body: Reason | None = None) -> RequestView:
    """Turn a request down. The agent reads the reason."""
    return await _decide(caller, request_id, Resolution("reject", caller.user, body.reason if body else ""))


@router.post("/{request_id:path}/answer")
async def answer(caller: Caller, request_id: Id, body: Answer) -> RequestView:
    """Answer a question or an escalation."""
    word = Resolution("answer" if body.hand_back else "reply", caller.user, body.text)
    return await _decide(caller, request_id, word)


@router.post("/{request_id:path}/settle")
async def settle(caller: Caller, request_id: Id, body: Settle) -> RequestView:
    """Say whether a call in doubt happened. One that did not is tried again."""
    word = Resolution("settle", caller.user, happened=body.happened, result=body.result)
    return await _decide(caller, request_id, word)


async def _decide(caller: Visit, request_id: str, word: Resolution) -> RequestView:
    await caller.decide(request_id, word)
    state = await caller.state(request_id.rpartition(":")[0])
    return (await caller.viewer(state)).request(state.docket.matters[request_id])
