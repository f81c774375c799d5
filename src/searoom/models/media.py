"""Images and PDFs go to a provider as they are. Text files go as text, and the rest is only named."""

from __future__ import annotations

import base64
from contextlib import suppress

from searoom.core.errors import UsageError
from searoom.core.messages import Media
from searoom.files.text import decode


def data_url(media: Media) -> str:
    return f"data:{media.mime};base64,{media.data}"


def as_document(media: Media) -> str:
    """An error here would fail every later request of the thread, so the model is told instead."""
    label = f"{media.name} ({media.mime})".lstrip()
    if media.mime.startswith("text/") or media.mime.endswith(("json", "xml", "yaml")):
        with suppress(UsageError):
            return f"[The attachment {label}:]\n{decode(base64.b64decode(media.data))}"
    return f"[The attachment {label} is of a kind that you cannot be shown.]"
