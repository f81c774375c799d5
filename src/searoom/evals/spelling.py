"""A case's values, however they are written: as Python or YAML has them, or as a cell's text."""

from __future__ import annotations

import ast
import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from searoom import UsageError, User
from searoom.core.checks import compiled
from searoom.core.values import Args, Json, jsonable
from searoom.files.mappings import fields, unique

_STRUCTURED = re.compile(r"""\s*(\{\s*(["'“}]|\w+\s*:)|\[\s*["'“{\]])""")
_YES, _NO = ("true", "yes", "y", "1", "on"), ("false", "no", "n", "0", "off")


def blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def structured(value: Any) -> Any:
    """Text that holds JSON, or a Python literal as pandas writes one, becomes that value."""
    if not isinstance(value, str) or not _STRUCTURED.match(value):
        return value
    try:
        try:
            return json.loads(value, object_pairs_hook=unique)
        except json.JSONDecodeError:
            return ast.literal_eval(value.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise UsageError(
            f"{value!r:.80} starts like JSON but is not. Check its brackets, and use straight double quotes."
        ) from None


def plain(value: Any) -> Json:
    try:
        return jsonable(value)
    except ValueError as error:
        raise UsageError(f"{error}.") from None


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise UsageError(f"expected text, not {value!r:.80}. Put it in quotes.")
    return str(plain(value)).strip()


def items(value: Any, separators: str = "\n") -> list[Any]:
    value = structured(value)
    if isinstance(value, str):
        value = map(structured, re.split(f"[{separators}]", value))
    elif not isinstance(value, list | tuple):
        value = [value]
    return [each for each in value if not blank(each)]


def texts(value: Any) -> tuple[str, ...]:
    """One text is a list of one, whatever lines it has. Only a CSV cell holds an item a line."""
    value = structured(value)
    return tuple(map(text, [value] if isinstance(value, str) else items(value)))


def names(value: Any) -> list[Any]:
    return items(
        value.strip("[] ") if isinstance(value, str) and not _STRUCTURED.match(value) else value, "\n,;|"
    )


def tags(value: Any) -> tuple[str, ...]:
    return tuple(map(text, names(value)))


def patterns(value: Any) -> tuple[str, ...]:
    return tuple(compiled(each).pattern for each in texts(value))


def flag(value: Any) -> bool:
    if (word := str(value).strip().lower()) not in _YES + _NO:
        raise UsageError(f"expected true or false, not {value!r:.80}.")
    return word in _YES


def count(value: Any) -> int:
    """Spreadsheets write 3 as `3.00`, `3,0` or `3E+00`. `1.000` could be either of two numbers."""
    text = str(value).strip()
    if re.fullmatch(r"\+?(\d{1,9}([.,]00?)?|\d([.,]\d{1,9})?[eE]\+?0?[0-8])", text):
        number = Decimal(text.replace(",", "."))
        if number == int(number):
            return int(number)
    raise UsageError(f"expected a whole number from 0 up, such as 3, not {value!r:.80}.")


def mapping(value: Any) -> Args:
    if not isinstance(value := structured(value), Mapping):
        raise UsageError(f'expected a mapping, such as {{"name": 1}}, not {value!r:.80}.')
    return dict(plain(value))


def amounts(value: Any) -> dict[str, float]:
    found = {}
    for name, amount in mapping(value).items():
        if blank(amount):
            continue
        try:
            found[name] = float(amount)
        except (TypeError, ValueError, OverflowError):
            found[name] = math.nan
        if not math.isfinite(found[name]):
            raise UsageError(f'"{name}" must be a number, such as 2 or 0.5, not {amount!r:.80}.')
    return found


def person(value: Any) -> User:
    if isinstance(value := structured(value), User):
        return value
    if not isinstance(value, Mapping):
        return User(text(value))
    found = fields(value, ("id", "roles", "attributes"))
    return User(text(found.get("id", "")), tags(found.get("roles")), mapping(found.get("attributes") or {}))
