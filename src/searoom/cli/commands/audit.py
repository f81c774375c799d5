"""`searoom audit`: where an agent's agency lives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

import typer

from searoom.cli.common import (
    FAILED,
    JsonOption,
    ModelOption,
    StoreOption,
    asynchronous,
    open_runtime,
    print_json,
    say,
    store_exists,
    store_url,
)

app = typer.Typer()


@app.command()
@asynchronous
async def audit(
    agent: Annotated[
        str,
        typer.Argument(
            metavar="AGENT", help="file.py:name or module:name of an agent or objective, or a demo."
        ),
    ],
    last: Annotated[int, typer.Option(metavar="N", min=0, help="How many of its runs to read.")] = 200,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if there is a warning.")] = False,
    model: ModelOption = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> int:
    """Say where an agent's agency lives, and the most that it can spend or change."""
    from searoom import objectives
    from searoom.cli.commands.objectives import load_subject

    subject = load_subject(agent, model)
    if store or store_exists(store_url(store)):
        async with open_runtime(store) as runtime:
            found = await objectives.audit(subject, runtime, last=last)
    else:
        found = await objectives.audit(subject)
    if as_json:
        print_json(found)
    else:
        say(
            f"{found.agent}: {found.level}. {found.why}\nFrom its configuration and {found.runs_read} runs.\n"
        )
        for finding in found.findings:
            say(f"{finding.question:<42}{finding.answer}")
            say("\n".join(f"    {line}" for line in finding.evidence))
        say(f"\nOne run can spend: {_most(found.run)}.\nOne day can spend: {_most(found.day)}.")
        for write in found.writes:
            say(f"\n{write.tool}: {write.gate}; {'can' if write.undo else 'cannot'} be undone")
            if write.gate != "denied":
                say(f"    In one run: {_most(write.run)}. In one day: {_most(write.day)}.")
            say("\n".join(f"    {line}" for line in write.evidence))
        say("".join(f"\nWarning. {warning}" for warning in found.warnings))
    return FAILED if strict and found.warnings else 0


def _most(bounds: Mapping[str, float | None]) -> str:
    named = {unit.replace("tool_", "tool "): most for unit, most in bounds.items()}
    known = ", ".join(
        f"${most:,.15g}" if unit == "cost" else f"{most:,.15g} {unit}"
        for unit, most in named.items()
        if most is not None
    )
    free = ", ".join(unit for unit, most in named.items() if most is None)
    return (f"{known}; no bound on {free}" if free else known) if known else "no bound"
