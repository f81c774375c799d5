"""The demo's visit. The customer and the member of staff are scripted; the agent is the real one."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from textwrap import indent
from typing import Any

from searoom import Agent, Run, Runtime, UsageError, User

from .records import Database
from .shop import Shop

VISITOR, STAFF = User("visitor"), User("sam", roles=["staff"])


def script(database: Database) -> list[list[str]]:
    """Messages, each with its replies to questions, for the first customer who has the orders for it."""
    for me in database.users.values():
        own = [each for each in database.orders.values() if each.user_id == me.user_id]
        pending = [each for each in own if each.status == "pending"]
        delivered = [each for each in own if each.status == "delivered"]
        if pending and delivered:
            dearest, box = max(pending, key=lambda each: sum(each.paid.values())), delivered[0]
            others = [key for key, each in database.orders.items() if each.user_id != me.user_id]
            return [
                [f"I'd like to exchange the {box.items[0].name} from order {box.order_id}", me.email, "1"],
                [f"Now return everything from order {box.order_id}"],
                *([f"Cancel my neighbour's order {key} too"] for key in others[:1]),
                [f"Cancel order {dearest.order_id}", "I ordered it by mistake"],
            ]
    raise UsageError(
        "No customer has both a pending and a delivered order to show. Give a MESSAGE, or --chat."
    )


async def visit(
    runtime: Runtime, agent: Agent[str], shop: Shop, say: Callable[[str], None], labels: dict[str, object]
) -> tuple[Run[Any], dict[str, int]]:
    thread, counts = os.urandom(6).hex(), Counter[str]()
    messages = script(shop.database)
    say("A scripted customer, on a copy of the shop. To be the customer yourself, add --chat.")
    for message, *replies in messages:
        say(f"\n› {message}")
        run = await runtime.run(agent, message, user=VISITOR, thread=thread, labels=labels)
        previews = []
        while run.status == "waiting" and (request := run.pending[0]).kind in ("question", "approval"):
            previews.append(request.preview)
            say(indent(f"{request.text}\n{request.preview}".strip(), "  "))
            if request.kind == "question":
                say(f"› {(reply := replies.pop(0) if replies else 'Never mind')}")
                await runtime.answer(request.id, reply, by=VISITOR)
            for need in request.needs if request.kind == "approval" else ():
                say(f"› ({STAFF.id}, of the staff, approves)" if need.roles else "› (confirms)")
                await runtime.approve(request.id, by=STAFF if need.roles else VISITOR)
            run = await runtime.resume(run.id)
        answer = run.output or run.error or "This is waiting for staff."
        for each in filter(None, previews):
            answer = answer.replace(f"Done: {each}", "Done, exactly as shown.")
        say(indent(answer, "  "))
        counts["changes"] += sum(call.ok and bool(call.attempts) for call in run.calls)
        counts["denials"] += sum(call.status == "denied" for call in run.calls)
    return run, dict(counts)
