import io
import json
import sys
from dataclasses import dataclass

import pytest

from searoom.cli import main

SHOP = '''
from pathlib import Path

from searoom import Agent, Ask, Answer, Policy, tool
from searoom.planners import RulePlanner
from searoom.testing import FunctionModel, call

def log(line):
    with Path("ledger.txt").open("a") as ledger:
        ledger.write(line + "\\n")

@tool(effect="write", undo=lambda order, amount: log(f"back {order} {amount:g}"))
def refund(order: str, amount: float) -> str:
    """Refund an order."""
    print("noise from a tool")
    if order == "lost":
        raise ConnectionError("the line dropped")
    log(f"refund {order} {amount:g}")
    return "refunded"

def reply(request):
    last = request.messages[-1]
    words = last.content.split()
    if last.role == "tool":
        return f"Result: {last.content}"
    if words[0] == "refund":
        return call("refund", order=words[1], amount=float(words[2]))
    if words[0] == "crash":
        raise RuntimeError("the model is down")
    if words[0] == "count":
        return f"{sum(each.role == 'user' for each in request.messages)} messages"
    return "You said: " + last.content + "".join(f" [{each.mime}]" for each in last.media)

policy = Policy([
    {"id": "small", "tools": ["refund*"], "allow": "args.amount <= 10"},
    {"id": "large", "tools": ["refund"], "ask": "args.amount > 100", "approvers": {"roles": ["finance"]}},
])
agent = Agent(FunctionModel(reply), name="shop", tools=[refund], policy=policy)

def interview(context):
    return Answer(f"Hello, {context.message}") if context.steps else Ask("Your name?")

asking = Agent(name="asking", planner=RulePlanner(interview))
'''


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in a folder that has shop.py."""
    (tmp_path / "shop.py").write_text(SHOP)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*args, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data), "utf-8"))
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in args])
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]
        return Ended(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def ledger(tmp_path):
    path = tmp_path / "ledger.txt"
    return lambda: path.read_text().splitlines() if path.exists() else []
