"""A conversation, in a form that belongs to no provider."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import islice
from typing import Any, Literal, overload

from searoom.core.checks import instance
from searoom.core.values import Args, Json, frozen, hot


@frozen
class Opaque:
    """What a provider wants back unchanged, such as signed reasoning. Other providers never get it."""

    provider: str
    data: Json


@frozen
class Media:
    """An image or a document: `Media.of(Path("a.png").read_bytes(), "image/png")`."""

    mime: str
    data: str = field(repr=False)
    """The content, in base64."""
    name: str = ""

    @classmethod
    def of(cls, content: bytes, mime: str, name: str = "") -> Media:
        """From its bytes."""
        instance("content", content, bytes | bytearray | memoryview, "bytes, as from Path(...).read_bytes()")
        return cls(mime, base64.b64encode(content).decode(), name)


@hot
@frozen
class Call:
    """A proposed tool call. One with an `error` is malformed: it never runs, and the planner is told why."""

    tool: str
    args: Args = field(default_factory=dict)
    id: str = ""
    """The runtime gives one to a call that has none."""
    error: str = ""
    opaque: Opaque | None = None


@hot
@frozen
class Message:
    """One turn. A `tool` message answers the call named by `call_id`."""

    role: Literal["user", "assistant", "tool"]
    content: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    error: bool = False
    """Whether the call that it answers failed."""
    media: tuple[Media, ...] = ()
    opaque: Opaque | None = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    """Internal. What is worked out from it once: its wire form for an adapter, its size in tokens."""


class History(Sequence[Message]):
    """A transcript as it stood at one moment. It shares the run's list, which only ever grows."""

    __slots__ = ("length", "shared")

    def __init__(self, shared: list[Message]) -> None:
        self.shared = shared
        self.length = len(shared)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Message]:
        return islice(self.shared, self.length)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        if isinstance(index, slice):
            return [self.shared[each] for each in range(self.length)[index]]
        return self.shared[range(self.length)[index]]

    def __repr__(self) -> str:
        return repr(list(self))
