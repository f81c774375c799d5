"""`searoom doctor`: what is installed and set, and what a model can do."""

from __future__ import annotations

import asyncio
import platform
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib import metadata
from typing import Literal, NamedTuple

import typer

from searoom import SearoomError
from searoom.cli.options import ModelOption, Store, command
from searoom.cli.output import DONE, FAILED, print_json, say
from searoom.cli.store import open_runtime, store_exists, store_url
from searoom.cli.views import View
from searoom.core.errors import ModelError
from searoom.core.install import install_command
from searoom.core.secrets import scrub
from searoom.models import Model, resolve
from searoom.models.providers import PROVIDERS, variable

app = typer.Typer()
ADVICE = {
    "tools": "Use the default planner, with native tool calling.",
    "schema": 'Use planner=ModelPlanner(mode="schema").',
    None: "This model cannot drive an agent as it is set up.",
}


class Finding(NamedTuple):
    """`no` is for what is merely absent, and `fail` for what is broken."""

    check: str
    status: Literal["ok", "no", "fail"]
    detail: str


@command(app)
async def doctor(model: ModelOption = None, *, store: Store, view: View) -> int:
    """Check the installation, or with --model, try a model and say which mode to use."""
    findings = []
    async for finding in _setup(store) if model is None else _abilities(resolve(model)):
        findings.append(finding)
        if not view.json:
            say(f"{finding.status:<5}{finding.check:<19}{' '.join(finding.detail.split())}")
    able = {each.check for each in findings if each.status == "ok"}
    mode = "tools" if "tool calling" in able else "schema" if "schemas" in able else None
    healthy = mode is not None if model else all(each.status != "fail" for each in findings)
    if view.json:
        advice = {"model": model, "mode": mode} if model else {}
        print_json({"ok": healthy, **advice, "checks": [each._asdict() for each in findings]})
    elif not model or "replies" in able:
        say("\n" + (ADVICE[mode] if model else "To try a model: searoom doctor --model PREFIX:NAME"))
    return DONE if healthy else FAILED


async def _abilities(model: Model) -> AsyncIterator[Finding]:
    from searoom.models.probe import probe

    model.check()
    try:
        async for name, able, detail in probe(model):
            yield Finding(name, "ok" if able else "no", detail)
    except ModelError as error:
        yield Finding("replies", "fail", str(error))
        return
    if model.window:
        yield Finding("window", "ok", f"{model.window:,} tokens")
    else:
        yield Finding("window", "no", "not known. To have history fitted to it: resolve(model, window=...)")
    try:
        model.check(priced=True)
        yield Finding("price", "ok", "known")
    except SearoomError:
        yield Finding("price", "no", "not known. For a cost budget: resolve(model, price=Price(...))")


async def _setup(store: Store) -> AsyncIterator[Finding]:
    yield Finding("searoom", "ok", f"{_version('searoom')}, on Python {platform.python_version()}")
    for extra, names in _requirements().items():
        missing = ", ".join(name for name in names if not _version(name))
        check = f"extra {extra}" if extra else "dependencies"
        if missing:
            fix = f"{missing} not installed. Run: {install_command(extra)}"
            yield Finding(check, "no" if extra else "fail", fix)
        else:
            yield Finding(check, "ok", "installed")
    keys = {each.catalog: each.key_variables for each in PROVIDERS.values() if each.catalog}
    for catalog, variables in keys.items():
        found = next((name for name in variables if variable((name,))), None)
        yield Finding(
            f"key {catalog}",
            "ok" if found else "no",
            f"{found or variables[0]} is {'set' if found else 'not set'}",
        )
    yield await _store(store_url(store))
    yield await _sandbox()


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""


def _requirements() -> dict[str, list[str]]:
    """The packages that each extra needs, with Searoom's own under ""."""
    groups: dict[str, list[str]] = {}
    with suppress(metadata.PackageNotFoundError):
        for line in metadata.requires("searoom") or ():
            extra = found[1] if (found := re.search(r"extra == ['\"]([\w-]+)", line)) else ""
            if extra not in ("all", "dev"):
                groups.setdefault(extra, []).append(re.split(r"[^\w.-]", line)[0])
    return groups


async def _store(url: str) -> Finding:
    if not store_exists(url):
        return Finding("store", "no", f"{url} does not exist yet. The first run makes it.")
    try:
        async with open_runtime(url) as runtime:
            await runtime.journal.info("doctor")
    except SearoomError as error:
        return Finding("store", "fail", scrub(str(error)))
    return Finding("store", "ok", scrub(url))


async def _sandbox() -> Finding:
    if (program := shutil.which("bwrap")) is None:
        return Finding("shell sandbox", "no", "The shell tool needs bubblewrap: apt install bubblewrap")
    binds = [
        word for folder in ("/usr", "/bin", "/lib", "/lib64") for word in ("--ro-bind-try", folder, folder)
    ]
    trial = await asyncio.create_subprocess_exec(
        program, "--unshare-all", "--die-with-parent", *binds, "/bin/true", stderr=asyncio.subprocess.PIPE
    )
    _, complaint = await trial.communicate()
    if trial.returncode:
        return Finding(
            "shell sandbox", "no", f"bubblewrap cannot start here: {complaint.decode(errors='replace')}"
        )
    return Finding("shell sandbox", "ok", "bubblewrap works")
