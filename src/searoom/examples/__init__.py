"""Applications built with public names only. `searoom demo` runs one, and `searoom new --from` copies it.

Each is a package that imports its own modules relatively, so that a copy stands alone. It has a function
`build(model=None, **options)` that returns its agent. One that pursues an objective also has `objective`.
One may have `show`, which plays something out when the user asks nothing. Each option that the docstring of
`build` or `show` describes is a flag of `searoom demo`.
"""

from __future__ import annotations

import importlib
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from searoom import Agent, UsageError, User

_GIVEN = ("model", "runtime", "say", "labels", "user")
"""The parameters that the command line fills by itself."""


@dataclass(frozen=True)
class Option:
    name: str
    kind: type
    help: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def metavar(self) -> str:
        return {Path: "PATH", int: "N"}.get(self.kind, "TEXT")

    def read(self, text: str) -> str | int:
        """The value as a run's labels keep it, so that another process can build the agent again."""
        if self.kind is Path:
            return os.path.abspath(os.path.expanduser(text))
        try:
            return int(text) if self.kind is int else text
        except ValueError:
            raise UsageError(f'{self.flag} takes a whole number, not "{text}".') from None


@dataclass(frozen=True)
class Demo:
    name: str
    summary: str
    message: str
    """An example of what to ask it."""
    user: User | None = None
    """Who asks, unless the command line says."""
    opening: str = ""
    """What to ask of the user's own files, if `message` is about the sample's."""

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.name}")

    @property
    def shows(self) -> bool:
        return hasattr(self.module, "show")

    @property
    def options(self) -> dict[str, Option]:
        from docstring_parser import parse

        found = {}
        for function in (self.module.build, getattr(self.module, "show", self.module.build)):
            for each in parse(function.__doc__ or "").params:
                written = str(inspect.signature(function).parameters[each.arg_name].annotation)
                kind = Path if "Path" in written else int if written.startswith("int") else str
                found[each.arg_name] = Option(each.arg_name, kind, " ".join((each.description or "").split()))
        return {name: each for name, each in found.items() if name not in _GIVEN}

    def build(self, model: str | None, options: Mapping[str, Any]) -> Agent[Any]:
        agent: Agent[Any] = self.function("build", options)(model)
        return agent

    def function(self, name: str, options: Mapping[str, Any]) -> Callable[..., Any]:
        """The demo's function of this name, with the options filled in."""
        function, known = getattr(self.module, name), self.options if options else {}
        for option in options.keys() - inspect.signature(function).parameters.keys():
            beside = " with a message" * (self.shows and name == "build")
            raise UsageError(f'The demo "{self.name}" takes no --{option}{beside}. Leave it out.')
        return partial(
            function,
            **{key: known[key].kind(value) if key in known else value for key, value in options.items()},
        )


DEMOS = {
    demo.name: demo
    for demo in (
        Demo(
            "support",
            "serves a shop's customers, within its rules",
            "I'm marit@example.com. Where are my orders?",
            User("visitor"),
        ),
        Demo(
            "knowledge",
            "answers from a folder of documents, with citations and access control",
            "How many days of annual leave do I get, and can I carry them over?",
            opening="List the documents",
        ),
        Demo(
            "contracts",
            "reviews contracts against your rules, and routes approval by risk",
            "Review the contracts",
        ),
        Demo(
            "projects",
            "breaks a requirement into tasks, schedules them with the solver, and sends reminders",
            "Design the sign-up page (2 days). Build the sign-up API (3 days)."
            " Test the sign-up (1 day), after the page and the API.",
            User("Mara", ["manager"]),
        ),
        Demo(
            "cards",
            "browses, compares and recommends credit cards",
            "Recommend a card for travel with an annual fee under $100",
        ),
        Demo(
            "warranty",
            "asks for the one fact that no document has",
            "My kettle from order W-1042 has stopped working. Can I have a refund?",
        ),
        Demo(
            "incidents",
            "groups tickets into incidents, and learns what resolves them fastest",
            "Checkout is timing out for all our customers",
        ),
        Demo(
            "builds",
            "ranks failing and flaky tests, and tries fixes on a branch",
            "Which tests are failing?",
        ),
    )
}
