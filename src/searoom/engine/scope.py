"""What a running tool can do through its context: gated calls, child runs, questions and notes.

A tool that waits or crashes runs again from its start. Its nested calls are matched to the recorded ones
by tool and arguments, and those that finished return their recorded results.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from searoom.core.agent import AgentSpec
from searoom.core.errors import Diverged, InDoubt, Suspended, ToolError
from searoom.core.events import Nested, Noted, Returned
from searoom.core.model import ModelReply
from searoom.core.offload import resolved
from searoom.core.placeholders import conceal
from searoom.core.state import State
from searoom.core.tools import Tool
from searoom.core.trail import CallRecord
from searoom.core.values import Args, Json, as_text, digest, jsonable

if TYPE_CHECKING:
    from searoom.engine.run import ActiveRun

MAX_DEPTH = 8


class NestedFailure(ToolError):
    pass


class Unfinished(Exception):
    """A tool stopped while a write that it had made was under way."""


def gravest(stops: Iterable[object]) -> BaseException | None:
    """Of what parallel calls raised, the one that decides: a failure, then a doubt, then a wait."""
    errors = [stop for stop in stops if isinstance(stop, BaseException)]
    return min(errors, key=lambda each: isinstance(each, Suspended) + (type(each) is Suspended), default=None)


class Scope:
    def __init__(self, run: ActiveRun, record: CallRecord, fresh: bool, secrets: Mapping[str, str]) -> None:
        self._secrets = secrets
        self.handle, self.record, self.path = run, record, record.path
        self._unmatched = [] if fresh else list(record.nested)
        self._tasks: list[asyncio.Task[Any]] = []
        self._stops: list[BaseException] = []
        self._questions = 0
        self._prompts: list[str] = []
        self._closed = False

    @property
    def idempotency_key(self) -> str:
        return self.handle.state.call_key(self.path)

    def _storable(self, value: Any) -> Json:
        """A real value that the tool was shown goes on as its placeholder."""
        return conceal(jsonable(value), self._secrets)

    async def supervise(self, body: Awaitable[Any]) -> Any:
        """Run the tool's body, outlast its nested calls, and raise whatever stopped one of them."""
        value, error = None, None
        try:
            try:
                value = await body
            except asyncio.CancelledError:
                raise
            except BaseException as caught:
                error = caught
            self._closed = True
            if self._tasks:
                await asyncio.wait(self._tasks)
        finally:
            self._closed = True
            if running := [task for task in self._tasks if task.cancel()]:
                await asyncio.wait(running)
        if stop := gravest(self._stops):
            raise stop
        self.check_finished()
        if error:
            raise error
        return value

    def check_finished(self) -> None:
        if self._writing_below(self.record.nested):
            raise Unfinished("A write that it made is under way.")

    def _writing_below(self, records: Iterable[CallRecord]) -> bool:
        family = self.handle.top.family
        return any(
            (record.attempt and not record.returned)
            or self._writing_below(record.nested)
            or (record.child in family and self._writing_below(_outermost(family[record.child])))
            for record in records
        )

    async def call(self, tool: Tool | str, args: Args) -> Json:
        from searoom.engine.executor import perform

        run = self.handle
        chosen = run.tool(tool) if isinstance(tool, str) else tool
        repeatable = chosen is None or chosen.spec.effect == "read"
        record = self._nest(tool if isinstance(tool, str) else tool.name, self._storable(args), repeatable)
        return await self._outcome(record, lambda: perform(run, record, chosen))

    async def run(self, agent: AgentSpec, message: str) -> Any:
        record = self._nest(agent.name, {"message": self._storable(message)}, False, child=True)
        output = await self._outcome(record, lambda: self._delegate(record, agent))
        return agent.output.parse(output) if agent.output else output

    async def _delegate(self, record: CallRecord, agent: AgentSpec) -> None:
        from searoom.engine.loop import drive

        run = self.handle
        child = await run.host.child(run, record, agent)
        run.children[child.id] = child
        try:
            await drive(child)
        finally:
            del run.children[child.id]
        state = child.state
        if state.status == "waiting":
            await run.top.flush()
            doubts = (matter.request for matter in run.top.state.docket.open.values())
            raise (
                InDoubt
                if any(r.kind == "in_doubt" and r.subject.startswith(child.id) for r in doubts)
                else Suspended
            )
        run.top.withdraw(child.id)
        done, untrusted = state.status == "done", bool(state.trail.untrusted)
        value = state.output if done else f"{agent.name} failed: {state.error}"
        run.record(
            Returned(
                record.path,
                agent.name,
                value,
                "ok" if done else "error",
                done,
                untrusted,
                usage=child.usage(),
            )
        )

    def _nest(self, name: str, args: Args, repeatable: bool, child: bool = False) -> CallRecord:
        run = self.handle
        if self._closed:
            raise Suspended
        if self.path.count(".") > MAX_DEPTH or (child and len(run.lineage) > MAX_DEPTH):
            raise NestedFailure(f"Calls and child runs may nest {MAX_DEPTH} deep at most.")
        similar = [each for each in self._unmatched if each.tool == name and bool(each.child) == child]
        if same := next((each for each in similar if each.call.args == args), None):
            self._unmatched.remove(same)
            return same
        if similar and not repeatable:
            self._stops.append(
                Diverged(
                    f"{self.record.tool} ran again, and called {name} with other arguments than before."
                    " Take times and random values through ctx.recall, so that they stay the same."
                )
            )
            raise self._stops[-1]
        path = f"{self.path}.{len(self.record.nested) + 1}"
        run.record(Nested(path, name, args, f"{run.id}~call{path}" if child else ""))
        return run.state.calls[path]

    async def _outcome(self, record: CallRecord, work: Callable[[], Coroutine[Any, Any, None]]) -> Json:
        async def guarded() -> BaseException | None:
            try:
                await work()
            except asyncio.CancelledError:
                raise
            except BaseException as stop:
                self._stops.append(stop)
                return stop
            return None

        if record.returned:
            await asyncio.sleep(0)  # Parallel branches take turns, as they did the first time.
        else:
            self._tasks.append(asyncio.ensure_future(guarded()))
            if stop := await asyncio.shield(self._tasks[-1]):
                raise stop
        if record.status not in ("ok", "dry"):
            raise NestedFailure(as_text(record.result))
        return jsonable(record.result)

    async def ask(self, question: str) -> str:
        self._questions += 1
        try:
            return self.handle.ask(
                f"{self.path}?{self._questions}", "question", self._storable(question)
            ).text
        except Suspended as stop:
            self._stops.append(stop)
            raise

    async def generate(self, prompt: str, system: str, **options: Any) -> ModelReply:
        prompt, system = self._storable([prompt, system])
        asked = digest([prompt, system, options["role"], options["schema"], options["settings"]])
        self._prompts.append(asked)
        key = f"{self.path}:{asked}:{self._prompts.count(asked)}"
        return await self.handle.generate(prompt, system=system, key=key, **options)

    async def note(self, changes: Mapping[str, Json]) -> None:
        self.handle.annotate(Noted(self._storable(changes)))
        await self.handle.flush()

    async def recall(self, key: str, look_up: Callable[[], Any]) -> Json:
        async def storable() -> Json:
            return self._storable(await resolved(look_up()))

        value = await self.handle.recall(f"{self.path}:{key}", storable)
        await self.handle.flush()
        return value


def _outermost(state: State) -> list[CallRecord]:
    return state.current.calls if state.current else []
