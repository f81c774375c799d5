"""Commands on what runs wait for. Each records a person's word, and then goes on with the run."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Annotated

import typer

from searoom import Request, Resolution, Runtime, UsageError, User
from searoom.cli import report, views
from searoom.cli.loading import revived
from searoom.cli.options import AgentOption, RoleOption, Store, argument, command, option, person, switch
from searoom.cli.output import DONE, say, warn
from searoom.cli.running import conclude
from searoom.cli.store import abbreviates, only, open_runtime
from searoom.cli.views import View
from searoom.core.errors import suggest
from searoom.core.values import Args, Json

app = typer.Typer()
RequestArgument = Annotated[str, argument("REQUEST", "A request's id, or its run's.")]
NoResume = Annotated[bool, switch("--no-resume", "Only record it, and do not go on with the run.")]


@command(app)
async def pending(
    user: Annotated[str | None, option("ID", "Only what this person may decide.")] = None,
    role: RoleOption = None,
    *,
    store: Store,
    view: View,
) -> None:
    """List what runs are waiting for, the oldest first."""
    async with open_runtime(store, missing_ok=True) as runtime:
        requests = await runtime.pending(by=person(user, role) if user or role else None)
    if view.json or not requests:
        view.result([report.request_json(request) for request in requests], "Nothing is waiting.")
        return
    for request in requests:
        if view.live and request.kind != "question":
            view.request(request)
        else:
            say(report.request_text(request))
        (view.note if view.live else say)(report.next_steps(request, store) + "\n")


@command(app)
async def approve(
    request: RequestArgument,
    arg: Annotated[list[str] | None, option("NAME=VALUE", "Edit an argument. Repeat it for more.")] = None,
    no_resume: NoResume = False,
    agent: AgentOption = None,
    *,
    by: User,
    store: Store,
    view: View,
) -> int:
    """Approve one call, with exactly the arguments shown or edited."""
    return await _decide(request, Resolution("approve", by), not no_resume, agent, store, view, edits=arg)


@command(app)
async def reject(
    request: RequestArgument,
    reason: Annotated[str, option("TEXT", "Why. The agent reads it, and can change course.")] = "",
    abort: Annotated[bool, switch("--abort", "Cancel the run as well.")] = False,
    no_resume: NoResume = False,
    agent: AgentOption = None,
    *,
    by: User,
    store: Store,
    view: View,
) -> int:
    """Turn a request down."""
    word = Resolution("reject", by, reason)
    return await _decide(request, word, not no_resume, agent, store, view, abort=abort)


@command(app)
async def answer(
    request: RequestArgument,
    text: Annotated[str, argument("TEXT", "What to say.")],
    no_hand_back: Annotated[bool, switch("--no-hand-back", "Reply in an escalation, and keep it.")] = False,
    no_resume: NoResume = False,
    agent: AgentOption = None,
    *,
    by: User,
    store: Store,
    view: View,
) -> int:
    """Answer a question, or hand an escalation back to the agent."""
    word = Resolution("reply" if no_hand_back else "answer", by, text)
    return await _decide(request, word, not (no_resume or no_hand_back), agent, store, view)


@command(app)
async def settle(
    request: RequestArgument,
    happened: Annotated[
        bool | None, switch("--happened/--not-happened", "If not, it is tried again.")
    ] = None,
    result: Annotated[str | None, option("VALUE", "What it returned: JSON or text.")] = None,
    no_resume: NoResume = False,
    agent: AgentOption = None,
    *,
    by: User,
    store: Store,
    view: View,
) -> int:
    """Say whether a write that is in doubt happened."""
    if happened is None:
        raise UsageError("Check the other system, and then say --happened or --not-happened.")
    word = Resolution(
        "settle", by, happened=happened, result=None if result is None else _json_or_text(result)
    )
    return await _decide(request, word, not no_resume, agent, store, view)


async def _decide(
    prefix: str,
    word: Resolution,
    resume: bool,
    agent: str | None,
    store: Store,
    view: View,
    *,
    edits: list[str] | None = None,
    abort: bool = False,
) -> int:
    assert word.by
    async with open_runtime(store) as runtime:
        request = await _find(runtime, prefix, word)
        run = await runtime.get(request.run_id)
        # The agent checks an edit and redacts a person's words, so it is loaded before they are recorded.
        async with revived(runtime, run, agent, optional=True) as (able, loaded):
            await able.resolve(request.id, replace(word, args=_changes(edits, request)) if edits else word)
            if abort:
                await able.cancel(run.id, by=word.by, reason=word.text)
            elif resume and loaded:
                work = views.resume(able, run.id, view)
                try:
                    return report.exit_status(await conclude(able, run.id, work, view, word.by, store))
                except UsageError as error:
                    warn(f"The run cannot go on from here. {error}")  # Such as for want of a key.
            run = await able.get(run.id)
    if abort or run.pending:
        said = f"The run {run.id} is {'cancelled' if abort else 'still waiting'}."
    else:
        going_on = f"resume {run.id}" + ("" if loaded else " --agent file.py:name")
        said = f"To go on: {report.command(going_on, store)}"
    view.result(report.run_json(run), f"Recorded. {said}")
    return DONE


async def _find(runtime: Runtime, prefix: str, word: Resolution) -> Request:
    requests = {request.id: request for request in await runtime.pending()}
    if prefix not in requests and ":" in prefix and await runtime.journal.info(prefix.rpartition(":")[0]):
        # A whole id is never a prefix: a closed `r:1` must not decide `r:10`. This says why it is not open.
        await runtime.resolve(prefix, word)
    if prefix in requests:
        return requests[prefix]
    if prefix.isprintable() and await runtime.journal.info(prefix):
        ids = [each for each in requests if each.startswith((f"{prefix}:", f"{prefix}~"))]
    else:
        ids = [each.id for each in requests.values() if abbreviates(prefix, each.run_id.partition("~")[0])]
    return requests[only(ids, "open request", prefix, "`searoom pending` lists them.")]


def _changes(edits: list[str], request: Request) -> Args:
    changes: Args = {}
    for edit in edits:
        name, equals, value = edit.partition("=")
        if not equals:
            raise UsageError(f'Write --arg NAME=VALUE, not "{edit}".{suggest(name, request.args)}')
        changes[name] = value if isinstance(request.args.get(name), str) else _json_or_text(value)
    return changes


def _json_or_text(text: str) -> Json:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
