"""One thing that is remembered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal, get_args

from searoom.core.errors import UsageError, suggest
from searoom.core.values import frozen

MemoryKind = Literal["constraint", "preference", "goal", "choice", "fact"]
KINDS: tuple[MemoryKind, ...] = get_args(MemoryKind)
MAX_TEXT = 1000


@frozen
class MemoryEntry:
    """One thing that is remembered about a user."""

    text: str
    """The memory, in at most 1,000 characters."""
    kind: MemoryKind = "fact"
    """`constraint`, `preference`, `goal`, `choice` or `fact`."""
    _: KW_ONLY
    topic: str = ""
    """What has one value at a time, such as `home`. A new entry supersedes an older one on its topic."""
    replaces: Sequence[int] = ()
    """The ids of other entries that it contradicts."""
    untrusted: bool = False
    """Whether it may stem from what outsiders wrote. A run that recalls it has read untrusted text."""
    source: str = ""
    """The run that it came from."""
    id: int = 0
    """Its number, which the store sets."""
    agent: str = ""
    """The agent that it is kept for, which the store sets."""
    created: float = 0.0
    """The Unix time at which it was said. The default is when it is stored."""
    superseded_by: int | None = None
    """The id of the entry that took its place."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise UsageError(f'A memory cannot be of the kind "{self.kind}".{suggest(str(self.kind), KINDS)}')
        if not isinstance(self.text, str) or not self.text.strip("\0 \t\r\n") or len(self.text) > MAX_TEXT:
            raise UsageError(f"A memory needs text, of at most {MAX_TEXT} characters. Split a longer one.")
