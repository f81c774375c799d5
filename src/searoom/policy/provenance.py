"""Finds where a value came from, in an index that catches up with the thread as it grows.

A source vouches for a value only if it holds the value as whole words. A tool does not vouch for what the
planner handed it, nor for what the planner wrote anywhere earlier, or any tool that echoes or stores its
arguments would launder them. The index depends on the trail alone, not on when it was asked.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from weakref import WeakKeyDictionary

from searoom.context.aside import READER, without_heading
from searoom.core.placeholders import reveal
from searoom.core.trail import CallRecord, Trail
from searoom.core.values import Json

PEOPLE = ""
MAX_TEXT = 1_000_000
MAX_CANDIDATES = 50
_WORD = re.compile(r"""(?:[^\s,;"“”<>()\[\]{}|`]++|(?<=\d),(?=\d))+""")
_NUMBER = re.compile(r"(-?)[$€£¥]?((?:\d{1,3}(?:,\d{3}){1,5}|\d{1,30})(?:\.\d{1,20})?)[$€£¥%]?")
_CASELESS = re.compile(r"[A-Za-z]+|[\w.+-]+@[\w.-]+", re.ASCII)
_PIECE = re.compile(r"[^\W_]+")

_Text = tuple[str, str]
"""A text's words, with gaps for those that it does not vouch for; and the text itself, flattened."""


class Origins:
    def __init__(self) -> None:
        self._texts: dict[str, dict[str | float, dict[_Text, None]]] = {}
        """By source, then by each word or number in them."""
        self._written: set[str | float] = set()
        self._said = self._results = 0

    def catch_up(self, trail: Trail, secrets: Mapping[str, str]) -> None:
        """Real values are indexed, as an echo that was redacted on its way back looks like no echo."""
        for text in reveal(trail.said[self._said :], secrets):
            self._add(PEOPLE, text, _words(text))
        for record in trail.results[self._results :]:
            self._add_result(record, *reveal([record.args, record.result], secrets))
        self._said, self._results = len(trail.said), len(trail.results)

    def vouch(self, value: Json, source: str | None) -> bool:
        """`source` is `PEOPLE`, a tool's name or glob, or `None` for any."""
        indexes = [
            index
            for name, index in self._texts.items()
            if source is None or name == source or (name != PEOPLE and fnmatchcase(name, source))
        ]
        return all(any(_holds(index, leaf) for index in indexes) for leaf in _leaves(value))

    def _add_result(self, record: CallRecord, args: Json, result: Json) -> None:
        given = [word for leaf in _leaves(args) for word in _words(str(leaf))]
        keys = set(map(_loose, given))
        if record.attempt:
            self._written |= keys
        # What a tool makes of its nested calls may be a model's words. Those calls vouch for themselves.
        # A page of a stored result has lost what its tool was given, so an echo in it could not be told.
        if record.nested or record.tool == READER.name or not record.returned or record.returned.untrusted:
            return
        run_together = "".join(_PIECE.findall(" ".join(given).lower()))

        def echoed(word: str) -> bool:
            if (key := _loose(word)) in keys or key in self._written:
                return True
            return len(word) > 5 and all(piece in run_together for piece in _PIECE.findall(word.lower()))

        for text in map(str, _leaves(without_heading(result), keys=True)):
            self._add(record.tool, text, ["" if echoed(word) else word for word in _words(text)])

    def _add(self, source: str, text: str, words: list[str]) -> None:
        index, entry = self._texts.setdefault(source, {}), (f" {' '.join(words)} ", _flat(text))
        for word in filter(None, words):
            index.setdefault(word, {})[entry] = None
            if (number := _number(word)) is not None:
                index.setdefault(number, {})[entry] = None


_indexes: WeakKeyDictionary[Trail, dict[bool, Origins]] = WeakKeyDictionary()
"""Two for each trail, because the gate does not open the vault for every call."""


def origins(trail: Trail, secrets: Mapping[str, str]) -> Origins:
    index = _indexes.setdefault(trail, defaultdict(Origins))[bool(secrets)]
    index.catch_up(trail, secrets)
    return index


def _holds(index: Mapping[str | float, dict[_Text, None]], value: str | float) -> bool:
    if not isinstance(value, str):
        return value in index
    if not (words := _words(value)):
        return False
    phrase, flat = f" {' '.join(words)} ", _flat(value)
    rarest = min((index.get(word, {}) for word in words), key=len)
    latest = zip(reversed(rarest), range(MAX_CANDIDATES), strict=False)
    # Words lose their punctuation, so the value itself is looked for too: "docs/.." is not "docs/".
    return any(phrase in vouched and flat in text for (vouched, text), _ in latest)


def _leaves(value: Json, keys: bool = False) -> Iterator[str | float]:
    if isinstance(value, dict | list):
        items = [*value.values(), *(value if keys else ())] if isinstance(value, dict) else value
        for item in items:
            yield from _leaves(item, keys)
    elif value not in (None, "") and not isinstance(value, bool):
        yield value if isinstance(value, str | int | float) else str(value)


def _words(text: str) -> list[str]:
    if len(text) > MAX_TEXT:
        return []
    bare = [word.lstrip("'‘*#:").rstrip("'’*.:!?") for word in _WORD.findall(text)]
    return [
        word if word.islower() or not _CASELESS.fullmatch(word) else word.lower() for word in bare if word
    ]


def _flat(text: str) -> str:
    return " ".join(text.lower().split())


def _number(word: str) -> float | None:
    if not (found := _NUMBER.fullmatch(word)):
        return None
    digits = found[1] + found[2].replace(",", "")
    return float(digits) if "." in digits else int(digits)


def _loose(word: str) -> str | float:
    """What stays the same when a tool only reformats a word."""
    number = _number(word)
    return "".join(_PIECE.findall(word.lower())) if number is None else abs(number)
