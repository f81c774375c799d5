"""`searoom learn` and `outcome`."""

from __future__ import annotations

import asyncio
from typing import Annotated

import typer

from searoom import UsageError, User
from searoom.cli.loading import Origin
from searoom.cli.options import AgentArgument, ModelOption, RunArgument, Store, argument, command, option
from searoom.cli.output import warn
from searoom.cli.store import open_run, open_runtime
from searoom.cli.views import View
from searoom.core.errors import suggest
from searoom.events import Recalled

app = typer.Typer()
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@command(app)
async def learn(
    agent: AgentArgument,
    every: Annotated[float | None, option("SECONDS", "Repeat until stopped.", min=1)] = None,
    model: ModelOption = None,
    *,
    store: Store,
    view: View,
) -> None:
    """Take in new outcomes, settle the playbook's trial if they suffice, and start the next."""
    from searoom import learning

    loaded = Origin(agent, model).load()
    async with open_runtime(store) as runtime:
        while True:
            learned = await learning.learn(runtime, loaded)
            view.result(learned, str(learned))
            if every is None:
                return
            await asyncio.sleep(every)


@command(app, context_settings={"ignore_unknown_options": True})  # A negative value looks like an option.
async def outcome(
    run: RunArgument,
    name: Annotated[str, argument("NAME", "Such as resolved.")],
    value: Annotated[str, argument("VALUE", "A number, or yes or no.")],
    *,
    by: User,
    store: Store,
    view: View,
) -> None:
    """Record how a run turned out. A later value under the same name replaces it."""
    try:
        number = _WORDS[word] if (word := value.strip().lower()) in _WORDS else float(value)
    except ValueError:
        raise UsageError(f'The outcome "{name}" must be a number, or yes or no, not "{value}".') from None
    async with open_run(store, run) as (runtime, found):
        await runtime.record_outcome(found.id, name, number, by=by)
        for event in await runtime.events(found.id):
            if isinstance(event, Recalled) and event.key == "signals" and name not in event.value:
                warn(f'The agent does not learn from "{name}".{suggest(name, event.value)}')
    recorded = {"id": found.id, "name": name, "value": number}
    view.result(recorded, f"Recorded {name} = {number:g} for {found.id}.")
