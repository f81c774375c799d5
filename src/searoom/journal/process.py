"""Names this process so that another can prove it dead. Anything short of proof counts as alive."""

from __future__ import annotations

import os
import socket
import time
from functools import cache
from pathlib import Path

from searoom.core.store import LEASE, RunInfo
from searoom.core.values import digest


def this_process() -> str:
    return _identity(os.getpid())


def has_live_writer(info: RunInfo) -> bool:
    return bool(info.writer) and time.time() - info.lease < LEASE and not is_dead(info.writer)


def is_dead(process: str) -> bool:
    machine, _, rest = process.split("/")[0].partition(":")
    if machine != _machine() or os.name != "posix":
        return False
    pid, born = rest.split(":")
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    # A zombie has ended, and a process with another birth time only has the same number.
    state, now_born = _stat(int(pid))
    return state in ("Z", "X") or bool(born and now_born and born != now_born)


@cache
def _identity(pid: int) -> str:
    return f"{_machine()}:{pid}:{_stat(pid)[1]}"


@cache
def _machine() -> str:
    """Process ids compare only within one boot and one container."""
    try:
        return digest(
            [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")], 10
        )
    except OSError:
        return digest(socket.gethostname(), 10)


def _stat(pid: int) -> tuple[str, str]:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return "", ""
    return (fields[0], fields[19]) if fields else ("", "")
