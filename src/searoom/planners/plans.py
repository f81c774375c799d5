"""A typed plan: calls with dependencies and expected outcomes, and the checks on it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from searoom.core.context import Context
from searoom.core.messages import Call
from searoom.core.values import Json, as_text, shorten
from searoom.planners.consulting import misfit

LONGEST = 200
_REFERENCE = re.compile(r"\$([A-Za-z_][\w-]*)((?:\.[\w-]+)*)")


@dataclass
class PlanStep:
    """One call in a plan."""

    id: str
    """What other steps call this one."""
    tool: str
    """The name of the tool to call."""
    args: dict[str, Any] = field(default_factory=dict)
    """The arguments, where `"$order.total"` stands for a field of the result of the step `order`."""
    _: KW_ONLY
    after: list[str] = field(default_factory=list)
    """The ids of the steps that must come first."""
    expect: dict[str, Any] | str | bool | int | float | None = None
    """What the result must be. An object need only have these fields, and `None` takes any success."""


@dataclass
class Revision:
    """A change to the plan, or else a question or the answer."""

    steps: list[PlanStep] = field(default_factory=list)
    """New steps, and those that replace the step with the same id."""
    _: KW_ONLY
    drop: list[str] = field(default_factory=list)
    """The ids of steps to take out."""
    question: str = ""
    """With no steps, what to ask the user."""
    answer: str = ""
    """With no steps, the run's answer."""


@dataclass(frozen=True)
class Situation:
    """How a plan stands, by step id. Made by `RevisingPlanner`."""

    results: Mapping[str, Json]
    """The results of the steps that are done."""
    broken: Mapping[str, str]
    """What went wrong with each step that must be replaced or dropped."""
    todo: Mapping[str, PlanStep]
    """The steps that are not done, the broken ones too."""
    written: Mapping[str, Json]
    """The results of the broken steps that are writes which did happen, but not as expected."""


def repeats(situation: Situation, step: PlanStep) -> bool:
    """Whether the step is a write that did happen, again, with only its expectation open to change."""
    old = situation.todo.get(step.id) if step.id in situation.written else None
    return old is not None and (old.tool, old.args) == (step.tool, step.args)


def references(value: Json, ids: Collection[str]) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from references(part, ids)
    elif isinstance(value, str) and (match := _REFERENCE.fullmatch(value)) and (match[1] in ids or match[2]):
        # "$HOME" may be plain text, but "$ordr.total" is a slip, and must be seen as one.
        yield match[1]


def needs(step: PlanStep, ids: Collection[str]) -> list[str]:
    return [*step.after, *references(step.args, ids)]


def filled(value: Json, results: Mapping[str, Json]) -> Json:
    """Put results in place of references. Raises `LookupError` for a field that is not there."""
    if isinstance(value, dict):
        return {name: filled(part, results) for name, part in value.items()}
    if isinstance(value, list):
        return [filled(part, results) for part in value]
    if not (isinstance(value, str) and (match := _REFERENCE.fullmatch(value)) and match[1] in results):
        return value
    found = results[match[1]]
    for name in match[2].split(".")[1:]:
        try:
            found = found[int(name) if isinstance(found, list) else name]
        except (LookupError, TypeError, ValueError):
            raise LookupError(f'There is no {value}: the result of "{match[1]}" has no "{name}".') from None
    return found


def surprise(step: PlanStep, result: Json) -> str | None:
    """How a result differs from what its step expects."""
    if step.expect is None or _matches(step.expect, result):
        return None
    return f"It ran, but gave {shorten(as_text(result), 300)}, not the expected {as_text(step.expect)}."


def _matches(expected: Json, result: Json) -> bool:
    if isinstance(expected, dict):
        return isinstance(result, dict) and all(_matches(part, result.get(k)) for k, part in expected.items())
    return bool(expected == result)


def revised(situation: Situation, revision: Revision) -> dict[str, PlanStep]:
    """What is left to do. A broken step that the revision does not replace is dropped."""
    new = {step.id: step for step in revision.steps}
    gone = {*revision.drop, *situation.broken} - new.keys()
    return {name: step for name, step in {**situation.todo, **new}.items() if name not in gone}


def flaw(context: Context, situation: Situation, revision: Revision, denied: Sequence[Call]) -> str | None:
    """Why the plan could not be carried out after this revision."""
    if not revision.steps and (revision.question or revision.answer):
        return None
    todo, given = revised(situation, revision), set()
    if len(todo) > LONGEST:
        return f"A plan may have {LONGEST} steps at most. Plan the first part only."
    ids = {*todo, *situation.todo, *situation.results}
    for step in revision.steps:
        if step.id in situation.results:
            return f'The step "{step.id}" is done, and will not run again. Give a new step a new id.'
        if step.id in given:
            return f'Two steps have the id "{step.id}".'
        given.add(step.id)
        if repeats(situation, step) and surprise(step, situation.written[step.id]):
            return (
                f'The step "{step.id}" has had its effect. To accept its result, make `expect` fit that.'
                " Only if it must happen a second time, give it a new id."
            )
        later = [name for name, value in step.args.items() if any(references(value, ids))]
        if fault := misfit(context, Call(step.tool, step.args), later):
            return f'Step "{step.id}": {fault}'
        if Call(step.tool, step.args) in denied:
            return f'Step "{step.id}": this call was denied, and would be again.'
    graph = {name: needs(step, ids) for name, step in todo.items()}
    for name, earlier in graph.items():
        if missing := [each for each in earlier if each not in todo and each not in situation.results]:
            return (
                f'Step "{name}" depends on "{missing[0]}", which is not in the plan. Add that, or change it.'
            )
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return f"The plan has a cycle: {' -> '.join(error.args[1])}."
    return None if todo else "Nothing is left to do. Give more steps, a question or the answer."
