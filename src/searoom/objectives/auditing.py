"""Says where an agent's agency lives. An answer rests on its configuration or journal, or is unknown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

from searoom import Act, Agent, Ask, Escalate, Policy, Run, Runtime, UsageError
from searoom.core.values import frozen
from searoom.objectives import reach
from searoom.objectives.definition import Objective
from searoom.objectives.ledger import Progress
from searoom.objectives.pursuit import Objectives
from searoom.objectives.reach import Write

Level = Literal["LLM feature", "workflow", "agentic workflow", "system with agency"]
Said = tuple[str, list[str]]
"""An answer, and its evidence."""
YES, NO, UNKNOWN = "yes", "no", "unknown"
QUESTIONS = {
    "goal": "Who owns the goal?",
    "chooses": "Does it choose its next step?",
    "observes": "Does it see the results of its actions?",
    "adapts": "Does it change course?",
    "revises": "Does it revise its strategy?",
    "invents": "Can it take actions that no one listed?",
    "acts": "Do its tools have consequences?",
    "remembers": "Does it keep state across runs?",
    "pursues": "Does it hold a durable objective?",
    "learns": "Does it change its own decision policy?",
    "stops": "Does it know when to stop?",
    "asks": "Does it know when to ask?",
    "inspectable": "Can a person inspect it?",
    "bounded": "Is its blast radius bounded?",
    "accountable": "Is someone accountable?",
}
_FIXED = ("WorkflowPlanner", "RulePlanner")
_WRAPPERS = ("HybridPlanner", "AdaptivePlanner")
_REVISING = ("RevisingPlanner", "AdaptivePlanner", "HierarchicalPlanner", "QueuePlanner", "SearchPlanner")
_OPEN_ENDED = ("searoom.harness.commands", "searoom.harness.code")


@frozen
class Finding:
    """An audit's answer to one question. Made by `audit`."""

    key: str
    """The question's name, such as `chooses` or `bounded`."""
    question: str
    """The question in words."""
    answer: str
    """`yes`, `no` or `unknown`; or for `goal`, who owns it."""
    evidence: list[str]
    """Sentences, each of which starts with `Configuration:` or `Journal:`."""


@frozen
class Audit:
    """Where an agent's agency lives, and the most that it can do. Made by `audit`."""

    agent: str
    """The agent's name."""
    level: Level
    """The highest level of agency that the evidence shows."""
    why: str
    """The reason for that level."""
    findings: list[Finding]
    """The answer to each question."""
    run: dict[str, float | None]
    """The most that one run can spend of each thing that a `Budget` limits. `None` is no bound."""
    day: dict[str, float | None]
    """The same for the runs that start in one day, and how many `runs` those can be."""
    writes: list[Write]
    """Each tool with consequences that it can reach."""
    warnings: list[str]
    """What is unbounded or unknown, in sentences."""
    runs_read: int
    """How many runs were read as evidence."""


async def audit(subject: Agent[Any] | Objective, *, runtime: Runtime | None = None, last: int = 200) -> Audit:
    """Say where an agent's agency lives, and the most that it can spend or change. It runs nothing.

    Args:
        subject: An agent, or an objective with its agent.
        runtime: An open runtime, whose store is then evidence too.
        last: How many of the agent's latest runs to read.
    """
    objective = subject if isinstance(subject, Objective) else None
    agent = subject.agent if isinstance(subject, Objective) else subject
    if not isinstance(agent, Agent):
        raise UsageError(f"{subject!r:.100} is not an Agent or an Objective.")
    case = _Case(agent, objective)
    if runtime:
        await case.read(runtime, last)
    said = {key: getattr(case, key)() for key in QUESTIONS}
    level, why = _level({key: answer for key, (answer, _) in said.items()}, case)
    findings = [Finding(key, QUESTIONS[key], *said[key]) for key in QUESTIONS]
    run, day = reach.spending(agent, objective)
    return Audit(agent.name, level, why, findings, run, day, case.writes, case.warnings(), len(case.runs))


