"""Where a reply's reasoning stood among its text and calls, so that it goes back in the same order.

A layout is a list of slots: `{"kept": block}`, `{"text": length}` or `{"call": true}`. It holds no text or
arguments, so what middleware or the runtime changed in those is never undone by it.
"""

from __future__ import annotations

from collections.abc import Iterator

from searoom.core.messages import Call, Message
from searoom.core.values import Args


def arrange(layout: list[Args] | None, message: Message) -> Iterator[tuple[Args, Args | str | Call]]:
    """Each slot with what fills it: a kept block, a stretch of text, or a call."""
    slots = list(layout or ())
    text, calls = message.content, list(message.calls)
    unchanged = sum(slot.get("text", 0) for slot in slots) == len(text)
    if not any("text" in slot for slot in slots):
        first_call = next((place for place, slot in enumerate(slots) if "call" in slot), len(slots))
        slots.insert(first_call, {"text": 0})
    filled: list[tuple[Args, Args | str | Call]] = []
    for slot in slots:
        if "kept" in slot:
            filled.append((slot, slot["kept"]))
        elif "text" in slot:
            length = slot["text"] if unchanged else len(text)
            if text[:length].strip():
                filled.append((slot, text[:length]))
            text = text[length:]
        elif calls:
            filled.append((slot, calls.pop(0)))
    filled += [({}, call) for call in calls]
    while filled and "kept" in filled[-1][0]:
        filled.pop()  # Providers refuse reasoning that leads to nothing.
    yield from filled
