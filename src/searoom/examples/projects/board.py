"""One team's drafts, published plan and outbox, and the tools that reach them."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from searoom import Tool, ToolContext, ToolError, UsageError, tool
from searoom.files import read_document, read_table, read_text

from . import wording
from .plans import Plan, Project
from .reminders import Reminder, owed
from .scheduling import reassigned, schedule
from .tables import as_line
from .team import Team, read_team

PUBLISHED = "published"
OUTBOX = "outbox.jsonl"


@dataclass
class Board:
    folder: Path
    team: Path
    requirement: Path | None = None
    clock: Callable[[], float] = time.time
    zone: str | None = None

    @property
    def outbox(self) -> Path:
        return self.folder / OUTBOX

    @property
    def tools(self) -> list[Tool]:
        return [
            *(tool(each, effect="read") for each in (self.read_board, self.schedule, self.due_reminders)),
            tool(self.read_requirement, effect="read", untrusted=True),
            tool(self.publish_plan, effect="write", idempotent=True, preview=self._preview),
            *(
                tool(each, effect="write", idempotent=True)
                for each in (self.save_draft, self.mark_done, self.reassign, self.send_reminder)
            ),
        ]

    @property
    def facts(self) -> dict[str, Callable[..., Any]]:
        return {"on_team": self.on_team, "holds": self.holds, "replaces": self.replaces}

    def today(self) -> date:
        return datetime.fromtimestamp(self.clock(), ZoneInfo(self.zone) if self.zone else None).date()

    def published(self) -> Plan | None:
        """With today's team file, so that new days off count. Someone who has left keeps their calendar."""
        if not (stored := self._get(PUBLISHED)):
            return None
        plan = Plan.model_validate_json(stored)
        people = self._team().people
        plan.gone = sorted({each.person for each in plan.bookings.values()} - people.keys())
        plan.team.people = people | {name: plan.team.people[name] for name in plan.gone}
        return plan

    # Facts, for the policy

    def on_team(self, user: str) -> bool:
        return user.casefold() in map(str.casefold, self._team().people)

    def holds(self, user: str, task: str) -> bool:
        plan = self.published()
        return bool(
            plan and task in plan.bookings and plan.bookings[task].person.casefold() == user.casefold()
        )

    def replaces(self, draft: str) -> bool:
        plan = self.published()
        return bool(plan and plan.id != draft and len(plan.done) < len(plan.tasks))

    # Tools

    def read_board(self, ctx: ToolContext) -> dict[str, Any]:
        """Today's date, the team, the published plan, and the id of the user's latest draft."""
        draft = self._get(f"latest {ctx.user.id}")
        return {"today": self.today(), "team": self._team(), "plan": self.published(), "draft": draft}

    def read_requirement(self) -> str:
        """The text of the requirement file, if there is one."""
        if not self.requirement:
            return ""
        if (ending := self.requirement.suffix.lower()) in (".csv", ".tsv"):
            rows = read_table(self.requirement, ["Task", "Title", "Days", "Estimate"])
            if not (rows and {"Task", "Title"} & rows[0].keys()):
                raise UsageError(f'{self.requirement} lists no tasks. Put them in a column "Task".')
            # A heading that is looked for is respelled, which would take the unit off "Estimate (hrs)".
            rows = read_table(self.requirement, ["Task" if "Task" in rows[0] else "Title"])
            table = [*rows[:1], *(row.values() for row in rows)]
            return "\n".join(map(as_line, table))
        blocks = read_document(self.requirement).blocks
        if ending in (".md", ".markdown"):
            return read_text(self.requirement)  # Blocks lose the indents that say what is under what.
        return "\n\n".join("# " * bool(each.heading) + each.text for each in blocks)

    def schedule(self, project: Project) -> Plan:
        """Assign and schedule tasks. It fails with the constraints that conflict."""
        plan = schedule(project, self._team())
        return plan.model_copy(update={"id": plan.digest()})

    def save_draft(self, plan: Plan, ctx: ToolContext) -> str:
        """Keep a plan, so that it can be published."""
        with self._changing() as db:
            if not self._get(f"draft {plan.digest()}"):
                _put(db, f"draft {plan.digest()}", plan.model_dump_json())
            _put(db, f"latest {ctx.user.id}", plan.digest())
        return plan.digest()

    def publish_plan(self, draft: str, ctx: ToolContext) -> str:
        """Make a draft the team's plan."""
        with self._changing() as db:
            plan, old = self._draft(draft), self.published()
            if old and old.id == draft:
                return f"The plan {draft} is already published."
            if old:  # Publishing it again brings its progress back.
                _put(db, f"draft {old.id}", old.model_dump_json())
            plan.manager = (*ctx.approved_by, ctx.user.id)[0]
            _put(db, PUBLISHED, plan.model_dump_json())
        return f"Published the plan {draft}."

    def mark_done(self, task: str) -> str:
        """Record that a task is finished."""
        with self._changing() as db:
            plan = self._having(task)
            day = plan.done.setdefault(task, self.today())
            _put(db, PUBLISHED, plan.model_dump_json())
        return f"{plan.task(task)} was done on {day}. {wording.outlook(plan, self.today())}"

    def reassign(self, task: str, to: str) -> str:
        """Give a task to another person, and schedule again what has not started."""
        with self._changing() as db:
            plan, team = self._having(task), self._team()
            if not (person := team.find(to)):
                raise ToolError(f'"{to:.60}" is not on the team, which is {", ".join(team.people)}.')
            if task in plan.done:
                raise ToolError(f"{task} is already done.")
            if plan.bookings[task].person != person:
                plan = reassigned(plan, task, person, self.today())
                _put(db, PUBLISHED, plan.model_dump_json())
        return f"{plan.task(task)} is with {person}. {wording.outlook(plan, self.today())}"

    def due_reminders(self) -> list[Reminder]:
        """The reminders that are owed today and have not been sent, the most urgent first."""
        plan = self.published()
        return (
            [each for each in owed(plan, self.today()) if not self._get(f"sent {each.key}")] if plan else []
        )

    def send_reminder(self, key: str, to: str, day: date, text: str) -> str:
        """Add a line to the outbox, unless one with this key has ever been there."""
        with self._changing() as db, self.outbox.open("a+b") as outbox:
            if self._get(f"sent {key}"):
                return "It had been sent."
            outbox.seek(0)
            written, opening = outbox.read(), json.dumps({"key": key})[:-1].encode()
            # A crash can come after the line is written and before it is recorded, or halfway through it.
            if not any(line.startswith(opening) and line.endswith(b'"}') for line in written.splitlines()):
                line = json.dumps({"key": key, "to": to, "day": f"{day}", "text": text})
                outbox.write(b"\n" * (written[-1:] not in b"\n") + line.encode() + b"\n")
                outbox.flush()
                os.fsync(outbox.fileno())
            _put(db, f"sent {key}", f"{day}")
        return "Sent."

    def _preview(self, draft: str) -> str:
        return wording.table(self._draft(draft))

    def _team(self) -> Team:
        try:
            return read_team(self.team)
        except UsageError as error:
            raise ToolError(str(error)) from None

    def _draft(self, id: str) -> Plan:
        if not (stored := self._get(f"draft {id}")):
            raise ToolError(f"This team has no draft {id}. Give me the requirement first.")
        return Plan.model_validate_json(stored)

    def _having(self, task: str) -> Plan:
        if not (plan := self.published()):
            raise ToolError(wording.NO_PLAN)
        if not plan.task(task):
            raise ToolError(
                f"The plan has no task {task}. It has {', '.join(each.id for each in plan.tasks)}."
            )
        return plan

    def _get(self, key: str) -> str | None:
        if not (self.folder / "board.db").exists():
            return None
        with closing(self._connect()) as db:
            row = db.execute("SELECT value FROM board WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        """One writer at a time, across processes. Read what you need before the first `_put`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with closing(self._connect()) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.folder / "board.db", timeout=60)
        db.execute("CREATE TABLE IF NOT EXISTS board (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
        return db


def _put(db: sqlite3.Connection, key: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO board VALUES (?, ?)", [key, value])
