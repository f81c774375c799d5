"""Reads cases from YAML, JSON, JSON Lines and CSV. Each record keeps its line, for errors."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from searoom import UsageError
from searoom.core.values import Args
from searoom.evals import spelling
from searoom.evals.cases import LISTS, Case, key_for, keyed, known_key
from searoom.files import read_text
from searoom.files.mappings import fields, parse_yaml
from searoom.files.tables import MAX_BYTES, find_sheet, json_values
from searoom.files.text import unfenced, within

SUFFIXES = {
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
}
Record = tuple[str, Args, Any]
"""Where it is in the file, its defaults, and what is there."""
_INDEX = re.compile(r"(?i)|#|index|unnamed: ?\d+")


def load_cases(*paths: str | os.PathLike[str]) -> list[Case]:
    """Read cases from YAML, JSON, JSON Lines and CSV.

    Args:
        paths: Files, or folders of them.
    """
    cases = []
    for given in map(Path, paths):
        listed = [each for each in sorted(given.glob("[!.]*")) if each.suffix.lower() in SUFFIXES]
        if given.is_dir() and not listed:
            raise UsageError(f"The folder {given} has no YAML, JSON or CSV file. Name a file of cases.")
        for path in listed or [given]:
            with within(str(path)):
                found = parse_cases(read_text(path, MAX_BYTES), path)
                if not found:
                    raise UsageError('there are no cases in it. Each needs at least a "message".')
            cases += found
    return cases


def parse_cases(text: str, path: Path) -> list[Case]:
    text = unfenced(text)
    if not text.strip():
        return []
    kind = SUFFIXES.get(path.suffix.lower()) or _guess(text)
    cases = []
    for line, defaults, record in {"yaml": _from_yaml, "json": _from_json, "csv": _from_csv}[kind](text):
        with within(line):
            cases.append(Case(**defaults | keyed(record), place=f"{path}: {line}"))
    return cases


def _guess(text: str) -> str:
    if text.lstrip()[:1] in "[{":
        return "json"
    return "yaml" if re.match(r"(\s*#.*\n)*\s*(-|\w+:\s)", text) else "csv"


def _listed(document: Any) -> tuple[Args, list[Any]]:
    """A document is a case, a list of them, or `cases` with their `defaults`."""
    if not isinstance(document, dict) or "cases" not in (str(key).lower() for key in document):
        return {}, document if isinstance(document, list) else [document]
    suite = fields({k: v for k, v in document.items() if not str(k).startswith("_")}, ("cases", "defaults"))
    if not isinstance(cases := suite["cases"] or [], list):
        raise UsageError('"cases" must be a list. Start each with "- ".')
    with within('"defaults"'):
        return keyed(suite.get("defaults") or {}), cases


def _from_yaml(text: str) -> list[Record]:
    import yaml

    def as_written(loader: Any, node: yaml.Node) -> None:
        """`contains: 1.50` and `replies: [no]` are text, whatever YAML makes of them."""
        if isinstance(node, yaml.MappingNode):
            loader.flatten_mapping(node)
            for key, value in node.value:
                if str(key.value).lower() == "expect":
                    as_written(loader, value)
                name = key_for(key.value)
                for each in (
                    value.value if isinstance(value, yaml.SequenceNode) and name in LISTS else [value]
                ):
                    if (
                        isinstance(each, yaml.ScalarNode)
                        and name != "given"
                        and not each.tag.endswith(":null")
                    ):
                        each.tag = "tag:yaml.org,2002:str"

    def build(loader: Any) -> list[Record]:
        records = []
        while loader.check_node():
            root = loader.get_node()
            parts = (
                {str(k.value).lower(): v for k, v in root.value} if isinstance(root, yaml.MappingNode) else {}
            )
            listed = parts.get("cases", root)
            nodes = listed.value if isinstance(listed, yaml.SequenceNode) else [listed]
            for node in (*nodes, parts.get("defaults", root)):
                as_written(loader, node)
            if (document := loader.construct_document(root)) is not None:
                with within(f"line {root.start_mark.line + 1}"):
                    defaults, found = _listed(document)
                lines = (f"line {node.start_mark.line + 1}" for node in nodes)
                records += [(line, defaults, each) for line, each in zip(lines, found, strict=False)]
        return records

    found: list[Record] = parse_yaml(text, build)
    return found


def _from_json(text: str) -> Iterator[Record]:
    for line, document in json_values(text):
        with within(f"line {line}"):
            defaults, found = _listed(document)
        for number, record in enumerate(found, 1):
            yield f"line {line}" + (f", case {number}" if record is not document else ""), defaults, record


def _header_score(row: list[str]) -> int:
    keys = list(filter(None, map(key_for, row)))
    return len(keys) if "message" in keys or "persona" in keys else 0


def _from_csv(text: str) -> Iterator[Record]:
    if (sheet := find_sheet(text, _header_score)) is None:
        raise UsageError(
            'line 1: no row is a header with a "message" column. Add one, such as: message,contains'
        )
    with within(f"line {sheet.line}"):
        keys = [_column(cell, first=not position) for position, cell in enumerate(sheet.header)]
        for key in filter(None, keys):
            if keys.count(key) > 1 and key not in LISTS:
                raise UsageError(f'two columns are "{key}". Remove one.')
    for line, row in sheet.rows():
        record: Args = {}
        with within(f"line {line}"):
            for key, cell in zip(keys, row, strict=True):
                if key and cell:
                    record[key] = [*record.get(key, ()), *spelling.items(cell)] if key in LISTS else cell
        if record:
            yield f"line {line}", {}, record


def _column(heading: str, first: bool) -> str:
    """Nothing, for a column that is not read. `contains 2` is more of `contains`."""
    if not heading or heading.startswith("_") or (first and _INDEX.fullmatch(heading)):
        return ""
    stem = key_for(heading.rstrip("0123456789"))
    return stem if stem and stem in LISTS else known_key(heading)
