"""The `tool` decorator, and the registry of an agent's tools."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypedDict, Unpack, overload

from searoom.core.agent import AgentSpec
from searoom.core.durations import Duration, duration
from searoom.core.errors import UsageError, suggest
from searoom.core.model import Effect, ToolSpec
from searoom.core.tools import Tool, ToolContext, Toolset, is_method
from searoom.core.values import Args
from searoom.tools.schemas import context_parameter, from_json_schema, from_signature

ToolLike: TypeAlias = "Tool | Toolset | Callable[..., Any] | Sequence[ToolLike]"


class ToolOptions(TypedDict, total=False):
    effect: Effect
    idempotent: bool
    check: Callable[..., Any] | None
    undo: Callable[..., Any] | None
    preview: Callable[..., Any] | None
    confirm: Callable[[Args], str] | None
    untrusted: bool
    timeout: Duration | None
    name: str
    description: str
    schema: Args
    hidden: bool
    reveal: Sequence[str]
    uses: Sequence[Tool | AgentSpec]


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a sync or async function a tool. Its schema comes from its types and docstring.

    Args:
        effect: "read" or "write". A tool that does not say is a write.
        idempotent: Running it again with the same `ctx.idempotency_key` has no further effect.
        check: Takes the tool's arguments, and returns the call's result if it happened, else `None`.
        undo: Takes the tool's arguments and `result`, and compensates for the call.
        preview: Takes the tool's arguments, and returns text for an approver, such as a diff. If it raises
            `ToolError`, the call fails and nobody is asked.
        confirm: Takes the arguments as a dict. If it returns a reason, a person must approve the call even
            where the policy allows it.
        untrusted: Its results hold text that outsiders wrote, such as web pages or mail.
        timeout: Seconds, or text such as "2m". Then a read fails, and a write's outcome is unknown.
        name: In place of the function's name.
        description: In place of its docstring.
        schema: A raw JSON Schema for its arguments, in place of its signature.
        hidden: Not offered to the planner; other tools can call it.
        reveal: The parameters that get real values in place of redaction placeholders.
        uses: The tools and agents that it calls through `ctx`, so that a policy may name their tools.
    """
    if function is None:
        return partial(tool, **options)
    if not callable(function):
        raise UsageError(f'{function!r} is not a function. Write @tool(effect="read") above a `def`.')
    if isinstance(inner := inspect.unwrap(function, stop=lambda each: isinstance(each, Tool)), Tool):
        raise UsageError(
            f'"{inner.name}" is a tool already, and wrapping it would lose what it declares.'
            " Use @tool once, above any other decorator."
        )
    name = options.get("name") or getattr(getattr(function, "func", function), "__name__", "")
    _check_options(name, options)
    timeout = options.get("timeout")
    if (schema := options.get("schema")) is not None:
        description, bind = inspect.getdoc(function) or "", from_json_schema(name, schema)
    else:
        description, schema, bind = from_signature(name, function)
    for parameter in options.get("reveal", ()):
        if parameter not in (known := schema.get("properties", {})):
            raise UsageError(
                f'The tool "{name}" has no parameter "{parameter}" to reveal.{suggest(parameter, known)}'
            )
    for part in ("check", "undo", "preview"):
        if helper := options.get(part):
            options[part] = helper = _with_context(helper, context_parameter(function))
            _check_helper(
                f'The {part} function of "{name}"', helper, schema.get("properties", {}), part == "undo"
            )
    return Tool(
        ToolSpec(name, options.get("description", description), schema, options.get("effect", "write")),
        function,
        bind,
        declared=bool("effect" in options or options.get("idempotent") or options.get("check")),
        idempotent=options.get("idempotent", False),
        check=options.get("check"),
        undo=options.get("undo"),
        preview=options.get("preview"),
        confirm=options.get("confirm"),
        untrusted=options.get("untrusted", False),
        timeout=None if timeout is None else duration(f"timeout of {name}", timeout),
        hidden=options.get("hidden", False),
        reveal=tuple(options.get("reveal", ())),
        uses=tuple(options.get("uses", ())),
    )


def _check_options(name: str, options: ToolOptions) -> None:
    if not name or name == "<lambda>" or not name.isprintable():
        raise UsageError('A tool needs a name. Define it with `def`, or write tool(function, name="...").')
    place = f'The tool "{name}"'
    for option in options.keys() - ToolOptions.__optional_keys__:
        raise UsageError(
            f'{place} has an unknown option "{option}".{suggest(option, ToolOptions.__optional_keys__)}'
        )
    if options.get("effect", "write") not in ("read", "write"):
        raise UsageError(f'{place} has effect={options["effect"]!r}. Use "read" or "write".')
    if options.get("effect") == "read" and (options.get("check") or options.get("undo")):
        raise UsageError(f'{place} is a read, with nothing to check or undo. Make it effect="write".')


def _with_context(helper: Any, name: str | None) -> Any:
    """A helper gets the context under the tool's name for it, with no annotation, or in its `**kwargs`."""
    if name is None or not callable(helper) or is_method(helper) or context_parameter(helper):
        return helper
    parameters = dict(inspect.signature(helper).parameters)
    if name not in parameters and not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return helper
    parameters[name] = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=ToolContext)
    typed = partial(helper)
    vars(typed)["__signature__"] = inspect.Signature(sorted(parameters.values(), key=lambda each: each.kind))
    return typed


def _check_helper(place: str, helper: Any, arguments: Iterable[str], is_undo: bool) -> None:
    """A mismatch would otherwise show only after a crash, when the function is first needed."""
    try:
        signature = inspect.signature(helper)
        extras = [context_parameter(helper), is_method(helper) and "self"]
        extras.append(is_undo and "result" in signature.parameters and "result")
        signature.bind(**dict.fromkeys([*arguments, *(each for each in extras if isinstance(each, str))]))
    except TypeError as error:
        wanted = ", ".join(f'"{each}"' for each in [*arguments, *["result"] * is_undo]) or "no arguments"
        raise UsageError(f"{place} must take the tool's arguments by name ({wanted}): {error}.") from error


def flatten(items: Iterable[ToolLike]) -> Iterable[Tool | Toolset]:
    for item in items:
        if isinstance(item, Tool | Toolset):
            yield item
        elif isinstance(item, list | tuple):
            yield from flatten(item)
        elif callable(item):
            yield tool(item)
        else:
            raise UsageError(f"{item!r} is not a tool. List functions, `@tool`s and toolsets in tools=[...].")


def registry(tools: Iterable[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for each in tools:
        if named.setdefault(each.name, each) is not each:
            raise UsageError(f'Two tools are called "{each.name}". Rename one, with tool(..., name="...").')
    return named


def reachable(tools: Iterable[Tool]) -> tuple[dict[str, Tool], dict[str, AgentSpec]]:
    """These tools, with all the tools and agents that they say they use, at any depth."""
    found: dict[str, Tool] = {}
    agents: dict[str, AgentSpec] = {}
    pending: list[Tool | AgentSpec] = list(tools)
    seen: set[int] = set()
    for item in pending:
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, Tool):
            found.setdefault(item.name, item)
            pending += item.uses
        else:
            agents.setdefault(item.name, item)
            pending += item.tools.values()
    return found, agents
