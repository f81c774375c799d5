import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest


def test_a_piped_run_prints_only_its_answer(cli):
    ended = cli("run", "shop.py:agent", "hello")
    assert (ended.status, ended.out, ended.err) == (0, "You said: hello\n", "")
    assert Path(".searoom/journal.db").exists()


def test_json_is_one_object_even_if_a_tool_prints(cli):
    run = cli("run", "shop:agent", "refund 7 5", "--json").json
    assert (run["status"], run["output"]) == ("done", "Result: refunded")
    assert run["calls"] == [{"tool": "refund", "args": {"order": "7", "amount": 5}}]


@pytest.mark.parametrize(("message", "status"), [("hello", 0), ("crash", 1), (" ", 2), ("refund 7 50", 3)])
def test_the_exit_status_says_how_the_run_stands(cli, message, status):
    assert cli("run", "shop.py:agent", message).status == status


def test_a_dry_run_lists_its_writes_and_makes_none(cli, ledger):
    assert 'refund(order="7", amount=5.0)' in cli("run", "shop.py", "refund 7 5", "--dry-run").out
    assert ledger() == []


def test_a_run_with_the_same_id_does_not_run_twice(cli, ledger):
    assert [cli("run", "shop.py", "refund 7 5", "--run-id", "once").status for _ in range(2)] == [0, 0]
    assert ledger() == ["refund 7 5"]


def test_a_thread_goes_on_and_belongs_to_one_user(cli):
    cli("run", "shop.py", "-", "--thread", "t", stdin="hello\n")
    assert cli("run", "shop.py", "count", "--thread", "t").out == "2 messages\n"
    assert cli("run", "shop.py", "count", "--thread", "t", "--user", "eve").status == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_piped_message_reads_the_same_however_it_was_saved(cli, encoding):
    assert cli("run", "shop.py", "-", stdin="café\r\n".encode(encoding)).out == "You said: café\n"


def test_attachments_reach_the_model(cli):
    Path("a.png").write_bytes(b"\x89PNG")
    Path("b.log").write_text("notes", "utf-16")
    ended = cli("run", "shop.py", "look", "--media", "a.png", "--media", "b.log")
    assert ended.out == "You said: look [image/png] [text/plain]\n"


def test_escapes_in_an_answer_are_spelled_out(cli):
    assert cli("run", "shop.py", "\x1b[2J[red]x").out == "You said: \\x1b[2J[red]x\n"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["shoop.py:agent"], 'Did you mean "shop.py"'),
        (["shop.py:agnet"], 'Did you mean "agent"'),
        (["shop.py:policy"], "not an Agent"),
        (["no.such:agent"], 'There is no module "no.such"'),
        (["broken.py"], "ZeroDivisionError: division by zero (broken.py, line 2)"),
        (["needy:agent"], "No module named 'not_installed'"),
        (["shop.py", "--model", "olama:x"], "ollama"),
        (["shop.py", "--model", "openai-chat:gpt-5"], "OPENAI_API_KEY"),
        (["shop.py", "--media", "gone.png"], "gone.png cannot be attached"),
        (["shop.py", "--colour"], "No such option"),
    ],
)
def test_misuse_is_one_clear_message_and_makes_no_store(cli, args, words):
    Path("broken.py").write_text("\n1 / 0\n")
    Path("needy.py").write_text("import not_installed\n")
    ended = cli("run", args[0], "hello", *args[1:])
    assert (ended.status, ended.out) == (2, "")
    assert words in ended.err
    assert not Path(".searoom").exists()


