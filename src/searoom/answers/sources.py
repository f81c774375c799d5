"""What a value may rest on: people's words, tool results and the instructions. Never a model's own words."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from searoom.answers.mentions import ValueKind, mentions, spelled_numbers
from searoom.context.aside import without_heading
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.middleware import RunHandle
from searoom.core.values import Args, Json, as_text, frozen

_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ion|ed|es|ly|al|[esy])$")
USER = "user"
_BYSTANDERS = frozenset({"extractor", "renderer", "critic", "classifier", "summariser"})


@frozen
class Place:
    source: str
    """`user`, `instructions`, or a tool's name."""
    path: str = ""
    """Where in the tool's result, such as `.items[0].price`."""
    call: str = ""
    """The call, as `RUN#PATH`."""

    def __str__(self) -> str:
        return self.source + self.path


class Sources:
    """An index of the values in some texts and results, whatever their format.

    A call's arguments are checked by look-ups in it, so that a step costs the same in a long thread.
    """

    def __init__(self) -> None:
        self.values: dict[ValueKind, dict[Any, Place]] = {"number": {}, "date": {}, "time": {}, "id": {}}
        self.words: dict[str, Place] = {}
        self.stems: set[str] = set()
        self.parts: set[Decimal | int | None] = set()
        """The years, months and days of the dates, and the hours of the times."""
        self.years: set[int | None] = set()
        self.id_digits: set[str] = set()
        self.spoken: list[str] = []
        """The texts that a person or a parent run gave."""
        self.records: list[tuple[str, Json]] = []
        """What was added, in order, under its source's name."""
        self.codes: set[str] = set()
        """Words in capitals and digits, as booking references are, here in lower case."""
        self._days: dict[tuple[int, int], Place] = {}
        self._texts: dict[str, Place] = {}
        """Each text as its lower-case words, with a space before and after each."""
        self._holding: dict[str, list[str]] = {}
        """The texts that have each word, in order."""
        self._read_up_to: dict[str, int] = {}

    @classmethod
    def of(cls, run: RunHandle, context: Context, *, failures: bool = False) -> Sources:
        """The run's thread so far. The index is kept, so each result is read once.

        An error often repeats the value that caused it. So `failures` may back an answer, never an argument.
        """
        sources: Sources = run.cache.setdefault((cls, failures), cls())
        state = run.state
        for text in sources._unread("said", state.trail.said):
            sources.add(USER, text)
        for record in sources._unread("results", state.trail.results):
            # A child run's answer is a model's words. What its tools returned is in the trail too.
            if not any(each.child for each in record.nested):
                sources.add_call(record.tool, record.args, without_heading(record.result), record.subject)
        for step in sources._unread("steps", state.steps if failures else []):
            for record in step.calls:
                if record.status in ("error", "denied", "dry"):
                    sources.add(record.tool, record.result, record.subject)
        for key in sources._unread("recalled", state.recalled):
            if not key.startswith("guardrail"):  # These hold words and results that were withheld.
                sources.add(f"look-up {key}", state.recalled[key])
        for text in sources._unread("parent", [context.goal] if state.started.parent else []):
            sources.add("parent", text)
        if normal(context.instructions) not in sources._texts:
            sources.add("instructions", context.instructions)
        return sources

    def _unread(self, name: str, items: Sequence[Any] | dict[str, Any]) -> list[Any]:
        start, self._read_up_to[name] = self._read_up_to.get(name, 0), len(items)
        return list(islice(reversed(items), max(len(items) - start, 0)))[::-1]

    def add(self, source: str, value: Json, call: str = "") -> None:
        value = parsed(value)
        self.records.append((source, value))
        for path, leaf in leaves(value):
            place = Place(source, path, call)
            if isinstance(leaf, str):
                self._read(leaf, place)
            elif type(leaf) is int or (type(leaf) is float and math.isfinite(leaf)):
                self.values["number"].setdefault(abs(Decimal(str(leaf))), place)

    def _read(self, text: str, place: Place) -> None:
        if (plain := normal(text)) not in self._texts:
            self._texts[plain] = place
            self.spoken += [plain] * (place.source in (USER, "parent"))
            for word in dict.fromkeys(plain.split()):
                self._holding.setdefault(word, []).append(plain)
                self._add_word(word, place)
        elif not re.search(r"\d", text):
            return
        for mention in mentions(text):
            if mention.kind == "id":
                self._add_word(normal(mention.text).replace(" ", ""), place)
            for reading in mention.readings:
                self._add_value(mention.kind, reading, place)
        self.codes.update(map(str.casefold, re.findall(r"\b[A-Z\d]{5,12}\b", text)))
        for number in spelled_numbers(text):
            self.values["number"].setdefault(number, place)

    def _add_word(self, word: str, place: Place) -> None:
        if word not in self.words:
            self.words[word] = place
            self.stems.add(stem(word))

    def _add_value(self, kind: ValueKind, value: Any, place: Place) -> None:
        self.values[kind].setdefault(value, place)
        if kind == "date":
            self._days.setdefault(value[1:], place)
            self.years.add(value[0])
            self.parts.update(value)
        elif kind == "time":
            self.parts.update((value // 60, value // 60 % 12))
        elif kind == "id":
            self.id_digits.update(re.findall(r"\d+", value))

    def add_call(self, tool: str, args: Args, result: Json, call: str = "") -> None:
        """A result is about the day that was asked for, though it seldom repeats it."""
        self.add(tool, result, call)
        for name, value in args.items():
            if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
                self._read(value, Place(tool, f"({name})", call))

    def quoted(self, text: str) -> Place | None:
        """Where these words stand in this order, whatever their case, accents and punctuation."""
        wanted = normal(text)
        texts = min((self._holding.get(word, ()) for word in wanted.split()), key=len, default=self._texts)
        return next((self._texts[each] for each in texts if wanted in each), None)

    def identifier(self, text: str) -> Place | None:
        """An id, whatever its case and separators, even as a part of a longer one."""
        squeezed = normal(text).replace(" ", "")
        spaced = re.sub(r"(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", text)
        return self.words.get(squeezed) or self.quoted(text) or self.quoted(spaced)

    def digits(self, text: str) -> Place | None:
        """The end of an id or a long number, as in "the card ending in 4242"."""
        ends = (
            at for each, at in self.words.items() if each.endswith(text) and (len(each) > 6 or each[0] > "9")
        )
        return self.words.get(text) or next(ends, None)

    def date(self, year: int | None, month: int, day: int) -> Place | None:
        """A date with no year matches that day of any year, if the year is in the sources too."""
        dates = self.values["date"]
        if year is None:
            return self._days.get((month, day))
        known = Decimal(year) in self.values["number"] or year in self.years
        return dates.get((year, month, day)) or (dates.get((None, month, day)) if known else None)


def from_model(run: RunHandle, decision: Decision) -> bool:
    """Whether a model may have written the decision's values. What a person's code wrote needs no source."""
    if decision.by.startswith(("rule:", "model:")):
        return decision.by.startswith("model:")
    return any(each.role not in _BYSTANDERS for each in run.state.exchanges.replies.values())


def normal(text: str) -> str:
    if not text.isascii():
        text = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return " " + "".join(word + " " for word in re.findall(r"[^\W_]+", text.casefold()))


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def parsed(value: Json) -> Json:
    """Many tools return their JSON as text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def leaves(value: Json, *, keys: bool = True) -> Iterator[tuple[str, Json]]:
    """Each plain value with its path. With `keys`, also each key, and the length of each list."""
    pending: list[tuple[str, Json]] = [("", value)]
    while pending:
        path, item = pending.pop()
        if isinstance(item, dict):
            yield from ((f"{path}.{key}", as_text(key)) for key in item if keys)
            pending += reversed([(f"{path}.{key}", each) for key, each in item.items()])
        elif isinstance(item, list):
            yield from [(f"{path} (count)", len(item))] if keys else ()
            pending += reversed([(f"{path}[{place}]", each) for place, each in enumerate(item)])
        else:
            yield path, item
