"""One round of learning: read, judge, and then propose the next candidate."""

from __future__ import annotations

import json
from statistics import fmean
from typing import Any

from searoom import Agent, Runtime, UsageError
from searoom.core.values import frozen
from searoom.learning.learner import Candidate, Desk
from searoom.learning.middleware import Learning
from searoom.learning.playbook import Playbook
from searoom.learning.promotion import Trial
from searoom.learning.shelf import Part, Shelf


@frozen
class Round:
    """What one call of `learn` did. `str` says it in words. Made by `learn`."""

    agent: str
    """The agent's name."""
    read: int
    """How many runs were new, or had changed."""
    live: int
    """The number of the version that is live afterwards."""
    candidate: int | None
    """The number of the version that is on trial, if one is."""
    done: list[str]
    """What it proposed, promoted, rejected or rolled back, in sentences."""
    missing: list[str]
    """What evidence the next step is waiting for, in sentences."""

    def __str__(self) -> str:
        first = f"{self.agent}: read {self.read:,} runs. Version {self.live} is live."
        return "\n".join([first, *self.done, *self.missing])


async def learn(runtime: Runtime, agent: Agent[Any]) -> Round:
    """Take in new runs and outcomes, settle the trial if the evidence allows, and start the next one.

    Call it as often as you like, from any number of processes: looking does not weaken the tests.

    Args:
        runtime: An open runtime on the agent's store.
        agent: An agent with the `Learning` middleware.
    """
    learning = next((each for each in getattr(agent, "middleware", ()) if isinstance(each, Learning)), None)
    if learning is None:
        raise UsageError(f"{agent!r:.100} does not learn. Give an Agent with middleware=[Learning(...)].")
    db, missing = runtime.journal.db, list[str]()
    read, done = await learning._catch_up(runtime.journal, agent.name)
    async with Shelf.edit(db, agent.name) as shelf:
        shelf.head.owner = learning._owner
    # Whoever has waited longest goes first, so that one learner cannot keep the canary to itself.
    for learner in sorted(learning._learners, key=lambda each: shelf.head.asked.get(each._name, 0)):
        shelf = await Shelf.read(db, agent.name)
        head = shelf.head
        if head.trial or head.pinned:
            break
        [(latest,)] = await db.execute("SELECT max(key) FROM playbook_runs WHERE agent = ?", agent.name)
        live = await shelf.parts((await shelf.version(head.live)).parts.get(learner._name, ()))
        asked = head.asked.get(learner._name, 0)
        candidate = await learner._propose(Desk(runtime, agent, shelf, live, asked, bool(learning._signals)))
        if isinstance(candidate, str):
            missing.append(f"{learner._name.capitalize()}: {candidate}.")
            continue
        async with Shelf.edit(db, agent.name) as now:
            same = (now.head.live, now.head.asked, now.head.trial) == (head.live, head.asked, None)
            if same and not now.head.pinned and not await _any_erased(now, candidate):
                now.head.asked[learner._name] = latest or 0
                done.append(await _enter(now, learning, learner._name, candidate))
    standing = await Playbook(runtime, agent.name).standing()
    if standing.candidate:
        missing.append(f"Version {standing.candidate} is not promoted yet: {standing.progress}.")
    if standing.pinned:
        missing.append(f"Version {standing.live} is pinned, so nothing is tried.")
    return Round(agent.name, read, standing.live, standing.candidate, done, missing)


async def _any_erased(shelf: Shelf, candidate: Candidate) -> bool:
    """A user may have been erased while the candidate was being made from their runs."""
    for user in {user for part in candidate.parts if isinstance(part, Part) for user in part.users}:
        if not await shelf.sql.execute("SELECT 1 FROM playbook_runs WHERE user_id = ? LIMIT 1", user):
            return True
    return False


async def _enter(shelf: Shelf, learning: Learning, kind: str, candidate: Candidate) -> str:
    if not candidate.passed:
        return f"A candidate for {kind} failed its offline check: {candidate.check}."
    head, rules = shelf.head, learning._promotion
    version = await shelf.add(kind, candidate.parts)
    head.attempts += 1
    head.trial = Trial(version.number, head.attempts, rules, candidate.paired, candidate.user)
    head.trial.begin(each.name for each in learning._guards if not isinstance(each, str))
    head.trial.unit = await _usual_cost(shelf)
    if rules.approval in ("canary", "both"):
        head.trial.stage = "proposed"
    await shelf.mark(version.number, head.trial.stage, candidate.check)
    await shelf.drop_old_routers()
    return f"Version {version.number} ({kind}) passed its offline check: {candidate.check}."


async def _usual_cost(shelf: Shelf) -> tuple[str, float]:
    rows = await shelf.sql.execute(
        "SELECT metrics FROM playbook_runs WHERE agent = ? ORDER BY key DESC LIMIT 500", shelf.agent
    )
    recent = [json.loads(metrics) for (metrics,) in rows] or [{}]
    dollars, tokens = (fmean(each.get(unit, 0) for each in recent) for unit in ("dollars", "tokens"))
    return ("dollars", dollars) if dollars else ("tokens", tokens)
