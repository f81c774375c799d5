"""One round of learning: read, judge, and then propose the next candidate."""

from __future__ import annotations

import json
from statistics import fmean

from searoom.core.agent import AgentSpec
from searoom.core.errors import UsageError
from searoom.core.values import frozen
from searoom.learning.learner import Candidate, Desk
from searoom.learning.middleware import Learning
from searoom.learning.playbook import Playbook
from searoom.learning.promotion import Trial
from searoom.learning.shelf import Part, Shelf
from searoom.runtime import Runtime


@frozen
class Report:
    agent: str
    read: int
    """How many runs were new, or had changed."""
    live: int
    candidate: int | None
    done: list[str]
    missing: list[str]
    """What evidence the next step is waiting for."""

    def __str__(self) -> str:
        first = f"{self.agent}: read {self.read:,} runs. Version {self.live} is live."
        return "\n".join([first, *self.done, *self.missing])


async def learn(runtime: Runtime, agent: AgentSpec) -> Report:
    """Take in new runs and outcomes, settle the trial if the evidence allows, and start the next one.

    Call it as often as you like, from any number of processes: looking does not weaken the tests.
    """
    learning = next((each for each in getattr(agent, "middleware", ()) if isinstance(each, Learning)), None)
    if learning is None:
        raise UsageError(f"{agent!r:.100} does not learn. Give an Agent with middleware=[Learning(...)].")
    db, missing = runtime.journal.db, list[str]()
    read, done = await learning.catch_up(runtime.journal, agent.name)
    async with Shelf.edit(db, agent.name) as shelf:
        shelf.head.owner = learning.owner
    # Whoever has waited longest goes first, so that one learner cannot keep the canary to itself.
    for learner in sorted(learning.learners, key=lambda each: shelf.head.asked.get(each.name, 0)):
        shelf = await Shelf.read(db, agent.name)
        head = shelf.head
        if head.trial or head.pinned:
            break
        [(latest,)] = await db.execute("SELECT max(key) FROM playbook_runs WHERE agent = ?", agent.name)
        live = await shelf.parts((await shelf.version(head.live)).parts.get(learner.name, ()))
        asked = head.asked.get(learner.name, 0)
        candidate = await learner.propose(Desk(runtime, agent, shelf, live, asked, bool(learning.signals)))
        if isinstance(candidate, str):
            missing.append(f"{learner.name.capitalize()}: {candidate}.")
            continue
        async with Shelf.edit(db, agent.name) as now:
            same = (now.head.live, now.head.asked, now.head.trial) == (head.live, head.asked, None)
            if same and not now.head.pinned and not await _any_erased(now, candidate):
                now.head.asked[learner.name] = latest or 0
                done.append(await _enter(now, learning, learner.name, candidate))
    standing = await Playbook(runtime, agent.name).standing()
    if standing.candidate:
        missing.append(f"Version {standing.candidate} is not promoted yet: {standing.progress}.")
    if standing.pinned:
        missing.append(f"Version {standing.live} is pinned, so nothing is tried.")
    return Report(agent.name, read, standing.live, standing.candidate, done, missing)


async def _any_erased(shelf: Shelf, candidate: Candidate) -> bool:
    """A user may have been erased while the candidate was being made from their runs."""
    for user in {user for part in candidate.parts if isinstance(part, Part) for user in part.users}:
        if not await shelf.sql.execute("SELECT 1 FROM playbook_runs WHERE user_id = ? LIMIT 1", user):
            return True
    return False


async def _enter(shelf: Shelf, learning: Learning, kind: str, candidate: Candidate) -> str:
    if not candidate.passed:
        return f"A candidate for {kind} failed its offline check: {candidate.check}."
    head, rules = shelf.head, learning.promotion
    version = await shelf.add(kind, candidate.parts)
    head.attempts += 1
    head.trial = Trial(version.number, head.attempts, rules, candidate.paired, candidate.user)
    head.trial.begin(each.name for each in learning.guards if not isinstance(each, str))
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
