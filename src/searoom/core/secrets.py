"""Keeps credentials out of error text, which is journaled, logged and shown to models."""

from __future__ import annotations

import os
import re

from searoom.core.errors import SearoomError
from searoom.core.values import clean, shorten

SECRET_NAME = re.compile(r"(?i)(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)")
SECRET_SHAPE = re.compile(
    r"\b(?:sk|rk)[-_][\w*-]{16,}|\bgh[pousr]_\w{20,}|\bAIza[\w-]{30,}|\bAKIA[A-Z0-9]{16}|\bxox[a-z]-[\w-]{10,}"
    r"|(?<=[Bb]earer )[\w.~+/=-]{12,}"
)
_SECRET_IN_URL = re.compile(
    r"(?i)(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)|([?&](?:api[_-]?key|key|\w{0,20}token|secret|password)=)[^\s&'\"]+"
)


def scrub(text: str, *known: str | None) -> str:
    """Hide `known` secrets, the values of secret-looking variables, and text shaped like a credential."""
    from_environment = (value for name, value in os.environ.items() if SECRET_NAME.search(name))
    for secret in (*known, *from_environment):
        if secret and len(secret) >= 8:
            text = text.replace(secret, "[secret]")
    text = SECRET_SHAPE.sub("[secret]", text)
    return _SECRET_IN_URL.sub(lambda found: (found[1] or found[2]) + "[secret]", text)


def describe(error: BaseException) -> str:
    """An exception as a short text that is safe to record."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    text = str(error)[:20_000]
    if not isinstance(error, SearoomError):
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    return shorten(clean(scrub(text)), 4000)
