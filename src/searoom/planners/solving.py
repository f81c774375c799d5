"""Compile and solve: a model writes the request down as a typed problem, and a solver answers it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from searoom.core.checks import at_least, counted
from searoom.core.context import Context
from searoom.core.decisions import Act, Answer, Ask, Decision, NoPlan
from searoom.core.errors import UsageError, require
from searoom.core.model import Model
from searoom.core.offload import in_thread, resolved
from searoom.core.values import Args, Json, as_text, digest, shorten
from searoom.models.replies import unfenced
from searoom.planners.consulting import heard, paragraphs
from searoom.search import ConstraintProblem, Solution, solve

NAME = "solve"
# A server that enforces a schema as a grammar never shows it to the model, so the prompt names the rules.
PROMPT = """\
Write the user's request as a constraint problem in JSON. Do not solve it: a solver will.
- Make a variable for each thing to decide. Numbers are whole, so count in minutes, days or cents.
- Make a constraint for each requirement, and quote the user in `says`. Add none of your own.
- Give a `weight` only to wishes. What the user said last replaces what they said before.

The kinds of rule:
- compare: the sum `left` against the sum `right`. in, not_in: a `variable` and its `values`.
- either: all the conditions of one of the `cases` hold. all_different: no two `variables` are equal.
- no_overlap: `intervals` avoid each other and the `busy` ones.
- route: one traveller makes `visits`, with `travel[a][b]` as the time between places.

For "A 30 minute call between 9:00 and 12:00, early. I am busy from 9:00 to 10:00.", write:
{"variables":[{"name":"start_minute","low":540,"high":690}],"constraints":[{"says":"I am busy from 9:00 to \
10:00.","rule":{"kind":"no_overlap","intervals":[{"start":"start_minute","length":30}],"busy":[{"start":540,\
"length":60}]}}],"objective":{"direction":"minimize","terms":["start_minute"]}}"""


class SolverPlanner:
    """Has a model write the request as a constraint problem, and a solver answer it.

    The model may use the agent's read tools first. A problem with no solution becomes a question.

    Args:
        answer: A function of the `Solution` and the context that gives the output, or a decision such as a
            booking. After a decision it is called again, with the same solution.
        model: The default is the agent's.
        prompt: What the model is told, beside the agent's instructions.
        settings: For the model, such as `max_tokens` and `temperature`.
        attempts: How many tries the model gets to write a usable problem.
        seconds: How long the solver may take.
    """

    def __init__(
        self,
        *,
        answer: Callable[[Solution, Context], Any] | None = None,
        model: Model | str | None = None,
        prompt: str = PROMPT,
        settings: Mapping[str, Json] | None = None,
        attempts: int = 3,
        seconds: float = 10,
    ) -> None:
        require("ortools", "solve")
        counted(attempts=attempts)
        at_least("seconds", seconds, 0)
        self._answer, self._model, self._prompt, self._settings = answer, model, prompt, settings
        self._attempts, self._seconds = attempts, seconds

    async def plan(self, context: Context) -> Decision:
        notes = context.notes.get(NAME, {})
        # A reply to `answer`'s own question keeps the solution. Steering may change the request.
        steps, spoke = context.steps, heard(context)
        if "solution" in notes and (spoke < notes["step"] or steps[spoke - 1].reply == context.message):
            return await self._conclude(context, Solution(**notes["solution"]))
        reads = [tool for tool in context.tools if tool.effect == "read"]
        reply = await context.generate(
            context.messages,
            role="compiler",
            model=self._model,
            system=paragraphs(context.instructions, self._prompt),
            tools=reads,
            schema=_schema(),
            settings=self._settings,
        )
        by, stale = f"model:{reply.model}", {NAME: None}
        writes = {tool.name for tool in context.tools if tool.effect != "read"}
        if reply.calls and not any(call.tool in writes for call in reply.calls):
            return Act(reply.calls, reply.text, by=by, source=reply.key, notes=stale)
        outcome = {"fault": "Only tools that read may be called. Write the problem."}
        if reply.finish == "length":
            outcome = {"fault": "The problem was cut off at the limit of tokens. Write a shorter one."}
        elif not reply.calls:
            text = unfenced(reply.text)
            key = f"{NAME}/{len(steps)}/{digest(text)}"
            outcome = await context.recall(key, lambda: in_thread(lambda: self._solve(text)))
        if fault := outcome.get("fault"):
            sent_back = sum(step.decision.goal == "Correct the problem" for step in context.since_message)
            if sent_back + 1 >= self._attempts:
                return NoPlan(
                    f"The model wrote no usable problem in {sent_back + 1} attempts. {fault}", by=NAME
                )
            return Act(text=reply.text, feedback=fault, by=NAME, goal="Correct the problem", notes=stale)
        return self._decide(context, outcome)

    def _solve(self, text: str) -> Args:
        try:
            problem = ConstraintProblem.parse(text)
            solution = solve(problem, seconds=self._seconds)
        except UsageError as error:
            return {"fault": str(error)}
        understood = dict.fromkeys(shorten(each.says, 200) for each in problem.constraints)
        return {"solution": asdict(solution), "understood": list(understood)[:30]}

    def _decide(self, context: Context, outcome: Args) -> Decision:
        solution = Solution(**outcome["solution"])
        evidence = [f"Understood: {says}" for says in outcome["understood"]]
        if solution.question:
            return Ask(
                solution.question, by=NAME, options=solution.conflict, evidence=evidence, notes={NAME: None}
            )
        if not solution.solved:
            reason = (
                f"The solver found no answer in {self._seconds:g} seconds. Raise SolverPlanner(seconds=...)."
            )
            return NoPlan(reason, by=NAME, evidence=evidence)
        kept = {"solution": outcome["solution"], "step": len(context.steps) + 1}
        return Act(by=NAME, evidence=[*evidence, _verdict(solution)], notes={NAME: kept})

    async def _conclude(self, context: Context, solution: Solution) -> Decision:
        output: Any = solution.values
        if self._answer:
            output = await resolved(self._answer(solution, context))
        elif context.output_schema is None:
            lines = [f"{name}: {value}" for name, value in solution.values.items()]
            output = "\n".join([*lines, *(f"Not met: {says}" for says in solution.unmet)])
        return (
            output if isinstance(output, Decision) else Answer(output, by=NAME, evidence=[_verdict(solution)])
        )


def _verdict(solution: Solution) -> str:
    quality = "proved best" if solution.optimal else "the best found in time"
    return f"Checked against every constraint, and {quality}: {shorten(as_text(solution.values), 500)}"


@cache
def _schema() -> Args:
    """The problem's schema, without the keywords that providers refuse or that only cost tokens."""

    def lean(part: Json) -> Json:
        if not isinstance(part, dict):
            return list(map(lean, part)) if isinstance(part, list) else part
        needless = ("title", "discriminator", "maxItems", "minimum", "maximum", "minLength")
        return {"anyOf" if k == "oneOf" else k: lean(v) for k, v in part.items() if k not in needless}

    schema: Args = lean(ConstraintProblem.model_json_schema())
    return schema
