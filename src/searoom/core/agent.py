"""An agent as the engine sees it. `searoom.Agent` builds one from what users write."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from searoom.core.authority import Authority
from searoom.core.budget import Budget
from searoom.core.context import Planner
from searoom.core.middleware import Middleware
from searoom.core.model import Model
from searoom.core.tools import Tool, Toolset
from searoom.core.values import Args, Json, frozen

Output = TypeVar("Output", default=Any)


@frozen
class OutputType:
    schema: Args
    parse: Callable[[Json], Any]
    """From JSON, or text that holds it, to the user's type. Raises `ToolError` with what is wrong."""
    plain: Callable[[Json], Json]
    """The JSON that `parse` read, for the journal. Parsing that again gives the same value."""


@dataclass(eq=False, repr=False)
class AgentSpec(Generic[Output]):
    name: str
    model: Model | None
    planner: Planner
    instructions: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)
    """By name. Those of toolsets are not among them."""
    toolsets: tuple[Toolset, ...] = ()
    """Internal."""
    policy: Authority | None = None
    budget: Budget = Budget()
    output: OutputType | None = None
    """Internal."""
    middleware: tuple[Middleware, ...] = ()
    """Its own and the defaults, the outermost first."""
    deps: Any = None
    version: str = ""
    models: dict[str, Model] = field(default_factory=dict)
    """Internal. The models that its roles have named by string, so that each is built once."""

    @property
    def screens(self) -> bool:
        """Internal. Whether it rewrites people's words before they are journaled."""
        return any(type(each).admit is not Middleware.admit for each in self.middleware)

    def check_ready(self) -> None:
        """Internal. Raises for a missing key or price, before a run is stored."""
        if self.model:
            self.model.check(priced=self.budget.cost is not None)

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"
