"""Python that the model writes, run in Monty, whose only way out is a gated call to a tool.

After a wait or a crash the code runs again from its start, and calls that finished return their recorded
results. So it must do the same each time: its clock is fixed, its random numbers are seeded, and parallel
calls come back together and in order.
"""

from __future__ import annotations

import ast
import asyncio
import re
import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from searoom import Tool, ToolContext, ToolError, UsageError, tool
from searoom.core import offload
from searoom.core.errors import require, suggest
from searoom.core.values import Args, as_text, jsonable, shorten
from searoom.models import ToolSpec
from searoom.tools.define import ToolLike, flatten

NAME = "run_code"
OUTPUT = 12_000
SLEEP = 60.0
Asked = tuple[str, Any, Args]
_SLEEPS = ("time.sleep", "asyncio.sleep")
_ABOUT = (
    "Run Python that calls {which} as functions, to loop, filter or calculate. You get what it prints and"
    " its last expression. A failed call raises RuntimeError. No files or packages; nothing is kept."
)


def run_code(tools: Sequence[ToolLike] = (), *, timeout: float = 10, max_memory: int = 2**28) -> Tool:
    """A tool that runs the model's Python, which can call other tools. It needs the "code" extra.

    Args:
        tools: What the code may call. The default is the agent's other tools.
        timeout: How long it may compute, in seconds. Time in tools does not count.
        max_memory: Its heap, in bytes.
    """
    monty = require("pydantic_monty", "code")
    given = [each for each in flatten(tools) if isinstance(each, Tool)]
    if len(given) != len(list(flatten(tools))):
        raise UsageError(
            "run_code takes no toolset. Give it to the agent, and call run_code() with no tools."
        )

    async def run(ctx: ToolContext, code: str) -> Any:
        offered = (ctx.handle.tool(spec.name) for spec in ctx.handle.context().tools if spec.name != NAME)
        program = _Program(ctx, code, given or [each for each in offered if each])
        now = datetime.fromtimestamp(await ctx.recall("now", time.time), UTC)
        limits = {"max_feed_duration_secs": timeout, "max_memory": max_memory}
        fixed = {"datetime": now, "random_start": {"seed": ctx.idempotency_key}, "sleep": "call_host"}
        # Not Monty's async API, whose threads can abort a process that exits just after using it.
        return await offload.in_thread(lambda: program.run(monty, limits=limits, os_policy=fixed))

    about = _ABOUT.format(which="the tools below" if given else "your other tools")
    about += "".join(f"\n{_signature(each.spec)}" for each in given)
    return tool(run, name=NAME, description=about, effect="read", uses=given)


def _identifier(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name)


def _stand_in(name: str) -> Any:
    """What code gets when it names a tool without calling it. Monty reports calls to it under this name."""

    def function() -> None: ...

    function.__name__ = name
    return function


def _signature(spec: ToolSpec) -> str:
    shape = {
        key: value for key, value in spec.parameters.items() if key in ("properties", "required", "$defs")
    }
    return f"{_identifier(spec.name)}: {spec.description} {as_text(shape)}"


