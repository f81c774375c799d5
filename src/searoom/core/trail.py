"""What has been done and read in a thread, by all its runs and their children. Rules are judged on it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from searoom.core.events import Attempted, CallStatus, Checked, Returned
from searoom.core.messages import Call
from searoom.core.people import Resolution
from searoom.core.values import Args, Json, canonical


@dataclass(slots=True, eq=False)
class CallRecord:
    """One call, and what became of it. Made by the runtime."""

    run_id: str
    """The id of the run that made it."""
    path: str
    call: Call
    """As it was proposed."""
    args: Args
    """As it was last checked or run."""
    at: float
    child: str = ""
    """The run that this record stands for, if it is one and not a tool call."""
    checked: Checked | None = field(default=None, repr=False)
    """The gate's latest verdict."""
    attempt: Attempted | None = field(default=None, repr=False)
    """Internal."""
    attempts: int = 0
    """How often a write was started."""
    returned: Returned | None = None
    """The event that ended it."""
    nested: list[CallRecord] = field(default_factory=list, repr=False)
    """The calls that its tool made."""

    @property
    def tool(self) -> str:
        return self.call.tool

    @property
    def status(self) -> CallStatus | None:
        """`None` until it is over."""
        return self.returned.status if self.returned else None

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def result(self) -> Json:
        """The tool's value, or what went wrong."""
        return self.returned.value if self.returned else None

    @property
    def happened(self) -> bool | None:
        """`None` for a write that is under way or in doubt."""
        if self.returned:
            return self.returned.happened
        return None if self.attempt else False

    @property
    def subject(self) -> str:
        """As in `Request.subject`."""
        return f"{self.run_id}#{self.path}"


class Trail:
    """The lists only grow, so that a reader can keep an index and catch up from where it left off."""

    __slots__ = (
        "__weakref__",
        "_all",
        "_by_glob",
        "_by_tool",
        "_indexes",
        "rejections",
        "results",
        "said",
        "untrusted",
    )

    def __init__(self) -> None:
        self.said: list[str] = []
        """The words of people. What a parent tells its child run is not among them."""
        self.results: list[CallRecord] = []
        """Calls that succeeded, in the order in which they returned."""
        self.untrusted: dict[str, None] = {}
        """The names of the sources of any untrusted text that has been read."""
        self.rejections: dict[str, Resolution] = {}
        """Calls that an approver turned down. A user who turned down their own may change their mind."""
        self._all: list[CallRecord] = []
        self._by_tool: dict[str, list[CallRecord]] = {}
        self._by_glob: dict[str, tuple[int, list[CallRecord]]] = {}
        self._indexes: dict[tuple[str, str], tuple[int, dict[str, list[CallRecord]]]] = {}

    def add(self, record: CallRecord) -> None:
        """Called once a call's arguments are final: at a write's first intent, or at a read's result."""
        self._by_tool.setdefault(record.tool, []).append(record)
        self._all.append(record)

    def calls(self, tool: str, match: Mapping[str, Json] | None = None) -> Iterator[CallRecord]:
        """Calls to a tool or a glob that happened or may have, with these arguments, the latest first."""
        wanted = {name: _key(value) for name, value in (match or {}).items()}
        indexed = (self._index(tool, name).get(key, []) for name, key in wanted.items())
        for record in reversed(min(indexed, key=len, default=self._to(tool))):
            if record.happened is not False and all(_key(record.args.get(n)) == k for n, k in wanted.items()):
                yield record

    def _to(self, tool: str) -> list[CallRecord]:
        if "*" not in tool and "?" not in tool and "[" not in tool:
            return self._by_tool.get(tool, [])
        done, records = self._by_glob.get(tool, (0, []))
        records += (record for record in self._all[done:] if fnmatchcase(record.tool, tool))
        self._by_glob[tool] = len(self._all), records
        return records

    def _index(self, tool: str, name: str) -> dict[str, list[CallRecord]]:
        records = self._to(tool)
        done, index = self._indexes.get((tool, name), (0, {}))
        for record in records[done:]:
            index.setdefault(_key(record.args.get(name)), []).append(record)
        self._indexes[tool, name] = len(records), index
        return index


def _key(value: Json) -> str:
    return canonical(int(value) if isinstance(value, float) and value.is_integer() else value)
