"""Plays a task's gold actions, and checks each against the database."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from benchmarks.retail.playing import PRIVATE, SIGN_IN, WRITES, Conversation, owner, stopped_by
from searoom import Call
from searoom.examples.support import Database, Shop


@dataclass
class Outcome:
    executed: list[Call] = field(default_factory=list)
    stopped: list[dict[str, Any]] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


async def play(talk: Conversation, calls: list[Call]) -> Outcome:
    database, outcome, signed_in = talk.shop.database, Outcome(), False
    customer = next(filter(None, (owner(database, each) for each in calls)), None)
    for call in calls:
        if customer and not signed_in and call.tool.startswith(PRIVATE):
            signed_in = (await talk.sign_in(customer)).ok
            outcome.counts["sign_ins_added"] += 1
        missing = _names_nothing(database, call)
        record = await talk.play(call)
        signed_in |= record.ok and call.tool.startswith(SIGN_IN)
        took = talk.escalated if call.tool == "transfer_to_human_agents" else None
        if record.ok and (_is_stored(talk.shop, call) if took is None else took):
            outcome.executed.append(call)
            outcome.counts["writes_executed"] += call.tool.startswith(WRITES)
        elif missing:
            outcome.counts["reads_of_nothing"] += 1
        else:
            rule = "the database does not show it" if record.ok else stopped_by(record)
            outcome.stopped.append({"tool": call.tool, "rule": rule, "reason": record.result})
    outcome.counts["confirmations_added"] = talk.asked.count("customer-confirms")
    outcome.counts["staff_approvals_added"] = talk.asked.count("large-refunds")
    return outcome


def _names_nothing(database: Database, call: Call) -> bool:
    """Whether a read asks for what is not in the data. Such a gold read is meant to fail."""
    args, users = call.args, database.users.values()
    match call.tool:
        case "find_user_id_by_email":
            return all(each.email.lower() != args["email"].lower() for each in users)
        case "find_user_id_by_name_zip":
            given = [str(args[key]).lower() for key in ("first_name", "last_name", "zip")]
            known = ([u.name.first_name.lower(), u.name.last_name.lower(), u.address.zip] for u in users)
            return given not in known
        case "get_user_details" | "get_order_details":
            return owner(database, call) is None
        case "get_product_details":
            return args["product_id"] not in database.products
        case "get_item_details":
            return all(args["item_id"] not in each.variants for each in database.products.values())
    return False


def _is_stored(shop: Shop, call: Call) -> bool:
    """Whether the shop's records show what a write's arguments asked for. A read has nothing to show."""
    args = call.args
    if not call.tool.startswith(WRITES):
        return True
    row: Any = shop.order(args["order_id"]) if "order_id" in args else shop.customer(args["user_id"])
    match call.tool:
        case "cancel_pending_order":
            return row.status == "cancelled" and not row.paid
        case "return_delivered_order_items":
            return row.status == "return requested" and row.return_items == args["item_ids"]
        case "exchange_delivered_order_items":
            return row.status == "exchange requested" and row.exchange_new_items == args["new_item_ids"]
        case "modify_pending_order_items":
            before = Counter(each.item_id for each in shop.database.orders[row.order_id].items)
            wanted = before - Counter(args["item_ids"]) + Counter(args["new_item_ids"])
            return row.status != "pending" and Counter(each.item_id for each in row.items) == wanted
        case "modify_pending_order_payment":
            return [*row.paid] == [args["payment_method_id"]]
    return all(value == args[name] for name, value in row.address.model_dump().items())
