"""Where a workspace's bytes are: in a folder, or in a mapping.

Paths are relative to the root, with forward slashes, and the root itself is ".". Only `resolve` follows
links, so whatever it returns names the thing itself.
"""

from __future__ import annotations

import os
import posixpath
import stat
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from searoom import ToolError, UsageError

Kind = Literal["file", "folder", "link", "other"]


class Info(NamedTuple):
    kind: Kind
    size: int = 0
    mode: int = 0
    changed: int = 0
    """In nanoseconds. Unlike the time of modification, no program can set it back."""


class Files(Protocol):
    def resolve(self, path: str) -> str:
        """Where a path leads. Raises `ToolError` if that is outside the root."""

    def info(self, path: str) -> Info | None: ...

    def names(self, folder: str) -> list[str]: ...

    def read(self, path: str) -> bytes:
        """A file's content, or a link's target."""

    def write(self, path: str, kind: Kind, content: bytes = b"", mode: int = 0, *, sync: bool = True) -> None:
        """Make or replace something in one step, with its folders. A `mode` of 0 is the default one."""

    def remove(self, path: str) -> None:
        """Remove a file, a link, or a folder if it is empty."""


def join(folder: str, name: str) -> str:
    return name if folder == "." else f"{folder}/{name}"


def parents(path: str) -> list[str]:
    """The folders above a path and below the root, the outermost first."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def _outside(path: str) -> ToolError:
    return ToolError(f'"{path}" is outside the workspace. Give a path inside it, relative to its root.')


class Disk:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise UsageError(f'The workspace "{root}" is not a folder. Create it, or name another.')

    def resolve(self, path: str) -> str:
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root):
            raise _outside(path)
        return real.relative_to(self.root).as_posix()

    def info(self, path: str) -> Info | None:
        try:
            found = os.lstat(os.path.join(self.root, path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        kinds: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
        kind = kinds.get(stat.S_IFMT(found.st_mode), "other")
        changed = max(found.st_ctime_ns, found.st_mtime_ns)
        return Info(kind, found.st_size, stat.S_IMODE(found.st_mode), changed)

    def names(self, folder: str) -> list[str]:
        return sorted(os.listdir(self.root / folder))

    def read(self, path: str) -> bytes:
        place = self.root / path
        if place.is_symlink():
            return os.fsencode(os.readlink(place))
        with place.open("rb") as file:
            # A running command may have swapped a folder for a link since the path was resolved.
            opened = Path(f"/proc/self/fd/{file.fileno()}")
            if opened.is_symlink() and not opened.readlink().is_relative_to(self.root):
                raise _outside(path)
            return file.read()

    def write(self, path: str, kind: Kind, content: bytes = b"", mode: int = 0, *, sync: bool = True) -> None:
        place = self._place(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        if kind == "folder":
            place.mkdir(exist_ok=True)
            if mode:
                place.chmod(mode)
            return
        # A rename is all or nothing, and does not write through a hard link to a file elsewhere.
        draft = place.with_name(f".{place.name[:50]}.{os.getpid()}.searoom")
        draft.unlink(missing_ok=True)
        try:
            if kind == "link":
                draft.symlink_to(os.fsdecode(content))
            else:
                with draft.open("xb") as file:
                    if hasattr(os, "chown"):
                        with suppress(OSError):  # There is no earlier file, or it is not ours to give away.
                            os.chown(draft, place.lstat().st_uid, place.lstat().st_gid)
                    if mode:
                        draft.chmod(mode)
                    file.write(content)
                    file.flush()
                    if sync:
                        os.fsync(file.fileno())
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)

    def remove(self, path: str) -> None:
        place = self._place(path)
        if place.is_symlink() or not place.is_dir():
            place.unlink(missing_ok=True)
        elif not any(place.iterdir()):
            place.rmdir()

    def _place(self, path: str) -> Path:
        folder = posixpath.dirname(path) or "."
        if self.resolve(folder) != folder:
            raise ToolError(f'"{folder}" has become a link, so nothing is written through it.')
        return self.root / path


class Virtual:
    """Files are the items of a mapping, as text or bytes. Folders are only implied."""

    def __init__(self, items: MutableMapping[str, Any]) -> None:
        self.items = items
        for path, content in items.items():
            if not isinstance(content, str | bytes) or path != self._normal(path) or path.startswith("../"):
                raise UsageError(
                    f'The virtual file {path!r} must map a path like "docs/a.md" to text or bytes.'
                )

    @staticmethod
    def _normal(path: str) -> str:
        return posixpath.normpath(str(path).lstrip("/"))

    def resolve(self, path: str) -> str:
        normal = self._normal(path)
        if normal.partition("/")[0] == "..":
            raise _outside(path)
        return normal

    def info(self, path: str) -> Info | None:
        if path in self.items:
            return Info("file", len(self.read(path)))
        return Info("folder") if path == "." or self.names(path) else None

    def names(self, folder: str) -> list[str]:
        start = join(folder, "")
        below = (path.removeprefix(start) for path in list(self.items) if path.startswith(start))
        return sorted({path.partition("/")[0] for path in below})

    def read(self, path: str) -> bytes:
        content: str | bytes = self.items[path]
        return content.encode() if isinstance(content, str) else content

    def write(self, path: str, kind: Kind, content: bytes = b"", mode: int = 0, *, sync: bool = True) -> None:
        if kind == "file":
            try:
                self.items[path] = content if isinstance(self.items.get(path), bytes) else content.decode()
            except UnicodeDecodeError:
                self.items[path] = content

    def remove(self, path: str) -> None:
        self.items.pop(path, None)
