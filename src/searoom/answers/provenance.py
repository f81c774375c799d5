"""Whether a call's arguments come from the conversation, or were made up.

This is looser than the check on answers, because an argument is often a person's words in another form:
"New York" as "New York, NY", "euros" as "EUR", "5%" as 0.05.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from decimal import Decimal

from searoom.answers.mentions import MONTHS, Mention, mentions
from searoom.answers.schemas import NULL, fields, plain, shape
from searoom.answers.sources import Sources, normal, stem
from searoom.core.model import ToolSpec
from searoom.core.values import Args, Json

_FILLERS = frozenset({"a", "an", "and", "the", "of", "in", "to", "for", "is", "has", "include", "with"})
_RELATIVE = re.compile(
    r" (today|tonight|tomorrow|yesterday|(mon|tues|wednes|thurs|fri|satur|sun)day|ago"
    r"|(next|last|this|past|in) (\w+ )?(day|week|weekend|month|quarter|year)s?) "
)


class Provenance:
    def __init__(self, tool: ToolSpec, sources: Sources) -> None:
        self.schema, self.sources = shape(tool), sources

    def sift(self, args: Args, trusted: Collection[str] = ()) -> Args:
        """The arguments that were given, with those named in `trusted`."""
        kept = self._object({name: args[name] for name in args if name not in trusted}, self.schema)
        return {name: kept.get(name, args[name]) for name in args if name in kept or name in trusted}

    def _object(self, args: Args, schema: Args) -> Args:
        known, required, kept = fields(schema), schema.get("required", ()), {}
        for name, value in args.items():
            field = known.get(name, {})
            given = self._given(name, value, field, name in required)
            if given is not None or (value is None and NULL in field.get("anyOf", ())):
                kept[name] = given
        return kept

    def _given(self, name: str, value: Json, schema: Args, required: bool) -> Json:
        """The value without its made-up optional parts, or `None` if it cannot do without them."""
        if (
            value is None
            or value == schema.get("default", schema.get("const"))
            or schema.get("enum") == [value]
        ):
            return value
        if isinstance(value, dict):
            kept = self._object(value, schema)
            return kept if (kept or not value) and kept.keys() >= set(schema.get("required", ())) else None
        if isinstance(value, list):
            if len(value) > 1 and self.sources.quoted(" ".join(map(str, value))):
                return value  # "100,200" may be two numbers.
            items = [self._given(name, each, plain(schema.get("items")), True) for each in value]
            return None if None in items else items
        if isinstance(value, bool):
            # Yes and no leave no trace in the words, so all that can be asked is whether the matter came up.
            return value if required or any(map(self._word, _words(name))) else None
        if isinstance(value, str):
            return value if self._text(name, value, schema) else None
        return value if math.isfinite(value) and self._number(abs(Decimal(str(value)))) else None

    def _number(self, number: Decimal) -> bool:
        known = self.sources
        return number in known.values["number"] or number in known.parts or str(number) in known.id_digits

    def _text(self, name: str, text: str, schema: Args) -> bool:
        if not _words(text):
            return bool(text.strip())
        if self.sources.quoted(text):
            return True
        # What the parameter's name or all its choices say, as "card" in "gold card", tells nothing apart.
        choices = [set(_words(str(each))) for each in schema.get("enum", ())]
        idle = set.intersection(*choices) if choices else set(_words(name))
        found = [] if choices else list(mentions(text))
        if not all(map(self._mention, found)):
            return False
        rest = text
        for mention in found:
            rest = rest.replace(mention.text, " ")
        words = [word for word in _words(rest) if word not in idle]
        hits = sum(self._word(word) or self._short(word, text) for word in words)
        if choices:
            return hits > 0
        # A name may be qualified by what follows it, as in "Paris, France".
        head, comma, _ = text.partition(",")
        qualified = comma and _words(head)
        return bool(
            (hits + 2 * len(found)) * 2 > len(words) + len(found) or (qualified and self.sources.quoted(head))
        )

    def _mention(self, mention: Mention) -> bool:
        if mention.kind == "number":
            return any(map(self._number, mention.readings))
        if mention.kind == "date":
            return any(self._date(*each) for each in mention.readings)
        if mention.kind == "time":
            return any(each in self.sources.values["time"] or not each for each in mention.readings)
        return self.sources.identifier(mention.text) is not None

    def _date(self, year: int | None, month: int, day: int) -> bool:
        """A day that was named, the bounds of a month or year that was, or one counted from today."""
        words, dates = self.sources.words, self.sources.values["date"]
        if (None, month, day) in dates or self.sources.date(year, month, day):
            return True
        if (day == 1 or day > 27) and str(year) in words and year not in self.sources.years:
            return month in (1, 12) or any(word.startswith(MONTHS[(month - 1) % 12]) for word in words)
        return any(map(_RELATIVE.search, self.sources.spoken))

    def _word(self, word: str) -> bool:
        """The word, or another form of it."""
        return word in self.sources.words or not self.sources.stems.isdisjoint((word, stem(word)))

    def _short(self, word: str, within: str) -> bool:
        """An abbreviation of words that were said, such as "km", "NYC" or "USD"."""
        if not (word.isalpha() and (2 <= len(word) <= 3 or (len(word) == 4 and word.upper() in within))):
            return False
        letters = re.compile(" " + r"(?:\w{0,12} |\w{0,4})".join(word))
        return any(map(letters.search, self.sources.spoken))


def _words(text: str) -> list[str]:
    words = normal(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)).split()
    return [word for word in words if word not in _FILLERS] or words
