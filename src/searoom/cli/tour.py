"""Real runs of the demos, for a first look at the console. Playing them again adds none."""

from __future__ import annotations

from contextlib import suppress

from searoom import NotFound, Policy, Runtime, User
from searoom.core.people import OPERATOR
from searoom.core.store import Journal
from searoom.examples import DEMOS, incidents
from searoom.examples.incidents.simulation import Month, faults
from searoom.objectives import Objectives
from searoom.server.app import Server, service_of

GUIDE = User("you", [OPERATOR, "finance"])
_REFUNDS = {
    "id": "refunds-need-finance",
    "tools": ["refund"],
    "ask": "true",
    "approvers": {"roles": ["finance"]},
    "reason": "Finance approves each refund.",
}
_CARDS = (
    ("dana", DEMOS["cards"].message),
    ("dana", "Compare Larder Plus and Compass Duo"),
    ("eli", "Which cards have no annual fee?"),
)
_CLAIMS = (
    ("ann", DEMOS["warranty"].message, 2),
    ("ben", "The toaster from order W-2077 is broken. Can I have a refund?", 0),
    ("cleo", DEMOS["warranty"].message, 0),
)
"""Each with how many of its requests have been decided."""


def server(store: Journal | str, model: str | None = None) -> Server:
    """It stands by until `play` is through, or it would take the simulation's runs over."""
    watch = incidents.objective(model)
    warranty = DEMOS["warranty"].build(model, {}).replace(policy=Policy([_REFUNDS]))
    made = Server([DEMOS["cards"].build(model, {}), warranty, watch.agent], store, objectives=[watch])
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
    for number, (name, message) in enumerate(_CARDS, 1):
        if not await runtime.journal.info(run_id := f"demo-cards-{number}"):
            await runtime.run("cards", message, user=User(name), run_id=run_id, thread=f"demo-{name}")
    for number, (name, message, decided) in enumerate(_CLAIMS, 1):
        if await runtime.journal.info(run_id := f"demo-warranty-{number}"):
            continue
        run = await runtime.run("warranty", message, user=User(name), run_id=run_id)
        for _ in range(decided):
            for request in run.pending:
                if request.kind == "question":
                    await runtime.answer(request.id, "At home", by=run.user)
                else:
                    await runtime.approve(request.id, by=User("fay", ["finance"]))
            run = await runtime.resume(run_id)
