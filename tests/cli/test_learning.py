import asyncio
import runpy
from pathlib import Path

import pytest

from searoom import Runtime
from searoom.learning import learn

DESK = """
from searoom import Agent
from searoom.learning import Learning, Promotion, Signal, Strategies
from searoom.testing import FunctionModel

learning = Learning(
    Signal("mood", best=1, worst=-1),
    strategies=Strategies({"warm": "Be warm.", "curt": "Be curt."}, min_runs=20),
    promotion=Promotion(tolerance=0.3, approval="promotion"),
    owner="ann",
    seed=0,
)
agent = Agent(FunctionModel(lambda request: request.system), name="desk", middleware=[learning])
"""


@pytest.fixture
def serve(cli):
    Path("desk.py").write_text(DESK)
    agent = runpy.run_path("desk.py")["agent"]

    async def runs(*ends):
        async with Runtime(".searoom/journal.db") as runtime:
            for number in range(ends[-1]):
                run = await runtime.run(agent, "Hello", run_id=f"r{number}")
                await runtime.record_outcome(run.id, "mood", 1 if "warm" in run.output else -1)
                if number + 1 in ends[:-1]:
                    await learn(runtime, agent)

    return lambda *ends: asyncio.run(runs(*ends))


def test_outcomes_are_recorded_or_refused_with_the_reason(cli, serve):
    serve(1)
    assert cli("outcome", "r0", "mood", "-0.5", "--json").json == {"id": "r0", "name": "mood", "value": -0.5}
    assert cli("outcome", "r0", "mood", "Yes").out == "Recorded mood = 1 for r0.\n"
    assert 'Did you mean "mood"' in cli("outcome", "r0", "moood", 1).err
    for run, value, words in (("r0", 2, "from -1 to 1"), ("r0", "good", "a number"), ("x", 1, "no run")):
        refused = cli("outcome", run, "mood", value)
        assert (refused.status, words in refused.err) == (2, True)
    assert "19 more scored runs are needed" in cli("learn", "desk.py:agent").out


def test_the_owner_reads_approves_pins_and_rolls_back(cli, serve):
    serve(20, 40, 140)
    assert cli("learn", "desk.py:agent", "--json").json["candidate"] == 2
    assert "waits for the owner's approval" in cli("playbook", "list").out
    assert cli("playbook", "diff", "desk").out == "+ strategy for any task: warm 95%, curt 5%\n"
    assert cli("playbook", "approve", "desk").status == 2
    assert "Version 2 is live" in cli("playbook", "approve", "desk.py:agent", 2, "--user", "ann").out
    assert "live by ann: approved" in cli("playbook", "show", "desk").out
    assert cli("playbook", "rollback", "desk", "--user", "ann", "--json").json["live"] == 1
    assert "rolled back by hand" in cli("playbook", "versions", "desk").out
    assert cli("playbook", "pin", "desk", 2, "--role", "operator", "--json").json["pinned"]
    assert not cli("playbook", "unpin", "desk", "--user", "ann", "--json").json["pinned"]
    assert cli("playbook", "versions", "desk", "--json").json["curve"][-1]["position"] == 140
    assert "No candidate" in cli("playbook", "reject", "desk", "--user", "ann").err
