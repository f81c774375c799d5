import sys

import pytest

from searoom import UsageError
from searoom.files import Block, read_document
from tests import documents

MARKDOWN = """---
access: staff
---
Leave
=====

##\xa0Rules ##
You get 25 days,\x20
and more later.

4. Ask first.
   - In writing.
5. Wait.

```
# not a heading
```
[policy]: https://example.com
"""


def test_an_invisible_character_does_not_hide_a_heading(tmp_path):
    (path := tmp_path / "a.md").write_text("Text.\n\n\u200b#\xa0Leave", "utf-8")
    assert read_document(path).blocks[1] == Block("Leave", heading=1)


def test_markdown_is_cut_into_blocks_and_loses_no_line(tmp_path):
    (path := tmp_path / "a.MD").write_text(MARKDOWN)
    assert read_document(path).blocks == (
        Block("---\naccess: staff\n---"),
        Block("Leave", heading=1),
        Block("Rules", heading=2),
        Block("You get 25 days,\nand more later."),
        Block("4. Ask first."),
        Block("- In writing."),
        Block("5. Wait."),
        Block("```\n# not a heading\n```\n[policy]: https://example.com"),
    )


def test_text_keeps_its_lines_and_reads_as_it_would_be_typed(tmp_path):
    (path := tmp_path / "LICENSE-2.0").write_text(
        "# 1. Oﬃce\n\x1b[1mRent\x1b[0m\xa0is d\xadue.\n \n\n2.", "utf-8"
    )
    assert read_document(path).text == "# 1. Office\nRent is due.\n\n2."


@pytest.mark.parametrize("ending", [".pdf", ".docx"])
@pytest.mark.parametrize("cause", ["scanned", "encrypted", "damaged"])
def test_a_document_that_cannot_be_read_is_named_with_its_cause(tmp_path, capfd, cause, ending):
    path = getattr(documents, cause)(tmp_path / f"lease{ending}")
    with pytest.raises(UsageError, match=rf"lease\{ending}: the \w+ is {cause}") as caught:
        read_document(path)
    assert caught.value.__cause__ is None
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("make", "name"), [(documents.pdf, "a.docx"), (documents.docx, "a.txt")])
def test_the_content_decides_the_kind(tmp_path, make, name):
    assert read_document(make(tmp_path / name, ["Rent is due."])).text == "Rent is due."


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.pdf", b"", "is empty"),
        ("a.md", b" \n\n", "is empty"),
        ("a.pdf", b"Access denied", "damaged, or is not a .pdf"),
        ("a.pdf", b"<!DOCTYPE html><title>Sign in", "HTML"),
        ("a.doc", rb"{\rtf1 Rent}", "RTF"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(600), "old Office format"),
        ("a.pdf", b"\xff\xd8\xff\xe0", "scanned picture"),
        ("a.txt", b"a" * 5_000_001, "too large"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_not_a_document_is_refused(tmp_path, name, content, words):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=words):
        read_document(path)


def test_only_a_pdf_needs_the_extra(tmp_path, monkeypatch):
    pdf, word = documents.pdf(tmp_path / "a.pdf", ["Rent"]), documents.docx(tmp_path / "a.docx", ["Rent"])
    for module in ("pdfminer", "docx", "lxml"):
        monkeypatch.setitem(sys.modules, module, None)
    assert read_document(word).text == "Rent"
    with pytest.raises(UsageError, match='a.pdf: This needs the "documents" extra') as caught:
        read_document(pdf)
    assert isinstance(caught.value.__cause__, ImportError)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("It is ~~not~~ due <!-- ask --> now.", "It is due now."),
        ("One\n~~two\nthree~~\nfour", "One\nfour"),
        ("# ~~Old~~\n\n<!--\n\n# Gone\n\n-->\n\n[//]: # (Gone)\n\nKept.", "Kept."),
        ("<del>\n\nGone.\n\n</del>\n\nPay <s>30</s>90.", "Pay 90."),
        ("Write `~~a~~` or \\~~b~~.\n\n```\n<!-- c -->\n```\n\n~~~\n~~d~~\n~~~", None),
        ("About ~5 or ~6, ~~ so ~~ on.\n\nIt ~~opens <!-- here\n\nand closes~~ --> there.", None),
    ],
)
def test_markdown_that_is_struck_or_commented_out_is_left_out_but_not_in_code(tmp_path, source, text):
    (path := tmp_path / "a.md").write_text(source)
    assert read_document(path).text == (text or source)
