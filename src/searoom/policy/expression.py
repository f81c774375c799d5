"""Conditions in CEL: checked when they load, and evaluated so that no failed look-up is passed over."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from searoom.core.errors import SearoomError, UsageError, suggest
from searoom.core.people import User
from searoom.policy import syntax
from searoom.policy.library import FUNCTIONS
from searoom.policy.proposal import Proposal, Wanted
from searoom.policy.syntax import MACROS, Group, Item, is_name, literal, narrow, opens, widen

VARIABLES = ("args", "user", "now", "tool", "effect", "agent", "run", "thread", "untrusted", "sources")
HISTORY = ("called", "succeeded", "last", "count", "total")
PROVENANCE = ("from_user", "from_tool", "trusted")
_NATIVE = {"has": 1, "string": 1, "double": 1, "contains": 2, "startsWith": 2, "endsWith": 2, "matches": 2}
BUILT_IN = frozenset({*HISTORY, *PROVENANCE, *FUNCTIONS, *_NATIVE, *MACROS})
_USER = ("id", "roles", "attributes")
_FOREIGN = {"and": "&&", "or": "||", "not": "!", "True": "true", "False": "false", "None": "null", "=": "=="}


@dataclass(frozen=True, slots=True)
class Mention:
    """An argument or a tool that an expression names, to be checked against the agent's tools."""

    path: tuple[str, ...] = ()
    tool: str = ""
    """The tool that the argument belongs to, if it is not the one being called."""
    compared_to: Any = None


