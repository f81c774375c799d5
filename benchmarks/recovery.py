"""Plan-and-revise beside a fixed plan, in a simulated warehouse where actions fail and stock moves.

No model is involved: the proposer is a small function that knows only the catalogue and the tools' results.
So this measures the loop of acting, comparing and repairing, and not how well a model repairs plans.
A run counts when it ends done and the warehouse shows each item packed once and one parcel shipped.
"""

from __future__ import annotations

import asyncio
from random import Random
from statistics import fmean

from benchmarks import harness
from searoom import Agent, Runtime, ToolError, tool
from searoom.planners import PlanStep, RevisingPlanner, Revision, WorkflowPlanner

BINS = "ABCDEF"
CONDITIONS = {"calm": (0, 0), "failing": (0.2, 0), "changing": (0, 0.2), "both": (0.2, 0.2)}
"""The chance that an action fails, and that an item is moved to another bin before it."""


class Warehouse:
    def __init__(self, seed, failing, changing):
        self.random, self.failing, self.changing = Random(seed), failing, changing
        self.shelved = {f"item{n}": self.random.choice(BINS) for n in range(self.random.randint(2, 4))}
        self.catalogue = dict(self.shelved)
        self.held, self.packed, self.shipped, self.troubles = [], [], [], 0

    def _turn(self):
        if self.shelved and self.random.random() < self.changing:
            item = self.random.choice(sorted(self.shelved))
            self.shelved[item] = self.random.choice(BINS.replace(self.shelved[item], ""))
        if self.random.random() < self.failing:
            self.troubles += 1
            raise ToolError("The robot did not respond.")

    def locate(self, item: str) -> dict:
        self._turn()
        return {"bin": self.shelved.get(item)}

    def pick(self, item: str, bin: str) -> dict:
        """An empty bin is no error: only comparing the result with the plan shows it."""
        self._turn()
        if found := self.shelved.get(item) == bin:
            self.held.append(item)
            del self.shelved[item]
        self.troubles += not found
        return {"picked": found}

    def pack(self, item: str) -> dict:
        self._turn()
        if item not in self.held:
            raise ToolError(f"{item} has not been picked.")
        self.packed.append(item)
        return {"packed": True}

    def ship(self) -> dict:
        self._turn()
        self.shipped.append(sorted(self.packed))
        return {"shipped": True}

    def tools(self):
        writes = (tool(each, effect="write") for each in (self.pick, self.pack, self.ship))
        return [tool(self.locate, effect="read"), *writes]


def first_plan(catalogue):
    steps = []
    for item, place in catalogue.items():
        steps.append(PlanStep(f"pick_{item}", "pick", {"item": item, "bin": place}, expect={"picked": True}))
        steps.append(PlanStep(f"pack_{item}", "pack", {"item": item}, after=[f"pick_{item}"]))
    return [*steps, PlanStep("ship", "ship", after=[f"pack_{item}" for item in catalogue])]


def revising(catalogue):
    def propose(context, situation):
        if not situation.todo:
            return Revision(answer="Shipped.") if situation.results else Revision(first_plan(catalogue))
        steps = []
        for name, why in situation.broken.items():
            step = situation.todo[name]
            if why.startswith("error"):
                steps.append(step)
                continue
            look, item = f"locate_{len(context.steps)}", step.args["item"]
            steps.append(PlanStep(look, "locate", {"item": item}))
            steps.append(PlanStep(name, "pick", {"item": item, "bin": f"${look}.bin"}, expect=step.expect))
        return Revision(steps)

    return RevisingPlanner(propose)


def fixed(catalogue, tries=1):
    async def follow(flow):
        for step in first_plan(catalogue):
            for left in reversed(range(tries)):
                try:
                    await flow.call(step.tool, **step.args)
                    break
                except ToolError:
                    if not left:
                        raise
        return "Shipped."

    return WorkflowPlanner(follow)


PLANNERS = {"revising": revising, "fixed": fixed, "fixed_with_retries": lambda catalogue: fixed(catalogue, 4)}


async def measure(planner, failing, changing, seeds):
    outcomes = []
    async with Runtime("memory://") as runtime:
        for seed in seeds:
            world = Warehouse(seed, failing, changing)
            agent = Agent(name=f"picker{seed}", planner=planner(world.catalogue), tools=world.tools())
            run = await runtime.run(agent, "Ship the order.")
            right = run.status == "done" and world.shipped == [sorted(world.catalogue)]
            outcomes.append((right, world.troubles > 0, run.usage.tool_calls))
    troubled = [right for right, hit, _ in outcomes if hit]
    return {
        "success_rate": round(fmean(right for right, _, _ in outcomes), 3),
        "troubled_runs": len(troubled),
        "recovery_rate": round(fmean(troubled), 3) if troubled else None,
        "calls": round(fmean(calls for _, _, calls in outcomes), 1),
    }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", type=int, default=200, help="seeded runs for each planner and condition")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    flags = parser.parse_args()
    seeds = range(flags.seed, flags.seed + max(flags.runs, 1))
    table = {
        condition: {name: asyncio.run(measure(each, *chances, seeds)) for name, each in PLANNERS.items()}
        for condition, chances in CONDITIONS.items()
    }
    hardest = {f"{name}_rate": figures["success_rate"] for name, figures in table["both"].items()}
    harness.report(flags, {"source": "simulation, no model", "runs": len(seeds), **hardest, **table})


if __name__ == "__main__":
    main()
