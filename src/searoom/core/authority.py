"""What the gate asks of a policy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import Literal, Protocol

from searoom.core.model import ToolSpec
from searoom.core.people import Need, User
from searoom.core.trail import CallRecord, Trail
from searoom.core.values import Args, Json, frozen


@frozen
class Case:
    """One call, as it stands just before it would run."""

    tool: ToolSpec
    args: Args
    """Validated, with defaults filled in, and with real values in place of placeholders."""
    user: User
    now: float
    agent: str = ""
    """The agent whose policy is asked. A call by a child run is put to its parents' policies too."""
    run: str = ""
    """The top run, so that starting a child makes no room under a limit."""
    thread: str = ""
    trail: Trail = field(default_factory=Trail)
    record: CallRecord | None = None
    secrets: Mapping[str, str] = field(default_factory=dict)
    """The real value of each placeholder. The trail holds placeholders only."""
    facts: Args | None = None
    """In a replay, the recorded `Verdict.facts`. No fact may then be looked up."""

    def earlier(self, tool: str, match: Mapping[str, Json] | None = None) -> Iterator[CallRecord]:
        """Other calls in the thread that happened or may have, with these arguments, the latest first."""
        if match and self.secrets:
            tokens = {value: token for token, value in self.secrets.items()}
            match = {name: tokens.get(v, v) if isinstance(v, str) else v for name, v in match.items()}
        return (record for record in self.trail.calls(tool, match) if record is not self.record)


@frozen
class Charge:
    """What a call takes from one limit. `key` says whose share it is: a user's, a run's, an order's."""

    limit: str
    key: str
    amount: float
    max: float
    window: float | None = None
    reason: str = ""


@frozen
class Verdict:
    action: Literal["allow", "ask", "deny"]
    rules: tuple[str, ...] = ()
    """The rules that decided it. Empty when the default did."""
    reason: str = ""
    needs: tuple[Need, ...] = ()
    charges: tuple[Charge, ...] = ()
    facts: Args = field(default_factory=dict)
    penalties: dict[str, float] = field(default_factory=dict)


class Authority(Protocol):
    """A policy. It reads and judges; the gate records, reserves and asks."""

    @property
    def version(self) -> str:
        """Changes when the rules do."""

    @property
    def path(self) -> Path | None:
        """The file that it was read from."""

    @property
    def windowed(self) -> bool:
        """Whether a limit has a window, which a journal that dies with its process cannot keep."""

    @property
    def operators(self) -> Need | None:
        """Who takes escalations and settles calls in doubt. `None` is anyone but the run's user."""

    def validate(self, tools: Sequence[ToolSpec], *, complete: bool) -> None:
        """Raise `UsageError` for a rule that does not fit the tools. Unless `complete`, more may appear."""

    def hides(self, tool: ToolSpec, user: User) -> bool:
        """Whether every call to this tool by this user would be denied."""

    def hints(self, tools: Sequence[ToolSpec]) -> str:
        """Guidance for the prompt."""

    async def judge(self, case: Case) -> Verdict: ...
