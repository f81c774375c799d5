"""Reads the files that people write and export. Every error is a `UsageError` that names the file."""

from searoom.files.blocks import Block, Document
from searoom.files.documents import read_document
from searoom.files.mappings import read_yaml
from searoom.files.tables import Row, read_table
from searoom.files.text import read_text

__all__ = ["Block", "Document", "Row", "read_document", "read_table", "read_text", "read_yaml"]
