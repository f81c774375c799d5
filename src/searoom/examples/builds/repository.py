"""The agent's hands: a clone to work in, and one gated way to put a branch in the real repository."""

from __future__ import annotations

import ast
import codecs
import hashlib
import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from searoom import Tool, ToolContext, ToolError, UsageError, tool

from .junit import Failure, ranked

SUSPECTS = 5
PROPOSED = "proposed"


def git(folder: Path, *arguments: str) -> str:
    """No hook runs, since hooks would run outside the sandbox."""
    settings = (
        "user.name=Searoom",
        "user.email=searoom@localhost",
        f"core.hooksPath={os.devnull}",
        "commit.gpgSign=false",
    )
    command = ["git", "-C", str(folder), *(part for each in settings for part in ("-c", each)), *arguments]
    env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    try:
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", env=env, timeout=600
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"git did not run: {error}. Check that it is installed.") from error
    if done.returncode:
        raise ToolError(f"git {arguments[0]} failed: {(done.stderr or done.stdout).strip()[-300:]}")
    return done.stdout.strip()


def case_of(failure: Failure) -> str:
    """Its key in the state. A test that breaks again later is a new case."""
    return f"{failure.id}@{failure.first_bad[:7] if failure.kind == 'recurring' else failure.kind}"


class Repository:
    def __init__(self, root: Path, reports: Path, fixes: list[str]) -> None:
        try:
            git(root, "rev-parse", "--verify", "HEAD")
            self.clone = Path(git(root, "rev-parse", "--absolute-git-dir"), "searoom", "clone")
        except ToolError as error:
            raise UsageError(f"{root} is not a git repository with a commit. Check --repo.") from error
        self.root, self.reports, self.fixes = root, reports, fixes
        self.clone.mkdir(parents=True, exist_ok=True)

    @property
    def tools(self) -> list[Tool]:
        steps = [self.start_fix, self.revert, self.quarantine, self.commit_fix, self.propose, self.note_fix]
        return [self.failures, *steps]

    def pick(self, state: Mapping[str, Any]) -> tuple[Failure, list[str]] | None:
        """The top failure that has no fix proposed, and the fixes that are left to try on it."""
        for failure in ranked(self.reports):
            tried = state.get(case_of(failure), {})
            left = [each for each in self.fixes if each not in tried]
            if failure.kind != "new" and left and PROPOSED not in tried.values():
                return failure, left
        return None

    @tool(effect="read", untrusted=True)
    def failures(self, ctx: ToolContext) -> dict[str, Any]:
        """The failing and flaky tests, the worst first, and the next one to work on."""
        chosen = self.pick(ctx.notes.get("state", {}))
        return {
            "ranked": [f"{each.id} ({each.kind})" for each in ranked(self.reports)[:20]],
            "next": chosen and {**asdict(chosen[0]), "case": case_of(chosen[0]), "left": chosen[1]},
        }

    @tool(effect="write", idempotent=True)
    async def start_fix(self, case: str, fix: str, good: str, bad: str, ctx: ToolContext) -> list[str]:
        """Bring the clone up to date, and list the commits that may have broken the test."""
        await ctx.note({"state": {case: {fix: "tried"}}})
        git(self.clone, "init", "--quiet")
        git(self.clone, "fetch", "--quiet", "--update-shallow", "--", str(self.root), "HEAD")
        git(self.clone, "update-ref", "refs/base", "FETCH_HEAD")
        self._reset()
        latest = ("rev-list", "--no-merges", "--min-parents=1", f"--max-count={SUSPECTS}", "--end-of-options")
        try:
            suspects = git(self.clone, *latest, f"{good}..{bad}") if good and bad else ""
        except ToolError:  # The reports name commits that this repository does not have.
            suspects = ""
        return (suspects or git(self.clone, *latest, "refs/base")).split()

    def _reset(self) -> None:
        git(self.clone, "checkout", "--quiet", "--force", "--detach", "refs/base")
        git(self.clone, "clean", "--quiet", "-ffdx")

    @tool(effect="write", idempotent=True)
    def revert(self, commit: str) -> str:
        """Undo one commit in the clone, and return its subject."""
        self._reset()
        git(self.clone, "revert", "--no-commit", "--end-of-options", commit)
        return git(self.clone, "log", "-1", "--format=%s", "--end-of-options", commit)

    @tool(effect="write", idempotent=True)
    def quarantine(self, test: str) -> str:
        """Mark a Python test in the clone as skipped, and return its file."""
        self._reset()
        *group, name = test.partition("[")[0].split(".")
        for file in filter(None, git(self.clone, "ls-files", "-z", "*.py").split("\0")):
            module, path = file.removesuffix(".py").split("/"), self.clone / file
            for cut in range(len(group), 0, -1):
                if module[-cut:] == group[:cut] and not path.is_symlink():
                    path.write_bytes(_skipped(path.read_bytes(), [*group[cut:], name]))
                    return file
        raise ToolError(f"No Python file has the test {test}.")

    @tool(effect="write", idempotent=True)
    def commit_fix(self, case: str, fix: str, title: str) -> str:
        """Commit the changes to the clone's tracked files on a new branch, and return its name."""
        git(self.clone, "reset", "--quiet", "--soft", "refs/base")
        git(self.clone, "commit", "--quiet", "--all", f"--message={title}")
        words = re.sub(r"[^a-z0-9]+", "-", case.rpartition("@")[0].rpartition(".")[2].lower())[:40].strip("-")
        unique = hashlib.sha256(f"{case} {git(self.clone, 'rev-parse', 'HEAD')}".encode()).hexdigest()[:6]
        git(self.clone, "branch", "--force", branch := f"searoom/{fix}-{words}-{unique}")
        return branch

    def diff(self, branch: str) -> str:
        return git(
            self.clone, "show", "--no-ext-diff", "--format=%s", "--end-of-options", f"refs/heads/{branch}"
        )

    @tool(effect="write", idempotent=True, preview=diff)
    def propose(self, branch: str) -> str:
        """Put a branch of the clone in the real repository. Its files and other branches stay as they are."""
        git(
            self.root, "fetch", "--quiet", "--no-tags", "--", str(self.clone), f"{branch}:refs/heads/{branch}"
        )
        return f"The branch {branch} is in the repository, ready to merge."

    @tool(effect="read")
    async def note_fix(self, case: str, fix: str, outcome: str, ctx: ToolContext) -> str:
        """Keep what became of a fix, for later runs."""
        await ctx.note({"state": {case: {fix: outcome}}})
        return outcome


def _skipped(source: bytes, names: list[str]) -> bytes:
    """`unittest.skip` works under pytest too."""
    try:
        top = body = ast.parse(source).body
    except SyntaxError as error:
        raise ToolError(f"The test's file is not valid Python: {error}.") from error
    for name in names:
        node: Any = next((each for each in body if getattr(each, "name", "") == name), None)
        if node is None:
            raise ToolError(f"The test's file does not define {name}.")
        body = node.body

    def start(node: Any) -> int:
        return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))) - 1

    mark = codecs.BOM_UTF8 * source.startswith(codecs.BOM_UTF8)  # Python takes it only at the very start.
    source = source.removeprefix(mark)
    lines, end = source.splitlines(keepends=True), b"\r\n" if b"\r\n" in source else b"\n"
    indent = lines[node.lineno - 1][: node.col_offset]
    lines.insert(start(node), indent + b'@unittest.skip("Quarantined: it fails in CI.")' + end)
    if not re.search(rb"(?m)^import unittest\s*$", source):
        code = (
            each
            for each in top
            if not isinstance(each, ast.Expr) and getattr(each, "module", "") != "__future__"
        )
        lines.insert(start(next(code)), b"import unittest" + end)
    return mark + b"".join(lines)
