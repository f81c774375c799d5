"""Real runs of the demos, for a first look at the console. Playing them again adds none."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec

from searoom import NotFound, Runtime, User
from searoom.core.people import OPERATOR
from searoom.core.store import Journal
from searoom.examples import DEMOS, incidents
from searoom.examples.incidents.simulation import Month, faults
from searoom.objectives import Objectives
from searoom.server.app import Server, service_of

GUIDE = User("you", [OPERATOR, "staff", "legal", "director", "manager"])
"""Whom the link signs in. The roles are those that the demos' policies ask for."""
_YES = "Yes"
_CONVERSATIONS = (
    ("cards", User("dana"), [DEMOS["cards"].message]),
    ("warranty", User("ann"), [DEMOS["warranty"].message, "At home"]),
    ("warranty", User("cleo"), [DEMOS["warranty"].message]),
    ("knowledge", User("eli"), [DEMOS["knowledge"].message]),
    ("projects", User("Mara", ["manager"]), [DEMOS["projects"].message]),
    ("contracts", User("omar"), ["Review design.md"]),
    ("support", User("marit"), ["I'm marit@example.com. Cancel order #S1002", "No longer needed", _YES]),
)
"""A message, and then the user's word on each request. What is left open is for the visitor to decide."""


def server(store: Journal | str, model: str | None = None) -> Server:
    """It stands by until `play` is through, or it would take the simulation's runs over."""
    watch = incidents.objective(model)
    names = dict.fromkeys(name for name, *_ in _CONVERSATIONS if name != "projects" or find_spec("ortools"))
    made = Server([*(DEMOS[name].build(model, {}) for name in names), watch.agent], store, objectives=[watch])
    service_of(made).keeper.standing_by = True
    return made


async def play(server: Server, days: int = 10) -> None:
    """Make the runs while the server shows them. `days` is how much of the incidents demo is simulated."""
    runtime = server.runtime
    if "incidents" not in {each.name for each in await Objectives(runtime).all()}:
        await _simulate(runtime, days)
    await _converse(runtime)
    service_of(server).keeper.standing_by = False


async def _simulate(runtime: Runtime, days: int) -> None:
    month = Month(
        "incidents",
        faults(days, 1),
        runtime.journal,
        lambda desk: incidents.objective(desk=desk, seed=1),
        learns=True,
    )
    try:
        await month.live(days)
    finally:
        with suppress(NotFound):  # It was stopped before it began.
            await Objectives(runtime, clock=lambda: month.desk.now).pause(
                "incidents", reason="The simulation is over."
            )


async def _converse(runtime: Runtime) -> None:
    for agent, user, (message, *words) in _CONVERSATIONS:
        if agent not in runtime.agents or await runtime.journal.info(run_id := f"demo-{agent}-{user.id}"):
            continue
        run = await runtime.run(agent, message, user=user, run_id=run_id)
        for word in words:
            for request in run.pending:
                if request.kind == "question":
                    await runtime.answer(request.id, word, by=user)
                elif word == _YES and request in await runtime.pending(by=user):
                    await runtime.approve(request.id, by=user)
            run = await runtime.resume(run_id)
