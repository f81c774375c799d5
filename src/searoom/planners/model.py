"""The default planner: the model chooses, by native tool calls or by one decision held to a schema."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.errors import UsageError, suggest
from searoom.core.messages import Call
from searoom.core.model import Model, ModelReply, ToolSpec
from searoom.core.values import Json, shorten
from searoom.models import resolve
from searoom.planners import model_schema

PROMPTS = {
    "decide": "Reply with one JSON object that says what to do next:",
    "call": "to use a tool. Use only values from the conversation.",
    "ask": "Ask the user for something that you need and cannot look up.",
    "answer": "to finish, once you have what you need. Say only what the conversation supports.",
    "escalate": "Hand over to a person, when you cannot or should not handle the request.",
    "cut_off": "Your reply was cut off at the token limit, so it was not used. Try again, more briefly.",
    "empty": "Your reply was empty. Call a tool, or answer.",
    "unreadable": "That is not one of the JSON objects that you may reply with. Try again.",
}


def reworded(defaults: Mapping[str, str], given: Mapping[str, str] | None) -> dict[str, str]:
    for name in (given or {}).keys() - defaults.keys():
        raise UsageError(f'This planner has no prompt "{name}".{suggest(name, defaults)}')
    return {**defaults, **(given or {})}


class ModelPlanner:
    """Asks a model what to do next.

    Args:
        model: The default is the agent's.
        mode: `"tools"` uses native tool calls. `"schema"` is for small models, and those that have none.
        ask: Whether the model may stop to ask the user. The default is yes only in schema mode.
        escalate: The same, for handing over to a person.
        examples: For schema mode: pairs of a message and the right `Call`, `Ask`, `Answer` or `Escalate`.
        settings: Such as `max_tokens` and `temperature`.
        prompts: Replacements for any of `ModelPlanner().prompts`.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        *,
        mode: Literal["tools", "schema"] = "tools",
        ask: bool | None = None,
        escalate: bool | None = None,
        examples: Sequence[tuple[str, Call | Ask | Answer | Escalate]] = (),
        settings: Mapping[str, Json] | None = None,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        if mode not in ("tools", "schema"):
            raise UsageError(f'ModelPlanner has no mode "{mode}". Use "tools" or "schema".')
        if examples and mode != "schema":
            raise UsageError(
                'examples= needs mode="schema". With native calls, put them in the instructions.'
            )
        if model is not None and not isinstance(model, str):
            model = resolve(model)
        self._model, self._mode, self._settings = model, mode, dict(settings or {})
        self.prompts = reworded(PROMPTS, prompts)
        """The texts that it sends, by name."""
        wanted = {"ask": ask, "escalate": escalate}
        self._exits = tuple(kind for kind, on in wanted.items() if (mode == "schema" if on is None else on))
        self._examples = model_schema.examples(examples)
        self._menus: dict[tuple[ToolSpec, ...], _Menu] = {}
        self._last = _Menu((), self._exits, self.prompts)

    async def plan(self, context: Context) -> Decision:
        menu = self._last
        if menu.tools is not context.tools:
            menu = self._last = self._menu(context.tools)
        if self._mode == "schema":
            return await self._plan_by_schema(context, menu)
        reply = await context.generate(
            context.messages,
            model=self._model,
            system=context.instructions,
            tools=menu.offered,
            schema=context.output_schema,
            settings=self._settings,
            stream=True,
        )
        if reply.calls and reply.finish == "stop":
            for call in reply.calls:
                if call.tool not in menu.names:
                    break
            else:
                return Act(reply.calls, reply.text, by="model:" + reply.model, source=reply.key)
        return self._grounded(self._read(context, reply, menu), context, reply, menu)

    def _menu(self, tools: tuple[ToolSpec, ...]) -> _Menu:
        if (menu := self._menus.get(tools)) is None:
            if len(self._menus) > 64:
                self._menus.clear()
            menu = self._menus[tools] = _Menu(tools, self._exits, self.prompts)
        menu.tools = tools
        return menu

    async def _plan_by_schema(self, context: Context, menu: _Menu) -> Decision:
        tools, output = context.tools, context.output_schema
        guide = model_schema.guide(tools, self._exits, output, self.prompts)
        reply = await context.generate(
            model_schema.plain_history(context.messages),
            model=self._model,
            system="\n\n".join(filter(None, (context.instructions, guide, self._examples))),
            schema=model_schema.decision_schema(tools, self._exits, output),
            settings=self._settings,
        )
        if reply.calls or reply.finish != "stop" or not reply.text.strip():
            decision = self._read(context, reply, menu)
        elif isinstance(chosen := model_schema.parse(reply.text, self._exits, bool(output)), Call):
            decision = Act((_known(chosen, context, menu),))
        else:
            decision = chosen or Answer(reply.text, self.prompts["unreadable"])
        return self._grounded(decision, context, reply, menu)

    def _read(self, context: Context, reply: ModelReply, menu: _Menu) -> Decision:
        if reply.finish == "refusal":
            said = f" It said: {shorten(reply.text, 300)}" if reply.text.strip() else ""
            return NoPlan(f"{reply.model} refused, or its provider's content filter stopped the reply.{said}")
        cut_off = self.prompts["cut_off"] if reply.finish == "length" else ""
        if not reply.calls:
            return Answer(reply.text, cut_off or ("" if reply.text.strip() else self.prompts["empty"]))
        if cut_off:
            return Act(tuple(replace(call, error=cut_off) for call in reply.calls), reply.text)
        for call in reply.calls:
            # What else the reply proposed was decided without the person's word, so it is dropped.
            if (way := menu.exits.get(call.tool)) and isinstance(text := call.args.get(way[1]), str) and text:
                return way[0](text)
        return Act(tuple(_known(call, context, menu) for call in reply.calls), reply.text)

    def _grounded(self, decision: Decision, context: Context, reply: ModelReply, menu: _Menu) -> Decision:
        """A plain call needs no grounds of its own: the journal has its options and all that it saw."""
        grounds: dict[str, Any] = {"by": f"model:{reply.model}", "source": reply.key}
        if not isinstance(decision, Act):
            seen = [record for step in context.since_message[-5:] for record in step.calls][-5:]
            grounds["evidence"] = [
                f"{record.tool} at {record.path}: {record.returned.status}"
                for record in seen
                if record.returned
            ]
            if self._exits:
                grounds["options"] = (*menu.names, "answer", *self._exits)
        return replace(decision, **grounds)


