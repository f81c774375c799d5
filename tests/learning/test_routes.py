from itertools import count
from random import Random
from typing import Literal

import numpy
import pytest

from searoom import Agent, Answer, NoPlan, Policy, Runtime, User, tool
from searoom.journal.erase import forget
from searoom.learning import Learning, Playbook, Promotion, Routes, Signal, learn
from searoom.learning.classifier import Classifier
from searoom.learning.routes import public, widest
from searoom.planners import HybridPlanner, ModelPlanner
from searoom.testing import FunctionModel, call

TOPICS = {"cards": "my card is lost", "loans": "borrow some money", "order": "where did the parcel go"}


@tool(effect="write")
def assign(team: Literal["cards", "loans"], note: str) -> str:
    return team


@tool(effect="read")
def find(order: str) -> str:
    return order


class Rules:
    on = False

    async def plan(self, context):
        if context.steps:
            return Answer(context.results[0].result)
        return Answer("by rule") if self.on else NoPlan()


class Desk:
    def __init__(self, *signals, embedder=None):
        self.swapped, self.numbers, self.rules = False, count(), Rules()
        routes = Routes(0.1, sample=0.2, embedder=embedder)
        self.agent = Agent(
            FunctionModel(self.reply),
            planner=HybridPlanner(self.rules, ModelPlanner()),
            tools=[assign, find],
            policy=Policy(
                [{"id": "who", "tools": ["assign"], "deny": "user.id == 'eve' && args.team == 'cards'"}],
                default={"read": "allow", "write": "allow"},
            ),
            middleware=[Learning(*signals, routes=routes, promotion=Promotion(tolerance=0.2), seed=0)],
        )

    def reply(self, request):
        text = request.messages[0].content
        if "parcel" in text:
            return call("find", order="ann-17")
        return call("assign", team="cards" if ("card" in text) != self.swapped else "loans", note=text)

    async def serve(self, runtime, runs, topic=None, user=None):
        numbers = [next(self.numbers) for _ in range(runs)]
        return [
            await runtime.run(
                self.agent,
                f"{TOPICS[topic or list(TOPICS)[number % 3]]} {number}",
                run_id=str(number),
                user=User(user or f"user{number % 2}"),
            )
            for number in numbers
        ]

    async def train(self, runtime):
        for runs in (75, 20, 50):
            await self.serve(runtime, runs)
            report = await learn(runtime, self.agent)
        assert report.live == 2, report


def routed(runs):
    return [run for run in runs if run.steps[0].decision.by == "route"]


async def test_routes_save_model_calls_keep_a_sample_and_replay(store):
    desk = Desk()
    async with Runtime(store) as runtime:
        await desk.train(runtime)
        runs = await desk.serve(runtime, 20, "cards")
        assert 0 < len(routed(runs)) < 20
        for run in routed(runs):
            assert (run.usage.model_calls, run.calls[0].args) == (0, {"team": "cards", "note": run.message})
        assert [await runtime.replay(run.id) for run in runs] == [None] * 20


async def test_a_route_copies_nobodys_data_passes_the_gate_and_comes_after_written_rules():
    desk = Desk()
    async with Runtime() as runtime:
        await desk.train(runtime)
        assert not routed(await desk.serve(runtime, 10, "order"))
        assert "ann-17" not in "".join(await Playbook(runtime, "agent").show())
        assert {run.calls[0].status for run in routed(await desk.serve(runtime, 10, "cards", "eve"))} == {
            "denied"
        }
        desk.rules.on = True
        assert {run.output for run in await desk.serve(runtime, 5, "cards")} == {"by rule"}


async def test_the_router_is_withdrawn_when_the_planner_changes_its_mind():
    desk = Desk()
    async with Runtime() as runtime:
        await desk.train(runtime)
        desk.swapped = True
        await desk.serve(runtime, 60, "cards")
        await learn(runtime, desk.agent)
        assert (await Playbook(runtime, "agent").versions())[1].status == "rolled back"
        assert not routed(await desk.serve(runtime, 10, "cards"))


async def test_forgetting_a_user_erases_the_router_that_learned_from_them():
    desk = Desk()
    async with Runtime() as runtime:
        await desk.train(runtime)
        await desk.serve(runtime, 1)
        await forget(runtime.journal, "user0")
        assert not routed(await desk.serve(runtime, 10, "cards"))
        assert await runtime.journal.db.execute("SELECT id FROM playbook_parts") == []


async def test_a_failing_embedder_sends_the_request_to_the_planner():
    class Embedder:
        name, down = "letters", False

        async def __call__(self, texts):
            if self.down:
                raise ConnectionError("no answer")
            return [[text.count(letter) for letter in "abcdeghilmoprstwy"] for text in texts]

    desk = Desk(embedder=(embedder := Embedder()))
    async with Runtime() as runtime:
        await desk.train(runtime)
        assert routed(await desk.serve(runtime, 10, "loans"))
        embedder.down = True
        runs = await desk.serve(runtime, 3, "loans")
        assert [(run.output, run.usage.model_calls) for run in runs] == [("loans", 1)] * 3


async def test_only_decisions_with_good_outcomes_are_learned():
    desk = Desk(Signal("helped"))
    async with Runtime() as runtime:
        for number, run in enumerate(await desk.serve(runtime, 70)):
            await runtime.record_outcome(run.id, "helped", number < 10)
        assert "50 more of the planner's decisions with good outcomes" in str(
            await learn(runtime, desk.agent)
        )


def test_the_closed_form_is_what_leaving_an_example_out_gives():
    random = numpy.random.default_rng(0)
    labels = random.integers(0, 4, 600)
    vectors = (numpy.eye(16)[labels] + random.normal(0, 0.4, (600, 16))).astype("float32")
    classifier, guesses, margins = Classifier.fit([f"w{n}" for n in range(600)], vectors, labels)
    others, _, _ = Classifier.fit([f"w{n}" for n in range(1, 600)], vectors[1:], labels[1:])
    [guess], [margin] = Classifier.load(others.dump()).predict(["w0"], vectors[:1])
    assert (guess, margin) == (guesses[0], pytest.approx(margins[0], abs=0.02))
    assert classifier.predict(["w0"], vectors[:1])[0][0] == labels[0]


def test_the_threshold_keeps_true_error_within_the_risk():
    random, over = Random(0), 0
    for _ in range(100):
        margins = [random.random() for _ in range(600)]
        threshold, weight, _ = widest(
            [(each, random.random() < 0.2 * (1 - each), 1.0) for each in margins], 0.05
        )
        over += bool(weight) and 0.1 * (1 - threshold) > 0.05
    assert over <= 10
    assert widest([(0.9, False, 1.0)] * 20, 0.05)[1] == 0


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"team": "cards", "urgent": True}, True),
        ({"team": "ann"}, False),
        ({"ann": True}, False),
        ({"team": 7}, False),
    ],
)
def test_only_what_the_schema_spells_out_is_public(value, expected):
    assert public(value, {"properties": {"team": {"enum": ["cards"]}, "urgent": {}}}) is expected
