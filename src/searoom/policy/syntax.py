"""Reads just enough of a CEL expression to check its names, and to make all its numbers one type.

CEL refuses `2 * 1.5`, and a policy's author cannot know whether a model will send 2 or 2.0. So every number
is a double: literals are rewritten here, values as they go in, and indexes are turned back.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from searoom.core.errors import UsageError

MAX_LENGTH = 4000
MAX_DEPTH = 16
MAX_OPERATORS = 250
EXACT = 2**53 - 1
"""A larger integer is an id, not an amount, and a double would round it."""
MACROS = frozenset({"all", "exists", "exists_one", "map", "filter"})
KEYWORDS = frozenset({"true", "false", "null", "in"})

_TOKEN = re.compile(
    r"""//[^\n]*|[bB]?[rR](?:\"{3}.*?\"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*')"""
    r"""|[bB]?(?:\"{3}(?:\\.|[^\\])*?\"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    r"|0[xX][\da-fA-F]+[uU]?|\d*\.\d+(?:[eE][-+]?\d+)?|\d+(?:[eE][-+]?\d+|[uU])?|\w+|&&|\|\||[=!<>]=|\S",
    re.DOTALL,
)
_INTEGER = re.compile(r"(0[xX][\da-fA-F]+|\d+)[uU]?")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LOOSE = frozenset({"+", "-", "<", "<=", ">", ">=", "==", "!=", "in", "&&", "||", "?", ":", ","})
_TIGHT = frozenset({"*", "/", "%"})
_OPERATORS = _LOOSE | _TIGHT | {"!"}


@dataclass(slots=True)
class Group:
    """What stands between a pair of brackets."""

    opener: str
    items: list[Item] = field(default_factory=list)

    def parts(self) -> list[list[Item]]:
        parts: list[list[Item]] = [[]]
        for item in self.items:
            parts.append([]) if item == "," else parts[-1].append(item)
        return [part for part in parts if part]


Item: TypeAlias = str | Group


def parse(source: str) -> Group:
    """The caps are there because CEL's parser recurses, and takes the process down when its stack ends."""
    if len(source) > MAX_LENGTH:
        raise UsageError(f"the expression is over {MAX_LENGTH} characters long. Split it, or use a fact.")
    stack, operators = [Group("")], 0
    for token in _TOKEN.findall(source):
        operators += token != "," and (token in _OPERATORS or token in (".", "["))
        if token in _CLOSERS:
            stack[-1].items.append(group := Group(token))
            stack.append(group)
        elif token in _CLOSERS.values():
            if _CLOSERS.get(stack.pop().opener) != token:
                raise UsageError(f'the expression has a "{token}" that closes nothing.')
        elif not token.startswith("//"):
            if "\xa0" in token:
                # It looks like a space, so a denial that was pasted from a web page would never match.
                raise UsageError(f"{token:.80} has a no-break space. Type a space, or write \\u00a0.")
            stack[-1].items.append(token)
        if len(stack) > MAX_DEPTH or operators > MAX_OPERATORS:
            raise UsageError(
                f"the expression has over {MAX_DEPTH} levels or {MAX_OPERATORS} operators."
                " Split it, or use a fact."
            )
    if len(stack) > 1:
        raise UsageError(f'the expression has a "{stack[-1].opener}" that is never closed.')
    return stack[0]


def is_name(item: Item | None) -> bool:
    return isinstance(item, str) and item.isidentifier() and item not in KEYWORDS


def opens(item: Item | None, bracket: str) -> bool:
    return isinstance(item, Group) and item.opener == bracket


def literal(items: list[Item]) -> Any:
    """The value of a lone number or plain string, or else `None`."""
    if len(items) != 1 or not isinstance(token := items[0], str):
        return None
    if plain := re.fullmatch(r"""(["'])([^"'\\]*)\1""", token):
        return plain[2]
    return float(token) if re.fullmatch(r"\d*\.?\d+", token) else None


def render(group: Group) -> str:
    """The expression, with doubles for integers."""
    words: list[str] = []
    items, start, position = group.items, 0, 0
    while position < len(items):
        item, after_operand = items[position], position > 0 and not _is_operator(items[position - 1])
        position += 1
        if item in ("%", "/"):
            # Doubles divide by zero without an error, and `allow: 1 / 0 > 1` would hold.
            end = position + 1
            while end < len(items) and not _is_operator(items[end]):
                end += 1
            divisor = render(Group("", items[position:end]))
            if item == "%":
                words[start:] = [f"remainder({' '.join(words[start:])}, {divisor})"]
            else:
                words.append(f"/ _divisor({divisor})")
            position = end
        elif isinstance(item, Group):
            inner = render(item)
            if item.opener == "[" and after_operand:
                inner = inner.removesuffix(".0") if re.fullmatch(r"\d+\.0", inner) else f"_index({inner})"
            words.append(item.opener + inner + _CLOSERS[item.opener])
        elif (whole := _INTEGER.fullmatch(item)) and (value := _integer(whole[1])) <= EXACT:
            is_key = (
                group.opener == "{" and words[-1:] in ([], [","]) and items[position : position + 1] == [":"]
            )
            words.append(item if is_key else f"{value}.0")
        else:
            words.append(item)
            if item in _LOOSE and after_operand:
                start = len(words)
    return " ".join(words)


def _integer(digits: str) -> int:
    return int(digits, 16 if "x" in digits.lower() else 10)


def _is_operator(item: Item) -> bool:
    return isinstance(item, str) and item in _OPERATORS


def widen(value: Any) -> Any:
    """A value as CEL should see it."""
    kind = type(value)
    if kind is int:
        if abs(value) >= 2**63:
            raise ValueError("an integer has more than 63 bits, so CEL would round it")
        return float(value) if abs(value) <= EXACT else value
    if kind is dict:
        return {key: widen(item) for key, item in value.items()}
    return [widen(item) for item in value] if kind in (list, tuple) else value


def narrow(value: Any) -> Any:
    """A value as Python should see it: a whole number is an `int`."""
    kind = type(value)
    if kind is float:
        return int(value) if value.is_integer() and abs(value) <= EXACT else value
    if kind is dict:
        return {key: narrow(value[key]) for key in sorted(value, key=str)}
    return [narrow(item) for item in value] if kind is list else value
