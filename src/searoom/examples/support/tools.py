"""The shop's tools, and the facts that its policy looks up."""

from __future__ import annotations

import ast
import inspect
import json
import math
import operator
from asyncio import to_thread
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from searoom import Result, Tool, ToolContext, ToolError, tool

from .changes import PLANS, Line
from .reading import best, words
from .records import Row
from .shop import Change, Shop

SIGN_INS = ("find_user_id_by_email", "find_user_id_by_name_zip")
NO_MATCH = "Those details do not match an account."
STALE = "The order or account changed after the preview, so nothing was done. Ask again for a new one."
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}


def shop_tools(shop: Shop) -> list[Tool]:
    def signed_in(user_id: str) -> str | Result:
        # A `ToolError` would say that nothing happened, and a wrong guess must count against the limit.
        return user_id or Result(NO_MATCH, "error")

    def find_user_id_by_email(email: Line) -> str | Result:
        """Sign the customer in with the email that they gave."""
        return signed_in(shop.identify(email=email))

    def find_user_id_by_name_zip(first_name: Line, last_name: Line, zip: Line) -> str | Result:
        """Sign the customer in with the name and zip code that they gave."""
        return signed_in(shop.identify(first_name=first_name, last_name=last_name, zip=zip))

    def get_user_details(user_id: str) -> Any:
        """The customer's address, payment methods and order ids."""
        return _plain(shop.customer(user_id))

    def get_order_details(order_id: str) -> Any:
        """An order's status, items and payments. Write its id as the profile does, with any #."""
        return _plain(shop.order(order_id))

    def list_all_product_types() -> dict[str, str]:
        """Each product's name and id."""
        return {each.name: key for key, each in shop.products.items()}

    def get_product_details(product_id: str) -> Any:
        """A product's variants, each with its item id, price and availability."""
        if product_id not in shop.products:
            raise ToolError(f"There is no product {product_id}.")
        return _plain(shop.products[product_id])

    def get_item_details(item_id: str) -> Any:
        """One variant of a product."""
        return _plain(shop.variant(item_id)[1])

    def recommend_items(query: str, min_price: float = 0, max_price: float | None = None) -> list[Any]:
        """Up to three items in stock that best match some words, the cheapest first."""
        wanted, products = words(query), [*shop.products.values()]
        # A product that is named and sold out is not answered with another that shares its colour.
        places = best(query, (each.name for each in products))
        offers = [
            (len(wanted & words(" ".join(each.options.values()))), product, each)
            for product in [products[place] for place in places] or products
            for each in product.variants.values()
            if each.available and each.price >= min_price and (max_price is None or each.price <= max_price)
        ]
        most = max([0 if places or not wanted else 1, *(fits for fits, _, _ in offers)])
        return [
            {"name": product.name, "product_id": product.product_id, **_plain(each)}
            for fits, product, each in sorted(offers, key=lambda offer: offer[2].price)
            if fits == most
        ][:3]

    reads: tuple[Callable[..., Any], ...] = (
        find_user_id_by_email,
        find_user_id_by_name_zip,
        get_user_details,
        get_order_details,
        list_all_product_types,
        get_product_details,
        get_item_details,
        recommend_items,
        calculate,
        transfer_to_human_agents,
    )
    return [*(tool(each, effect="read") for each in reads), *(_write(shop, each) for each in PLANS.values())]


def calculate(expression: Annotated[str, Field(max_length=300)]) -> float:
    """Work out + - * / and brackets, to the cent."""

    def value(node: ast.expr) -> float:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(operand))
        raise ValueError

    try:
        if math.isfinite(found := value(ast.parse(expression.strip(), mode="eval").body)):
            return round(found, 2)
        raise OverflowError
    except (SyntaxError, ValueError, ArithmeticError):
        raise ToolError("That has no value. Use only numbers, + - * / and brackets.") from None


def transfer_to_human_agents(summary: Annotated[str, Field(max_length=2000)]) -> str:
    """Hand the conversation to staff, if the customer asks or no tool can help."""
    # The planner escalates with this result. The run's own request is the ticket, so there is no write.
    return summary


def _write(shop: Shop, plan: Callable[..., Change]) -> Tool:
    """A tool that makes the change which its preview showed, or none."""

    async def preview(ctx: ToolContext, **args: Any) -> str:
        key = "shown " + json.dumps(args, sort_keys=True)
        return str(await ctx.recall(key, lambda: to_thread(lambda: plan(shop, **args).text)))

    async def write(ctx: ToolContext, **args: Any) -> str:
        shown = await preview(ctx, **args)

        def as_shown() -> Change:
            change = plan(shop, **args)
            # The gate has passed it, but another conversation may have come in between.
            if change.text != shown or change.overdraws:
                raise ToolError(STALE)
            return change

        return "Done: " + await to_thread(shop.commit, ctx.idempotency_key, as_shown)

    _, *arguments = inspect.signature(plan, eval_str=True).parameters.values()
    ctx = inspect.Parameter("ctx", inspect.Parameter.KEYWORD_ONLY, annotation=ToolContext)
    vars(write)["__signature__"] = inspect.Signature([*arguments, ctx])
    return tool(
        write,
        name=plan.__name__,
        description=plan.__doc__ or "",
        effect="write",
        idempotent=True,
        preview=preview,
    )


def shop_facts(shop: Shop) -> dict[str, Callable[..., Any]]:
    """Facts are journaled with the run. So those asked before ownership is known say only yes or no."""

    def identifies(details: dict[str, str], user_id: str | None) -> bool:
        found = shop.identify(**details)
        return bool(found) and user_id in (None, found)

    def order(order_id: str) -> dict[str, Any]:
        found = shop.order(order_id)
        methods = shop.customer(found.user_id).payment_methods
        return {
            "status": found.status,
            "paid_with": list(found.paid),
            "on_file": list(methods),
            "gift_cards": [key for key, each in methods.items() if each.source == "gift_card"],
            "account": f"{shop.id}/{found.user_id}",
        }

    return {"identifies": identifies, "owns": shop.owns, "order": order, "change": partial(_change, shop)}


def _change(shop: Shop, name: str, args: dict[str, Any]) -> dict[str, Any]:
    try:
        change = PLANS[name](shop, **args)
    except ToolError:
        change = Change("", ())  # It is impossible. Its preview says why, before anyone is asked.
    swaps = [
        {
            "same_product": old.product_id == new.product_id,
            "same_item": old.item_id == new.item_id,
            "in_stock": shop.variant(new.item_id)[1].available,
        }
        for old, new in change.swaps
    ]
    return {"refund": change.refund, "overdraws": change.overdraws, "swaps": swaps}


def _plain(row: Row) -> Any:
    return row.model_dump(mode="json", exclude_defaults=True)
