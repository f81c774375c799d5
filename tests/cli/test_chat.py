import io

import pytest
from rich.console import Console

from searoom import Agent, Policy, Request, Runtime, User, tool
from searoom.cli import asking, views
from searoom.cli.asking import Asker, Kind
from searoom.cli.chat import Chat
from searoom.cli.loading import Origin
from searoom.cli.terminal import TerminalView
from searoom.harness.commands import NO_SANDBOX
from searoom.testing import ScriptedModel, call

ANN = User("ann")


def test_from_a_pipe_each_line_is_a_message_and_a_failure_does_not_end_the_chat(cli):
    ended = cli("chat", "shop.py", stdin="\ufeffhello\r\n\ncrash\ncount")
    assert (ended.status, ended.out) == (0, "You said: hello\n3 messages\n")
    assert "the model is down" in ended.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_piped_lines_read_the_same_however_they_were_saved(cli, encoding, end):
    ended = cli("chat", "shop.py", stdin=f"hi{end}£5 café{end}".encode(encoding))
    assert ended.out == "You said: hi\nYou said: £5 café\n"


def test_a_piped_line_that_is_not_text_does_not_lose_the_rest(cli):
    assert cli("chat", "shop.py", stdin=b"a\x81\nb\n").out == "You said: a\ufffd\nYou said: b\n"


def test_the_line_after_a_question_answers_it(cli):
    assert cli("chat", "shop.py:asking", stdin="hi\nAnn\n").out == "Your name?\nHello, Ann\n"


def test_a_waiting_run_does_not_block_talking_and_a_piped_yes_approves_nothing(cli, ledger):
    ended = cli("chat", "shop.py", "--thread", "t", stdin="refund 7 50\ny\n")
    assert (ended.status, "You said: y" in ended.out, ledger()) == (0, True, [])
    assert "Result: refunded" in cli("chat", "--thread", "t", stdin="/approve\n").out
    assert ledger() == ["refund 7 50"]


def test_the_latest_conversation_goes_on_with_its_own_agent_and_can_be_undone(cli, ledger):
    cli("chat", "shop.py", stdin="refund 7 5\n")
    assert cli("chat", "--continue", stdin="count\n/undo\n").out.startswith("2 messages\nUndone")
    assert ledger() == ["refund 7 5", "back 7 5"]
    assert cli("chat", "--continue", "--user", "eve").status == 2


def test_with_no_agent_it_needs_a_model(cli):
    assert "--model" in cli("chat").err


def terminal():
    screen = io.StringIO()
    return TerminalView(Console(file=screen, width=100, markup=False, highlight=False)), screen


async def converse(monkeypatch, script, lines, keys):
    """A chat at a keyboard, where `keys` is what is typed at the approval prompts."""
    paid, keys = [], iter(keys)

    @tool(effect="write", preview=lambda amount: f"-0\n+{amount}")
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    async def line(prompt, default=""):
        return next(keys)

    async def typed():
        for each in lines:
            yield each

    monkeypatch.setattr(asking, "_line", line)
    agent, (view, screen) = Agent(ScriptedModel(script), tools=[pay], policy=Policy()), terminal()
    async with Runtime() as runtime:
        chat = Chat(runtime, agent, Origin("x"), ANN, None, view)
        chat.asker = Asker(runtime, ANN, view)
        await chat.hold(typed())
    assert list(keys) == []
    return paid, screen.getvalue()


@pytest.mark.parametrize(
    ("keys", "paid"),
    [
        (["y", "n"], [1]),
        (["a"], [1, 2]),
        (["e", "oops", "e", "7", "?", "y"], [7, 2]),
        (["pay less", "y"], [2]),
        ([""], []),
    ],
)
async def test_a_call_is_approved_once_or_always_edited_redirected_or_left(monkeypatch, keys, paid):
    made, screen = await converse(
        monkeypatch, [call("pay", amount=1), call("pay", amount=2), "ok"], ["go"], keys
    )
    assert made == paid
    assert "+1" in screen
    assert ("pay less" in screen) == ("pay less" in keys)


