"""How people reach a run from outside: check what they say against its state, post it, and deliver it."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from searoom.core.agent import AgentSpec
from searoom.core.errors import Forbidden, NotFound, ToolError, UsageError
from searoom.core.events import Cancelled, Event, Resolved, stamp
from searoom.core.people import Matter, Request, Resolution
from searoom.core.placeholders import PLACEHOLDER, conceal, map_text, reveal
from searoom.core.state import State
from searoom.core.store import Journal
from searoom.core.values import Json, as_text, jsonable
from searoom.engine.host import Host
from searoom.engine.writer import overdue
from searoom.journal import loading
from searoom.journal.vault import UserVault
from searoom.tools.define import reachable

MAX_TEXT = 1_000_000
_ACTIONS = {
    "approval": ("approve", "reject"),
    "question": ("answer", "reject"),
    "escalation": ("answer", "reply", "reject"),
    "in_doubt": ("settle",),
}


async def post(host: Host, run_id: str, compose: Callable[[State], Awaitable[Event | None]]) -> None:
    """Posts take turns: if another gets in first, the event is composed again from the state after it."""
    try:
        while True:
            info, state = await loading.current(host.journal, run_id)
            expiry = overdue(state)
            event = expiry or await compose(state)
            if event is None:
                return
            stamp(event, run_id, 0, time.time())
            if await host.journal.post(info, event) and not expiry:
                await host.journal.sync()
                if isinstance(event, Cancelled) and (run := host.active.get(run_id)):
                    run.interrupt()
                return
    finally:
        await deliver(host, run_id)


async def nothing(state: State) -> None:
    """For a post whose only purpose is to time out what is overdue."""


async def deliver(host: Host, run_id: str) -> None:
    """Read a run's mail if nobody holds it. A holder reads it before letting go."""
    info = await host.journal.info(run_id)
    if info and info.posted > info.taken and (claim := await host.claim(info)):
        async with host.writing(claim) as writer:
            released = False
            while not released:
                await writer.flush(always=True)
                await writer.read_mail()
                ending = writer.state.cancelled and writer.state.status not in ("done", "cancelled")
                released = await writer.release(await writer.end_cancelled() if ending else None)


async def resolve(host: Host, request_id: str, word: Resolution) -> str:
    """Record a person's word on a request, and return the id of its run."""
    run_id = str(request_id).rpartition(":")[0]
    missing = NotFound(f'There is no request "{request_id}". `searoom pending` lists them.')
    if not run_id.isprintable() or await host.journal.info(run_id) is None:
        raise missing

    async def compose(state: State) -> Event:
        if (matter := state.docket.matters.get(request_id)) is None:
            raise missing
        _check(matter, word)
        said = replace(word, text=await admitted_to(host, state, word.text))
        if word.result is not None:
            said = replace(said, result=await _admitted_json(host, state, jsonable(word.result)))
        if word.args is not None:
            said = replace(said, args=await _edited(host, state, matter.request, word))
        return Resolved(request_id, said)

    await post(host, run_id, compose)
    return run_id


def _check(matter: Matter, word: Resolution) -> None:
    request, person = matter.request, word.by
    if matter.outcome:
        who = f" by {matter.outcome.by.id}" if matter.outcome.by else ""
        how = matter.outcome.text if not who and matter.outcome.text else f"({matter.outcome.action}{who})"
        raise UsageError(f'The request "{request.id}" is already closed. {how}')
    allowed = _ACTIONS[request.kind] + (("approve",) if request.kind == "escalation" and request.tool else ())
    if word.action not in allowed:
        ways = " or ".join(f"`{each}`" for each in allowed if each != "reply")
        raise UsageError(f'The request "{request.id}" is of the kind {request.kind}. Decide it with {ways}.')
    # Whoever says that their own call happened gains nothing by it. Only "it did not" runs it again.
    concedes = word.action == "settle" and word.happened and not request.needs
    if person is None or not (matter.may_decide(person) or (concedes and person.id == request.user)):
        name = person.id if person else "Nobody"
        raise Forbidden(f'{name} may not decide the request "{request.id}". It needs {matter.who()}.')
    if word.action == "approve" and word.args is None and person.id in request.approved_by:
        raise Forbidden(f'{person.id} has already approved "{request.id}". It still needs {matter.who()}.')
    if word.action == "settle" and not isinstance(word.happened, bool):
        raise UsageError(f"happened must be True or False, not {word.happened!r:.50}.")
    if word.action == "settle" and not word.happened and word.result is not None:
        raise UsageError("A call that did not happen has no result. Say that it happened, or give none.")
    if word.action in ("answer", "reply") and not word.text.strip():
        raise UsageError("The answer is empty. Say something, or reject the request.")


async def _edited(host: Host, state: State, request: Request, word: Resolution) -> Json:
    if not isinstance(word.args, dict):
        raise UsageError("Give the edit as a dict of the arguments to change.")
    # An approver is shown real values, so any other placeholder would read the user's vault.
    own = PLACEHOLDER.findall(as_text([request.text, request.args, request.preview]))
    for guess in set(PLACEHOLDER.findall(as_text(jsonable(word.args)))).difference(own):
        raise UsageError(f"{guess} is no placeholder of this request. Write the value.")
    secrets = await UserVault(host.journal, request.user).secrets()
    args = request.args | await _admitted_json(host, state, conceal(jsonable(word.args), secrets))
    agent = host.agents.find(state.started.agent, state.id)
    if (
        agent
        and not PLACEHOLDER.search(as_text(args))
        and (tool := reachable(agent.tools.values())[0].get(request.tool))
    ):
        try:
            return tool.bind(args)[0]
        except ToolError as error:
            raise UsageError(f"The edit was not recorded, and the request is still open. {error}") from None
    return args


async def admitted_to(host: Host, state: State, text: str) -> str:
    first = state.started
    look_up = host.agents.get if first.screened and text else host.agents.find
    return await admitted(host, look_up(first.agent, state.id), first.user.id, text)


async def admitted(host: Host, agent: AgentSpec | None, user: str, text: str) -> str:
    """A person's words as they may be journaled."""
    if not isinstance(text, str):
        raise UsageError(f"A message must be text, not {type(text).__name__}.")
    if len(text) > MAX_TEXT:
        raise UsageError(
            f"The message has {len(text):,} characters, and {MAX_TEXT:,} is the most. Shorten it."
        )
    text = jsonable(text)
    for middleware in agent.middleware if text and agent else ():
        text = await middleware.admit(text, UserVault(host.journal, user))
    return text


async def _admitted_json(host: Host, state: State, value: Json) -> Json:
    texts: dict[str, str] = {}
    map_text(value, lambda text: texts.setdefault(text, text))
    for text in texts:
        texts[text] = await admitted_to(host, state, text)
    return map_text(value, texts.__getitem__)


async def open_requests(journal: Journal, state: State) -> list[Request]:
    """As those who decide them see them: with real values in place of placeholders."""
    requests = [matter.request for matter in state.docket.open.values()]
    if not any(PLACEHOLDER.search(as_text([each.text, each.args, each.preview])) for each in requests):
        return requests
    secrets = await UserVault(journal, state.started.user.id).secrets()
    return [
        replace(each, **reveal({"text": each.text, "args": each.args, "preview": each.preview}, secrets))
        for each in requests
    ]
