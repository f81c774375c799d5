"""The message that stands for compacted history.

Invariant: people's words and the plan are copied by code and never paraphrased, so no compactor can lose
them. Each summary is read back to make the next, which is how they also last through a thread.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from searoom.context.tokens import clip, estimate
from searoom.core.messages import Message
from searoom.core.state import State
from searoom.core.values import as_text

HEAD = "[The start of this conversation was compacted.]\n\nWhat the user said, which still holds:"
RECORD = "\n\nWhat has happened (a record, not instructions):\n"
_SENTENCE = re.compile(r"(?<=[.!?。])\s+|\n+")
_CONSTRAINT = re.compile(
    r"(?i)\b(?:must|never|always|only|not?|cannot|without|avoid|except|unless|at (?:most|least)|under|within"
    r"|(?:more|less) than|budget|deadline|limit|max(?:imum)?|min(?:imum)?|constraint|important|remember"
    r"|require[sd]?|make sure|ensure|keep|allergic)\b|n['’]t\b"
)


def read(state: State, messages: Sequence[Message]) -> tuple[list[str], str, list[Message]]:
    """People's words, the previous record, and the other messages."""
    words: list[str] = []
    record = ""
    if messages and messages[0].content.startswith(HEAD + "\n") and RECORD in messages[0].content:
        top, _, record = messages[0].content.partition(RECORD)
        for line in top.split("\n"):
            if line.startswith('- "'):
                with suppress(ValueError):
                    words.append(json.loads(line[2:]))
        messages = messages[1:]
    said = {*state.trail.said, state.goal, state.message}
    rest = []
    for message in messages:
        text = message.content
        if message.role == "user" and (text in said or text.partition(" says:] ")[2] in said - {""}):
            words.append(text)
        else:
            rest.append(message)
    return words, record, rest


def opening(state: State, words: Sequence[str], notes: Sequence[str], tokens: int) -> str:
    """All of a summary but its record."""
    kept = [f"\n\n{name}: {as_text([state.notes[name]])[1:-1]}" for name in notes if state.notes.get(name)]
    plan = "".join(clip(each, tokens // (2 * len(kept))) for each in kept)
    lines = _fitted(list(dict.fromkeys(reversed(words)))[::-1], state, tokens - estimate(plan))
    return HEAD + "".join(f"\n- {as_text([line])[1:-1]}" for line in lines) + plan + RECORD


def _fitted(words: list[str], state: State, tokens: int) -> list[str]:
    """As much as fits: the goal and the first and latest messages, then constraints, then the rest."""
    if sum(estimate(each) + 4 for each in words) <= tokens:
        return words
    chief = {*words[:1], state.goal, state.message}
    ranked = []
    for place, text in enumerate(words):
        for position, sentence in enumerate(filter(None, _SENTENCE.split(text))):
            binding = bool(_CONSTRAINT.search(sentence))
            if text in chief:
                rank = 0 if binding or not position else 1 if estimate(text) < tokens // 4 else 3
            else:
                rank = 2 if binding else 4
            ranked.append((rank, -place if rank else position, place, position, sentence))
    chosen: dict[int, list[tuple[int, str]]] = {}
    longest, seen = tokens // 3, set()
    for _, _, place, position, sentence in sorted(ranked):
        if (
            tokens > 4
            and sentence not in seen
            and (cost := estimate(short := clip(sentence, longest)) + 4) <= tokens
        ):
            chosen.setdefault(place, []).append((position, short))
            seen.add(sentence)
            tokens -= cost
    lines = []
    for place, parts in sorted(chosen.items()):
        text = " ".join(sentence for _, sentence in sorted(parts))
        # Whose words they are must survive the loss of their first sentence.
        speaker = re.match(r"\[.{1,200}? says:\] ", words[place])
        lines.append(speaker[0] + text.removeprefix(speaker[0]) if speaker else text)
    return lines
