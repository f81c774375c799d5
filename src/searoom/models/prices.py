"""What a model costs and how much it can read, from genai-prices unless the user says otherwise."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, astuple, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from searoom.core.errors import UsageError
from searoom.core.model import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


@dataclass(frozen=True, slots=True)
class Price:
    """What a model costs, in US dollars for a million tokens."""

    input: float
    """The price of tokens that it reads."""
    output: float
    """The price of tokens that it writes."""
    _: KW_ONLY
    cached: float | None = None
    """The price of input that is read from a cache. The default is `input`."""

    def __post_init__(self) -> None:
        for rate in astuple(self)[: 2 if self.cached is None else 3]:
            if not isinstance(rate, int | float) or not 0 <= rate < math.inf:
                raise UsageError(f"{self}: give dollars for a million tokens, as numbers from 0 up.")


@dataclass(frozen=True, slots=True)
class Tariff:
    """One model's price and window."""

    catalog: str
    model: str
    price: Price | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        if self.price is not None and not isinstance(self.price, Price):
            raise UsageError(f"price={self.price!r} must be a Price, such as Price(input=3, output=15).")
        if self.size is not None and (type(self.size) is not int or self.size < 1):
            raise UsageError(f"window={self.size!r} must be a number of tokens, from 1 up.")

    @property
    def window(self) -> int | None:
        if self.size:
            return self.size
        listed = _listed(self.catalog, self.model)
        return listed[1].context_window if listed else None

    def require_price(self, name: str) -> None:
        if self.usage(1, 1).cost is None:
            raise UsageError(
                f"The budget limits cost, but {name} has no known price. Give it one:"
                " searoom.models.resolve(model, price=Price(input=..., output=...))."
            )

    def usage(self, read: int, wrote: int, cached: int = 0, reasoned: int = 0, stored: int = 0) -> Usage:
        """`read` includes the tokens that were `cached`, and those `stored` in a cache."""
        read, cost = max(read, cached + stored), None
        if price := self.price:
            rate = price.input if price.cached is None else price.cached
            cost = ((read - cached) * price.input + cached * rate + wrote * price.output) / 1e6
        elif listed := _listed(self.catalog, self.model):
            from genai_prices import Usage as Counts

            counts = Counts(
                input_tokens=read,
                output_tokens=wrote,
                cache_read_tokens=cached or None,
                cache_write_tokens=stored or None,
            )
            cost = float(listed[1].calc_price(counts, listed[0]).total_price)
        return Usage(read, wrote, cached, reasoned, cost)


@lru_cache(maxsize=256)
def _listed(catalog: str, model: str) -> tuple[Provider, ModelInfo] | None:
    if not catalog:
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model.lower(), None, catalog, None)
    except LookupError:
        return None
