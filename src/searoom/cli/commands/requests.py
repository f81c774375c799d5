"""Commands on what runs wait for. Each records a person's word, and then goes on with the run."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Annotated

import typer

from searoom import Request, Resolution, Runtime
from searoom.cli import report, views
from searoom.cli.common import (
    DONE,
    AgentOption,
    JsonOption,
    RoleOption,
    StoreOption,
    UserOption,
    asynchronous,
    only,
    open_runtime,
    person,
    print_json,
    say,
    warn,
)
from searoom.cli.loading import revived
from searoom.cli.running import conclude
from searoom.core.errors import UsageError, suggest
from searoom.core.values import Args, Json

app = typer.Typer()
RequestArgument = Annotated[
    str, typer.Argument(metavar="REQUEST", help="A request's id, or the start of it, such as its run's id.")
]
ResumeOption = Annotated[bool, typer.Option("--resume/--no-resume", help="Go on with the run afterwards.")]


@app.command()
@asynchronous
async def pending(
    user: Annotated[str | None, typer.Option(metavar="ID", help="Only what this person may decide.")] = None,
    role: RoleOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what runs are waiting for, the oldest first."""
    async with open_runtime(store, missing_ok=True) as runtime:
        requests = await runtime.pending(by=person(user, role) if user or role else None)
    if as_json:
        print_json([report.request_json(request) for request in requests])
        return
    view = views.choose_view()
    for request in requests:
        if view.live and request.kind != "question":
            view.request(request)
        else:
            say(report.request_text(request))
        (view.note if view.live else say)(report.next_steps(request, store) + "\n")
    if not requests:
        say("Nothing is waiting.")


@app.command()
@asynchronous
async def approve(
    request: RequestArgument,
    edit: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Change an argument first. Repeat it for more."),
    ] = None,
    user: UserOption = None,
    role: RoleOption = None,
    resume: ResumeOption = True,
    agent: AgentOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Approve one call, with exactly the arguments shown or edited."""
    word = Resolution("approve", person(user, role))
    return await _decide(request, word, resume, agent, store, as_json, edits=edit)


@app.command()
@asynchronous
async def reject(
    request: RequestArgument,
    reason: Annotated[
        str, typer.Option(metavar="WHY", help="The agent reads it, and can change course.")
    ] = "",
    abort: Annotated[bool, typer.Option("--abort", help="Cancel the run as well.")] = False,
    user: UserOption = None,
    role: RoleOption = None,
    resume: ResumeOption = True,
    agent: AgentOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Turn a request down."""
    word = Resolution("reject", person(user, role), reason)
    return await _decide(request, word, resume, agent, store, as_json, abort=abort)


@app.command()
@asynchronous
async def answer(
    request: RequestArgument,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    keep: Annotated[
        bool, typer.Option("--keep", help="Reply in an escalation, and do not hand back.")
    ] = False,
    user: UserOption = None,
    role: RoleOption = None,
    resume: ResumeOption = True,
    agent: AgentOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Answer a question, or hand an escalation back to the agent."""
    word = Resolution("reply" if keep else "answer", person(user, role), text)
    return await _decide(request, word, resume and not keep, agent, store, as_json)


@app.command()
@asynchronous
async def settle(
    request: RequestArgument,
    happened: Annotated[
        bool | None, typer.Option("--happened/--not-happened", help="One that did not is tried again.")
    ] = None,
    result: Annotated[
        str | None, typer.Option(metavar="VALUE", help="What it returned: JSON or text.")
    ] = None,
    user: UserOption = None,
    role: RoleOption = None,
    resume: ResumeOption = True,
    agent: AgentOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Say whether a write that is in doubt happened."""
    if happened is None:
        raise UsageError("Check the other system, and then say --happened or --not-happened.")
    value = None if result is None else _json_or_text(result)
    word = Resolution("settle", person(user, role), happened=happened, result=value)
    return await _decide(request, word, resume, agent, store, as_json)


async def _decide(
    prefix: str,
    word: Resolution,
    resume: bool,
    agent: str | None,
    store: str | None,
    as_json: bool,
    *,
    edits: list[str] | None = None,
    abort: bool = False,
) -> int:
    view, who = views.choose_view(as_json), word.by or person(None)
    async with open_runtime(store) as runtime:
        request = await _find(runtime, prefix, word)
        if edits:
            word = replace(word, args=_changes(edits, request))
        run = await runtime.get(request.run_id)
        # The agent checks an edit and redacts a person's words, so it is loaded before they are recorded.
        async with revived(runtime, run, agent, optional=True) as (able, loaded):
            await able.resolve(request.id, word)
            if abort:
                await able.cancel(run.id, by=who, reason=word.text)
            elif resume and loaded:
                work = views.resume(able, run.id, view)
                try:
                    return report.exit_status(await conclude(able, run.id, work, view, who, store))
                except UsageError as error:
                    warn(f"The run cannot go on from here. {error}")  # Such as for want of a key.
            run = await able.get(run.id)
    if as_json:
        print_json(report.run_json(run))
    elif abort or run.pending:
        say(f"Recorded. The run {run.id} is {'cancelled' if abort else 'still waiting'}.")
    else:
        going_on = f"resume {run.id}" + ("" if loaded else " --agent file.py:name")
        say(f"Recorded. To go on: {report.command(going_on, store)}")
    return DONE


async def _find(runtime: Runtime, prefix: str, word: Resolution) -> Request:
    requests = {request.id: request for request in await runtime.pending()}
    if prefix not in requests and ":" in prefix and await runtime.journal.info(prefix.rpartition(":")[0]):
        # A whole id is never a prefix: a closed `r:1` must not decide `r:10`. This says why it is not open.
        await runtime.resolve(prefix, word)
    if prefix in requests:
        return requests[prefix]
    whole_run = prefix.isprintable() and await runtime.journal.info(prefix)
    starts = (f"{prefix}:", f"{prefix}~") if whole_run else (prefix,)
    ids = [each for each in requests if prefix and each.startswith(starts)]
    return requests[only(ids, "open request", prefix, "`searoom pending` lists them.")]


def _changes(edits: list[str], request: Request) -> Args:
    changes: Args = {}
    for edit in edits:
        name, equals, value = edit.partition("=")
        if not equals:
            raise UsageError(f'Write --edit NAME=VALUE, not "{edit}".{suggest(name, request.args)}')
        changes[name] = value if isinstance(request.args.get(name), str) else _json_or_text(value)
    return changes


def _json_or_text(text: str) -> Json:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
