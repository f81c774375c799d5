"""Finds where two documents differ, in their sentences and in their headings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .extracts import Point, Quote, Sections, key_sentences
from .text import terms

ALIKE = 0.4
"""The share of their terms that two quotations must have in common, to be shown as a pair."""
PAIRS, SINGLES = 12, 4


def outlined(sides: Sequence[Sequence[Quote]]) -> list[list[Quote]]:
    """Each side, with its headings as quotations too: "Within 30 days" says as much as a sentence."""
    shared = _shared(sides)
    sections = {(_under(quote, shared), quote.headings[-1:]) for side in sides for quote in side}
    uses = Counter(last for _, last in sections)
    return [
        [replace(quote, in_full=uses[quote.headings[-1:]] > 1) for quote in _with_headings(side)]
        for side in sides
    ]


def differences(names: Sequence[str], first: Sequence[Quote], second: Sequence[Quote]) -> Sections:
    """Pairs what says nearly the same, and sets apart what only one side has."""
    shared = _shared([first, second])
    left, right = _unshared(first, second, shared), _unshared(second, first, shared)
    sentences, headings = list[Point](), list[Point]()
    for quote, own in list(left.items()):
        likeness = {
            other: share + (_under(other, shared) == _under(quote, shared))
            for other, its in right.items()
            if _is_heading(other) == _is_heading(quote)
            and (share := len(own & its) / (len(own | its) or 1)) >= ALIKE
        }
        if likeness:
            twin = max(likeness, key=likeness.__getitem__)
            (headings if _is_heading(quote) else sentences).append(Point([quote, twin]))
            del left[quote], right[twin]
    sections = {
        title + _of(PAIRS, len(pairs)): pairs[:PAIRS]
        for title, pairs in (("Where they differ", sentences), ("Where their headings differ", headings))
    }
    for name, unpaired in zip(names, (left, right), strict=True):
        # A new section's heading is in the citations of its sentences already.
        cited = {each.headings for each in unpaired if not _is_heading(each)}
        rest = [each for each in unpaired if not (_is_heading(each) and each.headings in cited)]
        points = [Point([each]) for each in key_sentences(rest, SINGLES)]
        sections[f"Found only in {name}" + _of(SINGLES, len(rest))] = points
    return {title: points for title, points in sections.items() if points}


def _with_headings(side: Sequence[Quote]) -> list[Quote]:
    found, seen = list[Quote](), set[tuple[str, ...]]()
    for quote in side:
        for depth, heading in enumerate(quote.headings, 1):
            if (trail := quote.headings[:depth]) not in seen:
                seen.add(trail)
                found.append(replace(quote, headings=trail, text=heading))
        found += [quote] * (not _is_heading(quote))
    return found


def _unshared(side: Sequence[Quote], other: Sequence[Quote], shared: set[str]) -> dict[Quote, set[str]]:
    """What the other side does not say in the same place, with the terms by which to find its twin.

    A heading has the terms of all that is under it, so that it finds its twin even if no word of it is kept.
    """
    places = {(_under(quote, shared), quote.text) for quote in other}

    def covered(quote: Quote) -> list[Quote]:
        depth = len(quote.headings)
        return (
            [each for each in side if each.headings[:depth] == quote.headings] if _is_heading(quote) else []
        )

    return {
        quote: {term for each in covered(quote) or [quote] for term in terms(each.text)}
        for quote in side
        if (_under(quote, shared), quote.text) not in places
    }


def _shared(sides: Sequence[Sequence[Quote]]) -> set[str]:
    return set.intersection(*({each for quote in side for each in quote.headings} for side in sides))


def _under(quote: Quote, shared: set[str]) -> tuple[str, ...]:
    """Its place, by the headings that both sides have. So a new heading is one difference, not one a line."""
    return tuple(each for each in quote.headings if each in shared)


def _is_heading(quote: Quote) -> bool:
    return quote.headings[-1:] == (quote.text,)


def _of(shown: int, total: int) -> str:
    return f" ({shown} of {total})" if total > shown else ""
