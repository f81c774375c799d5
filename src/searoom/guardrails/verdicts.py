"""What a guard is asked, what it can say, and how several guards' words add up."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, Protocol, cast, get_args

from searoom.core import offload, placeholders
from searoom.core.checks import listed
from searoom.core.durations import Duration, duration
from searoom.core.errors import ModelError, RunError, StoreError, UsageError, suggest
from searoom.core.events import Remarked
from searoom.core.middleware import RunHandle
from searoom.core.people import Need, User
from searoom.core.secrets import describe
from searoom.core.values import Json, as_text, frozen

Stage = Literal["input", "arguments", "result", "output"]
Action = Literal["pass", "redact", "disclaim", "confirm", "authorise", "refuse"]
REFUSAL = "I can't help with that."
UNCHECKED = "A safety check could not be made, so I stopped here."


@frozen
class Subject:
    """What a guard is asked about, with placeholders for redacted values. Made by `Guardrails`."""

    stage: Stage
    """`input`, `arguments`, `result` or `output`."""
    value: Json
    """A person's words, a call's arguments, its result, or the answer."""
    run: RunHandle = field(repr=False)
    """The run, through which a guard can call a model."""
    tool: str = ""
    """The tool's name, for arguments and results."""

    @property
    def text(self) -> str:
        """The value as text, or else as JSON."""
        return as_text(self.value)

    @property
    def user(self) -> User:
        """Whose run it is."""
        return self.run.user

    async def revealed(self) -> Json:
        """The value with real values in place of placeholders. Keep it from models."""
        return placeholders.reveal(self.value, await self.run.vault.secrets())


@frozen
class Verdict:
    """A guard's word. It is also a guard itself: one that always says this."""

    action: Action
    """`pass`, `redact`, `disclaim`, `confirm`, `authorise` or `refuse`."""
    text: str = ""
    """The disclaimer, the question for whoever must approve, or the refusal."""
    _: KW_ONLY
    roles: Sequence[str] = ()
    """The roles that may authorise. The run's own user never may."""
    users: Sequence[str] = ()
    """The ids of other people who may authorise."""
    timeout: Duration | None = None
    """How long a request may stay undecided before it is rejected."""
    values: Mapping[str, str] = field(default_factory=dict, repr=False)
    """What to redact, each with its kind: `{"Ann Lee": "name"}`."""

    def __post_init__(self) -> None:
        if self.action not in (known := get_args(Action)):
            raise UsageError(f'A verdict cannot be "{self.action}".{suggest(str(self.action), known)}')
        for name in ("roles", "users"):
            object.__setattr__(self, name, listed(getattr(self, name)))
        if self.timeout is not None:
            object.__setattr__(self, "timeout", duration("timeout", self.timeout))
        if (self.action == "authorise") != bool(self.roles or self.users):
            raise UsageError('Name approvers in Verdict("authorise", roles=[...]), and in no other verdict.')
        if self.action == "disclaim" and not self.text:
            raise UsageError('Give the disclaimer: Verdict("disclaim", "...").')
        if self.action == "redact" and not (self.values and all(self.values)):
            raise UsageError('Say what to hide: Verdict("redact", values={"Ann Lee": "name"}).')

    async def __call__(self, subject: Subject) -> Verdict:
        return self


class Guard(Protocol):
    """Gives a verdict on what goes into or comes out of a run."""

    def __call__(self, subject: Subject, /) -> Awaitable[Verdict | None] | Verdict | None:
        """`None` if it is unsure, which lets the subject pass unless a `Fallback` has another to ask."""


@dataclass(slots=True)
class Ruling:
    """All the verdicts on one subject, in a form that may be journaled."""

    refusal: str = ""
    disclaimers: list[str] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)
    asks: list[tuple[str, Sequence[str], Sequence[str], float | None]] = field(default_factory=list)

    @property
    def question(self) -> str:
        return " ".join(dict.fromkeys(text for text, *_ in self.asks if text))

    @property
    def needs(self) -> list[Need]:
        return [
            Need(f"guardrail-{number}", text, tuple(roles), tuple(users), timeout=timeout)
            for number, (text, roles, users, timeout) in enumerate(self.asks, 1)
        ]

    async def redacted(self, run: RunHandle, value: Json) -> Json:
        if not self.placeholders:
            return value
        secrets = await run.vault.secrets()
        return placeholders.conceal(value, {each: secrets[each] for each in self.placeholders})


async def _asked(guard: Guard, subject: Subject) -> object:
    """A plain function gets a thread: on the loop it would hold up every run, and could not be timed out."""
    is_async_object = inspect.iscoroutinefunction(type(guard).__call__)
    return await offload.call(guard.__call__ if is_async_object else guard, subject)


async def judge(guards: Iterable[Guard], subject: Subject, timeout: float) -> Ruling:
    """Ask each guard in turn, up to the first refusal. One that fails, or is too slow, refuses."""
    run, ruling = subject.run, Ruling()
    for guard in guards:
        name = getattr(guard, "__name__", type(guard).__name__)
        about = f"the {subject.stage}" + (f" of {subject.tool}" if subject.tool else "")
        try:
            async with asyncio.timeout(timeout):
                verdict = await _asked(guard, subject)
            if verdict is not None and not isinstance(verdict, Verdict):
                raise TypeError(f"it returned {type(verdict).__name__}, not a Verdict or None")
        except Exception as error:
            if isinstance(error, StoreError | RunError) and not isinstance(error, ModelError):
                raise
            why = placeholders.conceal(describe(error), await run.vault.secrets())
            why = f"no verdict after {timeout:g} s" if why == "TimeoutError" else why
            run.annotate(Remarked("guardrail", f"{name} failed, which blocks {about}: {why}"))
            return Ruling(UNCHECKED)
        if verdict is None or verdict.action == "pass":
            continue
        run.annotate(Remarked("guardrail", f"{name} on {about}: {verdict.action}"))
        text = verdict.text and placeholders.conceal(verdict.text, await run.vault.secrets())
        if verdict.action == "refuse":
            return Ruling(text or REFUSAL)
        if verdict.action == "disclaim":
            ruling.disclaimers.append(text)
        elif verdict.action == "redact":
            ruling.placeholders += [await run.vault.hide(kind, real) for real, kind in verdict.values.items()]
            subject = Subject(subject.stage, await ruling.redacted(run, subject.value), run, subject.tool)
        else:
            ruling.asks.append((text, verdict.roles, verdict.users, cast(float | None, verdict.timeout)))
    return ruling
