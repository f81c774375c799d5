"""Cuts documents into passages, passages into sentences, and sentences into terms."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import snowballstemmer

from searoom.files import Block

PASSAGE = 700
"""Characters. A passage also ends with its section or its page, so that one citation covers it."""
_STOP = """a about also am an and any anyone anything are as at be been being but by can could d did do does
doesn don for from get got had happen happens has have he her his how i if in into is isn it its just know ll
long m many may me might much must my need no not of often on or our please re s say says shall she should so
some someone t tell than that the their them then there these they this those to too us ve very was we were
what when where which who whom whose why will with would you your"""
STOP = frozenset(_STOP.split())
_END = re.compile(
    r"(?<=[.!?])(?<!e\.g\.|i\.e\.)(?<!\b[MD]r\.)(?<!\b(?:Inc|Ltd|Mrs)\.)"
    r"(?<!^\d\.)(?<!^\d[\d.]\d\.) (?=[^a-z])|(?<=[。！？])"
)
_ROW = re.compile(r"\n(?=[ \t]*(?:[-*•|]|\d+[.)]\s)|[^\n]* \| )")
_PIECE = re.compile(rf".{{1,{PASSAGE}}}(?: |$)|.{{{PASSAGE}}}")
_UNSPACED = re.compile(r"[\u0e01-\u0e5b\u3041-\u30ff\u3400-\u9fff]+")


@dataclass(frozen=True)
class Passage:
    page: int | None
    headings: list[str]
    """From the title down to the passage's own."""
    sentences: list[str]
    """Each passage of a table starts with the table's first row."""


def passages(blocks: Iterable[Block]) -> list[Passage]:
    found, trail, size = list[Passage](), dict[int, str](), PASSAGE
    bare: Block | None = None
    header: list[str] = []
    for block in blocks:
        # Markdown gives a table as one block, and Word and PDF as a block a row.
        row = not block.heading and _is_row(block.text.partition("\n")[0])
        if not row or block.text.startswith("|"):
            header = []
        if block.heading:
            if bare and bare.heading >= block.heading:
                found.append(Passage(bare.page, [*trail.values()], [trail[bare.heading]]))
            trail = {level: text for level, text in trail.items() if level < block.heading}
            trail[block.heading], size, bare = " ".join(block.text.split())[:PASSAGE], PASSAGE, block
            continue
        parts, bare = sentences(block.text), None
        if row and not header:
            header, size = parts[:1], PASSAGE
        elif size + len(block.text) > PASSAGE and size > PASSAGE / 3:
            size = PASSAGE
        for sentence in parts:
            if size + len(sentence) > PASSAGE or found[-1].page != block.page:
                found.append(Passage(block.page, [*trail.values()], header * ([sentence] != header)))
                size = 0
            found[-1].sentences.append(sentence)
            size += max(len(sentence), 30)  # Which bounds the number of sentences too.
    # A heading with nothing under it is text too: some writers style a whole notice as one.
    return [*found, Passage(bare.page, [*trail.values()], [trail[bare.heading]])] if bare else found


def sentences(text: str) -> list[str]:
    """An item of a list is at least one. A row of a table is just one, as its cells belong together."""
    found: list[str] = []
    for row in _ROW.split(text):
        row = " ".join(row.split()).removeprefix("- ").removeprefix("* ").removeprefix("> ")
        for part in [row] if " | " in row else _END.split(row):
            found += map(str.strip, _PIECE.findall(part))
    return [each for each in found if any(map(str.isalnum, each))]


def has_header(said: Sequence[str]) -> bool:
    return len(said) > 1 and all(map(_is_row, said[:2]))


def _is_row(text: str) -> bool:
    return text.startswith("|") or " | " in text


def names(text: str) -> set[str]:
    """The terms of words that have a capital in the middle of a sentence."""
    return set(terms(" ".join(re.findall(r"(?<=[\w,;] )[A-Z]\w+", text))))


def words(text: str) -> list[str]:
    """In lower case, without accents. Scripts that have no spaces give each pair of characters."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
        text = _UNSPACED.sub(lambda run: f" {' '.join(re.findall('(?=(..))', run[0])) or run[0]} ", text)
    return re.findall(r"[^\W_]+", re.sub(r"(?<=\d),(?=\d{3})", "", text).casefold())


def terms(text: str) -> list[str]:
    return [_stem(word[:40]) for word in words(text) if word not in STOP]


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    # A stemmer holds state, and tools run in threads, so none is shared.
    return str(snowballstemmer.stemmer("english").stemWord(word))
