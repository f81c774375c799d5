"""The agent, and the objective that sends its reminders."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from searoom import Agent, Budget, Policy, User
from searoom.objectives import Allowance, Cron, Measure, Objective
from searoom.planners import WorkflowPlanner
from searoom.search import solve

from .board import Board
from .plans import forecast
from .team import read_team
from .workflow import GOAL, manage

HERE = Path(__file__).parent
STATE = Path(".searoom/projects")


def open_board(
    team: Path | str | None = None,
    requirement: Path | str | None = None,
    *,
    name: str | None = None,
    zone: str | None = None,
    clock: Callable[[], float] = time.time,
) -> Board:
    """Each team file has a board of its own. A missing extra or a bad file raises here, before any run."""
    solve({"variables": [{"name": "ready", "low": 1, "high": 1}], "constraints": []})
    path = Path(team).expanduser().resolve() if team else HERE / "team.csv"
    read_team(path)
    name = name or ("projects" + f"-{hashlib.sha256(bytes(path)).hexdigest()[:8]}" * bool(team))
    written = Path(requirement).expanduser().absolute() if requirement else None
    board = Board(STATE.absolute() / name, path, written, clock, zone)
    board.read_requirement()
    return board


def agent_for(board: Board, model: Any = None) -> Agent[Any]:
    return Agent(
        model,
        name=board.folder.name,
        planner=WorkflowPlanner(manage),
        tools=board.tools,
        policy=Policy.load(HERE / "policy.yaml", facts=board.facts),
        budget=Budget(steps=20, tokens=200_000),
    )


def objective_for(board: Board, owner: str = "local") -> Objective:
    def overdue(_: object) -> int | None:
        plan, today = board.published(), board.today()
        return sum(each.due < today for each in forecast(plan, today).values()) if plan else None

    return Objective(
        board.folder.name,
        GOAL,
        agent=agent_for(board),
        owner=owner,
        user=User("scheduler", roles=["scheduler"]),
        budget=Allowance(runs=24, window="24h"),
        measure=Measure("overdue tasks", at_most=0, read=overdue),
        triggers=[Cron("0 9 * * *", zone=board.zone or "UTC")],
    )


def build(
    model: Any = None,
    *,
    team: Path | None = None,
    requirement: Path | None = None,
    name: str | None = None,
    zone: str | None = None,
) -> Agent[Any]:
    """The project manager. `name` is its board's, and `zone` says when the day changes.

    Args:
        team: Your people, as CSV, YAML or JSON: name, skills, days, capacity and days off.
        requirement: What to plan, as Markdown, text, PDF, Word or a CSV of tasks.
    """
    return agent_for(open_board(team, requirement, name=name, zone=zone), model)


def objective(
    model: Any = None,
    *,
    team: Path | str | None = None,
    name: str | None = None,
    zone: str | None = None,
    owner: str = "local",
) -> Objective:
    """Sends the published plan's reminders at 09:00 in `zone`, or else in UTC. It calls no model."""
    return objective_for(open_board(team, name=name, zone=zone), owner)
