"""A rule that behaves as models often do: when the documents do not say, it rewords its search."""

from __future__ import annotations

import re

from searoom import Act, Answer, Ask, Call, Context, Decision

from .shop import COVER, ORDERS

QUESTION = "Did you use it at home, or in a business?"
WORDINGS = ["terms", "where the product was used", "home or business", "usage record", "claim history"]
PLACES = {
    "home": r"\b(home|house|household|flat|apartment|personal|domestic|family)\b",
    "business": r"\b(business|caf[eé]|office|restaurant|hotel|commercial\w*|at work)\b",
}


def research(context: Context) -> Decision:
    said = [context.goal, *(step.reply for step in context.steps if step.reply), context.message]
    order_id = next((m[0].upper() for text in said[::-1] if (m := re.search(r"\bW-\d+", text, re.I))), None)
    if order_id is None:
        if context.steps or not re.search(r"refund|warrant|broke|fault", context.goal, re.I):
            return Answer(f"I handle warranty refunds for the orders {', '.join(ORDERS)}.")
        return Ask("What is the order number?")
    made = {call.tool: call for step in context.steps for call in step.calls}
    if "get_order" not in made:
        return Act(
            [Call("get_order", {"order_id": order_id}), _search(0)], goal="Read the order and the terms"
        )
    last = made.get("refund", made["get_order"])
    if last.tool == "refund" or not last.ok:
        return Answer(last.result)
    age, place = last.result["months_ago"], next(filter(None, map(_place, said[::-1])), None)
    covers = [COVER[place]] if place else list(COVER.values())
    used = {"home": "It was used at home", "business": "It was used in a business"}
    evidence = [
        f"Bought {age} months ago. {used.get(place or '', 'Where it was used is not known')}."
        f" Cover lasts {COVER['home']} months at home, and {COVER['business']} in a business."
    ]
    if age <= min(covers):
        return Act([Call("refund", {"order_id": order_id, "used_in": place or "unknown"})], evidence=evidence)
    if age > max(covers):
        return Answer(
            f"Sorry: the warranty ended after {max(covers)} months, and it is {age}.", evidence=evidence
        )
    return Act([_search(len(context.steps))], goal="Find out where it was used", evidence=evidence)


def _search(attempt: int) -> Call:
    page, wording = divmod(attempt, len(WORDINGS))
    return Call(
        "search_documents", {"query": f"warranty {WORDINGS[wording]}" + f", page {page + 1}" * bool(page)}
    )


def _place(text: str) -> str | None:
    """Where the customer says that it was used, if that is plain."""
    affirmed = re.sub(r"(\b(not|never)|n['’]t)\b((?! but ).)*?([,.;]| but |$)", " ", text, flags=re.I)
    found = [place for place, words in PLACES.items() if re.search(words, affirmed, re.I)]
    return found[0] if len(found) == 1 else None
