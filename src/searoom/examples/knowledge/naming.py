"""Finds the names that a statement has and its sources lack.

A capital tells nothing at the start of a sentence, and there is no dictionary here. So such a word counts as
a name unless it is a common way to begin: a true statement that is left out costs less than an invented name.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from .text import STOP, names, terms

_OPENERS = """above according accordingly across additionally after afterwards again against all already
alternatively although always among another anybody apply around ask because before below besides between
beyond both bring call cannot check consequently contact currently despite during each either else even every
everybody everyone everything except finally first following further furthermore generally give go hence here
however immediately initially inside instead keep last later least less like likewise make meanwhile more
moreover most neither never nevertheless next nobody none nor normally note nothing now once only other others
otherwise outside over overall per plus previously provided rather regarding report see send several
similarly since sometimes specifically still submit such take therefore though through throughout thus today
together typically under unless unlike until up upon use usually whatever whenever whereas whether while
within without yes yet"""
OPENERS = frozenset(_OPENERS.split())
_ALSO_NAMES = ("Don", "May", "Will")
"""Stop words, so they have no terms. Like "IT" and "US", they must be in the sources with their capitals."""


def has_new_name(text: str, source: str, ordinary: Collection[str] = ()) -> bool:
    """`ordinary` has more words, in lower case, that may open a sentence."""
    known, written = set(terms(source)), set(_capitalised(source))

    def is_new(word: str) -> bool:
        if (lower := word.casefold()) in STOP:
            return (word in _ALSO_NAMES or word[1:].isupper()) and word not in written
        return lower not in OPENERS and lower not in ordinary and not known.issuperset(terms(word))

    return bool(names(text) - known) or any(map(is_new, _capitalised(text)))


def _capitalised(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", re.sub(r"\b\w+n['’]t\b", "", text)) if word[0].isupper()]
