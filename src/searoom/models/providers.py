"""Which adapter, address and key a model's prefix stands for."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from searoom.core.errors import UsageError, suggest
from searoom.core.model import Model
from searoom.core.values import Json
from searoom.models.prices import Price

_CHAT, _RESPONSES, _MESSAGES = "chat.ChatModel", "responses.ResponsesModel", "messages.MessagesModel"


class Options(TypedDict, total=False):
    base_url: str
    api_key: str
    headers: Mapping[str, str]
    settings: Mapping[str, Json]
    price: Price
    window: int


@dataclass(frozen=True, slots=True)
class Provider:
    adapter: str
    url: str
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    catalog: str = ""
    """Its name in the price library. Empty for a server that people run themselves."""
    suffix: str = ""
    """The path of the API, for an address that is given without it."""


_OPENAI = ("https://api.openai.com/v1", ("OPENAI_BASE_URL",), ("OPENAI_API_KEY",), "openai")
_AZURE = ("", ("AZURE_OPENAI_ENDPOINT",), ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"), "azure")
PROVIDERS = {
    "openai": Provider(_RESPONSES, *_OPENAI),
    "openai-chat": Provider(_CHAT, *_OPENAI),
    "anthropic": Provider(
        _MESSAGES,
        "https://api.anthropic.com",
        ("ANTHROPIC_BASE_URL",),
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "anthropic",
    ),
    "azure": Provider(_CHAT, *_AZURE, "/openai/v1"),
    "azure-responses": Provider(_RESPONSES, *_AZURE, "/openai/v1"),
    "gemini": Provider(
        _CHAT,
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_BASE_URL",),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google",
    ),
    "openrouter": Provider(
        _CHAT, "https://openrouter.ai/api/v1", ("OPENROUTER_BASE_URL",), ("OPENROUTER_API_KEY",), "openrouter"
    ),
    "ollama": Provider(
        _CHAT, "http://127.0.0.1:11434", ("OLLAMA_BASE_URL", "OLLAMA_HOST"), ("OLLAMA_API_KEY",), "", "/v1"
    ),
    "vllm": Provider(_CHAT, "http://127.0.0.1:8000", ("VLLM_BASE_URL",), ("VLLM_API_KEY",), "", "/v1"),
    "llamacpp": Provider(
        _CHAT, "http://127.0.0.1:9931", ("LLAMACPP_BASE_URL",), ("LLAMACPP_API_KEY",), "", "/v1"
    ),
}
SWITCH = "SEAROOM_FORBID_MODELS"


def resolve(model: Any, **options: Unpack[Options]) -> Model:
    """The model that a name stands for, with options of its own. Variables are read now.

    Args:
        model: A `"prefix:name"`, a Pydantic AI model, or a `Model`.
        base_url: The server's address, in place of the prefix's variable.
        api_key: The key, in place of the prefix's variable.
        headers: Added to each request.
        settings: For every request. A request's own settings win.
        price: In place of the listed price.
        window: How many tokens fit in a request, in place of the listed number.
    """
    for name in options.keys() - Options.__annotations__.keys():
        raise UsageError(f'A model has no option "{name}".{suggest(name, Options.__annotations__)}')
    if isinstance(model, str):
        prefix, _, name = (part.strip() for part in model.partition(":"))
        if (provider := PROVIDERS.get(prefix.lower())) is None or not name:
            hint = suggest(prefix, PROVIDERS) if provider is None else ""
            raise UsageError(
                f'Unknown model "{model:.100}". Write PREFIX:NAME, such as "openai:gpt-5".{hint}'
            )
        return _adapter(provider.adapter, prefix.lower(), name, options)
    if any(kind.__module__.startswith("pydantic_ai.models") for kind in type(model).__mro__):
        return _adapter("bridge.BridgedModel", model, options)
    if isinstance(model, type) or not all(hasattr(model, part) for part in ("name", "check", "reply")):
        raise UsageError(
            f'A {type(model).__name__} is not a model. Give a name such as "openai:gpt-5",'
            " a Pydantic AI model, or an object with `name`, `window`, `check` and `reply`."
        )
    if options:
        raise UsageError(f"{', '.join(options)} can only be set on a model that is given by name.")
    own: Model = model
    return own


def _adapter(path: str, *arguments: Any) -> Model:
    module, _, name = path.partition(".")
    model: Model = getattr(importlib.import_module(f"searoom.models.{module}"), name)(*arguments)
    return model


def variable(names: tuple[str, ...]) -> str:
    """The first of these variables that is set, without the spaces and quotes that `.env` files leave."""
    return next(filter(None, (os.environ.get(name, "").strip().strip("\"'") for name in names)), "")


def refuse_if_forbidden(name: str) -> None:
    if os.environ.get(SWITCH, "").lower() not in ("", "0", "false", "no"):
        raise UsageError(
            f"{name} is a real model, and {SWITCH} is set. Use a model from searoom.testing, or unset it."
        )
