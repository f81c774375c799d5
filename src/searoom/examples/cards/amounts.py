"""Reads an amount or a percentage, as people and spreadsheets write it."""

from __future__ import annotations

import re
import unicodedata
from typing import Any


def number(value: Any, *, money: bool = False) -> float | None:
    """`95`, `$1,200.50`, `1.200,50 €`, `1,5 %` or `free`. `None` for a blank."""
    # A footnote's mark comes along from a bank's page, and would otherwise become one more digit.
    text = str("" if value is None else value).strip().rstrip("⁰¹²³⁴⁵⁶⁷⁸⁹*†‡")
    text = unicodedata.normalize("NFKC", text).strip().lower()
    if text in ("", "-", "–", "—", "n/a", "na", "null", "#n/a", "nan", "\\n"):
        return None
    if text in ("none", "free", "no", "no fee", "nil", "false") or re.fullmatch(r"[$€£]\s*-", text):
        return 0.0
    digits = re.sub(r"[\s$€£¥₹%'’]|usd|eur|gbp|chf|^=|\"|(?:/|per |a )(?:year|yr)", "", text)
    if money and isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise ValueError(f'"{value}" could be a thousand times more or less. Write it with no separator')
    if re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", digits):
        digits = digits.replace(".", "")
    elif money and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        digits = digits.replace(",", "")
    several = re.search(r"\d(?![ '’]\d{3}(?!\d))[^\d.,e]+\d", text)
    if several or not re.fullmatch(r"\+?(\d{1,15}([.,]\d*)?|[.,]\d+)(e[+-]?\d\d?)?", digits):
        example = 95 if money else 1.5
        raise ValueError(f'"{value!s:.50}" is not a number from 0 up. Write one, such as {example}')
    return float(digits.replace(",", "."))
