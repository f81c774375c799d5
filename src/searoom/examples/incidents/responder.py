"""The agent, and the objective that it pursues."""

from __future__ import annotations

from pathlib import Path
from typing import Any, get_args

from searoom import Agent, Budget, Policy
from searoom.learning import Learning, Promotion, Signal, Strategies
from searoom.models import Model
from searoom.objectives import Allowance, Cron, Every, Measure, Objective, On
from searoom.planners import RulePlanner

from .desk import Desk, Intervention
from .triage import kind, respond

INTERVENTIONS: tuple[str, ...] = get_args(Intervention)
WORST = 16.0
"""Hours. A longer incident is recorded as this long."""


def objective(
    model: Model | str | None = None,
    *,
    name: str = "incidents",
    desk: Desk | None = None,
    seed: int | None = None,
) -> Objective:
    desk = desk or Desk()
    learning = Learning(
        Signal("hours", best=0, worst=WORST),
        strategies=Strategies(INTERVENTIONS, kind=kind),
        promotion=Promotion(tolerance=0.05),
        owner="local",
        seed=seed,
    )
    agent: Agent[Any] = Agent(
        model,
        name=name,
        planner=RulePlanner(respond),
        tools=desk.tools,
        policy=Policy.load(Path(__file__).with_name("policy.yaml"), facts={"task_state": desk.task_state}),
        budget=Budget(steps=6, tokens=20_000),
        middleware=[learning],
    )
    return Objective(
        name,
        "Get each reported failure to its team, and resolved within five hours on average.",
        agent=agent,
        owner="local",
        budget=Allowance(runs=500, window="24h"),
        measure=Measure("hours", at_most=5, last=100),
        triggers=[On("ticket"), Every("4h"), Cron("0 9 * * *", zone="Europe/Oslo")],
        escalate=lambda now: len(now.state) >= 200 and "200 incidents are open at once.",
    )


def build(model: Model | str | None = None, *, name: str = "incidents") -> Agent[Any]:
    """A message to it is taken as a ticket."""
    return objective(model, name=name).agent
