"""Reads a document of any kind. Its content decides the kind, as an ending may lie."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import PurePath

from searoom.core.errors import UsageError
from searoom.files.blocks import MAX_CHARACTERS, TOO_LONG, Block, Document, legible
from searoom.files.text import decode, read_bytes, within

MAX_BYTES = 50_000_000
_OFFICE = b"\xd0\xcf\x11\xe0"
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*")
_MARKUP = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*(\{\\rtf|<!doctype html|<html|<\?xml)")


def read_document(path: str | os.PathLike[str]) -> Document:
    """The text of a Markdown, text, PDF or Word file.

    One that cannot be read in full raises `UsageError`. When the fault is the machine's and not the
    document's (no such file, no `documents` extra), its `__cause__` is an `OSError` or an `ImportError`.
    """
    with within(str(path)):
        found = _blocks(read_bytes(path, MAX_BYTES), PurePath(path).suffix.lower())
        blocks = tuple(replace(each, text=text) for each in found if (text := legible(each.text).strip()))
        if not blocks:
            raise UsageError("the document is empty. Check that this is the right file.")
        if sum(len(each.text) for each in blocks) > MAX_CHARACTERS:
            raise UsageError(TOO_LONG)
        return Document(blocks)


def _blocks(data: bytes, ending: str) -> list[Block]:
    if data.startswith(b"PK\x03\x04"):
        from searoom.files.word import word_blocks

        return word_blocks(data)
    if data.lstrip().startswith(b"%PDF-") or (ending == ".pdf" and b"%PDF-" in data[:1024]):
        from searoom.files.pdf import pdf_blocks

        return pdf_blocks(data[data.index(b"%PDF-") :])
    if data.startswith(_OFFICE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise UsageError("the document is encrypted. Open it with its password, and save it without one.")
        raise UsageError("the document is in an old Office format, such as .doc. Save it as .docx or PDF.")
    if _PICTURE.match(data):
        raise UsageError("the document is a scanned picture, with no text. Run OCR on it, and save a PDF.")
    if ending not in (".md", ".markdown", ".txt") and _MARKUP.match(data):
        raise UsageError("the document is RTF, HTML or XML, which is not read. Save it as .docx or PDF.")
    if ending in (".pdf", ".docx", ".doc") and data:
        # Text under this name is more often a failed download, or a pointer to the file, than the document.
        raise UsageError(
            f"the document is damaged, or is not a {ending} file. Get a new copy, or name plain text .txt."
        )
    text = decode(data)
    if len(text) > MAX_CHARACTERS:
        raise UsageError(TOO_LONG)
    if ending in (".md", ".markdown"):
        from searoom.files.markdown import markdown_blocks

        return markdown_blocks(text)
    return [Block(each) for each in re.split(r"\n[^\S\n]*\n|\f", text)]
