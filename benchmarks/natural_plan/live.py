"""One real model, twice: compiling a request for the solver, and answering it directly."""

from __future__ import annotations

from typing import Any

from searoom import Agent
from searoom.core.context import Context
from searoom.core.decisions import Answer
from searoom.planners import SolverPlanner
from searoom.search import Solution


class Direct:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings

    async def plan(self, context: Context) -> Answer:
        reply = await context.generate(context.messages, system=context.instructions, settings=self.settings)
        return Answer(reply.text)


def agents(model: str, example: str, max_tokens: int, attempts: int) -> dict[str, Agent]:
    settings = {"max_tokens": max_tokens, "temperature": 0}
    form = f"Give only the answer, in the form of this example:\n{example}"

    async def worded(solution: Solution, context: Context) -> str:
        """The model named the variables, so it also puts their values into the form that the judge reads."""
        prompt = f"{context.goal}\n\nA solver found these values. Change none of them: {solution.values}"
        return (await context.generate(prompt, role="renderer", system=form, settings=settings)).text

    return {
        "compiled": Agent(model, planner=SolverPlanner(answer=worded, settings=settings, attempts=attempts)),
        "direct": Agent(model, instructions=form, planner=Direct(settings)),
    }
