"""A model behind a search's proposer, heuristic, value or world model, or behind its first draft.

Each call's key is a digest of its prompt. So a search that runs again, in any order and at any later step,
reads the recorded replies and pays for nothing twice.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Annotated, Any, NoReturn

from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic.errors import PydanticUserError

from searoom.core.context import Context
from searoom.core.errors import UsageError
from searoom.core.messages import Call, Message
from searoom.core.model import Model
from searoom.core.offload import resolved
from searoom.core.values import Args, Json, as_text, canonical, digest, jsonable
from searoom.models.replies import unfenced
from searoom.planners.consulting import paragraphs, tool_list
from searoom.search import Drop, Problem

PROMPTS = {
    "proposer": "List up to five different actions, each of which could be the very next one. Best first.",
    "heuristic": "Estimate how many more actions it takes to reach the goal from this state.",
    "value": "Rate how likely the goal can be reached from this state, from 0 (impossible) to 1 (sure).",
    "world_model": (
        "Say whether the action can be taken in this state. If it can, give the whole state after it."
        " Change only what the action changes."
    ),
    "planner": "List all the actions, in order, that lead from this state to the goal.",
}
MAX_LISTED = 100


@dataclasses.dataclass(frozen=True)
class FromModel:
    """Stands for a function that `SearchPlanner` or `DiagnosisPlanner` asks of a model."""

    model: Model | str | None = None
    """The model to ask. The default is the agent's."""
    _: dataclasses.KW_ONLY
    prompt: str = ""
    """What it is asked. The default suits the function that this stands for."""
    settings: Mapping[str, Json] | None = None
    """Such as `max_tokens` and `temperature`."""

    def __call__(self, *args: Any) -> NoReturn:
        """Internal. It lets this pass for a function, until a planner puts a real one in its place."""
        raise UsageError("FromModel works only in a SearchPlanner. Elsewhere, pass an async function.")


class Score(BaseModel):
    score: Annotated[float, Field(strict=True, allow_inf_nan=False)]


class ToolCall(BaseModel):
    tool: str
    args: dict[str, Any] = {}


class Calls(BaseModel):
    actions: list[ToolCall] = Field(max_length=1000)


class Actions(BaseModel):
    actions: list[Any] = Field(max_length=1000)


@cache
def _prediction(kind: Any) -> type[BaseModel]:
    try:
        return create_model("Prediction", possible=(bool, ...), reason=(str, ""), state=(kind | None, None))
    except PydanticUserError:
        raise UsageError(
            f"A model cannot write a {kind.__name__}. Make the state JSON, a dataclass or a pydantic model."
        ) from None


def plain(thing: Any) -> Json:
    """A state or an action as JSON that is the same in every process."""
    if isinstance(thing, Call):
        return {"tool": thing.tool, "args": plain(thing.args)}
    if isinstance(thing, Mapping):
        return {as_text(plain(name)): plain(part) for name, part in thing.items()}
    if isinstance(thing, set | frozenset):
        return sorted(map(plain, thing), key=canonical)
    if isinstance(thing, list | tuple):
        return list(map(plain, thing))
    if isinstance(thing, BaseModel):
        return plain(dict(thing))
    if dataclasses.is_dataclass(thing):
        return {each.name: plain(getattr(thing, each.name)) for each in dataclasses.fields(thing)}
    if hasattr(thing, "__dict__") and repr(thing) == object.__repr__(thing):
        return plain(vars(thing))
    return jsonable(thing)


class Guide:
    def __init__(self, context: Context, problem: Problem[Any, Any]) -> None:
        self.context, self.problem = context, problem
        said = (step.reply for step in context.steps if step.reply)
        self.goal = "\n".join(dict.fromkeys([context.goal, *said, context.message]))

    def bound(self) -> Problem[Any, Any]:
        """The problem, with a call to a model in place of each `FromModel`."""
        roles: dict[str, Any] = {
            "propose": lambda state: self.actions("proposer", self.problem.propose, state),
            "heuristic": lambda state: self.score("heuristic", self.problem.heuristic, state),
            "value": lambda state: self.score("value", self.problem.value, state),
            "step": self.predict,
        }
        wanted = [name for name, given in vars(self.problem).items() if isinstance(given, FromModel)]
        if refused := [name for name in wanted if name not in roles]:
            raise UsageError(f"A problem's `{refused[0]}` must be code. A model may be: {', '.join(roles)}.")
        return dataclasses.replace(self.problem, **{name: roles[name] for name in wanted})

    async def score(self, role: str, source: Any, state: Any) -> Any:
        return (await self.ask(role, source, Score, {"State": state})).score

    async def actions(self, role: str, source: Any, state: Any) -> list[Any]:
        facts, legal = {"State": state}, []
        if self.problem.actions:
            listed = await resolved(self.problem.actions(state))
            legal = sorted(islice(listed, 10 * MAX_LISTED), key=lambda each: canonical(plain(each)))
            facts["Actions that are legal in this state"] = legal[:MAX_LISTED]
        calls = isinstance(legal[0], Call) if legal else bool(self.context.tools)
        reply = await self.ask(role, source, Calls if calls else Actions, facts)
        if calls:
            return [Call(each.tool, each.args) for each in reply.actions]
        known = {canonical(plain(action)): action for action in legal}
        return [known.get(canonical(each), each) for each in reply.actions]

    async def predict(self, state: Any, action: Any) -> Any:
        shape = _prediction(state.__class__)
        reply = await self.ask("world_model", self.problem.step, shape, {"State": state, "Action": action})
        if not reply.possible or reply.state is None:
            raise Drop(reply.reason or "The world model predicts that it cannot be done.")
        return state | reply.state if isinstance(state, dict) else reply.state

    async def ask(self, role: str, source: FromModel | Any, shape: type[BaseModel], facts: Args) -> Any:
        """The reply as `shape`. A malformed one is sent back once, and then dropped."""
        context, schema = self.context, shape.model_json_schema()
        system = paragraphs(
            context.instructions,
            tool_list(context),
            source.prompt or PROMPTS[role],
            f"Reply with JSON of this shape: {as_text(schema)}",
        )
        lines = [f"Goal: {self.goal}", *(f"{name}: {canonical(plain(it))}" for name, it in facts.items())]
        messages, key = [Message("user", "\n".join(lines))], f"{role}/{digest([system, lines], 24)}"
        for attempt in range(2):
            reply = await context.generate(
                messages,
                role=role,
                model=source.model,
                system=system,
                schema=schema,
                settings=source.settings,
                key=f"{key}/{attempt}",
            )
            try:
                return shape.model_validate_json(unfenced(reply.text))
            except ValidationError as error:
                first = error.errors()[0]
                fault = f"{'.'.join(map(str, first['loc'])) or 'reply'}: {first['msg']}"
            messages = [*messages, Message("assistant", reply.text), Message("user", f"Try again. {fault}")]
        raise Drop(f"The {role.replace('_', ' ')}'s reply was malformed twice. {fault}")
