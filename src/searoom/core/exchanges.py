"""The fold of a run's model calls. Requests are stored by reference, and put together again here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from searoom.core.events import Excerpt, Prompted, Replied
from searoom.core.messages import History, Message


class Exchanges:
    __slots__ = ("_saw", "_transcripts", "latest", "prompts", "recent", "replies", "turns")

    def __init__(self) -> None:
        self.prompts: dict[str, Prompted] = {}
        self.replies: dict[str, Replied] = {}
        self.recent: list[Replied] = []
        """Those of the phase that is under way, which a rerun of it may use again."""
        self.latest: dict[str, str] = {}
        """The key of each role's last reply."""
        self.turns: dict[str, int] = {}
        """Replies so far from the agent's model (under ""), and from each role's own."""
        self._transcripts: dict[str, list[Message]] = {}
        self._saw: dict[str, list[Message]] = {}

    def prompted(self, event: Prompted) -> None:
        earlier = self.prompts.get(event.tools_of)
        self.prompts[event.id] = replace(event, tools=earlier.tools) if earlier else event

    def replied(self, event: Replied, transcript: list[Message]) -> None:
        key, slot = event.reply.key, event.role if event.own_model else ""
        self.replies[key], self._transcripts[key], self.latest[event.role] = event, transcript, key
        self.recent.append(event)
        self.turns[slot] = self.turns.get(slot, 0) + 1

    def saw(self, key: str) -> list[Message]:
        """The messages that the model was sent for the reply `key`."""
        chain, link = [], key
        while link and link not in self._saw:
            chain.append(link)
            link = next((part.of for part in self.replies[link].saw), "")
        for link in reversed(chain):
            messages = self._saw[link] = []
            for part in self.replies[link].saw:
                source = self._saw[part.of] if part.of else self._transcripts[link]
                messages += [part.message] if part.message else source[part.start : part.end]
        return self._saw[key]

    def excerpts(self, messages: Sequence[Message], role: str, transcript: list[Message]) -> list[Excerpt]:
        """The shortest way that we know to record `messages`, so that disk use stays linear."""
        if isinstance(messages, History) and messages.shared is transcript:
            return [Excerpt(0, len(messages))]
        previous = self.latest.get(role, "")
        pairs = zip(self.saw(previous) if previous else (), messages, strict=False)
        shared = 0
        for old, new in pairs:
            if old is not new and old != new:
                break
            shared += 1
        parts = [Excerpt(0, shared, previous)] if shared else []
        places = {id(message): place for place, message in enumerate(transcript)}
        for message in messages[shared:]:
            place = places.get(id(message))
            if place is None:
                parts.append(Excerpt(message=message))
            elif parts and parts[-1].end == place and not parts[-1].of and not parts[-1].message:
                parts[-1] = Excerpt(parts[-1].start, place + 1)
            else:
                parts.append(Excerpt(place, place + 1))
        return parts
