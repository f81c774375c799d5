"""A document's name is read whole, whatever words it has."""

import pytest

from searoom import User
from searoom.examples.knowledge import build
from searoom.examples.knowledge.reading import read

NOTES, TERMS = "Notes on Pricing.md", "Terms and Conditions.md"


@pytest.mark.parametrize(
    ("message", "subjects", "about"),
    [
        *((f"summarise {a}{NOTES}{b}", (NOTES,), "") for a, b in ('""', "''", "“”", "‘’", "``", ("", ""))),
        (f'"{NOTES}"', (NOTES,), ""),
        (f"summarise {NOTES} on tea", (NOTES,), "tea"),
        ('summarise "Notes on Pricing" on "hot tea"', ("Notes on Pricing",), "hot tea"),
        ("summarise 'Bo's notes on tea' about Bo's cups", ("Bo's notes on tea",), "Bo's cups"),
        ('summarise the handbook on "README.md"', ("the handbook",), "README.md"),
        (f'compare "{TERMS}" and "leave.md"', (TERMS, "leave.md"), ""),
        (f"compare {TERMS} and {NOTES} on tea", (TERMS, NOTES), "tea"),
        (f"compare leave and {TERMS}", ("leave", TERMS), ""),
        (f"How do {TERMS} and leave.md differ?", (TERMS, "leave.md"), ""),
        ("compare Guide to Tax.pdf and Cats vs Dogs.md", ("Guide to Tax.pdf", "Cats vs Dogs.md"), ""),
        ("compare a.md and b.md on trips to Oslo", ("a.md", "b.md"), "trips to Oslo"),
        ('compare "Terms and Conditions"', ("Terms and Conditions",), ""),
    ],
)
def test_a_name_is_not_split_at_its_own_words(message, subjects, about):
    wish = read(message)
    assert (wish.subjects, wish.about) == (subjects, about) and wish.kind != "question"


def test_such_a_name_is_found_and_a_closed_one_reads_as_missing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (docs := tmp_path / "docs").joinpath("hr").mkdir(parents=True)
    (docs / "access.yaml").write_text("rules:\n- {files: '*', everyone: true}\n- {files: hr, users: [hana]}")
    (docs / "leave.md").write_text("Leave is paid.")
    for name in (NOTES, TERMS):
        (docs / "hr" / name).write_text("Tea costs 7719.")
    messages = [f'summarise "{NOTES}"', f"summarise {NOTES}", f'compare "{TERMS}" and "leave.md"']

    def seen(user):
        runs = [build(docs=docs).run_sync(each, user=User(user)) for each in messages]
        return [(run.output, [(each.args, each.result) for each in run.calls]) for run in runs]

    assert all("7719" in output for output, _ in seen("hana"))
    closed = seen("ann")
    for name in (NOTES, TERMS):
        (docs / "hr" / name).unlink()
    assert closed == seen("ann")
