"""The one combinator behind hybrid extractors, renderers, critics, classifiers and summarisers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, ParamSpec, TypeVar, cast

from searoom.core.errors import ModelError, UsageError
from searoom.core.offload import resolved

P = ParamSpec("P")
T = TypeVar("T")


class Fallback(Generic[P, T]):
    """Asks each part in turn. All but the last pass by returning `None`, or when their model fails."""

    def __init__(self, *parts: Callable[P, Awaitable[T | None] | T | None]) -> None:
        if not parts or not all(map(callable, parts)):
            raise UsageError(
                "Fallback takes the parts to try, in order, such as Fallback(by_rules, by_model)."
            )
        self.parts = parts

    async def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T | None:
        *earlier, last = self.parts
        for part in earlier:
            with suppress(ModelError):
                if (result := await resolved(part(*args, **kwargs))) is not None:
                    return cast(T, result)
        return cast("T | None", await resolved(last(*args, **kwargs)))
