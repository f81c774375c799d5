"""Serves agents over HTTP: an API, a console, the OpenAI chat protocol and MCP. Needs the `serve` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from searoom.core.errors import require
from searoom.server.tokens import Token, Tokens

if TYPE_CHECKING:
    from searoom.server.app import Server

__all__ = ["Server", "Token", "Tokens"]


def __getattr__(name: str) -> Any:
    """Tokens can be managed without the extra."""
    if name == "Server":
        return require("searoom.server.app", "serve").Server
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
