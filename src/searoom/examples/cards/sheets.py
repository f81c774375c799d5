"""Reads records from CSV or JSON, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from searoom import SearoomError

MAX_BYTES = 5_000_000
Record = tuple[str, dict[str, Any]]
"""Where it is in the file, and its fields."""


class CatalogError(SearoomError):
    pass


def read_records(path: Path, is_name: Callable[[str], bool]) -> list[Record]:
    """`is_name` knows the one heading that every file has, which is how the header is found."""
    text = _text(path)
    if not text.strip():
        raise CatalogError(f"{path.name} is empty. Save it again, with its cards.")
    try:
        if path.suffix.lower() in (".json", ".jsonl") or text.lstrip()[:1] in ("[", "{"):
            return list(_from_json(text, is_name))
        return list(_from_csv(text, is_name))
    except (ValueError, csv.Error, RecursionError) as error:
        raise CatalogError(f"{path.name} cannot be read: {error}.") from error


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CatalogError(
            f"The catalogue {path} cannot be opened: {error.strerror}. Check the path."
        ) from error
    if len(data) > MAX_BYTES:
        raise CatalogError(f"{path.name} is over {MAX_BYTES // 10**6} MB. Leave out some cards or columns.")
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        text = data.decode("utf-16", "replace")
    elif data[:2].count(0) == 1:
        text = data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeError:
            text = data.decode("cp1252", "replace")
    if "\0" in text:
        raise CatalogError(f"{path.name} is not text. In a spreadsheet, save it as CSV.")
    return re.sub(r"(?m)^```\w*\r?$", "", text.rstrip("\x1a"))


def _from_json(text: str, is_name: Callable[[str], bool]) -> Iterator[Record]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        value = [json.loads(line) for line in text.split("\n") if line.strip()]
    while isinstance(value, dict):
        lists = [
            each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)
        ]
        if len(lists) == 1:
            value = lists[0]
        elif any(map(is_name, value)):
            value = [value]
        elif (
            len(value) == 1
            and isinstance(inner := next(iter(value.values())), dict)
            and any(isinstance(each, list) and each and isinstance(each[0], dict) for each in inner.values())
        ):
            value = inner
        else:
            value = [
                each if not isinstance(each, dict) or any(map(is_name, each)) else {"name": name, **each}
                for name, each in value.items()
            ]
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        raise ValueError('it must hold a list of cards, such as [{"name": "Blue", "annual_fee": 95}]')
    for number, fields in enumerate(value, 1):
        yield f"card {number}", fields


def _from_csv(text: str, is_name: Callable[[str], bool]) -> Iterator[Record]:
    found = [
        (len(row), separator, start)
        for separator in ",;\t|"
        for start, row in enumerate(
            islice(csv.reader(io.StringIO(text, newline=None), delimiter=separator), 30)
        )
        if any(map(is_name, row))
    ]
    if not found:
        raise ValueError('no row is a header with a "name" column. Add one, such as: name,annual_fee,travel')
    _, separator, start = max(found, key=lambda each: (each[0], -each[2]))
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    header = [cell.strip() for cell in next(islice(reader, start, None))]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f'two columns are called "{twice[0]}". Rename or remove one')
    for row in reader:
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells == header or cells[0].startswith("#"):
            continue
        if any(cells[len(header) :]):
            raise ValueError(
                f"line {reader.line_num} has more cells than the header. Quote any that hold {separator!r}"
            )
        if any(cell.count("\n") > 1 and cell.count(separator) >= len(header) > 1 for cell in row):
            raise ValueError(f"a quotation mark before line {reader.line_num} is never closed. Close it")
        yield (
            f"line {reader.line_num}",
            {name: cell for name, cell in zip(header, cells, strict=False) if name},
        )


def number(value: Any, *, money: bool = False) -> float | None:
    """`95`, `$1,200.50`, `1.200,50 €`, `1,5 %` or `free`. `None` for a blank."""
    text = str("" if value is None else value).strip().lower()
    if text in ("", "-", "–", "—", "n/a", "na", "null", "#n/a", "nan", "\\n"):
        return None
    if text in ("none", "free", "no", "no fee", "nil", "false") or re.fullmatch(r"[$€£]\s*-", text):
        return 0.0
    digits = re.sub(r"[\s$€£¥₹%'’]|usd|eur|gbp|chf|^=|\"|(?:/|per |a )(?:year|yr)", "", text)
    if money and isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise ValueError(f'"{value}" could be a thousand times more or less. Write it with no separator')
    if re.fullmatch(r"\d{1,3}(\.\d{3})+,\d+", digits):
        digits = digits.replace(".", "")
    elif money and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        digits = digits.replace(",", "")
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d\d?)?", digits):
        raise ValueError(f'"{value}" is not a number from 0 up. Write one, such as {95 if money else 1.5}')
    return float(digits.replace(",", "."))
