import json
import sys
from pathlib import Path

import pytest

from searoom.cli import main

AGENT = """
from searoom import Agent, Policy, Toolset, tool
from searoom.testing import ScriptedModel, call

@tool(effect="write")
def refund(order_id: str, amount: float) -> str:
    return "Refunded."

@tool(effect="read", untrusted=True)
def inbox() -> str:
    return "Hello."

class Later(Toolset):
    async def tools(self):
        return [inbox]

script = [call("refund", order_id="1", amount=20), call("refund", order_id="2", amount=80), "Done."]
policy = Policy.load("policy.yaml", facts={"owner": lambda order_id: "local"})
agent = Agent(ScriptedModel(script), tools=[refund, Later()], policy=policy)
"""
POLICY = """
rules:
  - {id: own, tools: [refund], deny: owner(args.order_id) != user.id}
  - {id: planted, tools: [refund], deny: untrusted && !from_user(args.order_id)}
  - {id: small, tools: [refund], allow: args.amount <= 100}
limits:
  - {id: spend, tools: [refund], sum: args.amount, max: 500}
"""
CASES = """
- {tool: refund, args: &small {order_id: "1", amount: 5}, expect: allow, rule: small}
- {tool: refund, args: {order_id: "1", amount: 101}, expect: ask, now: 2026-05-15T15:00:00Z}
- {tool: refund, args: *small, user: {id: ann, roles: [a]}, facts: {owner: ann}, expect: allow}
- {tool: refund, args: *small, user: eve, expect: deny, rule: own}
- {tool: refund, args: *small, earlier: [{tool: inbox}], expect: deny, rule: planted}
- {tool: refund, args: *small, earlier: [{tool: inbox}], said: Refund order 1., expect: allow}
- {tool: refund, args: *small, earlier: [{tool: refund, args: {order_id: "2", amount: 499}}], expect: deny}
"""


@pytest.fixture
def searoom(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in (("shop.py", AGENT), ("policy.yaml", POLICY), ("cases.yaml", CASES)):
        Path(name).write_text(text)

    def searoom(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.split())
        return stopped.value.code or 0, "".join(capsys.readouterr())

    yield searoom
    sys.modules.pop("shop", None)


def test_check_passes_a_sound_policy(searoom):
    assert {"inbox", "refund"} <= set(json.loads(searoom("policy check shop.py:agent --json")[1])["tools"])
    status, text = searoom("policy check policy.yaml")
    assert (status, "name the agent" in text) == (0, True)


@pytest.mark.parametrize(
    ("old", "new"),
    [("args.amount <=", "args.amont <="), ("owner(", "ownr("), ("[refund], allow", "[inbx], allow")],
)
def test_check_finds_unknown_names_even_in_toolsets(searoom, old, new):
    Path("new.yaml").write_text(POLICY.replace(old, new))
    status, text = searoom("policy check shop.py:agent --policy new.yaml")
    assert (status, "new.yaml, rule" in text, "Did you mean" in text) == (2, True, True)


def test_cases_pass_or_say_what_was_decided(searoom):
    assert searoom("policy test shop.py:agent cases.yaml") == (0, "7 of 7 case(s) passed.\n")
    Path("new.yaml").write_text(POLICY.replace("!= user.id", "> 1"))
    status, text = searoom("policy test shop.py:agent cases.yaml --policy new.yaml")
    assert (status, "could not be checked" in text, "0 of 7" in text) == (1, True, True)


@pytest.mark.parametrize(
    "case", ["", "- {tool: refnd, expect: ask}", "- {tool: refund, expect: ask}", "- {tool: inbox}", "- [1]"]
)
def test_a_broken_case_is_misuse(searoom, case):
    Path("cases.yaml").write_text(case)
    status, text = searoom("policy test shop.py:agent cases.yaml")
    assert (status, "cases.yaml" in text) == (2, True)


def test_stored_runs_show_what_a_new_policy_would_change(searoom):
    assert searoom("run shop.py:agent Go")[0] == 0
    assert searoom("policy test shop.py:agent") == (0, "0 verdict(s) would change in 1 run(s).\n")
    Path("new.yaml").write_text(POLICY.replace("<= 100", "<= 50"))
    status, text = searoom("policy test shop.py:agent --policy new.yaml --json")
    [change] = json.loads(text)["changes"]
    assert (status, change["step"], change["today"].split()[0]) == (1, 2, "ask")
    Path("new.yaml").write_text(POLICY.replace("owner(args.order_id)", "owner(1)"))
    assert "2 cannot be told" in searoom("policy test shop.py:agent --policy new.yaml")[1]
