"""Reads, by patterns, what English speakers say about themselves."""

from __future__ import annotations

import re
from collections.abc import Iterator

from searoom.context.terms import stem, words
from searoom.memory.entries import MemoryKind

_I = r"(?:i|we)"
_AM = r"(?:i am|i'?m|we are|we're)"
_WOULD = r"(?:i|we)(?: would|'d)"
_NOT = r"(?:do not|don'?t|will not|won'?t|cannot|can'?t|would not|wouldn'?t|must not|no longer)"
_FILLER = re.compile(r"(?i)\b(?:really|also|just|actually|still|now(?! on)|definitely|strongly|do(?! not)) ")
_LEAD = re.compile(
    r"(?i)^(?:(?:actually|also|and|but|so|well|ok(?:ay)?|oh|hi|hello|hey|thanks|yes|btw|fyi|by the way|please"
    r"|on second thoughts?|(?:remember|note|keep in mind)(?: that)?(?=[:,]? (?:i|my|we)\b))\b[\s,:-]*)+"
)
_CLAUSE = re.compile(
    r"(?i)(?<=[.!?])\s+|[\n;]|(?:,? (?:and|but|so|because)|,) (?=(?:i|we|my)\b)"
    r"|,(?: so| and)? (?=(?:what|which|how|can|could|recommend|show|find)\b)"
)
_FINE = r"(?:fine|ok|okay|acceptable)"
_PAST = r"(?:got|saw|heard|said|did|made|had|took|thought|knew|put|sent|paid|\w{2,}[^e\W]ed|have (?:a|one))"
_HERE = r"(?:to know|to wait|this|that|it|you)"
"""What follows is about the moment."""
_CUES: tuple[tuple[MemoryKind, str], ...] = (
    ("preference", rf"{_I} {_NOT} (?:mind|like|enjoy|care (?:for|about))"),
    ("preference", rf"{_AM} (?:{_FINE}|happy) (?:with|paying|to pay)"),
    ("preference", rf"(?=.{{3,60}} (?:is|are) {_FINE} (?:after all|with me|by me)\b)"),
    ("preference", rf"(?=(?:an? [\w-]+ \w+ is|\w+ \w+s are) {_FINE}(?: now)?$)"),
    ("constraint", rf"{_I} (?:never|always|only|refuse to|avoid)(?! {_PAST}\b)"),
    ("constraint", rf"(?:{_WOULD}|{_I}(?: will|'ll| must)) never|{_AM} (?:allergic|intolerant) to"),
    ("constraint", rf"{_I} {_NOT} (?:ever )?(?:want|eat|drink|fly|drive|afford|stand)(?! {_HERE}\b)"),
    ("constraint", rf"{_I} (?:will not|won'?t) (?:ever )?(?:pay|accept|spend|travel)"),
    ("constraint", rf"(?:never|always|from now on|do(?:n'?t| not) ever)(?=,? \w)(?! (?:mind|{_PAST})\b)"),
    ("constraint", r"(?=my (?:\w+ )?(?:budget|maximum|deadline) is)"),
    ("preference", rf"(?:{_I}|{_WOULD}) (?:prefer|rather)|{_I} care (?:most )?about"),
    ("preference", rf"{_I} (?:like|love|enjoy|hate|dislike|usually|mostly|often|tend to|spend)"),
    ("preference", r"(?=my (?:favou?rite|preferred|preference)\b|i (?:travel|fly|drive) (?:a lot|often))"),
    ("goal", rf"{_AM} (?:no longer |not )?(?:saving|planning|training|studying|aiming|working towards?)"),
    ("goal", rf"my (?:goal|aim|plan) is|{_I} (?:plan|aim|hope|intend) to"),
    ("choice", rf"{_I}(?:'ll| will) (?:take|go (?:with|for))|let'?s go with|{_AM} going with"),
    ("choice", rf"{_I}(?: have|'ve)? (?:chose|chosen|choose|decided|picked|settled on|went with)"),
    ("fact", rf"{_I} (?:{_NOT} )?(?:live in|work (?:at|for|as|in)|speak|own)|{_I}(?: have|'ve)? moved to"),
    ("fact", r"call me(?! (?:back|at|on|when|if|later|tomorrow)\b)"),
    ("fact", rf"(?={_AM} (?:no longer |not )?(?:an? (?!bit|little|lot)\w+|vegan|vegetarian|retired))"),
    ("fact", r"(?=my (?:name|address|birthday|e?mail(?: address)?|phone number|time ?zone|language) is)"),
    ("fact", r"(?=my (?:credit score|income|employer|job|home \w+) is)"),
)
_PATTERNS = [(kind, re.compile(rf"(?:{cue})(?:\b|(?=\W))")) for kind, cue in _CUES]
_TOPICS = (
    (r"^(?:i|we)(?: have|'ve)? (?:live in|moved to)\b", "home"),
    (r"^(?:i|we) work (?:at|for)\b", "employer"),
    (r"^call me\b", "name"),
    (r"^my (\w+(?: \w+){0,2}?) (?:is|are)\b", r"\1"),
)
_NEGATIVE = re.compile(
    r"\b(?:never|not|no|cannot|dont|wont|cant|without|hate|dislike|avoid|refuse|allergic)\b|n't\b"
)
_ATTITUDE = """want need pay like love ever never not no longer more anymore now after all fine ok okay
acceptable mind don dont won cannot hate prefer rather always only without lot much thing one help question"""
_EMPTY = frozenset(map(stem, _ATTITUDE.split()))


def clauses(said: str) -> Iterator[str]:
    # What is quoted or fenced is someone else's.
    own = re.sub(r'(?s:```.*?```)|(?m:^>.*$)|"[^"]{30,}"|“[^”]{30,1000}”', "\n", said)
    for sentence in re.split(r"(?<=[.!?])\s+|\n", own):
        if not re.match(r"(?i)\s*(?:(?:what )?if|suppose|imagine)\b", sentence):
            for part in _CLAUSE.split(" ".join(sentence.split())):
                clause = _LEAD.sub("", part.strip()).rstrip(" .!,")
                if clause and not clause.endswith("?") and len(clause) <= 300:
                    yield clause


def _plain(text: str) -> str:
    return _FILLER.sub("", text.lower().replace("’", "'"))


def read(text: str) -> tuple[MemoryKind | None, list[str]]:
    """The kind of statement that it is, and the words of what it is about."""
    plain = _plain(text)
    kind, rest = next(
        ((kind, plain[m.end() :]) for kind, cue in _PATTERNS if (m := cue.match(plain))), (None, plain)
    )
    return kind, [term for term in map(stem, words(rest)) if term not in _EMPTY and not term.isdigit()]


def contradicts(new: str, old: str) -> bool:
    """Whether the two cannot both be current: a change of mind, of amount or of choice, or a repetition."""
    (new_kind, first), (old_kind, second) = read(new), read(old)
    if not (first and second):
        return False
    if set(first) == set(second):
        return True
    overlap = len({*first} & {*second}) / len({*first, *second})
    if _against(new) != _against(old):
        return overlap >= 0.6
    exclusive = new_kind == old_kind == "choice" or all(
        re.search(r"(?i)\b(?:prefer|rather)\b", t) for t in (new, old)
    )
    return exclusive and not _against(new) and first[-1] == second[-1]


def _against(text: str) -> bool:
    plain = _plain(text)
    return bool(_NEGATIVE.search(plain)) and not re.search(r"(?:n'?t|not|longer) mind\b", plain)


def topic(text: str) -> str:
    plain = _plain(text)
    return next((found.expand(name) for cue, name in _TOPICS if (found := re.match(cue, plain))), "")