async def test_what_someone_else_approves_is_picked_up_at_the_next_line():
    @tool(effect="write")
    def pay() -> str:
        return "paid"

    agent, (view, screen) = (
        Agent(ScriptedModel([call("pay"), "All paid"]), tools=[pay], policy=Policy()),
        terminal(),
    )
    async with Runtime() as runtime:

        async def typed():
            yield "go"
            await runtime.approve((await runtime.pending())[0].id, by=ANN)
            yield ""

        await Chat(runtime, agent, Origin("x"), ANN, None, view).hold(typed())
    assert "✓ pay()" in screen.getvalue()
    assert "All paid" in screen.getvalue()


def kind(command, **others):
    return Kind.of(Request("r:1", "approval", "", "", "ann", "shell", {"command": command, **others}))


@pytest.mark.parametrize(
    ("first", "second", "covered"),
    [
        ("git status", "git status -s", True),
        ("python -m pytest", "python -m pytest tests/a.py -q", True),
        ("pytest tests/a.py", "pytest tests/b.py", True),
        ("git status", "git push", False),
        ("git -C a status", "git -C a push", False),
        ("git status", "git status; make clean", False),
        ("git status", "git status $(make clean)", False),
        ("git status", "git status\nmake clean", False),
        ("python a.py", "python b.py", False),
        ("rm a.txt", "rm b.txt", False),
    ],
)
def test_always_covers_one_kind_of_command(first, second, covered):
    assert (kind(first) == kind(second)) == covered


def test_always_covers_one_site():
    sites = [
        "https://a.example/1",
        "https://a.example/2",
        "https://a.example.org/",
        "https://a.example@b.example/",
    ]
    kinds = [Kind.of(Request("r:1", "approval", "", "", "ann", "fetch", {"url": url})) for url in sites]
    assert [each == kinds[0] for each in kinds] == [True, True, False, False]


async def test_always_is_not_offered_for_a_command_outside_a_sandbox():
    @tool(effect="write", confirm=lambda args: NO_SANDBOX)
    def shell(command: str) -> None: ...

    run = await Agent(ScriptedModel([call("shell", command="git status")]), tools=[shell]).run("go")
    assert Kind.of(run.pending[0]) is None


async def test_what_models_and_tools_write_is_never_markup_or_an_escape():
    text = "[bold]a[/bold] <b> :smile: \x1b]0;title\x07 &#27;"

    @tool(effect="read")
    def echo(words: str) -> str:
        return words

    agent, (view, screen) = Agent(ScriptedModel([call("echo", words=text), text]), tools=[echo]), terminal()
    async with Runtime() as runtime:
        view.outcome(await views.follow(runtime, (await runtime.start(agent, "go")).id, view))
    view.request(Request("r:1", "approval", text, "", "ann", "echo", {"words": text}, preview=text))
    assert screen.getvalue().count("[bold]a[/bold] <b> :smile: \\x1b]0;title\\x07 &#27;") == 5
    assert "\x1b" not in screen.getvalue()


def test_a_whole_request_id_is_no_prefix_of_another(cli, ledger, tmp_path):
    many = "[call('refund', order=str(n), amount=50) for n in range(1, 11)]"
    (tmp_path / "many.py").write_text(
        f"from shop import *\nagent = agent.replace(model=FunctionModel(lambda request: {many}))"
    )
    cli("run", "many.py:agent", "Go", "--run-id", "r", "--thread", "t")
    cli("chat", "--thread", "t", stdin="/approve r:1\n/approve r:1\n")
    assert ledger() == ["refund 1 50"]


def test_commands_show_decide_and_end_what_waits(cli, ledger):
    lines = (
        "refund 7 50\n/pending\n/reject too much\n/explain\nrefund 8 60\n/cancel\n/pending\n/cost\n/help\n"
    )
    ended = cli("chat", "shop.py", stdin=lines)
    said = ended.out + ended.err
    assert ended.out.count("Approval needed") == 3 and "rejected by local: too much" in ended.out
    assert "Nothing is waiting" in said and "/undo" in said and ledger() == []
    assert [run["status"] for run in cli("runs", "--json").json] == ["cancelled", "done"]


def test_new_starts_another_conversation(cli):
    assert cli("chat", "shop.py", stdin="hello\n/new\ncount\n").out.endswith("1 messages\n")
