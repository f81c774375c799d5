"""Rules read a request, and a model only if they cannot. Code then chains the calls and words the answer."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from typing import Any

from searoom import Act, Answer, Ask, Call, Context, Decision, NoPlan, Planner
from searoom.planners import HybridPlanner, ModelPlanner, RulePlanner

from . import wording
from .catalog import GENERAL, NO_SUCH_CARD, Catalog
from .reading import MAX_READ, Wish, guess, read, with_memories

SHORTLIST = 3
INSTRUCTIONS = (
    'You help people choose a new credit card for the way they spend. To anything else, answer "no".'
)
EXAMPLES: list[tuple[str, Call | Answer]] = [
    (
        "I drive a lot and eat at cafes. What suits me?",
        Call("recommend_card", {"spending": ["fuel", "dining"]}),
    ),
    ("Why is my payment pending?", Answer("no")),
    ("What have you got?", Call("list_cards")),
    ("My card has not come.", Answer("no")),
    ("Help me pick one.", Call("recommend_card", {"spending": []})),
    ("Is there a charge for cash?", Answer("no")),
]


def card_planner(catalog: Catalog) -> Planner:
    def read_request(context: Context) -> Decision | None:
        wish = _wish(context, catalog)
        if not wish.intent and not context.has_model:
            wish.intent = guess(context.message, wish)
        return _begin(wish, context, catalog) if wish.intent else None

    def out_of_scope(context: Context) -> Decision:
        return Answer(wording.OUT_OF_SCOPE if context.has_model else wording.NOT_UNDERSTOOD)

    return HybridPlanner(
        RulePlanner(use_result, read_request), ModelReader(catalog), RulePlanner(out_of_scope)
    )


def _wish(context: Context, catalog: Catalog) -> Wish:
    answers = [each.content for each in context.messages if each.role == "assistant" and each.content]
    wish = read(context.message, catalog, answers[-1] if answers else "")
    asked = context.steps and isinstance(context.steps[-1].decision, Ask)
    if asked and wish.intent in ("", "recommend"):
        # This is the reply to our question, so it only adds to what was asked for.
        before = Wish(**context.notes["wish"])
        return replace(wish, intent=before.intent, monthly=wish.monthly or before.monthly)
    return wish


def _begin(wish: Wish, context: Context, catalog: Catalog) -> Decision:
    """The first step towards a wish. It goes into the notes, for the steps that follow."""
    if wish.intent == "recommend":
        memories = [each["text"] for each in context.notes.get("memories", ()) if not each.get("untrusted")]
        wish = with_memories(wish, context.message, memories, catalog)
        # Cards that are named are compared as they are, whatever limits hold otherwise.
        wish.filters = {} if len(wish.names) > 1 else wish.filters
    asked_before = any(isinstance(step.decision, Ask) for step in context.steps)
    decision: Decision
    match wish.intent:
        case "greet":
            decision = Answer(wording.HELP)
        case "look_up" if wish.names:
            decision = _call("get_card", name=wish.names[0])
        case "compare" | "recommend" if len(wish.names) > 1:
            decision = _call("compare_cards", names=wish.names)
        case "look_up" | "compare" if wish.names or wish.intent == "look_up":
            decision = Answer(wording.UNKNOWN_CARD)
        case "compare" if not wish.spending and not wish.filters:
            decision = Answer(wording.UNKNOWN_CARD) if asked_before else Ask(wording.WHICH_CARDS)
        case "recommend" if not wish.spending and not wish.filters and not asked_before:
            decision = Ask(wording.WHICH_SPENDING)
        case "recommend" if not wish.filters:
            decision = _call("recommend_card", spending=wish.spending or [GENERAL], monthly=wish.monthly)
        case _:
            spending = wish.spending or (None if wish.intent == "browse" else [GENERAL])
            decision = _call("list_cards", **wish.filters, spending=spending, monthly=wish.monthly)
    found = {name: value for name, value in asdict(wish).items() if value}
    # Notes merge, so a filter from before the user last spoke has to be cleared by name.
    cleared = dict.fromkeys(context.notes.get("wish", {}).get("filters", {})) | wish.filters
    evidence = [f"the request reads as {json.dumps(found, ensure_ascii=False)}"]
    return replace(decision, notes={"wish": asdict(wish) | {"filters": cleared}}, evidence=evidence)


def use_result(context: Context) -> Decision | None:
    """Filter, then compare, then recommend, as far as the wish needs; and answer from the last result."""
    if not context.since_message or not context.results:
        return None
    call, wish = context.results[0], Wish(**context.notes["wish"])
    if not call.ok:
        return Answer(wording.UNKNOWN_CARD if call.result == NO_SUCH_CARD else wording.FAILED)
    result, spending = call.result, wish.spending or [GENERAL]
    if call.tool == "get_card":
        return Answer(wording.description(result))
    if call.tool == "recommend_card":
        return Answer(wording.REMEMBERED * wish.remembered + wording.recommendation(result, wish.filters))
    if call.tool == "compare_cards" and wish.intent == "compare":
        return Answer(wording.comparison(result))
    names = [card["name"] for card in (result["cards"][:SHORTLIST] if call.tool == "list_cards" else result)]
    if call.tool == "list_cards" and len(names) > 1 and wish.intent != "browse":
        return _call("compare_cards", names=names)
    if names and wish.intent == "recommend":
        return _call("recommend_card", spending=spending, among=names, monthly=wish.monthly)
    return Answer(wording.REMEMBERED * wish.remembered + wording.listing(result, wish.filters))


def _call(tool: str, **args: Any) -> Act:
    return Act([Call(tool, {name: value for name, value in args.items() if value is not None})])


class ModelReader:
    """Has a model say what is wanted, and for which spending. Names and figures are left to code.

    A small model that may write a card's name makes one up, so the tools that take names are not on its menu.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        settings = {"max_tokens": 60, "temperature": 0}
        self.planner = ModelPlanner(
            mode="schema", ask=False, escalate=False, examples=EXAMPLES, settings=settings
        )
        self.menu = {
            "list_cards": _shape(),
            "recommend_card": _shape(spending={"type": "array", "items": {"enum": catalog.kinds}}),
        }

    async def plan(self, context: Context) -> Decision:
        if not context.has_model:
            return NoPlan("There is no model.")
        if len(context.message) > MAX_READ:
            return NoPlan("The message is too long to be a question about cards.")
        tools = tuple(
            replace(each, parameters=self.menu[each.name]) for each in context.tools if each.name in self.menu
        )
        said = [each for each in context.messages if each.role == "user"][-1:]
        chosen = await self.planner.plan(
            replace(context, tools=tools, messages=said, instructions=INSTRUCTIONS)
        )
        if not isinstance(chosen, Act) or not chosen.calls or chosen.calls[0].tool not in self.menu:
            return NoPlan("No tool fits the request.", by=chosen.by)
        call, wish = chosen.calls[0], _wish(context, self.catalog)
        wish.intent = "browse" if call.tool == "list_cards" else "recommend"
        if not wish.spending and isinstance(kinds := call.args.get("spending"), list):
            wish.spending = [kind for kind in self.catalog.kinds if kind in kinds]
        return replace(_begin(wish, context, self.catalog), by=chosen.by, options=(*self.menu, "decline"))


def _shape(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": [*fields], "additionalProperties": False}