def _level(answers: Mapping[str, str], case: _Case) -> tuple[Level, str]:
    lacks = {"chooses": "choose its steps", "pursues": "hold an objective", "learns": "learn across runs"}
    missing = [f"{'may' if answers[key] == UNKNOWN else 'does'} not {lack}" for key, lack in lacks.items()
               if answers[key] != YES]  # fmt: skip
    if not case.has_tools and case.agent.model and set(case.planners) <= {"ModelPlanner", "ReActPlanner"}:
        return "LLM feature", "A model answers, and it has no tool to act with."
    if not missing:
        return "system with agency", "It chooses its steps, holds an objective, and revises how it decides."
    return "agentic workflow" if answers["chooses"] == YES else "workflow", f"It {', and '.join(missing)}."


def _own(value: object) -> str:
    """The name of one of Searoom's own classes. A subclass may behave in any way, so it has none."""
    home = type(value).__module__
    return type(value).__name__ if home.startswith("searoom.") and ".examples." not in home else ""


def _planners(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen or isinstance(value, type):
        return
    seen.add(id(value))
    parts: Any = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    )
    if callable(getattr(value, "plan", None)):
        yield value
    if _own(value).endswith("Planner") or _own(value) in ("Expert", "Strategies"):
        parts = vars(value).values() if hasattr(value, "__dict__") else [getattr(value, "planner", None)]
    for each in parts:
        yield from _planners(each, seen)


def _evidence(config: Sequence[str], journal: Sequence[str] = ()) -> list[str]:
    return [*(f"Configuration: {each}" for each in config), *(f"Journal: {each}" for each in journal)]


def _said(config: Sequence[str], journal: Sequence[str], otherwise: str, because: str) -> Said:
    """Yes, on any evidence."""
    return (YES, _evidence(config, journal)) if config or journal else (otherwise, _evidence([because]))


