"""`searoom audit`: where an agent's agency lives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from searoom.cli.loading import Origin, load_objectives
from searoom.cli.options import ModelOption, Store, argument, command, option, switch
from searoom.cli.output import DONE, FAILED
from searoom.cli.store import open_runtime, store_exists
from searoom.cli.views import View

if TYPE_CHECKING:
    from searoom.objectives import Audit

app = typer.Typer()


@command(app)
async def audit(
    agent: Annotated[
        str, argument("AGENT", "An agent or an objective: file.py:name, module:name or a demo.")
    ],
    last: Annotated[int, option("N", "How many of its latest runs to read.", min=0)] = 200,
    strict: Annotated[bool, switch("--strict", "Exit 1 if there is a warning.")] = False,
    model: ModelOption = None,
    *,
    store: Store,
    view: View,
) -> int:
    """Say where an agent's agency lives, and the most that it can spend or change."""
    from searoom import objectives

    pursued = list(load_objectives(agent, model).values())
    subject = pursued[0] if len(pursued) == 1 else Origin(agent, model).load()
    if store or store_exists(store):
        async with open_runtime(store) as runtime:
            found = await objectives.audit(subject, runtime=runtime, last=last)
    else:
        found = await objectives.audit(subject)
    view.result(found, "\n".join(_lines(found)))
    return FAILED if strict and found.warnings else DONE


def _lines(found: Audit) -> Iterator[str]:
    yield f"{found.agent}: {found.level}. {found.why}\nFrom its configuration and {found.runs_read} runs.\n"
    for finding in found.findings:
        yield f"{finding.question:<42}{finding.answer}"
        yield from (f"    {line}" for line in finding.evidence)
    yield f"\nOne run can spend: {_most(found.run)}.\nOne day can spend: {_most(found.day)}."
    for write in found.writes:
        yield f"\n{write.tool}: {write.gate}; {'can' if write.undo else 'cannot'} be undone"
        if write.gate != "denied":
            yield f"    In one run: {_most(write.run)}. In one day: {_most(write.day)}."
        yield from (f"    {line}" for line in write.evidence)
    yield from (f"\nWarning. {warning}" for warning in found.warnings)


def _most(bounds: Mapping[str, float | None]) -> str:
    named = {unit.replace("tool_", "tool "): most for unit, most in bounds.items()}
    known = ", ".join(
        f"${most:,.15g}" if unit == "cost" else f"{most:,.15g} {unit}"
        for unit, most in named.items()
        if most is not None
    )
    free = ", ".join(unit for unit, most in named.items() if most is None)
    return (f"{known}; no bound on {free}" if free else known) if known else "no bound"
