"""Which agent drives which run, in one runtime.

Invariant: no agent displaces another. Unnamed agents share a name, and a run that went on under the wrong
one would escape its policy.
"""

from __future__ import annotations

from collections import deque

from searoom.core.agent import AgentSpec
from searoom.core.errors import UsageError, suggest
from searoom.tools.define import reachable

ENDED_KEPT = 1000
"""For how many ended runs a namesake is remembered, to type their output, undo them and replay them."""


class Roster:
    def __init__(self) -> None:
        self.named: dict[str, AgentSpec] = {}
        """The first agent that came under each name."""
        self._namesakes: dict[str, AgentSpec] = {}
        """The agent of each run that was given another one than that."""
        self._ended: deque[str] = deque()

    def add(self, agent: AgentSpec) -> None:
        self.named.setdefault(agent.name, agent)

    def assign(self, run_id: str, agent: AgentSpec) -> None:
        if self.named.get(agent.name) is agent:
            self._namesakes.pop(run_id, None)
        else:
            self._namesakes[run_id] = agent

    def retire(self, run_id: str) -> None:
        if run_id in self._namesakes:
            self._ended.append(run_id)
            if len(self._ended) > ENDED_KEPT:
                self._namesakes.pop(self._ended.popleft(), None)

    def find(self, name: str, run_id: str) -> AgentSpec | None:
        """A run's undos have its agent, and so ids that start with its own."""
        own = self._namesakes.get(run_id.partition("~undo")[0])
        return own if own and own.name == name else self.named.get(name)

    def get(self, name: str, run_id: str = "") -> AgentSpec:
        if agent := self.find(name, run_id):
            return agent
        raise UsageError(
            f'The run belongs to the agent "{name}", which this runtime does not have.'
            f"{suggest(name, self.named)} Pass it in Runtime(agents=[...])."
        )

    def children_of(self, agent: AgentSpec) -> dict[str, AgentSpec]:
        """The agents that its child runs may belong to. One may share its name, as unnamed agents do."""
        others = {name: each for name, each in self.named.items() if name != agent.name}
        return others | reachable(agent.tools.values())[1]
