"""Reads JUnit XML reports into each test's history, and tells recurring failures from flaky ones."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise, takewhile
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from searoom import UsageError

MAX_BYTES = 50_000_000
MAX_FILES = 5000
RECENT = 30
"""How many of a test's results count."""
KINDS = ("recurring", "flaky", "new")
_COMMIT_KEYS = ("commit", "gitcommit", "gitsha", "sha", "githubsha", "cicommitsha", "revision")
_SHA = r"[0-9a-f]{7,40}"


@dataclass(frozen=True)
class Result:
    failed: bool
    commit: str
    message: str


@dataclass(frozen=True)
class Failure:
    id: str
    name: str
    kind: str
    why: str
    failures: int
    results: int
    message: str
    last_good: str
    first_bad: str
    """The commits of its last pass and of the failure after that, where the reports name them."""


def ranked(reports: Path) -> list[Failure]:
    """Recurring failures first, as they fail every build; then flaky tests; then new failures."""
    found = [
        each for key, results in _histories(reports).items() if (each := _judge(*key, results[-RECENT:]))
    ]
    return sorted(found, key=lambda each: (KINDS.index(each.kind), -each.failures, each.id))


def _judge(group: str, name: str, results: list[Result]) -> Failure | None:
    failed = [each for each in results if each.failed]
    streak = len(list(takewhile(lambda each: each.failed, reversed(results))))
    both = {each.commit for each in failed} & {each.commit for each in results if not each.failed} - {""}
    flips = sum(one.failed != other.failed for one, other in pairwise(results))
    # A long run of failures is a breakage, even in a test that used to be flaky.
    if streak >= (4 if both or flips >= 3 else 2):
        kind, why = "recurring", f"failed the last {streak} times"
    elif both:
        kind, why = "flaky", "passed and failed on the same code"
    elif flips >= 3:
        kind, why = "flaky", f"changed its result {flips} times"
    elif streak:
        kind, why = "new", "failed only the last time"
    else:
        return None
    good = results[-streak - 1].commit if 0 < streak < len(results) else ""
    edges = (
        each if re.fullmatch(_SHA, each) else "" for each in (good, results[-streak].commit if streak else "")
    )
    test = f"{group}.{name}" if group else name
    return Failure(test, name, kind, why, len(failed), len(results), failed[-1].message, *edges)


def _histories(reports: Path) -> dict[tuple[str, str], list[Result]]:
    if not reports.exists():
        raise UsageError(
            f"There is nothing at {reports}. Give --reports a JUnit XML file, or a folder of them."
        )
    paths = (
        [each for each in reports.rglob("*.[xX][mM][lL]") if each.is_file()]
        if reports.is_dir()
        else [reports]
    )
    if len(paths) > MAX_FILES:
        raise UsageError(f"{reports} has over {MAX_FILES:,} XML files. Give --reports a smaller folder.")
    builds = []
    for path in paths:
        root = _parse(path)
        if _tag(root) in ("testsuites", "testsuite"):
            natural = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
            builds.append((_started(root), natural, list(_results(root, _commit(root, path)))))
    if not builds:
        raise UsageError(f"{reports} holds no JUnit XML report. Write one with, say, pytest --junitxml=FILE.")
    timed = all(started for started, _, _ in builds)
    histories = defaultdict(list)
    for _, _, results in sorted(builds, key=lambda build: (build[0] * timed, build[1])):
        for key, result in results:
            histories[key].append(result)
    return histories


def _parse(path: Path) -> Element:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 10**6} MB")
        # Editors save a file in another encoding and leave its declaration, so the bytes are believed first.
        wide = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else ""
        wide = {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}.get(data[:2], wide)
        try:
            text = data.decode(wide or "utf-8-sig")
        except UnicodeError:
            declared = re.match(rb"""\s*<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", data, re.I)
            text = data.decode(declared[1].decode() if declared else "cp1252", "replace")
        if re.search(r"<!DOCTYPE[^>\[]{0,500}\[", text[: max(text.lower().find("<testsuite"), 0) or None]):
            raise ValueError("it defines entities, which no test report needs")
        # Tests print colour codes, which runners copy into reports although XML forbids them.
        text = re.sub(r"(?:\x1b|&#27;|&#x1[bB];)\[[\d;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]", "", text)
        return ElementTree.fromstring(re.sub(r"^\s*<\?xml[^>]*>", "", text))
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        raise UsageError(f"{path} cannot be read: {error}. Write the report again, or remove it.") from error


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _get(element: Element, name: str) -> str:
    values = (value for key, value in element.items() if key.rpartition("}")[2].lower() == name)
    return " ".join(next(values, "").split())


def _started(root: Element) -> float:
    for element in root.iter():
        try:
            found = datetime.fromisoformat(_get(element, "timestamp"))
        except ValueError:
            continue
        return (found if found.tzinfo else found.replace(tzinfo=UTC)).timestamp()
    return 0.0


def _commit(root: Element, path: Path) -> str:
    """From a property, or the file's name. Failing that, the file stands for one state of the code."""
    for element in root.iter():
        key, value = re.sub(r"[\W_]", "", _get(element, "name").lower()), _get(element, "value").lower()
        if _tag(element) == "property" and key in _COMMIT_KEYS and re.fullmatch(_SHA, value):
            return value
    named = re.search(rf"(?<![0-9a-z])(?=\d*[a-f])(?=[a-f]*\d){_SHA}(?![0-9a-z])", path.stem)
    return named[0] if named else f"file {path}"


def _results(root: Element, commit: str) -> Iterator[tuple[tuple[str, str], Result]]:
    for suite in root.iter():
        for case in (each for each in suite if _tag(each) == "testcase"):
            key = _get(case, "classname") or _get(suite, "name"), _get(case, "name")
            parts = {_tag(each): each for each in case}
            if "skipped" in parts or not key[1]:
                continue
            # Surefire lists the failed tries of a test that passed in the end.
            for tag in [each for each in ("flakyfailure", "flakyerror", "failure", "error") if each in parts][
                :1
            ]:
                message = _get(parts[tag], "message") or " ".join((parts[tag].text or "").split())
                yield key, Result(True, commit, message[:300])
            if "failure" not in parts and "error" not in parts:
                yield key, Result(False, commit, "")
