import os
import time
from types import SimpleNamespace

import pytest

from searoom import Runtime, SearoomError, User
from searoom.harness import Workspace, files, snapshots, workspace
from searoom.policy import Policy, Rule
from searoom.testing import call
from tests.harness.support import agent_with, tree, use

SEED = {
    "a.txt": "one\ntwo\nthree\ntwo again\n",
    "src/app.py": "def main():\n    return 1\n",
    "src/deep/util.ts": "export const main = 1\n",
    "build/out.py": "main\n",
    "src/.gitignore": "*.log\n!keep.log\n",
    "src/x.log": "main\n",
    "src/keep.log": "kept\n",
    ".gitignore": "build/\n",
    ".env": "KEY=main\n",
}


@pytest.fixture(params=["disk", "virtual"])
def space(request, root):
    if request.param == "virtual":
        return Workspace(dict(SEED))
    for path, text in SEED.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return Workspace(root)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (call("list_files"), ".gitignore\na.txt\nbuild/\nsrc/"),
        (
            call("read_file", path="src/../a.txt", start=2, lines=1),
            "2\ttwo\n[4 lines in all. Read on with start=3.]",
        ),
        (call("glob", pattern="*.{py,ts}"), "src/app.py\nsrc/deep/util.ts"),
        (call("glob", pattern="src/**/*.ts"), "src/deep/util.ts"),
        (call("glob", pattern="*.log", path="src"), "src/keep.log"),
        (
            call("grep", pattern="(?i)MAIN"),
            "src/app.py:1:def main():\nsrc/deep/util.ts:1:export const main = 1",
        ),
        (call("grep", pattern="main", glob="*.py"), "src/app.py:1:def main():"),
        (call("grep", pattern="main", path="build"), "build/out.py:1:main"),
        (call("grep", pattern="^two$"), "a.txt:2:two"),
        (call("grep", pattern=r"two(?!\s)"), "a.txt:2:two"),
        (call("grep", pattern="absent"), "No line matches."),
    ],
)
async def test_reads_leave_out_what_git_ignores_and_what_is_private(space, asked, expected):
    assert (await use(space.tools, asked)).result == expected


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        (call("edit_file", path="a.txt", old="thre e", new="x"), "The closest is line 3: 'three'"),
        (call("edit_file", path="a.txt", old="two", new="x"), "more than once (lines 2 and 4)"),
        (call("edit_file", path="a.txt", old="", new="x"), "must be some text"),
        (call("edit_file", path="a.tx", old="a", new="b"), 'Did you mean "a.txt"?'),
        (call("write_file", path="src", content=""), "is a folder"),
        (call("write_file", path="a.txt/b", content=""), "is not a folder"),
        (call("write_file", path="../b", content=""), "outside the workspace"),
        (call("write_file", path=".git/hooks/pre-commit", content=""), "protected"),
        (call("write_file", path="sub/.GIT/config", content=""), "protected"),
        (call("write_file", path=".searoom/snapshots/x", content=""), "private"),
        (call("read_file", path=".env"), "private"),
        (call("read_file", path=".env.production"), "private"),
        (call("read_file", path="a.txt", start=9), "only 4 lines"),
        (call("grep", pattern="("), "not a regular expression"),
    ],
)
async def test_bad_input_gets_a_clear_error_and_changes_nothing(space, root, asked, error):
    before = tree(root)
    record = await use(space.tools, asked)
    assert error in record.result and not record.ok and record.happened is False
    assert tree(root) == before and space._files.read("a.txt").decode() == SEED["a.txt"]


