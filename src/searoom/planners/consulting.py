"""What the planners that consult a model share: the thread as plain text, typed replies, and checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import Any, Generic, TypeVar

from searoom.core.agent import OutputType
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.errors import SearoomError, ToolError, UsageError, suggest
from searoom.core.messages import Call, Message
from searoom.core.model import Model
from searoom.core.trail import CallRecord
from searoom.core.values import Json, as_text
from searoom.tools.schemas import output_type

T = TypeVar("T")
D = TypeVar("D", bound=Decision)
ATTEMPTS = 3
"""How many replies a model gets to write something usable."""
shape_of: Callable[[Any], OutputType] = cache(output_type)


class Unusable(SearoomError):
    """A model's replies were sent back until its attempts ran out."""


@dataclass(frozen=True)
class Advice(Generic[T]):
    """A usable reply."""

    value: T
    text: str
    by: str
    evidence: list[str]
    """What was wrong with the replies before it."""


@dataclass(frozen=True)
class Consultant:
    """A model in one role."""

    role: str
    prompt: str
    model: Model | str | None = None
    settings: Mapping[str, Json] | None = None

    async def ask(
        self,
        context: Context,
        shape: type[T],
        facts: Mapping[str, Json],
        check: Callable[[T], str | None] | None = None,
    ) -> Advice[T]:
        """A reply about the thread and `facts`, from a model that is shown the tools and cannot call them."""
        lines = "\n".join(f"{name}: {as_text(fact)}" for name, fact in facts.items() if fact)
        # The facts come last, so that each request repeats the one before and is stored by reference.
        messages = prose([*context.messages, Message("user", lines)])
        system = paragraphs(context.instructions, tool_list(context), self.prompt)
        return await self.typed(context, shape, messages, system, check)

    async def typed(
        self,
        context: Context,
        shape: type[T],
        messages: Sequence[Message],
        system: str,
        check: Callable[[T], str | None] | None = None,
    ) -> Advice[T]:
        """A reply that is malformed, or that `check` finds a fault in, is sent back with the reason."""
        kind, faults = None if shape is str else shape_of(shape), list[str]()
        if schema := kind.schema if kind else None:
            system = paragraphs(system, f"Reply with JSON of this shape: {as_text(schema)}")
        for _ in range(ATTEMPTS):
            reply = await context.generate(
                messages,
                role=self.role,
                model=self.model,
                system=system,
                schema=schema,
                settings=self.settings,
            )
            try:
                value: Any = kind.parse(reply.text) if kind else reply.text
                fault = check(value) if check else None
            except ToolError as error:
                fault = str(error).partition(" Answer with JSON")[0]
                fault = "The reply was cut off. Write a shorter one." if reply.finish == "length" else fault
            if not fault:
                return Advice(value, reply.text, f"model:{reply.model}", faults)
            faults.append(f"Sent back: {fault}")
            said = Message("assistant", reply.text or "(no text)")
            messages = [*messages, said, Message("user", f"{fault} Try again.")]
        raise Unusable(f"The {self.role} wrote nothing usable in {ATTEMPTS} attempts. {fault}")


def prose(messages: Iterable[Message]) -> list[Message]:
    """The thread for a request with no native tools. Sides take turns, as some chat templates demand."""
    turns = []
    for role, group in groupby(map(_written, messages), lambda message: message.role):
        first, *rest = said = list(group)
        media = tuple(item for each in said for item in each.media)
        turns.append(
            Message(role, paragraphs(*(each.content for each in said)), media=media) if rest else first
        )
    return turns


def _written(message: Message) -> Message:
    if (message.calls or message.role == "tool") and prose not in message.cache:
        lines = [f"Thought: {message.content}"] if message.content else []
        lines += [f"Action: {call.tool}\nAction Input: {as_text(call.args)}" for call in message.calls]
        seen = Message(
            "user", f"Observation: {'Error: ' * message.error}{message.content}", media=message.media
        )
        message.cache[prose] = Message("assistant", "\n".join(lines)) if message.calls else seen
    written: Message = message.cache.get(prose, message)
    return written


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def tool_list(context: Context) -> str:
    lines = [
        f"- {tool.name}: {tool.description} Arguments: {as_text(tool.parameters)}" for tool in context.tools
    ]
    return "\n".join(["Tools:", *lines]) if lines else ""


def answer_shape(context: Context) -> str:
    schema = context.output_schema
    return f"The final answer must be JSON of this shape: {as_text(schema)}" if schema else ""


def misfit(context: Context, call: Call, unknown: Iterable[str] = ()) -> str | None:
    """Why a planned call could never run. The values of the `unknown` arguments are not known yet."""
    import jsonschema
    import referencing

    tool = next((each for each in context.tools if each.name == call.tool), None)
    if tool is None and context.forbidden(call.tool):
        return f"The policy forbids {call.tool}."
    if tool is None:
        return f'There is no tool "{call.tool}".{suggest(call.tool, [each.name for each in context.tools])}'
    # An empty registry, so that a `$ref` to a URL is never fetched.
    validator = jsonschema.Draft202012Validator(tool.parameters, registry=referencing.Registry())
    for error in validator.iter_errors(call.args):
        if not (error.path and error.path[0] in unknown):
            return f"Bad arguments for {call.tool}: {error.message}."
    return None


def worked(record: CallRecord) -> bool:
    """A write that a dry run only rehearsed counts, so that the rest of the plan is rehearsed too."""
    return record.status in ("ok", "dry")


def heard(context: Context) -> int:
    """How many steps had been taken when a person last spoke."""
    return len(context.steps) - len(context.since_message)


def grounded(
    decision: D, *evidence: str, by: str = "", goal: str = "", notes: Mapping[str, Json] | None = None
) -> D:
    """Another planner's decision, with the grounds and the notes of the one that handed over to it."""
    return replace(
        decision,
        by=decision.by or by,
        goal=decision.goal or goal,
        evidence=(*evidence, *decision.evidence),
        notes={**decision.notes, **(notes or {})},
    )


def tools_of(*planners: Any) -> list[Any]:
    """Check that these are planners, and list the tools that they bring."""
    for planner in planners:
        if isinstance(planner, type) or not hasattr(planner, "plan"):
            raise UsageError(f"{planner!r:.100} is not a planner. Pass an instance, such as ModelPlanner().")
    return [tool for planner in planners for tool in getattr(planner, "tools", ())]
