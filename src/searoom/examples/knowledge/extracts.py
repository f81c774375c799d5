"""Answers in the documents' own words. A quotation is only ever a retrieved sentence, copied by code."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from .ranking import Hit
from .text import has_header, terms

SURE = 0.5
"""The share of a question that a passage must have, to be given as the answer with no model."""
RIVAL = 0.8
"""A further passage is quoted if it scores this share of the best: documents can disagree."""


@dataclass(frozen=True)
class Quote:
    path: str
    page: int | None
    headings: tuple[str, ...]
    text: str
    in_full: bool = False
    """Whether it takes all its headings to say where it is, as another section has the same name."""

    @property
    def section(self) -> tuple[str, ...]:
        return self.headings if self.in_full else self.headings[-1:]


@dataclass(frozen=True)
class Point:
    quotes: Sequence[Quote]
    text: str = ""
    """A model's words for what the quotations say."""


Sections = dict[str, list[Point]]


def quotes(hits: Sequence[Hit]) -> list[Quote]:
    found = (Quote(hit.path, hit.page, tuple(hit.headings), text) for hit in hits for text in hit.sentences)
    return list(dict.fromkeys(found))


def sure(hits: Sequence[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.match >= SURE and hit.score >= RIVAL * hits[0].score]


def answer(hits: Sequence[Hit]) -> list[Point]:
    return [passage(hit) for hit in sure(hits)[:3]]


def passage(hit: Hit) -> Point:
    """Prose is quoted whole, as the next sentence may hold the exception. Of a table, one row is enough."""
    best = hit.sentences[hit.best]
    if " | " in best:
        parts = list(dict.fromkeys([hit.sentences[0], best] if has_header(hit.sentences) else [best]))
    else:
        runs = groupby(enumerate(hit.sentences), lambda at: " | " in at[1] or "```" in at[1])
        parts = [next(" ".join(run.values()) for _, each in runs if hit.best in (run := dict(each)))]
    return Point([Quote(hit.path, hit.page, tuple(hit.headings), text) for text in parts])


def key_sentences(said: Sequence[Quote], limit: int) -> list[Quote]:
    """Sentences from across the sections, in order. Openings, figures and the text's own themes count."""
    counts = Counter(term for quote in said for term in set(terms(quote.text)))
    sections = defaultdict[object, list[tuple[float, int]]](list)
    for place, quote in enumerate(said):
        own, section = set(terms(quote.text)), sections[quote.path, quote.headings, quote.page]
        theme = sum(min(counts[term], 5) for term in own) / (len(own) + 5)
        prose = quote.text.endswith((".", "。")) and " | " not in quote.text
        section.append((theme + 2 * prose + (not section) + any(map(str.isdigit, quote.text)) / 2, place))
    turns = [
        (turn, -worth, place)
        for section in sections.values()
        for turn, (worth, place) in enumerate(sorted(section, key=lambda each: -each[0]))
    ]
    return [said[place] for place in sorted(place for *_, place in sorted(turns)[:limit])]


def on_topic(said: Sequence[Quote], topic: str) -> list[Quote]:
    """The sentences that name the topic or whose heading does, without code. Failing that, all of them."""
    wanted = set(terms(topic))
    prose = [quote for quote in said if "```" not in quote.text]
    found = [each for each in prose if wanted.intersection(terms(" ".join([*each.headings[-1:], each.text])))]
    return found or prose or list(said)
