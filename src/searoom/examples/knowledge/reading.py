"""Reads what a message asks for. Whatever is not a list, a summary or a comparison is a question.

Where a name ends is decided from the message alone. To try it against the folder could tell of a closed file.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .folder import READABLE
from .ranking import GENERIC, is_file_name
from .text import terms

_POLITE = (
    r"(?:(?:please|can you|could you|would you|give me|write|i need|i want),? )*(?:an? (?:short |brief )?)?"
)
_HELP = r"hi|hello|hey|help|thanks|thank you|what can you do|who are you"
_LIST = (
    r"(?:list|show)(?: me)?(?: all)?(?: the| my| your)? (?:documents|files|docs)"
    r"|(?:what|which|how many) (?:documents|files|docs)"
    r"(?: (?:are there|are available|do (?:you|i|we) have|can (?:i|you) (?:read|see|access)))?"
)
_SUMMARY = r"(?:summari[sz]e|sum up|(?:summary|overview) of|tl;?dr(?: of)?) (.+)|what is (.+) about"
_COMPARE = (
    r"compare (.+?) (?:with|to|against|vs\.?|versus) (.+)",
    r"(?:compare|(?:what(?:'s| is| are) the )?differences? between) (.+?) and (.+)",
    r"what(?:'s| has)? changed between (.+?) and (.+)",
    r"how (?:does|do|is|are) (.+?) (?:differ from|different from|compare (?:to|with)) (.+)",
    r"how do (.+?) and (.+) (?:differ|compare)",
    r"(.+?) (?:vs\.?|versus) (.+)",
)
_PAIR = r"compare (.+)|how (?:has|have|did) (.+) changed?|what(?:'s| has)? changed in (.+)"
_ABOUT = r"(.+?)(?:,? (?:on|about|regarding|in terms of) (.+))?"
_QUOTES = "\"'“”‘’`"
_QUOTED = r"""(?<!\w)(?:"[^"]+"|“[^”]+”|`[^`]+`|'.+?'|‘.+?’)(?!\w)"""
_HELD = "\t"
"""Stands for a space between quotes, where no pattern may cut. A message's own tabs are gone by then."""
_NAME = rf"""([{_QUOTES}][^ ]+[{_QUOTES}]|[^"“`]+?(?:{"|".join(map(re.escape, sorted(READABLE)))}))"""
"""A subject whose end is plain to see: it is in quotes, or it ends as a file does."""
_FOLLOWS = r"(?:and|what about|how about)\b.*"
_PRONOUN = r".*\b(?:it|that|this|they|them|those)\b.*"


@dataclass(frozen=True)
class Wish:
    kind: Literal["help", "list", "question", "summary", "comparison", "pair"]
    """A pair is a comparison that names both documents at once: "the travel policies"."""
    subjects: tuple[str, ...] = ()
    about: str = ""
    hint: str = ""


def read(message: str, before: str = "") -> Wish:
    """`before` is what the user last asked about."""
    text = re.sub(f"(?i)^{_POLITE}", "", " ".join(message.split())).rstrip("?.! ")
    text = re.sub(_QUOTED, lambda quoted: quoted[0].replace(" ", _HELD), text)
    if _match(_HELP, text) or not text:
        return Wish("help")
    if _match(_LIST, text):
        return Wish("list")
    if " " not in text and is_file_name(_bare(text)):  # As in a reply to "Which do you mean?"
        return Wish("summary", (_bare(text),))
    if found := _match(_SUMMARY, text):
        subject, about = _split(found[1] or found[2])
        if not set(terms(subject)) - GENERIC:
            subject, about = about or before, ""
        return Wish("summary", (subject,), about) if subject else Wish("help")
    if found := _cut(_COMPARE, text):
        first, (second, about) = _bare(found[1]), _split(found[2])
        # In "the 2030 and 2031 travel policies", the last words belong to both.
        shared = " ".join(second.split()[1:]) if len(terms(first)) == 1 else ""
        return Wish("comparison", (first, second), about, shared)
    if found := _match(_PAIR, text):
        subject, about = _split(found[1] or found[2] or found[3])
        return Wish("pair", (subject,), about)
    return Wish("question", (message,), hint=before if _follows(message) else "")


def _follows(message: str) -> bool:
    return bool(_match(_FOLLOWS, message) or (_match(_PRONOUN, message) and len(terms(message)) <= 2))


def _split(text: str) -> tuple[str, str]:
    subject, about = found.groups("") if (found := _cut([_ABOUT], text)) else (text, "")
    return _bare(subject), _bare(about)


def _cut(patterns: Sequence[str], text: str) -> re.Match[str] | None:
    """Cuts after a name if it can, so not within "Terms and Conditions.md". Otherwise, where it first can."""
    named = filter(None, (_match(each.replace("(.+?)", _NAME, 1), text) for each in patterns))
    others = filter(None, (_match(each, text) for each in patterns))
    return min(named, key=lambda found: len(found[1]), default=None) or next(others, None)


def _bare(text: str) -> str:
    return text.replace(_HELD, " ").strip(_QUOTES)


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE)
