"""The words of an English text that carry its subject, for matching without a model."""

from __future__ import annotations

import re

_COMMON = """a about am an and any are as at be been but by can could d did do does for from had has have he
her his how i if in into is it its just ll m me my of on or our please re s she should so some t than that
the their them then there these they this to too us ve very was we were what when where which who why will
with would you your"""
COMMON = frozenset(_COMMON.split())


def words(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in COMMON]


def stem(word: str) -> str:
    """Crude, but the same for most forms of a word: fee and fees, borrow and borrowing."""
    word = re.sub(r"(?<=..)ies$", "y", word)
    return re.sub(r"(?<=...)e$", "", re.sub(r"(?<=...)(?:ing|ed|(?<!s)s)$", "", word))
