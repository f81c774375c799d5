"""`searoom copy`: moves a store, as from a laptop's file to a server."""

from __future__ import annotations

from typing import Annotated

import typer

from searoom.cli.common import JsonOption, asynchronous, open_runtime, print_json, print_table, say

app = typer.Typer()


@app.command()
@asynchronous
async def copy(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A store's URL or path. It is kept.")],
    target: Annotated[str, typer.Argument(metavar="TARGET", help="A new file, or an empty database.")],
    as_json: JsonOption = False,
) -> None:
    """Copy a whole store into an empty one, and verify the copy."""
    from searoom.journal.copy import copy_store

    async with open_runtime(source) as old, open_runtime(target, create=True) as new:
        counts = await copy_store(old.journal, new.journal)
    if as_json:
        print_json(counts)
    else:
        print_table(("TABLE", "ROWS"), ((name, f"{rows:,}") for name, rows in counts.items() if rows))
        say("Copied. Every table matches its source, and every run's hash chain holds.")
