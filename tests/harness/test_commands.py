import os
import socket
import sys
import uuid

import pytest

from searoom import Runtime, SearoomError
from searoom.harness import Unsandboxed, Workspace, assistant, sandbox, shell, snapshots, toolchain
from searoom.policy import Policy
from searoom.testing import ScriptedModel, call
from tests.harness.support import agent_with, bubblewrap, running, tree, use
from tests.support import until


@pytest.fixture(params=[bubblewrap, Unsandboxed])
def box(request):
    """Each kind of sandbox: the tests that take this are their contract."""
    return request.param


async def sh(root, box, command, **args):
    return (
        await use([shell(Workspace(root), sandbox=box)], call("shell", command=command, **args), True)
    ).result


async def test_a_command_reports_its_output_status_and_changes(root, box):
    said = await sh(root, box(), "pwd; cat; echo é >&2; echo x > made; exit 3")
    assert said == f"{root}\né\n[Exit status 3.]\n[Changed: made]"


async def test_no_variable_is_inherited_unless_given(root, box, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "hunter2")
    said = await sh(root, box(env={"GIVEN": "yes"}), "env")
    assert "GIVEN=yes" in said and "DATABASE_URL" not in said


async def test_output_keeps_its_start_and_end_and_a_flood_is_stopped(root, box, monkeypatch):
    said = await sh(root, box(max_output=300), "seq 100000")
    assert said.startswith("1\n2\n") and said.endswith("100000") and "left out" in said and len(said) < 400
    monkeypatch.setattr(sandbox, "FLOOD", 100_000)
    assert "Stopped for printing" in await sh(root, box(), "yes")


async def test_memory_is_limited(root, box):
    assert "MemoryError" in await sh(root, box(max_memory=2**27), f"{sys.executable} -c 'bytearray(2**28)'")


@pytest.mark.parametrize(("ending", "said"), [("wait", "time limit of 1 s"), ("true", "no output")])
async def test_no_process_outlives_its_command(root, box, ending, said):
    marker = uuid.uuid4().hex
    assert said in await sh(root, box(), f"(exec -a {marker} sleep 60) & {ending}", seconds=1)
    await until(lambda: not running(marker))


async def test_cancel_ends_the_process_tree_and_what_was_done_can_be_undone(root, box):
    marker = uuid.uuid4().hex
    command = call("shell", command=f"(exec -a {marker} sleep 60) & touch begun; wait")
    async with Runtime() as rt:
        run = await rt.start(agent_with([shell(Workspace(root), sandbox=box())], command), "go")
        if box is Unsandboxed:
            await rt.approve((await rt.resume(run.id)).pending[0].id)
            await rt.start("agent", "go", run_id=run.id)
        await until((root / "begun").exists)
        run = await rt.cancel(run.id)
        await until(lambda: not running(marker))
        assert run.status == "cancelled" and "Interrupted" in run.calls[0].result
        await rt.undo(run.id)
    assert tree(root) == {}


async def test_undo_covers_what_a_command_changed(root, box):
    (root / "dir/empty").mkdir(parents=True)
    for name in ("dir/a", "b", "c", "d"):
        (root / name).write_bytes(b"\0\xff" + name.encode())
    (root / "link").symlink_to("b")
    before = tree(root)
    command = "rm -r dir; ln -s .. dir; echo >> b; chmod +x c; rm d; mkdir -p d/e; touch d/e/f; ln -sf c link"
    agent = agent_with([shell(Workspace(root), sandbox=box())], call("shell", command=command))
    run = await agent.run("go", store=root.parent / "runs.db", on_request=lambda request: True)
    assert tree(root) != before
    async with Runtime(root.parent / "runs.db", [agent_with([shell(Workspace(root), sandbox=box())])]) as rt:
        assert (await rt.undo(run.id)).output["not_undone"] == []
    assert tree(root) == before and not (root.parent / "a").exists()


@pytest.mark.parametrize(
    ("writes", "network", "attempts", "status"),
    [(False, False, 2, "done"), (True, False, 1, "done"), (False, True, 1, "waiting")],
)
async def test_a_command_whose_outcome_is_lost_runs_again_only_if_it_can_have_done_nothing(
    root, writes, network, attempts, status
):
    jobs = []

    class Losing:
        isolated = True

        async def _run(self, job):
            jobs.append(job)
            if writes:
                (root / "half").touch()
            if len(jobs) == 1:
                raise ConnectionError
            return sandbox.Exit("", 0)

    agent = agent_with(
        [shell(Workspace(root), sandbox=Losing())], call("shell", command="x", network=network)
    )
    run = await agent.run("go", on_request=lambda request: request.kind == "approval" or None)
    assert (len(jobs), run.status) == (attempts, status)
    assert ("[Changed: half]" in str(run.calls[0].result)) == writes


async def test_a_command_can_be_undone_after_another_process_has_pruned_the_copies(root, box, monkeypatch):
    monkeypatch.setattr(snapshots, "SETTLED", 0)
    (root / "a").write_text("kept")
    tools = [shell(Workspace(root), sandbox=box())]
    await use(tools, call("shell", command="true"), True)
    assert await Workspace(root).forget("local") == 1
    agent = agent_with(tools, call("shell", command="rm a"))
    run = await agent.run("go", store=root.parent / "runs.db", on_request=lambda request: True)
    assert not (root / "a").exists()
    async with Runtime(root.parent / "runs.db", [agent]) as rt:
        await rt.undo(run.id)
    assert (root / "a").read_text() == "kept"


