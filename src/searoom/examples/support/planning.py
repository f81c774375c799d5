"""Chooses who serves a message: the dialogue for a plain request, and a model with the tools for the rest."""

from __future__ import annotations

import json
import re
from dataclasses import replace

from searoom import Act, Answer, Context, Decision, Escalate, NoPlan
from searoom.models import Message
from searoom.planners import ModelPlanner, WorkflowPlanner

from . import reading
from .changes import PLANS
from .dialogue import HELP, RULES, UNCHANGED, refusal, serve
from .tools import SIGN_INS

INSTRUCTIONS = (
    "You are a shop's support agent. Sign the customer in before you touch an account. Look ids up, and"
    " state only what tools return. Each change is shown to the customer to confirm when you call its tool,"
    " so call it without asking first. If a call is denied, say why. Decline what is not about the shop."
    f" {RULES}"
)
READER = (
    "Label what a shop's customer wants. Use complex for several requests, conditions or other questions"
    " about the shop, and unrelated for what is not about it."
)
KINDS = {
    "cancel": "Don't send the rope after all.",
    "return": "The mug came cracked, take it back.",
    "exchange": "These gloves are tight, I need bigger ones.",
    "address": "Have it go to my mother's house.",
    "payment": "Put it on my other card.",
    "orders": "When does my parcel come?",
    "recommend": "Got anything for camping?",
    "person": "Get me your boss.",
    "complex": "Refund the tent if it is late, or else add pegs.",
    "unrelated": "Who won the match?",
}
EXAMPLES = [
    message
    for kind, text in KINDS.items()
    for message in (Message("user", text), Message("assistant", json.dumps({"wants": kind})))
]
SHAPE = {
    "type": "object",
    "properties": {"wants": {"enum": [*KINDS]}},
    "required": ["wants"],
    "additionalProperties": False,
}
MAX_STEPS = 30
MAX_MISSES = 4
STUCK = 'I could not work that out. Try one request at a time, or say "talk to a person".'
TOO_LONG = f"Please say that in under {reading.MAX_READ:,} characters."
_CLAIM = re.compile(r"cancell?ed|refunded|returned|exchanged|changed|updated|processed|\bdone\b", re.I)


class Desk:
    def __init__(self) -> None:
        self.dialogue, self.model = WorkflowPlanner(serve), ModelPlanner()

    async def plan(self, context: Context) -> Decision:
        if not context.steps:
            return await self._route(context)
        if isinstance(context.steps[-1].decision, Escalate):
            return Answer(f"From our staff: {context.message}", by="rule:handed-back")
        for call in context.results:
            if call.tool == "transfer_to_human_agents" and call.ok:
                # Staff must not take the summary's word for who this is.
                who = f"Signed in as {user_id}" if (user_id := signed_in(context)) else "Not signed in"
                return Escalate(f"{who}. Summary: {call.result}", by="rule:hand-over")
        if context.notes["request"] == "complex":
            return await self._consult(context)
        return await self.dialogue.plan(context)

    async def _route(self, context: Context) -> Decision:
        text, by = context.message, "rule:reading"
        if len(text) > reading.MAX_READ:
            return Answer(TOO_LONG, by=by)
        found = reading.requests(text)
        request = "several" if len(found) > 1 else found[0] if found else "hello"
        # The reader gives one label, which would drop all but one of several requests.
        if context.has_model and (request == "several" or _answers_the_model(context)):
            request = "complex"
        elif context.has_model and not reading.is_plain(text):
            # The reader has no use for an email, and a small model takes one for a change of address.
            said = Message("user", reading.without_email(text) or "Hello.")
            settings = {"max_tokens": 30, "temperature": 0}
            reply = await context.generate(
                [*EXAMPLES, said],
                role="reader",
                system=READER,
                schema=SHAPE,
                settings=settings,
            )
            request, by = _kind(reply.text), f"model:{reply.model}"
        notes = {"request": "hello" if request == "unrelated" else request, "customer": signed_in(context)}
        return Act(by=by, goal="Read the request", evidence=[f"It reads as: {request}"], notes=notes)

    async def _consult(self, context: Context) -> Decision:
        """The model chooses calls and words. What was changed is told by code, whatever the model says."""
        misses = sum(step.progress != "better" for step in context.steps[1:][-MAX_MISSES:])
        if misses == MAX_MISSES or len(context.steps) > MAX_STEPS:
            return Answer(await outcome(context), by="rule:stuck")
        decision = await self.model.plan(context)
        if isinstance(decision, NoPlan):
            return Answer(await outcome(context), by="rule:stuck", evidence=[decision.reason])
        if isinstance(decision, Answer) and not decision.objection:
            text = str(decision.output)
            record = _record(context) or ([UNCHANGED] if _CLAIM.search(text) else [])
            return replace(decision, output="\n\n".join([text, *record]))
        return decision


async def outcome(context: Context, draft: str = "", problem: str = "") -> str:
    """The answer when the model's own cannot be used."""
    return "\n\n".join(_record(context) or [f"{STUCK} {UNCHANGED} {HELP}"])


def signed_in(context: Context) -> str:
    """The customer's id, if a sign-in is still in view in the thread."""
    ids = {call.id for each in context.messages for call in each.calls if call.tool in SIGN_INS}
    return next((each.content for each in context.messages if each.call_id in ids and not each.error), "")


def _record(context: Context) -> list[str]:
    """Each write's receipt. A refusal is left out if the same tool went on to work for that order."""
    writes = [call for step in context.steps for call in step.calls if call.tool in PLANS]
    worked = {(call.tool, str(call.args.get("order_id"))) for call in writes if call.status in ("ok", "dry")}
    told = [
        str(call.result) if call.status in ("ok", "dry") else refusal(str(call.result))
        for call in writes
        if call.status in ("ok", "dry") or (call.tool, str(call.args.get("order_id"))) not in worked
        if call.status != "invalid"
    ]
    return [*dict.fromkeys(told)]


def _answers_the_model(context: Context) -> bool:
    """Whether the last message was a question. The dialogue's are answered within their own runs."""
    earlier = context.messages[-2:-1]
    return any(each.role == "assistant" and "?" in each.content for each in earlier)


def _kind(reply: str) -> str:
    try:
        kind = json.loads(reply)["wants"]
        return str(kind) if kind in KINDS else "complex"
    except (ValueError, LookupError, TypeError):
        return "complex"
