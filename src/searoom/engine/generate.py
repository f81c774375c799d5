"""The one way to a model: each call is budgeted, wrapped in middleware, recorded, and reused on a rerun."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import takewhile
from typing import TYPE_CHECKING

from searoom.core.errors import Diverged, ModelError
from searoom.core.events import Decided, Prompted, Replied, Unanswered
from searoom.core.messages import Message
from searoom.core.model import Delta, Model, ModelReply, ModelRequest, ToolSpec
from searoom.core.secrets import describe
from searoom.core.values import Args, Json, digest, jsonable

if TYPE_CHECKING:
    from searoom.engine.run import ActiveRun


class Unrecorded(Diverged):
    """A replay needs a reply that the run never got."""

    def __init__(self, role: str, prompt: Prompted, messages: Sequence[Message]) -> None:
        super().__init__(f"The {role} asks the model something that the recorded run did not.")
        self.role, self.prompt, self.messages = role, prompt, messages


async def generate(
    run: ActiveRun,
    messages: Sequence[Message],
    role: str,
    model: Model | str | None,
    system: str,
    tools: tuple[ToolSpec, ...],
    schema: Args | None,
    settings: Mapping[str, Json],
    key: str | None,
    stream: bool,
) -> ModelReply:
    state, exchanges = run.state, run.state.exchanges
    prompt = _prompt_id(system, tools)
    if schema or settings:
        prompt = digest([prompt, schema, dict(settings)])
    if (key or run.reusable) and (earlier := _recorded(run, role, prompt, messages, key)):
        return earlier.reply
    if run.replaying:
        for event in takewhile(lambda event: not isinstance(event, Decided), reversed(state.events)):
            if isinstance(event, Unanswered) and (event.role, event.prompt) == (role, prompt):
                raise ModelError(event.error, event.fault)
        raise Unrecorded(role, Prompted(prompt, system, tools, schema, dict(settings)), messages)

    run.check_spending()
    if prompt not in exchanges.prompts:
        same = run.cache.setdefault(("prompt with", tools), prompt) if tools else prompt
        shown = (tools, "") if same == prompt else ((), same)
        run.record(Prompted(prompt, system, shown[0], jsonable(schema), jsonable(settings), shown[1]))
    chosen = run.model(model)
    own_model = model is not None and chosen is not run.agent.model
    slot = role if own_model else ""
    in_flight = run.asking.get(slot, 0)
    watched = stream and run.top is run and run.id in run.host.watchers
    turn, on_delta = exchanges.turns.get(slot, 0) + in_flight, partial(_publish, run) if watched else None
    request = ModelRequest(chosen, messages, system, tools, schema, settings, role, turn, on_delta)
    run.asking[slot] = in_flight + 1
    try:
        reply = await run.call_model(request)
    except ModelError as error:
        run.record(Unanswered(prompt, role, describe(error), error.kind))
        raise
    finally:
        run.asking[slot] -= 1
    name, filed = reply.model or chosen.name, key or str(state.seq + 1)
    reply = ModelReply(
        jsonable(reply.text), tuple(reply.calls), reply.finish, reply.usage, name, reply.opaque, filed
    )
    saw = exchanges.excerpts(messages, role, state.transcript.messages)
    run.record(Replied(prompt, tuple(saw), reply, role, own_model))
    if key:
        # A search may make hundreds of calls in one step, and a crash should not lose them.
        await run.flush()
    return reply


@lru_cache(maxsize=256)
def _prompt_id(system: str, tools: tuple[ToolSpec, ...]) -> str:
    return digest([system, [[tool.name, tool.description, tool.parameters] for tool in tools]])


def _recorded(
    run: ActiveRun, role: str, prompt: str, messages: Sequence[Message], key: str | None
) -> Replied | None:
    exchanges = run.state.exchanges

    def same(event: Replied) -> bool:
        return (event.role, event.prompt) == (role, prompt) and exchanges.saw(event.reply.key) == list(
            messages
        )

    if key is None:
        place = next((place for place, event in enumerate(run.reusable) if same(event)), None)
        return None if place is None else run.reusable.pop(place)
    if key.isdigit():
        raise Diverged(
            f'The key "{key}" is a bare number, and those are the runtime\'s own. Add a word to it.'
        )
    event = exchanges.replies.get(key)
    if event and not same(event):
        raise Diverged(
            f'The model call "{key}" was made before with another prompt. A key must name one call.'
        )
    return event


def _publish(run: ActiveRun, delta: Delta) -> None:
    run.host.publish(run.id, [replace(delta, run_id=run.id)], run.state.seq)


async def attempt(request: ModelRequest) -> ModelReply:
    if (on_delta := request.on_delta) is None:
        return await request.model.reply(request)
    streamed = False

    def relay(delta: Delta) -> None:
        nonlocal streamed
        streamed = True
        on_delta(delta)

    try:
        return await request.model.reply(replace(request, on_delta=relay))
    except BaseException:
        if streamed:
            on_delta(Delta(drop=True))
        raise
