"""Rules and limits as people write them, and as the policy holds them once they are checked."""

from __future__ import annotations

import dataclasses
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from searoom.core.durations import Duration, duration
from searoom.core.errors import UsageError, suggest
from searoom.core.model import ToolSpec
from searoom.core.people import Need
from searoom.core.values import digest
from searoom.files.mappings import fields
from searoom.files.text import within
from searoom.policy.expression import Expression
from searoom.policy.proposal import Proposal

Function: TypeAlias = Callable[[Proposal], Any]
Condition: TypeAlias = str | bool | Function | None
Facts: TypeAlias = Mapping[str, Callable[..., Any]]

ACTIONS = ("deny", "ask", "allow", "avoid")
SCOPES = ("run", "thread", "user", "agent")
LARGEST = 1e12


@dataclass(frozen=True, slots=True)
class Rule:
    """One of `allow`, `ask`, `deny` and `avoid` holds its condition: CEL, or a function of a `Proposal`.

    Args:
        tools: Names or globs. The default is every tool.
        effect: Narrows it to "read" or "write" tools.
        avoid: Makes it a soft rule: the call goes on, and `penalty` is recorded.
        reason: Told to the planner on a denial, and to whoever is asked.
        hint: Goes into the prompt. A rule may be only a hint.
        approvers: `users`, `roles`, `quorum` and `allow_self`. The default is the run's own user.
        on_timeout: "reject", "escalate" or "approve".
        escalate_to: The roles that may also decide after an escalation.
    """

    id: str
    tools: str | Sequence[str] = "*"
    _: KW_ONLY
    effect: str | None = None
    allow: Condition = None
    ask: Condition = None
    deny: Condition = None
    avoid: Condition = None
    penalty: float | None = None
    reason: str = ""
    hint: str = ""
    approvers: Mapping[str, Any] | None = None
    timeout: Duration | None = None
    on_timeout: str | None = None
    escalate_to: str | Sequence[str] | None = None


