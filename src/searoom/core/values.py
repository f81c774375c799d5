"""Plain values: whatever enters a journal is first made JSON, so that a run reads the same after a resume."""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from decimal import Decimal
from typing import Any, TypeAlias, TypeVar, dataclass_transform

from pydantic_core import to_jsonable_python

T = TypeVar("T")
Json: TypeAlias = Any
Args: TypeAlias = dict[str, Json]

MAX_DEPTH = 100
_SCALARS = frozenset({int, float, bool, type(None)})


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    return dataclass(frozen=True, slots=True)(cls)


def hot(cls: type[T]) -> type[T]:
    """For a `frozen` class that each step makes. Filling its slots directly saves a tenth of a step."""
    init: Any = cls.__init__
    scope: dict[str, Any] = {}
    lines = []
    for each in fields(cls):  # type: ignore[arg-type]
        name, value = each.name, each.name
        if each.default_factory is not MISSING:
            unset = inspect.signature(init).parameters[name].default if each.init else None
            scope[f"new_{name}"], scope[f"unset_{name}"] = each.default_factory, unset
            value = f"new_{name}()" + (f" if {name} is unset_{name} else {name}" if each.init else "")
        elif not each.init:
            continue
        scope[f"set_{name}"] = getattr(cls, name).__set__
        lines.append(f"    set_{name}(self, {value})")
    code = init.__code__
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    names[code.co_argcount : code.co_argcount] = ["*"] * bool(code.co_kwonlyargcount)
    exec("\n".join([f"def __init__({', '.join(names)}):", *lines]), scope)
    for attribute in ("__defaults__", "__kwdefaults__", "__annotations__", "__qualname__"):
        setattr(scope["__init__"], attribute, getattr(init, attribute))
    cls.__init__ = scope["__init__"]  # type: ignore[method-assign]
    return cls


def clean(text: str) -> str:
    """Replace lone surrogates, which no store or provider accepts."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def jsonable(value: Any, depth: int = 0) -> Json:
    """A copy of `value` made of JSON's types. A `Decimal` stays a number, so that rules can compare it."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else clean(value)
    if kind in _SCALARS:
        return value
    if depth > MAX_DEPTH:
        raise ValueError(f"the value is nested more than {MAX_DEPTH} levels deep, or contains itself")
    if kind is dict or isinstance(value, Mapping):
        copy = {}
        for key, item in value.items():
            name = key if type(key) is str and key.isascii() else str(jsonable(key))
            copy[name] = item if type(item) is str and item.isascii() else jsonable(item, depth + 1)
        return copy
    if isinstance(value, list | tuple):
        return [jsonable(item, depth + 1) for item in value]
    if isinstance(value, Decimal):
        return float(value)
    if hasattr(kind, "__pydantic_serializer__"):
        return jsonable(kind.__pydantic_serializer__.to_python(value, by_alias=True), depth + 1)
    if is_dataclass(kind):
        return {each.name: jsonable(getattr(value, each.name), depth + 1) for each in fields(kind)}
    if isinstance(value, set | frozenset):
        return sorted((jsonable(item, depth + 1) for item in value), key=canonical)
    if hasattr(kind, "keys") and hasattr(kind, "__getitem__"):  # A database's row.
        return jsonable(dict(value), depth)
    return to_jsonable_python(value, bytes_mode="base64", fallback=str)


canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode
_readable = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def as_text(value: Json) -> str:
    """A value as a model reads it: text as it is, anything else as compact JSON."""
    return value if isinstance(value, str) else _readable(value)


def digest(value: Json, length: int = 12) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:length]


def merge(target: Args, changes: Mapping[str, Json]) -> None:
    """Apply a JSON merge patch (RFC 7386) in place: objects merge, `None` deletes, the rest replaces."""
    for key, value in changes.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, Mapping):
            if not isinstance(target.get(key), dict):
                target[key] = {}
            merge(target[key], value)
        else:
            target[key] = jsonable(value)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
