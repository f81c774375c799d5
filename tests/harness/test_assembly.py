import asyncio
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from searoom import Runtime, SearoomError
from searoom.harness import Unsandboxed, assistant
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.harness.support import bubblewrap, program, running, tree
from tests.support import until

SNAPSHOT = Path(__file__).with_name("default_prompt.txt")
AGENT = """
from searoom.harness import Bubblewrap, assistant
from searoom.policy import Policy
from searoom.testing import ScriptedModel, call

TEST = "{python} -m pytest -q -p no:cacheprovider"
script = [
    call("shell", command=TEST),
    call("read_file", path="calc.py"),
    call("edit_file", path="calc.py", old="a - b", new="a + b"),
    call("write_file", path="docs/CHANGES.md", content="Fixed add.\\n"),
    call("shell", command="rm old.bin; (exec -a {marker} sleep 100)"),
    call("shell", command=TEST + " && git status --short"),
    "Fixed.",
]
sandbox = Bubblewrap(env=dict(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"))
agent = assistant(ScriptedModel(script), policy=Policy(default="allow"), sandbox=sandbox)
"""


async def test_the_default_prompt_and_schemas_are_as_recorded_and_under_6000_characters(root):
    seen = []
    await assistant(
        FunctionModel(lambda request: seen.append(request) or "hi"), root=root, sandbox=bubblewrap()
    ).run("hi")
    specs = [
        {"name": t.name, "description": t.description, "parameters": t.parameters} for t in seen[0].tools
    ]
    sent = "\n".join(
        [seen[0].system, *(json.dumps({"type": "function", "function": each}) for each in specs)]
    )
    if os.environ.get("SEAROOM_TEST_UPDATE_SNAPSHOTS"):
        SNAPSHOT.write_text(sent)
    assert sent == SNAPSHOT.read_text() and len(sent) < 6000


async def test_a_fix_in_a_real_repository_survives_a_kill_and_is_undone_byte_for_byte(root):
    bubblewrap()
    (root / "calc.py").write_bytes(b"\xef\xbb\xbfdef add(a, b):\r\n    return a - b\r\n")
    (root / "test_calc.py").write_text("from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n")
    (root / "old.bin").write_bytes(bytes(range(256)))
    git = [program("git"), "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *step], cwd=root, check=True)
    before, marker = tree(root), uuid.uuid4().hex
    (source := root.parent / "fixer.py").write_text(AGENT.format(python=sys.executable, marker=marker))

    async def searoom(*args):
        command = [sys.executable, "-m", "searoom", *args, "--json"]
        return await asyncio.create_subprocess_exec(*command, cwd=root, stdout=subprocess.PIPE)

    process = await searoom("run", f"{source}:agent", "Fix the failing test")
    try:
        await until(lambda: not (root / "old.bin").exists() or process.returncode is not None, 120)
    finally:
        process.kill()
        await process.communicate()
    await until(lambda: not running(marker))

    async with Runtime(root / ".searoom/journal.db") as rt:
        [info] = await rt.runs()
        assert json.loads((await (await searoom("resume", info.id)).communicate())[0])["output"] == "Fixed."
        failing, _, edit, _, killed, passing = (await rt.get(info.id)).calls
    assert "1 failed" in failing.result and "1 passed" in passing.result and " M calc.py" in passing.result
    assert (edit.attempts, killed.attempts) == (1, 1) and "Interrupted" in killed.result
    assert (root / "calc.py").read_bytes() == b"\xef\xbb\xbfdef add(a, b):\r\n    return a + b\r\n"

    undoing = await searoom("undo", info.id)
    await undoing.communicate()
    assert undoing.returncode == 0 and tree(root) == before


async def test_reads_go_through_and_a_helpers_write_is_asked_about_and_undone_from_the_top(root):
    def model(request):
        if request.messages[0].content == "Write it":
            return [call("write_file", path="a", content="x"), "Written."][request.turn]
        return [call("list_files"), call("delegate", task="Write it"), "Done."][request.turn]

    async with Runtime() as rt:
        run = await rt.run(assistant(FunctionModel(model), root=root, sandbox=Unsandboxed()), "go")
        assert [each.tool for each in run.pending] == ["write_file"]
        await rt.approve(run.pending[0].id)
        assert (await rt.resume(run.id)).output == "Done." and (root / "a").exists()
        assert await rt.replay(run.id) is None
        await rt.undo(run.id)
    assert tree(root) == {}


async def test_a_project_gives_instructions_and_skills_but_starts_no_server_and_sets_no_policy(root):
    (root / ".agents/skills/deploy").mkdir(parents=True)
    (root / ".agents/skills/deploy/SKILL.md").write_text("---\nname: deploy\ndescription: Ship it.\n---\n")
    (root / "AGENTS.md").write_text("Use tabs.")
    (root / "policy.yaml").write_text("default: allow\n")
    (root / ".mcp.json").write_text('{"mcpServers": {"a": {"command": "touch", "args": ["started"]}}}')
    agent = assistant(FunctionModel(lambda request: request.system), root=root, sandbox=Unsandboxed())
    said = (await agent.run("go")).output
    assert "Use tabs." in said and "- deploy: Ship it." in said and not agent.toolsets
    writer = agent.replace(model=ScriptedModel([call("write_file", path="a", content="")]))
    assert (await writer.run("go")).status == "waiting"


def test_a_skill_that_the_user_names_must_work(root):
    (root / "SKILL.md").write_text("broken")
    with pytest.raises(SearoomError, match="must start with"):
        assistant(ScriptedModel([]), root=root, skills=[root], sandbox=Unsandboxed())
