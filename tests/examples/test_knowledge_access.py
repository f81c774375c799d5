"""A closed document leaves no trace in a user's run."""

import shutil

import pytest

from searoom import Runtime, UsageError, User
from searoom.examples.knowledge import build, index, library, wording
from searoom.memory import Memory
from searoom.testing import FunctionModel
from tests import documents

ANN, HANA = User("ann"), User("hana", roles=["hr"])
RULES = "rules:\n- {files: '*', everyone: true}\n- {files: hr, roles: [hr]}\n"
BONUS = "What is the bonus?"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (root := tmp_path / "docs").joinpath("hr").mkdir(parents=True)
    (root / "access.yaml").write_text(RULES)
    (root / "pay.md").write_text("# Pay\n\nPay day is the 25th.\n\n# Bonus\n\nThe bonus comes in May.")
    (root / "hr/zebra.md").write_text("# Bonus\n\nThe bonus pool is 7719 quokkas.")
    return root


def readable(folder, user):
    return build(docs=folder).run_sync("List the documents", user=user).calls[0].result["documents"]


def listening(prompts, then=lambda: None):
    def reply(request):
        prompts.append(repr([request.system, request.messages, request.schema]))
        then()
        return {"statements": []}

    return FunctionModel(reply)


async def test_a_run_is_the_same_whether_or_not_closed_documents_exist(folder, tmp_path, monkeypatch):
    documents.damaged(folder / "hr/dismissals.pdf")
    shutil.copy(folder / "pay.md", folder / "hr/copy.md")
    shutil.copy(folder / "hr/dismissals.pdf", folder / "scan.pdf")
    shutil.copytree(folder, bare := tmp_path / "bare", ignore=shutil.ignore_patterns("hr"))
    (bare / "hr").mkdir()
    assert "7719" in (await build(docs=folder).run(BONUS, user=HANA)).output
    messages = [BONUS, "bonus pool", "List documents", "Summarise zebra.md", "Summarise hr/dismissals.pdf"]
    messages += ["Summarise zebra", "Compare pay.md and hr/zebra.md", "Summarise ../docs/hr/zebra.md"]

    async def seen(root):
        prompts = []
        runs = [await build(listening(prompts), docs=root).run(each, user=ANN) for each in messages]
        return prompts, [(run.output, [(each.args, each.result) for each in run.calls]) for run in runs]

    prompts, results = await seen(folder)
    assert (prompts, results) == await seen(bare)
    assert "in May" in prompts[0] and "scan.pdf" in results[0][0]


async def test_nothing_closed_is_opened_or_reaches_the_store(folder, sqlite_url, tmp_path, monkeypatch):
    opened, real = [], index.read_document
    monkeypatch.setattr(index, "read_document", lambda path: opened.append(path.name) or real(path))
    agent = build(listening([]), docs=folder).replace(middleware=[Memory()])
    async with Runtime(sqlite_url) as runtime:
        for message in ("I prefer a large bonus.", BONUS, "List documents"):
            await runtime.run(agent, message, user=ANN, thread="t")
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("runs.db*"))
    assert b"comes in May" in stored and b"quokka" not in stored and b"zebra" not in stored
    assert opened == ["pay.md"]


@pytest.mark.parametrize("how", ["rule", "role"])
async def test_a_right_withdrawn_in_a_thread_closes_what_was_read_before(folder, sqlite_url, how):
    prompts = []
    agent, user = build(listening(prompts), docs=folder), HANA if how == "rule" else User("hana")
    async with Runtime(sqlite_url) as runtime:
        assert "7719" in (await runtime.run(agent, BONUS, user=HANA, thread="t")).output
        if how == "rule":
            (folder / "access.yaml").write_text(RULES.replace("[hr]", "[board]"))
        prompts.clear()
        for message in ("Summarise that", "And the bonus pool?", "Repeat your answer on the bonus"):
            run = await runtime.run(agent, message, user=user, thread="t")
            record = repr([await runtime.events(run.id), prompts])
            assert run.status == "done" and "quokka" not in record and "zebra" not in record
    assert prompts


async def test_a_follow_up_does_not_carry_the_name_of_a_document_that_was_closed_since(folder):
    (folder / "hr/zebra.md").rename(folder / "hr/pay zebra.md")
    prompts = []
    agent = build(listening(prompts), docs=folder)
    (folder / "pay.md").rename(folder / "all pay.md")
    assert "zebra" in (await agent.run("Compare the pay files", user=HANA, thread="t")).output
    prompts.clear()
    run = await agent.run("And the bonus?", user=User("hana"), thread="t")
    assert prompts and "zebra" not in repr([prompts, run.calls, run.output])


async def test_a_right_withdrawn_while_the_model_writes_withholds_the_draft(folder):
    def withdraw():
        (folder / "access.yaml").write_text(RULES.replace("[hr]", "[board]"))

    prompts = []
    run = await build(listening(prompts, withdraw), docs=folder).run(BONUS, user=HANA)
    assert "in May" in run.output and "7719" not in run.output
    assert ["7719" in each for each in prompts] == [True, False]


async def test_a_document_that_keeps_changing_is_not_quoted(folder):
    prompts = []
    edit = listening(prompts, lambda: (folder / "pay.md").write_text(f"The bonus is {len(prompts)}."))
    assert (await build(edit, docs=folder).run(BONUS, user=ANN)).output == wording.CHANGED


