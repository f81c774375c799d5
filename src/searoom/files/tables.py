"""Reads rows from CSV, JSON and JSON Lines, as spreadsheets and other programs save them."""

from __future__ import annotations

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from searoom.core.checks import listed
from searoom.core.errors import UsageError
from searoom.files.mappings import unique
from searoom.files.text import read_text, unfenced, within

MAX_BYTES = 20_000_000
MAX_ROWS = 100_000
MAX_TITLE_ROWS = 30
SEPARATORS = ",;\t|"
_BETWEEN = re.compile(r"(?:[\s,\x1e]+|(?:#|//).*)*+")
_JSON = re.compile(_BETWEEN.pattern + r"""(?:\{\s*(?:["'}]|\w+\s*:)|\[\s*(?:[]{["]|[\d.]+\s*,))""")


class Row(dict[str, Any]):
    """The cells of one row, by heading. Made by `read_table`.

    From CSV each is text, and a missing one is `""`. From JSON they keep their types.
    """

    place: str
    """Where it is in the file, for an error: `line 4`, or `item 3` in a JSON list."""

    def __init__(self, cells: Mapping[str, Any], place: str) -> None:
        super().__init__(cells)
        self.place = place


@dataclass(frozen=True)
class Sheet:
    """CSV text whose header has been found."""

    text: str
    separator: str
    line: int
    header: list[str]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header with its first line, and with as many cells as the header has."""
        body = "\n" * (self.line - 1) + self.text.split("\n", self.line - 1)[-1]
        width = len(self.header)
        for line, row in islice(_cells(body, self.separator), self.line, None):
            remark = bool(row) and row[0].startswith("#") and not any(row[1:])
            if not any(row) or row == self.header or (remark and (len(row) < width or row[0][1:2] == " ")):
                continue
            # An unnamed first column is the row numbers that a data frame writes.
            if any(cell for at, cell in enumerate(row) if at and (at >= width or not self.header[at])):
                raise UsageError(
                    f"line {line}: a cell is under no heading. Quote any text that holds {self.separator!r}."
                )
            yield line, (row + [""] * width)[:width]


def read_table(path: str | os.PathLike[str], columns: Iterable[str] = ()) -> list[Row]:
    """The rows of a CSV, JSON or JSON Lines file.

    Args:
        path: The file. Its content decides the format, whatever its ending.
        columns: The headings that you look for. They find the header below any title, and a heading that
            differs from one only in case, spaces, signs or a unit in brackets is spelled your way.
            Other headings are kept as they are written. The file need not have all of them.
    """
    names: dict[str, str] = {}
    for name in listed(columns):
        names.setdefault(_plain(name), name)
    with within(str(path)):
        text = unfenced(read_text(path, MAX_BYTES))
        if not text.strip():
            raise UsageError("the file is empty. Save it again, with its rows.")
        is_json = _JSON.match(text) or (str(path).lower().endswith(("json", "jsonl")) and "{" in text)
        rows = list(islice((_from_json if is_json else _from_csv)(text, names), MAX_ROWS + 1))
        if len(rows) > MAX_ROWS:
            raise UsageError(f"the file has over {MAX_ROWS:,} rows. Split it.")
        return rows


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Values one after another with their lines, so that JSON Lines and indented JSON both read."""
    decoder, end, line, counted = json.JSONDecoder(object_pairs_hook=unique, strict=False), 0, 1, 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        with within(f"line {line}"):
            try:
                value, end = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                where = f"line {error.lineno}, column {error.colno}"
                # Python 3.13 points at the comma, and earlier versions at the bracket.
                at = len(text[: error.pos].rstrip().removesuffix(","))
                comma = re.match(r"\s*,\s*[\]}]", text[at : error.pos + 1000])
                cause = "there is a comma after the last item" if comma else error.msg.removesuffix(" at")
                raise UsageError(f"this is not valid JSON: {cause} ({where}).") from None
            except (ValueError, RecursionError):
                raise UsageError("a value is too long, or nested too deeply.") from None
        yield line, value


