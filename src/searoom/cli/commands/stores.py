"""Commands on a whole store: to verify it, copy it, and erase from it."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from searoom import StoreError, UsageError
from searoom.cli import report
from searoom.cli.options import Store, argument, command, option, switch
from searoom.cli.output import DONE, FAILED, printable, table
from searoom.cli.store import find_run, open_runtime
from searoom.cli.views import View

app = typer.Typer()


@command(app)
async def verify(
    run: Annotated[str | None, argument("RUN", "Default: every run.")] = None,
    head: Annotated[str | None, option("HASH", "The head that you noted for this run earlier.")] = None,
    *,
    store: Store,
    view: View,
) -> int:
    """Check that no event was altered or removed, and print each chain's head. Exit 1 on a break."""
    if head and not run:
        raise UsageError("--head is that of one run. Name the run as well.")
    heads: dict[str, str] = {}
    broken: dict[str, str] = {}
    async with open_runtime(store) as runtime:
        top = None if run is None else await find_run(runtime, run)
        for info in reversed(await runtime.journal.runs()):
            if top in (None, info.id) or info.id.startswith(f"{top}~call"):
                try:
                    heads[info.id] = await runtime.verify(info.id)
                except StoreError as error:
                    broken[info.id] = str(error)
    if head and top in heads and heads[top] != head.lower():
        broken[top] = f"Its head is now {heads.pop(top)}: it has grown since, or been rewritten."
    lines = [f"{run_id}  {each}" for run_id, each in heads.items()]
    lines += [f"{run_id}  BROKEN  {why}" for run_id, why in broken.items()]
    lines.append(
        f"{report.count(len(heads), 'run')} intact" + (f", {len(broken)} broken." if broken else ".")
    )
    view.result({"ok": not broken, "heads": heads, "broken": broken}, "\n".join(lines))
    return FAILED if broken else DONE


@command(app)
async def copy(
    source: Annotated[str, argument("SOURCE", "A store's URL or path. It is kept.")],
    target: Annotated[str, argument("TARGET", "A new file, or an empty database.")],
    *,
    view: View,
) -> None:
    """Copy a whole store into an empty one, and verify the copy."""
    from searoom.journal.copy import copy_store

    async with open_runtime(source) as old, open_runtime(target, create=True) as new:
        counts = await copy_store(old.journal, new.journal)
    copied = table(("TABLE", "ROWS"), ((name, f"{rows:,}") for name, rows in counts.items() if rows))
    view.result(
        counts, f"{copied}\nCopied. Every table matches its source, and every run's hash chain holds."
    )


@command(app)
async def forget(
    user: Annotated[str, option("ID", "Whom to erase.")],
    yes: Annotated[bool, switch("--yes", "Do not ask first.", "-y")] = False,
    *,
    store: Store,
    view: View,
) -> None:
    """Erase a user's runs, stored results, redacted values and memories, for good."""
    async with open_runtime(store) as runtime:
        if sys.stdin.isatty() and not (yes or view.json):
            typer.confirm(f"Erase all that is stored of {printable(user)}?", abort=True)
        counts = await runtime.forget(user)
    view.result(counts, f"Erased {_listed(counts)}.")


@command(app)
async def prune(
    older_than: Annotated[str, option("PERIOD", "Such as 90d, 12h or 1y.")],
    keep_memories: Annotated[bool, switch("--keep-memories", "Erase runs only.")] = False,
    dry_run: Annotated[bool, switch("--dry-run", "Only count.")] = False,
    *,
    store: Store,
    view: View,
) -> None:
    """Erase ended threads and memories that are older than a retention period."""
    async with open_runtime(store) as runtime:
        counts = await runtime.prune(older_than, memories=not keep_memories, dry_run=dry_run)
    view.result(counts, f"{'Would erase' if dry_run else 'Erased'} {_listed(counts)}.")


def _listed(counts: dict[str, int]) -> str:
    found = (f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items() if count)
    return ", ".join(found) or "nothing"
