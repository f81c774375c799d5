"""A tool's JSON Schema, read for filling it: as a short description, and as a form with room for gaps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from searoom.core.model import ToolSpec
from searoom.core.values import Args, Json, as_text
from searoom.models import schemas

NULL = {"type": "null"}
_SHOWN = ("default", "format", "pattern", "minimum", "maximum")


@lru_cache(maxsize=256)
def shape(tool: ToolSpec) -> Args:
    """The tool's parameters, with no references."""
    return schemas.parameters(tool.parameters)


def plain(schema: Json) -> Args:
    """The schema with "or null" left out."""
    if not isinstance(schema, dict):
        return {}
    options = [each for each in schema.get("anyOf", ()) if each != NULL]
    return plain(options[0]) | schema if len(options) == 1 else schema


def fields(schema: Args) -> dict[str, Args]:
    return {name: plain(each) for name, each in schema.get("properties", {}).items()}


def catalogue(tools: Sequence[ToolSpec]) -> str:
    """The tools in fewer tokens than their schemas take."""
    return "\n\n".join(
        "\n".join([f"{tool.name}: {tool.description}", *_lines(shape(tool))]) for tool in tools
    )


def _lines(schema: Args, indent: str = "") -> Iterator[str]:
    for name, field in fields(schema).items():
        traits = [_type(field)] + ([] if name in schema.get("required", ()) else ["optional"])
        traits += [f"{key} {as_text(field[key])}" for key in _SHOWN if field.get(key) not in (None, "")]
        about = f": {field['description']}" if field.get("description") else ""
        yield f"{indent}- {name} ({', '.join(traits)}){about}"
        yield from _lines(plain(field.get("items", field)), indent + "  ")


def _type(field: Args) -> str:
    if "enum" in field:
        return " | ".join(as_text([each])[1:-1] for each in field["enum"])
    if field.get("items"):
        return f"list of {_type(plain(field['items']))}"
    return as_text(field.get("type", "any"))


def form(tool: ToolSpec) -> Args:
    """The schema for a model to fill. It allows null, or else a missing value would have to be made up."""
    properties = {name: {"anyOf": [each, NULL]} for name, each in shape(tool)["properties"].items()}
    return {"additionalProperties": not properties} | shape(tool) | {"properties": properties}
