"""The flags and the report that every benchmark shares."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any


def parser(description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--data", type=Path, default=Path("data"), help="the folder of public data sets")
    flags.add_argument("--json", action="store_true", help="print one JSON object as the last line")
    return flags


def data_file(flags: argparse.Namespace, name: str) -> Path:
    path: Path = flags.data / name
    if not path.exists():
        raise SystemExit(f"{path} does not exist. Pass --data DIR, laid out as docs/figures.md describes.")
    return path


def read_jsonl(path: Path) -> list[Any]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def report(flags: argparse.Namespace, figures: dict[str, Any]) -> None:
    print(json.dumps(figures, indent=None if flags.json else 2))
