"""What files held before and after each call, so that a crash recovers and an undo restores them.

Contents are stored once, by hash, beside the files and out of the journal and the model's sight. A call's
record is stored under its idempotency key, before the call changes anything. So a call with no record
has changed nothing, unless its record may have been pruned: the file `pruned` says up to when.
"""

from __future__ import annotations

import hashlib
import json
import threading
import time
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from searoom import ToolContext, ToolError
from searoom.core.values import Args, digest
from searoom.harness.files import Files, Info, Kind, parents

HOME = ".searoom"
FOLDER = f"{HOME}/snapshots"
DAY = 86400
MAX_FILE = 50_000_000
MAX_COPIED = 1_000_000_000
SETTLED = 2_000_000_000
"""A file that changed more recently, in nanoseconds, could change again and keep its timestamp."""


class Version(NamedTuple):
    kind: Kind
    mode: int = 0
    content: str = ""
    """A hash, or for what was not copied, `?` and its size and time."""

    @property
    def kept(self) -> bool:
        return self.kind != "other" and not self.content.startswith("?")


Tree = dict[str, Version]
Changes = dict[str, tuple[Version | None, Version | None]]


def between(before: Tree, after: Tree) -> Changes:
    paths = sorted(before.keys() | after.keys())
    return {
        path: (before.get(path), after.get(path)) for path in paths if before.get(path) != after.get(path)
    }


def _version(stored: Any) -> Version | None:
    return Version(*stored) if stored else None


def tree_of(record: Args) -> Tree:
    return {path: Version(*stored) for path, stored in record["before"].items()}


def changes_of(record: Args) -> Changes:
    return {path: (_version(old), _version(new)) for path, (old, new) in record["changes"].items()}


def _copies(record: Args) -> set[str]:
    changed = (each for pair in record.get("changes", {}).values() for each in pair if each)
    return {Version(*each).content for each in (*record.get("before", {}).values(), *changed)}


