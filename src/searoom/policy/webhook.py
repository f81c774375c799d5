"""Tells another service of each new request, signed as the Standard Webhooks specification lays down."""

from __future__ import annotations

import base64
import binascii
import dataclasses
import hmac
import json
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from searoom.core.durations import Duration, duration
from searoom.core.errors import Forbidden, SearoomError, UsageError
from searoom.core.people import Request
from searoom.core.values import Args, digest

PAUSES = (0.5, 2.0)
TOLERANCE = 300
"""How old a delivery may be, in seconds, so that one that was overheard cannot be played back later."""


class Webhook:
    """For `Runtime(notify=Webhook(url, secret))`. It posts the request as JSON, and tries three times.

    The secret is at least 16 characters of text, or `whsec_` and a key in base64.
    """

    def __init__(self, url: str, secret: str, *, timeout: Duration = 5) -> None:
        try:
            parts = urlsplit(url if isinstance(url, str) else "")
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or "@" in parts.netloc or not all(" " < each <= "~" for each in url):
            raise UsageError(
                "A webhook needs a URL such as https://example.com/hook, with no password in it."
            )
        # The path may be a secret too, so errors name only the host.
        self._url, self._host, self._key = url, parts.hostname, _key(secret)
        self._timeout = duration("timeout", timeout)

    def __call__(self, request: Request) -> None:
        data = {**dataclasses.asdict(request), "run_id": request.run_id}
        body = json.dumps({"type": f"request.{request.kind}", "data": data}).encode()
        for pause in (*PAUSES, None):
            problem, may_pass = self._post(f"msg_{digest(data, 32)}", body)
            if not problem:
                return
            if pause is None or not may_pass:
                raise SearoomError(f"The webhook at {self._host} {problem}.")
            time.sleep(pause)

    def _post(self, name: str, body: bytes) -> tuple[str, bool]:
        import http.client
        import urllib.error
        import urllib.request as web

        now = str(int(time.time()))
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": now,
            "webhook-signature": _signature(self._key, name, now, body),
        }
        # With no handler for redirects, the request's arguments go only where they were meant to.
        opener = web.OpenerDirector()
        for handler in (web.ProxyHandler(), web.HTTPHandler(), web.HTTPSHandler()):
            opener.add_handler(handler)
        try:
            with opener.open(web.Request(self._url, body, headers), timeout=self._timeout) as response:
                status = response.status
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, urllib.error.URLError) else type(error).__name__
            return f"could not be reached ({cause})", True
        return "" if 200 <= status < 300 else f"answered {status}", status in (408, 429) or status >= 500

    @staticmethod
    def verify(body: bytes | str, headers: Mapping[str, str], secret: str) -> Args:
        """The delivery's JSON, on the receiving side. Raises `Forbidden` if it is forged or stale."""
        raw = body.encode() if isinstance(body, str) else body
        lowered = {name.lower(): value for name, value in headers.items()}
        name, sent, given = (lowered.get(f"webhook-{each}", "") for each in ("id", "timestamp", "signature"))
        expected = _signature(_key(secret), name, sent, raw).encode()
        if not any(hmac.compare_digest(each.encode(errors="replace"), expected) for each in given.split()):
            raise Forbidden(
                "The webhook's signature does not match. Check the secret, and pass the raw body."
            )
        if not sent.isdecimal() or abs(time.time() - float(sent)) > TOLERANCE:
            raise Forbidden(f"The webhook was not sent in the last {TOLERANCE} s. Check both clocks.")
        payload: Args = json.loads(raw)
        return payload


def _signature(key: bytes, name: str, sent: str, body: bytes) -> str:
    signed = f"{name}.{sent}.".encode(errors="replace") + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


def _key(secret: str) -> bytes:
    key = secret.encode() if isinstance(secret, str) else b""
    if key.startswith(b"whsec_"):
        try:
            key = base64.b64decode(key[6:], validate=True)
        except binascii.Error:
            raise UsageError("A secret that starts with whsec_ must go on in base64.") from None
    if len(key) < 16:
        raise UsageError("A webhook's secret needs at least 16 bytes. Make one with `openssl rand -hex 32`.")
    return key
