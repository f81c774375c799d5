"""Drives tools the way a model does."""

import os
import shutil

from searoom import Agent, SearoomError
from searoom.harness import Bubblewrap
from searoom.testing import ScriptedModel
from tests.support import needs


def agent_with(tools, *script, **settings):
    return Agent(ScriptedModel([*script, "done"]), tools=tools, **settings)


async def use(tools, call, approve=None, **settings):
    """Make one call in a run of its own, and return its record."""
    run = await agent_with(tools, call, **settings).run("go", on_request=lambda request: approve)
    assert run.status == "done", run
    return run.calls[0]


def tree(root):
    """Everything under a folder, with modes and link targets, but for what Searoom and pytest keep."""
    return {
        path.relative_to(root).as_posix(): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in root.rglob("*")
        if not {".searoom", ".pytest_cache"} & set(path.relative_to(root).parts)
    }


def bubblewrap(**settings):
    try:
        return Bubblewrap(**settings)
    except SearoomError as error:
        return needs(False, str(error))


def program(name):
    needs(found := shutil.which(name), f"{name} is not installed")
    return found


def running(marker):
    """The live processes whose command line holds a marker that a test made up."""
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                found += [int(pid)] * (marker.encode() in file.read())
        except OSError:
            continue
    return found
