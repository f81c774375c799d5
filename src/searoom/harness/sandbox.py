"""Where commands run: in bubblewrap, or, if a person so chooses, in nothing at all."""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, ClassVar

from searoom import ToolError, UsageError
from searoom.core import offload
from searoom.core.values import frozen
from searoom.harness import toolchain

FLOOD = 100_000_000
"""A command that prints more bytes than this is stopped."""
_PASSED = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "TZ",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "JAVA_HOME",
    "PYENV_VERSION",
)
_WINDOWS = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE")
_QUIET = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    # Python trusts a cached module whose source has the same size and second, as after a quick edit.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUNBUFFERED": "1",
}


@frozen
class Job:
    command: str
    root: Path
    """The only folder that it may write, and where it starts."""
    seconds: float = 120
    network: bool = False
    read_only: Sequence[Path] = ()
    hidden: Sequence[Path] = ()


@frozen
class Exit:
    output: str
    status: int
    stopped: str = ""
    """Why it was ended, if it did not end by itself."""


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """What both kinds share: the limits, and a clean environment."""

    max_memory: int = 4 * 2**30
    """The most memory for each process, in bytes."""
    max_output: int = 12_000
    """How many bytes of output to keep, from its start and its end."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Environment variables to set. None is inherited but a few such as `PATH` and `LANG`."""
    isolated: ClassVar[bool] = False
    """Whether a command is kept from the network, and from files outside the workspace."""

    def _environment(self, job: Job) -> dict[str, str]:
        passed = {name: os.environ[name] for name in (*_PASSED, *_WINDOWS) if name in os.environ}
        return {"LANG": "C.UTF-8", **passed, **_QUIET, "PATH": toolchain.search_path(job.root), **self.env}

    def _arguments(self, job: Job) -> list[str] | str:
        if sys.platform == "win32":
            return job.command
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        # The data limit and not the address space, of which Node, Go and Java reserve far more than they use.
        limits = f"ulimit -c 0; ulimit -d {self.max_memory // 1024}" + "; ulimit -u 4096" * self.isolated
        return [shell, "-c", f'{{ {limits}; }} 2>/dev/null; exec {shell} -c "$0"', job.command]

    async def _run(self, job: Job) -> Exit:
        """Leaves no process behind. If cancelled, it ends the command and returns what it printed."""
        try:
            arguments = self._arguments(job)
            # Not in a thread: `--die-with-parent` would tie the command to that thread's life.
            process = subprocess.Popen(
                arguments,
                shell=isinstance(arguments, str),
                cwd=job.root,
                env=self._environment(job),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise ToolError(f"The command could not be started: {error}") from error
        output, stopped = _Output(self.max_output), ""
        reading = offload.in_thread(lambda: output.drain(process))
        ended = offload.in_thread(process.wait)
        try:
            if not (await asyncio.wait([ended], timeout=job.seconds))[0]:
                stopped = f"Stopped at the time limit of {job.seconds:g} s."
        except asyncio.CancelledError:
            stopped = "Interrupted before it finished."
        finally:
            _end_tree(process)
        with suppress(asyncio.CancelledError):
            await asyncio.wait([ended, reading], timeout=5)
        if output.size > FLOOD:
            stopped = f"Stopped for printing more than {FLOOD:,} bytes."
        return Exit(output.text(), -1 if process.returncode is None else process.returncode, stopped)


@dataclass(frozen=True, kw_only=True)
class Unsandboxed(Sandbox):
    """Runs commands with all the user's rights, so a person must approve each one."""


@dataclass(frozen=True, kw_only=True)
class Bubblewrap(Sandbox):
    """Shows a command the workspace, the system's programs and the toolchain, and nothing else."""

    read_only: Sequence[str | os.PathLike[str]] = ()
    """More folders to show, such as a package cache."""
    isolated = True

    def __post_init__(self) -> None:
        if problem := _problem(_program()):
            raise UsageError(
                f"There is no sandbox: {problem}. On Linux, install bubblewrap and allow user namespaces."
                " To run commands without one, each with a person's approval, pass sandbox=Unsandboxed()."
            )

    def _arguments(self, job: Job) -> list[str]:
        root, program = job.root, _program()
        if program is None or any(at.is_relative_to(root) for at in (Path(program), Path(program).resolve())):
            raise ToolError("The command did not run: bubblewrap must be installed outside the workspace.")
        arguments = _base(program, job.network)
        for folder in dict.fromkeys(["/dev/shm", "/tmp", str(Path.home())]):
            if folder != "/":
                arguments += ["--size", str(self.max_memory), "--tmpfs", folder]
        extra = [Path(each).expanduser().absolute() for each in self.read_only]
        for path in (*toolchain.outside(root), *extra):
            arguments += ["--ro-bind-try", str(path), str(path)]
        arguments += ["--bind", str(root), str(root)]
        # Installing needs the network, which a person has approved. Nothing else should alter the toolchain.
        fixed = [*job.read_only, *(() if job.network else toolchain.inside(root))]
        # A mount point cannot be renamed, so no folder above a fixed path can be swapped for another.
        above = {each for path in (*fixed, *job.hidden) for each in path.parents if root in each.parents}
        for path in sorted({*above, *fixed, *job.hidden}):
            if path in job.hidden and path.is_dir():
                arguments += ["--tmpfs", str(path), "--remount-ro", str(path)]
            elif path in job.hidden:
                arguments += ["--dev-bind", os.devnull, str(path)]
            else:
                locked = any(path.is_relative_to(each) for each in fixed)
                arguments += ["--ro-bind" if locked else "--bind", str(path), str(path)]
        return [*arguments, "--remount-ro", "/", "--chdir", str(root), "--", *super()._arguments(job)]


def _program() -> str | None:
    """The system's copy first: `PATH` often starts inside a workspace, where a command can write programs."""
    folders = [each for each in os.get_exec_path() if os.path.isabs(each)]
    system = [each for each in folders if each.startswith(("/usr/", "/bin", "/nix/store/"))]
    # The trial run comes before the workspace is known, and that is most often the current folder.
    others = [each for each in folders if not Path(each).resolve().is_relative_to(Path.cwd())]
    return shutil.which("bwrap", path=os.pathsep.join(system + others))


def _base(program: str, network: bool = False) -> list[str]:
    arguments = [program, "--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    arguments += ["--share-net"] * network + ["--proc", "/proc", "--dev", "/dev"]
    for path in toolchain.system():
        linked = path.is_symlink() and path.parent == Path("/")
        arguments += ["--symlink", os.readlink(path)] if linked else ["--ro-bind-try", str(path)]
        arguments.append(str(path))
    return arguments


@cache
def _problem(program: str | None) -> str:
    if program is None:
        return "bubblewrap (bwrap) is not installed"
    try:
        trial = [*_base(program), "--size", "4096", "--tmpfs", "/tmp", "/bin/sh", "-c", ":"]
        tried = subprocess.run(trial, capture_output=True, text=True, timeout=30, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start ({error})"
    return f"bubblewrap does not work here ({tried.stderr.strip()})" if tried.returncode else ""


def _end_tree(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


class _Output:
    """Keeps the start and, where failures are summed up, more of the end."""

    def __init__(self, room: int) -> None:
        self.room, self.size, self.head, self.tail = max(room, 3), 0, b"", b""

    def drain(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        pipe: IO[bytes]
        with process.stdout as pipe:
            while self.size <= FLOOD and (chunk := pipe.read(65536)):
                self.size += len(chunk)
                free = self.room // 3 - len(self.head)
                self.head += chunk[:free]
                self.tail = (self.tail + chunk[free:])[self.room // 3 - self.room :]
        if self.size > FLOOD:
            _end_tree(process)

    def text(self) -> str:
        lost = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{lost:,} bytes left out]\n".encode() if lost else b""
        return (self.head + gap + self.tail).decode(errors="replace").replace("\0", "\ufffd")
