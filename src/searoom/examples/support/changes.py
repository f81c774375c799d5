"""Works out what each write would do, and changes nothing. The preview, the policy and the write share it.

Only what is impossible is refused here. What is possible and not allowed is the policy's to refuse.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from searoom import ToolError

from .records import Address, Item, Method, Order, Payment, dollars
from .shop import Change, Shop

# One line each, so that an address cannot pass for another line of a preview.
Part = Annotated[str, Field(max_length=100, pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028-\u202e]*$")]
Line = Annotated[Part, Field(min_length=1)]
Ids = Annotated[list[str], Field(min_length=1, max_length=100)]
ONCE = "This can be done once for an order, so check that every item is listed."


def cancel_pending_order(
    shop: Shop, order_id: str, reason: Literal["no longer needed", "ordered by mistake"]
) -> Change:
    """Cancel a whole pending order, and refund it."""
    order = shop.order(order_id)
    lines = [f"Cancel order {order_id} ({reason})", *map(str, order.items)]
    lines += ["Only a whole order can be cancelled."] * (len(order.items) > 1)
    refunds = {method_id: -amount for method_id, amount in order.paid.items()}
    change = _settled(shop, order, lines, refunds, status="cancelled", cancel_reason=reason)
    return replace(change, refund=round(sum(order.paid.values()), 2))


def modify_pending_order_address(
    shop: Shop,
    order_id: str,
    address1: Line,
    address2: Part,
    city: Line,
    state: Part,
    country: Part,
    zip: Line,
) -> Change:
    """Change where a pending order is sent."""
    order = shop.order(order_id)
    new = Address(address1=address1, address2=address2, city=city, state=state, country=country, zip=zip)
    lines = [f"Change the address of order {order_id}", f"From: {order.address}", f"To: {new}"]
    return _settled(shop, order, lines, {}, address=new)


def modify_pending_order_payment(shop: Shop, order_id: str, payment_method_id: str) -> Change:
    """Pay for a pending order with another of the customer's payment methods."""
    order = shop.order(order_id)
    moves = {method_id: -amount for method_id, amount in order.paid.items()}
    moves[payment_method_id] = moves.get(payment_method_id, 0) + sum(order.paid.values())
    return _settled(shop, order, [f"Change the payment for order {order_id}"], moves)


def modify_pending_order_items(
    shop: Shop, order_id: str, item_ids: Ids, new_item_ids: Ids, payment_method_id: str
) -> Change:
    """Swap items of a pending order for other variants, once. It is then locked, so do this last."""
    order = shop.order(order_id)
    swaps, difference = _swaps(shop, order, item_ids, new_item_ids)
    items = list(order.items)
    places = _places(order, item_ids)
    for place, (_, new) in zip(places, swaps, strict=True):
        items[place] = new
    lines = [f"Change items of order {order_id}", *(f"{old} → {new}" for old, new in swaps)]
    lines.append(f"{ONCE} It cannot be changed or cancelled afterwards.")
    moves = {payment_method_id: difference}
    change = _settled(shop, order, lines, moves, status="pending (items modified)", items=items)
    return replace(change, refund=max(-difference, 0), swaps=swaps)


def return_delivered_order_items(shop: Shop, order_id: str, item_ids: Ids, payment_method_id: str) -> Change:
    """Return items of a delivered order, once, for a refund to the original method or a gift card."""
    order = shop.order(order_id)
    items = [order.items[place] for place in _places(order, item_ids)]
    refund = round(min(sum(each.price for each in items), sum(order.paid.values())), 2)
    lines = [f"Return items of order {order_id}", *map(str, items), ONCE]
    fields: Any = {"return_items": item_ids, "return_payment_method_id": payment_method_id}
    moves = {payment_method_id: -refund}
    change = _settled(shop, order, lines, moves, later=True, status="return requested", **fields)
    return replace(change, refund=refund)


