"""`searoom worker`: drives the runs that Temporal hands it."""

from __future__ import annotations

import asyncio
import signal
from contextlib import AsyncExitStack, suppress
from typing import Annotated

import typer

from searoom.cli.common import ModelOption, StoreOption, asynchronous, open_runtime, warn
from searoom.cli.loading import load_served
from searoom.core.errors import StoreUnavailable

app = typer.Typer()
RETRY = 2.0


@app.command()
@asynchronous
async def worker(
    agents: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT...", help="file.py:name or module:name, of an agent or an objective; or a demo."
        ),
    ],
    temporal: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: TEMPORAL_ADDRESS, then localhost:7233.")
    ] = None,
    queue: Annotated[
        str, typer.Option(metavar="NAME", help="Stores that share a Temporal namespace each need their own.")
    ] = "searoom",
    concurrency: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each agent at once.")] = 100,
    grace: Annotated[
        float, typer.Option(min=0, max=86400, metavar="SECONDS", help="For runs to stop after SIGTERM.")
    ] = 30,
    store: StoreOption = None,
    model: ModelOption = None,
) -> None:
    """Drive these agents' runs, with any number of other workers on the same store."""
    from searoom.workers import Fleet
    from searoom.workers.queues import TemporalUnavailable, quieten

    loaded, pursued = load_served(agents, model)
    # An objective's copy of its agent also briefs the objective's runs, and leaves other runs as they are.
    briefed = {each.agent.name: each.agent for each in pursued}
    loaded = [each for each in loaded if each.name not in briefed] + list(briefed.values())
    quieten()
    stopping, trouble = _stop_on_signal(), ""
    while not stopping.is_set():
        async with AsyncExitStack() as stack:
            try:
                runtime = await stack.enter_async_context(open_runtime(store, loaded, create=True))
                fleet = await Fleet.connect(runtime, temporal, queue=queue)
            except (StoreUnavailable, TemporalUnavailable) as error:
                if str(error) != trouble:
                    warn(f"Warning: {error} This worker waits.")
                trouble = str(error)
            else:
                async with fleet.working(*loaded, objectives=pursued, concurrency=concurrency, grace=grace):
                    names = [each.name for each in loaded] + [each.name for each in pursued]
                    warn(f"Working for {', '.join(names)}.")
                    await stopping.wait()
                    warn(f"Stopping. Runs under way have {grace:g} s, and then go to other workers.")
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), RETRY)


def _stop_on_signal() -> asyncio.Event:
    """A second signal ends the process at once, which is as safe as any crash."""
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stopping.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    return stopping
