from itertools import count

import pytest

from searoom import Agent, Answer, User
from searoom.learning import Learning, Promotion, Signal, Strategies, learn

CURES = {"memory": "restart", "deploy": "revert"}


class Responder:
    async def plan(self, context):
        return Answer(context.notes["strategy"])


class Incidents:
    """An agent with two strategies, in a world where each cures one kind of fault."""

    def __init__(self, signal=None, planner=None, tools=(), policy=None, approval=None, **options):
        self.cures, self.numbers = dict(CURES), count()
        strategies = Strategies(["restart", "revert"], kind=lambda context: context.goal, min_runs=30)
        options = {"review_every": None, "promotion": Promotion(tolerance=0.2, approval=approval), **options}
        self.learning = Learning(signal or Signal("resolved"), strategies=strategies, seed=1, **options)
        self.agent = Agent(
            name="responder",
            planner=planner or Responder(),
            tools=tools,
            policy=policy,
            middleware=[self.learning],
        )

    async def serve(self, runtime, runs, score=True):
        done = []
        for _ in range(runs):
            number = next(self.numbers)
            fault, user = list(CURES)[number % 2], User(f"user{number % 3}")
            done.append(run := await runtime.run(self.agent, fault, run_id=f"r{number}", user=user))
            if score:
                await runtime.record_outcome(run.id, "resolved", run.output == self.cures[fault])
        return done

    async def rounds(self, runtime, *sizes):
        for size in sizes:
            await self.serve(runtime, size)
            report = await learn(runtime, self.agent)
        return report

    async def train(self, runtime):
        return await self.rounds(runtime, 30, 20, 70)


@pytest.fixture
def incidents():
    return Incidents
