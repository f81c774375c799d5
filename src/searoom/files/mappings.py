"""Reads YAML and JSON. Whatever YAML would silently turn into something else is refused."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

from searoom.core.errors import UsageError, suggest
from searoom.files.text import read_text, unfenced, within

MAX_DEPTH = 30
MAX_VALUES = 100_000
_QUOTE = " Put text in single quotes if it starts with ! or a quote, or holds ': ' or ' #'."
_LAYOUT = re.compile(r"(?m)^(?:-?[ \xa0])*+(?:[\w-]++:[ \xa0]+)?")
_MISREAD = re.compile(r"[-+]?(0[\d_]+|\d[\d_]*(:\d\d?)+(\.\d*)?)")


def fields(value: Any, known: Iterable[str]) -> dict[str, Any]:
    """A mapping with only known keys, in any letter case."""
    names = list(known)
    if not isinstance(value, Mapping):
        raise UsageError(f"expected a mapping with keys from {', '.join(names)}, not {value!r:.80}.")
    found = {}
    for key, item in value.items():
        name = str(key).lower().replace("-", "_")
        if name not in names:
            raise UsageError(f'there is no key "{key!s:.80}".{suggest(name, names)}')
        if name in found:
            raise UsageError(f'the key "{name}" is given twice.')
        found[name] = item
    return found


def read_yaml(path: str | os.PathLike[str]) -> Any:
    """The value in a YAML or JSON file. Whatever YAML would silently misread, such as `0500`, is refused."""
    with within(str(path)):
        text = unfenced(read_text(path))
        try:
            # YAML is not quite a superset: it has no tabs, no `1e5` and no escaped emoji.
            value = json.loads(re.sub(r"(?m)^[ \t]*//.*", "", text), object_pairs_hook=unique)
        except (ValueError, RecursionError):
            return parse_yaml(text)
        level = [value]
        for _ in range(MAX_DEPTH + 1):
            inner = (
                each.values() if isinstance(each, dict) else each
                for each in level
                if isinstance(each, dict | list)
            )
            level = list(chain.from_iterable(inner))
        if level:
            raise UsageError(f"the file has over {MAX_DEPTH} levels.")
        return value


def parse_yaml(text: str, build: Callable[[Any], Any] = lambda loader: loader.get_single_data()) -> Any:
    """`build` gets the loader, for a reader that wants line numbers or several documents."""
    import yaml

    # YAML that is copied from a web page has no-break spaces, which look like the spaces that it needs.
    text = _LAYOUT.sub(lambda found: found[0].replace("\xa0", " "), text)
    try:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        _inspect(yaml.parse(text, loader))
        return build(loader(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tabbed = re.match(r" *\t", "".join(text.split("\n", line)[line - 1 : line]))
        advice = " Indent with spaces, not tabs." if tabbed else _QUOTE
        raise UsageError(f"line {line} is not valid YAML: {error.problem}.{advice}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"this is not valid YAML: {str(error).splitlines()[0]}.") from None


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise UsageError(f'the key "{key:.80}" is given twice.')
    return found


def _inspect(events: Iterable[Any]) -> None:
    """Count values as if aliases were expanded, before anything is built from them."""
    import yaml

    total, sizes = 0, dict[str, int]()
    opened: list[tuple[Any, int, set[str]]] = []
    seen = [0]
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            start, before, _ = opened.pop()
            sizes[start.anchor] = total - before
            seen.pop()
        if not isinstance(event, yaml.NodeEvent):
            continue
        line = f"line {event.start_mark.line + 1 if event.start_mark else 1}"
        if getattr(event, "tag", None):
            # YAML reads the `!` of `! called("login")` as a tag, and drops it.
            raise UsageError(f"{line} has a YAML tag.{_QUOTE}")
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and _MISREAD.fullmatch(event.value):
                raise UsageError(
                    f"{line}: YAML would read {event.value} as another number. Put it in quotes."
                )
            if opened and isinstance(opened[-1][0], yaml.MappingStartEvent) and seen[-1] % 2 == 0:
                if event.value in opened[-1][2]:
                    raise UsageError(f'{line}: the key "{event.value:.80}" is given twice.')
                opened[-1][2].add(event.value)
            sizes[event.anchor or ""] = 1
        seen[-1] += 1
        if isinstance(event, yaml.AliasEvent) and event.anchor not in sizes:
            raise UsageError(f'{line}: "*{event.anchor}" names no earlier anchor. Put a glob in quotes.')
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event, total, set()))
            sizes.pop(event.anchor or "", None)
            seen.append(0)
        total += sizes[event.anchor or ""] if isinstance(event, yaml.AliasEvent) else 1
        if total > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise UsageError(f"{line}: the file has over {MAX_VALUES:,} values or {MAX_DEPTH} levels.")
