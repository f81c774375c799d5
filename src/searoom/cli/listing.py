"""The list of commands in `searoom --help`."""

from __future__ import annotations

from typing import Any

from typer.core import TyperGroup

TOPICS = {
    "demo": "Start",
    "runs": "Look at runs, and go on with them",
    "pending": "Decide what they wait for",
    "policy": "Test",
    "learn": "Improve across runs",
    "memory": "Look after the store",
    "serve": "Deploy",
}
"""The heading that goes above a command and those after it."""


class ByTopic(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        sections: dict[str, list[tuple[str, str]]] = {}
        rows: list[tuple[str, str]] = []
        for name, command in self.commands.items():
            if name in TOPICS:
                rows = sections[TOPICS[name]] = []
            rows.append((name.ljust(width), command.get_short_help_str(limit=200)))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
