"""Language models: `resolve("anthropic:claude-sonnet-4-5")`, and what it takes to write one of your own."""

from searoom.core.errors import ModelError
from searoom.core.messages import Message, Opaque
from searoom.core.model import Model, ModelReply, ModelRequest, ToolSpec
from searoom.models.prices import Price
from searoom.models.providers import resolve

__all__ = [
    "Message",
    "Model",
    "ModelError",
    "ModelReply",
    "ModelRequest",
    "Opaque",
    "Price",
    "ToolSpec",
    "resolve",
]
