"""Routes that only the console needs. They are not in the OpenAPI document, and may change with it."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from searoom.core.store import top_run_id
from searoom.core.values import jsonable
from searoom.journal import loading
from searoom.models import Message, ModelReply
from searoom.server import sse
from searoom.server.door import cookie_name
from searoom.server.errors import Refusal
from searoom.server.routes.playbooks import Number, find_playbook
from searoom.server.routes.runs import Filters, list_runs
from searoom.server.shapes import Body, Id, Me, Shape
from searoom.server.timeline import Timeline, timeline
from searoom.server.tokens import SESSION_SECONDS
from searoom.server.views import me
from searoom.server.visit import Caller, Operator

router = APIRouter(prefix="/api")


class SignIn(Body):
    token: Annotated[str, Field(max_length=200)]
    """An API token, or what follows `#token=` in a sign-in link."""


@router.post("/session")
async def sign_in(body: SignIn, request: Request, response: Response) -> Me:
    """Exchange a token for a cookie that scripts cannot read and other sites cannot use."""
    door = request.app.state.service.door
    if door.auth:
        raise Refusal(401, "This server has no tokens. Sign in to the application that it is part of.")
    if (session := await door.tokens.sign_in(body.token)) is None:
        fix = "`searoom tokens link` makes a new link."
        raise Refusal(401, f"That is wrong, has been used, or has expired. {fix}", "token")
    response.set_cookie(value=session[1], max_age=int(SESSION_SECONDS), **_cookie(request))
    return me(session[0])


@router.delete("/session", status_code=204)
async def sign_out(caller: Caller, request: Request, response: Response) -> None:
    tokens = caller.service.door.tokens
    if session := await tokens.find(request.cookies.get(cookie_name(request), ""), "session"):
        await tokens.revoke(session.id)
    response.delete_cookie(**_cookie(request))


def _cookie(request: Request) -> dict[str, Any]:
    return {
        "key": cookie_name(request),
        "path": request.scope.get("root_path") or "/",
        "secure": request.scope["scheme"] == "https"
        or request.headers.get("origin", "").startswith("https:"),
        "httponly": True,
        "samesite": "strict",
    }


@router.get("/feed", response_class=Response, responses=sse.DOCUMENTED)
async def watch_runs(caller: Caller, request: Request, filters: Annotated[Filters, Query()]) -> Response:
    """Sends `runs` (a page, as `/runs` has it) and `requests` (as `/requests`), now and on each change."""
    caller.whose(filters.user)

    async def frames() -> sse.Frames:
        sent: dict[str, object] = {}
        marks = None
        while not caller.driver.draining and await caller.service.door.identify(request) == caller.user:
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


class Saw(Shape):
    role: str
    system: str
    tools: list[dict[str, Any]]
    output_schema: dict[str, Any] | None
    settings: dict[str, Any]
    messages: list[dict[str, Any]]
    """Each has `role`, `content`, `calls`, `call_id`, `error` and `media`."""
    reply: dict[str, Any]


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


class Contents(Shape):
    lines: list[str]
    diff: list[str]
    """Against its parent, each with `+` or `-`."""


@router.get("/playbooks/{agent:path}/contents")
async def get_contents(caller: Caller, agent: Id, version: Annotated[Number, Query()]) -> Contents:
    book = await find_playbook(caller, agent)
    return Contents(lines=await book.show(version), diff=await book.diff(version))
