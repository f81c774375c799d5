"""Example calls with the verdict that each should get. No tool runs, and nothing is stored."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from searoom.core.authority import Case, Verdict
from searoom.core.errors import ToolError, UsageError, suggest
from searoom.core.events import Attempted, Returned
from searoom.core.messages import Call
from searoom.core.model import ToolSpec
from searoom.core.people import LOCAL, User
from searoom.core.tools import Tool
from searoom.core.trail import CallRecord, Trail
from searoom.core.values import Args, jsonable
from searoom.files.mappings import fields, read_yaml
from searoom.files.text import within
from searoom.policy.library import timestamp
from searoom.policy.policy import Policy
from searoom.policy.rules import choice, names

_KEYS = ("name", "tool", "args", "user", "now", "said", "earlier", "facts", "expect", "rule")


@dataclass(frozen=True, slots=True)
class Outcome:
    name: str
    expected: str
    got: str
    passed: bool


async def try_cases(
    path: str | os.PathLike[str], policy: Policy, tools: Mapping[str, Tool], agent: str
) -> list[Outcome]:
    listed = read_yaml(path)
    if not listed or not isinstance(listed, list):
        raise UsageError(f'{path}: expected a list of cases, each with a "-", a tool, args and expect.')
    outcomes = []
    for number, given in enumerate(listed, 1):
        with within(f"{path}, case {number}"):
            case = fields(given, _KEYS)
            expected = choice("expect", case.get("expect", ""), ("allow", "ask", "deny"))
            rules = names("rule", case["rule"]) if "rule" in case else ()
            verdict = await _judge(case, policy, tools, agent)
        # A rule that breaks denies too, and must not pass for one that works.
        broken = " could not be checked: " in verdict.reason
        got = f"{verdict.action} by {', '.join(verdict.rules) or 'default'}"
        outcomes.append(
            Outcome(
                str(case.get("name") or f"case {number}"),
                f"{expected} by {', '.join(rules)}" if rules else expected,
                f"{got}: {verdict.reason}" if verdict.reason else got,
                verdict.action == expected and set(rules) <= set(verdict.rules) and not broken,
            )
        )
    return outcomes


async def _judge(given: Args, policy: Policy, tools: Mapping[str, Tool], agent: str) -> Verdict:
    stubs = _expect(given, "facts", dict)
    for name in stubs.keys() - policy.facts:
        raise UsageError(f'the policy has no fact "{name}".{suggest(str(name), policy.facts)}')
    policy = policy.with_facts({name: lambda *_, value=value: value for name, value in stubs.items()})
    try:
        now = timestamp(str(given["now"])).timestamp() if "now" in given else time.time()
    except ValueError:
        raise UsageError('"now" must be a time such as 2026-05-15T15:00:00Z.') from None
    trail, said = Trail(), given.get("said") or []
    trail.said += map(str, said if isinstance(said, list) else [said])
    case = Case(*_call(given, tools), _user(given.get("user")), now, agent, "run", "thread", trail)
    used: Counter[tuple[str, str]] = Counter()
    for each in _expect(given, "earlier", list):
        earlier = fields(each, ("tool", "args", "result"))
        spec, args = _call(earlier, tools)
        for charge in (await policy.judge(replace(case, tool=spec, args=args))).charges:
            used[charge.limit, charge.key] += max(charge.amount, 0)  # type: ignore[assignment]
        untrusted = spec.name in tools and tools[spec.name].untrusted
        _remember(trail, spec, args, jsonable(earlier.get("result")), untrusted, now)
    verdict = await policy.judge(case)
    for charge in verdict.charges:
        if round(used[charge.limit, charge.key] + max(charge.amount, 0), 6) > charge.max:
            return Verdict("deny", (charge.limit,), f"It would go above {charge.max:.15g}.")
    return verdict


def _call(given: Args, tools: Mapping[str, Tool]) -> tuple[ToolSpec, Args]:
    if not (name := str(given.get("tool") or "")):
        raise UsageError(f'it has no "tool".{suggest("", tools)}')
    if (tool := tools.get(name) or tools.get(name.removesuffix(".undo"))) is None:
        raise UsageError(f'there is no tool "{name}".{suggest(name, tools)}')
    try:
        return replace(tool.spec, name=name), tool.bind(jsonable(_expect(given, "args", dict)))[0]
    except ToolError as error:
        raise UsageError(str(error)) from None


def _remember(trail: Trail, tool: ToolSpec, args: Args, result: Any, untrusted: bool, at: float) -> None:
    record = CallRecord("run", str(len(trail.results)), Call(tool.name, args), args, at)
    record.attempt = Attempted(record.path, args, "") if tool.effect == "write" else None
    record.returned = Returned(record.path, tool.name, result, untrusted=untrusted)
    trail.add(record)
    trail.results.append(record)
    if untrusted:
        trail.untrusted[tool.name] = None


def _user(given: Any) -> User:
    if not isinstance(given, Mapping):
        return LOCAL if given is None else User(str(given))
    found = fields(given, ("id", "roles", "attributes"))
    roles = names("roles", found["roles"]) if found.get("roles") else ()
    return User(str(found.get("id", LOCAL.id)), roles, jsonable(_expect(found, "attributes", dict)))


def _expect(given: Args, key: str, kind: type) -> Any:
    if not isinstance(value := given.get(key) or kind(), kind):
        raise UsageError(f'"{key}" must be a {"list" if kind is list else "mapping"}, not {value!r:.80}.')
    return value
