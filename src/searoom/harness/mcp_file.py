"""Reads the `mcpServers` JSON file that MCP clients share."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from searoom import UsageError
from searoom.core.errors import suggest
from searoom.core.values import Args
from searoom.files import read_text
from searoom.files.text import unfenced

_KINDS: dict[str, type] = {
    "command": str,
    "args": list,
    "env": dict,
    "cwd": str,
    "url": str,
    "headers": dict,
    "only": list,
    "reads": list,
    "trusted": bool,
    "timeout": float,
    "disabled": bool,
}
_WORDS = {str: "text", list: "a list", dict: "an object", bool: "true or false", float: "a number of seconds"}
_ALIASES = {"serverUrl": "url", "httpUrl": "url"}
_IGNORED = ("type", "transport", "description", "autoApprove", "alwaysAllow")
"""Other clients' keys. What runs without approval is for the policy to say."""
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
"""Like a comment, it matches even when it is never closed, so that no text is scanned twice."""
_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}:]+(?::(?!-)[^{}]*)?)(?::-([^{}]*))?\}")
_BACKSLASHES = "In a Windows path, write each \\ as \\\\ or /."


def read(path: Path) -> dict[str, Args]:
    """Each enabled server's arguments for `MCP`."""

    def unique(pairs: list[tuple[str, Any]]) -> Args:
        found: Args = {}
        for key, value in pairs:
            if key in found:
                raise UsageError(f'{path} has "{key}" twice in one object. Rename or remove one.')
            found[key] = value
        return found

    # Editors allow comments and trailing commas in this file. Line numbers are kept.
    text = unfenced(read_text(path))
    text = re.sub(
        rf"{_STRING}|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)", lambda m: m[1] or "\n" * m[0].count("\n"), text
    )
    text = re.sub(rf"{_STRING}|,(?=\s*[}}\]])", lambda m: m[1] or "", text)
    try:
        document = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        hint = f" {_BACKSLASHES}" * ("escape" in error.msg)
        raise UsageError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).{hint}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} has a value that is too long, or nested too deeply.") from None
    servers = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if not isinstance(servers, dict):
        raise UsageError(f'{path} must look like {{"mcpServers": {{"NAME": {{"command": "..."}}}}}}.')
    return {
        name: _server(f'{path}, server "{name}"', entry)
        for name, entry in servers.items()
        if not (isinstance(entry, dict) and entry.get("disabled") is True)
    }


def _server(place: str, entry: Any) -> Args:
    if not isinstance(entry, dict):
        raise UsageError(f'{place} must be an object with a "command" or a "url".')
    if str(entry.get("type", entry.get("transport"))).lower() == "sse":
        raise UsageError(f"{place} uses the old SSE transport. Give its streamable HTTP url, often /mcp.")
    settings = {}
    for given, value in entry.items():
        key = _ALIASES.get(given) or str(given)
        if key in _IGNORED or value is None:
            continue
        if key not in _KINDS:
            raise UsageError(f'{place} has an unknown key "{key}".{suggest(key, _KINDS)}')
        if (float if type(value) is int else type(value)) is not _KINDS[key]:
            raise UsageError(f'{place}: "{key}" must be {_WORDS[_KINDS[key]]}.')
        where = f'{place}, "{key}"'
        if isinstance(value, dict):
            value = {name: _filled(where, each) for name, each in value.items()}
        elif isinstance(value, list):
            value = [_filled(where, each) for each in value]
        settings[key] = _filled(where, value) if isinstance(value, str) else value
    settings.pop("disabled", None)
    return settings


def _filled(place: str, value: Any) -> str:
    def fill(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1]) or found[2]) is None:
            raise UsageError(f"{place} needs the environment variable {found[1]}, which is not set.")
        return text

    if isinstance(value, dict | list) or value is None:
        raise UsageError(f"{place} may hold only text.")
    if re.match(r"[A-Za-z]:[\b\f\n\r\t]|[A-Za-z]:\\.*[\b\f\n\r\t]", str(value)):
        raise UsageError(f"{place} has a control character. {_BACKSLASHES}")
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else json.dumps(value)
