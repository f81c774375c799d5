"""What a document is once it has been read."""

from __future__ import annotations

import re
from dataclasses import dataclass

MAX_CHARACTERS = 5_000_000
TOO_LONG = f"the document is too large: it has over {MAX_CHARACTERS:,} characters. Split it."
CELLS = " | "
_LIGATURES = str.maketrans(dict(zip("ﬀﬁﬂﬃﬄﬅﬆ", ("ff", "fi", "fl", "ffi", "ffl", "st", "st"), strict=True)))
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\ufeff\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a heading, an item of a list or a row of a table."""

    text: str
    page: int | None = None
    """The page on which it starts, from 1. Only a PDF has pages."""
    heading: int = 0
    """The level of a heading, from 1. Body text has 0."""


@dataclass(frozen=True, slots=True)
class Document:
    """The text of a file, in the order in which it is read. Made by `read_document`."""

    blocks: tuple[Block, ...]

    @property
    def text(self) -> str:
        """The blocks, with an empty line between them."""
        return "\n\n".join(block.text for block in self.blocks)


def legible(text: str) -> str:
    """As it would be typed: no ligatures, soft hyphens, control characters, or odd and trailing spaces."""
    lines = _UNSEEN.sub("", text).translate(_LIGATURES).replace("\xa0", " ").split("\n")
    return "\n".join(line.rstrip() for line in lines)
