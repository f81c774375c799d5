"""Who may read what. Whatever is missing, doubtful or broken here keeps documents closed.

A file is open to a user if some rule covers it, and every rule that covers it admits them. So the order of
the rules means nothing, and a wide rule never opens what a narrow one closes.
"""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator
from wcmatch import glob

from searoom import UsageError, User
from searoom.files import read_yaml

from .folder import Entry

NAMES = ("access.yaml", "access.yml", "access.json")
OWNER = "local"
"""The user of a run that names none. A folder with no access file is theirs alone."""
Names = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=500)]],
    BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value),
]


class _Strict(BaseModel, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True):
    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("expected keys and values")
        if len(lowered := {str(key).lower(): item for key, item in value.items()}) < len(value):
            raise ValueError("a key is given twice")
        return lowered


class Rule(_Strict):
    files: Names = Field(min_length=1)
    but: Names = Field([], alias="except")
    everyone: bool = False
    roles: Names = []
    users: Names = []

    @model_validator(mode="after")
    def _says_who(self) -> Rule:
        if self.everyone == bool({"roles", "users"} & self.model_fields_set):
            raise ValueError('give either "everyone: true", or "roles" and "users"')
        return self

    def admits(self, user: User) -> bool:
        return self.everyone or user.id in self.users or not set(self.roles).isdisjoint(user.roles)


class _File(_Strict):
    rules: list[Rule] = Field(max_length=1000)


class Access:
    """The rules as they stand now, applied to the folder's entries. Errors are for the folder's keeper."""

    def __init__(self, root: Path, entries: Sequence[Entry]) -> None:
        self.entries, self.file = entries, _find(root, entries)
        self.rules: list[tuple[Rule, set[str]]] = []
        if not self.file:
            return
        try:
            rules = _File.model_validate(read_yaml(self.file)).rules
        except ValidationError as error:
            faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            place = "".join(f" {at + 1}" if isinstance(at, int) else f", {at}" for at in faults[0]["loc"])
            raise UsageError(
                f"{self.file}{place}: {faults[0]['msg'].removeprefix('Value error, ')}. The file is a list"
                ' under "rules", and a rule has the keys files, except, everyone, roles and users.'
            ) from None
        folded = {entry.path: _fold(entry.path) for entry in entries}
        for number, rule in enumerate(rules, 1):
            found = {pattern: _matching(pattern, folded) for pattern in rule.files + rule.but}
            # A slip of the pen, or a rename, would leave the file to some wider rule.
            for pattern in rule.but if rule.everyone else found:
                if not found[pattern]:
                    raise UsageError(
                        f'{self.file}, rule {number}: "{pattern}" matches nothing, so what it was meant to'
                        " close may be open. Correct it, or remove it."
                    )
            covered = {path for pattern in rule.files for path in found[pattern]}
            self.rules.append((rule, covered.difference(*(found[pattern] for pattern in rule.but))))

    def open_to(self, user: User) -> list[Entry]:
        if not self.file:
            return list(self.entries) if user.id == OWNER else []
        opened, closed = set[str](), set[str]()
        for rule, covered in self.rules:
            (opened if rule.admits(user) else closed).update(covered)
        return [entry for entry in self.entries if entry.path in opened and entry.path not in closed]


def _find(root: Path, entries: Sequence[Entry]) -> Path | None:
    found = [each.path for each in entries if PurePosixPath(each.path).name.lower() in NAMES]
    if stray := [path for path in found if "/" in path] or found[1:]:
        raise UsageError(f"{root / stray[0]} would be ignored. Keep all rules in one {root / NAMES[0]}.")
    for name in () if found else os.listdir(root):
        stem, *suffixes = name.lower().lstrip(".").split(".")
        kinds = ("yaml", "yml", "json")
        if (stem == "access" and not suffixes) or (
            get_close_matches(stem, ["access", "access-control", "permissions"], cutoff=0.75)
            and any(get_close_matches(suffix, kinds, cutoff=0.75) for suffix in suffixes)
        ):
            raise UsageError(f"{root / name} looks like an access file. Rename it to {NAMES[0]}, or move it.")
    return root / found[0] if found else None


def _fold(path: str) -> str:
    """Many file systems ignore letter case and how an accent is stored, so a rule must too."""
    return unicodedata.normalize("NFC", path.casefold())


def _matching(pattern: str, folded: dict[str, str]) -> set[str]:
    """A pattern starts at the folder, but one such as `*.pdf` at any depth. A folder brings all it holds."""
    pattern = _fold(pattern).replace("\\", "/")
    if "*" in pattern and "/" not in pattern:
        pattern = f"**/{pattern}"
    pattern = pattern.removeprefix("./").strip("/").removesuffix("/**").removesuffix("/*")
    pattern = pattern.replace("[", "[[]")  # A name such as "[HR] pay.md" means itself.
    matcher = glob.compile([pattern, f"{pattern}/**"], flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX)
    return {path for path, name in folded.items() if matcher.match(name)}
