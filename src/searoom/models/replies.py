"""Reads JSON from a reply. A server that cannot enforce a schema lets a code fence or a remark through."""

from __future__ import annotations

import json
import re

from searoom.core.values import Args, Json

_FENCE = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


def unfenced(text: str) -> str:
    return fenced[1] if (fenced := _FENCE.fullmatch(text)) else text


def json_field(text: str, name: str) -> Json:
    """A field of a reply that is one object and nothing else, or `None`."""
    try:
        return json.loads(unfenced(text))[name]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def json_object(text: str) -> Args | None:
    """The first object in a reply, whatever is around it."""
    try:
        value, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return None
    return dict(value)
