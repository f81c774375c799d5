"""Who the caller is, signing a browser in and out, and the agents on offer."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from searoom import User
from searoom.core.people import OPERATOR
from searoom.server.door import cookie_name
from searoom.server.errors import Refusal
from searoom.server.shapes import AgentView, Body, Me, ToolView
from searoom.server.tokens import SESSION_SECONDS
from searoom.server.visit import Caller

router = APIRouter(prefix="/api", tags=["session"])


class SignIn(Body):
    token: Annotated[str, Field(max_length=200)]
    """An API token, or what follows `#token=` in a sign-in link."""


@router.post("/session", openapi_extra={"security": []})
async def sign_in(body: SignIn, request: Request, response: Response) -> Me:
    """Exchange a token for a cookie that scripts cannot read and other sites cannot use."""
    server = request.app.state.server
    if server.door.auth:
        raise Refusal(401, "This server has no tokens. Sign in to the application that it is part of.")
    if (session := await server.tokens.sign_in(body.token)) is None:
        fix = "`searoom tokens link` makes a new link."
        raise Refusal(401, f"That is wrong, has been used, or has expired. {fix}", "token")
    response.set_cookie(value=session[1], max_age=int(SESSION_SECONDS), **_cookie(request))
    return _me(session[0])


@router.delete("/session", status_code=204)
async def sign_out(caller: Caller, request: Request, response: Response) -> None:
    tokens = caller.server.tokens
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


@router.get("/me")
async def who_am_i(caller: Caller) -> Me:
    return _me(caller.user)


def _me(user: User) -> Me:
    return Me(id=user.id, roles=list(user.roles), operator=OPERATOR in user.roles)


@router.get("/agents")
async def list_agents(caller: Caller) -> list[AgentView]:
    return [
        AgentView(
            name=agent.name,
            version=agent.version,
            model=agent.model.name if agent.model else None,
            instructions=agent.instructions,
            tools=[ToolView.model_validate(tool.spec, from_attributes=True) for tool in agent.tools.values()],
        )
        if caller.operator
        else AgentView(name=agent.name, version=agent.version)
        for agent in caller.server.agents.values()
    ]