class _Case:
    """The evidence, with a method for each question."""

    def __init__(self, agent: Agent[Any], objective: Objective | None) -> None:
        self.agent, self.objective = agent, objective
        reached = list(reach.tools_of(agent))
        # Tools that only page through the run's own results or keep its notes give it no hold on the world.
        inward = ("searoom.context.", "searoom.objectives.")
        self.tools = [tool for tool, _ in reached if not _home(tool).startswith(inward)]
        agents = list(dict.fromkeys([agent, *(each for _, chain in reached for each in chain)]))
        self.toolsets = [type(toolset).__name__ for each in agents for toolset in each.toolsets]
        self.has_tools = bool(self.tools or self.toolsets)
        self.layers: dict[str, Any] = {_own(each): each for each in agent.middleware}
        self.learning = self.layers.get("Learning")
        roots = [[each.planner for each in agents], self.learning and self.learning._strategies]
        found = list(_planners(roots, set()))
        self.planners = list(dict.fromkeys(type(each).__name__ for each in found))
        self.custom = list(dict.fromkeys(type(each).__name__ for each in found if not _own(each)))
        self.choosing = [name for name in self.planners if name not in (*self.custom, *_FIXED, *_WRAPPERS)]
        self.unread = f"The audit cannot read the code of {', '.join(self.custom or self.planners)}."
        self.writes = reach.writes(agent, objective)
        self.runs: list[Run] = []
        self.stored: list[Progress] = []
        self.durable: bool | None = None
        self.versions = 0

    async def read(self, runtime: Runtime, last: int) -> None:
        name, self.durable = self.agent.name, runtime.journal.durable
        self.runs = [await runtime.get(each.id) for each in await runtime.runs(agent=name, limit=last)]
        self.stored = [each for each in await Objectives(runtime).all() if each.agent == name]
        query = "SELECT count(*) FROM playbook_versions WHERE agent = ?"
        [(self.versions,)] = await runtime.journal.db.execute(query, name)

    def _seen(self, what: str, runs: Sequence[Run]) -> list[str]:
        return [f"{len(runs)} of {len(self.runs)} runs {what}, such as {runs[0].id}."] if runs else []

    def _held(self) -> dict[str, tuple[str, str]]:
        """The owner of each objective that has not stopped, and where that is written."""
        held = {each.name: (each.owner, "Journal") for each in self.stored if each.phase != "stopped"}
        stopped = {each.name for each in self.stored} - held.keys()
        if self.objective and self.objective.name not in stopped:
            held[self.objective.name] = self.objective.owner.id, "Configuration"
        return held

    def goal(self) -> Said:
        if held := self._held():
            return ", ".join(sorted({owner for owner, _ in held.values()})), self.pursues()[1]
        users = len({run.user.id for run in self.runs})
        journal = [f"Journal: {users} users started its last {len(self.runs)} runs."] * bool(users)
        return "whoever sends the message", ["Configuration: Each run's goal is its message.", *journal]

    def chooses(self) -> Said:
        if not self.has_tools and not self.custom:
            return NO, ["Configuration: It has no tools to choose among."]
        config = [f"{name} picks each step as the run goes." for name in self.choosing]
        if self.learning and self.learning._strategies:
            config.append(f"It picks among the strategies {', '.join(self.learning._strategies._options)}.")
        picked = [
            run
            for run in self.runs
            if any(step.calls and step.decision.by.startswith("model:") for step in run.steps)
        ]
        fixed = f"Code that people wrote fixes the steps: {', '.join(self.planners)}."
        rest = (UNKNOWN, self.unread) if self.custom else (NO, fixed)
        return _said(config, self._seen("made calls that a model chose", picked), *rest)

    def observes(self) -> Said:
        went_on = [run for run in self.runs if any(step.calls for step in run.steps[:-1])]
        config = ["Each call's result is in the planner's next context."] * self.has_tools
        return _said(config, self._seen("took a step after a result", went_on), NO, "It has no tools.")

    def adapts(self) -> Said:
        def turned(run: Run) -> bool:
            return any(
                any(not call.ok for call in first.calls)
                and isinstance(then.decision, Act | Ask | Escalate)
                and [(c.tool, c.call.args) for c in first.calls]
                != [(c.tool, c.call.args) for c in then.calls]
                for first, then in pairwise(run.steps)
            )

        config = [f"{name} decides again after each result." for name in self.choosing if self.has_tools]
        journal = self._seen("did something else after a call failed", list(filter(turned, self.runs)))
        rest = (UNKNOWN, f"{self.unread} No run shows it.") if self.has_tools else (NO, "It has no tools.")
        return _said(config, journal, *rest)

    def revises(self) -> Said:
        config = [f"{name} replaces its plan when that fails." for name in self.planners if name in _REVISING]
        if self.learning and self.learning._strategies:
            config.append("Outcomes change which strategy each kind of task gets.")
        if self.custom:
            return _said(config, (), UNKNOWN, self.unread)
        return _said(config, (), NO, f"No plan or strategy is kept to revise by {', '.join(self.planners)}.")

    def invents(self) -> Said:
        names = [tool.name for tool in self.tools if _home(tool) in _OPEN_ENDED]
        config = [f"The tool {name} runs programs that the planner writes." for name in names]
        journal = self._seen("ran one", [r for r in self.runs if any(c.tool in names for c in r.calls)])
        if self.toolsets:
            return _said(config, journal, UNKNOWN, self._unlisted())
        listed = f"It can call only its {len(self.tools)} listed tools. The audit does not read their code."
        return _said(config, journal, NO, listed)

    def _unlisted(self) -> str:
        return f"The tools of {', '.join(self.toolsets)} are known only while it runs."

    def acts(self) -> Said:
        live = [each.tool for each in self.writes if each.gate != "denied"]
        made = Counter(call.tool for run in self.runs for call in run.calls if call.attempt and call.happened)
        counted = ", ".join(f"{name} ({count})" for name, count in made.most_common())
        journal = [f"Writes in its last {len(self.runs)} runs: {counted}."] * bool(made)
        rest = (UNKNOWN, self._unlisted()) if self.toolsets else (NO, "No tool that it may call is a write.")
        return _said([f"It can write with {', '.join(live)}."] * bool(live), journal, *rest)

    def remembers(self) -> Said:
        parts = {"Memory": "keeps facts", "Learning": "keeps a playbook", "Briefing": "carries state"}
        config = [f"{name} {does} between runs." for name, does in parts.items() if name in self.layers]
        journal = [
            f"{each.name} holds {', '.join(list(each.state)[:5])}." for each in self.stored if each.state
        ]
        journal += self._seen("went on with a thread", [run for run in self.runs if self._continues(run)])
        if self.writes or self.toolsets:
            return _said(
                config, journal, UNKNOWN, "It has no memory or objective, but its tools may keep state."
            )
        return _said(config, journal, NO, "It has no memory, playbook or objective, and no tool that writes.")

    def _continues(self, run: Run) -> bool:
        return next(each for each in reversed(self.runs) if each.thread == run.thread) is not run

    def pursues(self) -> Said:
        evidence = [
            f'{where}: {owner} owns the objective "{name}".' for name, (owner, where) in self._held().items()
        ]
        if evidence:
            return YES, evidence
        if self.durable is None:
            return UNKNOWN, ["Configuration: It was not audited as an objective, and no store was read."]
        return NO, ["Journal: This store has no objective for it that is still going."]

    def learns(self) -> Said:
        kinds = ", ".join(each._name for each in self.learning._learners) if self.learning else ""
        if not kinds:
            return NO, ["Configuration: It has no playbook that learns."]
        config = f"Its playbook learns {kinds}, and cannot change its policy, tools or budget."
        return YES, _evidence([config], [f"Its playbook has {self.versions} versions."] * (self.versions > 1))

    def stops(self) -> Said:
        limits = reach.spending(self.agent, None)[0]
        # Tokens, money and tool calls do not end a loop that uses none.
        ends = [f"{limits[name]:g} {name}" for name in ("steps", "seconds") if limits[name] is not None]
        if not ends:
            return NO, ["Configuration: Its budget limits neither steps nor time."]
        config = [f"A run ends after {' or '.join(ends)}."]
        config += ["The objective has a condition to stop."] * bool(self.objective and self.objective._stop)
        spent = [run for run in self.runs if "used up its" in (run.error or "")]
        done = self._seen("ended with an answer", [run for run in self.runs if run.status == "done"])
        return YES, _evidence(config, [*done, *self._seen("ran out of budget", spent)])

    def asks(self) -> Said:
        config = [f"Every call to {each.tool} needs approval." for each in self.writes if each.gate == "asks"]
        clauses = self.agent.policy.clauses.values() if isinstance(self.agent.policy, Policy) else ()
        config += [f"The {each.place} asks {each.need.who()}." for each in clauses if each.action == "ask"]
        config += ["The objective escalates to its owner."] * bool(self.objective)
        asked = [
            run
            for run in self.runs
            if run.pending
            or any(isinstance(step.decision, Ask | Escalate) for step in run.steps)
            or any(call.checked and call.checked.approved_by for call in run.calls)
        ]
        nothing = "No rule makes it ask, and no run has. Its planner or its tools still may."
        return _said(config, self._seen("asked a person", asked), UNKNOWN, nothing)

    def inspectable(self) -> Said:
        if self.durable and self.runs:
            return YES, [f"Journal: Each decision is on record. Try `searoom explain {self.runs[0].id}`."]
        if self.runs:
            return NO, ["Journal: Its runs are in memory, and go when this process ends."]
        return UNKNOWN, ["Configuration: Every run is journaled, but no store with a run of it was read."]

    def bounded(self) -> Said:
        if loose := [each.tool for each in self.writes if each.gate == "unasked" and not each.day]:
            return NO, [f"Configuration: Nothing limits a day's unasked calls to {', '.join(loose)}."]
        if self.toolsets:
            return UNKNOWN, [f"Configuration: {self._unlisted()}"]
        if any(each.gate == "unknown" for each in self.writes):
            return UNKNOWN, ["Configuration: The audit cannot read its policy."]
        each = "Each write is denied, needs a person, or has a limit for the day."
        return YES, [f"Configuration: {each if self.writes else 'It has no tool that writes.'}"]

    def accountable(self) -> Said:
        config = (
            [f"{self.learning._owner} owns its playbook."] if self.learning and self.learning._owner else []
        )
        if operators := self.agent.policy and self.agent.policy.operators:
            config.append(f"Its operators are {operators.who()}.")
        if self._held():
            return YES, [*self.pursues()[1], *_evidence(config)]
        return _said(config, (), NO, "No objective, playbook or policy names an owner or an operator.")

    def warnings(self) -> list[str]:
        found = []
        for each in self.writes:
            limit = f"{{id: daily, tools: [{each.tool.rpartition('/')[2]}], count: N, window: 24h}}"
            if each.gate == "unasked" and not each.day:
                scope = "any number of runs may call it" if each.run else "nothing limits its calls"
                found.append(f"Unbounded write: {each.tool} runs unasked, and {scope}. Add a limit: {limit}")
        if self.toolsets:
            found.append(f"{self._unlisted()} Their writes are not in this audit.")
        if self.agent.model and self.agent.budget.cost is None and self.agent.budget.tokens is None:
            found.append("Unbounded spend: nothing limits a run's tokens or cost. Add Budget(cost=...).")
        return found


def _home(tool: Any) -> str:
    return str(getattr(tool.function, "__module__", ""))
