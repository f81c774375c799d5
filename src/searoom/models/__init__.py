"""Language models: `resolve("anthropic:claude-sonnet-4-5")`, and what it takes to write one of your own."""

from searoom.core.errors import ModelError
from searoom.core.model import Model, ModelReply, ModelRequest
from searoom.models.prices import Price
from searoom.models.providers import resolve

__all__ = ["Model", "ModelError", "ModelReply", "ModelRequest", "Price", "resolve"]
