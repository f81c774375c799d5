"""A program written against one release works in the next. `make reference` records what is added."""

import ast
from pathlib import Path

import pytest

import searoom
from scripts.surface import python, reference, snapshot

SOURCE = Path(searoom.__file__).parent


def test_no_promise_is_broken():
    assert sorted(set(snapshot.FILE.read_text().splitlines()) - set(snapshot.promises())) == []


def test_nothing_is_public_by_accident():
    added = sorted(set(snapshot.promises()) - set(snapshot.FILE.read_text().splitlines()))
    assert added == [], "If these are to be promised for good, run `make reference`."


def test_the_reference_is_current():
    written = {path.name: path.read_text("utf-8") for path in reference.FOLDER.iterdir()}
    assert written == reference.pages(), "Run `make reference`."


def test_each_public_name_is_described():
    assert [each.path for each in python.entries() if not each.doc] == []


def test_a_public_signature_names_only_public_classes():
    public = {each.name for each in python.entries()} | python.SHORTHAND.keys()
    defined = {
        node.name
        for path in SOURCE.rglob("*.py")
        if "examples" not in path.relative_to(SOURCE).parts
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef)
    }
    named = [(entry.path, name) for entry in python.everything() for name in python.hints(entry)]
    leaks = [(path, name) for path, name in named if name in defined - public]
    assert leaks == []


def imports(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def private(code):
    known = {*python.exported(), *python.PACKAGES}
    return [name for name in imports(code) if name.split(".")[0] == "searoom" and name not in known]


@pytest.mark.parametrize("demo", sorted(path.parent.name for path in SOURCE.glob("examples/*/__init__.py")))
def test_a_demo_uses_public_names_only(demo):
    files = sorted((SOURCE / "examples" / demo).rglob("*.py"))
    assert [name for path in files for name in private(path.read_text("utf-8"))] == []
