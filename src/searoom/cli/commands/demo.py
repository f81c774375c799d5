"""Runs the example applications."""

from __future__ import annotations

import inspect
import re
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from searoom import NotFound, UsageError, User
from searoom.cli import report
from searoom.cli.loading import Origin
from searoom.cli.options import (
    ModelOption,
    RoleOption,
    Store,
    ThreadOption,
    UserOption,
    argument,
    command,
    person,
    switch,
)
from searoom.cli.output import print_json, say, warn
from searoom.cli.running import converse, ready, run_once
from searoom.cli.store import open_runtime
from searoom.cli.views import View
from searoom.core.errors import suggest
from searoom.examples import DEMOS, Demo

app = typer.Typer()
DEFAULT = "cards"
SCREEN = 45
"""An explanation of more lines would push the answer out of sight, so it is shown only when asked for."""


class _WithOwnFlags(TyperCommand):
    """Takes the named demo's own flags out of the arguments, and lists them in the help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        switches = {flag for each in self.params if getattr(each, "is_flag", False) for flag in each.opts}
        values = {
            at + 1
            for at, word in enumerate(args)
            if re.fullmatch(r"-[\w-]+", word) and word not in switches | {"--", "-h", "--help"}
        }
        name = next((word for at, word in enumerate(args) if at not in values and word[:1] != "-"), "")
        options = {each.flag: each for each in DEMOS.get(name, DEMOS[DEFAULT]).options.values()}
        self.epilog = _help(DEMOS.get(name))
        rest, words = [], iter(args)
        ctx.obj = {}
        for word in words:
            flag, equals, value = word.partition("=")
            if flag not in options or "--" in rest:
                rest.append(word)
            elif value := value if equals else next(words, ""):
                ctx.obj[options[flag].name] = options[flag].read(value)
            else:
                raise UsageError(f"{flag} needs a value. {options[flag].help}")
        return super().parse_args(ctx, rest)


def _help(named: Demo | None) -> str:
    if named is None:
        rows = "\n".join(f"  {each.name:<10} {each.summary}" for each in DEMOS.values())
        return f"\b\nDemos:\n{rows}\n\n`searoom demo NAME --help` lists a demo's own options."
    rows = "\n\n".join(f"{each.flag} {each.metavar}: {each.help}" for each in named.options.values())
    return f"The demo {named.name} {named.summary}.\n\n{rows}"


@command(app, cls=_WithOwnFlags)
async def demo(
    context: typer.Context,
    name: Annotated[str, argument("NAME", "Which demo.")] = DEFAULT,
    message: Annotated[str | None, argument("MESSAGE", "What to ask. Default: an example.")] = None,
    model: ModelOption = None,
    explain: Annotated[bool, switch("--explain", "Show how the answer came about.")] = False,
    talk: Annotated[bool, switch("--chat", "Hold a conversation.")] = False,
    serve: Annotated[bool, switch("--serve", "Open the console on runs of the demos.")] = False,
    thread: ThreadOption = None,
    user: UserOption = None,
    role: RoleOption = None,
    *,
    store: Store,
    view: View,
) -> int:
    """Run an example application. It needs no model and no key."""
    if serve:
        from searoom.cli.commands.serve import serve_demos

        await serve_demos(store, model)
        return 0
    if message is None and " " in name:
        name, message = DEFAULT, name
    if name not in DEMOS:
        raise NotFound(f'There is no demo "{name}".{suggest(name, DEMOS)}')
    origin = Origin(name, model, context.obj)
    asker = DEMOS[name].user if user is None and not role else None
    asker = asker or person(user, role)
    if talk and (view.json or message is not None):
        raise UsageError("--chat reads messages as you type them. Leave out MESSAGE and --json.")
    if talk:
        await converse(origin, asker, thread, store)
        return 0
    if message is None and DEMOS[name].shows:
        return await _show(origin, asker, store, view, explain=explain)
    agent = ready(origin)
    if agent.model is None:
        (view.note if view.live or view.json else say)(
            "No model: this runs on rules. Add --model to do more."
        )
    tour = message is None and not origin.options
    if message is None:
        message = (not tour and DEMOS[name].opening) or DEMOS[name].message
        if not view.json:
            say(f"\n› {message}\n")
    ended = await run_once(agent, message, store, view, user=asker, thread=thread, labels=origin.labels)
    if not view.json and (explain or (tour and ended.explain().count("\n") < SCREEN)):
        say(f"\n{ended.explain()}")
    return report.exit_status(ended)


async def _show(origin: Origin, asker: User, store: Store, view: View, *, explain: bool) -> int:
    """Play out a demo's objective. Its last run stands for it, and `report` has its figures."""
    show = DEMOS[origin.agent].function("show", origin.options)
    if "user" in inspect.signature(show).parameters:
        show = partial(show, user=asker)

    def labels(**options: object) -> dict[str, object]:
        return replace(origin, options=options).labels

    async with open_runtime(store, create=True) as runtime:
        # An objective goes on from its earlier runs. Another demo's are other people's conversations.
        pursues = hasattr(DEMOS[origin.agent].module, "objective")
        earlier = {request.id for request in await runtime.pending() if not pursues}
        last, figures = await show(runtime, warn if view.json else say, labels, origin.model)
        if view.json:
            print_json(report.run_json(last) | {"report": figures})
        elif explain:
            say(f"\n{last.explain()}")
        for request in () if view.json else await runtime.pending():
            if request.id not in earlier and (await runtime.get(request.run_id)).agent == last.agent:
                say(f"\n{request.text}\n{request.preview}\n{report.next_steps(request, store)}")
    return report.exit_status(last)
