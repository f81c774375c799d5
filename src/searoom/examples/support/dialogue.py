"""Serves one request with no model: it reads what was said, asks for what is missing, and makes the call."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from searoom import ToolError
from searoom.planners import Flow

from . import reading
from .records import Customer, Item, Order, Product, dollars
from .tools import NO_MATCH

T = TypeVar("T")
TRIES = 3
LATEST = 30
HELP = (
    "I can show your orders, cancel or change a pending one, return or exchange delivered items, update"
    " your address, recommend something from the shop, or pass you to a person."
)
RULES = (
    "While an order is pending, it can be cancelled as a whole, or have its address, payment or items"
    " changed. Once it is delivered, it can have one return, or one exchange for other variants of the same"
    " products. A refund goes to the method that paid, or for a return to a gift card."
)
"""What customers and the model are told. policy.yaml decides, so change the two together."""
UNCHANGED = "Nothing was changed."
REPLIES = {
    "help": HELP,
    "rules": RULES,
    "thanks": "You are welcome.",
    "yes": f"{UNCHANGED} If a change is waiting, confirm it by approving its request.",
}
WHO = "To find your account, please give me your email, or your full name and zip code."


class Stop(Exception):
    """The request ends here, with these words."""


class Switch(Exception):
    """In place of an answer, the customer asked for something else."""


async def serve(flow: Flow) -> str:
    # The note of the customer only saves asking again. The policy keeps its own account of who signed in.
    talk, request = Dialogue(flow, await flow.notes("customer")), await flow.notes("request")
    while True:
        try:
            return await talk.serve(request)
        except Switch as switch:
            talk.text, talk.obstacle = str(switch), ""
            request = reading.requests(talk.text)[0]
        except Stop as stop:
            return str(stop)
        except ToolError as error:
            return refusal(str(error))


def refusal(error: str) -> str:
    return f"I have not done that. {error.removeprefix('Denied. ')}"


class Dialogue:
    def __init__(self, flow: Flow, user_id: str) -> None:
        self.flow, self.user_id, self.text = flow, user_id, flow.message
        self.request = ""
        self.obstacle = ""
        """Why the gate is going to refuse. It spares the customer questions, and decides nothing."""

    async def serve(self, request: str) -> str:
        if request == "several":
            asked = reading.requests(self.text)
            request = asked[await self.choose("One thing at a time. Which comes first?", asked)]
        self.request = self.flow.goal = request
        if request in REPLIES or (request == "hello" and not reading.credentials(self.text)):
            return REPLIES.get(request, HELP)
        if request == "person":
            return await self.write("transfer_to_human_agents", summary=self.text)
        if request == "recommend":
            return await self.recommend()
        me = await self.sign_in()
        match request:
            case "cancel":
                return await self.cancel(me)
            case "return":
                return await self.send_back(me)
            case "exchange":
                return await self.exchange(me)
            case "address":
                return await self.move(me)
            case "payment":
                return await self.pay(me)
            case "orders":
                return "\n\n".join(map(_described, await self.orders(me))) or "You have no orders."
            case "profile":
                return "\n- ".join([f"{me.email}, {me.address}", *_methods(me).values()])
        return f"Hello, {me.name.first_name}. {HELP}"

    # Requests

    async def cancel(self, me: Customer) -> str:
        order = await self.order(me, "cancelled", "pending")
        question = "Is that because it is no longer needed, or was it ordered by mistake?"
        reason = reading.reason(self.text) or await self.ask(question, reading.reason)
        return await self.write("cancel_pending_order", order_id=order.order_id, reason=reason)

    async def send_back(self, me: Customer) -> str:
        order = await self.order(me, "returned", "delivered")
        items = await self.items(order, "return")
        return await self.write(
            "return_delivered_order_items",
            order_id=order.order_id,
            item_ids=[each.item_id for each in items],
            payment_method_id=await self.method(me, order),
        )

    async def exchange(self, me: Customer) -> str:
        order = await self.order(me, "swapped", "delivered", "pending")
        items = await self.items(order, "swap")
        return await self.write(
            "modify_pending_order_items" if "pending" in order.status else "exchange_delivered_order_items",
            order_id=order.order_id,
            item_ids=[each.item_id for each in items],
            new_item_ids=[await self.variant(each, alone=len(items) == 1) for each in items],
            payment_method_id=await self.method(me, order),
        )

    async def move(self, me: Customer) -> str:
        def read(text: str) -> dict[str, str] | None:
            if parts := reading.address(text):
                return parts | {"country": parts["country"] or me.address.country}
            on_file = of_order and re.search(r"\bto my (default|home) address", text, re.I)
            return me.address.model_dump(include={*reading.ADDRESS.groupindex}) if on_file else None

        said = reading.ADDRESS.sub("", reading.spared(self.text)[0])
        of_order = reading.order_ids(said, me.orders) or (
            not re.search(r"(?<!to my )\bdefault address|\bfuture orders", said, re.I)
            and (
                re.search(r"\b(order|ship|deliver)", said, re.I)
                or not re.search(r"\b(address|moved)\b", said, re.I)
                or await self.products(said)
            )
        )
        order = await self.order(me, "redirected", "pending") if of_order else None
        question = "What is the new address? Write it like this: 12 Quay Road, Unit 3, Astoria, OR 97103"
        address = read(self.text) or await self.ask(question, read)
        if order:
            return await self.write("modify_pending_order_address", order_id=order.order_id, **address)
        return await self.write("modify_user_address", user_id=me.user_id, **address)

    async def pay(self, me: Customer) -> str:
        order = await self.order(me, "paid another way", "pending")
        others = {key: label for key, label in _methods(me).items() if key not in order.paid}
        if not others:
            raise Stop(f"Your account has no other payment method. {UNCHANGED}")
        place = await self.choose("Which method should pay?", [*others.values()], reading.payment(self.text))
        return await self.write(
            "modify_pending_order_payment", order_id=order.order_id, payment_method_id=[*others][place]
        )

    async def recommend(self) -> str:
        query, prices = reading.search(self.text)
        if found := await self.flow.call("recommend_items", query=query, **prices):
            return "\n- ".join(["These are in stock:", *(str(Item.model_validate(each)) for each in found)])
        products = await self.flow.call("list_all_product_types")
        return f"I found nothing in stock for that. We sell: {', '.join(sorted(products))}."

    # Filling in what a request needs

    async def sign_in(self) -> Customer:
        known, question = reading.credentials(self.text), WHO
        # A customer who is signed in and gives other details is put to the gate, not quietly served.
        while not self.user_id or "email" in known or len(known) == 3:
            if "email" in known or len(known) == 3:
                details = {"email": known["email"]} if "email" in known else known
                tool = "find_user_id_by_email" if "email" in known else "find_user_id_by_name_zip"
                try:
                    self.user_id = await self.flow.call(tool, **details)
                    break
                except ToolError as error:
                    if str(error) != NO_MATCH:
                        raise
                    known, question = {}, f"{NO_MATCH} {WHO}"
            elif known:
                question = "And your full name?" if "zip" in known else "And your zip code?"
            known |= await self.ask(question, lambda text: reading.credentials(text, asked=True))
        return Customer.model_validate(await self.flow.call("get_user_details", user_id=self.user_id))

    async def orders(self, me: Customer) -> list[Order]:
        """Those that the customer named by id, or else their latest."""
        wanted, kept = (reading.order_ids(each, me.orders) for each in reading.spared(self.text))
        ids = wanted[:LATEST] or [key for key in me.orders if key not in kept][-LATEST:]
        found = await self.flow.gather(*(self.flow.call("get_order_details", order_id=key) for key in ids))
        return [Order.model_validate(each) for each in found]

    async def products(self, said: str) -> list[str]:
        names = [*await self.flow.call("list_all_product_types")]
        return [names[place] for place in reading.named(said, names)]

    async def order(self, me: Customer, verb: str, *statuses: str) -> Order:
        orders, said = await self.orders(me), reading.spared(self.text)[0]
        if not reading.order_ids(said, me.orders):
            said = reading.ADDRESS.sub("", reading.EMAIL.sub("", said))
            owners = [order for order in orders for _ in order.items]
            names = [item.name for order in orders for item in order.items]
            places = reading.named(said, names)
            if not places and (absent := await self.products(said)):
                raise Stop(
                    f"I see no {' or '.join(absent)} in your orders. Give me the order's id. {UNCHANGED}"
                )
            orders = [*{owners[place].order_id: owners[place] for place in places}.values()] or orders
        fitting = [each for each in orders if each.status in statuses] or orders
        if len(fitting) != 1 and not any(each.status in statuses for each in fitting):
            raise Stop(f"You have no order that can be {verb}: it must be {' or '.join(statuses)}.")
        labels = [f"{each.order_id}: {', '.join(item.name for item in each.items)}" for each in fitting]
        order = fitting[await self.choose("Which order? I can take one at a time.", labels)]
        if order.status not in statuses:
            self.obstacle = f"Order {order.order_id} cannot be {verb}: its status is {order.status}."
        return order

    async def items(self, order: Order, verb: str) -> list[Item]:
        count, names = len(order.items), [each.name for each in order.items]

        def read(text: str) -> list[int]:
            wanted, kept = reading.spared(text)
            places, left = reading.named(wanted, names), reading.named(kept, names)
            if not places and re.search(r"\b(all|both|everything|whole|entire)\b", wanted, re.I):
                # If it is not clear what stays, the customer is asked.
                return [place for place in range(count) if place not in left] if left or not kept else []
            # A name that two of the items have does not say which, and neither does half of a name.
            clear = len({names[place] for place in places}) == len(places)
            return places if clear and not reading.hinted(wanted, names, places) else []

        question = _menu(f"Which items do you want to {verb}? Name all of them.", [*map(str, order.items)])
        places = [0] if count == 1 else read(self.text)
        places = places or await self.ask(question, lambda text: reading.numbers(text, count) or read(text))
        return [order.items[place] for place in places]

    async def variant(self, old: Item, alone: bool) -> str:
        product = Product.model_validate(
            await self.flow.call("get_product_details", product_id=old.product_id)
        )
        others = [each for each in product.variants.values() if each.item_id != old.item_id]
        # With several items in one message, patterns cannot tell which option was said of which.
        clauses = reading.replacement(self.text if alone else "")
        said = set[str]().union(*clauses)
        wanted = {
            option: value
            for each in others
            for option, value in each.options.items()
            if value != old.options.get(option) and (spelt := reading.words(value)) and spelt <= said
        }
        options = old.options | wanted
        # A word that is left over, as "XL" is of "yellow in XL", may be an option that the shop lacks.
        known = " ".join([old.name, *options, *options.values()])
        asked = reading.words(" ".join(wanted.values()))
        clear = all(reading.only(each, known) for each in clauses if each & asked or len(each) == 1)
        for each in others:
            if wanted and clear and each.options == options and each.available:
                return each.item_id
        if not (stocked := [each for each in others if each.available]):
            raise Stop(f"No other {old.name} is in stock. {UNCHANGED}")
        labels = [f"{', '.join(each.options.values())}, {dollars(each.price)}" for each in stocked]
        question = "That exact one is not in stock. " * bool(wanted and clear) + f"What should replace {old}?"
        return stocked[await self.choose(question, labels, always=True)].item_id

    async def method(self, me: Customer, order: Order) -> str:
        """The one that the customer named, or else the one that paid. The preview shows which."""
        methods = _methods(me)
        kinds = [f"{each.source} {each.brand} {each.last_four}" for each in me.payment_methods.values()]
        said = reading.best(reading.payment(self.text), (each.replace("_card", "") for each in kinds))
        absent = not said and reading.names_payment(self.text)
        ids = [[*methods][place] for place in said] or ([] if absent else [*order.paid]) or [*methods]
        if not ids:
            raise Stop(f"Your account has no payment method. {UNCHANGED}")
        question = "That way to pay is not on your account. " * absent + "Which payment method?"
        return ids[await self.choose(question, [methods.get(key, key) for key in ids], always=absent)]

    # Talking

    async def choose(self, question: str, labels: Sequence[str], said: str = "", always: bool = False) -> int:
        def read(text: str) -> list[int]:
            places = reading.numbers(text, len(labels)) or reading.best(reading.spared(text)[0], labels)
            return places if len(places) == 1 else []

        if len(labels) == 1 and not always:
            return 0
        return (read(said) or await self.ask(_menu(question, labels), read))[0]

    async def ask(self, question: str, read: Callable[[str], T | None]) -> T:
        if self.obstacle:
            raise Stop(self.obstacle)
        for attempt in range(TRIES):
            reply = (await self.flow.ask("Sorry, I did not follow. " * bool(attempt) + question)).strip()
            reply = reply[: reading.MAX_READ]
            if reading.gives_up(reply):
                raise Stop(f"All right. {UNCHANGED}")
            other = {*reading.requests(reply)} - {self.request}
            if "person" not in other and (found := read(reply)):
                return found
            if other - {"orders", "profile", "yes", "thanks"}:
                raise Switch(reply)
        raise Stop(f'I could not follow that. {UNCHANGED} Say "talk to a person" to reach our staff.')

    async def write(self, tool: str, **args: Any) -> str:
        return str(await self.flow.call(tool, **args))


def _menu(question: str, labels: Sequence[str]) -> str:
    return "\n".join([question, *(f"{number}. {label}" for number, label in enumerate(labels, 1))])


def _methods(me: Customer) -> dict[str, str]:
    return {
        key: each.label(key) + ("" if each.balance is None else f", with {dollars(each.balance)}")
        for key, each in me.payment_methods.items()
    }


def _described(order: Order) -> str:
    tracking = [f"Tracking: {code}" for each in order.fulfillments for code in each.tracking_id]
    return "\n- ".join([f"Order {order.order_id}: {order.status}", *map(str, order.items), *tracking])
