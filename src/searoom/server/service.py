"""What one server's routes share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from searoom import Agent, Runtime
from searoom.objectives import Objective, Objectives
from searoom.server.door import Door
from searoom.server.driver import Driver
from searoom.server.keeper import Keeper

if TYPE_CHECKING:
    from searoom.server.routes.health import Meter


@dataclass(frozen=True)
class Service:
    runtime: Runtime
    agents: dict[str, Agent[Any]]
    """Those that users may start."""
    pursued: dict[str, Objective]
    objectives: Objectives
    door: Door
    driver: Driver
    keeper: Keeper
    meter: Meter
