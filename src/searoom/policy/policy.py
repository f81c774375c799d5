"""Judges a call by the rules. It only reads: the gate records, reserves and asks."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from searoom.core import offload
from searoom.core.authority import Case, Charge, Verdict
from searoom.core.durations import Duration, duration
from searoom.core.errors import SearoomError, UsageError, suggest
from searoom.core.model import ToolSpec
from searoom.core.people import OPERATOR, Need, User
from searoom.core.secrets import describe
from searoom.core.tools import Tool
from searoom.core.values import Args, as_text, canonical, digest, jsonable
from searoom.files.mappings import fields, read_yaml
from searoom.files.text import within
from searoom.policy import fit
from searoom.policy.expression import Expression
from searoom.policy.proposal import Proposal, Wanted
from searoom.policy.rules import (
    ACTIONS,
    Clause,
    Facts,
    Function,
    Limit,
    Rule,
    build,
    choice,
    from_limit,
    from_rule,
    people,
    stable,
)
from searoom.policy.syntax import narrow

MAX_FACTS = 100
MAX_FACT_SIZE = 1_000_000
UNRECORDED = "was not recorded"
_ORDER = (*ACTIONS, "limit")


class Policy:
    """What may run, and who must approve. Deny beats ask, and ask beats allow, in any order.

    Args:
        rules: Each is a `Rule`, or a mapping with its keys.
        limits: Each is a `Limit`, or a mapping with its keys.
        default: For a call that no rule matches: `{"read": "allow", "write": "ask"}`, or one word for both.
        operators: The `users` and `roles` who take escalations and settle calls in doubt.
        facts: Sync or async functions, with positional arguments, that conditions can call by name.
        fact_timeout: How long one look-up may take before the call is denied.
        version: A label, to which a digest of the rules is added.
        name: What error messages call it.
    """

    name: str
    """Internal. What error messages call it."""
    path: Path | None
    """Internal. The file that it was read from, which the agent's own tools may not change."""
    facts: dict[str, Callable[..., Any]]
    """Internal. The functions that conditions can call."""
    default: dict[str, str]
    """Internal. The verdict for each effect, when no rule matches."""
    operators: Need | None
    """Internal. Who takes escalations and settles calls in doubt."""
    clauses: dict[str, Clause]
    """Internal. The rules and limits, once checked."""
    windowed: bool
    """Internal. Whether a limit has a window."""

    def __init__(
        self,
        rules: Sequence[Rule | Mapping[str, Any]] = (),
        limits: Sequence[Limit | Mapping[str, Any]] = (),
        *,
        default: str | Mapping[str, str] | None = None,
        operators: Mapping[str, Any] | None = None,
        facts: Facts | None = None,
        fact_timeout: Duration = 10,
        version: str = "",
        name: str = "the policy",
    ) -> None:
        self.name, self._label = name, version
        self.path = None
        with within(name):
            self.facts = _checked_facts({} if facts is None else facts)
            self._patience = duration("fact_timeout", fact_timeout)
            self.default = _checked_default({} if default is None else default)
            self.operators = None if operators is None else people("operators", operators)
            if self.operators and self.operators.quorum > 1:
                raise UsageError('operators: there is no "quorum" here, as one operator decides.')
        self._written: list[Rule | Limit] = []
        self.clauses = {}
        for kind, listed in ((Rule, rules), (Limit, limits)):
            self._add(kind, () if listed is None else listed)
        self.windowed = any(clause.window for clause in self.clauses.values())
        self.covering = lru_cache(4096)(self._find)
        """Internal. The rules and limits for a tool's name and effect, in the order that they are judged."""

    @classmethod
    def load(cls, path: str | os.PathLike[str], facts: Facts | None = None) -> Self:
        """Read a policy file. Its keys are the arguments of `Policy`."""
        document = read_yaml(path)
        with within(str(path)):
            keys = ("default", "rules", "limits", "operators", "fact_timeout", "version")
            if document is None:
                # As a failed copy leaves it. The defaults would quietly stand in for every denial.
                raise UsageError('the file is empty. For the defaults alone, write "rules: []".')
            found = fields(document, keys)
            for key in found.keys() - {"rules", "limits"}:
                if found[key] is None:
                    raise UsageError(f'"{key}" has no value. Give it one, or leave it out.')
        policy = cls(**found, facts=facts, name=str(path))
        policy.path = Path(path).expanduser().resolve()
        return policy

    def with_facts(self, facts: Facts) -> Self:
        """A copy in which some facts are looked up by other functions, such as a test's."""
        changed = copy.copy(self)
        changed.facts = self.facts | _checked_facts(facts)
        return changed

    def _add(self, kind: type[Rule | Limit], listed: Any) -> None:
        word = kind.__name__.lower()
        if not isinstance(listed, list | tuple):
            raise UsageError(f'{self.name}: "{word}s" must be a list, with a "-" before each {word}.')
        operators = (self.operators.roles if self.operators else ()) or (OPERATOR,)
        for number, given in enumerate(listed, 1):
            name = given.get("id") if isinstance(given, Mapping) else getattr(given, "id", None)
            with within(f'{self.name}, {word} "{name!s:.80}"' if name else f"{self.name}, {word} {number}"):
                item = build(kind, given)
                clause = (
                    from_rule(item, self.facts, operators) if kind is Rule else from_limit(item, self.facts)
                )
                if self.clauses.setdefault(clause.place, clause) is not clause:
                    clash = "has the same id" if name else "is like it"
                    raise UsageError(f'another {word} {clash}. Give each its own "id".')
            self._written.append(item)

    def _find(self, name: str, effect: str) -> list[Clause]:
        found = (
            each for each in self.clauses.values() if each.action != "hint" and each.covers(name, effect)
        )
        return sorted(found, key=lambda clause: _ORDER.index(clause.action))

    @cached_property
    def version(self) -> str:
        """Changes when the rules do."""
        written = [
            [stable(getattr(each, f.name)) for f in dataclasses.fields(each)] for each in self._written
        ]
        return f"{self._label}+{digest([written, self.default, self.operators])}".removeprefix("+")

    def validate(self, tools: Sequence[ToolSpec], *, complete: bool = True) -> None:
        """Internal. Raise for a rule that does not fit the tools. Unless `complete`, more may appear."""
        for clause in self.clauses.values():
            with within(f"{self.name}, {clause.place}"):
                fit.check(clause, tools, complete)

    def hides(self, tool: ToolSpec, user: User) -> bool:
        """Internal. Whether every call to this tool by this user would be denied."""
        possible = self.default[tool.effect] != "deny"
        for clause in self.covering(tool.name, tool.effect):
            if clause.action == "deny" or (clause.action in ("ask", "allow") and not possible):
                test = clause.condition
                value = test.settled(user, tool.name, tool.effect) if isinstance(test, Expression) else None
                if clause.action == "deny" and value:
                    return True
                possible = possible or (clause.action != "deny" and value is not False)
        return not possible

    def hints(self, tools: Sequence[ToolSpec]) -> str:
        """Internal. The hints, and the reasons of soft rules, that bear on these tools."""
        lines = (
            f"- {text}"
            for clause in self.clauses.values()
            if (text := clause.hint or (clause.reason if clause.action == "avoid" else ""))
            and ((clause.tools == ("*",) and not clause.effect) or clause.covered(tools))
        )
        return "\n".join(dict.fromkeys(lines))

    async def judge(self, case: Case) -> Verdict:
        """Internal. The first denial ends the check, so that no later rule looks up, or gives away, more."""
        known: Args = {} if case.facts is None else dict(case.facts)
        proposal = Proposal(case, known)
        met: dict[str, list[Clause]] = {action: [] for action in _ORDER}
        charges = []

        async def value(function: Function) -> Any:
            while True:
                try:
                    found = function(proposal)
                    return await found if inspect.isawaitable(found) else found
                except Wanted as wanted:
                    if case.facts is not None:
                        raise SearoomError(f"the fact {wanted.key:.200} {UNRECORDED}") from None
                    if len(known) >= MAX_FACTS:
                        raise SearoomError(f"it needs more than {MAX_FACTS} look-ups") from None
                    known[wanted.key] = await self._look_up(wanted)

        for clause in self.covering(case.tool.name, case.tool.effect):
            try:
                holds = await value(clause.condition)
                if not isinstance(holds, bool):
                    raise SearoomError(f"its condition gave {type(holds).__name__}, not true or false")
                if holds and clause.amount and clause.per:
                    charges.append(_charge(clause, await value(clause.amount), await value(clause.per)))
            except Exception as error:
                reason = f"The {clause.place} could not be checked: {describe(error).rstrip('.')}."
                if absent := sorted(key for key, found in known.items() if found is None):
                    reason += f" Nothing was found for {', '.join(absent):.200}."
                return Verdict("deny", (clause.id,), reason, facts=known)
            if holds and clause.action == "deny":
                return Verdict(
                    "deny", (clause.id,), clause.reason or f"The {clause.place} forbids it.", facts=known
                )
            if holds:
                met[clause.action].append(clause)

        deciding = met["ask"] or met["allow"]
        action: Any = deciding[0].action if deciding else self.default[case.tool.effect]
        if action == "deny":
            return Verdict("deny", (), f"No rule allows this call to {case.tool.name}.", facts=known)
        return Verdict(
            action,
            tuple(clause.id for clause in deciding),
            " ".join(dict.fromkeys(clause.reason for clause in deciding if clause.reason)),
            tuple(clause.need for clause in met["ask"]) or ((Need(),) if action == "ask" else ()),
            tuple(charges),
            known,
            {clause.id: clause.penalty for clause in met["avoid"]},
        )

    async def _look_up(self, wanted: Wanted) -> Any:
        name = wanted.name
        if name not in self.facts:
            raise SearoomError(f'there is no fact "{name}".{suggest(name, self.facts)}')
        timer = asyncio.timeout(self._patience)
        try:
            async with timer:
                found = jsonable(await offload.call(self.facts[name], *wanted.arguments))
        except (Exception, asyncio.CancelledError, SystemExit) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            cause = f"no answer in {self._patience:g} s" if timer.expired() else describe(error)
            raise SearoomError(f"the fact {wanted.key:.200} failed ({cause})") from None
        if len(as_text(found)) > MAX_FACT_SIZE:
            raise SearoomError(f"the fact {name} is too large to journal. Return only what the rules need")
        return found


