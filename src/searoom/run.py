"""A run as its caller sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic

from searoom.core.agent import AgentSpec, Output
from searoom.core.errors import ToolError
from searoom.core.events import Status
from searoom.core.model import Usage
from searoom.core.people import Request, User
from searoom.core.state import State, Step
from searoom.core.trail import CallRecord
from searoom.core.values import Args, Json, jsonable


class Run(Generic[Output]):
    """A snapshot of a run. Made by the runtime: `Runtime.get` takes a new one."""

    def __init__(
        self, family: Mapping[str, State], run_id: str, pending: list[Request], agent: AgentSpec | None
    ) -> None:
        state = family[run_id]
        self._family, self._state = family, state
        self.id: str = run_id
        self.agent: str = state.started.agent
        self.user: User = state.started.user
        self.thread: str = state.started.thread
        self.message: str = state.started.message
        self.labels: Args = state.started.labels
        self.status: Status = state.status
        self.output: Output = typed_output(state.status, state.output, agent)
        """`None` until the run is done."""
        self.error: str | None = state.error
        """Why it failed."""
        self.usage: Usage = state.usage.total()
        self.pending: list[Request] = pending
        """What it needs from people."""
        self.steps: Sequence[Step] = state.steps
        """Each decision, with its grounds and its outcome."""
        self.notes: Mapping[str, Json] = state.notes
        self.outcomes: Mapping[str, float] = state.scores
        """What `record_outcome` has attached."""

    @property
    def calls(self) -> list[CallRecord]:
        """Every tool call, nested ones and children's too, in the order in which they were proposed."""

        def below(records: Sequence[CallRecord]) -> list[CallRecord]:
            found = []
            for record in records:
                child = self._family.get(record.child)
                found += [] if record.child else [record]
                found += below(
                    [call for step in child.steps for call in step.calls] if child else record.nested
                )
            return found

        return below([call for step in self.steps for call in step.calls])

    def explain(self) -> str:
        """The run as a tree: each decision, who made it and why, and what came of it."""
        from searoom.engine.explain import explain

        return explain(self._family, self.id)

    def __repr__(self) -> str:
        detail = {"done": f", output={self.output!r}", "failed": f", error={self.error!r}"}.get(
            self.status, ""
        )
        return f"Run({self.id!r}, status={self.status!r}{detail})"


def typed_output(status: Status, output: Json, agent: AgentSpec | None) -> Any:
    if status == "done" and agent and agent.output:
        with suppress(ToolError):  # The type has changed since; the stored JSON is still the truth.
            return agent.output.parse(output)
    return jsonable(output)
