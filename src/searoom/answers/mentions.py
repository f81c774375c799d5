"""Finds the numbers, dates, times and ids in a text, and reads each into a form that has no format.

Names of months and numbers are read in English. Every repetition in the patterns is bounded, or anchored
to the start of a word, so that reading takes time in proportion to the text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from searoom.core.values import frozen

ValueKind = Literal["number", "date", "time", "id", "quotation"]
Date = tuple[int | None, int, int]

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_TH = r"(?:st|nd|rd|th)"
_YEAR = r"(?:1[5-9]|2[01])\d\d(?!\w|[.,]\d)"
_SCALES = {
    "k": 3,
    "thousand": 3,
    "m": 6,
    "mn": 6,
    "million": 6,
    "b": 9,
    "bn": 9,
    "billion": 9,
    "trillion": 12,
}
_CURRENCY = r"(?:usd|eur|gbp|chf|jpy|cad|aud|inr)"
_UNITS = (
    r"(?:st|nd|rd|th|x|s|ms|h|hrs?|mins?|d|m|[kcmn]m|mi|ft|in|[km]?g|lbs?|oz|m?l|[kmgt]b|[kmg]?hz|[cfvw])"
)
_PATTERN = rf"""
    (?P<address>(?<![\w.+-])[\w.+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{1,8}}
        | \bhttps?://[^\s<>"')\]]{{0,2000}}[^\s<>"')\].,;:!?*])
  | (?<!\w)(?:
      (?P<iso>\d{{4}}(?P<dash>[-/.])(?:1[0-2]|0?[1-9])(?P=dash){_DAY}(?!\d)(?:T(?=\d))?)
    | (?P<slashed>{_DAY}(?P<slash>[-/.]){_DAY}(?P=slash){_YEAR} | {_DAY}/{_DAY}/\d\d\b)
    | (?P<named>{_MONTH}\s(?:the\s)?{_DAY}{_TH}?\b(?![:.]\d)
        (?:\s?(?:[-–]|to|and|or)\s?{_DAY}{_TH}?\b(?![:.]\d|\s[ap]m))?(?:,?\s{_YEAR})?
        | {_DAY}{_TH}?[\s-](?:of\s)?(?!(?-i:may)\s[a-z]){_MONTH}(?:,?[\s-]{_YEAR})?)
    )
  | (?P<time>(?:(?<![\w:])|(?<=\dT))(?:
        (?:2[0-4]|[01]?\d):[0-5]\d(?::[0-5]\d(?:\.\d{{1,9}})?
          (?:Z|[+-][01]\d:[034][05](?!:))?)?(?!\d)
          (?:\s?[ap]\.?m\b|\+\d\b)?
        | (?:1[0-2]|0?[1-9])\s?[ap]\.?m\b))
  | (?P<chain>(?<![\w.-])(?:\d{{1,12}}(?:-\d{{1,12}}){{2,8}}
        | \d{{1,4}}(?:\.\d{{1,3}}){{1,2}}\.\d\d?(?!\.?\d))(?![\w-]))
  | (?P<number>(?P<currency>[$€£¥₹]\s?|\b{_CURRENCY}\s?|(?<!\w))
        (?P<digits>\d{{1,3}}(?:,\d\d){{0,5}}(?:[,'\u202f\xa0]\d{{3}}){{1,8}}(?!\d)
            (?:[.,]\d{{1,20}})?
          | \d{{1,3}}(?:\.\d{{3}}){{1,8}},\d\d?(?!\d) | \d{{1,3}}(?:\.\d{{3}}){{2,8}}(?!\d)
          | \d{{1,20}},\d\d(?![\d,]) | \d{{1,20}}(?:\.\d{{1,20}})?(?:e[-+]?\d{{1,2}}\b)? | \.\d{{1,20}})
        (?:(?P<percent>\s?(?:%|per\s?cent\b))
          | (?P<scale>(?:k|mn?|bn?|\s(?:thousand|[mb]illion|trillion))\b)
          | {_UNITS}?(?!\w) | (?={_CURRENCY}\b))
        (?P<unit>\s?(?:[€£]|(?:{_CURRENCY}|dollars?|euros?|pounds?|cents?)\b))?)
  | (?P<token>(?<!\w)(?=[a-z_]{{0,40}}\d|(?-i:[A-Z]{{1,8}})-\d)\w{{1,200}}
        (?:(?:-(?=[a-z]{{0,12}}\d)|\.(?=\d))\w{{1,40}}){{0,8}})
"""
_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_WORDS = (
    {word: value for value, word in enumerate(_SMALL)}
    | {word: value * 10 for value, word in enumerate(_TENS, 2)}
    | {word: value for value, word in enumerate(_ORDINALS, 1)}
    | {"single": 1, "once": 1, "twice": 2, "double": 2, "both": 2, "pair": 2, "couple": 2, "dozen": 12}
)
_FOLDED = str.maketrans("\u017f\u0131\u0130\u212a", "siIK")
"""The letters that a pattern takes for ASCII ones when it ignores case, and `lower` does not."""
_MULTIPLIERS = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}


@frozen
class Mention:
    """A value in a text. It has several readings where its format is ambiguous, as in `03/04/2025`."""

    kind: ValueKind
    text: str
    start: int
    readings: tuple[Any, ...]
    """Numbers are `Decimal`s without a sign, dates `(year or None, month, day)`, times minutes of the day."""
    money: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(_PATTERN, re.IGNORECASE | re.VERBOSE)


def mentions(text: str) -> Iterator[Mention]:
    for found in _pattern().finditer(text if text.isascii() else text.translate(_FOLDED)):
        words, start = text[found.start() : found.end()], found.start()
        if found["number"]:
            yield Mention("number", words, start, _amounts(found), bool(found["currency"] or found["unit"]))
        elif found["time"]:
            yield Mention("time", words, start, _minutes(words))
        elif found["iso"] or found["slashed"]:
            yield Mention("date", words.rstrip("Tt"), start, _numeric_dates(words))
        elif found["named"]:
            yield from (Mention("date", words.rstrip("."), start, (each,)) for each in _named_dates(found[0]))
        else:
            yield Mention("id", words, start, (words.casefold(),))


def spelled_numbers(text: str) -> Iterator[Decimal]:
    """Numbers in words, such as "two hundred and fifty"."""
    total, part, last = 0, 0, None
    for word in [*re.findall(r"[a-z]+|[^a-z\s-]", text.lower()), "."]:
        value = _WORDS.get(word)
        joins = value is not None and last is not None and (last >= 100 or (last >= 20 and value < 10))
        if word in _MULTIPLIERS:
            last, part = _MULTIPLIERS[word], min(part or 1, 10**6) * _MULTIPLIERS[word]
            total, part = (total + part, 0) if last > 100 else (total, part)
        elif not (word == "and" and last and last >= 100):
            if last is not None and not joins:
                yield Decimal(total + part)
                total = part = 0
            part, last = part + (value or 0), value


def _amounts(found: re.Match[str]) -> tuple[Decimal, ...]:
    digits = re.sub(r"['\u202f\xa0]", "", found["digits"])
    if re.search(r",\d\d?$", digits) or digits.count(".") > 1:
        digits = digits.replace(".", "")
        digits = re.sub(r",(?=\d\d?$)", ".", digits)
    value = Decimal(digits.replace(",", ""))
    if found["percent"] or "cent" in (found["unit"] or "").lower():
        return value, value.scaleb(-2)
    if scale := (found["scale"] or "").strip().lower():
        scaled = value.scaleb(_SCALES[scale])
        return (scaled,) if found["currency"] else (scaled, value)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits) and "€" in found[0]:
        return value.scaleb(3), value
    return (value,)


def _minutes(text: str) -> tuple[int, ...]:
    hour, minute, *_ = (*map(int, re.findall(r"\d+", text)), 0)
    if half := re.search(r"([ap])\.?m", text.lower()):
        hour = hour % 12 + 12 * (half[1] == "p" or hour > 12)
    elif re.fullmatch(r"([1-9]|1[01]):\d\d", text):
        return hour * 60 + minute, (hour + 12) * 60 + minute
    return (hour % 24 * 60 + minute,)


def _numeric_dates(text: str) -> tuple[Date, ...]:
    first, second, third = map(int, re.findall(r"\d+", text))
    if first > 31:
        return ((first, second, third),)
    years = (third,) if third > 99 else (2000 + third, 1900 + third)
    return tuple((year, *order) for year in years for order in ((first, second), (second, first)))


def _named_dates(text: str) -> Iterator[Date]:
    """One date, or both ends of "May 20 to 22"."""
    month = next(place for place, name in enumerate(MONTHS, 1) if name in text.lower())
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    year = numbers.pop() if numbers[-1] > 31 else None
    return ((year, month, day) for day in numbers)
