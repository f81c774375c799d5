"""What patterns can tell about a request. Where they are unsure of its intent, they leave it empty."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from .amounts import number
from .catalog import WORDS, Catalog, folded

MAX_READ = 2000
_AMOUNT = r"[$€£]?\s?(\d[\d,]{0,8}(?:\.\d\d?)?)"
_FEE_LIMIT = (
    rf"(under|below|less than|at most|up to|no more than|max(?:imum)?(?: of)?|<=?) ?{_AMOUNT}"
    r"(?![\d%]|,\d| ?(?:a|per|/) ?month)"
)
_NO = (
    r"\b(?:no|without|zero|0|(?:t|never|not|hate)(?: want| like)?(?: to)?(?: pay(?:ing)?| have| charge)?)"
    r"(?: an?| any)?"
)
_NO_FEE = rf"{_NO} (?:annual |yearly )?fees?\b|\bfee free\b|\bfree (?:credit )?cards?\b"
_NO_FOREIGN_FEE = rf"(?:{_NO}|\bor) (?:foreign|fx)(?: transaction| exchange)? fees?\b"
_SPOKEN = {"groceries": "|food", "fuel": "|drive|commute", "travel": "|abroad|overseas", "online": "|amazon"}
"""Beside `WORDS`: what people say, and would mean something else in a heading."""
_NOT_A_CARD = (
    r"\b(?:best|good|recommend|suggest)(?: me| an?| some)*"
    r" (?:restaurant|hotel|flight|airline|supermarket|holiday|trip|food|takeaway|gas station)s?\b"
    r"(?! (?:rewards?|cash|perks|points|miles|rate))"
)
_FEES_ARE_FINE = (
    r"\b(?:t mind|happy|fine|ok|okay|willing|any)\b(?: \w+){0,4} fees?\b|\bfees? (?:is|are) (?:fine|ok)"
)
_NEGATED = (
    r"\b(?:not|never|t|no|rarely|hardly|except|instead of)"
    r"(?: (?:really|often|much|ever|longer|for|on|buy|spend|care|about))* $"
)
_TROUBLE = (
    r"\b(?:my (?:\w+ )?(?:card|account)|mine|pin|lost|stolen|declined|charged|refund\w*"
    r"|top(?:ped)? up|atms?|virtual|disposable|physical|activat\w+|arriv\w+|deliver(?:ed)?|expir\w+|broken"
    r"|replace\w*|statement|tracking number|currenc\w+|countr\w+|support(?:ed)?|accept\w*"
    r"|(?<!balance )transfers?)\b"
)
"""Words for a card or an account that someone already has."""
_RECOMMEND = (
    r"\b(?:recommend\w*|suggest\w*|best|better|(?:which|what|good|right) (?:\w+ )?card"
    r"|(?:need|want|looking for|find me|choose|pick) an? (?:\w+ ){0,2}card)\b"
)
_BROWSE = (
    r"\b(?:list|show|browse|see|what|which|all|any|available)\b.*\b(?:cards|catalog(?:ue)?)\b"
    r"|^(?:list|browse|cards)$|^(?:list|show)(?: me)? (?:everything|all|them all)$"
)
_GREETING = (
    r"^(?:hi|hello|hey|good (?:morning|afternoon|evening)|help|what can you do|thanks|thank you)(?: there)?$"
)
_PREFERENCE = (
    r"\bi (?:\w+ ){0,2}(?:prefer|spend|hate)\b|\bi (?:mostly|mainly|usually|never|don t want)\b"
    r"|^remember\b|\bmost of my\b"
)
_COMMON = re.findall(
    r"\w+", "with card cards credit cash back rate plus reward rewards first access cover free bank best"
)


@dataclass
class Wish:
    intent: str = ""
    """`browse`, `look_up`, `compare`, `recommend` or `greet`."""
    names: list[str] = field(default_factory=list)
    spending: list[str] = field(default_factory=list)
    filters: dict[str, Any] = field(default_factory=dict)
    monthly: float | None = None
    remembered: bool = False
    """Part of it comes from what the user said in earlier runs."""


def read(message: str, catalog: Catalog, last_answer: str = "") -> Wish:
    if len(message) > MAX_READ:
        return Wish()
    names, text = named(message, catalog)
    benefit = _benefit(text, catalog)
    wish = Wish("", names, _spending(text.replace(benefit, "") if benefit else text, catalog))
    wish.filters = _fees(message.lower(), text) | ({"benefit": benefit} if benefit else {})
    if found := re.search(
        rf"{_AMOUNT} ?(?:dollars )?(?:(?:a|per|each|every|/) ?month|monthly)", message.lower()
    ):
        wish.monthly = _amount(found[1]) if len(wish.spending) < 2 else None
    earlier = named(last_answer, catalog, whole=True)[0]
    if not wish.spending and not wish.filters and not re.search(_TROUBLE, text):
        if not names and re.search(r"\bcompare (?:them|those|these|the (?:top|first))\b", text):
            wish.names = earlier[: 2 if "two" in text else 3]
        elif len(names) < 2 and re.search(r"\b(?:about|does|compare|is) (?:it|that|this)\b|\bits\b", text):
            wish.names = list(dict.fromkeys(earlier[:1] + names)) if "compare" in text or not names else names
    wish.intent = _intent(text, wish, follows=bool(earlier))
    return wish


def guess(message: str, wish: Wish) -> str:
    """A likely intent, for when there is no model to ask."""
    text = folded(message[:MAX_READ])
    if len(message) > MAX_READ or re.search(_TROUBLE, text):
        return ""
    if re.search(
        r"^what do you (?:have|offer)$|^what are (?:my|the) options$|^how many cards (?:are|do you)", text
    ):
        return "browse"
    habit = (
        r"\bi (?:(?:often|always|mostly) )?(?:buy|travel|fly|eat|shop|dine|drive)\b"
        r".*\b(?:lots?|often|every|much)\b"
        r"|\b(?:what|which|where) (?:\w+ )?should i (?:use|get|put)\b|\banything for\b"
        r"|^i (?:want|need|d like) (?!to\b|an?\b)"
    )
    undecided = r"\bhelp me (?:pick|choose|decide)$|\b(?:pick|choose) one for me\b|\bfirst (?:credit )?card\b"
    wanted = wish.spending or wish.filters
    return "recommend" if (wanted and re.search(habit, text)) or re.search(undecided, text) else ""


def with_memories(wish: Wish, message: str, memories: list[str], catalog: Catalog) -> Wish:
    """Fill in what a request leaves open from earlier words, the oldest first. The request itself wins."""
    spending: list[str] = []
    filters: dict[str, Any] = {}
    for text in (*memories, message):
        if re.search(_FEES_ARE_FINE, folded(text)):
            filters.pop("max_annual_fee", None)
        if text not in message:
            said, mentioned = read(text, catalog), _spending(folded(text), catalog, negated=True)
            spending = [kind for kind in spending if kind not in mentioned] + said.spending
            filters |= said.filters
    filled = replace(wish, spending=wish.spending or spending, filters=filters | wish.filters)
    return replace(filled, remembered=filled != wish)


def _intent(text: str, wish: Wish, *, follows: bool) -> str:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, text))

    wanted, about_cards = bool(wish.spending or wish.filters), says(r"\bcards?\b")
    trouble = re.search(_TROUBLE, text.replace("my card", "") if wish.names else text)
    if len(wish.names) > 1:
        return "recommend" if wish.spending or says(_RECOMMEND) else "compare"
    if says(r"^compare (?:all|every)(?: of)?(?: the| your)?(?: credit)? cards?$"):
        return "browse"
    if says(_NOT_A_CARD) and not (about_cards or wish.names):
        return ""
    if says(r"\b(?:compare|versus|vs|difference between)\b") and (wish.names or about_cards) and not trouble:
        return "compare"
    if says(r"\b(?:benefits|perks)\b") and (wish.names or about_cards) and not says("recommend|best"):
        return "look_up" if wish.names else "browse"
    if trouble and not (says(r"\brecommend") and wanted):
        return ""
    if wish.names:
        return "recommend" if wanted and says(r"\b(?:which|what|another) card\b") else "look_up"
    if says(_GREETING):
        return "greet"
    if "lowest" in wish.filters or (says(_BROWSE) and not says("recommend|suggest")):
        return "browse"
    advice = says(f"recommend|suggest|best|{_PREFERENCE}")
    if wish.filters and about_cards and not wish.spending and not advice:
        return "browse"
    if says(_RECOMMEND) and (about_cards or wanted or says(r"recommend(?: something| one)?$")):
        return "recommend"
    brief = len(text.split()) <= 3 or (follows and says(r"^(?:and|what about|how about)\b"))
    if wanted and (brief or says(r"\bcards? (?:for|with)\b") or says(_PREFERENCE)):
        return "recommend"
    return "look_up" if says(r"^(?:tell me about|describe|look up) .*\bcard$") else ""


def named(message: str, catalog: Catalog, *, whole: bool = False) -> tuple[list[str], str]:
    """The cards that a text names, in its order, and the rest of its words."""
    text, places = f" {folded(message)} ", dict[str, int]()
    words = Counter(word for key in catalog.cards for word in set(key.split()))
    capitals = set(folded(" ".join(re.findall(r"(?<=\w )[A-Z]\w+", message))).split())
    aliases = {key: key for key in sorted(catalog.cards, key=len, reverse=True)}
    for key in () if whole else catalog.cards:
        for place, word in enumerate(key.split()):
            telling = (
                words[word] == 1 and len(word) > 3 and word not in _COMMON and not _spending(word, catalog)
            )
            if telling and (place == 0 or word in capitals):
                aliases.setdefault(word, key)
    for word in () if whole else dict.fromkeys(text.split()):
        if len(word) > 5 and word not in words and (near := get_close_matches(word, words, 1, 0.87)):
            text = text.replace(f" {word} ", f" {near[0]} ") if near[0] in aliases else text
    for alias, key in aliases.items():
        if (place := text.find(f" {alias} ")) >= 0:
            places.setdefault(catalog.cards[key].name, place)
            text = text.replace(f" {alias} ", " " * (len(alias) + 2))
    return sorted(places, key=places.__getitem__), " ".join(text.split())


def _spending(text: str, catalog: Catalog, *, negated: bool = False) -> list[str]:
    return [
        kind
        for kind in catalog.kinds
        for words in [WORDS.get(kind, re.escape(kind)) + _SPOKEN.get(kind, "")]
        for found in [re.search(rf"\b(?!other|base)(?:{words})\b", text)]
        if found and (negated or not re.search(_NEGATED, text[: found.start()]))
    ]


def _benefit(text: str, catalog: Catalog) -> str:
    """The longest stretch of the request that is also in the name of a benefit."""
    words, known = text.split(), f" {' | '.join(catalog.benefits)} "
    for size in (3, 2, 1):
        for start in range(len(words) - size + 1):
            part = words[start : start + size]
            telling = [
                word
                for word in part
                if word not in _COMMON and len(word) > 3 and not _spending(word, catalog)
            ]
            # One word, such as "purchase", only names a benefit where a card is said to have it.
            sure = size > 1 or {"with", "have", "has", "offer", "offers", "include", "includes"} & {
                *words[max(start - 2, 0) : start]
            }
            whole = not {part[0], part[-1]} & {"a", "and", "the", "with", "for"}
            if telling and sure and whole and f" {' '.join(part)} " in known:
                return " ".join(part)
    return ""


def _fees(raw: str, text: str) -> dict[str, Any]:
    filters: dict[str, Any] = {}
    if re.search(_NO_FEE, text):
        filters["max_annual_fee"] = 0
    elif (found := re.search(_FEE_LIMIT, raw)) and (limit := _amount(found[2])) is not None:
        strict = found[1] in ("under", "below", "less than", "<")
        filters["max_annual_fee"] = max(round(limit - 0.01 * strict, 2), 0)
    if re.search(_NO_FOREIGN_FEE, text):
        filters["no_foreign_fee"] = True
    if re.search(r"\bcards?\b", text) and (
        low := re.search(
            r"\b(?:low|lowest|highest) (apr|interest|(?:annual )?fee)|cheapest|most expensive", text
        )
    ):
        filters["lowest"] = "apr" if low[1] in ("apr", "interest") else "annual_fee"
    elif re.search(r"\bi carry a balance\b", text):
        filters["lowest"] = "apr"
    return filters


def _amount(text: str) -> float | None:
    with suppress(ValueError):
        return number(text.rstrip(","), money=True)
    return None