async def test_binary_huge_and_special_files_are_refused(root):
    (root / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0")
    with (root / "big").open("wb") as big:
        big.truncate(workspace.MAX_FILE + 1)
    os.mkfifo(root / "pipe")
    tools = Workspace(root).tools
    for path, error in [
        ("a.png", "binary"),
        ("big", "10,000,001 bytes"),
        ("pipe", "not a plain"),
        ("a\0", "cannot"),
    ]:
        for name, args in [("read_file", {}), ("write_file", {"content": "x"}), ("grep", {"pattern": "x"})]:
            assert error in (await use(tools, call(name, path=path, **args))).result
    assert (await use(tools, call("grep", pattern="PNG"))).result == "No line matches."


async def test_a_pattern_that_would_run_for_ever_is_given_up(monkeypatch):
    monkeypatch.setattr(workspace, "SEARCH_SECONDS", 0.2)
    record = await use(Workspace({"a": "a" * 80 + "b"}).tools, call("grep", pattern="(a|aa)+$", path="a"))
    assert "too long" in record.result


async def test_a_page_is_bounded_however_long_its_lines():
    record = await use(Workspace({"a": ("x" * 5000 + "\n") * 100}).tools, call("read_file", path="a"))
    assert len(record.result) < workspace.PAGE and "Read on with start=" in record.result


async def test_links_do_not_lead_out(root):
    (outside := root.parent / "project-other").mkdir()
    (outside / "secret").write_text("hush")
    (root / "folder").symlink_to(outside)
    (root / "file").symlink_to(outside / "secret")
    (root / "dangling").symlink_to(outside / "new")
    tools = Workspace(root).tools
    for path in ("folder/secret", "file", "dangling", str(outside / "secret"), "../project-other/secret"):
        for asked in (call("read_file", path=path), call("write_file", path=path, content="x")):
            assert "outside the workspace" in (await use(tools, asked)).result
    assert (await use(tools, call("grep", pattern="hush"))).result == "No line matches."
    os.link(outside / "secret", root / "hard")
    assert (await use(tools, call("write_file", path="hard", content="x"))).ok
    assert [each.read_text() for each in outside.iterdir()] == ["hush"]


async def test_the_policy_sees_where_a_path_leads(root):
    (root / "alias").symlink_to("locked")
    policy = Policy([Rule("lock", ["write_file"], deny='args.path.startsWith("locked/")')], default="allow")
    for path in ("./locked/a", "x/../locked/a", "alias/a", str(root / "locked/a")):
        record = await use(Workspace(root).tools, call("write_file", path=path, content=""), policy=policy)
        assert record.status == "denied"


async def test_an_agent_cannot_write_its_own_policy_or_journal(root):
    (root / "rules.yaml").write_text("default: allow\n")
    (root / "alias").symlink_to("rules.yaml")
    paths = ["rules.yaml", "alias", "runs.db", "runs.db-wal", "runs.db-journal"]
    script = [
        [call("write_file", path=path, content="x") for path in paths],
        call("read_file", path="runs.db"),
    ]
    agent = agent_with(Workspace(root).tools, *script, policy=Policy.load(root / "rules.yaml"))
    run = await agent.run("go", store=root / "runs.db")
    assert [each.result.split()[2] for each in run.calls] == ["protected:"] * 2 + ["private:"] * 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_edits_keep_encoding_line_ends_and_mode(root, encoding, end):
    (path := root / "a").write_bytes(f"café{end}two{end}last".encode(encoding))
    path.chmod(0o751)
    tools = Workspace(root).tools
    assert (await use(tools, call("read_file", path="a"))).result == "1\tcafé\n2\ttwo\n3\tlast"
    await use(tools, call("edit_file", path="a", old="café\ntwo", new="né\n\\1\nb"))
    assert path.read_bytes() == f"né{end}\\1{end}b{end}last".encode(encoding)
    await use(tools, call("write_file", path="a", content="é\n"))
    assert path.read_bytes() == f"é{end}".encode(encoding) and path.stat().st_mode & 0o777 == 0o751


async def test_mixed_line_ends_stay_and_an_unencodable_edit_is_refused():
    items = {"a": b"\xe9\r\nb\nc\r\n"}
    await use(Workspace(items).tools, call("edit_file", path="a", old="b", new="B"))
    record = await use(Workspace(items).tools, call("edit_file", path="a", old="B", new="日"))
    assert "is in cp1252" in record.result and items["a"] == b"\xe9\r\nB\nc\r\n"


async def test_an_approver_sees_the_diff_and_is_not_asked_about_an_edit_that_cannot_work(space):
    edits = [call("edit_file", path="src/app.py", old=old, new="2") for old in ("absent", "1")]
    run = await agent_with(space.tools, *edits, policy=Policy()).run("go")
    assert [each.preview for each in run.pending] == [
        "--- a/src/app.py\n+++ b/src/app.py\n@@ -1,2 +1,2 @@\n def main():\n-    return 1\n+    return 2"
    ]


async def test_undo_restores_everything_from_a_fresh_runtime(space, root, sqlite_url):
    before = tree(root)
    script = [
        call("edit_file", path="a.txt", old="two", new="2", all=True),
        call("write_file", path="a.txt", content="other"),
        call("write_file", path="new/er/b.txt", content="b"),
    ]
    run = await agent_with(space.tools, *script).run("go", store=sqlite_url)
    assert [each.result for each in run.calls] == [
        "Edited a.txt in 2 places.",
        "Wrote a.txt.",
        "Created new/er/b.txt.",
    ]
    fresh = Workspace(getattr(space._files, "items", root))
    async with Runtime(sqlite_url, [agent_with(fresh.tools, *script)]) as rt:
        assert await rt.replay(run.id) is None
        assert (await rt.undo(run.id)).output["not_undone"] == []
    assert tree(root) == before
    assert fresh._files.read("a.txt").decode() == SEED["a.txt"] and fresh._files.info("new") is None


async def test_undo_does_not_overwrite_later_work(space):
    async with Runtime() as rt:
        run = await rt.run(agent_with(space.tools, call("write_file", path="a.txt", content="agent")), "go")
        space._files.write("a.txt", "file", b"mine")
        [left] = (await rt.undo(run.id)).output["not_undone"]
    assert "has changed since" in left["reason"] and space._files.read("a.txt") == b"mine"


@pytest.mark.parametrize("landed", [False, True])
async def test_an_edit_whose_outcome_is_lost_is_made_once(root, monkeypatch, landed):
    (root / "a").write_text("x")
    write, faults = files.Disk.write, [RuntimeError("lost")]

    def faulty(self, path, *args, **kwargs):
        if landed or path != "a" or not faults:
            write(self, path, *args, **kwargs)
        if path == "a" and faults:
            raise faults.pop()

    monkeypatch.setattr(files.Disk, "write", faulty)
    record = await use(Workspace(root).tools, call("edit_file", path="a", old="x", new="xy"))
    assert (record.result, (root / "a").read_text(), faults) == ("Edited a.", "xy", [])


def copies(space):
    folder = f"{snapshots.FOLDER}/contents"
    return {space._snapshots._get(f"contents/{name}") for name in space._files.names(folder)}


async def overwrite(rt, space, path, content, user="ann"):
    agent = agent_with(space.tools, call("write_file", path=path, content=content))
    return await rt.run(agent, "go", user=User(user))


@pytest.mark.parametrize(("days", "kept"), [(29, True), (31, False)])
async def test_a_snapshot_is_pruned_once_it_is_older_than_keep(space, monkeypatch, days, kept):
    async with Runtime() as rt:
        old = await overwrite(rt, space, "a.txt", "old")
        later = SimpleNamespace(time=lambda: time.time() + days * 86400, time_ns=time.time_ns)
        monkeypatch.setattr(snapshots, "time", later)
        new = await overwrite(rt, space, "b.txt", "new")
        assert (SEED["a.txt"].encode() in copies(space)) == kept
        assert (await rt.undo(new.id)).output["not_undone"] == []
        left = (await rt.undo(old.id)).output["not_undone"]
    assert ["pruned" in each["reason"] for each in left] == ([] if kept else [True])


async def test_forgetting_a_user_deletes_only_the_copies_that_nobody_else_needs(space):
    assert await space.forget("ann") == 0
    async with Runtime() as rt:
        await overwrite(rt, space, "a.txt", "Ann's draft")
        await overwrite(rt, space, "a.txt", "shared")
        bobs = await overwrite(rt, space, "a.txt", "Bob's", user="bob")
        assert await space.forget(User("ann")) == 2
        assert copies(space) == {b"shared", b"Bob's"}
        await rt.undo(bobs.id)
    assert space._files.read("a.txt") == b"shared"


async def test_an_edit_whose_outcome_and_snapshot_are_both_lost_is_not_made_again(root, monkeypatch):
    (root / "a").write_text("x")
    space, write = Workspace(root), files.Disk.write

    def faulty(self, path, *args, **kwargs):
        write(self, path, *args, **kwargs)
        if path == "a":
            space._snapshots.prune(time.time())
            raise RuntimeError("lost")

    monkeypatch.setattr(files.Disk, "write", faulty)
    run = await agent_with(space.tools, call("edit_file", path="a", old="x", new="xy")).run("go")
    assert ([each.kind for each in run.pending], (root / "a").read_text()) == (["in_doubt"], "xy")


def test_a_bad_root_is_named(root):
    with pytest.raises(SearoomError, match="not a folder"):
        Workspace(root / "absent")
    with pytest.raises(SearoomError, match="virtual file"):
        Workspace({"../a": ""})
