"""Swaps placeholders and the real values that they stand for, anywhere in a JSON value."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from searoom.core.values import Json

PLACEHOLDER = re.compile(r"\[[A-Z][A-Z_]{0,30}_\d{1,9}\]")


def map_text(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def reveal(value: Json, secrets: Mapping[str, str]) -> Json:
    if not secrets:
        return value
    return map_text(value, lambda text: PLACEHOLDER.sub(lambda found: secrets.get(found[0], found[0]), text))


def conceal(value: Json, secrets: Mapping[str, str]) -> Json:
    if not secrets:
        return value
    tokens = {real: token for token, real in secrets.items()}
    pattern = re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))))
    return map_text(value, lambda text: pattern.sub(lambda found: tokens[found[0]], text))
