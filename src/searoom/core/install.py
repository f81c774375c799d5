"""How to add an extra to this installation. Searoom is not on PyPI, so its name alone would not find it."""

from __future__ import annotations

import json
import os
import shlex
import sys
from importlib import metadata
from urllib.parse import urlsplit
from urllib.request import url2pathname


def install_command(extra: str = "") -> str:
    """A command that installs from wherever this copy came from: a wheel, a checkout or a repository."""
    wanted = f"[{extra}]" if extra else ""
    try:
        origin = json.loads(metadata.distribution("searoom").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    url, quote = urlsplit(origin.get("url", "")), '"{}"'.format if sys.platform == "win32" else shlex.quote
    if url.scheme == "file" and "vcs_info" not in origin and os.path.exists(path := url2pathname(url.path)):
        editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
        return f"pip install {editable}{quote(path + wanted)}"
    if vcs := origin.get("vcs_info"):
        return "pip install " + quote(f"searoom{wanted} @ {vcs['vcs']}+{url.geturl()}@{vcs['commit_id']}")
    return f'pip install ".{wanted}" (in a Searoom checkout)'
