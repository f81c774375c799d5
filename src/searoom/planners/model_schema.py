"""A decision as one JSON object, for models with no tool calling: its schema, its prompt and its history."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from searoom.core.decisions import Answer, Ask, Escalate
from searoom.core.errors import UsageError
from searoom.core.messages import Call, Message
from searoom.core.model import ToolSpec
from searoom.core.values import Args, Json, as_text
from searoom.models import schemas
from searoom.models.schemas import TEXT, closed

Choice = Call | Ask | Answer | Escalate


def decision_schema(tools: Sequence[ToolSpec], exits: Sequence[str], output: Args | None) -> Args:
    calls = [closed(call={"enum": [tool.name]}, args=schemas.parameters(tool.parameters)) for tool in tools]
    answer = closed(answer=schemas.adapt(output) if output else TEXT)
    return {"anyOf": [*calls, answer, *(closed(**{kind: TEXT}) for kind in exits)]}


def guide(
    tools: Sequence[ToolSpec], exits: Sequence[str], output: Args | None, prompts: Mapping[str, str]
) -> str:
    """A server enforces a schema without showing it to the model, so the prompt must say it all."""
    lines = ["Tools:", *map(_signature, tools), ""] if tools else []
    lines.append(prompts["decide"])
    if tools:
        lines.append('{"call":"TOOL","args":{...}} ' + prompts["call"])
    shape = _type(schemas.adapt(output)) if output else '"TEXT"'
    lines.append(f'{{"answer":{shape}}} {prompts["answer"]}')
    lines += [f'{{"{kind}":"TEXT"}} {prompts[kind]}' for kind in exits]
    return "\n".join(lines)


def examples(pairs: Iterable[tuple[str, Choice]]) -> str:
    lines = []
    for pair in pairs:
        match pair:
            case (str(message), Call() | Ask() | Answer() | Escalate() as choice):
                lines.append(f"User: {message}\nYou: {_written(choice)}")
            case _:
                raise UsageError(
                    f"The example {pair!r:.100} must be (message, Call, Ask, Answer or Escalate)."
                )
    return "\n".join(["Examples, which are not part of this conversation:", *lines]) if lines else ""


def parse(text: str, exits: Sequence[str], typed: bool) -> Choice | None:
    """Servers that cannot enforce the schema let through a code fence, or a few words around the object."""
    try:
        data = json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False)
    except (ValueError, RecursionError):
        return None
    match data:
        case {"call": str(tool)} if isinstance(args := data.get("args", data.get("arguments")) or {}, dict):
            return Call(tool, args)
        case {"ask": str(question)} if "ask" in exits and question.strip():
            return Ask(question)
        case {"escalate": str(reason)} if "escalate" in exits:
            return Escalate(reason)
        case {"answer": output} if typed:
            return Answer(output)
        case {"answer": output} if output is not None and as_text(output).strip():
            return Answer(as_text(output))
    return None


def plain_history(messages: Sequence[Message]) -> list[Message]:
    """Only user and assistant turns, by turns, which is all that some chat templates accept."""
    names: dict[str, str] = {}
    turns = []
    for own, group in groupby(messages, lambda message: message.role == "assistant"):
        run = list(group)
        names |= {call.id: call.tool for message in run for call in message.calls}
        # Kept on the last message, so that the turn is the same object, and is encoded once.
        sources, turn = run[-1].cache.get("plain", (None, None))
        if sources != run[:-1]:
            text = "\n\n".join(_said(each) if own else _heard(each, names) for each in run)
            media = tuple(item for each in run for item in each.media)
            turn = Message("assistant" if own else "user", text, media=media)
            run[-1].cache["plain"] = run[:-1], turn
        turns.append(turn)
    return turns


def _said(message: Message) -> str:
    if message.calls:
        return "\n".join(map(_written, message.calls))
    return _written(
        Ask(message.content) if message.content.rstrip().endswith("?") else Answer(message.content)
    )


def _heard(message: Message, names: Mapping[str, str]) -> str:
    if message.role == "user":
        return message.content
    lead = "Error from" if message.error else "Result of"
    return f"[{lead} {names.get(message.call_id, 'a tool')}]\n{message.content}"


def _written(choice: Choice) -> str:
    match choice:
        case Call(tool, args):
            return as_text({"call": tool, "args": args})
        case Ask(question):
            return as_text({"ask": question})
        case Escalate(reason):
            return as_text({"escalate": reason})
        case Answer(output):
            return as_text({"answer": output})


def _signature(tool: ToolSpec) -> str:
    return f"- {tool.name} {_type(schemas.parameters(tool.parameters))}: {' '.join(tool.description.split())}"


def _type(schema: Json) -> str:
    """A schema in a third of its tokens. A `?` marks a field that may be left out."""
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema or "const" in schema:
        return "|".join(
            json.dumps(each, ensure_ascii=False) for each in schema.get("enum") or [schema.get("const")]
        )
    if "anyOf" in schema:
        return "|".join(map(_type, schema["anyOf"]))
    if "items" in schema:
        return f"[{_type(schema['items'])}]"
    if "properties" in schema:
        fields = (
            f"{name}{'' if name in schema.get('required', ()) else '?'}: {_type(field)}"
            + (f" ({field['description']})" if isinstance(field, dict) and field.get("description") else "")
            for name, field in schema["properties"].items()
        )
        return "{" + ", ".join(fields) + "}"
    kind = schema.get("format") or schema.get("type", "any")
    return kind if isinstance(kind, str) else "|".join(kind)
