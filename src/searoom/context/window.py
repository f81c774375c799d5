"""Keeps requests within the model's window.

A request is measured on its way to the model. If it is too large, the step unwinds to here, the history is
compacted, and the step is planned again. So all that is inside sees one history, the same as in a replay.
"""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from searoom.context import summary
from searoom.context.compactors import Compactor, RuleCompactor
from searoom.context.tokens import clip, estimate, preamble, size
from searoom.core.checks import counted, functions, listed
from searoom.core.context import Context
from searoom.core.decisions import Decision
from searoom.core.errors import ModelError, StoreError
from searoom.core.events import Compacted, Remarked
from searoom.core.messages import History, Message
from searoom.core.middleware import Middleware, NextModel, NextStep, RunHandle
from searoom.core.model import Model, ModelReply, ModelRequest
from searoom.core.offload import resolved
from searoom.core.secrets import describe
from searoom.core.values import as_text

log = logging.getLogger("searoom")
SMALLEST = 256
_REFUSAL = "a refusal"


class _Full(BaseException):
    """Not an `Exception`, so that a planner's own fallbacks do not take it for a failed model."""

    def __init__(self, room: int, cause: str) -> None:
        self.room, self.cause = room, cause


@dataclass(slots=True)
class _Meter:
    shared: list[Message] | None = None
    counted: int = 0
    total: int = 0
    scale: float = 1.0
    """How far the provider's last count was above our estimate."""
    ceiling: int | None = None
    """What a refusal has shown about the window."""
    window: int | None = None
    """That of the model that planned last."""
    unwound: tuple[str, ...] | None = None
    """Why this step was planned again: once for each model's window, and once for a refusal."""
    warned: bool = False

    def may_unwind(self, cause: str) -> bool:
        return self.unwound is not None and cause not in self.unwound

    def count(self, messages: Sequence[Message]) -> int:
        if type(messages) is not History:
            return sum(map(size, messages))
        if messages.shared is not self.shared or messages.length < self.counted:
            self.shared, self.counted, self.total = messages.shared, 0, 0
        self.total += sum(map(size, messages.shared[self.counted : messages.length]))
        self.counted = messages.length
        return self.total


