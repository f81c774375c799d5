"""The conversation as a model sees it.

Invariant: every call is followed at once by its result. What people say while calls are open is held back
until they close, and compaction never starts the kept messages on a result.
"""

from __future__ import annotations

from collections.abc import Iterable

from searoom.core.events import Compacted, Withheld
from searoom.core.messages import Message

Entry = Message | Compacted | Withheld


class Transcript:
    __slots__ = ("call_ids", "messages", "own")

    def __init__(self) -> None:
        self.messages: list[Message] = []
        """Only appended to, or replaced whole, so that a `History` over it stays true."""
        self.own: list[Entry] = []
        """This run's part, which later runs in the thread inherit."""
        self.call_ids: set[str] = set()

    def add(self, entry: Entry) -> None:
        self.own.append(entry)
        self._show(entry)

    def inherit(self, earlier: Iterable[Entry]) -> None:
        self.messages = []
        for entry in (*earlier, *self.own):
            self._show(entry)

    def _show(self, entry: Entry) -> None:
        if isinstance(entry, Message):
            self.messages.append(entry)
            for call in entry.calls:
                self.call_ids.add(call.id)
            return
        if isinstance(entry, Withheld):
            self.messages = [_without(message, entry) for message in self.messages]
            return
        start = max(len(self.messages) - entry.keep, 0)
        while 0 < start < len(self.messages) and self.messages[start].role == "tool":
            start -= 1
        self.messages = [Message("user", entry.summary), *self.messages[start:]]


def quoted(text: str, by: str) -> str:
    return f"[{by}, who is not the user, says:] {text}"


def _without(message: Message, withheld: Withheld) -> Message:
    said = message.content == withheld.text or message.content.endswith(f"says:] {withheld.text}")
    return Message("user", withheld.shown) if said and message.role == "user" else message
