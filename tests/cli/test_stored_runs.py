import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from typer.main import get_command

from searoom.cli import application

STORE = ".searoom/journal.db"
FINANCE = ("--user", "bob", "--role", "finance")


def start(cli, message, run_id="r1", *flags):
    return cli("run", "shop.py:agent", message, "--run-id", run_id, *flags)


@pytest.mark.parametrize(
    ("args", "status"),
    [(["runs"], 0), (["pending"], 0), (["verify"], 2), (["explain", "x"], 2), (["approve", "x"], 2)],
)
def test_reading_never_makes_a_store(cli, args, status):
    assert cli(*args).status == cli(*args, "--store", "sqlite:///other.db").status == status
    assert [path.name for path in Path().iterdir()] == ["shop.py"]


def test_runs_are_listed_and_filtered(cli):
    start(cli, "hello", "r1")
    start(cli, "crash", "r2")
    assert [run["id"] for run in cli("runs", "--json").json] == ["r2", "r1"]
    [_, row] = cli("runs", "--status", "failed").out.splitlines()
    assert row.startswith("r2")


def test_a_prefix_names_a_run_only_if_it_is_unique(cli):
    start(cli, "hello", "3fa9c01b22de")
    start(cli, "refund 7 5", "3fa9d7e0415b")
    assert "3fa9d7e0415b, 3fa9c01b22de" in cli("explain", "3fa9").err
    assert "gate: allowed by small" in cli("explain", "3fa9d").out
    assert cli("explain", "3fa9d", "--json").json["steps"][0]["calls"][0]["result"] == "refunded"


def test_only_a_random_id_has_a_short_form(cli, ledger):
    start(cli, "refund 7 500", "order-17")
    start(cli, "refund 8 500", "17a9c01b22de")
    for command in ("approve", "cancel"):
        assert [cli(command, short, *FINANCE).status for short in ("order-1", "17")] == [2, 2]
    assert (cli("approve", "17a9", *FINANCE).status, ledger()) == (0, ["refund 8 500"])


def test_cancelling_names_the_writes_that_may_have_happened(cli):
    start(cli, "refund lost 5")
    assert 'may have happened: refund(order="lost", amount=5.0)' in cli("cancel", "r1").out


def test_replay_shows_what_todays_code_would_do_differently(cli, ledger):
    start(cli, "refund 7 5")
    assert cli("replay", "r1").status == 0
    Path("shop.py").write_text(Path("shop.py").read_text().replace("<= 10", "<= 1"))
    ended = cli("replay", "r1")
    assert (ended.status, "the verdict differs" in ended.out) == (1, True)
    assert ledger() == ["refund 7 5"]


def test_verify_finds_a_removed_event_and_still_checks_the_rest(cli):
    start(cli, "hello", "r1")
    start(cli, "hello", "r2")
    heads = cli("verify", "--json").json["heads"]
    assert cli("verify", "r1", "--head", heads["r1"]).status == 0
    assert cli("verify", "r1", "--head", heads["r2"]).status == 1
    with closing(sqlite3.connect(STORE)) as database, database:
        database.execute("DELETE FROM events WHERE seq = 2 AND run = (SELECT min(run) FROM events)")
    ended = cli("verify", "--json")
    assert (ended.status, list(ended.json["broken"]), list(ended.json["heads"])) == (1, ["r1"], ["r2"])


def test_only_a_named_approver_approves_and_the_run_goes_on_in_its_own_folder(cli, ledger, monkeypatch):
    assert "--role finance" in start(cli, "refund 7 500", "r1", "--user", "ann").err
    assert cli("pending", "--user", "ann", "--json").json == []
    assert cli("approve", "r1", "--user", "ann", "--role", "finance").status == 2
    [request] = cli("pending", *FINANCE, "--json").json
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("approve", request["id"], *FINANCE, "--store", f"../{STORE}").status == 0
    assert "already closed" in cli("approve", request["id"], *FINANCE, "--store", f"../{STORE}").err
    assert ledger() == ["refund 7 500"]


def test_an_edit_is_checked_and_keeps_text_as_text(cli, ledger):
    start(cli, "refund 7 50")
    assert cli("approve", "r1", "--arg", "amount=lots").status == 2
    assert cli("approve", "r1", "--arg", "amount=20", "--arg", "order=8").status == 0
    assert ledger() == ["refund 8 20"]


def test_a_whole_run_id_never_decides_another_runs_request(cli, ledger):
    start(cli, "hello", "r1")
    start(cli, "refund 7 50", "r10")
    assert cli("approve", "r1").status == 2
    assert ledger() == []