class Snapshots:
    def __init__(self, files: Files, period: float) -> None:
        self.files, self.period = files, period
        self._known: dict[str, tuple[Info, Version]] = {}
        self._known_since = 0.0
        self._storing = threading.Lock()

    def prepare(self) -> None:
        """Make the folder, for its owner's eyes only and out of git, and prune it once a day."""
        if self.files.info(f"{FOLDER}/.gitignore") is None:
            self._known.clear()
            self.files.write(FOLDER, "folder", mode=0o700)
            self.files.write(f"{FOLDER}/.gitignore", "file", b"*\n")
        if time.time() > self._pruned()["at"] + DAY:
            self.prune(time.time() - self.period)
        if (at := self._pruned()["at"]) != self._known_since:  # Any process may have deleted copies.
            self._known, self._known_since = {}, at

    def prune(self, until: float, user: str | None = None) -> int:
        """Delete the records up to a time, or one user's, and the copies that no other record needs."""
        if self.files.info(FOLDER) is None:
            return 0
        records = {name: self._record(f"calls/{name}") or {} for name in self._names("calls")}
        old = {
            name: record["at"]
            for name, record in records.items()
            if record and record["at"] <= until and user in (None, record["user"])
        }
        mark = {"at": time.time(), "until": max([self._pruned()["until"], *old.values()])}
        self._put("pruned", json.dumps(mark).encode(), sync=True)
        for name in old:
            self._remove(f"{FOLDER}/set-aside/{name[:12]}")
            self._remove(f"{FOLDER}/calls/{name}")
        needed = {each for name, record in records.items() if name not in old for each in _copies(record)}
        for name in set(self._names("contents")) - needed:
            # A newer one may be for a record that another process is about to save.
            if (info := self.files.info(f"{FOLDER}/contents/{name}")) and info.changed <= until * 1e9:
                self._remove(f"{FOLDER}/contents/{name}")
        return len(old)

    def _pruned(self) -> Args:
        return self._record("pruned") or {"at": 0.0, "until": 0.0}

    def _names(self, folder: str) -> list[str]:
        return self.files.names(f"{FOLDER}/{folder}") if self.files.info(f"{FOLDER}/{folder}") else []

    def _remove(self, path: str) -> None:
        if (info := self.files.info(path)) and info.kind == "folder":
            for name in self.files.names(path):
                self._remove(f"{path}/{name}")
        if info:
            self.files.remove(path)

    def save(self, ctx: ToolContext, record: Args) -> None:
        data = json.dumps(record | {"at": time.time(), "user": ctx.user.id}).encode()
        self._put(f"calls/{digest(ctx.idempotency_key, 32)}", data, sync=True)

    def attempted(self, ctx: ToolContext) -> Args | None:
        """The record of an earlier attempt at a call, or `None` if that surely changed nothing."""
        record = self.load(ctx.idempotency_key)
        if record is None and ctx.handle.state.started.at <= self._pruned()["until"]:
            raise ToolError("Its snapshot may have been pruned, so what it changed is not known.")
        return record

    def load(self, key: str) -> Args | None:
        return self._record(f"calls/{digest(key, 32)}")

    def _record(self, name: str) -> Args | None:
        data = self._get(name)
        return None if data is None else dict(json.loads(data))

    def keep(self, content: bytes, *, sync: bool = True) -> str:
        name = hashlib.sha256(content).hexdigest()
        if self.files.info(f"{FOLDER}/contents/{name}") is None:
            self._put(f"contents/{name}", content, sync)
        return name

    def _put(self, name: str, data: bytes, sync: bool) -> None:
        with self._storing:
            self.files.write(f"{FOLDER}/{name}", "file", zlib.compress(data, 1), sync=sync)

    def _get(self, name: str) -> bytes | None:
        path = f"{FOLDER}/{name}"
        try:
            return zlib.decompress(self.files.read(path)) if self.files.info(path) else None
        except zlib.error:
            return None

    def capture(self, found: Iterable[tuple[str, Info]]) -> Tree:
        """Copy what is new since the last capture, the smallest first, while it fits."""
        tree, room, settled = {}, MAX_COPIED, time.time_ns() - SETTLED
        for path, info in sorted(found, key=lambda each: each[1].size):
            room -= info.size
            seen, version = self._known.get(path, (None, None))
            if seen != info or version is None:
                version = self._look(path, info, copy=True, fits=room > 0)
                if info.changed < settled:
                    self._known[path] = info, version
            tree[path] = version
        return tree

    def _look(self, path: str, info: Info, *, copy: bool, fits: bool = True) -> Version:
        if info.kind in ("folder", "other"):
            return Version(info.kind, info.mode)
        unread = Version(info.kind, info.mode, f"?{info.size}:{info.changed}")
        if info.size > MAX_FILE or not fits:
            return unread
        try:
            content = self.files.read(path)
        except OSError:
            return unread
        name = self.keep(content, sync=False) if copy else hashlib.sha256(content).hexdigest()
        return Version(info.kind, info.mode, name)

    def holds(self, path: str, version: Version | None) -> bool:
        """Whether a path is as it was. Modes are left out: a `chmod` since is no reason to refuse an undo."""
        above = (self.files.info(each) for each in parents(path))
        info = None if any(each and each.kind != "folder" for each in above) else self.files.info(path)
        if info is None or version is None:
            return info is None and version is None
        now = self._look(path, info, copy=False, fits=version.kept)
        return (now.kind, now.content) == (version.kind, version.content)

    def set_aside(self, key: str, tree: Tree) -> str:
        """Copy files to where a person can find them, and say where that is."""
        folder = f"{FOLDER}/set-aside/{digest(key)}"
        for path, version in tree.items():
            if version.kind == "file" and (content := self._get(f"contents/{version.content}")):
                self.files.write(f"{folder}/{path}.txt", "file", content)
        return folder

    def revert(self, changes: Changes, *, spare_new: bool = False) -> str:
        """Put paths back as they were, or else change nothing. `spare_new` leaves new files used since."""
        wanted: dict[str, Version | None] = {}
        left = []
        for path, (before, after) in changes.items():
            if before and not before.kept:
                left.append(f"{path} (there is no copy of it)")
            elif self.holds(path, after) or self.holds(path, before):
                wanted[path] = before
            elif before is None and spare_new:
                left.append(f"{path} (it has changed since)")
            else:
                raise ToolError(f'"{path}" has changed since, and an undo would lose that. Revert it first.')
        self.restore(wanted)
        return f"Restored {listing(wanted)}." + (f" Left {listing(left)}." if left else "")

    def restore(self, wanted: Mapping[str, Version | None]) -> None:
        for path, version in wanted.items():
            if version and version.content and self._get(f"contents/{version.content}") is None:
                raise ToolError(f'The copy of "{path}" in {FOLDER} is missing or damaged.')
        for path in sorted(wanted, reverse=True):
            version = wanted[path]
            if not self.holds(path, None):
                info = self.files.info(path)
                if info and (version is None or version.kind != info.kind):
                    self.files.remove(path)
        for path in sorted(wanted):
            if version := wanted[path]:
                content = self._get(f"contents/{version.content}") if version.content else b""
                # A folder gets its own mode last, as that may forbid writing into it.
                mode = version.mode | 0o700 if version.kind == "folder" else version.mode
                self.files.write(path, version.kind, content or b"", mode)
        for path, version in wanted.items():
            if version and version.kind == "folder":
                self.files.write(path, "folder", mode=version.mode)


def listing(names: Iterable[str], most: int = 10) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "nothing") + more
