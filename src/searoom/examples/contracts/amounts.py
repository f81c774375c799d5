"""Finds periods and percentages, in digits or words: "net 60", "one hundred and ten (110) days", "1½%"."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 360}
"""A year is twelve months, so that "12 months" is never over a limit of "1 year"."""

_WORD = "|".join(sorted([*_VALUES, "hundred", "thousand"], key=len, reverse=True))
_HALF = r"(?:a|one)[- ]half"
_WORDS = rf"(?:half an?|(?:a )?(?:{_WORD})(?:[- ](?:and )?(?:{_HALF}|{_WORD})){{0,6}})\b"
_FRACTION = r"[¼½¾⅓⅔⅛⅜⅝⅞]|[1-7][/⁄][2-8](?!\d)"
_DIGITS = rf"(?:\d{{1,3}}[- ]?)?(?:{_FRACTION})" + r"|\d{1,3}(?:,\d{3}){1,3}|\d{1,9}(?:[.,]\d{1,4})?"
_NUMBER = rf"{_WORDS}|{_DIGITS}"
_UNIT = rf"(?:{'|'.join(_DAYS)})s?\b|per ?cent\b|%"
_KIND = r"(?:calendar|business|working|banking|clear|consecutive|full|additional|further)[- ]"
_AMOUNT = re.compile(
    rf"(?<![\w.])(?P<net>net[- ]?)?[(\[]?(?P<first>{_NUMBER}|an?(?= (?:{_UNIT})))[)\]]?"
    rf"(?: ?[(\[](?P<second>{_NUMBER})[)\]])?"
    rf"(?:[- ]{{0,20}}(?P<kind>(?:{_KIND}){{0,2}})(?P<unit>{_UNIT})"
    rf"(?: \((?P<third>{_NUMBER}) ?(?:{_UNIT})?\))?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Amount:
    unit: str
    """ "days" or "percent"."""
    values: tuple[float, ...]
    """Words and digits can disagree, as in "thirty (90) days". A limit must hold for both."""
    start: int
    end: int


def amounts(text: str) -> Iterator[Amount]:
    for found in _AMOUNT.finditer(text):
        unit = (found["unit"] or ("day" if found["net"] else "")).lower().removesuffix("s")
        if not unit:
            continue
        working = unit == "day" and re.search("(?i)business|working|banking", found["kind"] or "")
        scale = 7 / 5 if working else _DAYS.get(unit, 1)
        values = tuple(
            round(_value(each) * scale, 6) for each in found.group("first", "second", "third") if each
        )
        start = found.end("net") if found["net"] else found.start()
        yield Amount("days" if unit in _DAYS else "percent", values, start, found.end())


def _value(number: str) -> float:
    if found := re.fullmatch(rf"(\d*)[- ]?({_FRACTION})", number):
        whole, part = found.groups()
        return int(whole or 0) + (int(part[0]) / int(part[2]) if part[1:] else unicodedata.numeric(part))
    if number[0].isdigit():
        return float(re.sub(r",(?=\d{3}\b)", "", number).replace(",", "."))
    words, half = re.subn(rf"half an?|{_HALF}", "", number.casefold())
    total = 0
    for word in re.findall(_WORD, words):
        if word == "hundred":
            total += (total % 1000 or 1) * 100 - total % 1000
        else:
            total = (total or 1) * 1000 if word == "thousand" else total + _VALUES[word]
    return total + 0.5 if half else total if re.search(_WORD, words) else 1
