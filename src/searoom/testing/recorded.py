"""A run kept in a file, as a regression test that needs no model, no tools' services and no network."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from searoom import Difference
from searoom.agent import Agent
from searoom.core.blocking import block
from searoom.core.errors import UsageError
from searoom.core.events import Decided, Event, Started
from searoom.core.store import top_run_id
from searoom.files.text import read_text, within
from searoom.journal import codec
from searoom.journal.memory import MemoryJournal
from searoom.runtime import Runtime

MAX_BYTES = 200_000_000


async def save_recording(runtime: Runtime, run_id: str, path: str | os.PathLike[str]) -> None:
    """Write a run as JSON Lines, with its children and the runs before it in its thread."""
    run = await runtime.get(run_id)
    if "~" in run_id or not run.steps:
        raise UsageError(
            f'The run "{run_id}" is a child, an undo or has no steps. Name a top run that has some.'
        )
    infos = list(reversed(await runtime.journal.runs(thread=run.thread)))
    tops = [info.id for info in infos if not info.parent]
    kept = set(tops[: tops.index(run_id) + 1])
    rows = [
        {"run": info.id, "at": event.at, "kind": event.kind, "event": json.loads(codec.encode(event))}
        for info in infos
        if top_run_id(info.id) in kept
        for event in await runtime.events(info.id)
    ]
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def assert_replays(agent: Agent[Any], path: str | os.PathLike[str]) -> None:
    """Fail if today's agent would send another prompt, make another decision or get another verdict."""
    __tracebackhide__ = True
    with within(str(path)):
        difference = block(_replay(agent, _read(path)))
    if difference:
        raise AssertionError(f"{path} no longer replays. If that is intended, record it again.\n{difference}")


def _read(path: str | os.PathLike[str]) -> dict[str, list[Event]]:
    histories: dict[str, list[Event]] = defaultdict(list)
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line)
                events = histories[row["run"]]
                body, at = json.dumps(row["event"]), float(row["at"])
                events.append(codec.decode(row["kind"], body, row["run"], len(events) + 1, at))
                if isinstance(events[-1], Started) != (len(events) == 1) or not _typed(events[-1]):
                    raise ValueError
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                raise UsageError(f"line {number} is not a recorded event. Record the run again.") from None
    return histories


def _typed(value: Any) -> bool:
    """Whether each text and whole number is one. A recording has no hash chain, and people edit files."""
    if isinstance(value, tuple):
        return all(map(_typed, value))
    return not is_dataclass(value) or all(
        type(item).__name__ == each.type if each.type in ("str", "int") else _typed(item)
        for each in fields(value)
        for item in [getattr(value, each.name)]
    )


async def _replay(agent: Agent[Any], histories: dict[str, list[Event]]) -> Difference | None:
    journal, own = MemoryJournal(), []
    for run_id, (first, *rest) in histories.items():
        assert isinstance(first, Started)
        claim = await journal.create(first, "recording")
        assert claim
        await journal.append(claim, rest, release=True)
        if first.agent == agent.name and not first.parent and any(isinstance(each, Decided) for each in rest):
            own.append(run_id)
    if not own:
        raise UsageError(f'it has no steps by an agent called "{agent.name}", so there is nothing to test.')
    async with Runtime(journal) as runtime:
        for run_id in own:
            if difference := await runtime.replay(run_id, agent):
                return difference
    return None
