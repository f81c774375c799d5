"""Schemas and validation, from a function's signature, a type, or a raw JSON Schema."""

from __future__ import annotations

import inspect
import json
import math
import re
import typing
from collections.abc import Callable, Iterable
from typing import Any

from searoom.core.agent import OutputType
from searoom.core.errors import ToolError, UsageError, suggest
from searoom.core.tools import Binder, ToolContext, is_method
from searoom.core.values import Args, Json, as_text, jsonable, shorten

_SCHEMA_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_DATA = ("default", "enum", "const", "examples")
_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


def context_parameter(function: Callable[..., Any]) -> str | None:
    """The parameter that takes a `ToolContext`: by its annotation, or `ctx` if it has none."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return None
    for name, parameter in parameters.items():
        hint = parameter.annotation
        text = hint if isinstance(hint, str) else repr(hint)
        if re.search(rf"\b{ToolContext.__name__}\b", text) or (name == "ctx" and hint is parameter.empty):
            return name
    return None


def from_signature(name: str, function: Callable[..., Any]) -> tuple[str, Args, Binder]:
    """A function's description, its parameters' schema, and what validates arguments against it."""
    import docstring_parser
    import pydantic

    inner = getattr(function, "func", function)
    docs = docstring_parser.parse(inspect.getdoc(inner) or "")
    described = {each.arg_name: each.description for each in docs.params if each.description}
    hidden = {context_parameter(function), *getattr(function, "keywords", ()), is_method(function) and "self"}
    fields, names = dict[str, Any](), dict[str, str]()
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name in hidden:
            continue
        hint = _hint(name, inner, parameter)
        default = ... if parameter.default is parameter.empty else parameter.default
        # Numbered fields, so that a parameter may be called `schema`, `json` or `_id`.
        field = f"field_{len(fields)}"
        names[field] = parameter.name
        about = {"description": described[parameter.name]} if parameter.name in described else {}
        naming: Any = pydantic.Field(alias=parameter.name, **about)  # type: ignore[call-overload]
        fields[field] = (typing.Annotated[hint, naming], default)
    try:
        config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        model = pydantic.create_model(name, __config__=config, **fields)
        schema = _untitled(model.model_json_schema())
    except (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, TypeError) as error:
        cause = str(error).split(". ")[0].splitlines()[0]
        raise UsageError(
            f'The tool "{name}" has no usable schema: {cause}. Use JSON types,'
            " dataclasses or pydantic models, take other objects from ctx.deps, or pass schema=."
        ) from error
    validate = model.__pydantic_validator__.validate_python

    def bind(args: Args) -> tuple[Args, dict[str, Any]]:
        try:
            try:
                values = validate(args).__dict__
            except pydantic.ValidationError:
                # Strict types take a date or an enum from JSON text, but not from a Python string.
                values = model.model_validate_json(json.dumps(args)).__dict__
        except pydantic.ValidationError as error:
            raise _invalid(name, _problems(error.errors(), names.values())) from None
        kwargs = {names[field]: value for field, value in values.items()}
        for key, value in kwargs.items():
            if type(args.get(key)) is bool and type(value) in (int, float):
                raise _invalid(name, [f"{key}: Input should be a number (got {args[key]})"])
        return _finite(name, jsonable(kwargs)), kwargs

    return (docs.description or "").strip(), schema, bind


def _hint(tool: str, function: Any, parameter: inspect.Parameter) -> Any:
    place = f'The tool "{tool}" has no usable schema: its parameter "{parameter.name}"'
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise UsageError(f"{place} cannot be passed by name. Name each parameter, or pass schema=.")
    hint = parameter.annotation
    if hint is parameter.empty:
        if type(parameter.default) in (str, int, float, bool):
            return type(parameter.default)
        raise UsageError(f"{place} has no type. Annotate it, as in `{parameter.name}: str`, or pass schema=.")
    holder = type("Holder", (), {"__annotations__": {"hint": hint}})
    target = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
    try:
        return typing.get_type_hints(holder, getattr(target, "__globals__", {}), {}, include_extras=True)[
            "hint"
        ]
    except NameError as error:
        raise UsageError(
            f"{place} has a type that cannot be found ({error}). Define it at module level."
        ) from error


def from_json_schema(name: str, schema: Args) -> Binder:
    import jsonschema
    import referencing
    import referencing.exceptions

    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        place = ".".join(map(str, error.path))
        raise UsageError(f'The tool "{name}" has no usable schema: at "{place}", {error.message}.') from error
    if schema.get("type", "object") != "object":
        raise UsageError(f'The tool "{name}" has no usable schema: its type must be "object".')
    # An empty registry, so that a `$ref` to a URL is never fetched.
    validator = kind(schema, registry=referencing.Registry())
    properties = schema.get("properties", {})
    defaults = {
        key: each["default"]
        for key, each in properties.items()
        if isinstance(each, dict) and "default" in each
    }
    defaults = (
        {
            key: value
            for key, value in defaults.items()
            if validator.evolve(schema=properties[key]).is_valid(value)
        }
        if "$ref" not in as_text(schema)
        else {}
    )

    def bind(args: Args) -> tuple[Args, dict[str, Any]]:
        try:
            errors = list(validator.iter_errors(args))
        except referencing.exceptions.Unresolvable as error:
            raise ToolError(f"The schema of {name} refers to {error.ref}, which is not in it.") from None
        if errors:
            places = (".".join(map(str, each.absolute_path)) or "arguments" for each in errors)
            raise _invalid(
                name, [f"{at}: {shorten(each.message, 300)}" for at, each in zip(places, errors, strict=True)]
            )
        return _finite(name, jsonable(defaults | args)), jsonable(defaults | args)

    return bind


def output_type(kind: Any) -> OutputType:
    import pydantic

    if isinstance(kind, dict):
        raise UsageError("output takes a type, not a JSON Schema. Use a pydantic model or a dataclass.")
    try:
        adapter = pydantic.TypeAdapter(kind)
        schema = _untitled(adapter.json_schema())
    except (pydantic.PydanticUserError, TypeError) as error:
        raise UsageError(
            f"output={kind!r} has no JSON schema. Use a pydantic model or a dataclass."
        ) from error

    def read(value: Json) -> tuple[Any, str]:
        texts = [json.dumps(value)]
        if isinstance(value, str):
            texts.insert(0, fenced[1] if (fenced := _FENCED.fullmatch(value)) else value)
        failures = []
        for text in texts:
            try:
                return adapter.validate_json(text), text
            except pydantic.ValidationError as error:
                failures.append("; ".join(_problems(error.errors(), ())))
        raise ToolError(
            f"The answer is not valid: {failures[0]}. Answer with JSON of this shape: {as_text(schema)}"
        )

    return OutputType(schema, lambda value: read(value)[0], lambda value: json.loads(read(value)[1]))


def _problems(errors: Iterable[Any], known: Iterable[str]) -> list[str]:
    problems = []
    for error in errors:
        place = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
            problems.append(f"{place}: no such argument.{suggest(place, known)}")
        elif error["type"] in ("missing", "json_invalid"):
            problems.append(f"{place}: {error['msg']}".removeprefix(": "))
        else:
            problems.append(f"{place or 'value'}: {error['msg']} (got {shorten(repr(error['input']), 80)})")
    return problems[:10]


def _invalid(name: str, problems: list[str]) -> ToolError:
    return ToolError(f"Bad arguments for {name}, which did not run. " + "; ".join(problems[:10]))


def _finite(name: str, args: Args) -> Args:
    """NaN fails every comparison, so it would slip past a rule such as `deny: args.amount > 100`."""
    pending = list(args.values())
    while pending:
        value = pending.pop()
        if type(value) is float and not math.isfinite(value):
            raise _invalid(name, [f"{value} is not a finite number"])
        if type(value) in (dict, list):
            pending += value.values() if isinstance(value, dict) else value
    return args


def _untitled(schema: Json) -> Json:
    """Titles only repeat the names, and cost tokens."""
    if isinstance(schema, list):
        return [_untitled(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: {name: _untitled(each) for name, each in value.items()}
        if key in _SCHEMA_MAPS
        else (value if key in _DATA else _untitled(value))
        for key, value in schema.items()
        if key != "title"
    }