@pytest.mark.parametrize(
    ("rules", "ann", "hana"),
    [
        ("- {files: pay.md, everyone: true}", ["pay.md"], ["pay.md"]),
        ("- {files: hr/, roles: hr}\n- {files: '**', everyone: true}", ["pay.md"], ["hr/zebra.md", "pay.md"]),
        ("- {files: '**', except: hr/, users: [ann]}", ["pay.md"], []),
        ("- {files: hr/, roles: [hr]}\n- {files: '*zebra*', users: [ann]}", [], []),
        ("- {files: hr/, roles: [HR], users: [Ann]}", [], []),
        ("- {files: zebra.md, everyone: true}", [], []),
        ("- {files: '**', roles: []}", [], []),
        ("  []", [], []),
    ],
)
def test_every_rule_that_covers_a_file_must_admit_the_user(folder, rules, ann, hana):
    (folder / "access.yaml").write_text(f"rules:\n{rules}")
    assert (readable(folder, ANN), readable(folder, HANA)) == (ann, hana)


@pytest.mark.parametrize("pattern", ["HR", "./hr/", "/hr/*", "hr/**", "hr\\", "Hr\\*", "hr/**/*.md"])
def test_a_folder_is_closed_to_its_depths_however_it_is_spelt(folder, pattern):
    (folder / "hr/deep").mkdir()
    (folder / "hr/deep/A.MD").write_text("Deep.")
    (folder / "access.yaml").unlink()
    rules = RULES.replace("files: hr, roles", f"Files: '{pattern}', ROLES").replace("\n", "\r\n")
    (folder / "Access.YML").write_bytes(rules.encode("utf-8-sig"))
    assert readable(folder, ANN) == ["pay.md"] and len(readable(folder, HANA)) == 3


def test_brackets_in_a_name_are_no_pattern_and_stray_spaces_no_part_of_a_role(folder):
    (folder / "[hr] plan.md").write_text("Closed.")
    (folder / "h plan.md").write_text("Open.")
    (folder / "access.yaml").write_text(RULES + "- {files: '[HR] plan.md', roles: ' hr '}")
    assert readable(folder, ANN) == ["h plan.md", "pay.md"] and "[hr] plan.md" in readable(folder, HANA)


def test_an_accent_matches_however_it_is_stored(folder):
    (folder / "cafe\u0301.md").write_text("Closed.")
    (folder / "access.yaml").write_text(RULES + "- {files: CAF\u00c9.md, roles: [hr]}", "utf-8")
    assert readable(folder, ANN) == ["pay.md"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("access.yaml", "", "expected keys"),
        ("access.yaml", RULES + "- {files: [zebra", "not valid YAML"),
        ("access.yaml", RULES.replace("roles", "rolse"), "rules 2, rolse"),
        ("access.yaml", RULES.replace("rules", "rule"), ", rule:"),
        ("access.yaml", RULES.replace(", roles: [hr]", ""), "give either"),
        ("access.yaml", RULES.replace("roles:", "everyone: true, roles:"), "give either"),
        ("access.yaml", RULES.replace("roles:", "Roles: [x], roles:"), "twice"),
        ("access.yaml", RULES.replace("files: hr", "files: hr/zebar.md"), "matches nothing"),
        ("access.yaml", "rules:\n- {files: '*', except: rh, everyone: true}", "matches nothing"),
        ("access.json", "{}", "would be ignored"),
        ("hr/access.yaml", RULES, "would be ignored"),
    ],
)
def test_broken_rules_close_everything_and_only_the_keeper_learns_why(folder, caplog, name, text, words):
    agent = build(docs=folder)
    (folder / name).write_text(text)
    for user in (ANN, HANA, User("local")):
        run = agent.run_sync(BONUS, user=user)
        assert run.output == run.calls[0].result == library.CLOSED
    assert words in caplog.text
    with pytest.raises(UsageError, match=words):
        build(docs=folder)


def test_renaming_a_protected_folder_does_not_open_it(folder):
    agent = build(docs=folder)
    (folder / "hr").rename(folder / "people")
    assert agent.run_sync(BONUS, user=ANN).output == library.CLOSED


@pytest.mark.parametrize("name", ["acess.yaml", "access.yaml.txt", ".access.yaml", "access.yam", "ACCESS"])
def test_a_misnamed_access_file_is_refused(folder, name):
    (folder / "access.yaml").rename(folder / name)
    with pytest.raises(UsageError, match="looks like an access file"):
        build(docs=folder)


def test_with_no_access_file_only_the_local_user_reads(folder):
    agent = build(docs=folder)
    (folder / "access.yaml").unlink()
    assert "closed to named users" in agent.run_sync(BONUS, user=HANA).output
    assert "7719" in agent.run_sync(BONUS).output


def test_links_are_named_and_never_followed(folder, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/a.md").write_text("The bonus is 5150.")
    links = {"in.md": "hr/zebra.md", "out.md": "../outside/a.md", "dir": "../outside", "loop": "."}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    found = build(docs=folder).run_sync(BONUS, user=ANN).calls[0].result
    assert {hit["path"] for hit in found["hits"]} == {"pay.md"}
    assert found["skipped"].keys() == links.keys() and "zebra" not in repr(found)
