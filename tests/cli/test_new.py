"""What `searoom new` writes works, and so do the commands that it prints."""

import json
import runpy
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

from searoom.examples import DEMOS


def printed(ended, start):
    lines = [line.strip() for line in ended.out.splitlines()]
    return [shlex.split(line)[1:] for line in lines if line.startswith(start)]


@pytest.fixture
def started(cli, monkeypatch):
    ended = cli("new", "mine")
    monkeypatch.chdir("mine")
    return ended


def test_the_printed_run_works_with_no_key(cli, started):
    [command] = printed(started, "searoom run")
    ended = cli(*command)
    assert (ended.status, ended.out) == (0, "Refunded $15.00 on order 17.\n")


def test_a_refund_outlasts_its_process_until_it_is_undone(cli, started):
    assert "Refunded" in cli("run", "agent.py", "Refund $30 on order 17", "--run-id", "first").out
    assert "no more than what is left" in cli("run", "agent.py", "Refund $30 on order 17").out
    assert cli("undo", "first").status == 0
    assert "Refunded" in cli("run", "agent.py", "Refund $30 on order 17").out


def test_a_refund_whose_reply_is_lost_is_made_once(cli, started):
    source = Path("agent.py").read_text()
    made = '"amount": amount}}))\n'
    assert made in source
    Path("agent.py").write_text(source.replace(made, f"{made}    raise ConnectionError\n"))
    assert cli("run", "agent.py", "Refund $40 on order 17").out == "Refunded $40.00 on order 17.\n"
    assert len(json.loads(Path("refunds.json").read_text())) == 1


def test_a_large_refund_waits_and_an_unknown_order_is_named(cli, started):
    assert cli("run", "agent.py", "Refund $200 on order 18", "--run-id", "chair").status == 3
    assert cli("approve", "chair").out == "Refunded $200.00 on order 18.\n"
    assert cli("run", "agent.py", "Refund $5 on order 99").out == "Denied. There is no such order.\n"


def test_a_named_model_takes_the_place_of_the_stand_in(cli):
    cli("new", "mine", "--model", "anthropic:claude-sonnet-4-5")
    assert not Path("mine/stand_in.py").exists()
    ended = cli("run", "mine/agent.py", "Hello")
    assert (ended.status, "ANTHROPIC_API_KEY" in ended.err) == (2, True)


@pytest.mark.parametrize("name", DEMOS)
def test_a_copy_of_each_demo_runs_as_printed_and_passes_its_own_test(cli, name, tmp_path, monkeypatch):
    [command] = printed(cli("new", "mine", "--from", name), "searoom run")
    assert command[2] == DEMOS[name].message
    monkeypatch.chdir("mine")
    monkeypatch.syspath_prepend(Path.cwd())
    runpy.run_path("test_agent.py")["test_it_answers_with_no_model"](tmp_path, monkeypatch)
    assert Path(sys.modules[name].__file__).is_relative_to(tmp_path)
    monkeypatch.chdir("mine")
    assert cli(*command).status in (0, 3)


def test_a_demo_whose_extra_is_missing_prints_the_command_that_installs_it(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "ortools.sat.python.cp_model", raising=False)
    monkeypatch.setitem(sys.modules, "ortools.sat.python", ModuleType("empty"))
    ended = cli("demo", "projects")
    assert ended.status == 2 and "pip install" in ended.err and "[solve]" in ended.err
