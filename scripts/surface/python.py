"""The public Python names, with their members and signatures."""

import importlib
import inspect
import re
import typing
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from functools import cache
from inspect import Parameter

import griffe

import searoom
from searoom import events

PACKAGES = [
    "searoom",
    *(
        f"searoom.{name}"
        for name in [
            "answers",
            "context",
            "evals",
            "events",
            "files",
            "guardrails",
            "harness",
            "learning",
            "memory",
            "middleware",
            "models",
            "objectives",
            "planners",
            "policy",
            "search",
            "server",
            "testing",
            "workers",
        ]
    ),
]
PROTOCOLS = {"__call__", "__aenter__", "__enter__", "__iter__", "__len__", "__getitem__", "__await__"}
"""Special methods that programs use. Others, such as `__repr__`, are not promised."""
SHORTHAND = {
    "Args": "A dict of JSON values, by name.",
    "Duration": 'Text such as `"1h30m"` or `"7 days"`, a number of seconds, or a `timedelta`.',
    "Journal": "An open store, as `Runtime.journal` gives it. Pass it on: its members are not public.",
    "Json": "Any value that JSON can hold.",
    "ToolLike": "A `Tool`, a `Toolset`, a plain function, or a list of those.",
}
SPELT = {"AgentSpec": "Agent", "Authority": "Policy"}
"""The core's names for classes that are defined above it."""


@dataclass
class Entry:
    path: str
    kind: str
    """`class`, `def`, `async def` or `attribute`."""
    doc: str = ""
    parameters: list[Parameter] | None = None
    """`None` for what programs do not call or construct."""
    annotation: str = ""
    bases: list[str] = field(default_factory=list)
    members: list["Entry"] = field(default_factory=list)

    @property
    def name(self):
        return self.path.rpartition(".")[2]


@cache
def exported():
    """Each public object, under its path."""
    modules = map(importlib.import_module, PACKAGES)
    return {f"{each.__name__}.{name}": getattr(each, name) for each in modules for name in each.__all__}


@cache
def source():
    return griffe.load("searoom", search_paths=[f"{searoom.__path__[0]}/.."], allow_inspection=False)


@cache
def entries():
    return [_entry(path, value) for path, value in exported().items()]


def everything(tops=None):
    for entry in entries() if tops is None else tops:
        yield entry
        yield from everything(entry.members)


def hints(entry):
    """The names in an entry's type annotations."""
    return re.findall(
        r"\w+", " ".join([entry.annotation, *(each.annotation for each in entry.parameters or ())])
    )


def _static(value):
    return source()[f"{value.__module__}.{value.__qualname__}".removeprefix("searoom.")]


def _doc(static):
    return static.docstring.value if static.docstring else ""


def _entry(path, value):
    if inspect.isfunction(value):
        return _function(path, value)
    if not inspect.isclass(value):
        static = source()[path.removeprefix("searoom.")]
        static = static.final_target if static.is_alias else static
        return Entry(path, "attribute", _doc(static), annotation=spell(static.value, static.module.path))
    public = {id(each): name for name, each in exported().items()}
    entry = Entry(path, "class", _doc(_static(value)))
    bases = [base for base in value.__mro__[1:] if id(base) in public]
    entry.bases = [public[id(base)] for base in bases]
    if _constructed(value):
        entry.parameters = _parameters(value.__init__, value)
    seen = set()
    for owner in value.__mro__:
        if owner is not value and id(owner) in public:
            break  # Its members are listed under its own name.
        if not owner.__module__.startswith("searoom."):
            continue
        for name, static in _static(owner).members.items():
            if name in seen or static.is_alias or (name.startswith("_") and name not in PROTOCOLS):
                continue
            seen.add(name)
            inherited = not _doc(static) and any(hasattr(base, name) for base in bases)
            if not inherited and not _doc(static).startswith("Internal"):
                entry.members.append(_member(f"{path}.{name}", value, static))
    return entry


def _constructed(kind):
    """Whether programs make one. A class that only the runtime makes says so in its docstring."""
    if getattr(kind, "_is_protocol", False) or not inspect.isfunction(kind.__init__):
        return False
    if issubclass(kind, events.Event):
        return kind in (events.Noted, events.Remarked, events.Compacted, events.Withheld)
    return "Made by " not in (kind.__doc__ or "")


def _member(path, owner, static):
    if static.is_function:
        return _function(path, getattr(owner, static.name), _doc(static))
    return Entry(path, "attribute", _doc(static), annotation=spell(static.annotation, static.module.path))


def _function(path, function, doc=None):
    function = inspect.unwrap(function)
    waits = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    returns = inspect.signature(function).return_annotation
    return Entry(
        path,
        "async def" if waits else "def",
        (inspect.getdoc(function) or "") if doc is None else doc,
        _parameters(function),
        spell(returns, function.__module__),
    )


def _parameters(function, owner=None):
    factories = {each.name: each.default_factory for each in fields(owner)} if is_dataclass(owner) else {}
    found, module = [], (owner or function).__module__
    for each in inspect.signature(function).parameters.values():
        if each.name == "self" or each.name.startswith("_"):
            continue
        if options := re.fullmatch(r"Unpack\[(\w+)\]", str(each.annotation)):
            typed = function.__globals__[options[1]]
            for name, hint in typed.__annotations__.items():
                hint = hint.__forward_arg__ if isinstance(hint, typing.ForwardRef) else hint
                found.append(
                    Parameter(
                        name, Parameter.KEYWORD_ONLY, default=..., annotation=spell(hint, typed.__module__)
                    )
                )
            continue
        if repr(each.default) == "<factory>" and factories.get(each.name, MISSING) is not MISSING:
            each = each.replace(default=factories[each.name]())
        found.append(each.replace(annotation=spell(each.annotation, module)))
    return found


def spell(annotation, module):
    """An annotation as programs would write it: with no module paths, and with private aliases expanded."""

    def word(found):
        name = found["name"]
        if name is None:
            return found[0]
        scope = source() if module == "searoom" else source()[module.removeprefix("searoom.")]
        target = scope.members.get(name)
        if (
            name not in SHORTHAND
            and target
            and (not target.is_alias or target.target_path.startswith("searoom."))
        ):
            target = target.final_target if target.is_alias else target
            public = any(path.endswith(f".{name}") for path in exported())
            if target.is_attribute and not public and not re.match("TypeVar|ParamSpec", str(target.value)):
                return spell(str(target.value).removeprefix("'").removesuffix("'"), target.module.path)
        return SPELT.get(name, name)

    if annotation is Parameter.empty or annotation is None:
        return ""
    text = annotation if isinstance(annotation, str | griffe.Expr) else inspect.formatannotation(annotation)
    text = re.sub(r"(?<!Literal)\['([A-Z]\w*)'\]", r"[\1]", str(text))  # A name quoted to define it later.
    return re.sub(r"'[^']*'|(?:[a-z]\w*\.)*(?P<name>\w+)", word, text)


def default(parameter):
    """A default as it is shown. A long one, such as a prompt, is the product's to improve."""
    value = parameter.default
    text = repr(value)
    if is_dataclass(value) and not isinstance(value, type) and len(text) > 40:
        return f"{type(value).__name__}(...)"
    return "..." if value is ... or len(text) > 40 or "<" in text else text
