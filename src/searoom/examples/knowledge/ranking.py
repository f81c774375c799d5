"""Finds passages by BM25, and documents by name. Every statistic comes from the shelf alone."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from .folder import READABLE
from .index import Document, Shelf
from .text import Passage, has_header, names, terms

K1, B = 1.2, 0.75
SHORTLIST, HITS = 40, 5
HINT = 0.4
"""The weight of a word that only gives context, such as one from the question before."""
GENERIC = frozenset(terms("document file doc page policy guide rule"))


@dataclass(frozen=True)
class Hit:
    """A passage, with all that a citation needs."""

    path: str
    version: str
    page: int | None
    headings: list[str]
    sentences: list[str]
    score: float = 0.0
    """How well it matches, beside the other hits."""
    match: float = 0.0
    """The share of the question that it has, from 0 to 1, with rare words counting most."""
    best: int = 0
    """The sentence that matches best."""

    @classmethod
    def of(
        cls, document: Document, passage: Passage, score: float = 0, match: float = 0, best: int = 0
    ) -> Hit:
        place = document.path, document.digest[:16], passage.page, passage.headings
        return cls(*place, passage.sentences, round(score, 3), round(match, 3), best)


def rank(shelf: Shelf, query: str, hint: str = "", within: Document | None = None) -> list[Hit]:
    among = {each.id: each for each in reversed(shelf.documents)} | ({within.id: within} if within else {})
    asked = list(dict.fromkeys(terms(query)))
    if not among or not asked:
        return []
    total = sum(each.passages for each in among.values())
    average = sum(each.terms for each in among.values()) / total
    weights, scores = dict[str, float](), defaultdict[tuple[Document, int], float](float)
    for term in dict.fromkeys([*asked, *terms(hint)]):
        postings = shelf.postings(term, among)
        rarity = math.log(1 + (total - len(postings) + 0.5) / (len(postings) + 0.5))
        weights[term] = rarity * (1 if term in asked else HINT)
        for document, number, count, length in postings:
            if within in (None, document):
                saturation = count * (K1 + 1) / (count + K1 * (1 - B + B * length / average))
                scores[document, number] += weights[term] * saturation
    best = heapq.nsmallest(SHORTLIST, scores, lambda at: (-scores[at], at[0].path, at[1]))
    hits = [_judge(at[0], shelf.passage(*at), scores[at], query, weights) for at in best]
    return sorted(hits, key=lambda hit: -hit.score)[:HITS]


def _judge(document: Document, passage: Passage, score: float, query: str, weights: dict[str, float]) -> Hit:
    """Words that meet in one sentence say more than the same words strewn over a passage."""
    first = int(has_header(passage.sentences))
    context = [document.path.rpartition(".")[0], *passage.headings, *passage.sentences[:first]]
    around, said = set(terms(" ".join(context))), [set(terms(each)) for each in passage.sentences]
    fits = {
        place: sum(weight * max(term in own, 0.7 * (term in around)) for term, weight in weights.items())
        * (0.5 if "```" in passage.sentences[place] else 1)
        for place, own in list(enumerate(said))[first:]
    }
    best = max(fits, key=fits.__getitem__)
    near, whole = around | said[best], around.union(*said)
    asked = sorted(set(terms(query)) - GENERIC or set(terms(query)))
    match = sum(weights[term] * (1 if term in near else 0.6) for term in asked if term in whole)
    match /= sum(weights[term] for term in asked)
    if names(query) - whole:
        match *= 0.7  # It may well say the same of something else.
    return Hit.of(document, passage, score + fits[best], match, best)


def is_file_name(subject: str) -> bool:
    return PurePosixPath(subject).suffix.lower() in READABLE


def named(titles: dict[str, str], subject: str, hint: str = "") -> list[str]:
    """The paths that a subject names best: as a path, or by words that are all in a path and its title."""
    if is_file_name(subject):
        ending = "/" + subject.casefold().replace("\\", "/").removeprefix("./")
        found = [path for path in titles if f"/{path.casefold()}".endswith(ending)]
        if found or " " not in subject:
            return [subject] if subject in titles else found
    wanted, costs = set(terms(subject)), {}
    needed = wanted - GENERIC
    for path, title in titles.items():
        has = set(terms(f"{path} {title}"))
        if needed and needed <= has:
            spare = set(terms(PurePosixPath(path).stem)) - wanted
            costs[path] = (-len(has & set(terms(hint))), len(wanted - has), len(spare))
    least = min(costs.values(), default=None)
    return [path for path, cost in costs.items() if cost == least]
