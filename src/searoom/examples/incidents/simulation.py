"""A made-up company whose services fail. Each symptom has one intervention that tends to cure it fastest.

The agent is not told which. A fault, and how long each intervention would take on it, depend only on the
seed, so a learning agent and a frozen one meet exactly the same month.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from random import Random
from statistics import fmean
from typing import Any

from searoom import Run, Runtime
from searoom.learning import learn
from searoom.objectives import Objective, Objectives

from .desk import Desk
from .responder import INTERVENTIONS, WORST

HOUR, DAY = 3600, 86400
START = datetime(2026, 3, 9, tzinfo=UTC).timestamp()
FAULTS_A_DAY = 20
RESTART_DAYS = 3
SERVICES = (
    *("checkout", "search", "login", "billing", "uploads", "mail", "reports", "chat"),
    *("exports", "invoices", "catalogue", "shipping", "maps", "video", "calendar", "webhooks"),
)
CURES = {"errors": "roll_back", "slow": "scale_up", "unreachable": "fail_over", "stuck": "restart"}
WORDING = {
    "errors": ("{} shows error 500", "{} fails every time I try", "Getting an exception from {}"),
    "slow": ("{} is very slow today", "{} keeps timing out", "Huge latency in {}"),
    "unreachable": ("{} is down", "Cannot connect to {}", "Is {} offline?"),
    "stuck": ("{} is stuck", "{} has frozen for us", "My job in {} never finishes"),
}


@dataclass
class Fault:
    at: float
    hours: dict[str, float]
    """How long it lasts after each intervention."""
    tickets: list[dict[str, str]]


def faults(days: int, seed: int) -> list[Fault]:
    random, found = Random(seed), list[Fault]()
    # No fault comes back before its last one is surely over, so both agents open the same tasks.
    recent: deque[tuple[str, str]] = deque(maxlen=2 * FAULTS_A_DAY)
    for day in range(days):
        for hour in sorted(random.choices(range(24), k=FAULTS_A_DAY)):
            free = [
                (each, symptom) for each in SERVICES for symptom in CURES if (each, symptom) not in recent
            ]
            service, symptom = random.choice(free)
            recent.append((service, symptom))
            cure = CURES[symptom] if random.random() < 0.85 else random.choice(INTERVENTIONS)
            size = min(random.lognormvariate(0, 0.35), 2.4)
            hours = {each: size * (2.5 if each == cure else 9) for each in INTERVENTIONS}
            subjects = random.sample(WORDING[symptom], random.choices((1, 2, 3), (7, 2, 1))[0])
            tickets = [
                {"id": f"T-{len(found) + 1}-{number}", "service": service, "subject": each.format(service)}
                for number, each in enumerate(subjects, 1)
            ]
            found.append(Fault(START + day * DAY + hour * HOUR, hours, tickets))
    return found


@dataclass
class Month:
    """One agent's time in the simulation. Between restarts it keeps nothing but the store."""

    name: str
    faults: list[Fault]
    store: Any
    define: Callable[[Desk], Objective]
    learns: bool
    desk: Desk = field(default_factory=Desk)
    news: list[str] = field(default_factory=list)
    restarts: int = 0
    last: Run | None = None

    def __post_init__(self) -> None:
        self.desk.now = START
        self._fault = {ticket["id"]: fault for fault in self.faults for ticket in fault.tickets}

    def hours(self, first_day: int, last_day: int) -> float:
        """The mean time to resolution of the tasks opened in these days, counted from 1."""
        span = range(int(START + (first_day - 1) * DAY), int(START + last_day * DAY))
        tasks = [task for task in self.desk.tasks.values() if int(task.opened) in span]
        return fmean(self._fault[task.tickets[0]].hours[task.intervention] for task in tasks)

    async def live(self, days: int) -> None:
        end = START + days * DAY
        while self.desk.now < end:
            objective = self.define(self.desk)
            async with Runtime(self.store) as runtime:
                objectives = Objectives(runtime, [objective], clock=lambda: self.desk.now)
                doom = self.desk.now + RESTART_DAYS * DAY
                while self.desk.now < end and await self._hour(
                    runtime, objectives, cut=self.desk.now >= doom
                ):
                    self.desk.now += HOUR
                    if self.learns and self.desk.now % DAY == 0:
                        done = (await learn(runtime, objective.agent)).done
                        self.news += [f"Day {(self.desk.now - START) // DAY:.0f}: {each}" for each in done]
            self.restarts += self.desk.now < end

    async def _hour(self, runtime: Runtime, objectives: Objectives, *, cut: bool) -> bool:
        """False if the agent was cut off. The hour is then played again, and its tickets are sent again."""
        desk = self.desk
        for task in [each for each in desk.tasks.values() if each.closed is None]:
            hours = self._fault[task.tickets[0]].hours[task.intervention]
            if task.opened + hours * HOUR <= desk.now:
                task.closed = desk.now
                await runtime.record_outcome(task.run, "hours", round(min(hours, WORST), 2))
        for ticket in (each for fault in self.faults if fault.at == desk.now for each in fault.tickets):
            await objectives.send("ticket", ticket, id=ticket["id"], to=self.name)
        tick = asyncio.ensure_future(objectives.tick())
        written = asyncio.Event()

        async def hang() -> None:
            written.set()
            tick.cancel()
            await asyncio.Event().wait()

        desk.after_write = hang if cut else None
        try:
            self.last = [self.last, *await tick][-1]
        except asyncio.CancelledError:
            if not written.is_set():
                raise
        return not written.is_set()
