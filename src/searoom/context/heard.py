"""What people have said that no decision has yet taken in."""

from __future__ import annotations

from typing import NamedTuple

from searoom.core.events import Decided, Heard, Resolved, Started, Steered, Withheld
from searoom.core.state import State


class Words(NamedTuple):
    seq: int
    text: str
    shown: str
    """What planners see of them, once guardrails have had their say."""
    by: str
    """Empty for the task that a parent run gave."""


def answers(state: State) -> list[Words]:
    """What people have told the tools and child runs of the step that is under way."""
    found = []
    for event in reversed(state.events) if state.docket.matters else ():
        if isinstance(event, Decided):
            break
        if isinstance(event, Resolved) and (word := event.resolution).action == "answer" and word.by:
            found.append(Words(event.seq, word.text, word.text, word.by.id))
    return found[::-1]


def fresh(state: State) -> list[Words]:
    found: list[Words] = []
    shown: dict[str, str] = {}
    for event in reversed(state.events):
        match event:
            case Decided():
                break
            case Withheld():
                shown.setdefault(event.text, event.shown)
                continue
            case Started():
                text, by = event.message, "" if event.parent else event.user.id
            case Heard(text, by) | Steered(text, by):
                pass
            case Resolved(_, word) if word.action == "reply" and word.by:
                text, by = word.text, word.by.id
            case _:
                continue
        found.append(Words(event.seq, text, shown.get(text, text), by))
    return found[::-1]
