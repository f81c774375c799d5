"""The shell tool: a command in a sandbox, between two snapshots of the workspace."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from typing import Any

from searoom import Result, Tool, ToolContext, ToolError, UsageError, tool
from searoom.core import offload
from searoom.core.secrets import scrub
from searoom.core.values import Args
from searoom.harness.files import Disk, Info, join
from searoom.harness.sandbox import Bubblewrap, Job, Sandbox, Unsandboxed
from searoom.harness.snapshots import Changes, Tree, between, listing, tree_of
from searoom.harness.workspace import Positive, Workspace, finish

MAX_PATHS = 200_000
_REBUILT = frozenset(
    {"node_modules", ".venv", "venv", ".tox", ".nox"}
    | {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
)
"""Large folders that can be built again, whose contents are left out of snapshots."""
_RUN_BY_GIT = frozenset({"config", "config.worktree", "commondir", "hooks"})
_SANDBOXED = (
    "Run a bash command in a sandbox, from the workspace root. It can write only there and in a fresh /tmp;"
    " .git is read-only. Set `network` only if it needs it: the user is asked."
)
_UNSANDBOXED = "Run a command from the workspace root. There is no sandbox, so the user is asked each time."
NO_SANDBOX = "There is no sandbox: this command can reach the network and all your files."
NETWORK = "This command asks for the network."


def shell(
    workspace: Workspace, *, sandbox: Bubblewrap | Unsandboxed | None = None, timeout: float = 1800
) -> Tool:
    """A tool that runs a command in a workspace, and can undo what it changed there.

    Whatever the policy allows, a person must approve a command that has the network or no sandbox.

    Args:
        workspace: A workspace on disk.
        sandbox: Where commands run. The default is `Bubblewrap()`, which raises where there is none.
        timeout: The longest that the model may give a command, in seconds.
    """
    commands = _Commands(workspace, sandbox or Bubblewrap(), timeout)
    return tool(
        commands.run,
        name="shell",
        description=_SANDBOXED if commands.sandbox.isolated else _UNSANDBOXED,
        effect="write",
        check=commands.check,
        undo=workspace._undo,
        confirm=commands.concern,
    )


class _Commands:
    def __init__(self, workspace: Workspace, sandbox: Sandbox, timeout: float) -> None:
        if not isinstance(workspace._files, Disk):
            raise UsageError("A shell needs a workspace on disk. Pass Workspace(folder), not a mapping.")
        self.root = workspace._files.root
        if self.root == self.root.parent:
            raise UsageError("A shell's workspace cannot be the whole file system. Name a project's folder.")
        self.workspace, self.sandbox, self.timeout = workspace, sandbox, timeout
        self.walls, self.snapshots = workspace._walls, workspace._snapshots

    def concern(self, args: Args) -> str:
        return NO_SANDBOX if not self.sandbox.isolated else NETWORK if args.get("network") else ""

    async def run(
        self, ctx: ToolContext, command: str, seconds: Positive = 120, network: bool = False
    ) -> Result:
        hidden: list[str] = []
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self.workspace._lock)
                self.workspace._enter(ctx)
                before: Tree = await offload.in_thread(lambda: self._begin(ctx, hidden))
            except asyncio.CancelledError:
                raise ToolError("Interrupted before it started.") from None
            paths = ([self.root / each for each in group] for group in (self._fixed(before), hidden))
            job = Job(command, self.root, min(seconds, self.timeout), network, *paths)
            ended = await self.sandbox._run(job)
            ending = ended.stopped or (f"Exit status {ended.status}." if ended.status else "")
            said = "\n".join(filter(None, [scrub(ended.output).rstrip(), ending and f"[{ending}]"]))
            text = await finish(lambda: self._end(ctx, said))
        return Result(text, untrusted=network)

    def check(self, ctx: ToolContext, network: bool, **_: Any) -> Result | None:
        """A command whose process was killed has been killed too, perhaps half done."""
        key = ctx.idempotency_key
        if (record := self.snapshots.attempted(ctx)) is None:
            return None
        if "result" in record:
            return Result(record["result"], untrusted=network)
        self.workspace._enter(ctx)
        changes, notes = self._changes(key, record)
        self.snapshots.save(ctx, record | {"changes": changes})
        if network or not self.sandbox.isolated:
            raise ToolError("The command may have acted outside the workspace.")
        if not changes:
            return None
        return Result("\n".join(["[Interrupted before it finished, and not run again.]", *notes]))

    def _begin(self, ctx: ToolContext, hidden: list[str]) -> Tree:
        try:
            self.snapshots.prepare()
            before = self.snapshots.capture(self._survey(hidden))
            # After an earlier attempt, an undo must go back to before that one.
            if self.snapshots.load(ctx.idempotency_key) is None:
                self.snapshots.save(ctx, {"before": before})
        except OSError as error:
            raise ToolError(f"The command did not run, as no snapshot could be made: {error}") from error
        return before

    def _end(self, ctx: ToolContext, said: str) -> str:
        key = ctx.idempotency_key
        record = self.snapshots.load(key)
        try:
            changes, notes = (
                self._changes(key, record) if record else ({}, ["[Its snapshot is gone: no undo.]"])
            )
        except ToolError as error:
            return f"{said}\n[What it changed cannot be undone. {error}]".lstrip()
        text = "\n".join(filter(None, [said, *notes])) or "[Done, with no output.]"
        if record:
            self.snapshots.save(ctx, {"before": {}, "changes": changes, "result": text})
        return text

    def _fixed(self, tree: Tree) -> list[str]:
        """What a sandbox can mount read-only: not a link, and not what does not exist yet."""
        return [
            path for path, version in tree.items() if self.walls.protects(path) and version.kind != "link"
        ]

    def _changes(self, key: str, record: Args) -> tuple[Changes, list[str]]:
        """What has changed since a command began, once any change to a protected path is taken back."""
        before, after = tree_of(record), self.snapshots.capture(self._survey([]))
        changes = between(before, after)
        walled = {path: changes.pop(path)[0] for path in list(changes) if self.walls.forbids_writing(path)}
        if self.sandbox.isolated:
            # What was mounted read-only can only have been changed by a person.
            mounted = tuple(f"{each}/" for each in self._fixed(before))
            walled = {path: old for path, old in walled.items() if not f"{path}/".startswith(mounted)}
        aside = self.snapshots.set_aside(key, {path: after[path] for path in walled if path in after})
        self.snapshots.restore({path: old for path, old in walled.items() if old is None or old.kept})
        files = [path for path, pair in changes.items() if any(v and v.kind != "folder" for v in pair)]
        lost = [
            path
            for path, (old, new) in changes.items()
            if old and (not old.kept or (new is None and path.rpartition("/")[2] in _REBUILT))
        ]
        notes = {"Changed": files, "Too large to undo": lost, f"Protected, so put back (see {aside})": walled}
        return changes, [f"[{label}: {listing(paths)}]" for label, paths in notes.items() if paths]

    def _survey(self, hidden: list[str]) -> Iterator[tuple[str, Info]]:
        """What a snapshot covers. The hidden paths that it passes are added to `hidden`."""
        folders, count = ["."], 0
        for folder in folders:
            for path in (join(folder, name) for name in self._names(folder)):
                if (count := count + 1) > MAX_PATHS:
                    raise ToolError(f"The workspace has over {MAX_PATHS:,} files: too many for a snapshot.")
                if (info := self.workspace._files.info(path)) is None:
                    continue
                # A store has no rollback journal. SQLite would play one back, so a new one must be noticed.
                if self.walls.hides(path) and not path.lower().endswith("-journal"):
                    hidden += [path] * (info.kind != "link")
                    continue
                yield path, info
                if info.kind == "folder":
                    folders.append(path)

    def _names(self, folder: str) -> list[str]:
        names: list[str] = []
        with suppress(PermissionError, FileNotFoundError):
            names = self.workspace._files.names(folder)
        own = folder.rpartition("/")[2]
        if own == ".git":
            return [name for name in names if name in _RUN_BY_GIT]
        rebuilt = own in _REBUILT or (own == "target" and "CACHEDIR.TAG" in names)
        governing = self.walls.policies | self.walls.stores
        return (
            []
            if rebuilt and not any(each.startswith(f"{folder.casefold()}/") for each in governing)
            else names
        )