class _Program:
    def __init__(self, ctx: ToolContext, code: str, tools: Sequence[Tool]) -> None:
        self.ctx, self.code = ctx, code
        self.tools = {_identifier(each.name): each for each in tools}
        self.loop = asyncio.get_running_loop()
        self.printed, self.slept = "", 0.0
        self.writes: Counter[str] = Counter()
        self.failures: list[str] = []
        self.waiting: dict[int, Asked] = {}

    def _print(self, stream: str, text: str) -> None:
        self.printed += text[: max(OUTPUT + 1 - len(self.printed), 0)]

    def _awaits(self) -> bool:
        try:
            return any(isinstance(node, ast.Await) for node in ast.walk(ast.parse(self.code)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False  # Monty will say what is wrong.

    def run(self, monty: Any, **settings: Any) -> str:
        try:
            with monty.Monty() as pool, pool.checkout(**settings) as session:
                value = self._drive(monty, session)
            return self.report("" if value is None else as_text(jsonable(value))) or "It printed nothing."
        except (monty.MontyError, ValueError) as error:
            problem = error.display() if hasattr(error, "display") else str(error)
            raise ToolError(self.report(problem[-2000:], failed=True)) from None

    def _drive(self, monty: Any, session: Any) -> Any:
        """Tools are plain functions, or, in code that has an `await`, coroutines."""
        awaits = self._awaits()
        names = {name: _stand_in(name) for name in self.tools}
        step = session.feed_start(self.code, print_callback=self._print, external_lookup=names)
        while not isinstance(step, monty.MontyComplete):
            name = getattr(step, "function_name", "")
            if isinstance(step, monty.FutureSnapshot) and self.waiting:
                calls, self.waiting = self.waiting, {}
                step = step.resume(dict(zip(calls, self._together(*calls.values()), strict=True)))
            elif not name or (step.is_os_function and name not in _SLEEPS):
                step = step.resume_auto()
            elif name not in self.tools and name not in _SLEEPS:
                unknown = NameError(f"name '{name}' is not defined.{suggest(name, self.tools)}")
                step = step.resume({"exception": unknown})
            elif name == "asyncio.sleep" or (awaits and name != "time.sleep"):
                self.waiting[step.call_id] = name, step.args, step.kwargs
                step = step.resume({"future": ...})
            else:
                step = step.resume(*self._together((name, step.args, step.kwargs)))
        return step.output

    def _together(self, *calls: Asked) -> list[Any]:
        """Make calls on the event loop, and let all end before a wait for a person unwinds the code."""

        async def gather() -> list[Any]:
            return [*await asyncio.gather(*(self._call(*each) for each in calls), return_exceptions=True)]

        results = asyncio.run_coroutine_threadsafe(gather(), self.loop).result()
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return results

    async def _call(self, name: str, positional: Any, named: Args) -> dict[str, Any]:
        if name in _SLEEPS:
            if not self.slept + positional[0] <= SLEEP:
                return {"exception": TimeoutError(f"Code may sleep for {SLEEP:g} s in all.")}
            self.slept += max(positional[0], 0)
            await asyncio.sleep(positional[0])
            return {"return_value": None}
        chosen = self.tools[name]
        parameters = list(chosen.spec.parameters.get("properties", {}))[: len(positional)]
        if len(parameters) < len(positional) or named.keys() & set(parameters):
            return {"exception": TypeError(f"{name}() got too many arguments. Pass them by name.")}
        try:
            args = jsonable(dict(zip(parameters, positional, strict=True)) | named)
        except ValueError as error:
            return {"exception": TypeError(f"{name}() takes only JSON values: {error}")}
        try:
            value = await self.ctx.call(chosen, **args)
        except ToolError as error:
            self.failures.append(f"{name}: {shorten(str(error), 200)}")
            return {"exception": RuntimeError(str(error))}
        self.writes[name] += chosen.spec.effect == "write"
        return {"return_value": value}

    def report(self, ending: str, *, failed: bool = False) -> str:
        """Code can catch a denial, and can fail after a write. The model is told of both."""
        room = 1500 if failed else OUTPUT
        notes = [shorten(self.printed, room).rstrip(), shorten(ending, OUTPUT)]
        if self.waiting:
            notes.append(
                f"[Never awaited, so not run: {', '.join(each[0] for each in self.waiting.values())}]"
            )
        if failed and +self.writes:
            made = ", ".join(f"{name} x{count}" for name, count in (+self.writes).items())
            notes.insert(0, f"[These calls did happen, so do not repeat them: {made}]")
        if self.failures and not failed:
            notes.append(f"[Failed calls ({len(self.failures)}): {'; '.join(self.failures[:5])}]")
        return "\n".join(filter(None, notes))