class Expression:
    def __init__(self, source: str, facts: Mapping[str, Callable[..., Any]]) -> None:
        import cel

        self.source = source
        self.mentions: list[Mention] = []
        self.guards: set[str] = set()
        """The fields whose presence it tests."""
        self.variables: set[str] = set()
        self._facts = facts
        self._functions: dict[str, Callable[..., Any]] = {
            "remainder": math.fmod,
            "_index": narrow,
            "_divisor": _divisor,
        }
        self._methods: dict[str, Callable[..., Any]] = {}
        tree = syntax.parse(source)
        self._scan(tree, frozenset())
        try:
            cel.compile(source.replace("\xa0", " "))
            self._program = cel.compile(syntax.render(tree))
        except ValueError as error:
            cause = re.search(
                r"<input>:(\d+):(\d+): (?:Syntax error: )?(.*?)(?: expecting.*)?$", str(error), re.M
            )
            where = f"{cause[3]}, at line {cause[1]}, column {cause[2]}" if cause else "it cannot be parsed"
            raise UsageError(f"{source!r:.200} is not valid CEL: {where}.") from None
        used = self._program.functions()
        self._functions = {name: each for name, each in self._functions.items() if name in used}

    def __call__(self, proposal: Proposal) -> Any:
        variables = proposal._converted
        for name in self.variables - variables.keys():
            variables[name] = _variable(name, getattr(proposal, name))
        methods = {name: partial(method, proposal) for name, method in self._methods.items()}
        return self._execute({name: variables[name] for name in self.variables}, methods)

    def settled(self, user: User, tool: str, effect: str) -> bool | None:
        """Its value if these alone decide it. CEL's `&&` and `||` pass over the names that are left out."""
        try:
            value = self._execute({"user": _variable("user", user), "tool": tool, "effect": effect}, {})
        except Exception:
            return None
        return value if isinstance(value, bool) else None

    def _execute(self, variables: dict[str, Any], methods: Mapping[str, Callable[..., Any]]) -> Any:
        failures: list[BaseException] = []

        def guarded(function: Callable[..., Any], *args: Any) -> Any:
            # Kept aside, because CEL would let `|| true` absorb the failure.
            if not failures:
                try:
                    value = function(*map(narrow, args))
                    return value if function is narrow else widen(value)
                except (Exception, Wanted) as error:
                    failures.append(error)
            return None

        functions = {name: partial(guarded, each) for name, each in {**self._functions, **methods}.items()}
        try:
            value = self._program.execute(variables | functions)
        except Exception as error:
            if not failures:
                raise _explained(error) from None
        if failures:
            raise failures[0]
        return narrow(value)

    def _scan(self, group: Group, bound: frozenset[str]) -> None:
        items = group.items
        for position, item in enumerate(items):
            member = position > 0 and items[position - 1] == "."
            following = items[position + 1] if position + 1 < len(items) else None
            if isinstance(item, Group):
                macro = position > 1 and items[position - 2] == "." and str(items[position - 1]) in MACROS
                self._scan(item, bound | {str(item.items[0])} if macro and item.items else bound)
            elif item in _FOREIGN and not member:
                raise UsageError(f'CEL has no "{item}". Write "{_FOREIGN[item]}".')
            elif is_name(item) and isinstance(following, Group) and opens(following, "("):
                items[position] = self._function(item, following.parts(), member)
            elif is_name(item) and not member and item not in bound:
                self._reference(item, items[:position], items[position + 1 :])

    def _function(self, name: str, parts: list[list[Item]], member: bool) -> str:
        """Returns the name to call it by, which is its own only for CEL's."""
        alias, count = f"_{name}", len(parts) + member
        if name in self._facts and not member:
            _check_arity(name, self._facts[name], count)
            alias = f"_fact_{name}"
            self._methods[alias] = lambda proposal, *args: proposal.fact(name, *args)
        elif name in HISTORY + PROVENANCE:
            self._methods[alias] = getattr(Proposal, name)
            _check_arity(name, partial(self._methods[alias], None), count)
            self._note_tools(name, parts)
        elif name in FUNCTIONS:
            _check_arity(name, FUNCTIONS[name], count)
            self._functions[alias] = FUNCTIONS[name]
        elif name in _NATIVE or name in MACROS:
            if _NATIVE.get(name, count) != count or (name in MACROS and not member):
                raise UsageError(f"{name}() is called with the wrong arguments.")
            if name == "has":
                self.guards.add(str(parts[0][-1]))
            return name
        else:
            close = suggest(name, [*self._facts, *BUILT_IN])
            advice = close if "Did you" in close else f' Pass it as facts={{"{name}": function}}.'
            raise UsageError(f'there is no fact or function "{name}".{advice}')
        return alias

    def _note_tools(self, name: str, parts: list[list[Item]]) -> None:
        if name in ("from_user", "trusted") or not parts:
            return
        if not isinstance(tool := literal(parts[-1 if name == "from_tool" else 0]), str):
            return
        names = [literal(parts[1])] if name == "total" else []
        if name != "from_tool" and isinstance(match := parts[-1][0], Group) and opens(match, "{"):
            names += [literal(pair[:1]) for pair in match.parts()]
        self.mentions += [
            Mention((), tool),
            *(Mention((each,), tool) for each in names if isinstance(each, str)),
        ]

    def _reference(self, name: str, before: list[Item], rest: list[Item]) -> None:
        if name not in VARIABLES:
            if name in self._facts:
                raise UsageError(f'"{name}" is a fact, so call it: {name}(...).')
            raise UsageError(f'there is no variable "{name}".{suggest(name, VARIABLES)}')
        self.variables.add(name)
        path: list[str] = []
        while rest:
            if rest[0] == "." and len(rest) > 1 and is_name(rest[1]) and not opens([*rest, None][2], "("):
                path.append(str(rest[1]))
                rest = rest[2:]
            elif isinstance(index := rest[0], Group) and isinstance(key := literal(index.items), str):
                path.append(key)
                rest = rest[1:]
            else:
                break
        if before[-1:] == ["in"] and isinstance(key := literal(before[-2:-1]), str):
            self.guards.add(key)
        alone = before[-1:] in ([], ["&&"], ["||"]) and rest[2:3] in ([], ["&&"], ["||"])
        other = literal(rest[1:2]) if alone and rest[:1] in (["=="], ["!="]) else None
        if name == "args" and path:
            self.mentions.append(Mention(tuple(path), compared_to=other))
        elif name == "tool" and isinstance(other, str):
            self.mentions.append(Mention((), other))
        elif name == "user" and path and path[0] not in _USER:
            raise UsageError(f'user has no field "{path[0]}".{suggest(path[0], _USER)}')
        elif name not in ("args", "user") and path:
            raise UsageError(f'{name} has no field "{path[0]}". Use {name} itself.')


def _divisor(value: Any) -> Any:
    if value == 0:
        raise SearoomError("it divides by zero")
    return value


def _explained(error: Exception) -> SearoomError:
    if isinstance(error, KeyError):
        return SearoomError(f"there is no field {error!s:.80}")
    if isinstance(error, TypeError):
        return SearoomError("an operator got a null, a NaN or values of different types")
    return SearoomError(str(error).split(". ")[0][:200])


def _variable(name: str, value: Any) -> Any:
    if name == "user":
        return {"id": value.id, "roles": list(value.roles), "attributes": widen(value.attributes)}
    return widen(value)


def _check_arity(name: str, function: Callable[..., Any], count: int) -> None:
    try:
        signature = inspect.signature(function)
    except ValueError:
        return  # Some built-in functions do not say what they take.
    try:
        signature.bind(*range(count))
    except TypeError as error:
        raise UsageError(f"{name}() cannot be called with {count} argument(s): {error}.") from None
