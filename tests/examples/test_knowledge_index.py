"""The index follows the folder, reads only what changed, and names what it cannot read."""

import os
import subprocess
import sys

import pytest

from searoom import UsageError
from searoom.examples.knowledge import build, index
from searoom.examples.knowledge import folder as listing
from tests import documents


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (root := tmp_path / "docs").mkdir()
    (root / "gate.md").write_text("The gate code is 1111.")
    (root / "oven.txt").write_text("The oven is cleaned on Fridays.")
    return root


@pytest.fixture
def opened(monkeypatch):
    names, real = [], index.read_document
    monkeypatch.setattr(index, "read_document", lambda path: names.append(path.name) or real(path))
    return names


def ask(folder, message="What is the gate code?"):
    return build(docs=folder).run_sync(message).output


@pytest.mark.parametrize("settled", [-1, 1000], ids=["by stamp", "by digest"])
def test_only_what_changed_is_read_again(folder, opened, monkeypatch, tmp_path, settled):
    monkeypatch.setattr(index, "SETTLED", settled)
    assert "1111" in ask(folder) and opened == ["gate.md", "oven.txt"]
    opened.clear()
    (folder / "oven.txt").touch()
    (folder / "gate.md").rename(folder / "door.md")
    assert "[1] door.md" in ask(folder) and opened == []

    before = (folder / "door.md").stat()
    (folder / "door.md").write_text("The gate code is 2222.")
    os.utime(folder / "door.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "new.md").write_text("Bins go out on Mondays.")
    assert "2222" in ask(folder) and opened == ["door.md", "new.md"]

    (folder / "door.md").unlink()
    assert ask(folder).startswith("I don't know") and len(opened) == 2
    [file] = tmp_path.glob(".searoom/knowledge/*/*")
    assert b"Mondays" in file.read_bytes() and b"gate code" not in file.read_bytes()
    assert file.parent.stat().st_mode & 0o077 == 0


def test_files_that_swap_names_swap_citations(folder):
    (folder / "oven.txt").rename(folder / "oven.md")
    ask(folder)
    for old, new in (("gate.md", "x"), ("oven.md", "gate.md"), ("x", "oven.md")):
        (folder / old).rename(folder / new)
    assert "[1] oven.md" in ask(folder)


def test_each_folder_has_its_own_index_and_is_left_as_it_was(folder, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "gate.md").write_text("The gate code is 3333.")
    assert "1111" in ask(folder) and "3333" in ask(other) and "1111" in ask(folder)
    assert sorted(os.listdir(folder)) == ["gate.md", "oven.txt"]


@pytest.mark.parametrize("suffix", [".pdf", ".docx"])
@pytest.mark.parametrize("fault", ["scanned", "encrypted", "damaged"])
def test_an_unreadable_document_is_named_each_time_and_tried_once(folder, opened, fault, suffix):
    getattr(documents, fault)(folder / f"bad{suffix}")
    for message in ("What is the gate code?", "What is the rent?", "List files", f"Summarise bad{suffix}"):
        notice = ask(folder, message).splitlines()[-1]
        assert notice.startswith(f"- bad{suffix}: ") and fault in notice and str(folder) not in notice
    assert opened.count(f"bad{suffix}") == 1


def test_a_document_that_gets_damaged_is_no_longer_quoted(folder):
    documents.docx(folder / "rent.docx", ["The rent is 900."])
    assert "900" in ask(folder, "What is the rent?")
    documents.damaged(folder / "rent.docx")
    assert ask(folder, "What is the rent?").startswith("I don't know")


def test_a_pdf_waits_for_its_extra(folder, monkeypatch):
    documents.pdf(folder / "rent.pdf", ["The rent is 900."])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pdfminer", None)
        output = ask(folder, "What is the rent?")
    assert "rent.pdf: " in output and "install" in output and "[documents]" in output
    assert "900" in ask(folder, "What is the rent?")


def test_odd_files_are_named_or_passed_over(folder):
    for name in ("old.doc", "empty.md", "photo.png", ".hidden.md", "~$lock.docx", os.fsdecode(b"\xff.md")):
        (folder / name).touch()
    os.mkfifo(folder / "pipe.txt")
    found = build(docs=folder).run_sync("List files").calls[0].result
    assert found["documents"] == ["gate.md", "oven.txt"]
    assert list(found["skipped"]) == ["?.md", "empty.md", "old.doc"]


def test_a_file_that_changes_as_it_is_read_is_not_filed(folder, monkeypatch):
    real = index.read_document

    def read(path):
        (folder / "gate.md").write_text("The gate code is 22222.")
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(index, "read_document", read)
        assert f"gate.md: {index.CHANGING}" in ask(folder)
    assert "22222" in ask(folder)


def test_a_damaged_index_is_named_with_the_way_out(folder, tmp_path):
    ask(folder)
    [file] = tmp_path.glob(".searoom/knowledge/*/*")
    file.write_bytes(b"rubbish" * 1000)
    assert f"{file} cannot be used" in ask(folder)
    file.unlink()
    assert "1111" in ask(folder)


def test_what_is_no_folder_or_too_large_is_refused(folder, monkeypatch):
    for path in (folder / "nowhere", folder / "gate.md"):
        with pytest.raises(UsageError, match="Name a folder"):
            build(docs=path)
    monkeypatch.setattr(listing, "MAX_ENTRIES", 1)
    with pytest.raises(UsageError, match="smaller folder"):
        build(docs=folder)


def test_processes_that_index_at_once_all_see_every_file(folder):
    for number in range(60):
        (folder / f"{number}.md").write_text(f"Locker {number} holds rope{number}.")
    script = (
        "from searoom.examples.knowledge import build\n"
        "agent = build(docs='docs'); print(flush=True); input()\n"
        "found = agent.run_sync('List files').calls[0].result\n"
        "print(len(found['documents']), found['skipped'], 'rope59' in agent.run_sync('locker 59').output)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[0] for process in processes] == ["62 {} True\n"] * 3