def test_a_rejection_tells_the_agent_why_or_ends_the_run(cli, ledger):
    start(cli, "refund 7 50", "r1")
    assert "too much" in cli("reject", "r1", "--reason", "too much").out
    start(cli, "refund 7 50", "r2")
    assert cli("reject", "r2", "--abort", "--json").json["status"] == "cancelled"
    assert ledger() == []


def test_a_decision_can_be_recorded_without_going_on(cli, ledger):
    start(cli, "refund 7 50")
    assert (cli("approve", "r1", "--no-resume").status, ledger()) == (0, [])
    assert (cli("resume", "r1").status, ledger()) == (0, ["refund 7 50"])


def test_running_the_same_id_again_goes_on_from_a_decision(cli, ledger):
    start(cli, "refund 7 50")
    cli("approve", "r1", "--no-resume")
    assert (start(cli, "refund 7 50").status, ledger()) == (0, ["refund 7 50"])


def test_an_approver_who_lacks_the_agent_can_still_decide(cli, ledger):
    start(cli, "refund 7 50")
    Path("shop.py").rename("moved.py")
    assert cli("approve", "r1").out.startswith("Recorded")
    assert (cli("resume", "r1", "--agent", "moved.py").status, ledger()) == (0, ["refund 7 50"])


def test_a_question_is_answered(cli):
    assert cli("run", "shop.py:asking", "hi", "--run-id", "q").out == "Your name?\n"
    assert cli("answer", "q", "Ann").out == "Hello, Ann\n"


def test_a_write_in_doubt_is_settled(cli):
    assert start(cli, "refund lost 5").status == 3
    assert cli("settle", "r1").status == 2
    assert "receipt 9" in cli("settle", "r1", "--happened", "--result", "receipt 9").out


def test_a_run_is_cancelled_even_if_its_agent_is_gone(cli):
    start(cli, "refund 7 50")
    Path("shop.py").unlink()
    assert "--agent" in cli("resume", "r1").err
    assert cli("cancel", "r1").status == 0
    assert cli("resume", "r1").status == 1


def test_undo_takes_a_write_back_once(cli, ledger):
    start(cli, "refund 7 5")
    assert 'Undone: refund(order="7"' in cli("undo", "r1").out
    cli("undo", "r1")
    assert ledger() == ["refund 7 5", "back 7 5"]


def test_a_run_started_in_code_needs_its_agent_named(cli, ledger):
    runpy.run_path("shop.py")["agent"].run_sync("refund 7 50", store=STORE, run_id="r1")
    assert "--agent" in cli("approve", "r1").out
    assert cli("resume", "r1").status == cli("resume", "r1", "--agent", "shop.py:asking").status == 2
    assert (cli("resume", "r1", "--agent", "shop.py:agent").status, ledger()) == (0, ["refund 7 50"])


def test_a_call_that_needs_two_people_shows_the_command_for_each(cli):
    rule = '{"id": "own", "tools": ["refund"], "ask": "true"},'
    Path("shop.py").write_text(Path("shop.py").read_text().replace("Policy([", "Policy([" + rule))
    ended = cli("run", "shop.py:agent", "refund 7 500", "--user", "ann", "--run-id", "r")
    assert "Needs the run's own user." in ended.out
    assert ended.err.splitlines()[:2] == [
        "Next: searoom approve r:1 --user ann",
        " and: searoom approve r:1 --user YOU --role finance",
    ]
    assert "--user ann" not in cli("approve", "r:1", "--user", "ann").err


def test_a_run_that_no_process_has_is_pointed_out(cli):
    start(cli, "hello")
    assert not cli("runs").err
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute("UPDATE runs SET status = 'running'")
    assert cli("runs").err == "No process is running r1. To go on: searoom resume r1\n"


def test_the_help_lists_every_command_under_a_topic_and_cuts_no_summary(cli):
    listed = cli("--help").out.partition("Start:")[2]
    assert [name for name in get_command(application()).commands if f"\n  {name} " not in listed] == []
    assert "..." not in listed


def test_a_run_that_waits_says_which_writes_it_has_made(cli):
    both = 'return [call("refund", order="1", amount=5), call("refund", order="2", amount=500)]'
    source = Path("shop.py").read_text().replace('raise RuntimeError("the model is down")', both)
    Path("shop.py").write_text(source)
    ended = start(cli, "crash")
    assert ended.status == 3
    assert [line for line in ended.err.splitlines() if "Already" in line] == [
        'Already done: refund(order="1", amount=5.0)'
    ]
