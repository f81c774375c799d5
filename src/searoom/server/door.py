"""What every request passes before its body is read: its host, its origin, its credential and its rate.

A path needs a credential unless it is listed here, so a new route cannot be left open by mistake.
"""

from __future__ import annotations

import ipaddress
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from searoom import SearoomError, User
from searoom.core import offload
from searoom.core.people import LOCAL, OPERATOR
from searoom.server.errors import Refusal, respond
from searoom.server.tokens import Tokens

Auth = Callable[[Request], Any]
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self';"
    " img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_OPEN = {("POST", "/api/session"), ("GET", "/health"), ("HEAD", "/health")}
FEEDS = 32
"""How many feeds one user may have open. Each polls the store, so it costs more than another stream."""


class Door:
    def __init__(
        self, tokens: Tokens, auth: Auth | None, hosts: Sequence[str], rate: int, max_body: int
    ) -> None:
        self.tokens, self.auth, self.rate, self.max_body = tokens, auth, rate, max_body
        self.hosts = [
            "localhost",
            *(_hostname(each) for each in ([hosts] if isinstance(hosts, str) else hosts)),
        ]
        self.is_open = False
        self._full_at: dict[str, float] = {}
        """When each caller's allowance will be whole again."""
        self._held = Counter[tuple[str, bool]]()

    def guard(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http":
                return await app(scope, receive, send)

            async def send_marked(message: Message) -> None:
                if message["type"] == "http.response.start":
                    headers = MutableHeaders(scope=message)
                    headers.update(HEADERS)
                    headers.setdefault("Cache-Control", "no-store")
                await send(message)

            request = Request(scope)
            with ExitStack() as stack:
                try:
                    await self._admit(request)
                    if self.rate and (user := scope.get("searoom.user")):
                        stack.enter_context(self._counted(user, feed=_path(request) == "/api/feed"))
                except (SearoomError, HTTPException) as error:
                    return await (await respond(request, error))(scope, receive, send_marked)
                return await app(scope, receive, send_marked)

        return guarded

    @contextmanager
    def _counted(self, user: User, *, feed: bool) -> Iterator[None]:
        """A rate alone would let streams, and requests that wait for a run, pile up without end."""
        key, most = (user.id, feed), FEEDS if feed else self.rate
        if self._held[key] >= most:
            what = "feeds" if feed else "requests and streams"
            raise Refusal(429, f"You have {most} {what} open. Close some.", retry_after=5)
        self._held[key] += 1
        try:
            yield
        finally:
            self._held[key] -= 1
            if not self._held[key]:
                del self._held[key]

    async def _admit(self, request: Request) -> None:
        path = _path(request)
        if path != "/health":
            self._check_host(request)
        if request.method in ("GET", "HEAD") and (path == "/" or path.startswith("/console/")):
            return  # The console's files hold no data.
        self._check_origin(request)
        if not self.is_open:
            raise SearoomError("The server is not open. Give your app FastAPI(lifespan=server.lifespan).")
        length = request.headers.get("content-length", "")
        if length.isdecimal() and (len(length) > 18 or int(length) > self.max_body):
            raise Refusal(413, f"The body is over {self.max_body:,} bytes. Send less.", "body")
        if user := await self.identify(request):
            self._spend(f"user {user.id}")
            request.scope["searoom.user"] = user
            return
        if path != "/health":
            self._spend(f"address {request.client.host if request.client else ''}")
        if (request.method, path) not in _OPEN:
            how = "" if self.auth else ' Send "Authorization: Bearer TOKEN", from `searoom tokens create`.'
            raise Refusal(401, f"The credential is missing, wrong or no longer valid.{how}")

    async def identify(self, request: Request) -> User | None:
        if self.auth:
            user = await offload.call(self.auth, request)
            if not isinstance(user, User | None):
                raise SearoomError(f"auth= returned a {type(user).__name__}. Return a User, or None.")
            if user and user.id == LOCAL.id and OPERATOR not in user.roles:
                # Someone who signed up under that name would own every run that names no user.
                raise Refusal(403, f'The user id "{LOCAL.id}" is reserved. Choose another.')
            return user
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            token = await self.tokens.find(secret)
        elif secret := request.cookies.get(cookie_name(request), ""):
            token = await self.tokens.find(secret, "session")
        else:
            token = None
        return token.user if token else None

    def _check_host(self, request: Request) -> None:
        """A name that someone else controls can be pointed at this machine. A bare address cannot."""
        name = _hostname(request.headers.get("host", ""))
        try:
            ipaddress.ip_address(name)
        except ValueError:
            if not any(fnmatchcase(name, each) for each in self.hosts):
                fix = "Allow it with --allow-host, or Server(hosts=[...])."
                raise Refusal(421, f'This server does not answer to "{name}". {fix}', "Host") from None

    def _check_origin(self, request: Request) -> None:
        site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
        own = origin is None or origin.partition("://")[2].lower() == request.headers.get("host", "").lower()
        if not (site in ("same-origin", "none") if site else own):
            raise Refusal(403, "Requests from other sites are refused. Call from your own server.", "Origin")

    def _spend(self, caller: str) -> None:
        if not self.rate:
            return
        now = time.monotonic()
        full_at = max(self._full_at.get(caller, now), now) + 60 / self.rate
        if (wait := full_at - now - 60) > 1e-6:
            message = f"More than {self.rate} requests a minute. Slow down."
            raise Refusal(429, message, retry_after=math.ceil(wait))
        if caller not in self._full_at and len(self._full_at) % 1024 == 1023:
            self._full_at = {each: at for each, at in self._full_at.items() if at > now}
        self._full_at[caller] = full_at


def _path(request: Request) -> str:
    return str(request.scope["path"]).removeprefix(request.scope.get("root_path", ""))


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two servers on one machine must not sign each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"searoom_{port}" if port.isascii() and port.isdecimal() else "searoom"


def _hostname(host: str) -> str:
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return "(malformed)"
