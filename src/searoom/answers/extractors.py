"""Extractors fill a tool's arguments from the conversation. They never choose the tool."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from searoom.answers.schemas import catalogue, fields, form, shape
from searoom.core.checks import compiled
from searoom.core.context import Context
from searoom.core.errors import UsageError
from searoom.core.messages import Message
from searoom.core.model import Model, ToolSpec
from searoom.core.values import Args, Json, as_text
from searoom.models.replies import json_object

SYSTEM = """\
You serve requests with these tools.

{tools}"""
FILL = """\
Write the arguments for {tool} as JSON. Take each value from the conversation, and never guess. \
Use null for one that was not given."""
REPAIR = "{problem}\nCorrect the arguments."
MAX_MATCHED = 2000
"""How much of a message a pattern sees, since users' patterns may backtrack."""


class Extractor(Protocol):
    """Fills a tool's arguments from the conversation, and never chooses the tool."""

    def __call__(
        self, context: Context, tool: ToolSpec, draft: Args, problem: str, /
    ) -> Awaitable[Args | None] | Args | None:
        """The whole of the arguments, less those that nobody gave; or `None` when unsure.

        `draft` is what is known so far, and `problem` is what validation said of it, if anything. An
        extractor that is unsure of the whole can add to `draft` the values that it is sure of.
        """


class PatternExtractor:
    """Finds values in the latest message, and is unsure unless that completes the call.

    A parameter with a list of choices, or with a `pattern` in its schema, needs no pattern here.

    Args:
        patterns: A regular expression for each parameter's name. The value is its first group, or the match.
    """

    def __init__(self, patterns: Mapping[str, str] | None = None) -> None:
        self._patterns = {}
        for name, pattern in (patterns or {}).items():
            try:
                self._patterns[name] = compiled(pattern, re.IGNORECASE)
            except UsageError as error:
                raise UsageError(f'The pattern for "{name}": {error}') from None

    async def __call__(self, context: Context, tool: ToolSpec, draft: Args, problem: str) -> Args | None:
        # The latest words win, and the goal has what a reply to a question leaves out.
        replies = [step.reply for step in reversed(context.steps) if step.reply]
        texts = [text[:MAX_MATCHED] for text in (context.message, *replies, context.goal)]
        before, sure = dict(draft), True
        for name, field in fields(shape(tool)).items():
            if name not in draft or f" {name}: " in problem:
                found = next(filter(None, (self._find(name, field, text) for text in texts)), [])
                draft.update({name: found[0]} if len(found) == 1 else {})
                sure &= len(found) <= 1
        complete = draft.keys() >= set(shape(tool).get("required", ()))
        return draft if sure and complete and not (problem and draft == before) else None

    def _find(self, name: str, field: Args, text: str) -> list[Json]:
        if name in self._patterns:
            found = [each[1 if each.lastindex else 0] for each in self._patterns[name].finditer(text)]
            return list(dict.fromkeys(_typed(each, field) for each in found if each is not None))
        if "enum" in field:
            spaced = {
                each: re.escape(each).replace("_", "[ _]") for each in field["enum"] if isinstance(each, str)
            }
            return [each for each, words in spaced.items() if re.search(rf"\b{words}\b", text, re.IGNORECASE)]
        words = dict.fromkeys(word.strip(".,;:!?()\"'") for word in text.split())
        return [word for word in words if "pattern" in field and re.search(field["pattern"], word)]


def _typed(text: str, field: Args) -> Json:
    if field.get("type") in ("integer", "number") and re.fullmatch(r"-?\d+(,\d{3})*(\.\d+)?", text):
        return (float if "." in text else int)(text.replace(",", ""))
    return text


class ModelExtractor:
    """Has a model fill the tool's schema, under the role `extractor`. Unsure when the reply is not JSON.

    Args:
        model: The default is the agent's.
        prompt: The request for the arguments, with `{tool}` for the tool's name.
    """

    def __init__(self, model: Model | str | None = None, *, prompt: str = FILL) -> None:
        self._model, self._prompt = model, prompt

    async def __call__(self, context: Context, tool: ToolSpec, draft: Args, problem: str) -> Args | None:
        request = self._prompt.replace("{tool}", tool.name)
        if draft and not problem:
            request += f" These are known: {as_text(draft)}"
        messages = conversation(context.messages, request)
        if problem:
            messages += [
                Message("assistant", as_text(draft)),
                Message("user", REPAIR.format(problem=problem)),
            ]
        offered = context.tools if tool in context.tools else (tool,)
        reply = await context.generate(
            messages,
            role="extractor",
            model=self._model,
            system=briefing(context.instructions, offered),
            schema=form(tool),
        )
        args = json_object(reply.text)
        if args is None:
            return None
        given = {name: value for name, value in args.items() if value is not None}
        return given if problem else given | draft


def briefing(instructions: str, tools: Sequence[ToolSpec]) -> str:
    """The same for choosing a tool and for filling it, so that a server reads it once."""
    return f"{instructions}\n\n{SYSTEM.format(tools=catalogue(tools))}".strip()


def conversation(messages: Sequence[Message], request: str = "") -> list[Message]:
    """The thread as plain turns that end in `request`. Providers refuse calls in a request with no tools."""
    turns: list[Message] = []
    names: dict[str, str] = {}
    for message in (*messages, *([Message("user", request)] if request else [])):
        names |= {call.id: f"{call.tool}({as_text(call.args)})" for call in message.calls}
        if message.role == "tool":
            outcome = "failed" if message.error else "returned"
            text = f"[The tool {names.get(message.call_id, '')} {outcome}:]\n{message.content}"
            turn = Message("user", text, media=message.media)
        else:
            turn = Message(message.role, message.content, media=message.media)
        if turns and turns[-1].role == turn.role:
            last = turns.pop()
            turn = replace(turn, content=f"{last.content}\n\n{turn.content}", media=last.media + turn.media)
        if turn.content or turn.media:
            turns.append(turn)
    return turns
