"""Reads what a message asks for. Whatever is not a list, a summary or a comparison is a question."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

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
    if _match(_HELP, text) or not text:
        return Wish("help")
    if _match(_LIST, text):
        return Wish("list")
    if " " not in text and is_file_name(text):  # As in a reply to "Which do you mean?"
        return Wish("summary", (text,))
    if found := _match(_SUMMARY, text):
        subject, about = _split(found[1] or found[2])
        if not set(terms(subject)) - GENERIC:
            subject, about = about or before, ""
        return Wish("summary", (subject,), about) if subject else Wish("help")
    if found := next(filter(None, (_match(pattern, text) for pattern in _COMPARE)), None):
        first, (second, about) = found[1].strip("\"'“”`"), _split(found[2])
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
    subject, about = found.groups("") if (found := _match(_ABOUT, text)) else (text, "")
    return subject.strip("\"'“”`"), about


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE)
