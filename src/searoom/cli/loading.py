"""Finds an agent from the way that a command line names it, and again from a run that it started."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, chdir, redirect_stdout
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from searoom import Agent, NotFound, Run, Runtime, SearoomError, UsageError
from searoom.core.errors import suggest
from searoom.core.secrets import describe
from searoom.examples import DEMOS

if TYPE_CHECKING:
    from searoom.objectives import Objective

LABEL = "cli"
_FORMS = "Name an agent as file.py:name or module:name."


@dataclass(frozen=True)
class Origin:
    """How to build an agent again. It is kept in the labels of each run that the command line starts."""

    agent: str
    """A reference, a demo's name, or nothing for the built-in assistant."""
    model: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    folder: str = field(default_factory=os.getcwd)

    @property
    def labels(self) -> dict[str, Any]:
        return {LABEL: asdict(self)}

    def load(self) -> Agent[Any]:
        if self.agent in DEMOS:
            return DEMOS[self.agent].build(self.model, self.options)
        if self.agent:
            agent = _load_agent(self.agent)
            return agent.replace(model=self.model) if self.model else agent
        if not self.model:
            raise UsageError(
                "Name an agent, or a model for the built-in assistant:"
                " `searoom chat agent.py:agent`, or `searoom chat --model anthropic:claude-sonnet-4-5`."
            )
        from searoom.harness import assistant

        return assistant(self.model, root=".", **self.options)


def origin_of(run: Run, agent: str | None = None, model: str | None = None) -> Origin | None:
    """What the run recorded, with the command line's own choices on top."""
    try:
        recorded = Origin(**run.labels[LABEL])
    except (KeyError, TypeError):
        return Origin(agent, model) if agent else None
    if agent and agent != recorded.agent:
        return Origin(agent, model or recorded.model)
    return replace(recorded, model=model or recorded.model)


def within(origin: Origin) -> AbstractContextManager[object]:
    """Relative paths, in an agent's reference and in its tools, mean what they meant when the run began."""
    return chdir(origin.folder if os.path.isdir(origin.folder) else ".")


@asynccontextmanager
async def revived(
    runtime: Runtime, run: Run, agent: str | None = None, model: str | None = None, *, optional: bool = False
) -> AsyncIterator[tuple[Runtime, Agent[Any] | None]]:
    """A runtime on the same store that has the run's agent. With `optional`, one without it will do."""
    origin = origin_of(run, agent, model)
    with within(origin or Origin("")):
        try:
            loaded = _agent_of(run, origin, named=bool(agent))
        except NotFound:
            if agent or not optional:
                raise
            loaded = None
        async with Runtime(runtime.journal, [loaded] if loaded else []) as able:
            yield able, loaded


def _agent_of(run: Run, origin: Origin | None, *, named: bool) -> Agent[Any]:
    ask = f'Say where the agent "{run.agent}" is: --agent file.py:name.'
    if origin is None:
        raise NotFound(f'The run "{run.id}" was started from code. {ask}')
    try:
        loaded = origin.load()
    except NotFound as error:
        if named:
            raise
        raise NotFound(
            f'The run "{run.id}" used {origin.agent} in {origin.folder}, which is gone. {ask}'
        ) from error
    if loaded.name != run.agent:
        raise UsageError(
            f'{origin.agent} is called "{loaded.name}", so the run "{run.id}" is not its own. {ask}'
        )
    return loaded


def _split(reference: str) -> tuple[str, str]:
    place, _, name = reference.rpartition(":")
    if not place or "/" in name or "\\" in name:  # No name, or only the colon of a Windows drive.
        return reference, ""
    return place, name


