"""One caller's dealings with the server. Each protocol goes through here, so all keep the same rules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Depends, Request

from searoom import Agent, Forbidden, Media, NotFound, Resolution, SearoomError, UsageError, User
from searoom.core.errors import suggest
from searoom.core.events import TRIAL
from searoom.core.people import OPERATOR, Matter
from searoom.core.state import State
from searoom.core.store import anothers_thread
from searoom.core.values import Args, digest
from searoom.journal import loading
from searoom.journal.vault import UserVault
from searoom.runtime import RunOptions
from searoom.server.driver import Items, follow, is_decided
from searoom.server.errors import Refusal
from searoom.server.service import Service
from searoom.server.shapes import RequestView, RunView
from searoom.server.views import Viewer, actions, may_decide, took_part
from searoom.tools.define import reachable


class Visit:
    def __init__(self, service: Service, user: User) -> None:
        self.service, self.user = service, user
        self.runtime, self.driver, self.journal = service.runtime, service.driver, service.runtime.journal
        self.operator = OPERATOR in user.roles

    def agent(self, name: str, param: str = "agent") -> Agent[Any]:
        if name not in self.service.agents:
            raise Refusal(404, f'There is no agent "{name}".{suggest(name, self.service.agents)}', param)
        return self.service.agents[name]

    def whose(self, user: str | None) -> str | None:
        """The user that a listing is limited to."""
        if not self.operator and user not in (None, self.user.id):
            raise Refusal(403, "Only an operator can list another user's runs.", "user")
        return user if self.operator else self.user.id

    async def state(self, run_id: str, *, to_change: bool = False) -> State:
        """A run that the caller may not see does not exist. Its approvers may read it, but not change it."""
        if run_id.isprintable() and (info := await self.journal.info(run_id)):
            state = (await loading.current(self.journal, run_id))[1]
            if self.operator or (info.user == self.user.id and not info.parent):
                return state
            if any(
                took_part(self.user, matter) or (matter.outcome is None and may_decide(self.user, matter))
                for matter in state.docket.matters.values()
            ):
                if to_change:
                    raise Forbidden("Only the run's own user, or an operator, can do that.")
                return state
        raise Refusal(404, f'There is no run "{run_id}" that you can see.', "run_id")

    async def viewer(self, state: State) -> Viewer:
        if not state.docket.open:
            return Viewer(self.user, state, {}, {})
        agent = self.runtime.agents.get(state.started.agent)
        tools = reachable(agent.tools.values())[0] if agent else {}
        return Viewer(self.user, state, tools, await UserVault(self.journal, state.started.user.id).secrets())

    async def view(self, run_id: str) -> RunView:
        return (await self.viewer(await self.state(run_id))).run()

    async def requests(self) -> list[RequestView]:
        """The open requests that the caller may decide; for an operator, all of them. The oldest first."""
        found: list[RequestView] = []
        for info in await self.journal.runs(pending=True):
            state = (await loading.current(self.journal, info.id))[1]
            if mine := [m for m in state.docket.open.values() if self.operator or may_decide(self.user, m)]:
                found += map((await self.viewer(state)).request, mine)
        return sorted(found, key=lambda request: request.created)

    def run_id(self, key: str | None) -> str:
        """Keys are each user's own, so two users can choose the same one."""
        return os.urandom(6).hex() if key is None else "k." + digest([self.user.id, key], 24)

    async def start(
        self,
        run_id: str,
        agent: str,
        message: str,
        thread: str | None = None,
        media: Sequence[Media] = (),
        labels: Args | None = None,
        dry_run: bool = False,
    ) -> Items:
        self.check_open()
        if model := self.agent(agent).model:
            try:
                model.check()
            except SearoomError as error:  # The server's fault, and not for the caller to read.
                raise SearoomError(str(error)) from error
        earlier = await self.journal.runs(thread=thread, limit=1) if thread else []
        if earlier and earlier[0].user != self.user.id:
            raise Refusal(403, str(anothers_thread(earlier[0].thread)), "thread")
        if thread and not earlier and "." in thread:
            # Ids that can be foreseen, such as those of an objective's runs, have one, and must stay free.
            raise Refusal(422, 'thread: The name of a new thread cannot have a ".".', "thread")
        options = RunOptions(
            user=self.user, run_id=run_id, thread=thread, media=media, labels=labels or {}, dry_run=dry_run
        )
        return await self.driver.start(run_id, agent, message, options)

    async def resume(self, state: State) -> Items:
        check_no_trial(state)
        self.check_open()
        return await self.driver.resume(await loading.find(self.journal, state.id))

    async def decide(self, request_id: str, word: Resolution) -> Items:
        """Record the caller's word, go on with the run if it now can, and follow it."""
        run_id = request_id.rpartition(":")[0]
        missing = Refusal(404, f'There is no request "{request_id}" that you can see.', "request_id")
        try:
            state = await self.state(run_id)
        except Refusal:
            raise missing from None
        if (matter := state.docket.matters.get(request_id)) is None:
            raise missing
        if matter.outcome is None and not may_decide(self.user, matter):
            needs = Viewer(self.user, state, {}, {}).request(matter).waits_for
            raise Forbidden(f'You may not decide the request "{request_id}". It needs {needs}.')
        check_no_trial(state)
        if word.args is not None and matter.outcome is None and "approve" in actions(matter):
            await self._edit(matter, word)
        else:
            await self.runtime.resolve(request_id, word)
        info = await loading.find(self.journal, run_id)
        if (
            info.agent in self.runtime.agents
            and not (self.driver.draining or state.started.private)
            and await is_decided(self.runtime, info)
        ):
            return await self.driver.resume(info)
        return follow(self.runtime, run_id, info.seq)

    async def _edit(self, matter: Matter, word: Resolution) -> None:
        request = matter.request
        try:
            await self.runtime.resolve(request.id, word)
        except UsageError as error:
            state = (await loading.current(self.journal, request.run_id))[1]
            if isinstance(error, Forbidden | NotFound) or request.id not in state.docket.open:
                raise
            raise Refusal(422, str(error), "args") from error

    def needs_role(self, role: str) -> None:
        """An operator has every role."""
        if not self.operator and role not in self.user.roles:
            raise Forbidden(f'This needs the role "{role}"' + f' or "{OPERATOR}"' * (role != OPERATOR) + ".")

    def check_open(self) -> None:
        if self.driver.draining:
            raise Refusal(503, "The server is shutting down. Try again.", retry_after=1)


def check_no_trial(state: State) -> None:
    if TRIAL in state.started.labels:
        raise UsageError(
            f'The run "{state.id}" is an eval\'s trial, which only it can drive. Run the eval again.'
        )


async def visit(request: Request) -> Visit:
    return Visit(request.app.state.service, request.scope["searoom.user"])


async def _operator(request: Request) -> Visit:
    caller = await visit(request)
    caller.needs_role(OPERATOR)
    return caller


Caller = Annotated[Visit, Depends(visit)]
Operator = Annotated[Visit, Depends(_operator)]
