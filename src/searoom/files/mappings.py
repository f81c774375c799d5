"""Reads YAML and JSON. Whatever YAML would silently turn into something else is refused."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import chain
from typing import Any

from searoom.core.errors import UsageError, suggest
from searoom.files.text import read_text, unfenced, within

MAX_DEPTH = 30
MAX_VALUES = 100_000
_QUOTE = " Put text in single quotes if it starts with ! or a quote, or holds ': ' or ' #'."
_LAYOUT = re.compile(r"(?m)^(?:-?[ \xa0])*+(?:[\w-]++:[ \xa0]+)?")
_NUMBER = re.compile(r"[-+]?\d{1,3}(_\d{3})+|-?[\d.]+|true|false", re.IGNORECASE)
_NOT_A_NUMBER = re.compile(
    r"[-+]?(0[\d_]+|0x[\da-fA-F_]+|0b[01_]+|\d[\d_]*(:\d\d?)+(\.\d*)?|(?!\d{1,3}(_\d{3})+$)\d+_[\d_]*)|\+\d{7,}"
)
"""Postcodes, times, addresses, ids and phone numbers."""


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
        loader = _loader()
        _inspect(yaml.parse(text, loader), re.split("[\n\x85\u2028\u2029]", text))
        return build(loader(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tabbed = re.match(r" *\t", "".join(text.split("\n", line)[line - 1 : line]))
        advice = " Indent with spaces, not tabs." if tabbed else _QUOTE
        raise UsageError(f"line {line} is not valid YAML: {error.problem}.{advice}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"this is not valid YAML: {str(error).splitlines()[0]}.") from None


@cache
def _loader() -> Any:
    import yaml

    base = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

    def flatten_mapping(self: Any, node: yaml.MappingNode) -> None:
        """Keys such as `off` and `no` are words, and not false."""
        base.flatten_mapping(self, node)
        for key, _ in node.value:
            if key.tag.endswith(":bool") and key.value.lower() not in ("true", "false"):
                key.tag = "tag:yaml.org,2002:str"

    return type("Loader", (base,), {"flatten_mapping": flatten_mapping})


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise UsageError(f'the key "{key:.80}" is given twice.')
    return found


def _misreading(value: str, after: str, role: str) -> str:
    """How YAML would change an unquoted key, value or item, given what follows it on its line."""
    if _NOT_A_NUMBER.fullmatch(value):
        return f"read {value:.80} as another number. Put it in quotes"
    if value in ("NO", "ON") and role != "key":
        return f"read {value} as true or false. Put it in quotes, or write true or false"
    if re.match(r" #\w", after) and _cut_short(value, after):
        return f'drop "{after.strip()}" as a comment. Put the text in quotes, or a space after the #'
    if role == "value" and value.lstrip("-$").isdigit() and re.match(r",\d+(\.\d+)? *[,}]", after):
        return f"end the number {value:.80} at its comma. Write it without one, as in 1500.5"
    return ""


def _cut_short(value: str, after: str) -> bool:
    """Whether " #word" is more of the text, as in `order #17` or `post in #general`, and not a comment."""
    if _NUMBER.fullmatch(value):
        return False
    open_sentence = " " in value and value[-1].isalpha() and not re.search(r"[=<>&|(]", value)
    return not value or open_sentence or bool(re.match(r" #[\w-]*\d", after))


def _inspect(events: Iterable[Any], lines: list[str]) -> None:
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
            in_mapping = opened and isinstance(opened[-1][0], yaml.MappingStartEvent)
            role = ("key", "value")[seen[-1] % 2] if in_mapping else "item"
            end: Any = event.end_mark
            after = "".join(lines[end.line : end.line + 1])[end.column : end.column + 40]
            if not event.style and (change := _misreading(event.value, after, role)):
                raise UsageError(f"{line}: YAML would {change}.")
            if role == "key":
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