class ContextWindow(Middleware):
    """Compacts the history when a request would not fit, or when the model refuses it as too long.

    Args:
        tokens: A budget for a request and its reply, or one for each glob of model names. The model's own
            window counts too, where it is known.
        compactor: Writes the record of what is dropped. If it fails or says nothing, nothing is dropped.
        notes: The notes that each summary repeats.
    """

    order = -35

    def __init__(
        self,
        tokens: int | Mapping[str, int] | None = None,
        *,
        compactor: Compactor | None = None,
        notes: Sequence[str] = ("pinned", "plan", "todos"),
    ) -> None:
        self._budgets = (
            dict(tokens) if isinstance(tokens, Mapping) else {} if tokens is None else {"*": tokens}
        )
        for budget in self._budgets.values():
            counted(SMALLEST, tokens=budget)
        functions("a compactor", "ModelCompactor()", compactor)
        self._compactor = compactor or RuleCompactor()
        self._notes = listed(notes)

    def _window(self, model: Model) -> int | None:
        own = model.window
        for names, budget in self._budgets.items():
            if fnmatchcase(model.name, names):
                return min(budget, own or budget)
        return own

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        meter: _Meter = run.cache.get(self) or run.cache.setdefault(self, _Meter())
        unwound: tuple[str, ...] = ()
        while True:
            meter.unwound = unwound
            try:
                return await proceed(context)
            except _Full as full:
                room, unwound = full.room, (*unwound, full.cause)
            finally:
                meter.unwound = None
            if room:
                await self._compact(run, room)
                context = replace(context, messages=run.context().messages)

    def _fit(self, run: RunHandle, request: ModelRequest) -> int:
        """Unwind the step if the request is too large for its model. Else its size, if that matters."""
        meter: _Meter = run.cache.get(self) or run.cache.setdefault(self, _Meter())
        window, name = self._window(request.model), request.model.name
        if request.role == "planner":
            meter.window = window
        if not (window or meter.ceiling):
            return 0
        tokens = _measure(meter, request)
        limit = meter.ceiling or tokens
        if window:
            reply_room = min(request.settings.get("max_tokens") or min(window // 4, 16_000), window // 2)
            limit = min(limit, int((window - reply_room) / meter.scale))
        may_unwind = tokens > limit and meter.may_unwind(name) and meter.may_unwind(_REFUSAL)
        if may_unwind and (room := _room(run, request, limit - tokens)):
            raise _Full(room, name)
        if window and tokens > window and not meter.warned:
            meter.warned = True
            text = f"A request of about {tokens:,} tokens is over the {window:,} of {name}."
            log.warning("%s Shorten the message or the instructions, or use a larger window.", text)
            run.annotate(Remarked("context", text))
        return tokens

    async def wrap_model(self, run: RunHandle, request: ModelRequest, proceed: NextModel) -> ModelReply:
        tokens = self._fit(run, request)
        meter: _Meter = run.cache[self]
        try:
            reply = await proceed(request)
        except ModelError as error:
            if error.kind == "context" and meter.may_unwind(_REFUSAL):
                tokens = _measure(meter, request)
                if room := _room(run, request, -(tokens // 3)):
                    meter.ceiling = tokens - tokens // 3
                # Even with nothing to drop: a server's slots share one window, and it may have been full.
                if room or request.role == "planner":
                    raise _Full(room, _REFUSAL) from error
            raise
        if tokens > 500 and reply.usage.input_tokens and request.role == "planner":
            meter.scale = min(max(reply.usage.input_tokens / tokens, 1.0), 3.0)
        return reply

    async def _compact(self, run: RunHandle, room: int) -> None:
        messages = run.state.transcript.messages
        start = _tail(messages, room)
        left = room - sum(map(size, messages[start:]))
        words, earlier, rest = summary.read(run.state, messages[:start])
        if not earlier and not rest and len(words) < 2:
            return  # A lone message is sent whole, or not at all.
        opening = summary.opening(run.state, words, self._notes, min(left * 2 // 3, room * 2 // 5))
        tokens = max(min(left - estimate(opening) - 10, room // 5, 4000), 30)
        try:
            record = await resolved(self._compactor(run, earlier, rest, tokens)) if rest else earlier or "-"
            problem = "" if record and record.strip() else "it returned nothing"
        except StoreError:
            raise
        except Exception as error:
            problem = describe(error)
        if problem:
            run.annotate(
                Remarked("context", f"The history was kept, because the compactor failed: {problem}")
            )
        else:
            run.annotate(Compacted(opening + clip(record, tokens), len(messages) - start))


def _own(run: RunHandle) -> ContextWindow | None:
    return next((each for each in run.agent.middleware if isinstance(each, ContextWindow)), None)


def known_window(run: RunHandle) -> int | None:
    """The planner's window, or what a refusal in this run has shown of it."""
    own, model = _own(run) or ContextWindow(), run.agent.model
    meter: _Meter = run.cache.get(own) or _Meter()
    return meter.ceiling or meter.window or (own._window(model) if model else None)


def refit(run: RunHandle, request: ModelRequest) -> None:
    """For middleware that lies inside the window's, and turns a request to another model."""
    if own := _own(run):
        own._fit(run, request)


def _measure(meter: _Meter, request: ModelRequest) -> int:
    schema = estimate(as_text(request.schema)) if request.schema else 0
    return preamble(request.system, request.tools) + schema + meter.count(request.messages)


def _room(run: RunHandle, request: ModelRequest, change: int) -> int:
    """How large the history may be once the request changes by `change`; 0 if compaction cannot help."""
    history = run.state.transcript.messages
    if len(history) < 2 or not (request.role == "planner" or any(m is history[0] for m in request.messages)):
        return 0
    held = sum(map(size, history))
    return room if (room := max(held + change, SMALLEST)) < held else 0


def _tail(messages: Sequence[Message], room: int) -> int:
    """Where the kept messages start: never on a result, and with space left for many more steps."""
    start, used = len(messages), 0
    for place in range(len(messages) - 1, 0, -1):
        used += size(messages[place])
        if messages[place].role != "tool":
            newest = start == len(messages)
            if used > (room * 3 // 4 if newest else room // 4):
                # What a person has just said is never cut, even if it does not fit.
                return place if newest and messages[place].role == "user" else start
            start = place
    return start
