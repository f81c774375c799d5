"""The cards. Those that come with the demo are invented."""

from __future__ import annotations

import os
import re
import unicodedata
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from searoom import ToolError, UsageError
from searoom.files import read_table

from .amounts import number

SHIPPED = Path(__file__).with_name("cards.csv")
NO_SUCH_CARD = "No one card in the catalogue has that name."
GENERAL = "everyday"
WORDS = {
    "groceries": "grocery|groceries|supermarkets?",
    "travel": r"travel\w*|flights?|fly|flying|hotels?|airlines?|trips?|holidays?|vacations?|miles",
    "dining": "dining|dine|restaurants?|eat(?:ing)? out|takeaways?|takeout",
    "fuel": "fuel|gas|petrol|gasoline|diesel",
    "online": "online|internet",
    GENERAL: "everyday|every day|everything(?: else)?|general|base|other|cash ?back|flat",
}
"""How people, and the headings of their files, name each kind of spending."""
_HEADINGS = {
    "name": "(credit )?(card |product )?name|(credit )?card|product|title",
    "annual_fee": "(annual|yearly) (fees?|cost)|fees?",
    "foreign_fee": "(foreign|fx)( transaction| exchange)?( fees?)?",
    "apr": "apr|interest( rate)?",
    "benefits": "benefits?|perks?|features?",
    "good_for": "(best|good) for|category|categories|tags?|type",
    "rewards": "rewards?( rates?)?",
}
_COLUMNS = (
    *("name", "annual_fee", "apr", "fee", "title", "product", "product name"),
    *("card", "card name", "credit card", "credit card name"),
)
"""Enough to find the header by."""
_REWARD = r"\b(rewards?|cash ?back|rates?|points|multiplier)\b"


@dataclass
class Card:
    name: str
    annual_fee: float | None = None
    foreign_fee: float | None = None
    apr: float | None = None
    rewards: dict[str, float] = field(default_factory=dict)
    """Per cent back, by kind of spending."""
    benefits: list[str] = field(default_factory=list)
    good_for: list[str] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)
    """Whatever else the file says."""

    def rate(self, kind: str) -> float:
        return self.rewards.get(kind, self.rewards.get(GENERAL, 0))

    def yearly_value(self, spending: list[str], monthly: float) -> float:
        return round(sum(map(self.rate, spending)) * monthly * 12 / 100 - (self.annual_fee or 0), 2)


class Catalog:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        path = Path(path or SHIPPED)
        self.cards: dict[str, Card] = {}
        for row in read_table(path, _COLUMNS):
            try:
                card = _card(row)
            except ValueError as error:
                raise UsageError(f"{path}: {row.place}: {error}.") from error
            if folded(card.name) in ("total", "totals", "subtotal", "grand total", "average"):
                continue
            if self.cards.setdefault(folded(card.name), card) != card:
                raise UsageError(f'{path}: {row.place}: a different "{card.name}" came earlier. Rename one.')
        if not self.cards:
            raise UsageError(f"{path}: it has no cards. Add a row for each, below the header.")
        kinds = {kind: None for card in self.cards.values() for kind in (*card.rewards, *card.good_for)}
        self.kinds = list(dict.fromkeys([*WORDS, *kinds]))
        self.benefits = {folded(each): each for card in self.cards.values() for each in card.benefits}

    def find(self, name: str) -> Card:
        key = folded(name)
        bare = re.sub(r"^the | (credit )?card$", "", key)
        near = [each for each in self.cards if each in (key, bare)]
        near = near or [each for each in self.cards if bare and f" {bare} " in f" {each} "]
        near = near or get_close_matches(bare, self.cards, cutoff=0.85)
        if len(near) != 1:
            raise ToolError(NO_SUCH_CARD)
        return self.cards[near[0]]


def folded(text: str) -> str:
    """Lower-case words with no accents or punctuation, for matching."""
    bare = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+|\+", bare.casefold()))


def _heading(text: str) -> str:
    words = folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\(.*\)|\[.*\]", "", text[:200])))
    return re.sub(r" (pct|percent|usd|eur|gbp)$", "", words)


def _meaning(heading: str) -> str:
    words = _heading(heading)
    return next(
        (name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern.replace(" ", " ?"), words)), ""
    )


def _kind(text: str) -> str:
    words = " ".join(re.sub(_REWARD, "", _heading(text)).split()) or GENERAL
    return next(
        (kind for kind, pattern in WORDS.items() if re.fullmatch(f"({pattern})( shopping)?", words)), words
    )


def _items(value: Any) -> list[str]:
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    parts = re.split(r"[;|\n]" if isinstance(value, list) or re.search(r"[;|\n]", text) else ", ", text)
    return [" ".join(part.split()) for part in parts if part.strip()]


def _card(fields: dict[str, Any]) -> Card:
    if "name" not in map(_meaning, fields):
        raise ValueError('there is no "name" column. Add one to the header, such as: name,annual_fee,travel')
    card = Card("")
    for heading, value in fields.items():
        if value is not None and str(value).strip().lower() not in ("", "-", "n/a", "null"):
            try:
                _fill(card, heading, value)
            except ValueError as error:
                raise ValueError(f"{heading} {error}") from None
    if not folded(card.name):
        raise ValueError("this card has no name. Give it one, or remove it")
    return card


def _fill(card: Card, heading: str, value: Any) -> None:
    match _meaning(heading):
        case "name" if not card.name:
            card.name = " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x1f]", " ", str(value)).split())
        case "annual_fee":
            card.annual_fee = number(value, money=True)
        case "foreign_fee":
            card.foreign_fee = _percentage(value)
        case "apr" if not re.search(r"\d[\s%]*(-|–|to)\s*\d", str(value)):  # A range is kept as a detail.
            card.apr = _percentage(value, least=0.9, most=1000)
        case "benefits":
            card.benefits += _items(value)
        case "good_for":
            card.good_for += map(_kind, _items(value))
        case "rewards" if isinstance(value, dict):
            for kind, rate in value.items():
                _reward(card, kind, rate)
        case "rewards":
            for item in _items(value):
                if found := re.fullmatch(
                    r"([^\d]*?)[\s:=]*([\d.,]+)\s*[%x]?(?:\s+(?:back )?(?:on |at )?(\D+))?", item[:200]
                ):
                    _reward(card, found[1] or found[3] or GENERAL, found[2])
                else:
                    card.benefits.append(item)
        case "" if _kind(heading) in WORDS or (
            re.search(_REWARD, _heading(heading)) and str(value)[0].isdigit()
        ):
            _reward(card, heading, value)
        case _:
            card.details[_heading(heading)] = (
                "; ".join(_items(value)) if isinstance(value, list) else str(value)
            )


def _reward(card: Card, kind: str, value: Any) -> None:
    if (rate := _percentage(value.removesuffix("x") if isinstance(value, str) else value)) is not None:
        card.rewards[_kind(kind)] = rate


def _percentage(value: Any, least: float = 0.1, most: float = 100) -> float | None:
    """A spreadsheet that shows 3% may save 0.03."""
    rate = number(value)
    if rate and (rate > most or (rate < least and "%" not in str(value))):
        raise ValueError(f'"{value!s:.50}" does not look like a percentage. Write 3 or 3% for three per cent')
    return rate
