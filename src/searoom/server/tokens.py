"""Credentials. A secret is 256 random bits, so a plain hash of it is all that needs keeping."""

from __future__ import annotations

import hashlib
import json
import secrets
import time
from typing import Literal

from searoom import NotFound, Runtime, UsageError, User
from searoom.core.durations import Duration, duration
from searoom.core.store import Database, Row
from searoom.core.values import canonical, frozen, jsonable

Kind = Literal["token", "link", "session"]
LINK_SECONDS = 3600.0
SESSION_SECONDS = 7 * 86400.0
_COLUMNS = "id, kind, user_id, roles, attributes, name, created, expires"
_ALIVE = "(expires IS NULL OR expires > ?)"


@frozen
class Token:
    """A credential, without its secret."""

    id: str
    """What `Tokens.revoke` takes."""
    kind: Kind
    """A bearer token, a sign-in link that has not been used, or a browser's session."""
    user: User
    """Whom it stands for."""
    name: str
    """What it is for."""
    created: float
    """When it was made, in Unix seconds."""
    expires: float | None
    """When it ends by itself, if it does."""


class Tokens:
    """The credentials that servers on a store accept. A secret is returned once, when it is made.

    Args:
        runtime: One that is open on that store.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @property
    def _db(self) -> Database:
        return self._runtime.journal.db

    async def create(self, user: User, *, name: str = "", lasts: Duration | None = None) -> str:
        """Make a bearer token, and return its secret.

        Args:
            user: Whom it stands for, with their roles and attributes as they are now.
            name: What it is for.
            lasts: Such as "90d". The default is until it is revoked.
        """
        if not name.isprintable():
            raise UsageError(f"A token's name must be printable text, not {name!r:.100}.")
        seconds = None if lasts is None else duration("lasts", lasts)
        return await self._issue("token", user, seconds, name=name)

    async def link(self, user: User, url: str) -> str:
        """Make an address that signs one browser in to the console, once, within an hour.

        Args:
            user: Whom it signs in.
            url: Where the server is.
        """
        # Browsers do not send a fragment, so it reaches no log and no proxy.
        return f"{url.rstrip('/')}/#token={await self._issue('link', user, LINK_SECONDS)}"

    async def all(self) -> list[Token]:
        """List the credentials that are valid, the oldest first."""
        statement = f"SELECT {_COLUMNS} FROM tokens WHERE {_ALIVE} ORDER BY created"
        return [_token(row) for row in await self._db.execute(statement, time.time())]

    async def revoke(self, token_id: str) -> None:
        """End a credential, and the browser sessions that were opened with it.

        Args:
            token_id: As `all` has it.
        """
        statement = "DELETE FROM tokens WHERE id = ? OR (parent = ? AND parent <> '') RETURNING 1"
        if not token_id.isprintable() or not await self._db.execute(statement, token_id, token_id):
            raise NotFound(f"There is no token with the id {token_id!r:.20}. `searoom tokens list` has them.")
        await self._db.sync()

    async def find(self, secret: str, kind: Kind = "token") -> Token | None:
        """Internal. The valid credential of this kind that has this secret."""
        statement = f"SELECT {_COLUMNS} FROM tokens WHERE digest = ? AND kind = ? AND {_ALIVE}"
        rows = await self._db.execute(statement, _digest(secret), kind, time.time())
        return _token(rows[0]) if rows else None

    async def sign_in(self, secret: str) -> tuple[User, str] | None:
        """Internal. Exchange a token, or use up a link, for a browser's session."""
        statement = f"DELETE FROM tokens WHERE digest = ? AND kind = 'link' AND {_ALIVE} RETURNING {_COLUMNS}"
        if rows := await self._db.execute(statement, _digest(secret), time.time()):
            user = _token(rows[0]).user
            return user, await self._issue("session", user, SESSION_SECONDS)
        if token := await self.find(secret):
            seconds = min(SESSION_SECONDS, (token.expires or float("inf")) - time.time())
            return token.user, await self._issue("session", token.user, seconds, parent=token.id)
        return None

    async def _issue(
        self, kind: Kind, user: User, seconds: float | None, *, name: str = "", parent: str = ""
    ) -> str:
        if not isinstance(user, User):
            raise UsageError(f'{user!r:.100} is not a User. Write User("ann", roles=[...]).')
        token_id, now = secrets.token_hex(6), time.time()
        secret = f"sk-searoom-{token_id}-{secrets.token_hex(32)}"  # A shape that error texts are scrubbed of.
        await self._db.execute("DELETE FROM tokens WHERE expires <= ?", now)
        await self._db.execute(
            "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(token_id, _digest(secret), kind, parent, user.id, canonical(user.roles)),
            *(canonical(jsonable(user.attributes)), name, now, None if seconds is None else now + seconds),
        )
        return secret


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _token(row: Row) -> Token:
    token_id, kind, user, roles, attributes, name, created, expires = row
    return Token(
        token_id, kind, User(user, json.loads(roles), json.loads(attributes)), name, created, expires
    )
