import shutil

import pytest

from searoom import Runtime, SearoomError
from searoom.examples.builds import objective, sample, show
from searoom.examples.builds.junit import ranked
from searoom.examples.builds.repository import _skipped, git
from searoom.harness import Bubblewrap
from searoom.objectives import Objectives
from searoom.testing import ScriptedModel, call
from tests.support import needs

FAILURE = '<failure message="café"/>'


def report(body, commit=""):
    named = f'<properties><property name="git.commit" value="{commit}"/></properties>'
    case = f'<testcase classname="a" name="t">{body}</testcase>'
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><testsuites><testsuite>{named}{case}</testsuite></testsuites>'
    )


@pytest.fixture
def repo(tmp_path, monkeypatch):
    needs(shutil.which("git"), "needs git")
    try:
        Bubblewrap()
    except SearoomError as error:
        needs(False, str(error))
    monkeypatch.chdir(tmp_path)
    return sample.create(tmp_path / "shop")


@pytest.mark.parametrize(
    ("history", "kind"),
    [("...", None), (".FF.", None), ("..F", "new"), (".FF", "recurring"), ("F.F.", "flaky"),
     (".F.FFFF", "recurring"), ("..........FsF", "recurring"), ("R", "flaky")],
)  # fmt: skip
def test_a_history_is_judged(tmp_path, history, kind):
    bodies = {".": "", "F": FAILURE, "s": "<skipped/>", "R": "<flakyFailure/>"}
    for number, each in enumerate(history):
        (tmp_path / f"build-{number}.xml").write_text(report(bodies[each]))
    assert [each.kind for each in ranked(tmp_path)] == [kind] * bool(kind)


def test_two_results_on_one_commit_are_flaky(tmp_path):
    for name, body in (("a", ""), ("b", FAILURE)):
        (tmp_path / f"{name}.xml").write_text(report(body, "abc1234"))
    assert ranked(tmp_path)[0].kind == "flaky"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_report_is_read_whatever_it_was_saved_as(tmp_path, encoding):
    (tmp_path / "R.XML").write_bytes(
        ("\r\n" + report(FAILURE.replace("caf", "\x1b[31mcaf"))).encode(encoding)
    )
    assert ranked(tmp_path)[0].message == "café"


def test_a_report_keeps_its_declared_encoding_and_survives_binary_output(tmp_path):
    text = '<?xml version="1.0" encoding="windows-1251"?><testsuite><testcase name="тест"><error>\0</error>'
    (tmp_path / "r.xml").write_bytes(f"{text}</testcase></testsuite>".encode("cp1251"))
    assert ranked(tmp_path)[0].name == "тест"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<testsuite>", "line 1"),
        ("<coverage/>", "no JUnit"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "entities"),
    ],
)
def test_a_report_that_cannot_be_read_says_why(tmp_path, text, words):
    (tmp_path / "r.xml").write_text(text)
    with pytest.raises(SearoomError, match=words):
        ranked(tmp_path)


async def test_the_sample_ends_with_the_bug_reverted_and_the_flaky_test_quarantined(repo):
    async with Runtime() as rt:
        _, figures = await show(rt, lambda text: None, lambda **options: {})
    accepted = {(each["test"], each["fix"]) for each in figures["fixes"] if each["outcome"] == "accepted"}
    assert accepted == {
        ("test_shop.Shop.test_discount", "revert"),
        ("test_shop.Shop.test_tags", "quarantine"),
    }


def test_a_quarantined_file_keeps_its_byte_order_mark_first():
    found = _skipped("def test_a(): ...\r\n".encode("utf-8-sig"), ["test_a"])
    wanted = 'import unittest\r\n@unittest.skip("Quarantined: it fails in CI.")\r\ndef test_a(): ...\r\n'
    assert found == wanted.encode("utf-8-sig")


async def test_a_models_patch_reaches_the_repository_only_after_review(repo):
    edit = call("edit_file", path="shop.py", old="1 - discount", new="1 - discount / 100")
    model = ScriptedModel([call("read_file", path="shop.py"), edit, "Fixed."])
    defined, before = objective(model, repo=repo, test=sample.COMMAND), git(repo, "rev-parse", "HEAD")
    defined._state = {
        f"{(top := ranked(repo / 'reports')[0]).id}@{top.first_bad[:7]}": {"revert": "", "quarantine": ""}
    }
    async with Runtime() as rt:
        objectives = Objectives(rt, [defined], clock=lambda: 0)
        [run] = await objectives.tick()
        assert "+    return round(sum(prices) * (1 - discount / 100), 2)" in run.pending[0].preview
        assert git(repo, "branch", "--list", "searoom/*") == ""
        await rt.approve(run.pending[0].id)
        [run] = await objectives.tick()
        assert await rt.replay(run.id) is None
    assert git(repo, "branch", "--list", "searoom/patch-*")
    assert (git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")) == (before, "")


@pytest.mark.parametrize("command", ["if then", "false"])
async def test_a_command_that_cannot_run_is_no_pass(repo, command):
    async with Runtime() as rt:
        [run] = await Objectives(rt, [objective(None, repo=repo, test=command)], clock=lambda: 0).tick()
    assert run.output["outcome"] == "did not work"