def find_sheet(text: str, score: Callable[[list[str]], int]) -> Sheet | None:
    """The header is the first row that scores highest, above 0, with any separator."""
    found = [
        (points, -line, len(row), -rank, Sheet(text, separator, line, row))
        for rank, separator in enumerate(SEPARATORS)
        for line, row in _opening(text, separator)
        if (points := score(row)) > 0
    ]
    return max(found, key=lambda each: each[:4])[4] if found else None


def _by_shape(text: str) -> Sheet | None:
    """With no heading to look for, the header is the first row of words that most rows below it fit."""
    found = []
    for rank, separator in enumerate(SEPARATORS):
        opening = _opening(text, separator)
        rows = [(line, row) for line, row in opening if any(row) and not row[0].startswith(("# ", "sep="))]
        for at, (line, row) in enumerate(rows):
            words = [cell for cell in row if any(map(str.isalpha, cell))]
            is_title = len(words) < 2 or (at > 0 and len(words) < sum(map(bool, row)))
            fit = 0 if is_title else sum(1 < len(below) <= len(row) for _, below in rows[at + 1 :])
            found.append((fit, -line, len(row), -rank, Sheet(text, separator, line, row)))
    return max(found, key=lambda each: each[:4])[4] if found else None


def _opening(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    with suppress(UsageError):  # Under the wrong separator, good quoting looks bad.
        yield from islice(_cells(text[:100_000], separator, strict=False), MAX_TITLE_ROWS + 1)


def _cells(text: str, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    # Strict reading refuses the spaces that people leave between a closing quote and the separator.
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
    line = 1
    try:
        for row in reader:
            if strict and '"' in (source := "".join(lines[line - 1 : reader.line_num])):
                tidy = io.StringIO(padding.sub('"', source))
                next(csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True))
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f'line {line} is not valid CSV: {error}. Close each quoted cell, and write a " inside it as "".'
        ) from None


def _plain(heading: str) -> str:
    return re.sub(r"\([^()]*\)|\[[^][]*\]|[\W_]", "", heading[:200].casefold()) or heading


def _spelled(headings: Iterable[str], names: Mapping[str, str]) -> list[str]:
    spelled = [names.get(_plain(each), each) for each in headings]
    if twice := [name for name, count in Counter(spelled).items() if name and count > 1]:
        raise UsageError(f'two columns are called "{twice[0]:.80}". Rename or remove one.')
    return spelled


def _from_csv(text: str, names: Mapping[str, str]) -> Iterator[Row]:
    sheet = find_sheet(text, lambda row: len(names.keys() & map(_plain, row))) if names else _by_shape(text)
    if sheet is None:
        example = ",".join(islice(names.values(), 3)) or "name,amount"
        raise UsageError(f"no row is a header. Add one above the others, such as: {example}")
    with within(f"line {sheet.line}"):
        header = _spelled(sheet.header, names)
    for line, cells in sheet.rows():
        yield Row({name: cell for name, cell in zip(header, cells, strict=True) if name}, f"line {line}")


def _from_json(text: str, names: Mapping[str, str]) -> Iterator[Row]:
    count = 0
    for line, value in json_values(text):
        for item in _items(value, names):
            count += 1
            place = f"line {line}" if item is value else f"item {count}"
            with within(place):
                if not isinstance(item, dict):
                    raise UsageError(f'expected an object, such as {{"name": "Ann"}}, not {item!r:.80}.')
                yield Row(dict(zip(_spelled(item, names), item.values(), strict=True)), place)


def _items(value: Any, names: Mapping[str, str]) -> list[Any]:
    """The rows in a value: a list, the one list in an envelope, objects under their names, or itself."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    known, lists = len(names.keys() & map(_plain, value)), list(_lists(value, 3))
    if len(lists) == 1:
        fits = len(names.keys() & map(_plain, lists[0][0])) > known or not known
        if fits and (names or len(value) == 1):
            return lists[0]
    if names and not known and value and all(isinstance(each, dict) for each in value.values()):
        first = next(iter(names))
        return [
            row if first in map(_plain, row) else {names[first]: key, **row} for key, row in value.items()
        ]
    return [] if not known and [*value.values()] == [[]] else [value]


def _lists(value: Any, depth: int) -> Iterator[list[Any]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield value
    elif isinstance(value, dict) and depth:
        for each in value.values():
            yield from _lists(each, depth - 1)
