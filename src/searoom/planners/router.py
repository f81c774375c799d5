"""A router to expert modules (MRKL): one choice, and then the expert has the run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from searoom.core.agent import AgentSpec
from searoom.core.context import Context, Planner
from searoom.core.decisions import Act, Decision, NoPlan
from searoom.core.errors import UsageError, suggest
from searoom.core.model import Model
from searoom.core.offload import resolved
from searoom.core.tools import Tool
from searoom.planners.consulting import Consultant, Unusable, grounded, paragraphs, tools_of
from searoom.planners.model import ModelPlanner
from searoom.planners.workflow import WorkflowPlanner
from searoom.tools.define import flatten

NAME = "router"
NONE = "none"
PROMPT = f'Choose the one expert that should handle the request. If none of them fits, choose "{NONE}".'


@dataclass(frozen=True)
class Expert:
    """A module that the router can choose.

    Args:
        name: What the router calls it.
        description: What it is for. The router's model chooses by this.
        module: A planner, or an agent to run as a child. The default asks the agent's model.
        tools: Its own. It also sees the agent's, but not those of other experts.
        instructions: Added to the agent's.
    """

    name: str
    description: str
    module: Planner | AgentSpec | None = None
    _: KW_ONLY
    tools: Sequence[Tool | Callable[..., Any]] = ()
    instructions: str = ""


@dataclass
class Route:
    reason: str
    expert: str


class RouterPlanner:
    """Gives the run to one of several experts, and to another when that one has no plan.

    Args:
        experts: Those to choose from.
        route: A function of the context that names an expert, or returns `None` to leave it to the model.
        model: The router's own, which can be a small one.
        prompt: What that model is asked.
    """

    def __init__(
        self,
        *experts: Expert,
        route: Callable[[Context], Any] | None = None,
        model: Model | str | None = None,
        prompt: str = PROMPT,
    ) -> None:
        self._experts = {each.name: each for each in experts if isinstance(each, Expert)}
        if not experts or len(self._experts) < len(experts) or NONE in self._experts:
            raise UsageError(f'RouterPlanner takes Experts, each with a name of its own other than "{NONE}".')
        self._route, self._router = route, Consultant(NAME, prompt, model)
        self._planners = {each.name: _planner(each) for each in experts}
        # A plain function that two experts list must become one tool.
        made = {given: next(iter(flatten([given]))) for each in experts for given in each.tools}
        if not all(isinstance(each, Tool) for each in made.values()):
            raise UsageError("An expert's tools are functions or `@tool`s. For a toolset, give it an Agent.")
        self.tools = [*made.values(), *tools_of(*self._planners.values())]
        names = {given: getattr(each, "name", "") for given, each in made.items()}
        self._foreign = {each.name: {*names.values()} - {names[t] for t in each.tools} for each in experts}

    async def plan(self, context: Context) -> Decision:
        left, evidence = list(self._experts), list[str]()
        kept = name = context.notes.get(NAME)
        while left:
            if name not in left and not (name := await self._choose(context, left, evidence)):
                break
            decision = await self._consult(context, name)
            if not isinstance(decision, NoPlan):
                decision = grounded(decision, by=NAME, goal=f"As the expert {name}")
                if name == kept:
                    return decision
                return grounded(replace(decision, options=left), *evidence, notes={NAME: name})
            left.remove(name)
            evidence.append(f"{name} had no plan: {decision.reason}")
        reason = " ".join(["No expert can handle this.", *evidence])
        return NoPlan(reason, by=NAME, options=list(self._experts))

    async def _choose(self, context: Context, left: list[str], evidence: list[str]) -> str | None:
        def unknown(name: Any) -> str | None:
            return (
                None if name in (*left, NONE) else f'There is no expert "{name}".{suggest(str(name), left)}'
            )

        name: str | None = await resolved(self._route(context)) if self._route else None
        if name is not None and name not in self._experts:
            raise UsageError(f"The router's function chose badly. {unknown(name) or 'Return None to pass.'}")
        if name is not None:
            evidence += [f"Routed to {name} by rule."] * (name in left)
            return name if name in left else None
        experts = {each: self._experts[each].description for each in left}
        try:
            advice = await self._router.ask(
                replace(context, tools=()), Route, {"Experts": experts}, lambda route: unknown(route.expert)
            )
        except Unusable as error:
            evidence.append(str(error))
            return None
        evidence += [
            *advice.evidence,
            f"Routed to {advice.value.expert} by {advice.by}: {advice.value.reason}",
        ]
        return None if advice.value.expert == NONE else advice.value.expert

    async def _consult(self, context: Context, name: str) -> Decision:
        foreign = self._foreign[name]
        view = replace(
            context,
            tools=tuple(each for each in context.tools if each.name not in foreign),
            instructions=paragraphs(context.instructions, self._experts[name].instructions),
        )
        decision = await self._planners[name].plan(view)
        if isinstance(decision, Act) and any(call.tool in foreign for call in decision.calls):
            calls = [
                replace(call, error=f"{call.tool} belongs to another expert.")
                if call.tool in foreign
                else call
                for call in decision.calls
            ]
            return replace(decision, calls=calls)
        return decision


def _planner(expert: Expert) -> Planner:
    module = expert.module
    if not isinstance(module, AgentSpec):
        return module or ModelPlanner()

    async def hand_over(flow: Any) -> Any:
        return await flow.run(module, await flow.latest())

    hand_over.__name__ = expert.name
    return WorkflowPlanner(hand_over, agents=[module])
