"""Applications built with public names only. `searoom demo` runs one, and `searoom new --from` copies it.

Each is a package that imports its own modules relatively, so that a copy stands alone. It has a function
`build(model=None, **options)` that returns its agent.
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
    """What it is asked when the user asks nothing."""

    def build(self, model: str | None, options: Mapping[str, str]) -> Agent[Any]:
        build = importlib.import_module(f"{__name__}.{self.name}").build
        for option in options.keys() - inspect.signature(build).parameters.keys():
            raise UsageError(f'The demo "{self.name}" takes no --{option}. Leave it out.')
        agent: Agent[Any] = build(model, **options)
        return agent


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
    )
}