_EXITS: dict[str, tuple[str, type[Ask | Escalate], str]] = {
    "ask": ("ask_user", Ask, "question"),
    "escalate": ("escalate", Escalate, "reason"),
}


class _Menu:
    """What is worked out once for a set of tools."""

    def __init__(self, tools: tuple[ToolSpec, ...], exits: Sequence[str], prompts: Mapping[str, str]) -> None:
        self.tools = self.offered = tools
        self.names = dict.fromkeys(tool.name for tool in tools)
        self.exits: dict[str, tuple[type[Ask | Escalate], str]] = {}
        for kind in exits:
            name, decision, field = _EXITS[kind]
            if name not in self.names:
                shape = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
                self.offered += (ToolSpec(name, prompts[kind], shape, "read"),)
                self.exits[name] = decision, field


def _known(call: Call, context: Context, menu: _Menu) -> Call:
    """A forbidden tool goes on to the gate, so that the attempt is on record and the model hears why not."""
    if call.tool in menu.names or context.forbidden(call.tool):
        return call
    if way := menu.exits.get(call.tool):
        return replace(call, error=f'{call.tool} needs "{way[1]}", as text.')
    return replace(
        call, error=f'There is no tool "{shorten(call.tool, 80)}".{suggest(call.tool, menu.names)}'
    )
