"""Applications built with public names only. `searoom demo` runs one, and `searoom new --from` copies it.

Each is a package that imports its own modules relatively, so that a copy stands alone. It has a function
`build(model=None, **options)` that returns its agent. One that pursues an objective also has
`objective`, with the same arguments, and `show`, which plays it out when the user asks nothing.
"""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from searoom import Agent
from searoom.core.errors import UsageError


@dataclass(frozen=True)
class Demo:
    name: str
    summary: str
    message: str
    """An example of what to ask it."""
    shows: bool = False

    def build(self, model: str | None, options: Mapping[str, str]) -> Agent[Any]:
        agent: Agent[Any] = self.function("build", options)(model, **options)
        return agent

    def function(self, name: str, options: Mapping[str, str]) -> Any:
        function = getattr(importlib.import_module(f"{__name__}.{self.name}"), name)
        for option in options.keys() - inspect.signature(function).parameters.keys():
            beside = " with a message" * (self.shows and name == "build")
            raise UsageError(f'The demo "{self.name}" takes no --{option}{beside}. Leave it out.')
        return function


DEMOS = {
    demo.name: demo
    for demo in (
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
            shows=True,
        ),
        Demo(
            "builds",
            "ranks failing and flaky tests, and tries fixes on a branch",
            "Which tests are failing?",
            shows=True,
        ),
    )
}
