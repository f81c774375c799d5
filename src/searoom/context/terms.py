"""The words of a text that carry its subject, for matching without a model."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_COMMON = """a about am an and any are as at be been but by can could d did do does for from had has have he
her his how i if in into is it its just ll m me my of on or our please re s she should so some t than that
the their them then there these they this to too us ve very was we were what when where which who why will
with would you your"""
COMMON = frozenset(_COMMON.split())
_UNSPACED = re.compile(r"[\u0e01-\u0e5b\u3041-\u30ff\u3400-\u9fff]+")


def words(text: str) -> list[str]:
    """In lower case, without accents. Scripts that have no spaces give each pair of characters."""
    if not text.isascii():
        text = "".join(
            c for c in unicodedata.normalize("NFKD", text) if not unicodedata.category(c).startswith("M")
        )
        text = _UNSPACED.sub(_pairs, text)
    return [word for word in re.findall(r"[^\W_]+", text.casefold()) if word not in COMMON]


def _pairs(run: re.Match[str]) -> str:
    return " " + " ".join(run[0][start : start + 2] for start in range(max(len(run[0]) - 1, 1))) + " "


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """Crude, but the same for most forms of an English word: fee and fees, borrow and borrowing."""
    word = re.sub(r"(?<=...)(?<!s)s$", "", re.sub(r"(?<=..)ie[sd]$", "y", word))
    word = re.sub(r"(?<=...)(?:ing|ed|e)$", "", word)
    return re.sub(r"(?<=..)([b-df-hj-np-tv-z])\1$", r"\1", word)
