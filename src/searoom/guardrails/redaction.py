"""Puts placeholders in place of what detectors find: in values, in requests, and in text as it streams."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from searoom.core import placeholders
from searoom.core.messages import Call, History, Message
from searoom.core.model import Delta
from searoom.core.offload import in_thread
from searoom.core.people import User
from searoom.core.store import Journal, Vault
from searoom.core.values import Json
from searoom.guardrails.detectors import Detector, Span
from searoom.journal.vault import UserVault

REVERSIBLE = 1000
"""How many values of one text go to the vault. The rest are masked for good, as `[EMAIL]`."""
LOOKAHEAD = 96
"""How much streamed text is held back: more than any value that has spaces in it, with its label."""
_SLOW = 50_000
_BREAK = re.compile(r"[\s\u2e80-\U0003ffff](?=[^\s\u2e80-\U0003ffff]*+\Z)")


async def reveal(journal: Journal, user: User | str, value: Json) -> Json:
    """`value`, such as a run's output, with the real values of `user` in place of placeholders.

    Pass `rt.journal` as `journal`.
    """
    vault = UserVault(journal, user if isinstance(user, str) else user.id)
    return placeholders.reveal(value, await vault.secrets())


def find(detectors: Sequence[Detector], text: str) -> list[Span]:
    """In order, with those that overlap made one."""
    spans: list[Span] = []
    found = (span for detector in detectors for span in detector(text) if span[0] < span[1])
    for start, end, kind in sorted(found, key=lambda span: (span[0], -span[1], span[2] == "phone")):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]), spans[-1][2])
        elif not placeholders.PLACEHOLDER.fullmatch(text[start:end].rstrip(".,;:!?)}\"'")):
            spans.append((start, end, kind))
    return spans


@dataclass(slots=True)
class Redacted:
    source: list[Message] | None = None
    redacted: list[Message] = field(default_factory=list)


class Redactor:
    """Made for one value or one stream."""

    def __init__(self, detectors: Sequence[Detector], vault: Vault) -> None:
        self.detectors, self.vault = detectors, vault
        self.hidden: dict[str, str] = {}

    async def value(self, value: Json, label: str = "") -> Json:
        """A field's name is read with its value, as in `{"password": ...}` or `{"phone": ...}`."""
        if isinstance(value, str):
            return await self.text(value, label)
        if isinstance(value, dict):
            return {await self.text(key): await self.value(item, f"{key}: ") for key, item in value.items()}
        if isinstance(value, list):
            return [await self.value(item, label) for item in value]
        if type(value) is int and value > 9_999_999:
            text = await self.text(str(value), label)
            return value if text.isdigit() else text
        return value

    async def text(self, text: str, label: str = "") -> str:
        if len(text) < 4 or not self.detectors:
            return text
        whole = label + text
        spans = (
            find(self.detectors, whole)
            if len(whole) < _SLOW
            else await in_thread(lambda: find(self.detectors, whole))
        )
        return await self.between(whole, spans, len(label), len(whole))

    async def between(self, text: str, spans: Sequence[Span], position: int, stop: int) -> str:
        parts = []
        for start, end, kind in spans:
            if end > position and start < stop:
                real = text[max(start, position) : end]
                if real not in self.hidden and len(self.hidden) < REVERSIBLE:
                    self.hidden[real] = await self.vault.hide(kind, real)
                parts += [text[position:start], self.hidden.get(real) or f"[{kind.upper()}]"]
                position = end
        return "".join(parts) + text[position:stop]

    async def calls(self, calls: Sequence[Call]) -> tuple[Call, ...]:
        return tuple(
            [replace(c, args=await self.value(c.args), error=await self.text(c.error)) for c in calls]
        )

    async def messages(self, messages: Sequence[Message], done: Redacted) -> Sequence[Message]:
        """Of a run's history, only what has been added since the last call is read."""
        if not isinstance(messages, History):
            return [await self._message(each) for each in messages]
        if messages.shared is not done.source or len(messages) < len(done.redacted):
            done.source, done.redacted = messages.shared, []
        redacted = done.redacted
        known = len(redacted)
        added = [await self._message(each) for each in messages[known:]]
        if len(redacted) != known:  # A parallel call got there first.
            return [*redacted[:known], *added]
        redacted += added
        return History(redacted)

    async def _message(self, message: Message) -> Message:
        if self.detectors in message.cache.get(Redactor, ()):
            return message
        content, calls = await self.text(message.content), await self.calls(message.calls)
        if content != message.content or calls != message.calls:
            return replace(message, content=content, calls=calls)
        message.cache.setdefault(Redactor, []).append(self.detectors)  # They find nothing in it.
        return message

    def kinds(self) -> Iterator[str]:
        yield from dict.fromkeys(each[1:].rpartition("_")[0] for each in self.hidden.values())


class Stream:
    """Passes text on once no value can reach across its end. Use it as `async with`, and as `on_delta`."""

    def __init__(self, redactor: Redactor, emit: Callable[[Delta], None]) -> None:
        self.redactor, self.emit = redactor, emit
        # Models report text synchronously, and a placeholder needs the store.
        self.queue: asyncio.Queue[Delta | None] = asyncio.Queue()
        self.text, self.sent, self.tried = "", 0, 0

    def __call__(self, delta: Delta) -> None:
        self.queue.put_nowait(delta)

    async def __aenter__(self) -> Stream:
        self.task = asyncio.ensure_future(self._pump())
        return self

    async def __aexit__(self, kind: type | None, *error: object) -> None:
        if kind:
            self.task.cancel()
            if self.sent:
                self.emit(Delta(drop=True))
            return
        self.queue.put_nowait(None)
        await self.task
        await self._send(len(self.text))

    async def _pump(self) -> None:
        while (delta := await self.queue.get()) is not None:
            if delta.drop:
                self.text, self.sent, self.tried = "", 0, 0
                self.emit(delta)
            self.text += delta.text
            if (edge := len(self.text) - LOOKAHEAD) > self.tried + 8:
                gap, self.tried = _BREAK.search(self.text, self.tried, edge), edge
                if gap:
                    await self._send(gap.end())

    async def _send(self, stop: int) -> None:
        origin = max(self.sent - LOOKAHEAD, 0)
        text, position, stop = self.text[origin:], self.sent - origin, stop - origin
        spans = find(self.redactor.detectors, text)
        stop = next((start for start, end, _ in spans if start < stop < end), stop)
        if stop > position:
            self.emit(Delta(await self.redactor.between(text, spans, position, stop)))
            self.sent = origin + stop
