"""How to add an extra to this installation. Searoom is not on PyPI, so its name alone would not find it."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from importlib import metadata
from importlib.util import find_spec
from urllib.parse import urlsplit
from urllib.request import url2pathname


def install_command(extra: str = "") -> str:
    """A command that installs from wherever this copy came from: a wheel, a checkout or a repository."""
    wanted = f"[{extra}]" if extra else ""
    try:
        origin = json.loads(metadata.distribution("searoom").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    url, install = urlsplit(origin.get("url", "")), _installer()
    if url.scheme == "file" and "vcs_info" not in origin and os.path.exists(path := url2pathname(url.path)):
        editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
        return f"{install} {editable}{_quote(path + wanted)}"
    if vcs := origin.get("vcs_info"):
        return f"{install} " + _quote(f"searoom{wanted} @ {vcs['vcs']}+{url.geturl()}@{vcs['commit_id']}")
    return f'{install} ".{wanted}" (in a Searoom checkout)'


def _installer() -> str:
    """The `pip` on the path may be another Python's, and an environment that uv made has none."""
    if not find_spec("pip"):
        return f"uv pip install --python {_quote(sys.executable)}"
    ours = os.path.dirname(shutil.which("pip") or "") == os.path.dirname(sys.executable)
    return "pip install" if ours else f"{_quote(sys.executable)} -m pip install"


def _quote(word: str) -> str:
    return f'"{word}"' if sys.platform == "win32" else shlex.quote(word)