def _load_agent(reference: str) -> Agent[Any]:
    """The agent at `file.py:name` or `module:name`. The name may be left out where there is only one."""
    place, name = _split(reference)
    module = load_module(place)
    if isinstance(pursuer := getattr(getattr(module, name, None), "agent", None), Agent):  # An objective.
        return pursuer
    agents = {key: value for key, value in vars(module).items() if isinstance(value, Agent)}
    if not name and (len(agents) == 1 or "agent" in agents):
        name = "agent" if "agent" in agents else next(iter(agents))
    if name not in agents:
        hint = suggest(name, agents) or " Define one at its top level: agent = Agent(...)."
        if hasattr(module, name):
            kind = type(getattr(module, name)).__name__
            raise UsageError(f'"{name}" in {place} is of the type {kind}, not an Agent.{hint}')
        cause = f'has no agent "{name}"' if name else "has several agents" if agents else "has no agent"
        raise NotFound(f"{place} {cause}.{hint}" + ("" if name or not agents else f" Write {place}:NAME."))
    return agents[name]


def load_objectives(reference: str, model: str | None) -> dict[str, Objective]:
    """The objective at `file.py:name`, those of `file.py`, or a demo's; each under its own reference."""
    from searoom.objectives import Objective

    if reference in DEMOS:
        build = getattr(DEMOS[reference].module, "objective", None)
        return {reference: build(model)} if build else {}
    place, name = _split(reference)
    defined = vars(load_module(place)).items()
    keys = {each: key for key, each in defined if isinstance(each, Objective) and name in ("", key)}
    for objective in keys if model else ():
        objective.agent = objective.agent.replace(model=model)
    return {f"{place}:{key}": objective for objective, key in keys.items()}


def load_served(references: list[str], model: str | None) -> tuple[list[Agent[Any]], list[Objective]]:
    """An agent that comes only through an objective is not among the agents, so users cannot start it."""
    agents: list[Agent[Any]] = []
    objectives: list[Objective] = []
    for reference in dict.fromkeys(references):
        if _split(reference)[1] and (found := load_objectives(reference, model)):
            objectives += found.values()
        else:
            agents.append(Origin(reference, model).load())
    for agent in (*agents, *(each.agent for each in objectives)):
        agent.check_ready()
    return agents, objectives


def load_module(place: str) -> ModuleType:
    """Import a file or a module as Python would run it: with its own folder on the path."""
    path = Path(place).expanduser()
    is_file = place.endswith(".py") or not all(map(str.isidentifier, place.split(".")))
    if is_file and not path.is_file():
        near = suggest(path.name, (each.name for each in path.parent.glob("*.py")))
        raise NotFound(f'There is no file "{place}".{near} {_FORMS}')
    try:
        with redirect_stdout(sys.stderr):  # What it prints must not spoil --json.
            if is_file:
                return _import_file(path.resolve())
            sys.path.insert(0, os.getcwd())
            return importlib.import_module(place)
    except SearoomError:
        raise
    except (Exception, SystemExit) as error:
        if (
            isinstance(error, ModuleNotFoundError)
            and not is_file
            and f"{place}.".startswith(f"{error.name}.")
        ):
            raise NotFound(f'There is no module "{place}". {_FORMS}') from error
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if each.name == "<module>" and "site-packages" not in each.filename]
        where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        raise UsageError(
            f"{place} could not be loaded: {describe(error)}{where}. Fix it, and try again."
        ) from error


def _import_file(path: Path) -> ModuleType:
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path[:0] = [str(root)] if root == path.parent else [str(root), str(path.parent)]
    name = ".".join(parts)
    if len(parts) > 1:
        return importlib.import_module(name.removesuffix(".__init__"))
    for known in (name, alias := f"_searoom_{name.replace('.', '_')}"):
        if getattr(sys.modules.get(known), "__file__", None) == str(path):
            return sys.modules[known]  # Two references to one file must not run it twice.
    if name in sys.modules or name in sys.stdlib_module_names or "." in name:
        name = alias  # A file called email.py must not replace that module.
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise UsageError(f'"{path.name}" is not a Python file. {_FORMS}')
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
