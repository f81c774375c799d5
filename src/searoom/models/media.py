"""Images and PDFs go to a provider as they are. Text files go as text, and the rest is only named."""

from __future__ import annotations

import base64
import codecs

from searoom.core.messages import Media


def data_url(media: Media) -> str:
    return f"data:{media.mime};base64,{media.data}"


def as_document(media: Media) -> str:
    """An error here would fail every later request of the thread, so the model is told instead."""
    label = f"{media.name} ({media.mime})".lstrip()
    if not media.mime.startswith("text/") and not media.mime.endswith(("json", "xml", "yaml")):
        return f"[The attachment {label} is of a kind that you cannot be shown.]"
    content = base64.b64decode(media.data)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return f"[The attachment {label}:]\n{content.decode('utf-16' if wide else 'utf-8-sig', 'replace')}"
