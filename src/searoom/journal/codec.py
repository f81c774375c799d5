"""Events to and from their stored form, and the hash chain over it.

The form is JSON with default values left out. It is written here, and not by a library, so that no
upgrade of one can change it.
"""

from __future__ import annotations

import json
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from hashlib import sha256
from typing import Any

from searoom.core import events
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.events import Event, stamp
from searoom.core.values import Json, clean

EVENTS: dict[str, type[Event]] = {
    name.lower(): kind
    for name, kind in vars(events).items()
    if isinstance(kind, type) and issubclass(kind, Event) and kind is not Event
}
_DECISIONS = {kind.__name__.lower(): kind for kind in (Act, Ask, Answer, Escalate, NoPlan)}


@cache
def _defaults(kind: type) -> list[tuple[str, Any]]:
    return [
        (each.name, each.default if each.default_factory is MISSING else each.default_factory())
        for each in fields(kind)
        if each.init
    ]


def _stored(value: Any) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    if isinstance(value, Decision):
        stored["is"] = next(name for name, kind in _DECISIONS.items() if isinstance(value, kind))
    for name, default in _defaults(value.__class__):
        item = getattr(value, name)
        if item is not default and item != default and (item or default != ()):
            stored[name] = item
    return stored


_dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_stored).encode


def encode(value: Any) -> str:
    """The stored form of an event, or of any value in one."""
    return clean(_dump(value))


def decode(kind: str, body: str, run: str, seq: int, at: float) -> Event:
    hint: Any = EVENTS[kind]
    event: Event = _reader(hint)(json.loads(body))
    stamp(event, run, seq, at)
    return event


def link(previous: bytes, run: str, seq: int, at: float, kind: str, body: str) -> bytes:
    return sha256(previous + f"{run}\n{seq}\n{at!r}\n{kind}\n{body}".encode()).digest()


def _same(value: Json) -> Json:
    return value


@cache
def _reader(hint: Any) -> Callable[[Json], Any]:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if hint is Decision:
        return lambda stored: _reader(_DECISIONS[stored.pop("is")])(stored)
    if isinstance(hint, type) and is_dataclass(hint):
        hints = typing.get_type_hints(hint)
        readers = {name: _reader(hints[name]) for name, _ in _defaults(hint)}
        return lambda stored: hint(**{name: readers[name](item) for name, item in stored.items()})
    if origin in (tuple, Sequence):
        item = _reader(inner[0])
        return lambda stored: tuple(map(item, stored))
    if origin in (types.UnionType, typing.Union) and (present := _reader(inner[0])) is not _same:
        return lambda stored: None if stored is None else present(stored)
    return _same