def test_an_unreachable_server_fails_the_run_with_its_address(cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    Path("hasty.py").write_text(
        "from searoom import Agent\nfrom searoom.middleware import Retry\n"
        "agent = Agent('openai-chat:any', middleware=[Retry(1)])"
    )
    ended = cli("run", "hasty.py", "hello")
    assert ended.status == 1
    assert str(port) in ended.err


def test_an_agent_in_a_package_or_named_like_a_standard_module_loads(cli):
    Path("app").mkdir()
    Path("app/__init__.py").touch()
    Path("app/parts.py").write_text(Path("shop.py").read_text())
    Path("app/main.py").write_text("from .parts import agent")
    Path("email.py").write_text("from shop import agent")
    assert [cli("run", path, "hi").status for path in ("app/main.py", "email.py")] == [0, 0]


def test_a_corrupt_or_newer_store_is_left_untouched(cli):
    Path("corrupt.db").write_bytes(b"not a database" * 100)
    cli("run", "shop.py", "hello", "--store", "newer.db")
    with closing(sqlite3.connect("newer.db")) as database:
        database.execute("PRAGMA user_version = 999")
    for name, words in (("corrupt.db", "corrupt"), ("newer.db", "newer Searoom")):
        before = Path(name).read_bytes()
        ended = cli("run", "shop.py", "hello", "--store", name)
        assert (ended.status, words in ended.err, Path(name).read_bytes()) == (2, True, before)


def test_the_demo_needs_no_model_says_so_and_explains_itself(cli):
    ended = cli("demo")
    assert ended.status == 0
    assert all(words in ended.out for words in ("No model", "I recommend", "chosen by rule:"))


def test_a_demo_run_finds_its_catalogue_again(cli):
    Path("own.csv").write_text("name,annual fee,fuel\nPump,0,3\nPlain,0,1\n")
    run = cli("demo", "cards", "Recommend a card", "--catalog", "own.csv", "--json")
    assert run.status == 3
    assert "I recommend **Pump**" in cli("answer", run.json["id"], "petrol").out
    assert cli("replay", run.json["id"]).status == 0


@pytest.mark.parametrize("flags", [[], ["--from", "cards"]])
def test_a_new_project_passes_its_own_test_and_is_never_overwritten(cli, flags, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    assert cli("new", "my project", *flags).status == 0
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    tested = subprocess.run(command, cwd="my project", capture_output=True, text=True)
    assert tested.returncode == 0, tested.stdout
    Path("my project/agent.py").write_text("mine")
    assert cli("new", "my project", *flags).status == 2
    assert Path("my project/agent.py").read_text() == "mine"


def test_starting_loads_nothing_heavy():
    script = "import sys, searoom.cli as cli; cli.application(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"openai", "anthropic", "rich", "prompt_toolkit", "cel", "jinja2", "yaml"} & set(loaded)


def test_a_file_is_run_once_however_many_of_its_agents_are_named(cli):
    Path("shop.py").write_text(Path("shop.py").read_text() + "\nlog('loaded')\n")
    Path("cases.yaml").write_text("- {message: hi, contains: hi}")
    assert cli("eval", "shop.py:agent", "cases.yaml", "--baseline", "shop.py:asking").status == 0
    assert Path("ledger.txt").read_text() == "loaded\n"


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_notifying_needs_a_secret(cli, command, monkeypatch):
    monkeypatch.delenv("SEAROOM_WEBHOOK_SECRET", raising=False)
    ended = cli(command, "shop.py", "--notify", "http://127.0.0.1/hook")
    assert (ended.status, "Set SEAROOM_WEBHOOK_SECRET" in ended.err) == (2, True)
    assert not Path(".searoom").exists()


def test_a_demo_on_the_users_own_folder_does_not_ask_about_the_samples(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "boats.md").write_text("# Boats\n\nThe dinghy is red.")
    assert "boats.md" in cli("demo", "knowledge", "--docs", "mine").out


def test_a_scripted_demo_does_not_show_the_requests_of_earlier_runs(cli):
    waiting = cli("demo", "support", "I want to talk to a person", "--json").json["pending"][0]["id"]
    shown = cli("demo", "support")
    assert shown.status == 0 and waiting not in shown.out