def _charge(limit: Clause, amount: Any, key: Any) -> Charge:
    if isinstance(amount, bool) or not isinstance(amount, int | float) or not math.isfinite(amount):
        raise SearoomError(f"its amount is {amount!r:.50}, not a finite number")
    return Charge(limit.id, canonical(narrow(jsonable(key))), amount, limit.max, limit.window, limit.reason)


def _checked_facts(facts: Any) -> dict[str, Callable[..., Any]]:
    if not isinstance(facts, Mapping):
        raise UsageError('"facts" must map names to functions, as in facts={"order": get_order}.')
    for name, function in facts.items():
        if not (isinstance(name, str) and name.isidentifier() and name.isascii() and callable(function)):
            raise UsageError(f"the fact {name!r:.80} must be a function, under a name such as order_status.")
    # A `Tool` is called through, so that a read can double as a fact.
    return {name: each.function if isinstance(each, Tool) else each for name, each in facts.items()}


def _checked_default(given: Any) -> dict[str, str]:
    with within("default"):
        found = (
            {"read": given, "write": given} if isinstance(given, str) else fields(given, ("read", "write"))
        )
        found = {"read": "allow", "write": "ask"} | found
        return {effect: choice(effect, word, ("allow", "ask", "deny")) for effect, word in found.items()}
