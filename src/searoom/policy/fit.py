"""Checks a rule against an agent's tools. A misspelt name would otherwise make a denial that never fires."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from searoom.core.errors import UsageError, suggest
from searoom.core.model import ToolSpec
from searoom.core.values import Args, Json
from searoom.policy.expression import Expression, Mention
from searoom.policy.rules import Clause, matches


def with_compensations(tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    return [*tools, *(replace(tool, name=f"{tool.name}.undo") for tool in tools if tool.effect == "write")]


def check(clause: Clause, tools: Sequence[ToolSpec], complete: bool) -> None:
    every = {tool.name: tool for tool in with_compensations(tools)}
    expressions = [
        each for each in (clause.condition, clause.amount, clause.per) if isinstance(each, Expression)
    ]
    mentions = [mention for each in expressions for mention in each.mentions]
    for name in (*clause.tools, *(mention.tool for mention in mentions if mention.tool)):
        if complete and not any(matches(each, name) for each in every):
            known = list(every) if "." in name else [tool.name for tool in tools]
            if name in clause.tools and _is_precaution(name, known):
                continue
            raise UsageError(f'there is no tool "{name}".{suggest(name, known)}')
    covered = clause.covered(list(every.values()))
    if complete and clause.effect and not covered and not any("*" in name for name in clause.tools):
        raise UsageError(f"none of its tools is a {clause.effect}, so it would never apply.")
    guards = {name for each in expressions for name in each.guards}
    selective = any(each.variables & {"tool", "effect"} for each in expressions)
    for mention in mentions:
        owners = [every[name] for name in every if matches(name, mention.tool)] if mention.tool else covered
        problems = [problem for tool in owners if (problem := _problem(tool, mention))]
        # A rule over several tools may name an argument that only some have, if it tests for that first.
        tested = not mention.tool and (selective or guards.intersection(mention.path))
        unseen = not complete and not mention.tool and not every.keys() >= set(clause.tools)
        if problems and (not tested or (len(problems) == len(owners) and not unseen)):
            shared = len(problems) < len(owners) and not mention.tool
            advice = f" Narrow the tools, or test has(args.{'.'.join(mention.path)}) first." if shared else ""
            raise UsageError(problems[0] + advice)


def _is_precaution(pattern: str, known: Sequence[str]) -> bool:
    """A glob such as `delete_*` may wait for tools to come, unless it looks like a slip for one here."""
    stem = pattern.replace("*", "").lower()
    parts = [name[at : at + len(stem)].lower() for name in known for at in range(len(name))]
    return "*" in pattern and not get_close_matches(stem, parts, 1, 0.75)


def _problem(tool: ToolSpec, mention: Mention) -> str:
    schemas = list(_variants(tool.parameters, tool.parameters))
    for depth, name in enumerate(mention.path):
        known = {key: each for schema in schemas for key, each in schema.get("properties", {}).items()}
        if name not in known:
            if any(map(_is_open, schemas)):
                return ""
            return (
                f'{tool.name} has no argument "{".".join(mention.path[: depth + 1])}".{suggest(name, known)}'
            )
        choices = (schema["properties"][name] for schema in schemas if name in schema.get("properties", {}))
        schemas = [variant for each in choices for variant in _variants(each, tool.parameters)]
    value, name = mention.compared_to, ".".join(mention.path)
    if value is None or any(_admits(schema, value) for schema in schemas):
        return ""
    if isinstance(value, str):
        options = [str(each) for schema in schemas for each in schema.get("enum", ())]
        return f'the argument "{name}" of {tool.name} is never the text "{value}".{suggest(value, options)}'
    return f'the argument "{name}" of {tool.name} is never the number {value:.15g}. Text needs quotes.'


def _variants(schema: Json, root: Args, depth: int = 0) -> Iterator[Args]:
    """The alternatives of a JSON Schema. One that says nothing that is understood here admits anything."""
    if not isinstance(schema, dict) or depth > 10:
        yield {}
    elif isinstance(reference := schema.get("$ref"), str):
        yield from _variants(root.get("$defs", {}).get(reference.rpartition("/")[2]), root, depth + 1)
    elif options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        if "properties" in schema:
            yield schema
        for option in options:
            yield from _variants(option, root, depth + 1)
    else:
        yield schema


def _types(schema: Args) -> list[str]:
    given = schema.get("type", ["object", "string", "number"])
    return [given] if isinstance(given, str) else list(given)


def _is_open(schema: Args) -> bool:
    more = schema.get("additionalProperties", "properties" not in schema) or schema.get("patternProperties")
    return "object" in _types(schema) and more is not False and more is not None


def _admits(schema: Args, value: str | float) -> bool:
    wanted = {"string"} if isinstance(value, str) else {"number", "integer"}
    # A `Decimal` has both types in its schema, so that a number is what to compare it with.
    return bool(wanted.intersection(_types(schema))) and value in schema.get("enum", [value])
