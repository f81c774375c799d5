"""`searoom new`: a project to start from."""

from __future__ import annotations

import inspect
import json
import shlex
import textwrap
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from searoom import examples
from searoom.cli.options import ModelOption
from searoom.cli.output import say
from searoom.core.errors import NotFound, UsageError, suggest
from searoom.core.people import LOCAL
from searoom.examples import DEMOS, Demo

app = typer.Typer()
_STAND_IN = {
    "imports": "from stand_in import stand_in\n",
    "model": 'stand_in,  # Name a real model here, such as "anthropic:claude-sonnet-4-5" or "ollama:qwen3".',
}

_AGENT = """from {name} import build

{options}agent = build({model})
"""
_TEST = """from searoom import User

from {name} import build


def test_it_answers_with_no_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    user = User({user})
    run = build().run_sync({message}, user=user, store="runs.db")
    assert run.status in ("done", "waiting")
    assert run.calls and all(call.ok or call.status is None for call in run.calls)
"""
_README = """# {title}

An agent on Searoom. It is defined in `agent.py`.

```sh
{commands}
searoom runs
searoom explain RUN
```

`--model` on `run` or `chat` swaps the model, and `searoom doctor` checks your keys.
"""


@app.command()
def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It is made if it does not exist.")],
    source: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help=f"Copy a demo: {', '.join(DEMOS)}.")
    ] = None,
    model: ModelOption = None,
) -> None:
    """Start a project: an agent, its policy and a test that passes. With no --model, it needs no key."""
    if source is not None and source not in DEMOS:
        raise NotFound(f'There is no demo "{source}".{suggest(source, DEMOS)}')
    if model:
        from searoom.models import resolve

        resolve(model)
    files = _copy(DEMOS[source], model) if source else _starter(model)
    message = DEMOS[source].message if source else "Refund $15 on order 17"
    user = DEMOS[source].user if source else None
    asker = "".join([f" --user {user.id}", *(f" --role {role}" for role in user.roles)]) if user else ""
    commands = [
        f"searoom run agent.py:agent {_quoted(message)}{asker}",
        *(f"searoom eval agent.py:agent {name}" for name in files if name.endswith("/evals.yaml")),
        *([] if find_spec("pytest") else ["pip install pytest"]),
        "python -m pytest",
        f"searoom chat agent.py:agent{asker}",
    ]
    readme = _README.format(title=folder.resolve().name, commands="\n".join(commands))
    extras = {"README.md": readme.encode(), ".gitignore": b".searoom/\n.venv/\n__pycache__/\n"}
    try:
        if taken := [name for name in files if (folder / name).exists()]:
            raise UsageError(
                f"{folder} already has {', '.join(taken)}. Name another folder. Nothing was changed."
            )
        files |= {name: content for name, content in extras.items() if not (folder / name).exists()}
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error.strerror}. Name another folder.") from error
    say(f"Wrote {', '.join(dict.fromkeys(name.partition('/')[0] for name in files))}. Next:\n")
    say("\n".join(f"  {command}" for command in (f"cd {shlex.quote(str(folder))}", *commands)))


def _quoted(message: str) -> str:
    """Double quotes read better round an apostrophe, and work on Windows too."""
    return shlex.quote(message) if set(message) & set('$`"\\!') else f'"{message}"'


def _starter(model: str | None) -> dict[str, bytes]:
    blanks = {"imports": "", "model": f"{json.dumps(model)},"} if model else _STAND_IN
    return {
        path.stem: Template(path.read_text("utf-8")).safe_substitute(blanks).encode()
        for path in sorted((Path(__file__).parents[1] / "starter").glob("*.txt"))
        if not (model and path.stem == "stand_in.py")
    }


def _copy(demo: Demo, model: str | None) -> dict[str, bytes]:
    root = Path(examples.__file__).parent
    paths = (path for path in sorted((root / demo.name).rglob("*")) if "__pycache__" not in path.parts)
    takes, user = inspect.signature(demo.module.build).parameters, demo.user or LOCAL
    options = "".join(
        textwrap.fill(f"{each.name}=: {each.help}", 100, initial_indent="# ", subsequent_indent="#     ")
        + "\n"
        for each in demo.options.values()
        if each.name in takes
    )
    return {
        "agent.py": _AGENT.format(
            name=demo.name,
            model=json.dumps(model) if model else "",
            options=options and f"# build also takes:\n{options}",
        ).encode(),
        "test_agent.py": _TEST.format(
            name=demo.name, message=json.dumps(demo.message), user=json.dumps([user.id, user.roles])[1:-1]
        ).encode(),
    } | {path.relative_to(root).as_posix(): path.read_bytes() for path in paths if path.is_file()}
