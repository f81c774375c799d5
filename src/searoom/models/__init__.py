"""Language models."""

from __future__ import annotations

from searoom.core.errors import UsageError
from searoom.core.model import Model


def resolve(model: Model | str) -> Model:
    if isinstance(model, str):
        raise UsageError(f'Unknown model "{model}".')
    return model
