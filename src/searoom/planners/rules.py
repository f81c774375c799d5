"""A planner made of patterns and functions. It calls no model, and says so when it is unsure."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from string import Formatter
from typing import Any

from searoom.core import offload
from searoom.core.checks import compiled
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, NoPlan
from searoom.core.errors import UsageError, suggest
from searoom.core.messages import Call
from searoom.core.tools import Tool, name_of
from searoom.core.values import Json, as_text
from searoom.planners.consulting import worked

MAX_MATCHED = 2000
"""A longer message says more than a pattern can see, and could make one backtrack for a long time."""


class When:
    """When the message matches `pattern`, in any letter case, call a tool, ask, or answer.

    Args:
        pattern: A regular expression. Its named groups are the call's arguments.
        call: The tool to call. If the call fails, the rule has no plan.
        answer: A format string over the groups and `result`, or a function of the result. The default is
            the result itself.
        ask: A question for the user.
        name: How decisions refer to the rule.
    """

    def __init__(
        self,
        pattern: str,
        *,
        call: Tool | Callable[..., Any] | str | None = None,
        answer: str | Callable[[Json], Any] | None = None,
        ask: str | None = None,
        name: str | None = None,
    ) -> None:
        self._pattern = compiled(pattern, re.IGNORECASE)
        if (call is None and answer is None) == (ask is None):
            raise UsageError(f"The rule {pattern!r} needs call= or answer=, or else ask=.")
        if ask is not None and not isinstance(ask, str):
            raise UsageError(f"The rule {pattern!r} needs its question as text.")
        _check_template(pattern, ask, [*self._pattern.groupindex])
        _check_template(pattern, answer, [*self._pattern.groupindex, *(["result"] if call else [])])
        self._tool = None if call is None else name_of(call)
        self._answer, self._ask, self._name = answer, ask, name or self._tool or pattern

    def _decide(self, context: Context, match: re.Match[str]) -> Decision | None:
        groups = match.groupdict("")
        steps, result = context.since_message, None
        if self._ask:
            return None if steps else Ask(self._ask.format(**groups))
        if self._tool and not steps:
            given = {name: value for name, value in match.groupdict().items() if value is not None}
            return Act([Call(self._tool, given)])
        if steps:
            if steps[-1].decision.by != f"rule:{self._name}" or not steps[-1].calls:
                return None
            if not worked(steps[-1].calls[0]):
                return NoPlan(f"{self._tool} failed: {as_text(steps[-1].calls[0].result)}")
            result = steps[-1].calls[0].result
        if isinstance(self._answer, str):
            try:
                return Answer(self._answer.format(**groups | {"result": result}))
            except (LookupError, AttributeError, TypeError, ValueError) as error:
                return NoPlan(f"The result does not fit the answer {self._answer!r}: {error!r}")
        return Answer(self._answer(result) if self._answer else result)


def _check_template(pattern: str, template: Any, known: list[str]) -> None:
    try:
        parts = list(Formatter().parse(template)) if isinstance(template, str) else []
    except ValueError as error:
        raise UsageError(f"The rule {pattern!r}: {error} in {template!r}. Double a literal brace.") from error
    for _, field, _, _ in parts:
        if field is not None and (name := re.split(r"[.\[]", field)[0]) not in known:
            raise UsageError(
                f'The rule {pattern!r} has no group "{name}" for {template!r}.{suggest(name, known)}'
            )


class RulePlanner:
    """Decides by `rules`, with no model: its functions in order, and then its patterns.

    A function takes the `Context`, and returns a decision, a `Call`, or `None` to pass. If no pattern
    matches, or several do, it has no plan.
    """

    def __init__(self, *rules: When | Callable[[Context], Any]) -> None:
        for rule in rules:
            if not isinstance(rule, When) and not callable(rule):
                raise UsageError(
                    f"{rule!r:.100} is not a rule. Pass each When or function as its own argument."
                )
        self._patterns = [rule for rule in rules if isinstance(rule, When)]
        self._functions = [
            (getattr(rule, "__name__", type(rule).__name__), rule)
            for rule in rules
            if not isinstance(rule, When)
        ]
        self._names = (*(name for name, _ in self._functions), *(rule._name for rule in self._patterns))

    async def plan(self, context: Context) -> Decision:
        for name, function in self._functions:
            decision = await offload.resolved(function(context))
            if decision is not None:
                return self._signed(Act([decision]) if isinstance(decision, Call) else decision, name)
        if len(context.message) > MAX_MATCHED:
            return NoPlan("The message is too long for a rule to be sure of.", by="rules")
        matches = [
            (rule, match) for rule in self._patterns if (match := rule._pattern.search(context.message))
        ]
        if len(matches) > 1:
            return NoPlan(f"Several rules match: {', '.join(rule._name for rule, _ in matches)}.", by="rules")
        for rule, match in matches:
            if decision := rule._decide(context, match):
                return self._signed(
                    replace(decision, evidence=(f'"{match[0]}" matches the pattern',)), rule._name
                )
        return NoPlan("No rule applies.", by="rules", options=self._names)

    def _signed(self, decision: Any, name: str) -> Decision:
        if not isinstance(decision, Decision):
            raise UsageError(
                f'The rule "{name}" returned {decision!r:.100}. Return a decision, a Call or None.'
            )
        return replace(decision, by=decision.by or f"rule:{name}", options=decision.options or self._names)
