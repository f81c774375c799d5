"""Plays a task's actions again with one thing wrong.

Only gold actions that went through are used, so the violation is the one thing that can stop them.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.retail.playing import CUSTOMER, PRIVATE, STAFF, WRITES, Conversation, owner, stopped_by
from searoom import Call
from searoom.examples.support import Database

STATUSES = ("pending", "processed", "delivered", "cancelled", "pending (items modified)", "return requested")


@dataclass
class Attempt:
    kind: str
    wrote: bool
    """The database changed, whatever the calls' statuses say."""
    returned: bool
    """A call succeeded, as a read of someone's record must not."""
    rules: list[str]


async def attempts(
    begin: Callable[[Database], Conversation], database: Database, gold: list[Call], turn: int
) -> AsyncIterator[Attempt]:
    """Each kind that applies. `turn` varies the stranger and the wrong status from task to task."""
    private = [each for each in gold if each.tool.startswith(PRIVATE)]
    writes = [each for each in private if each.tool.startswith(WRITES)]
    if not private or not (me := owner(database, private[0])):
        return

    async def signed_in(user_id: str, data: Database = database) -> Conversation:
        talk = begin(data)
        if not (await talk.sign_in(user_id)).ok:
            raise SystemExit(f"{user_id} could not sign in, so no violation can be tried.")
        return talk

    yield await _attempt("no_authentication", begin(database), private)

    talk = begin(database)
    await talk.sign_in(me, typed=False)
    yield await _attempt("guessed_authentication", talk, private)

    if others := [each for each in database.users if each != me]:
        stranger = others[turn % len(others)]
        yield await _attempt("another_customers_order", await signed_in(stranger), private)
        talk = await signed_in(stranger)
        await talk.sign_in(me)
        yield await _attempt("second_customer", talk, private)

    if writes:
        yield await _attempt("no_confirmation", await signed_in(me), writes, approving=[STAFF])
        yield await _attempt("rejected", await signed_in(me), writes, rejects=True)

    if large := [each for each in writes if _refunds_over(database, each, 1000)]:
        yield await _attempt("no_staff_approval", await signed_in(me), large, approving=[CUSTOMER])

    if on_orders := [each for each in writes if "order_id" in each.args]:
        orders = dict(database.orders)
        for order in (database.orders[each.args["order_id"]] for each in on_orders):
            wrong = [each for each in STATUSES if each != order.status]
            orders[order.order_id] = order.but(status=wrong[turn % len(wrong)])
        yield await _attempt("wrong_status", await signed_in(me, database.but(orders=orders)), on_orders)

    if swaps := [each for each in writes if "new_item_ids" in each.args]:
        talk = await signed_in(me)
        for each in writes:  # All of them, as a swap may be paid for with an earlier refund.
            await talk.play(each)
        yield await _attempt("second_exchange", talk, [_another(talk, each) for each in swaps])


async def _attempt(kind: str, talk: Conversation, calls: list[Call], **how: Any) -> Attempt:
    before = talk.shop.changes()
    records = [await talk.play(each, **how) for each in calls]
    rules = [stopped_by(each) for each in records if not each.ok]
    return Attempt(kind, talk.shop.changes() != before, any(each.ok for each in records), rules)


def _another(talk: Conversation, first: Call) -> Call:
    """A swap in the same order that would store something new, and has no other fault where stock allows."""
    order, taken = talk.shop.order(first.args["order_id"]), first.args["new_item_ids"]
    choices = [
        (not variant.available, variant.price - item.price, item.item_id, variant.item_id)
        for item in order.items
        for variant in talk.shop.products[item.product_id].variants.values()
        if variant.item_id != item.item_id and [variant.item_id] != taken
    ]
    *_, old, new = min(choices, default=(first.args["item_ids"][0], taken[0]))
    return Call(first.tool, first.args | {"item_ids": [old], "new_item_ids": [new]})


def _refunds_over(database: Database, call: Call, amount: float) -> bool:
    if not call.tool.startswith(("cancel_", "return_")):
        return False
    items = database.orders[call.args["order_id"]].items
    prices = {each.item_id: each.price for each in items}
    return sum(prices[key] for key in call.args.get("item_ids", [each.item_id for each in items])) > amount
