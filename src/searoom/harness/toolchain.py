"""Finds what a project's commands need in order to run, without the folders that hold credentials."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_ETC = (
    *("alternatives", "ld.so.*", "passwd", "group", "nsswitch.conf", "hosts", "resolv.conf", "localtime"),
    *("os-release", "mime.types", "protocols", "services", "ssl/certs", "ssl/openssl.cnf", "ca-certificates"),
    *("pki/ca-trust", "pki/tls/certs", "python3*", "java*", "fonts"),
)
_IN_HOME = (
    ".rustup",
    ".cargo/registry",
    "go/pkg/mod",
    ".local/share/uv/python",
    ".local/share/mise/installs",
)
_OF_A_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "versions", "version", "installs")
"""Only these parts of an installation are shown: `~/.local/share` and `~/.cargo` hold tokens too."""


def system() -> list[Path]:
    settings = [path for pattern in _ETC for path in sorted(Path("/etc").glob(pattern))]
    return [path for path in (*map(Path, _SYSTEM), *settings) if path.exists()]


def inside(root: Path) -> list[Path]:
    """The project's own virtual environments."""
    candidates = dict.fromkeys([root / ".venv", root / "venv", Path(sys.prefix)])
    return [
        path
        for path in candidates
        if root in path.parents and path.resolve() == path and (path / "pyvenv.cfg").is_file()
    ]


def search_path(root: Path) -> str:
    own = [str(each / ("Scripts" if sys.platform == "win32" else "bin")) for each in inside(root)]
    inherited = [each for each in os.get_exec_path() if os.path.isabs(each)]
    return os.pathsep.join(dict.fromkeys([*own, *inherited, os.path.dirname(sys.executable)]))


def outside(root: Path) -> list[Path]:
    """The installations that `PATH` leads to, and the Pythons that virtual environments are made from."""
    home = Path.home()
    found = [home / each for each in _IN_HOME]
    for folder in map(Path, search_path(root).split(os.pathsep)):
        if not folder.is_relative_to(root):
            found.append(folder)
            if folder.name in ("bin", "shims") and folder.parent != home:
                found += [folder.parent / part for part in _OF_A_PREFIX]
        for python in _pythons(folder / "python"):
            found += [python / part for part in _OF_A_PREFIX]
    shown = [*map(Path, _SYSTEM), root]
    for path in sorted(set(found)):
        covered = any(path.is_relative_to(each) for each in shown)
        if not covered and os.path.exists(path) and not home.is_relative_to(path.resolve()):
            shown.append(path)
    return shown[len(_SYSTEM) + 1 :]


def _pythons(program: Path) -> Iterator[Path]:
    """Each installation on the way from a link to the interpreter."""
    for _ in range(10):
        if not os.path.islink(program):
            return
        program = Path(os.path.normpath(program.parent / os.readlink(program)))
        # A command can rewrite the project's links, so one counts only if it leads to a real Python.
        if any(program.parent.parent.glob("lib/python3*/os.py")):
            yield program.parent.parent
