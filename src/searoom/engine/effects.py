"""Runs a validated call, at most once per effect.

Invariants:
- A write starts only after its intent is on disk, and each intent has just passed the gate.
- A write with an intent and no result runs again only if it is idempotent or is known not to have happened.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from searoom.core.errors import InDoubt, RunError, StoreError, ToolError
from searoom.core.events import Attempted, Remarked
from searoom.core.messages import Media
from searoom.core.placeholders import conceal
from searoom.core.secrets import describe
from searoom.core.tools import Result, Tool
from searoom.core.trail import CallRecord
from searoom.core.values import jsonable, shorten
from searoom.engine import gate
from searoom.engine.invoke import TimedOut, invoke, is_over
from searoom.engine.scope import NestedFailure, Unfinished
from searoom.journal.process import this_process

if TYPE_CHECKING:
    from searoom.engine.run import ActiveRun

ATTEMPTS = 3
_UNWOUND = (
    "It stopped after making calls of its own, and running it again would repeat whatever else it did."
    ' If it does nothing else, settle it as not having happened, and declare it effect="read".'
)


class Effects:
    def __init__(self, run: ActiveRun, record: CallRecord) -> None:
        self.run, self.record = run, record
        self.args, self.kwargs = record.args, dict[str, Any]()
        self.secrets: dict[str, str] = {}
        self.happened: bool | None = None if record.attempt else False
        self.untrusted = False

    async def read(self, tool: Tool) -> Result:
        if denial := await self._gate(tool):
            return denial
        for _ in range(ATTEMPTS):
            try:
                value = await self._invoke(tool, tool.function)
            except Unfinished:
                continue  # Running it again recovers the writes below it.
            except (RunError, StoreError):
                raise
            except Exception as error:
                self.untrusted = tool.untrusted
                return Result(
                    describe(error), "error", transient=isinstance(error, ConnectionError | TimeoutError)
                )
            return self._succeeded(tool, value)
        self.happened = None
        return self.unknown("It keeps stopping while a write that it made is under way.")

    async def write(self, tool: Tool) -> Result:
        run, record = self.run, self.record
        why, tries = _UNWOUND if record.nested else "Its process stopped before a result was recorded.", 0
        while True:
            if record.attempt and (known := await self._recover(tool, record.attempt, why, tries)):
                return known
            async with run.top.writing:
                await run.top.flush(always=True)
                await run.host.obey_cancel(run.top)
                if denial := await self._gate(tool):
                    refused = f"{why} It may not be tried again: {denial.value}"
                    return denial if self.happened is False else self.unknown(refused)
                if run.state.started.dry_run:
                    return _rehearsed(record)
                run.record(Attempted(record.path, self.args, this_process(), tool.idempotent))
            uncertain, self.happened, tries = self.happened is None, None, tries + 1
            await run.flush()
            await run.journal.sync()
            try:
                return self._succeeded(tool, await self._invoke(tool, tool.function))
            except (RunError, StoreError):
                raise
            except Exception as error:
                why, self.untrusted = describe(error), tool.untrusted
                # A nested call's failure says nothing of what the tool did before it.
                if isinstance(error, ToolError) and not isinstance(error, NestedFailure):
                    if uncertain:
                        return self.unknown(
                            f"One attempt ended with no result, and the next was refused: {why}"
                        )
                    self.happened = False
                    return Result(why, "error")
                if not tool.declared and not isinstance(error, TimedOut | Unfinished):
                    return Result(why, "error")

    async def _recover(self, tool: Tool, attempt: Attempted, why: str, tries: int) -> Result | None:
        """The result of an attempt whose outcome was lost, or `None` if the write may run again."""
        run, record = self.run, self.record
        if settled := self._settled():
            return settled
        if self.happened is None and tool.check:
            # Asked first, because an attempt that ends while the check runs may have happened unseen.
            over = is_over(run, attempt)
            try:
                found = await self._invoke(tool, tool.check, aside=True)
            except Exception as error:
                why = f"{why} Its check failed too: {describe(error)}"
            else:
                # An empty value may be the call's result, or mean "none found". Neither is safe to assume.
                if isinstance(found, int | float | str | list | tuple | set | dict) and not found:
                    why = f"{why} Its check gave {found!r}, where it should give the result or None."
                elif found is not None:
                    return self._succeeded(tool, found)
                elif over:
                    self.happened = False
                else:
                    why = f"{why} Its check finds nothing yet, but the attempt may still be running."
        repeatable = tool.idempotent and attempt.idempotent and not run.matter(self._doubt)
        if self.happened is None and not (repeatable and tries < ATTEMPTS):
            return self.unknown(why)
        if tries >= ATTEMPTS:
            return Result(why, "error")
        run.top.withdraw(self._doubt)
        run.record(
            Remarked(
                "retry", conceal(f"{record.tool} runs again. {why}", self.secrets), {"path": record.path}
            )
        )
        await asyncio.sleep(0.05 * tries**2)
        return None

    def unknown(self, why: str) -> Result:
        """Nobody here can tell whether the call happened, so a person must."""
        if settled := self._settled():
            return settled
        if self.happened is False:
            return Result("A person confirmed that this call did not happen.", "error")
        record, matter = self.record, self.run.matter(self._doubt)
        if matter is None or matter.outcome:
            text = conceal(f"Did {record.tool} happen? {why}", self.secrets)
            self.run.request(self._doubt, "in_doubt", text, tool=record.tool, args=record.args)
        raise InDoubt

    @property
    def _doubt(self) -> str:
        return f"{self.record.subject}!{self.record.attempts}"

    def _settled(self) -> Result | None:
        matter = self.run.matter(self._doubt)
        if matter and (word := matter.outcome) and word.action == "settle":
            self.happened = word.happened
            if word.happened:
                return Result(
                    "A person confirmed that this call happened." if word.result is None else word.result
                )
        return None

    async def _gate(self, tool: Tool) -> Result | None:
        run = self.run
        if not (run.policies or tool.confirm or run.top.state.docket.matters or run.state.trail.rejections):
            return None
        try:
            denial = await gate.admit(run, self.record, tool, self.args, partial(self._preview, tool))
        except ToolError as hopeless:
            return Result(describe(hopeless), "error")
        return Result(f"Denied. {denial}", "denied") if denial else None

    async def _preview(self, tool: Tool) -> str:
        if tool.preview is None:
            return ""
        try:
            text = str(await self._invoke(tool, tool.preview, aside=True))
        except ToolError:
            raise
        except Exception as error:
            text = f"(No preview: {describe(error)})"
        return shorten(conceal(jsonable(text), self.secrets), 50_000)

    def _invoke(self, tool: Tool, function: Callable[..., Any], aside: bool = False) -> Awaitable[Any]:
        return invoke(self.run, self.record, function, self.kwargs, tool.timeout, self.secrets, aside=aside)

    def _succeeded(self, tool: Tool, value: Any) -> Result:
        if isinstance(value, Media):
            value = Result("", media=(value,))
        given = value if isinstance(value, Result) else None
        self.untrusted = tool.untrusted or bool(given and given.untrusted)
        # A write that reports its own failure may have done part of its work.
        self.happened = None if given and given.status != "ok" and self.record.attempt else True
        try:
            if given:
                return replace(given, value=jsonable(given.value), untrusted=self.untrusted)
            return Result(jsonable(value), "ok", self.untrusted)
        except Exception as error:
            return Result(f"The call ran, but its result cannot be stored: {describe(error)}")


def _rehearsed(record: CallRecord) -> Result:
    asks = record.checked is not None and record.checked.action == "ask"
    return Result(
        f"Dry run: this call would {'wait for approval' if asks else 'run'}. Go on as if it had.", "dry"
    )
