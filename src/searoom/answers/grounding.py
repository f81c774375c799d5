"""Ties each number, date, time, id and quotation in an answer to where it came from.

The check finds values that nothing supports. It does not read: a real value said of the wrong thing passes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import chain, combinations

from searoom.answers import arithmetic
from searoom.answers.arithmetic import NEAREST, Working, is_whole, rounds_to, show
from searoom.answers.mentions import Date, Mention, ValueKind, mentions, spelled_numbers
from searoom.answers.sources import Place, Sources, leaves
from searoom.core.values import Json, frozen

EARLIER = 6
"""How many earlier answers lend their checked numbers."""
MAX_DERIVED = 200
"""How many numbers of one answer are searched for by arithmetic. Any more are ungrounded."""
_QUOTATION = re.compile(r'(?<!\w)"([^"\n]{1,1000})"|“([^”]{1,1000})”|«([^»]{1,1000})»')
_CODE = re.compile(r"(?<![\w@.-])[A-Z]{5,12}(?![\w@])")
_ID_LABEL = re.compile(r"(?i:\b(?:id|code|number|reference))\b(?: is)?[\s:*#`\"']*$")
_NUMBERED = re.compile(r"(?:^[\s>*#(-]*|\b(?:option|step|item|choice|part|no\.)\s|#)$", re.IGNORECASE)
_DURATION = re.compile(r"[\s-]?(?:h\b|hour|hr|min|day|night|week|year)", re.IGNORECASE)
_ROUGHLY = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|~)\s?$", re.IGNORECASE)


@frozen
class Citation:
    """A value in an answer, and what it rests on. Made by `ground` and `Grounded`."""

    text: str
    """The value as the answer spells it."""
    start: int
    """Where it starts in the answer, in characters."""
    kind: ValueKind
    """`number`, `date`, `time`, `id` or `quotation`."""
    source: str = ""
    """`user`, `instructions`, a place in a result, a sum such as `= 105 + 190`, or empty if ungrounded."""
    call: str = ""
    """The tool call, as `RUN#PATH`."""


def ground(answer: str, sources: Mapping[str, Json]) -> list[Citation]:
    """Cite each value of `answer` from `sources`, which are texts and results by name.

    Inside a run, `Grounded` does this.
    """
    index = Sources()
    for name, value in sources.items():
        index.add(name, value)
    return cite(answer, index)


def cite(answer: str, sources: Sources, earlier: Sequence[str] = ()) -> list[Citation]:
    """`earlier` answers are no source. But what was rightly worked out in them can be used again."""
    lent: list[Mention] = []
    for text in earlier[-EARLIER:]:
        before = _Check(text, sources, lent)
        before.citations()
        lent = [*lent, *before.checked()]
    return _Check(answer, sources, lent).citations()


class _Check:
    def __init__(self, text: str, sources: Sources, lent: list[Mention]) -> None:
        self.text, self.sources, self.lent = text, sources, lent
        self.found = [each for each in chain(mentions(text), self._codes()) if not self._numbering(each)]
        self.places: dict[Mention, Place] = {}

    def citations(self) -> list[Citation]:
        self.places = {each: place for each in self.found if (place := self._stated(each))}
        # Twice, because a total may come before the subtotals that make it.
        for _ in range(2):
            open_ = [each for each in self.found if each.kind == "number" and each not in self.places]
            for mention in open_[:MAX_DERIVED]:
                if how := self._derived(mention):
                    self.places[mention] = Place(f"= {how}")
        for mention in self.found[:MAX_DERIVED]:
            if mention.kind == "date" and mention not in self.places and (how := self._counted(mention)):
                self.places[mention] = Place(f"= {how}")
        cited = [(each, self.places.get(each)) for each in self.found] + list(self._quotations())
        return [
            Citation(each.text, each.start, each.kind, str(place or ""), place.call if place else "")
            for each, place in sorted(cited, key=lambda pair: pair[0].start)
        ]

    def checked(self, kind: ValueKind = "number") -> list[Mention]:
        return [each for each in self.found if each.kind == kind and each in self.places]

    def _lead(self, mention: Mention) -> str:
        return self.text[max(mention.start - 60, 0) : mention.start].rpartition("\n")[2]

    def _numbering(self, mention: Mention) -> bool:
        """The 2 of "2. Pay" or "Option 2" states nothing."""
        if not (mention.text.isdigit() and len(mention.text) <= 2):
            return False
        lead, after = self._lead(mention), self.text[mention.end : mention.end + 3]
        if re.match(r"\**:", after) and re.fullmatch(r"[\s\d.>*#-]*[A-Za-z ]{1,30} ", lead):
            return True
        labelled = _NUMBERED.search(lead)
        return bool(labelled and (re.search(r"[a-z]", labelled[0], re.IGNORECASE) or after[:1] in ".)"))

    def _codes(self) -> Iterator[Mention]:
        """Capitals alone may be an id or a shout. They are an id if called one, or if nearly a known one."""
        known = self.sources.codes
        for found in _CODE.finditer(self.text):
            mention = Mention("id", found[0], found.start(), (word := found[0].casefold(),))
            near = (len(each) == len(word) and sum(map(str.__ne__, each, word)) <= 1 for each in known)
            if _ID_LABEL.search(self._lead(mention)) or any(near):
                yield mention

    def _quotations(self) -> Iterator[tuple[Mention, Place | None]]:
        for found in _QUOTATION.finditer(self.text):
            words = found[found.lastindex or 1]
            # A word or two in quotes is a name or a term, as in: reply "yes".
            if len(words.split()) > 2:
                places = [self.sources.quoted(part) for part in re.split(r"\.\.\.|…|\[[^]]*]", words)]
                yield Mention("quotation", found[0], found.start(), ()), places[0] if all(places) else None

    def _stated(self, mention: Mention) -> Place | None:
        values = self.sources.values
        if mention.kind == "date":
            return next(filter(None, (self.sources.date(*each) for each in mention.readings)), None)
        if place := next(filter(None, map(values[mention.kind].get, mention.readings)), None):
            return place
        if mention.kind == "id":
            return self.sources.identifier(mention.text)
        if mention.kind == "time":
            return None
        stated = mention.readings[0]
        if mention.text.isdigit():
            if len(mention.text) > 3 and (place := self.sources.digits(mention.text)):
                return place
            parts = (0,) if stated > 31 else (2,) if self.text[mention.end :][:2].isalpha() else ()
            if place := next(
                (at for day, at in values["date"].items() for i in parts if day[i] == stated), None
            ):
                return place
        readings = (
            [each.normalize() for each in mention.readings] if _ROUGHLY.search(self._lead(mention)) else []
        )
        for each in (*mention.readings, *readings):
            low, high = each * 19 / 20, each * 21 / 20
            for exact, place in values["number"].items() if each >= 10 or not is_whole(each) else ():
                if low <= exact <= high and rounds_to(exact, each):
                    return place
        return None

    def _counted(self, mention: Mention) -> str:
        """A date that is a stated number of days from a known one, as in "within 30 days, by June 14"."""
        line = self._lead(mention) + self.text[mention.start : mention.end + 60].partition("\n")[0]
        spans = [
            int(each.readings[0]) * (7 if unit[1].lower() == "week" else 1)
            for each in self.checked()
            if (unit := re.match(r"[ -](day|night|week)", self.text[each.end : each.end + 6], re.IGNORECASE))
        ]
        spans += [1] if re.search(r"tomorrow|yesterday|(next|following) day", line, re.IGNORECASE) else []
        for known in self.sources.values["date"] if spans else ():
            if (days := _days(known, mention.readings[0])) in spans:
                return (
                    f"{days} day{'s' * (days != 1)} from {'-'.join(f'{part:02}' for part in known if part)}"
                )
        return ""

    def _derived(self, mention: Mention) -> str:
        for value, how in self._workings(mention):
            if any(
                value == each or (not is_whole(value) and rounds_to(value, each)) for each in mention.readings
            ):
                return how
        return ""

    def _workings(self, mention: Mention) -> Iterator[Working]:
        numbers = sorted(self.checked(), key=lambda each: abs(each.start - mention.start))
        if "%" in mention.text:
            yield from arithmetic.percentages([each.readings[0] for each in numbers[:NEAREST]])
        elif _DURATION.match(self.text, mention.end):
            yield from self._spans()
        alike = [each for each in numbers if each.money == mention.money and each.readings[0]]
        lent = [each.readings[0] for each in self.lent if each.money == mention.money]
        yield from ((each, f"{show(each)}, worked out earlier") for each in lent)
        yield from ((each.readings[0], f"{show(each.readings[0])}, as above") for each in alike)
        above = [each.readings[0] for each in reversed(alike) if each.start < mention.start]
        near = [each.readings[0] for each in alike[:NEAREST]]
        counts = self._counts(numbers)
        own = [*arithmetic.sums(above), *arithmetic.pairs(near)]
        yield from own
        yield from self.totals
        yield from arithmetic.scaled([(each, show(each)) for each in near], counts)
        rates = [each.readings[0] for each in numbers[:NEAREST] if "%" in each.text]
        yield from arithmetic.shares(near, rates)
        yield from arithmetic.triples(near)
        yield from arithmetic.scaled([*own, *self.totals], counts)
        yield from (
            (each / count, f"{show(each)} / {count}")
            for each in near
            for count in counts
            if is_whole(each / count)
        )
        yield from arithmetic.scaled(self.figures, self._said(numbers))
        recent = list(dict.fromkeys([*near[:2], *reversed(lent)]))[:NEAREST]
        yield from arithmetic.pairs(recent)

    def _counts(self, numbers: list[Mention]) -> list[Decimal]:
        """What an amount may be multiplied by: a count in the answer, or the length of a list in a record."""
        records = [value for _, value in self.sources.records if isinstance(value, dict)][-2:]
        sizes = [
            Decimal(len(each)) for record in records for each in record.values() if isinstance(each, list)
        ]
        return [each for each in dict.fromkeys([*self._said(numbers), *sizes]) if each > 1]

    def _said(self, numbers: list[Mention]) -> list[Decimal]:
        counts = [each.readings[0] for each in numbers if not each.money and "%" not in each.text][:NEAREST]
        spelled = [each for each in spelled_numbers(self.text) if each in self.sources.values["number"]]
        return [each for each in dict.fromkeys([*counts, *spelled[:NEAREST]]) if each > 1]

    @cached_property
    def named(self) -> set[str]:
        return {each.readings[0] for each in self.checked("id")}

    @cached_property
    def figures(self) -> list[Working]:
        """The numbers in the records that the answer names."""
        records = self.sources.records if self.named else []
        found = {each for _, value in records for each in arithmetic.figures(value, self.named)}
        return [(each, show(each)) for each in sorted(found)]

    @cached_property
    def totals(self) -> list[Working]:
        """In a list of alternatives, only the totals of those that the answer names."""
        return [
            (total, how)
            for name, value in self.sources.records
            for total, how, items in arithmetic.totals(value, name)
            if not re.search(r"\[\d+]", how) or all(map(self._names, items))
        ]

    def _names(self, item: Json) -> bool:
        return any(str(leaf).casefold() in self.named for _, leaf in leaves(item))

    def _spans(self) -> Iterator[Working]:
        """How long it is between two of the answer's times or dates."""
        for first, second in combinations(self.checked("time")[:40], 2):
            minutes = (second.readings[0] - first.readings[0]) % 1440
            for value in (minutes, minutes // 60, minutes % 60, Decimal(minutes) / 60):
                yield Decimal(value), f"the time from {first.text} to {second.text}"
        for first, second in combinations(self.checked("date")[:40], 2):
            if (days := _days(first.readings[0], second.readings[0])) is not None:
                for value in (days, days + 1, days // 7, days // 365):
                    yield Decimal(value), f"the time from {first.text} to {second.text}"


def _days(first: Date, second: Date) -> int | None:
    year = first[0] or second[0] or 2000
    try:
        return abs((date(first[0] or year, *first[1:]) - date(second[0] or year, *second[1:])).days)
    except ValueError:
        return None
