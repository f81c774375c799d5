"""File tools that stay inside one root, show what they would change, and can be undone."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import Field

from searoom import Tool, ToolContext, ToolError, User, tool
from searoom.core import offload
from searoom.core.checks import listed
from searoom.core.durations import Duration, duration
from searoom.core.errors import suggest
from searoom.core.values import Args
from searoom.harness.files import Disk, Files, Info, Virtual, join, parents
from searoom.harness.snapshots import Changes, Snapshots, Version, changes_of
from searoom.harness.text import Text, clip, diff
from searoom.harness.walls import SECRETS, Walls, matcher
from searoom.tools.define import ToolOptions

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILE = 10_000_000
PAGE = 16_000
"""The most characters in one result."""
SEARCH_SECONDS = 20.0
Positive = Annotated[int, Field(ge=1)]
Revision = tuple[Text | None, Text, str]
"""A file's text before and after a change, and what the model is told of it."""


class Workspace:
    """Files that an agent may work on: a folder, or a mapping from paths to text or bytes.

    Args:
        root: The folder, or the mapping, which is changed in place.
        protect: Globs of what may be read and not written, besides `.git` and the run's policy.
        hide: Globs of what may not even be read, besides `.searoom` and the run's store.
        keep: How long a change can be undone, before its snapshot is deleted.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | MutableMapping[str, Any] = ".",
        *,
        protect: Sequence[str] = (),
        hide: Sequence[str] = SECRETS,
        keep: Duration = "30d",
    ) -> None:
        self._files: Files = Disk(root) if isinstance(root, str | os.PathLike) else Virtual(root)
        self._walls = Walls(listed(protect), listed(hide))
        self._snapshots = Snapshots(self._files, duration("keep", keep))
        self._locks: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}
        reads = (self._list_files, self._read_file, self._glob, self._grep)
        self.readers: list[Tool] = [self._tool(each, effect="read") for each in reads]
        """The tools that change nothing: `list_files`, `read_file`, `glob` and `grep`."""
        self.tools: list[Tool] = [
            *self.readers,
            self._writer(self._write_file),
            self._writer(self._edit_file),
        ]
        """The tools to give to an agent: the readers, `write_file` and `edit_file`."""

    async def forget(self, user: User | str) -> int:
        """Delete the snapshots of a user's calls, and return how many. The files themselves stay as they are.

        Args:
            user: The user, or their id.
        """
        name = user.id if isinstance(user, User) else user
        async with self._lock:
            count: int = await offload.call(self._snapshots.prune, time.time(), name)
        return count

    @property
    def _lock(self) -> asyncio.Lock:
        """Held while files change, so that each change is recorded under the call that made it."""
        self._locks = {loop: lock for loop, lock in self._locks.items() if not loop.is_closed()}
        return self._locks.setdefault(asyncio.get_running_loop(), asyncio.Lock())

    def _enter(self, ctx: ToolContext) -> None:
        if isinstance(self._files, Disk):
            self._walls.learn(self._files.root, ctx.handle.files, ctx.handle.journal.db.path)

    def _tool(self, method: Callable[..., Any], **options: Unpack[ToolOptions]) -> Tool:
        options["name"] = method.__name__.lstrip("_")
        made = tool(method, **options)

        def bind(args: Args) -> tuple[Args, dict[str, Any]]:
            # The policy sees where a path leads, so `./a`, `b/../a` and a link cannot dodge a rule on `a`.
            checked, kwargs = made.bind(args)
            with _plainly(checked["path"]):
                path = {"path": self._files.resolve(checked["path"])}
            return checked | path, kwargs | path

        return replace(made, bind=bind)

    # Reading

    def _find(self, ctx: ToolContext, path: str) -> Info:
        self._enter(ctx)
        self._walls.check(path)
        if (info := self._files.info(path)) and self._files.resolve(path) == path:
            return info
        folder, _, name = path.rpartition("/")
        near = self._children(folder or ".") if self._kind(folder or ".") == "folder" else ()
        names = [each.rpartition("/")[2] for each, _ in near]
        raise ToolError(f'There is no "{path}".{suggest(name, names)}')

    def _kind(self, path: str) -> str:
        return info.kind if (info := self._files.info(path)) else ""

    def _text(self, path: str, info: Info) -> Text:
        if info.kind != "file":
            raise ToolError(f'"{path}" is {"a folder" if info.kind == "folder" else "not a plain file"}.')
        if info.size > MAX_FILE:
            raise ToolError(f'"{path}" has {info.size:,} bytes. File tools take {MAX_FILE:,} at most.')
        return Text.decode(self._files.read(path), path)

    def _children(self, folder: str) -> Iterator[tuple[str, Info]]:
        for name in self._files.names(folder):
            path = join(folder, name)
            if not self._walls.hides(path) and (info := self._files.info(path)):
                yield path, info

    def _walk(self, top: str, pattern: str) -> Iterator[tuple[str, Info]]:
        """The files under a folder that match a glob, without what git would ignore there."""
        matches, deadline = matcher([pattern]), time.monotonic() + SEARCH_SECONDS

        def below(folder: str, rules: list[tuple[str, GitIgnoreSpec]]) -> Iterator[tuple[str, Info]]:
            if time.monotonic() > deadline:
                raise TimeoutError
            rules = self._ignoring(folder) + rules
            with suppress(PermissionError, FileNotFoundError):
                for path, info in self._children(folder):
                    spelled = path + "/" * (info.kind == "folder")
                    verdicts = (spec.check_file(spelled.removeprefix(at)).include for at, spec in rules)
                    if path.rpartition("/")[2] == ".git" or next((v for v in verdicts if v is not None), 0):
                        continue
                    if info.kind == "folder":
                        yield from below(path, rules)
                    elif matches(path.removeprefix(join(top, ""))) or matches(path):
                        yield path, info

        above = [] if top == "." else [*reversed(parents(top)), "."]
        rules = [rule for folder in above for rule in self._ignoring(folder)]
        # Whoever names an ignored folder wants to look inside it.
        ignored = any(spec.match_file(top.removeprefix(at) + "/") for at, spec in rules)
        return below(top, [] if ignored else rules)

    def _ignoring(self, folder: str) -> list[tuple[str, GitIgnoreSpec]]:
        from pathspec import GitIgnoreSpec

        path = join(folder, ".gitignore")
        with suppress(ToolError, OSError, ValueError):  # Git, too, goes on without one that it cannot use.
            if info := self._files.info(path):
                return [(join(folder, ""), GitIgnoreSpec.from_lines(self._text(path, info).lines()))]
        return []

    def _list_files(self, ctx: ToolContext, path: str = ".") -> str:
        """List a folder."""
        with _plainly(path):
            if self._find(ctx, path).kind != "folder":
                raise ToolError(f'"{path}" is not a folder. Use read_file.')
            names = (each + "/" * (info.kind == "folder") for each, info in self._children(path))
            return _page(names, "Use glob.") or "The folder is empty."

    def _read_file(self, ctx: ToolContext, path: str, start: Positive = 1, lines: Positive = 400) -> str:
        """Read a text file, from line `start`. Each line comes after its number and a tab."""
        with _plainly(path):
            every = self._text(path, self._find(ctx, path)).lines()
        if start > max(len(every), 1):
            raise ToolError(f'"{path}" has only {len(every)} lines.')
        shown, size = [], 0
        for number, line in enumerate(every[start - 1 : start - 1 + lines], start):
            shown.append(f"{number}\t{clip(line, PAGE if lines == 1 else 2000)}")
            if (size := size + len(shown[-1]) + 1) > PAGE - 2200:
                break
        if (after := start + len(shown)) <= len(every):
            shown.append(f"[{len(every)} lines in all. Read on with start={after}.]")
        return "\n".join(shown) or "The file is empty."

    def _glob(self, ctx: ToolContext, pattern: str, path: str = ".") -> str:
        """Find files by name, such as `src/**/*.py`."""
        with _plainly(path):
            if self._find(ctx, path).kind != "folder":
                raise ToolError(f'"{path}" is not a folder.')
            found = (each for each, _ in self._walk(path, pattern))
            return _page(found, "Narrow the pattern.") or "No file matches."

    def _grep(self, ctx: ToolContext, pattern: str, path: str = ".", glob: str = "*") -> str:
        """Find the lines that match a regular expression. `(?i)` ignores case."""
        import regex  # Unlike `re`, it can give up on a pattern that would run for ever.

        deadline = time.monotonic() + SEARCH_SECONDS

        def hits(info: Info) -> Iterator[str]:
            compiled, in_folder = regex.compile(pattern, regex.MULTILINE), info.kind == "folder"
            # One search rules most files out, unless the pattern can tell a line from the whole text.
            by_line = regex.search(r"\\[AZzG]|\(\?(?:<?!|>|\w*-)|[*+?}]\+", pattern)

            def search(text: str) -> object:
                return compiled.search(text, timeout=max(deadline - time.monotonic(), 0), concurrent=True)

            for each, found in self._walk(path, glob) if in_folder else [(path, info)]:
                try:
                    text = self._text(each, found)
                except (ToolError, OSError):
                    if in_folder:
                        continue
                    raise
                if by_line or search(text.plain()):
                    lines = enumerate(text.lines(), 1)
                    yield from (
                        f"{each}:{number}:{clip(line, 300)}" for number, line in lines if search(line)
                    )

        with _plainly(path):
            try:
                return _page(hits(self._find(ctx, path)), "Narrow the search.") or "No line matches."
            except regex.error as error:
                raise ToolError(f"The pattern is not a regular expression: {error}.") from None

    # Writing

    def _write_file(self, ctx: ToolContext, path: str, content: str) -> Revision:
        """Create a file, or replace all of one."""
        if len(content) > MAX_FILE:
            raise ToolError(f"The content is too long. File tools take {MAX_FILE:,} bytes at most.")
        if self._files.info(path) is None:
            return None, Text(content), f"Created {path}."
        before = self._text(path, self._find(ctx, path))
        return before, before.rewritten(content), f"Wrote {path}."

    def _edit_file(self, ctx: ToolContext, path: str, old: str, new: str, all: bool = False) -> Revision:
        """Replace `old` with `new` in a file. `old` must match exactly, and only once unless `all`."""
        before = self._text(path, self._find(ctx, path))
        after, count = before.edited(old, new, all, path)
        return before, after, f"Edited {path}" + (f" in {count} places." if count > 1 else ".")

    def _writer(self, method: Callable[..., Revision]) -> Tool:
        def revise(ctx: ToolContext, path: str, args: Args) -> Revision:
            self._enter(ctx)
            self._walls.check(path, writing=True)
            with _plainly(path):
                for folder in parents(path):
                    if self._kind(folder) not in ("", "folder"):
                        raise ToolError(f'"{folder}" is not a folder.')
                return method(ctx, path, **args)

        def preview(ctx: ToolContext, path: str, **args: Any) -> str:
            before, after, _ = revise(ctx, path, args)
            after.encode(path)
            return diff(path, before, after)

        async def write(ctx: ToolContext, path: str, **args: Any) -> str:
            async with self._lock:
                return await finish(lambda: self._store(ctx, path, revise(ctx, path, args)))

        made = self._tool(method, effect="write", check=self._check, undo=self._undo, preview=preview)
        return replace(made, function=write)

    def _store(self, ctx: ToolContext, path: str, revision: Revision) -> str:
        files, snapshots, content = self._files, self._snapshots, revision[1].encode(path)
        with _plainly(path):
            snapshots.prepare()
            info = files.info(path)
            if info and info.mode and not info.mode & 0o222:
                raise ToolError(f'"{path}" is read-only.')
            mode = info.mode if info else 0
            changes: Changes = {
                folder: (None, Version("folder")) for folder in parents(path) if not files.info(folder)
            }
            before = Version("file", mode, snapshots.keep(files.read(path))) if info else None
            changes[path] = before, Version("file", mode, snapshots.keep(content))
            snapshots.save(ctx, {"changes": changes, "result": revision[2]})
            files.write(path, "file", content, mode)
        return revision[2]

    def _check(self, ctx: ToolContext, path: str, **_: Any) -> str | None:
        if (record := self._snapshots.attempted(ctx)) is None:
            return None
        before, after = changes_of(record)[path]
        if self._snapshots.holds(path, after):
            return str(record["result"])
        if self._snapshots.holds(path, before):
            return None
        raise ToolError(f'"{path}" is neither as it was before the call, nor as the call would leave it.')

    async def _undo(self, ctx: ToolContext, **_: Any) -> str:
        """The `undo=` of each tool that keeps its changes in `snapshots`."""

        def revert() -> str:
            record = self._snapshots.load(ctx.undoes)
            if record is None or "changes" not in record:
                raise ToolError(
                    "This workspace has no snapshot of that call. It ran in another folder, or its"
                    " snapshot has been pruned."
                )
            return self._snapshots.revert(changes_of(record), spare_new="before" in record)

        async with self._lock:
            return await finish(revert)


async def finish(work: Callable[[], str]) -> str:
    """Do short blocking work in a thread. If cancelled, see it through, so that its outcome is known."""
    done: asyncio.Future[str] = offload.in_thread(work)
    while not done.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([done])
    return done.result()


@contextmanager
def _plainly(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ToolError(
            f'"{path[:200]}" cannot be used: {getattr(error, "strerror", "") or error}.'
        ) from error


def _page(lines: Iterator[str], advice: str) -> str:
    shown, size = [], 0
    try:
        for line in lines:
            if (size := size + len(line) + 1) > PAGE - 100:
                shown.append(f"[There are more. {advice}]")
                break
            shown.append(line)
    except TimeoutError:
        shown.append(f"[Stopped here, as it takes too long. {advice}]")
    return "\n".join(shown)
