"""The layout of a shop's database, checked as it is read."""

from __future__ import annotations

import json
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from searoom import UsageError
from searoom.files import read_text

SAMPLE = Path(__file__).with_name("shop.json")
MAX_BYTES = 20_000_000
Money = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Word = Annotated[str, AfterValidator(str.lower)]


def dollars(amount: float) -> str:
    return f"${amount:,.2f}"


class Row(BaseModel):
    """Other fields are dropped, so that a staff note or a password in an export reaches no prompt."""

    model_config = ConfigDict(
        frozen=True, extra="ignore", coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Address(Row):
    address1: str
    address2: str = ""
    city: str
    state: str = ""
    zip: str
    country: str = ""

    def __str__(self) -> str:
        region = f"{self.state} {self.zip}".strip()
        return ", ".join(filter(None, (self.address1, self.address2, self.city, region, self.country)))


class Name(Row):
    first_name: str
    last_name: str


class Method(Row):
    source: Word
    brand: str = ""
    last_four: str = ""
    balance: Money | None = None

    def label(self, method_id: str) -> str:
        kind = (self.brand or self.source).replace("_", " ").replace("paypal", "PayPal")
        return f"{kind} ending {self.last_four}" if self.last_four else f"{kind} ({method_id})"


class Customer(Row):
    user_id: str
    name: Name
    email: str
    address: Address
    payment_methods: dict[str, Method]
    orders: list[str] = []


class Variant(Row):
    item_id: str
    options: dict[str, str] = {}
    price: Money
    available: bool


class Product(Row):
    product_id: str
    name: str
    variants: dict[str, Variant]


class Item(Row):
    item_id: str
    product_id: str
    name: str
    options: dict[str, str] = {}
    price: Money

    def __str__(self) -> str:
        options = f" ({', '.join(self.options.values())})" if self.options else ""
        return f"{self.name}{options}, {dollars(self.price)}"


class Payment(Row):
    transaction_type: Literal["payment", "refund"]
    amount: Money
    payment_method_id: str


class Parcel(Row):
    tracking_id: list[str] = []
    item_ids: list[str] = []


class Order(Row):
    order_id: str
    user_id: str
    status: Word
    address: Address
    items: list[Item] = Field(min_length=1)
    payment_history: list[Payment]
    fulfillments: list[Parcel] = []
    cancel_reason: str | None = None
    return_items: list[str] | None = None
    return_payment_method_id: str | None = None
    exchange_items: list[str] | None = None
    exchange_new_items: list[str] | None = None
    exchange_payment_method_id: str | None = None
    exchange_price_difference: float | None = None

    @property
    def paid(self) -> dict[str, float]:
        """What each payment method has paid and not had back. Together, never more than the shop holds."""
        net: dict[str, float] = {}
        for each in self.payment_history:
            signed = each.amount if each.transaction_type == "payment" else -each.amount
            net[each.payment_method_id] = net.get(each.payment_method_id, 0) + signed
        held, paid = sum(net.values()), {}
        for method_id, amount in net.items():
            if (share := round(min(amount, held), 2)) > 0:
                paid[method_id], held = share, held - share
        return paid


class Database(Row):
    products: dict[str, Product]
    users: dict[str, Customer]
    orders: dict[str, Order]

    @model_validator(mode="after")
    def _ids_agree(self) -> Self:
        variants = [pair for product in self.products.values() for pair in product.variants.items()]
        for key, own in (
            *((key, each.product_id) for key, each in self.products.items()),
            *((key, each.user_id) for key, each in self.users.items()),
            *((key, each.order_id) for key, each in self.orders.items()),
            *((key, each.item_id) for key, each in variants),
        ):
            if key != own:
                raise ValueError(f'the record under "{key}" has the id "{own}". Make them the same')
        if len(dict(variants)) < len(variants):
            raise ValueError("two products have a variant with the same item_id. Give each its own")
        for order in self.orders.values():
            if order.user_id not in self.users:
                raise ValueError(f'order {order.order_id} belongs to "{order.user_id}", who is not in users')
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str] = SAMPLE) -> Self:
        text = read_text(path, limit=MAX_BYTES)
        try:
            return cls.model_validate(json.loads(text, object_pairs_hook=_each_key_once))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the file"
            raise UsageError(
                f"{path}: in {place}, {first['msg'].removeprefix('Value error, ')}."
                f" {SAMPLE} shows the layout of a shop."
            ) from None
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f"{path} cannot be read as JSON: {error}. Correct it, or export it again."
            ) from None


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(f'the key "{Counter(key for key, _ in pairs).most_common(1)[0][0]}" is there twice')
    return found
