"""Between the planner and the gate: fills and repairs each call's arguments, and asks for what is missing."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from searoom.answers.extractors import Extractor, ModelExtractor
from searoom.answers.provenance import Provenance
from searoom.answers.schemas import fields, shape
from searoom.answers.sources import Sources, from_model
from searoom.core.checks import counted, functions, listed
from searoom.core.context import Context
from searoom.core.decisions import Act, Ask, Decision, NoPlan
from searoom.core.errors import ModelError, ToolError, UsageError
from searoom.core.middleware import Middleware, NextStep, RunHandle
from searoom.core.model import ToolSpec
from searoom.core.offload import resolved
from searoom.core.placeholders import PLACEHOLDER
from searoom.core.tools import Tool
from searoom.core.values import Args, as_text, jsonable

ASKED_ABOUT = "_asked_about"
"""The note on a question, which holds the request that led to it."""


class Arguments(Middleware):
    """Fills and repairs the arguments of each call. It asks the user for a required value that nobody gave.

    A model's value must be found in a person's words, a tool's result or the instructions. An optional one
    that is not is left out of a read, and asked about for a write. When the extractor's model fails, the user
    is asked for what is missing, and a call that is still invalid goes back to the planner.

    Args:
        extractor: The default is a `ModelExtractor` on the agent's model.
        composed: Parameters that a model may write itself, such as `"body"` or `"send_mail.body"`.
        repairs: How many times the extractor may correct arguments that fail validation.
    """

    order = -10

    def __init__(
        self, extractor: Extractor | None = None, *, composed: Collection[str] = (), repairs: int = 2
    ) -> None:
        functions("an extractor", "ModelExtractor(model)", extractor)
        counted(0, repairs=repairs)
        self._extractor, self._repairs = extractor or ModelExtractor(), repairs
        self._composed = set(listed(composed))

    async def wrap_step(self, run: RunHandle, context: Context, proceed: NextStep) -> Decision:
        decision, request = await proceed(context), context.message
        if isinstance(decision, NoPlan) and (heard := run.state.heard_after):
            # A rule that matched "Refund my order" makes nothing of the reply "17", so it sees the former.
            request = context.steps[heard - 1].decision.notes.get(ASKED_ABOUT, request)
            decision = (
                await proceed(replace(context, message=request)) if request != context.message else decision
            )
        if not isinstance(decision, Act) or not decision.calls:
            return decision
        calls, evidence, questions = [], [*decision.evidence], []
        for call in decision.calls:
            tool = run.tool(call.tool)
            if tool and isinstance(call.args, dict) and not call.error:
                filling = _Filling(self, tool, context, Sources.of(run, context), evidence)
                await filling.fill(jsonable(call.args), from_model(run, decision))
                call = replace(call, args=filling.args)
                questions += [_question(tool.spec, filling.missing)] if filling.missing else []
            calls.append(call)
        if questions:
            question, notes = " ".join(dict.fromkeys(questions)), {ASKED_ABOUT: request}
            return Ask(question, by=decision.by, options=decision.options, evidence=evidence, notes=notes)
        return replace(decision, calls=calls, evidence=evidence)


class _Filling:
    """The arguments of one call, on their way to being whole and valid."""

    def __init__(
        self, owner: Arguments, tool: Tool, context: Context, sources: Sources, log: list[str]
    ) -> None:
        self.owner, self.tool, self.context, self.log = owner, tool, context, log
        self.provenance, self.schema = Provenance(tool.spec, sources), shape(tool.spec)
        self.args: Args = {}
        self.written: Args = {}
        """What a planner's code gave, which no model made up."""
        self.wanted = dict.fromkeys(self.schema.get("required", ()))

    @property
    def missing(self) -> list[str]:
        return [name for name in self.wanted if name not in self.args]

    async def fill(self, proposed: Args, by_model: bool) -> None:
        self.written = {} if by_model else proposed
        self._take(proposed)
        if self.missing or (not proposed and self.schema["properties"]):
            await self._extract("")
        for _ in range(self.owner._repairs):
            if self.missing or not (problem := self._problem()) or not await self._extract(problem):
                return
            self.log.append(f"repaired: {problem}")

    def _take(self, args: Args) -> None:
        composed = {name for name in args if {name, f"{self.tool.name}.{name}"} & self.owner._composed}
        written = {name for name, value in self.written.items() if args.get(name) == value}
        self.args = self.provenance.sift(args, composed | written)
        for name, value in args.items():
            if value is not None and self.args.get(name) != value:
                self.log.append(f"nobody gave {name}={as_text(value)}")
                # Without its amount, a refund of a part could become a refund of the whole.
                if self.tool.spec.effect == "write" and name in self.schema["properties"]:
                    self.args.pop(name, None)
                    self.wanted[name] = None

    async def _extract(self, problem: str) -> bool:
        draft, args = dict(self.args), None
        try:
            args = await resolved(self.owner._extractor(self.context, self.tool.spec, draft, problem))
        except ModelError as error:
            self.log.append(f"the extractor's model failed: {error}")
        if args is not None and not isinstance(args, dict):
            raise UsageError(f"An extractor returned {args!r:.100}. Return a dict of arguments, or None.")
        self._take(jsonable(draft if args is None else args))
        return args is not None

    def _problem(self) -> str:
        if any(PLACEHOLDER.search(as_text(self.args.get(name))) for name in self.tool.reveal):
            return ""  # Only the executor has the real values to validate.
        try:
            self.tool.bind(self.args)
        except ToolError as error:
            return str(error)
        return ""


def _question(tool: ToolSpec, missing: list[str]) -> str:
    known, wanted = fields(shape(tool)), []
    for name in missing:
        about = known.get(name, {})
        hint = ", ".join(map(as_text, about.get("enum", ()))) or about.get("description", "").rstrip(".")
        wanted.append(f"the {name.replace('_', ' ').strip()}" + (f" ({hint})" if hint else ""))
    return f"Could you tell me {' and '.join(filter(None, [', '.join(wanted[:-1]), wanted[-1]]))}?"