def exchange_delivered_order_items(
    shop: Shop, order_id: str, item_ids: Ids, new_item_ids: Ids, payment_method_id: str
) -> Change:
    """Exchange items of a delivered order for other variants of the same products, once."""
    order = shop.order(order_id)
    swaps, difference = _swaps(shop, order, item_ids, new_item_ids)
    lines = [f"Exchange items of order {order_id}", *(f"{old} → {new}" for old, new in swaps), ONCE]
    fields: Any = {
        "exchange_items": item_ids,
        "exchange_new_items": new_item_ids,
        "exchange_payment_method_id": payment_method_id,
        "exchange_price_difference": difference,
    }
    moves = {payment_method_id: difference}
    change = _settled(shop, order, lines, moves, later=True, status="exchange requested", **fields)
    return replace(change, refund=max(-difference, 0), swaps=swaps)


def modify_user_address(
    shop: Shop,
    user_id: str,
    address1: Line,
    address2: Part,
    city: Line,
    state: Part,
    country: Part,
    zip: Line,
) -> Change:
    """Change the customer's default address."""
    customer = shop.customer(user_id)
    new = Address(address1=address1, address2=address2, city=city, state=state, country=country, zip=zip)
    lines = [f"From: {customer.address}", f"To: {new}", "Orders already placed keep their addresses."]
    return Change(_listed("Change your default address", *lines), [customer.but(address=new)])


PLANS: Mapping[str, Callable[..., Change]] = {
    each.__name__: each
    for each in (
        cancel_pending_order,
        modify_pending_order_address,
        modify_pending_order_payment,
        modify_pending_order_items,
        return_delivered_order_items,
        exchange_delivered_order_items,
        modify_user_address,
    )
}


def _places(order: Order, item_ids: list[str]) -> list[int]:
    """Where each item is in the order. One that was bought twice may be named twice."""
    left, places = dict(enumerate(order.items)), []
    for item_id in item_ids:
        place = next((place for place, each in left.items() if each.item_id == item_id), None)
        if place is None:
            raise ToolError(f"Order {order.order_id} does not have item {item_id}, or not that many.")
        places.append(place)
        del left[place]
    return places


def _swaps(
    shop: Shop, order: Order, item_ids: list[str], new_item_ids: list[str]
) -> tuple[list[tuple[Item, Item]], float]:
    if len(item_ids) != len(new_item_ids):
        raise ToolError("Give one new item for each old one, in the same order.")
    swaps = []
    for place, new_id in zip(_places(order, item_ids), new_item_ids, strict=True):
        product, variant = shop.variant(new_id)
        fields = variant.model_dump(include={"item_id", "options", "price"})
        swaps.append((order.items[place], Item(product_id=product.product_id, name=product.name, **fields)))
    return swaps, round(sum(new.price - old.price for old, new in swaps), 2)


def _settled(
    shop: Shop, order: Order, lines: list[str], moves: Mapping[str, float], later: bool = False, **fields: Any
) -> Change:
    """The order with these fields, and with each method charged its amount, or refunded a negative one.

    Money that moves `later` is promised here, and paid by the warehouse when the items are back.
    """
    customer = shop.customer(order.user_id)
    methods, history, overdraws = dict(customer.payment_methods), list(order.payment_history), False
    for method_id, exact in moves.items():
        if not (amount := round(exact, 2)):
            lines.append("There is nothing to pay or refund.")
            continue
        # A card that has left the profile can still have its money back.
        method = methods.get(method_id, Method(source="payment method"))
        gift, label = method.source == "gift_card", method.label(method_id)
        balance = round((method.balance or 0) - amount, 2)
        overdraws |= gift and balance < 0
        when = (
            "when the items are back" if later else "now" if gift or amount > 0 else "in 5 to 7 business days"
        )
        lines.append(f"{'Charge' if amount > 0 else 'Refund'} {dollars(abs(amount))} to {label}, {when}.")
        if not later:
            kind: Any = "payment" if amount > 0 else "refund"
            history.append(Payment(transaction_type=kind, amount=abs(amount), payment_method_id=method_id))
            methods |= {method_id: method.but(balance=balance)} if gift else {}
    changed = order.but(payment_history=history, **fields)
    lines.append(f"Status: {order.status}" + f" → {changed.status}" * (changed.status != order.status))
    paid = [customer.but(payment_methods=methods)] * (methods != customer.payment_methods)
    return Change(_listed(*lines), [changed, *paid], overdraws=overdraws)


def _listed(*lines: str) -> str:
    return "\n- ".join(lines)
