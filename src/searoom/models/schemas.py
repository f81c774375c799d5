"""JSON Schema as providers take it. What is sent may be looser; the full schema still checks every call."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from searoom.core.values import Args, Json, as_text

Dialect = Literal["standard", "grammar", "gemini"]
"""`grammar` is for servers that compile a schema into a grammar, such as llama.cpp and Ollama."""

TEXT = {"type": "string"}
_MAPS = ("properties", "patternProperties", "dependentSchemas")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLES = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")
_DROPPED = frozenset({"$schema", "$id", "$anchor", "$comment", "$defs", "definitions", "discriminator"})
_GEMINI = frozenset(
    {"type", "description", "enum", "items", "properties", "required", "anyOf", "nullable"}
    | {"minimum", "maximum", "minItems", "maxItems"}
)
_NOT_GRAMMAR = frozenset({"pattern", "not", "if", "then", "else", "propertyNames", "uniqueItems"})
_STRICT = frozenset(
    {
        "type",
        "description",
        "enum",
        "const",
        "items",
        "properties",
        "required",
        "anyOf",
        "additionalProperties",
    }
)
_MOST_EXPANSIONS = 500
"""References that refer to others twice over double at each level."""


def closed(**fields: Json) -> Args:
    """An object with all of these fields and no other."""
    return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}


def one_of(choices: Iterable[str]) -> Args:
    return {"type": "string", "enum": list(choices)}


def adapt(schema: Args, dialect: Dialect = "standard") -> Args:
    """Write references out in place, and put keywords that the dialect lacks into words."""
    expansions = 0

    def walk(node: Json, within: tuple[str, ...]) -> Json:
        nonlocal expansions
        if not isinstance(node, dict):
            return {} if node is True else node
        if isinstance(ref := node.get("$ref"), str):
            target, rest = _target(schema, ref), {key: node[key] for key in node if key != "$ref"}
            expansions += 1
            if within.count(ref) > 1 or expansions > _MOST_EXPANSIONS:
                return {"type": target.get("type", "object"), "description": "Shaped like those around it."}
            return walk(target | rest, (*within, ref))
        if (
            len(parts := node.get("allOf", ())) == 1
            and isinstance(parts[0], dict)
            and "properties" not in node
        ):
            return walk(parts[0] | {key: node[key] for key in node if key != "allOf"}, within)
        result: Args = {}
        for key, value in node.items():
            if key in _MAPS:
                result[key] = {name: walk(each, within) for name, each in value.items()}
            elif key in _LISTS or (key == "items" and isinstance(value, list)):
                name = {"oneOf": "anyOf", "items": "prefixItems"}.get(key) or key
                result[name] = [walk(each, within) for each in value]
            elif key not in _DROPPED:
                result[key] = walk(value, within) if key in _SINGLES and value is not True else value
        if result.get("type") == "array" and not ("prefixItems" in result and dialect == "grammar"):
            result.setdefault("items", {"anyOf": result["prefixItems"]} if "prefixItems" in result else {})
        return result if dialect == "standard" else _narrow(result, dialect)

    adapted: Args = walk(schema, ())
    return adapted


def parameters(schema: Args, dialect: Dialect = "standard") -> Args:
    """A tool's schema must be a plain object at the top, with no alternatives."""
    top = adapt(schema, dialect)
    properties = dict(top.get("properties", {}))
    for branch in (*top.pop("anyOf", ()), *top.pop("allOf", ())):
        properties = branch.get("properties", {}) | properties
    kept = {key: top[key] for key in top if key not in ("not", "enum", "const")}
    return kept | {"type": "object", "properties": properties}


def strict(schema: Args) -> Args | None:
    """An adapted schema in the closed form that providers enforce, unless that changes its meaning."""

    def close(node: Json) -> Args:
        if (
            not isinstance(node, dict)
            or len(node.keys() & {"type", "anyOf"}) != 1
            or node.keys() & {"allOf", "prefixItems"}
        ):
            raise ValueError
        shut = _in_words(node, [key for key in node if key not in _STRICT])
        if "object" in node.get("type", ""):
            if node.get("additionalProperties") or not node.get("properties"):
                raise ValueError
            # A field with a default is asked for all the same: whatever comes back is valid.
            shut |= closed(**{name: close(each) for name, each in node["properties"].items()})
        if "items" in node:
            shut["items"] = close(node["items"])
        if "anyOf" in node:
            shut["anyOf"] = [close(each) for each in node["anyOf"]]
        return shut

    try:
        return close(schema) if schema.get("type") == "object" else None
    except ValueError:
        return None


def with_shape(system: str, schema: Args, has_tools: bool) -> str:
    """Asks for the shape in words, where it cannot be enforced."""
    lead = "Call tools as needed. Your final answer" if has_tools else "Your answer"
    return f"{system}\n\n{lead} must be only JSON that fits this JSON Schema: {as_text(schema)}".lstrip()


def _target(root: Args, ref: str) -> Args:
    node: Json = root if ref.startswith("#") else {}
    for part in ref.split("/")[1:]:
        if isinstance(node, list):
            node = dict(zip(map(str, range(len(node))), node, strict=True))
        node = node.get(part.replace("~1", "/").replace("~0", "~"), {}) if isinstance(node, dict) else {}
    return node if isinstance(node, dict) else {}


def _narrow(node: Args, dialect: Dialect) -> Args:
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if dialect == "grammar":
        # A grammar spells out each repetition, and a long one is refused.
        long = [key for key in ("maxLength", "maxItems") if node.get(key, 0) > 1000]
        return _in_words(node, [key for key in node if key in _NOT_GRAMMAR] + long)
    if isinstance(kinds := node.get("type"), list):
        node |= {
            "type": next((kind for kind in kinds if kind != "null"), "string"),
            "nullable": "null" in kinds,
        }
    if (null := {"type": "null"}) in node.get("anyOf", ()):
        rest = [each for each in node.pop("anyOf") if each != null]
        node = (rest[0] if len(rest) == 1 else {"anyOf": rest}) | node | {"nullable": True}
    if node.get("additionalProperties") in (True, False):
        del node["additionalProperties"]
    odd_enum = not all(isinstance(each, str) for each in node.get("enum", ()))
    return _in_words(node, [key for key in node if key not in _GEMINI or (key == "enum" and odd_enum)])


def _in_words(node: Args, keys: list[str]) -> Args:
    kept = {key: node[key] for key in node if key not in keys}
    if words := ", ".join(f"{key}: {as_text(node[key])}" for key in keys if key != "title"):
        kept["description"] = f"{node.get('description', '')} ({words})".lstrip()
    return kept
