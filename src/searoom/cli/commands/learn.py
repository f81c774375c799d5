"""`searoom learn` and `outcome`."""

from __future__ import annotations

import asyncio
from typing import Annotated

import typer

from searoom.cli import common
from searoom.cli.common import JsonOption, ModelOption, RunArgument, StoreOption, UserOption, asynchronous
from searoom.cli.loading import load_agent
from searoom.core.errors import UsageError, suggest
from searoom.core.events import Recalled

app = typer.Typer()
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@app.command()
@asynchronous
async def learn(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="file.py:name or module:name.")],
    every: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=1, help="Repeat until stopped.")
    ] = None,
    model: ModelOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take in new outcomes, settle the playbook's trial if they suffice, and start the next."""
    from searoom import learning

    loaded = load_agent(agent, model)
    async with common.open_runtime(store) as runtime:
        while True:
            report = await learning.learn(runtime, loaded)
            common.print_json(report) if as_json else common.say(str(report))
            if every is None:
                return
            await asyncio.sleep(every)


@app.command(context_settings={"ignore_unknown_options": True})  # A negative value looks like an option.
@asynchronous
async def outcome(
    run: RunArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as resolved.")],
    value: Annotated[str, typer.Argument(metavar="VALUE", help="A number, or yes or no.")],
    user: UserOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Record how a run turned out. A later value under the same name replaces it."""
    try:
        number = _WORDS[word] if (word := value.strip().lower()) in _WORDS else float(value)
    except ValueError:
        raise UsageError(f'The outcome "{name}" must be a number, or yes or no, not "{value}".') from None
    async with common.open_runtime(store) as runtime:
        run_id = await common.find_run(runtime, run)
        await runtime.record_outcome(run_id, name, number, by=common.person(user))
        for event in await runtime.events(run_id):
            if isinstance(event, Recalled) and event.key == "signals" and name not in event.value:
                common.warn(f'The agent does not learn from "{name}".{suggest(name, event.value)}')
    if as_json:
        common.print_json({"id": run_id, "name": name, "value": number})
    else:
        common.say(f"Recorded {name} = {number:g} for {run_id}.")
