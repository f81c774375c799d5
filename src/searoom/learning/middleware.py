"""Gives each run its part of the playbook, and journals what that was.

A playbook reaches a run in three ways only: it weighs strategies that people listed, it proposes decisions
that go to the gate like any other, and it adds text to the instructions. It is never handed the policy, the
tools or the budget, and it holds no code.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from weakref import WeakKeyDictionary

from searoom import Context, Decision, Planner, RunError, UsageError, User
from searoom.core.checks import at_least
from searoom.core.errors import suggest
from searoom.core.store import Database, Journal
from searoom.core.values import Args
from searoom.learning.learner import Learner
from searoom.learning.lessons import Lessons, guidance
from searoom.learning.promotion import COST, GAIN, REWARD, Promotion
from searoom.learning.records import CHOICE, ROUTE, collect
from searoom.learning.review import NOT_GUARDS, review
from searoom.learning.routes import Routes
from searoom.learning.shelf import Part, Shelf
from searoom.learning.signals import GUARDS, Signal
from searoom.learning.strategies import Strategies
from searoom.middleware import Middleware, NextStep, RunHandle
from searoom.planners import HybridPlanner
from searoom.planners.consulting import paragraphs


@dataclass(slots=True)
class _Served:
    """What one store serves to one agent, until its revision changes."""

    revision: str = ""
    serving: Args = field(default_factory=dict)
    parts: dict[int, dict[str, list[Part]]] = field(default_factory=dict)
    runs: int = 0


@dataclass(slots=True)
class _Step:
    step: NextStep

    async def plan(self, context: Context) -> Decision:
        return await self.step(context)


class Learning(Middleware):
    """Lets an agent revise how it decides, on evidence: `Learning(Signal("resolved"), strategies=...)`.

    Args:
        signals: What makes a run good. Until they come, people's approvals, edits and rejections stand in.
        strategies: Learn which way to do the job suits which kind of task.
        routes: Learn to make the planner's usual first decisions without it.
        lessons: Learn short instructions from failed runs.
        guards: What must not get worse: `violations`, `escalations`, `cost`, and signals of your own.
        promotion: How much evidence a change needs.
        owner: Who may approve, pin and roll back, beside operators. Without one, anyone with the store may.
        review_every: After this many runs in a process, the next one first brings the tests up to date, so
            that a rollback does not wait for `learn`. `None` leaves it all to `learn`.
        seed: Makes each run's draws depend on its id alone, for simulations.
    """

    order = 1000
    """It is the innermost, so that all other middleware also wraps a route or a strategy's planner."""

    def __init__(
        self,
        *signals: Signal,
        strategies: Strategies | None = None,
        routes: Routes | None = None,
        lessons: Lessons | None = None,
        guards: Sequence[str | Signal] = GUARDS,
        promotion: Promotion | None = None,
        owner: User | str | None = None,
        review_every: int | None = 100,
        seed: int | None = None,
    ) -> None:
        _check(signals, guards)
        for name, given, kind in (
            ("strategies", strategies, Strategies),
            ("routes", routes, Routes),
            ("lessons", lessons, Lessons),
            ("promotion", promotion, Promotion),
        ):
            if given is not None and not isinstance(given, kind):
                raise UsageError(f"Learning({name}={given!r:.100}): give a {kind.__name__}(...).")
        if review_every is not None:
            at_least("review_every", review_every, 1, whole=True, most=1_000_000)
        self._signals, self._guards, self._promotion = signals, tuple(guards), promotion or Promotion()
        self._strategies, self._routes, self._lessons = strategies, routes, lessons
        self._learners: list[Learner] = [each for each in (strategies, routes, lessons) if each]
        self._owner = owner.id if isinstance(owner, User) else User(owner).id if owner else ""
        self._review_every, self._seed = review_every, seed
        self.tools = strategies._tools if strategies else ()
        self._declared = {
            each.name: each._declared() for each in (*signals, *guards) if isinstance(each, Signal)
        }
        self._served: WeakKeyDictionary[Database, dict[str, _Served]] = WeakKeyDictionary()

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        if (choice := run.cache.get(self)) is None:
            if self._declared:
                await run.recall("signals", lambda: self._declared)
            choice = run.cache[self] = await run.recall(CHOICE, lambda: self._choose(run, context))
        planner, advice, grounds = run.agent.planner, "", f"playbook version {choice['version']}"
        if self._strategies and (name := choice.get("strategy")):
            if (way := self._strategies._options.get(name)) is None:
                raise RunError(
                    f'This run follows the strategy "{name}", which is no longer listed. Restore it.'
                )
            if isinstance(way, str):
                advice = way
            else:
                planner, proceed = way, way.plan
            context = replace(context, notes={**context.notes, "strategy": name})
            grounds += f": strategy {name}, drawn with probability {choice['probability']:.2f}"
        if advice := paragraphs(advice, guidance(choice.get("lessons", ()))):
            context = replace(context, instructions=paragraphs(context.instructions, advice))
        if self._routes and not context.steps:
            proceed = self._routed(self._routes, run, choice, planner, proceed)
        decision = await proceed(context)
        return decision if context.steps else replace(decision, evidence=(*_texts(decision), grounds))

    def _routed(
        self, routes: Routes, run: RunHandle, choice: Args, planner: Planner, proceed: NextStep
    ) -> NextStep:
        """Rules that people wrote come before learned ones, so in a hybrid the router goes second to last."""

        async def routers() -> list[Part | None]:
            served = await self._current(run)
            sides = [choice["version"], *(each for each in served.parts if each != choice["version"]), 0]
            # A version that has stopped being served since this run began has no router.
            return [next(iter(served.parts.get(side, {}).get("routes", ())), None) for side in sides[:2]]

        routed = partial(routes._plan, run, routers=routers, random=partial(self._random, run, ROUTE))
        if type(planner) is not HybridPlanner:
            return partial(routed, planner=proceed)
        last = _Step(partial(routed, planner=planner.planners[-1].plan))
        return HybridPlanner(*planner.planners[:-1], last).plan

    def _random(self, run: RunHandle, key: str) -> Random:
        """The nonce is secret, so a caller cannot pick a side by picking a run's id."""
        return Random(f"{run.state.started.nonce if self._seed is None else (self._seed, run.id)}/{key}")

    async def _catch_up(self, journal: Journal, agent: str) -> tuple[int, list[str]]:
        """Read new runs and outcomes, and act on the tests. Returns how many were read, and what was done."""
        read = await collect(journal, agent, self._signals, self._guards)
        return read, await review(journal.db, agent)

    async def _choose(self, run: RunHandle, context: Context) -> Args:
        served = await self._current(run)
        served.runs += 1
        if self._review_every and served.runs % self._review_every == 0:
            await self._catch_up(run.journal, run.agent.name)
            await self._current(run)
        random = self._random(run, CHOICE)
        choice: Args = {"version": served.serving["live"]}
        # Outcomes attach to real top runs, so no other run could tell a trial anything.
        if served.serving["trial"] and not run.state.started.parent and not run.state.started.dry_run:
            candidate, share, user = served.serving["trial"]
            if user in ("", run.user.id):
                choice = {"version": candidate if random.random() < share else choice["version"]}
                choice["trial"] = candidate
        parts = served.parts[choice["version"]]
        if self._strategies:
            choice |= self._strategies._choose(parts.get("strategies", ()), context, random)
        if self._lessons and (lessons := self._lessons._for_user(parts.get("lessons", ()), run.user.id)):
            choice["lessons"] = lessons
        return choice

    async def _current(self, run: RunHandle) -> _Served:
        db, agent = run.journal.db, run.agent.name
        served = self._served.setdefault(db, {}).setdefault(agent, _Served())
        query = "SELECT revision FROM playbooks WHERE agent = ?"
        if await db.execute(query, agent) == [(served.revision,)]:
            return served
        async with Shelf.edit(db, agent) as shelf:
            shelf.head.owner = self._owner
        async with db.transaction(f"playbook {agent}") as sql:
            [(revision,)], shelf = await sql.execute(query, agent), await Shelf.read(sql, agent)
            serving, parts = shelf.head.serving(), {}
            for number in (serving["live"], *(serving["trial"] or ())[:1]):
                listed = (await shelf.version(number)).parts
                parts[number] = {kind: await shelf.parts(ids) for kind, ids in listed.items()}
        served.revision, served.serving, served.parts = revision, serving, parts
        return served


def _texts(decision: Decision) -> Sequence[str]:
    return (decision.evidence,) if isinstance(decision.evidence, str) else decision.evidence


def _check(signals: Sequence[Signal], guards: Sequence[str | Signal]) -> None:
    for signal in signals:
        if not isinstance(signal, Signal):
            raise UsageError(f'{signal!r:.100} is not a signal. Write Learning(Signal("resolved"), ...).')
    for guard in guards:
        if not isinstance(guard, Signal) and guard not in GUARDS:
            raise UsageError(f'There is no guard "{guard}".{suggest(str(guard), GUARDS)} Or give a Signal.')
        if isinstance(guard, Signal) and guard.name in (GAIN, REWARD, COST, *NOT_GUARDS):
            raise UsageError(f'A guard cannot be called "{guard.name}". Give it another name.')
    names = [each.name for each in (*signals, *guards) if isinstance(each, Signal)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f'The signal "{twice}" is declared twice. Keep one.')
