"""One thing that is remembered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal, get_args

from searoom.core.errors import UsageError, suggest
from searoom.core.values import frozen

Kind = Literal["constraint", "preference", "goal", "choice", "fact"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MAX_TEXT = 1000


@frozen
class MemoryEntry:
    text: str
    kind: Kind = "fact"
    topic: str = ""
    """What has one value at a time, such as `home`. A new fact supersedes an older one on its topic."""
    _: KW_ONLY
    replaces: Sequence[int] = ()
    """The ids of other facts that it contradicts."""
    untrusted: bool = False
    """It may stem from text that outsiders wrote. A run that recalls it has read untrusted text."""
    source: str = ""
    """The run that it came from."""
    id: int = 0
    """This and the rest are set by the store."""
    agent: str = ""
    created: float = 0.0
    superseded_by: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise UsageError(f'A fact cannot be of the kind "{self.kind}".{suggest(str(self.kind), KINDS)}')
        if not isinstance(self.text, str) or not self.text.strip("\0 \t\r\n") or len(self.text) > MAX_TEXT:
            raise UsageError(f"A fact needs text, of at most {MAX_TEXT} characters. Split a longer one.")
