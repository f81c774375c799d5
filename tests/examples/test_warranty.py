import pytest

from searoom import Runtime
from searoom.examples import DEMOS
from searoom.examples.warranty import build

MESSAGE = DEMOS["warranty"].message


async def test_the_flat_loop_burns_its_budget():
    run = await build(planner="flat").run(MESSAGE)
    assert "budget of 12 steps" in run.error and not run.pending


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        ("At home", "$59.00"),
        ("Not in a business, only in my flat", "$59.00"),
        ("In my café", "Sorry"),
        ("It wasn't at home but in the office", "Sorry"),
    ],
)
async def test_the_adaptive_planner_asks_within_four_steps_and_finishes(sqlite_url, reply, output):
    run = await build().run(MESSAGE, store=sqlite_url)
    assert run.pending[0].kind == "question" and len(run.steps) <= 4
    async with Runtime(sqlite_url, agents=[build()]) as rt:
        await rt.answer(run.pending[0].id, reply)
        assert output in (await rt.resume(run.id)).output
        assert await rt.replay(run.id) is None


async def test_a_reply_that_settles_nothing_goes_to_a_person():
    run = await build().run(
        MESSAGE, on_request=lambda request: "Dunno" if request.kind == "question" else None
    )
    assert run.pending[0].kind == "escalation" and "refund" not in [each.tool for each in run.calls]


@pytest.mark.parametrize(
    ("message", "output"),
    [
        ("Refund W-2077", "$45.00"),
        ("Refund W-3310", "Sorry"),
        ("Refund w-1042, which I used at home", "$59.00"),
        ("Refund W-1", "no order W-1"),
        ("What is the weather?", "I handle warranty refunds"),
    ],
)
async def test_it_asks_nothing_that_it_does_not_need(message, output):
    assert output in (await build().run(message)).output


async def test_its_evidence_is_in_plain_words():
    assert "Cover lasts 24 months at home, and 6 in a business." in "".join(
        each for step in (await build().run(MESSAGE)).steps for each in step.decision.evidence
    )