@dataclass(frozen=True, slots=True)
class Limit:
    """At most `count` calls, or at most `max` as the `sum` of an amount.

    Args:
        when: Only the calls that meet this condition take a share.
        per: "run", "thread", "user", "agent" or an expression. The default is "run"; with a window, "agent".
        window: How long a call counts. The default is for good.
    """

    id: str
    tools: str | Sequence[str] = "*"
    _: KW_ONLY
    effect: str | None = None
    when: Condition = None
    count: int | None = None
    sum: str | float | Function | None = None
    max: float | None = None
    per: str | Function | None = None
    window: Duration | None = None
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Clause:
    """A rule or a limit, ready to be evaluated."""

    id: str
    action: str
    """One of `ACTIONS`, or "hint" or "limit"."""
    tools: tuple[str, ...]
    effect: str | None
    reason: str
    condition: Function
    hint: str = ""
    need: Need = Need()
    penalty: float = 0.0
    amount: Function | None = None
    per: Function | None = None
    max: float = 0.0
    window: float | None = None

    @property
    def place(self) -> str:
        return f'{"limit" if self.action == "limit" else "rule"} "{self.id}"'

    def covers(self, name: str, effect: str) -> bool:
        return self.effect in (None, effect) and any(matches(name, each) for each in self.tools)

    def covered(self, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
        return [tool for tool in tools if self.covers(tool.name, tool.effect)]


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def build(kind: type[Rule | Limit], given: Any) -> Any:
    if isinstance(given, kind):
        return given
    found = fields(given, (field.name for field in dataclasses.fields(kind)))
    for key, value in found.items():
        if value is None:
            # An empty `approvers:` or `window:` is a slip, and its default would loosen the rule.
            raise UsageError(f'"{key}" has no value. Give it one, or leave it out.')
    return kind(**{"id": _made_up_id(found), **found})


def _made_up_id(found: Mapping[str, Any]) -> str:
    """Totals and timeouts are kept by id, so it must outlast a reordering, or a new bound or reason."""
    word = next((each for each in (*ACTIONS, "hint") if each in found), "limit")
    keys = sorted(found.keys() & {word, "tools", "effect", "approvers", "when", "sum", "per", "window"})
    return f"{word}-{digest([[key, stable(found[key])] for key in keys], 6)}"


def stable(value: Any) -> Any:
    """A form of the value that is the same in every process."""
    if isinstance(value, list | tuple | set | frozenset):
        return sorted(str(stable(each)) for each in value)
    if isinstance(value, Mapping):
        return {str(key): stable(each) for key, each in value.items()}
    if not callable(value):
        return value
    try:
        return inspect.getsource(value)
    except (OSError, TypeError):
        return getattr(value, "name", None) or getattr(value, "__qualname__", type(value).__name__)


def from_rule(rule: Rule, facts: Facts, operators: tuple[str, ...]) -> Clause:
    actions = [each for each in ACTIONS if getattr(rule, each) is not None]
    if len(actions) > 1 or not (actions or rule.hint):
        given = f"it has both {' and '.join(actions)}" if actions else "it does nothing"
        raise UsageError(f"{given}. Give a rule one of allow, ask, deny and avoid, or a hint.")
    action = actions[0] if actions else "hint"
    for key in ("approvers", "timeout", "on_timeout", "escalate_to", "penalty"):
        if getattr(rule, key) is not None and action != (owner := "avoid" if key == "penalty" else "ask"):
            raise UsageError(f'"{key}" only goes with "{owner}".')
    on_timeout = choice("on_timeout", rule.on_timeout or "reject", ("reject", "escalate", "approve"))
    if rule.on_timeout and rule.timeout is None:
        raise UsageError('"on_timeout" needs a "timeout", such as 4h.')
    if rule.escalate_to is not None and on_timeout != "escalate":
        raise UsageError('"escalate_to" only goes with "on_timeout: escalate".')
    clause = _clause(rule, action, getattr(rule, action) if actions else True, facts)
    escalate_to = operators if rule.escalate_to is None else names("escalate_to", rule.escalate_to)
    need = replace(
        Need() if rule.approvers is None else people("approvers", rule.approvers),
        rule=clause.id,
        reason=clause.reason,
        timeout=None if rule.timeout is None else duration("timeout", rule.timeout),
        on_timeout=on_timeout,
        escalate_to=escalate_to if on_timeout == "escalate" else (),
    )
    penalty = 1.0 if rule.penalty is None else _number("penalty", rule.penalty)
    return replace(clause, hint=_text("hint", rule.hint), need=need, penalty=penalty)


def from_limit(limit: Limit, facts: Facts) -> Clause:
    if limit.count is not None and (limit.sum is not None or (limit.max is not None and limit.count != 1)):
        raise UsageError('give "count: N" for calls, or "sum" and "max" for an amount, but not both.')
    if limit.max is None and (limit.count is None or limit.count is True):
        raise UsageError('it has no bound. Give "count: N", or "sum" and "max".')
    window = None if limit.window is None else duration("window", limit.window)
    per = limit.per if limit.per is not None else "agent" if window else "run"
    if isinstance(per, str) and per.isidentifier() and per != "tool":
        scope = choice("per", per, SCOPES)
        per = f'["{scope}", {"user.id" if scope == "user" else scope}]'
    amount = limit.sum if limit.sum is not None else 1
    return replace(
        _clause(limit, "limit", True if limit.when is None else limit.when, facts),
        amount=_function("sum", str(amount) if type(amount) in (int, float) else amount, facts),
        per=_function("per", per, facts),
        max=_number("count", limit.count) if limit.max is None else _number("max", limit.max),
        window=window,
    )


def _clause(given: Rule | Limit, action: str, condition: Any, facts: Facts) -> Clause:
    if not (name := _text("id", given.id)):
        raise UsageError('its "id" is empty. Give it a short name, which denials and the journal will show.')
    effect = None if given.effect is None else choice("effect", given.effect, ("read", "write"))
    source = str(condition).lower() if isinstance(condition, bool) else condition
    test = _function("when" if action == "limit" else action, source, facts)
    return Clause(name, action, names("tools", given.tools), effect, _text("reason", given.reason), test)


def _function(key: str, given: Any, facts: Facts) -> Function:
    if isinstance(given, str) and given.strip():
        return Expression(given, facts)
    if not callable(given):
        raise UsageError(f'"{key}" must be an expression, not {given!r:.80}.')
    function: Function = given
    return function


def people(key: str, given: Any) -> Need:
    with within(key):
        if isinstance(given, str | list):
            raise UsageError(
                "say whether these are people or roles, as in {users: [bob]} or {roles: [finance]}."
            )
        found = fields(given, ("users", "roles", "quorum", "allow_self"))
        users, roles = (names(each, found[each]) if each in found else () for each in ("users", "roles"))
        quorum, own = found.get("quorum", 1), found.get("allow_self", False)
        if type(quorum) is not int or quorum < 1:
            raise UsageError(f'"quorum" must be a whole number from 1, not {quorum!r:.80}.')
        if not isinstance(own, bool):
            raise UsageError(f'"allow_self" must be true or false, not {own!r:.80}.')
        if not users and not roles:
            raise UsageError('nobody is named. Give "users" or "roles", or leave it out.')
        if not roles and quorum > len(users):
            raise UsageError(f"a quorum of {quorum} can never be met by {len(users)} user(s).")
    return Need(users=users, roles=roles, quorum=quorum, allow_self=own)


def names(key: str, given: Any) -> tuple[str, ...]:
    listed = given if isinstance(given, list | tuple | set | frozenset) else [given]
    if not listed:
        raise UsageError(f'"{key}" is empty. List at least one name.')
    found = tuple(dict.fromkeys(_text(key, getattr(each, "name", each)) for each in listed))
    if not all(found) or (len(found) == 1 and given == found[0] and "," in found[0]):
        raise UsageError(f'"{key}" must be a list of names, such as [a, b].')
    return found


def choice(key: str, given: Any, known: Sequence[str]) -> Any:
    if (word := str(given).lower()) not in known:
        raise UsageError(f'"{key}" cannot be "{given!s:.80}".{suggest(word, known)}')
    return word


def _number(key: str, given: Any) -> float:
    try:
        value = math.nan if isinstance(given, bool) else float(given)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not 0 <= value <= LARGEST:
        raise UsageError(f'"{key}" must be a number from 0 to {LARGEST:g}, not {given!r:.80}.')
    return value


def _text(key: str, given: Any) -> str:
    if not isinstance(given, str) and type(given) is not int:
        raise UsageError(f'"{key}" must be text, not {given!r:.80}. Put it in quotes.')
    return str(given).strip()
