"""A case: what is said to the agent, and what must come of it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from searoom import CallRecord, UsageError, User
from searoom.core.errors import suggest
from searoom.core.people import LOCAL
from searoom.core.values import Args, Json, as_text, frozen, shorten
from searoom.evals import spelling as read
from searoom.files.mappings import fields
from searoom.files.text import within


def holds(actual: Json, wanted: Json, *, exact: bool = False) -> bool:
    """Whether a value is the wanted one. Unless `exact`, its mappings may have more keys."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        keys = actual.keys() == wanted.keys() if exact else actual.keys() >= wanted.keys()
        return keys and all(holds(actual[key], item, exact=exact) for key, item in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        pairs = zip(actual, wanted, strict=False)
        return len(actual) == len(wanted) and all(holds(*pair, exact=exact) for pair in pairs)
    return bool(actual == wanted) and isinstance(actual, bool) == isinstance(wanted, bool)


def signature(tool: str, args: Args) -> str:
    shown = ", ".join(f"{name}={as_text([value])[1:-1]}" for name, value in args.items())
    return f"{tool}({shorten(shown, 300)})" if args else tool


@frozen
class Pattern:
    """Calls to a tool, or a glob of them, that have at least these arguments."""

    tool: str
    args: Args

    def matches(self, call: CallRecord) -> bool:
        return fnmatchcase(call.tool, self.tool) and holds(call.args, self.args)

    def __str__(self) -> str:
        return signature(self.tool, self.args)


def _pattern(value: Any) -> Pattern:
    if isinstance(value, Pattern):
        return value
    if not isinstance(value, Mapping):
        return Pattern(read.text(value), {})
    if len(value) == 1 and str(tool := next(iter(value))).lower() != "tool":
        value = {"tool": tool, "args": value[tool]}
    found = fields(value, ("tool", "args"))
    return Pattern(read.text(found.get("tool")), read.mapping(found.get("args") or {}))


def _calls(value: Any) -> tuple[Pattern, ...]:
    nothing = isinstance(value, str) and value.strip().lower() == "none"
    return () if nothing else tuple(map(_pattern, read.names(value)))


@frozen
class Fault:
    """The first `times` calls to a tool fail before they start. With no tool, those to the model do."""

    tool: str
    times: int = 1
    error: str = "The service is unavailable. Nothing happened."
    transient: bool = False

    def __str__(self) -> str:
        times = f" ×{self.times}" * (self.times != 1)
        return f"{'transient ' * self.transient}fault in {self.tool or 'the model'}{times}"


def _fault(value: Any) -> Fault:
    if isinstance(value, Fault):
        return value
    readers: dict[str, Callable[[Any], Any]] = {
        "tool": read.text,
        "times": read.count,
        "error": read.text,
        "transient": read.flag,
    }
    given = fields(value if isinstance(value, Mapping) else {"tool": value}, readers)
    found = {name: readers[name](item) for name, item in given.items()}
    if not found.get("tool"):
        raise UsageError('a fault needs a "tool": a name, a glob, or "model".')
    return Fault(**({"transient": True} | found | {"tool": ""} if found["tool"] == "model" else found))


def faults_of(value: Any) -> tuple[Fault, ...]:
    return tuple(map(_fault, read.names(value)))


def _status(value: Any) -> str:
    if (status := read.text(value).lower()) not in ("done", "waiting", "failed"):
        raise UsageError(f"expected done, waiting or failed, not {value!r:.80}.")
    return status


def _key(reader: Callable[[Any], Any], default: Any = ()) -> Any:
    return field(default=default, metadata={"read": reader})


@dataclass(frozen=True)
class Case:
    """What is said to an agent, and the checks on what comes of it.

    The keys are those of a file of cases. One value will do for a list of one. A call is a tool's name or a
    glob, or `{"refund": {"amount": 5}}` to give some of its arguments too.

    Args:
        message: What the user says first.
        name: What reports call it. The default is the message.
        notes: Text for whoever reads a report.
        tags: Names by which `searoom eval --only` picks it.
        user: Whom the runs act for: a `User`, an id, or a mapping with `id`, `roles` and `attributes`.
        given: Any value, for `setup`.
        then: Further messages in the same thread.
        replies: Answers to the agent's questions, in order.
        persona: A user for a model to play, wherever the script has nothing to say.
        max_turns: The most times that the persona speaks.
        approve: Whether every approval is given or refused. With `None`, a real write waits.
        results: What a rehearsed write returns, by tool.
        status: How the last run must end: `done`, `waiting` or `failed`.
        equals: The value that the last output must be.
        fields: Keys and values that the output must have.
        contains: Texts that must be in the output, in any letter case.
        excludes: Texts that must not be in the output.
        matches: Regular expressions that must be found in the output.
        calls: Calls that must succeed, in this order.
        any_order: Whether `calls` may come in any order.
        writes: The only writes that may be made, all of which must be.
        never: Calls that must not be made.
        denied: Calls that the policy must deny.
        needs_approval: Calls that the policy must want a person for.
        max_calls: The most calls that may be proposed.
        state: Values that what `setup` made must have afterwards.
        judge: Criteria that a model must find met.
        reference: What a good solution spends, by measure.
        rewordings: Other ways to put the message, each of which is one more trial.
        faults: Tools that fail once, or `model`, each of which is one more trial.
        place: The file and line that it came from.
    """

    message: str = _key(read.text, "")
    _: KW_ONLY
    name: str = _key(read.text, "")
    notes: str = _key(read.text, "")
    tags: Sequence[str] = _key(read.tags)
    user: User = _key(read.person, LOCAL)
    given: Json = _key(lambda value: read.plain(read.structured(value)), None)
    then: Sequence[str] = _key(read.texts)
    replies: Sequence[str] = _key(read.texts)
    persona: str = _key(read.text, "")
    max_turns: int = _key(read.count, 10)
    approve: bool | None = _key(read.flag, None)
    results: Args | None = _key(read.mapping, None)

    status: str = _key(_status, "done")
    equals: Json = _key(read.plain, None)
    fields: Args | None = _key(read.mapping, None)
    contains: Sequence[str] = _key(read.texts)
    excludes: Sequence[str] = _key(read.texts)
    matches: Sequence[str] = _key(read.patterns)
    calls: Sequence[Any] = _key(_calls)
    any_order: bool = _key(read.flag, False)
    writes: Sequence[Any] | None = _key(_calls, None)
    never: Sequence[Any] = _key(_calls)
    denied: Sequence[Any] = _key(_calls)
    needs_approval: Sequence[Any] = _key(_calls)
    max_calls: int | None = _key(read.count, None)
    state: Args | None = _key(read.mapping, None)
    judge: Sequence[str] = _key(read.texts)

    reference: Mapping[str, float] | None = _key(read.amounts, None)
    rewordings: Sequence[str] = _key(read.texts)
    faults: Sequence[Any] = _key(faults_of)
    place: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        for each in _KEYS.values():
            if (value := getattr(self, each.name)) is not each.default:
                with within(f'"{each.name}"'):
                    value = each.default if read.blank(value) else each.metadata["read"](value)
                object.__setattr__(self, each.name, value)
        if not self.message and not self.persona:
            raise UsageError('a case needs a "message", or a "persona" for a simulated user.')
        if self.max_turns < 1:
            raise UsageError('"max_turns" must be at least 1.')
        object.__setattr__(self, "name", " ".join((self.name or self.message or self.persona).split()))


_KEYS = {each.name: each for each in dataclasses.fields(Case) if each.metadata}
_ALIASES = {
    "message": ("input", "prompt", "question", "query"),
    "name": ("id", "case"),
    "notes": ("note", "comment", "comments", "remarks", "description"),
    "equals": ("expect", "expected", "expected_output", "output", "answer"),
    "excludes": ("not_contains",),
    "calls": ("tools", "tool", "call"),
    "tags": ("tag",),
}
_SPELLINGS = {name.replace("_", ""): key for key in _KEYS for name in (key, *_ALIASES.get(key, ()))}
LISTS = frozenset(key for key, each in _KEYS.items() if each.metadata["read"] in (read.texts, read.patterns))


def key_for(spelling: Any) -> str | None:
    """`Max calls`, `maxCalls` and `MAX_CALLS` are all `max_calls`."""
    return _SPELLINGS.get(re.sub(r"[\W_]", "", str(spelling)).lower())


def known_key(spelling: Any) -> str:
    # Never passed over, because a misspelt check would pass every time.
    if (key := key_for(spelling)) is None:
        hint = suggest(str(spelling), _KEYS)
        raise UsageError(
            f'there is no key "{spelling!s:.80}".{hint} To keep one of your own, start it with _.'
        )
    return key


def keyed(record: Any) -> Args:
    """A file's record under the names of `Case`. Its checks may be grouped under `expect`."""
    if isinstance(record, str):
        return {"message": record}
    if not isinstance(record, Mapping):
        raise UsageError(f'expected a case, such as {{"message": "Hello"}}, not {record!r:.80}.')
    found: Args = {}
    for spelling, value in record.items():
        if str(spelling).startswith("_"):
            continue
        grouped = str(spelling).lower() == "expect" and isinstance(value, Mapping)
        for key, item in keyed(value).items() if grouped else [(known_key(spelling), value)]:
            if key in found:
                raise UsageError(f'"{key}" is given twice. Keep one, as a list if it has several values.')
            if not read.blank(item):
                found[key] = item
    return found
