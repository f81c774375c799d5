"""The surface as promises, one a line. A compatible change adds lines, and takes none away."""

import inspect
import re
import typing
from dataclasses import is_dataclass
from inspect import Parameter
from pathlib import Path

import searoom
from scripts.surface import commands, python, routes
from searoom import Act, Answer, Ask, Escalate, NoPlan
from searoom.examples import DEMOS
from searoom.journal import codec

FILE = Path(__file__).parents[2] / "tests" / "release" / "surface.txt"


def promises():
    return sorted({*_python(), *_commands(), *_routes(), *_environment(), *_stored()})


def _python():
    for entry in python.everything():
        yield from (f"{entry.path} is a {base}" for base in entry.bases)
        yield f"{entry.path}: {entry.kind}"
        if entry.parameters is None:
            continue
        # A new required parameter changes this line, and so shows as a break.
        yield f"{entry.path}({', '.join(_name(each) for each in entry.parameters if _required(each))})"
        for place, each in enumerate(entry.parameters, 1):
            if each.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
                yield f"{entry.path} takes {_name(each)} as argument {place}"
            elif each.kind is not Parameter.KEYWORD_ONLY:
                yield f"{entry.path} takes {'*args' if each.kind is Parameter.VAR_POSITIONAL else '**kwargs'}"
            if each.kind in (Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD) and not _required(each):
                yield f"{entry.path} takes {each.name}={python.default(each)}"


def _name(parameter):
    return "_" if parameter.kind is Parameter.POSITIONAL_ONLY else parameter.name


def _required(parameter):
    many = parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return parameter.default is Parameter.empty and not many


def _commands():
    for name, command in commands.commands():
        parameters = commands.parameters(command)
        needed = [each.opts[0] if commands.is_flag(each) else "_" for each in parameters if each.required]
        yield " ".join([f"$ {name}", *needed])
        for place, each in enumerate((each for each in parameters if not commands.is_flag(each)), 1):
            yield f"$ {name} takes argument {place}" + " and more" * (each.nargs < 0)
        for each in filter(commands.is_flag, parameters):
            for flag in (*each.opts, *each.secondary_opts):
                yield f"$ {name} takes {flag}" + " VALUE" * bool(commands.takes(each))
    yield from (f"$ searoom demo {name}" for name in DEMOS)
    yield from (
        f"$ searoom demo {demo.name} takes {each.flag} VALUE" for demo, each in commands.demo_options()
    )


def _routes():
    for route, operation in routes.routes():
        yield route
        yield from (
            f"{route} takes {each['name']} in {each['in']}" for each in operation.get("parameters", ())
        )
        yield from (f"{route} {part}: {kind}" for part, kind in routes.bodies(operation))
    for name, fields in routes.shapes():
        for key, kind, required, _ in fields:
            yield from (f"json {name}.{key}{'' if required else '?'}: {each}" for each in kind.split(" or "))


def _environment():
    for path in Path(searoom.__file__).parent.rglob("*.py"):
        yield from (f"env {name}" for name in re.findall(r"\bSEAROOM_[A-Z_]+", path.read_text("utf-8")))


def _stored():
    """Events leave out the fields that hold their defaults, so a default is part of the format."""
    kinds = [*codec.EVENTS.values(), Act, Ask, Answer, Escalate, NoPlan]
    for kind in kinds:
        yield from (
            f"stored {kind.__name__}.{name} is field {at}" for at, name in enumerate(kind.__match_args__, 1)
        )
        for name, hint in typing.get_type_hints(kind).items():
            kinds += [each for each in _within(hint) if is_dataclass(each) and each not in kinds]
            if parameter := inspect.signature(kind).parameters.get(name):
                value = "" if _required(parameter) else f" = {parameter.default!r}"
                yield f"stored {kind.__name__}.{name}{value}"


def _within(hint):
    return [hint, *(each for inner in typing.get_args(hint) for each in _within(inner))]
