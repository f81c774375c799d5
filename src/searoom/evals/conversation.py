"""Plays the people of a case: its user, from a script or a persona, and whoever must approve."""

from __future__ import annotations

import asyncio
import os
from collections import deque

from searoom import Agent, Request, Run, RunError, Runtime, User
from searoom.core.docket import rejection_key
from searoom.evals import roles
from searoom.evals.trials import Trial, expansions, turns_of
from searoom.events import Event


class Conversation:
    def __init__(self, runtime: Runtime, trial: Trial, simulator: Agent[roles.Utterance] | None) -> None:
        self.runtime, self.trial, self.case = runtime, trial, trial.case
        self.simulator = simulator if trial.case.persona else None
        self.thread = f"eval-{os.urandom(5).hex()}"
        self.ids: list[str] = []
        self.replies = deque(trial.case.replies)
        self.simulated = 0

    async def hold(self, agent: Agent, *, writes: bool, timeout: float | None) -> None:
        limit = asyncio.timeout(timeout)
        try:
            async with limit:
                await self._talk(agent, writes)
        except TimeoutError:
            if not limit.expired():
                raise
            self.trial.failures.append(f"timeout: the conversation took more than {timeout:g} s")
        finally:
            events = await self._catch_up()
            self.trial._measures["expansions"] = expansions(events)
            # Left in a store, it would be resumed with the agent's real dependencies.
            for run in self.trial.runs:
                if run.status in ("running", "waiting"):
                    await self.runtime.cancel(run.id, reason="The trial is over.")

    async def _talk(self, agent: Agent, writes: bool) -> None:
        case, variant = self.case, self.trial._variant
        first = case.rewordings[variant.number - 1] if variant.kind == "rewording" else case.message
        script = deque(filter(None, [first, *case.then]))
        while message := script.popleft() if script else await self._simulate():
            self.ids.append(f"{self.thread}-{len(self.ids) + 1}")
            run = await self.runtime.run(
                agent,
                message,
                user=case.user,
                run_id=self.ids[-1],
                thread=self.thread,
                deps=self.trial.deps,
                labels=roles.labels(self.trial),
                dry_run=not writes,
            )
            while run.status == "waiting" and await self._decide(run):
                run = await self.runtime.resume(run.id, deps=self.trial.deps)
            if run.status != "done":
                return
        if not self.ids:
            raise RunError("The simulated user said nothing. Give the case a first message.")

    async def _decide(self, run: Run) -> bool:
        """Decide one request, if the case has the means. Escalations and calls in doubt are left waiting."""
        for request in run.pending:
            if request.kind == "question":
                if text := self.replies.popleft() if self.replies else await self._simulate():
                    await self.runtime.answer(request.id, text, by=run.user)
                    return True
            elif request.kind == "approval" and self.case.approve is not None:
                person = _approver(request, run.user)
                if person is None:
                    continue
                if self.case.approve:
                    await self.runtime.approve(request.id, by=person)
                else:
                    self.trial._rejected.add(rejection_key(request.tool, request.args))
                    await self.runtime.reject(request.id, by=person)
                return True
        return False

    async def _simulate(self) -> str:
        if self.simulator is None or self.simulated >= self.case.max_turns:
            return ""
        self.simulated += 1
        await self._catch_up()
        question = {"persona": self.case.persona, "conversation": roles.conversation(self.trial)}
        said = await roles.consult(self.runtime, self.simulator, question, self.trial, self.trial.judging)
        waiting = any(run.status == "waiting" for run in self.trial.runs)
        return "" if said.finished and not waiting else said.message.strip()

    async def _catch_up(self) -> list[Event]:
        """Bring the trial up to date with the journal, and return the events of all its runs and children."""
        journal, trial = self.runtime.journal, self.trial
        events = {info.id: await journal.events(info.id) for info in await journal.runs(thread=self.thread)}
        ids = [each for each in self.ids if each in events]
        trial.runs = [await self.runtime.get(each) for each in ids]
        trial.turns = turns_of(event for each in ids for event in events[each])
        return [event for each in events.values() for event in each]


def _approver(request: Request, owner: User) -> User | None:
    """Someone whose word the request needs, and who has not yet given it."""
    for need in request.needs:
        named = [User(each) for each in need.users]
        holders = [User(f"{role}-{n + 1}", [role]) for role in need.roles[:1] for n in range(need.quorum)]
        for person in [*named, *holders] or [owner]:
            if person.id not in request.approved_by and need.accepts(person, owner.id):
                return person
    return None
