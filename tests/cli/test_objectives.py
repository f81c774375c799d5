import io
from pathlib import Path

import pytest

from searoom.cli.commands import objectives

GOALS = """
from searoom import Agent, Answer, Call, Policy, tool
from searoom.objectives import Allowance, Objective, On
from searoom.planners import RulePlanner

@tool(effect="write")
def pay(to: str) -> str:
    "Pay someone."
    return "Paid."

def plan(context):
    if not context.steps:
        return Call("pay", context.notes["event"])
    return Answer("Paid.", notes={"state": {"paid": 1}})

agent = Agent(name="payer", planner=RulePlanner(plan), tools=[pay], policy=Policy())
bills = Objective("bills", "Pay", agent=agent, owner="local", budget=Allowance(runs=5), triggers=[On("bill")])
loose = agent.replace(policy=None)
"""


@pytest.fixture(autouse=True)
def goals(cli):
    Path("goals.py").write_text(GOALS)


def test_an_objective_is_run_decided_and_stopped_from_the_command_line(cli):
    assert cli("objectives", "run", "goals.py", "--once").status == 0
    for runs in (["bills.bill.7"], []):
        assert cli("objectives", "send", "bill", '{"to": "bob"}', "--id", 7, "--json").json == {"runs": runs}
    assert cli("objectives", "run", "goals.py", "--once").status == 3
    assert cli("approve", cli("pending", "--json").json[0]["id"]).status == 0
    assert cli("replay", "bills.bill.7").status == 0
    cli("objectives", "run", "goals.py:bills", "--once")
    assert '{"paid":1}' in cli("objectives", "show", "bills").out
    assert cli("objectives", "pause", "bills", "--user", "eve").status == 2
    assert cli("objectives", "stop", "bills").out == "bills is stopped.\n"
    assert "1/5 runs in 1d" in cli("objectives").out
    assert cli("objectives", "run", "goals.py").status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_piped_event_reads_the_same_however_it_was_saved(monkeypatch, encoding):
    data = '```json\r\n{"to": "Zoë"}\r\n```\r\n'.encode(encoding)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert objectives._parsed(objectives._piped()) == {"to": "Zoë"}


def test_misuse_says_what_to_do(cli):
    cli("objectives", "run", "goals.py", "--once")
    Path("ownerless.py").write_text(GOALS.replace('owner="local", ', ""))
    for args, words in (
        (("run", "ownerless.py"), "has no owner"),
        (("run", "shop.py"), "has no objective"),
        (("show", "bill"), 'Did you mean "bills"'),
        (("send", "bill", "{to: bob}"), "not JSON"),
    ):
        ended = cli("objectives", *args)
        assert (ended.status, words in ended.err) == (2, True)


def test_the_audit_warns_of_an_unbounded_write(cli):
    assert cli("audit", "goals.py", "--strict", "--json").json["day"]["runs"] == 5
    ended = cli("audit", "goals.py:loose", "--strict")
    assert (ended.status, "Warning. Unbounded write: pay" in ended.out) == (1, True)
    assert not Path(".searoom").exists()
