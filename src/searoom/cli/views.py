"""How results are shown. `View` is for pipes: answers go to standard output, and the rest to error."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, redirect_stdout

from searoom import Request, Run, Runtime
from searoom.cli import report
from searoom.cli.output import print_json, say, warn
from searoom.events import Delta, Event


class View:
    live = False
    """Whether it shows what happens as it happens."""
    json = False

    def result(self, value: object, text: str) -> None:
        """What a command found or did, as data and in words. One of the two is printed."""
        say(text)

    @contextmanager
    def working(self) -> Iterator[None]:
        yield

    def show(self, item: Event | Delta) -> None:
        pass

    def recall(self, events: list[Event]) -> None:
        """What came before the part that will be shown."""

    def note(self, text: str) -> None:
        warn(text)

    def error(self, text: str) -> None:
        warn(text)

    def answer(self, output: object) -> None:
        say(report.output_text(output))

    def request(self, request: Request) -> None:
        say(request.text if request.kind == "question" else report.request_text(request))

    def outcome(self, run: Run) -> None:
        """How a run ended. What it waits for is shown by `request`."""
        if report.is_undo(run):
            say(report.undo_text(run))
        elif run.status == "done":
            self.answer(run.output)
        elif run.status == "failed":
            self.error(f"The run {run.id} failed: {run.error}")
        elif run.status == "cancelled":
            self.note(f"The run {run.id} was cancelled.")
        if writes := [report.signature(call.tool, call.args) for call in run.calls if call.status == "dry"]:
            say("\n  ".join(["This was a dry run. It would have made these writes:", *writes]))


class JsonView(View):
    json = True

    def result(self, value: object, text: str) -> None:
        print_json(value)

    @contextmanager
    def working(self) -> Iterator[None]:
        with redirect_stdout(sys.stderr):  # A tool may print.
            yield

    def request(self, request: Request) -> None:
        pass

    def outcome(self, run: Run) -> None:
        print_json(report.run_json(run))


def choose_view(as_json: bool = False) -> View:
    if as_json or not sys.stdout.isatty():
        return JsonView() if as_json else View()
    from searoom.cli.terminal import TerminalView

    return TerminalView()


async def follow(runtime: Runtime, run_id: str, view: View, after: int = 0) -> Run:
    """Show a run that is under way, until it stops."""
    with view.working():
        if view.live:
            async with aclosing(runtime.stream(run_id, after=after)) as items:
                async for item in items:
                    view.show(item)
            return await runtime.get(run_id)
        # Nobody watches, so the model need not stream.
        run = await runtime.get(run_id)
        return run if run.status == "failed" else await runtime.resume(run_id)


async def resume(runtime: Runtime, run_id: str, view: View, *, force: bool = False) -> Run:
    """Go on with a run, and show what it does from here."""
    if not view.live:
        with view.working():
            return await runtime.resume(run_id, force=force)
    events = await runtime.events(run_id)
    view.recall(events)
    work = asyncio.ensure_future(runtime.resume(run_id, force=force))
    try:
        await asyncio.sleep(0)  # It takes the run, so there is something to follow.
        if not work.done():
            await follow(runtime, run_id, view, events[-1].seq)
        return await work
    finally:
        work.cancel()
