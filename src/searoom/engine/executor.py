"""Takes one call through middleware and validation to its recorded result.

Whether a call happened is the executor's word. Middleware can change what is said about a call, but not
that, and it can neither repeat a write nor swallow what stops the run.
"""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from searoom.core.errors import RunError, StoreError, ToolError, suggest
from searoom.core.events import Returned
from searoom.core.messages import Call
from searoom.core.middleware import NextTool
from searoom.core.placeholders import conceal, reveal
from searoom.core.secrets import describe
from searoom.core.tools import Result, Tool
from searoom.core.trail import CallRecord
from searoom.core.values import Args, as_text, jsonable, shorten
from searoom.engine.effects import Effects
from searoom.journal import limits

if TYPE_CHECKING:
    from searoom.engine.run import ActiveRun


async def perform(run: ActiveRun, record: CallRecord, tool: Tool | None) -> None:
    """Record a result for the call, or raise `Suspended`."""
    if run.top.interrupted:
        raise asyncio.CancelledError
    for each in run.lineage:
        allowed = each.agent.budget.tool_calls
        if (
            allowed is not None
            and not record.attempt
            and each.usage().tool_calls + each.calls_in_flight >= allowed
        ):
            raise each.agent.budget.exhausted("tool_calls")
    call, recalls = Execution(run, record, tool), run.untrusted_recalls
    for each in run.lineage:
        each.calls_in_flight += 1
    try:
        result = await call.through_middleware()
    finally:
        for each in run.lineage:
            each.calls_in_flight -= 1
    if record.checked and call.happened is False:
        await limits.release(run.journal.db, run.state.call_key(record.path))
    if record.nested:
        await run.abandon("The call that made this one ended first.", under=record.path + ".")
    if run.top.state.docket.open:
        run.top.withdraw(record.subject)
    # What a tool has read, it may pass on.
    has_read = run.untrusted_recalls > recalls or bool(record.nested and run.state.trail.untrusted)
    untrusted = result.untrusted or call.untrusted or has_read
    args = None if call.args == record.args else call.args
    media = tuple(result.media)
    run.record(
        Returned(record.path, record.tool, result.value, result.status, call.happened, untrusted, media, args)
    )
    await run.flush()


class Execution(Effects):
    def __init__(self, run: ActiveRun, record: CallRecord, tool: Tool | None) -> None:
        super().__init__(run, record)
        self.tool = tool
        self.writing: asyncio.Future[Result] | None = None
        self.stopped: BaseException | None = None

    async def through_middleware(self) -> Result:
        run, record = self.run, self.record
        call = record.call
        if call.error:
            return Result(call.error, "invalid")
        if run.top.state.docket.about and (matter := run.matter(record.subject)) and matter.edit is not None:
            call = replace(call, args=matter.edit)
        proceed: NextTool = run.wrapped(run.tool_wrappers, self.proceed)
        try:
            if run.tool_wrappers:
                call = Call(call.tool, jsonable(call.args), call.id)
            result = await proceed(call)
            if run.tool_wrappers and type(result.value) is not str:
                result = replace(result, value=jsonable(result.value))
        except Exception as error:
            if isinstance(error, RunError | StoreError) and not self.writing:
                raise
            result = Result(f"Middleware stopped the call: {describe(error)}", "error")
        finally:
            if self.writing and not self.writing.done():
                await self._outlast(self.writing)
        if self.stopped:
            raise self.stopped
        if record.attempt and self.writing is None:
            return self.unknown("It was interrupted, and can no longer be run as it was.")
        if self.writing and self.happened and result.status != "ok":
            return replace(result, value=f"The call did run, so do not repeat it. {as_text(result.value)}")
        return result

    async def _outlast(self, writing: asyncio.Future[Result]) -> None:
        """Middleware may give up on a write that it let through, but its outcome must still be known."""
        task = asyncio.current_task()
        try:
            if not (task and task.cancelling()):
                await asyncio.wait([writing])
        finally:
            if writing.cancel():
                await asyncio.wait([writing])

    async def proceed(self, call: Call) -> Result:
        tool = self.tool
        if self.writing is None:
            if tool is None:
                names = (spec.name for spec in self.run.offered)
                return Result(
                    f'There is no tool "{shorten(call.tool, 80)}".{suggest(call.tool, names)}', "invalid"
                )
            if call.tool != self.record.tool:
                return Result("Middleware may change a call's arguments, but not its tool.", "invalid")
            if tool.spec.effect == "read" and not self.record.attempt:
                return await self._execute(tool, call.args)
            self.writing = asyncio.ensure_future(self._execute(tool, call.args))
        try:
            return await asyncio.shield(self.writing)
        except asyncio.CancelledError:
            if not self.run.top.interrupted:
                raise
            # The run is being cancelled. If the write finishes all the same, its result is kept.
            self.writing.cancel()
            await asyncio.wait([self.writing])
            return self.writing.result()

    async def _execute(self, tool: Tool, args: Args) -> Result:
        try:
            if tool.reveal:
                self.secrets = await self.run.vault.secrets()
            if problem := self._validate(tool, args):
                changed = "It was interrupted, and its arguments are no longer valid."
                return self.unknown(changed) if self.record.attempt else Result(problem, "invalid")
            result = await (self.write(tool) if self.writing else self.read(tool))
        except asyncio.CancelledError:
            raise
        except BaseException as stop:
            self.stopped = stop
            return Result("The call has not finished.", "cancelled")
        return replace(result, value=conceal(result.value, self.secrets)) if self.secrets else result

    def _validate(self, tool: Tool, raw: Args) -> str:
        record = self.record
        try:
            self.args, self.kwargs = self._bind(tool, raw)
            # Validation can make up values, such as a fresh id. What was approved or attempted must stand.
            if (record.checked or record.attempt) and self.args != record.args:
                if record.attempt or self._bind(tool, raw)[0] != self.args:
                    self.args, self.kwargs = self._bind(tool, record.args)
                if record.attempt and self.args != record.args:
                    raise ToolError("The arguments have changed.")
        except Exception as error:
            self.args = record.args
            return str(conceal(describe(error), self.secrets))
        return ""

    def _bind(self, tool: Tool, args: Args) -> tuple[Args, dict[str, Any]]:
        if not self.secrets:
            return tool.bind(args)
        revealed = {name: reveal(args[name], self.secrets) for name in tool.reveal if name in args}
        checked, kwargs = tool.bind(args | revealed)
        return conceal(checked, self.secrets), kwargs
