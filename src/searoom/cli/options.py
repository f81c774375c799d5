"""How a command is declared, and the options that mean the same in each."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any

import typer

from searoom import User
from searoom.cli.output import DONE
from searoom.cli.store import DEFAULT_STORE
from searoom.cli.views import View, choose_view
from searoom.core.people import LOCAL

Command = Callable[..., Coroutine[Any, Any, int | None]]
Store = str | None


def argument(metavar: str, text: str, **settings: Any) -> Any:
    return typer.Argument(metavar=metavar, help=text, **settings)


def option(metavar: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **settings)


def switch(name: str, text: str, *names: str) -> Any:
    return typer.Option(name, *names, help=text)


AgentArgument = Annotated[str, argument("AGENT", "file.py:name, module:name, or a demo's name.")]
RunArgument = Annotated[str, argument("RUN", "A run's id, or the start of a random one.")]
AgentOption = Annotated[str | None, option("AGENT", "Where the run's agent is, if it was started in code.")]
ModelOption = Annotated[str | None, option("MODEL", "Such as anthropic:claude-sonnet-4-5.", "--model", "-m")]
ThreadOption = Annotated[str | None, option("ID", "Go on with this conversation, or start it.")]
ReasonOption = Annotated[str, option("TEXT", "Why. It is kept with the decision.")]
UserOption = Annotated[str | None, option("ID", "Who you are. Default: local.")]
RoleOption = Annotated[list[str] | None, option("ROLE", "A role of the user. Repeat it for more.", "--role")]
StoreOption = Annotated[Store, option("URL", f"Default: SEAROOM_STORE, then {DEFAULT_STORE}.")]
JsonOption = Annotated[bool, switch("--json", "Print JSON, and never prompt.")]


def person(user: str | None, roles: Sequence[str] | None = None) -> User:
    """Whoever can open the store is trusted to say who they are."""
    names = [name.strip() for role in roles or () for name in role.split(",") if name.strip()]
    return User(LOCAL.id if user is None else user, names)


def _by(user: UserOption = None, role: RoleOption = None) -> User:
    return person(user, role)


def _store(store: StoreOption = None) -> Store:
    return store


def _view(as_json: JsonOption = False) -> View:
    return choose_view(as_json)


_SHARED: dict[str, Callable[..., object]] = {"by": _by, "store": _store, "view": _view}


def command(app: typer.Typer, name: str | None = None, **settings: Any) -> Callable[[Command], Command]:
    """Add an async function to `app`. What it returns is the exit status.

    Its parameters after a `*` stand for options that commands share: `by` for --user and --role, `store`
    for --store, and `view` for --json.
    """

    def add(function: Command) -> Command:
        own = _parameters(function)
        shared = {
            each.name: _parameters(_SHARED[each.name]) for each in own if each.kind is each.KEYWORD_ONLY
        }

        def run(**given: Any) -> None:
            for key, options in shared.items():
                given[key] = _SHARED[key](*(given.pop(each.name) for each in options))
            raise typer.Exit(asyncio.run(function(**given)) or DONE)

        spread = [each for parameter in own for each in shared.get(parameter.name, [parameter])]
        run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in spread}
        run.__doc__ = function.__doc__
        app.command(name or function.__name__, **settings)(run)
        return function

    return add


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    return list(inspect.signature(function, eval_str=True).parameters.values())
