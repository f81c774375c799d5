"""The `searoom` command. It exits 0 for done, 1 for failed, 2 for misuse and 3 for waiting."""

from __future__ import annotations

import importlib
import io
import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from searoom import SearoomError
from searoom.cli.listing import ByTopic
from searoom.cli.output import MISUSE, warn

COMMANDS = (
    *("demo", "new", "agents", "runs", "requests", "policy", "eval", "learn", "playbook", "objectives"),
    *("audit", "memory", "stores", "serve", "tokens", "doctor"),
)
"""The modules of `commands`, in the order of the help."""


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(f"Warning: {record.getMessage()}")


def main(args: Sequence[str] | None = None) -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            with suppress(io.UnsupportedOperation):  # Input that has been read from cannot be changed.
                stream.reconfigure(errors="replace")  # One odd character must not lose the rest.
    logging.lastResort = _Warnings(logging.WARNING)
    try:
        application()(args, prog_name="searoom")
    except SearoomError as error:
        warn(f"Error: {error}")
        sys.exit(MISUSE)


def application() -> typer.Typer:
    app = typer.Typer(
        cls=ByTopic,
        help="Run agents, see why they did what they did, and decide what they wait for.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_options)
    for name in COMMANDS:
        app.add_typer(importlib.import_module(f"searoom.cli.commands.{name}").app)
    return app


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"searoom {version('searoom')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """What comes before a command's name."""
