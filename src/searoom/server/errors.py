"""Every refusal has one shape, which is also the one that OpenAI's clients read."""

from __future__ import annotations

import logging
from http import HTTPStatus

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from searoom import Forbidden, NotFound, SearoomError, UsageError
from searoom.core.secrets import describe
from searoom.core.values import clean, shorten
from searoom.server.shapes import Shape

log = logging.getLogger("searoom")


class Fault(Shape):
    message: str
    """The cause, and the way out."""
    type: str
    """The status in words, such as `not_found`."""
    param: str | None = None
    """The field at fault."""


class Problem(Shape):
    error: Fault


class Refusal(SearoomError):
    def __init__(self, status: int, message: str, param: str | None = None, *, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status, self.param, self.retry_after = status, param, retry_after


def refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            faults = [(_field(each["loc"], each["type"]), each["msg"]) for each in error.errors()[:5]]
            said = " ".join(
                f"{name}: {why.removeprefix('Value error, ').rstrip('.')}." for name, why in faults
            )
            return Refusal(422, said, faults[0][0])
        case HTTPException():
            return Refusal(error.status_code, error.detail)
        case UsageError():
            status = 404 if isinstance(error, NotFound) else 403 if isinstance(error, Forbidden) else 409
            return Refusal(status, describe(error))
    # What is left may name paths and hosts, which are for the operator's log.
    log.warning("A request could not be served: %s", describe(error))
    return Refusal(503, "The server cannot do this now. Its log says why. Try again.", retry_after=5)


def _field(location: tuple[int | str, ...], kind: str) -> str:
    return "body" if kind == "json_invalid" else ".".join(map(str, location[1:] or location))


def problem(error: Exception) -> Problem:
    found = refusal(error)
    kind = HTTPStatus(found.status).phrase.lower().replace(" ", "_")
    param = found.param and shorten(clean(found.param), 200)
    return Problem(error=Fault(message=shorten(clean(str(found)), 2000), type=kind, param=param))


async def respond(request: Request, error: Exception) -> JSONResponse:
    found = refusal(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if found.retry_after:
        headers["Retry-After"] = str(found.retry_after)
    if found.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if found.status == 409:
        headers["X-Should-Retry"] = "false"
    return JSONResponse(problem(found).model_dump(), found.status, headers)