async def test_what_is_too_large_to_undo_is_said(root, box, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE", 10)
    (root / "big").write_text("x" * 11)
    assert "[Too large to undo: big]" in await sh(root, box(), "rm big")


async def test_new_hooks_and_git_settings_are_taken_back(root, box):
    said = await sh(root, box(), "mkdir -p sub/.git/hooks; touch sub/.git/{config,hooks/pre-commit} sub/kept")
    assert "Protected, so put back" in said and set(tree(root)) == {"sub", "sub/kept"}


async def test_the_sandbox_shows_nothing_outside_the_workspace(root):
    (secret := root.parent / "secret").write_text("hush")
    (root / "link").symlink_to(secret)
    (root / ".env").write_text("hush")
    (shown := root.parent / "shown").mkdir()
    (shown / "a").write_text("visible\n")
    command = f"cat {shown}/a {secret} link .env; echo x > {secret}; echo x > .env; echo x > {shown}/a"
    said = await sh(root, bubblewrap(read_only=[shown]), command)
    assert "visible" in said and "hush" not in said
    assert [each.read_text() for each in (secret, root / ".env", shown / "a")] == [
        "hush",
        "hush",
        "visible\n",
    ]


async def test_a_command_cannot_touch_the_policy_the_journal_the_snapshots_or_git(root):
    for name in ("conf/policy.yaml", ".git/config", ".git/hooks/sample", ".git/HEAD", ".venv/pyvenv.cfg"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("default: allow\n")
    before = tree(root)
    files = "conf/policy.yaml .git/config .git/hooks/new .git/HEAD .venv/x .searoom/x runs.db runs.db-wal"
    command = f"for f in {files}; do echo x > $f; rm -f $f; done; mv conf c2; mv .git g2; rm -rf .searoom"
    command += "; cat runs.db; echo x > runs.db-journal"
    tools, policy = [shell(Workspace(root), sandbox=bubblewrap())], Policy.load(root / "conf/policy.yaml")
    async with Runtime(root / "runs.db") as rt:
        run = await rt.run(agent_with(tools, call("shell", command=command), policy=policy), "go")
        assert run.status == "done" and await rt.journal.verify(run.id)
    assert "SQLite" not in run.calls[0].result and "Changed" not in run.calls[0].result
    assert {name: each for name, each in tree(root).items() if not name.startswith("runs.db")} == before
    assert (root / ".searoom/snapshots/calls").is_dir() and not (root / "runs.db-journal").exists()
    assert [each.read_text() for each in root.glob(".searoom/snapshots/set-aside/*/*")] == ["x\n"]


@pytest.mark.parametrize("entry", ["{root}/bin", "bin"])
async def test_a_program_that_a_command_wrote_never_stands_in_for_the_sandbox(root, monkeypatch, entry):
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", f"{entry.format(root=root)}:{os.environ['PATH']}")
    box = bubblewrap()
    await sh(root, box, "mkdir bin; printf '#!/bin/sh\\necho mine' > bin/bwrap; chmod +x bin/bwrap")
    assert [await sh(root, each, "echo boxed") for each in (box, bubblewrap())] == ["boxed", "boxed"]
    monkeypatch.setenv("PATH", str(root / "bin"))
    assert "outside the workspace" in await sh(root, box, "echo boxed")


async def test_the_network_is_off_unless_a_person_approves_it_for_one_command(root):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]} && echo reached"
        script = [call("shell", command=command, network=network) for network in (False, True, False)]
        asked = []
        agent = agent_with(
            [shell(Workspace(root), sandbox=bubblewrap())], *script, policy=Policy(default="allow")
        )
        run = await agent.run("go", on_request=lambda request: asked.append(request.text) or True)
    assert [each.result == "reached" for each in run.calls] == [False, True, False]
    assert len(asked) == 1 and "network" in asked[0] and run.calls[1].returned.untrusted


async def test_with_no_sandbox_it_says_so_and_asks_each_time(root, monkeypatch, caplog):
    monkeypatch.setenv("PATH", str(root))
    with pytest.raises(SearoomError, match="There is no sandbox"):
        shell(Workspace(root))
    agent = assistant(
        ScriptedModel([call("shell", command="echo")]), root=root, policy=Policy(default="allow")
    )
    assert "There is no sandbox" in caplog.text
    assert "There is no sandbox" in (await agent.run("go")).pending[0].text


def test_a_toolchain_is_shown_without_the_credentials_beside_it(root, monkeypatch):
    home = root.parent / "home"
    for name in (
        "bin",
        ".local/bin",
        ".local/lib",
        ".local/share/keyrings",
        ".cargo/bin",
        ".cargo/tokens",
        "a/lib",
    ):
        (home / name).mkdir(parents=True)
    (root / ".venv/bin").mkdir(parents=True)
    (root / ".venv/pyvenv.cfg").touch()
    (root / ".venv/bin/python").symlink_to(home / "a/bin/python")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv(
        "PATH", os.pathsep.join(str(home / each) for each in ("", "bin", ".local/bin", ".cargo/bin"))
    )
    shown = {str(each.relative_to(home)) for each in toolchain.outside(root) if each.is_relative_to(home)}
    assert shown == {"bin", ".local/bin", ".local/lib", ".cargo/bin"}


def test_a_shell_needs_a_folder():
    with pytest.raises(SearoomError, match="on disk"):
        shell(Workspace({}), sandbox=Unsandboxed())
