"""Estimates sizes in tokens without a tokenizer, erring on the high side."""

from __future__ import annotations

from functools import lru_cache
from string import ascii_letters

from searoom.core.messages import Message
from searoom.core.model import ToolSpec
from searoom.core.values import as_text

MEDIA = 1500
"""About what providers charge for one image or page."""
_PROSE = (ascii_letters + " ").encode()
_WIDE = bytes(range(128, 256))


def estimate(text: str) -> int:
    """Letters merge into long tokens. Digits and punctuation often take one each."""
    data = text.encode(errors="replace")
    other = data.translate(None, _PROSE)
    marks = len(other.translate(None, _WIDE))
    return int((len(data) - len(other)) / 3.6 + marks * 0.9 + (len(other) - marks) / 2) + 1


def size(message: Message) -> int:
    tokens: int | None = message.cache.get("tokens")
    if tokens is None:
        tokens = 4 + estimate(message.content) + MEDIA * len(message.media)
        for call in message.calls:
            tokens += 12 + estimate(call.tool + as_text(call.args))
        if message.opaque:
            # Mostly a signature or ciphertext, which is longer than what it stands for.
            tokens += len(as_text(message.opaque.data)) // 6
        message.cache["tokens"] = tokens
    return tokens


@lru_cache(maxsize=64)
def preamble(system: str, tools: tuple[ToolSpec, ...]) -> int:
    return estimate(system) + sum(
        10 + estimate(tool.name + tool.description + as_text(tool.parameters)) for tool in tools
    )


def clip(text: str, tokens: int) -> str:
    """The start of `text`, within `tokens`."""
    kept = text[: max(tokens, 0) * 4]
    while kept and (used := estimate(kept)) > tokens:
        kept = kept[: max(len(kept) * tokens // used - 2, 0)]
    return text if len(kept) == len(text) else kept[:-2] + "…"
