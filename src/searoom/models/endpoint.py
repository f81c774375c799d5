"""Where a model is served, with what key and at what price, and what it means when it cannot be reached."""

from __future__ import annotations

import re
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from searoom.core.errors import ModelError, ModelFault, UsageError
from searoom.core.offload import in_thread
from searoom.core.secrets import describe, scrub
from searoom.core.values import Args, Json, shorten
from searoom.models.faults import fault
from searoom.models.prices import Price, Tariff
from searoom.models.providers import PROVIDERS, Options, refuse_if_forbidden, variable


class Endpoint:
    """`official` is whether the server is the provider's own, and so can be trusted to follow its API."""

    def __init__(self, prefix: str, model: str, options: Options) -> None:
        self.prefix, self.model, self.name = prefix, model, f"{prefix}:{model}"
        self.provider = provider = PROVIDERS[prefix]
        self.base_url = self._address(options.get("base_url") or variable(provider.url_variables))
        self.official = bool(provider.catalog) and (self.base_url == provider.url or not provider.url)
        self.settings = dict(options.get("settings", {}))
        self._key = (options.get("api_key") or variable(provider.key_variables)).strip()
        found = (name for name in provider.key_variables if variable((name,)))
        self.key_variable = "api_key" if options.get("api_key") else next(found, provider.key_variables[0])
        self._headers = dict(options.get("headers", {}))
        # Ollama passes models with a cloud tag on to a paid service.
        local = re.match(r"https?://(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])([:/]|$)", self.base_url)
        free = Price(0, 0) if local and not provider.catalog and not model.endswith("cloud") else None
        size = variable(("OLLAMA_CONTEXT_LENGTH",)) if prefix == "ollama" else ""
        window = options.get("window", int(size) or None if size.isdecimal() else None)
        self.tariff = Tariff(provider.catalog, model, options.get("price", free), window)
        self._client: tuple[Any, Any] = None, None

    def __repr__(self) -> str:
        return f"<{self.name} at {scrub(self.base_url)}>"

    def _address(self, given: str) -> str:
        url = (given or self.provider.url).rstrip("/")
        # Consoles show the address of one operation, and people paste that.
        url = re.sub(r"(?<!/)/(chat/completions|responses|messages)(\?.*)?$", "", url)
        if self.provider.catalog == "azure":
            url = url.partition("/openai/deployments/")[0]
        if url and "://" not in url:
            bare = self.prefix == "ollama" and not re.search(r":\d+|/", url)
            url = f"http://{url}:11434" if bare else f"http://{url}"
        if url and self.provider.suffix and not re.search(r"/v\d+\w*(/|$)", url.partition("://")[2]):
            url = url.removesuffix("/openai") + self.provider.suffix
        return url

    @cached_property
    def window(self) -> int | None:
        return self.tariff.window

    def check(self, *, priced: bool = False) -> None:
        refuse_if_forbidden(self.name)
        if self._problem:
            raise UsageError(self._problem)
        if priced:
            self.tariff.require_price(self.name)

    @cached_property
    def _problem(self) -> str:
        address, key = self.provider.url_variables[0], self.key_variable
        if not self.base_url:
            return f"{self.name} needs an address. Set {address}."
        try:
            parts = urlsplit(self.base_url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            return f'"{scrub(self.base_url)}" is not an http(s) address. Correct {address}.'
        if self.official and not self._key and not self._headers:
            return f"{self.name} needs an API key. Set {key}."
        if not re.fullmatch(r"[ -~]*", self._key):
            return (
                f"The key for {self.name} has a line break or a character that is not ASCII. Correct {key}."
            )
        return ""

    def connect(self, **arguments: Any) -> Any:
        """The SDK's client."""
        from openai import AsyncOpenAI, omit

        if self.provider.catalog == "openai":
            return AsyncOpenAI(**arguments)
        # The SDK takes OpenAI's headers from the environment, and they must reach no other provider.
        ambient = re.findall(r"(?m)^\s*([\w-]+)\s*:", variable(("OPENAI_CUSTOM_HEADERS",)))
        headers: Args = dict.fromkeys([*ambient, "OpenAI-Organization", "OpenAI-Project"], omit)
        headers["Authorization"] = f"Bearer {arguments['api_key']}"
        if self.provider.catalog == "azure" and self.key_variable != "AZURE_OPENAI_AD_TOKEN":
            headers["api-key"] = self._key
        arguments["default_headers"] = headers | self._headers
        return AsyncOpenAI(**arguments)

    async def send(self, path: str, content: bytes, timeout: float | None) -> Any:
        import httpx2

        from searoom.models.connections import pool

        http, (known, client) = await pool(), self._client
        if known is not http:
            arguments = {"api_key": self._key or "none", "base_url": self.base_url, "max_retries": 0}
            # Importing an SDK takes seconds, for which other runs must not stand still.
            client = await in_thread(
                partial(self.connect, **arguments, default_headers=self._headers, http_client=http)
            )
            self._client = http, client
        options = {"timeout": httpx2.Timeout(timeout, connect=10)}
        return await client.post(path, cast_to=httpx2.Response, content=content, options=options, stream=True)

    def fault(self, body: Json, status: int = 0, headers: Any = None) -> ModelError:
        return fault(self.name, body, status, headers, key=self._key, key_variable=self.key_variable)

    def explained(self, error: BaseException) -> ModelError:
        """Each SDK has exception classes of its own, in the same shape."""
        import httpx2

        if (response := getattr(error, "response", None)) is not None and response.status_code != 200:
            return self.fault(getattr(error, "body", None), response.status_code, response.headers)
        if type(error).__name__.startswith("API"):
            error = error.__cause__ or error
        where, cause = scrub(self.base_url), shorten(scrub(describe(error), self._key), 200).rstrip(".")
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            fix = f"Check that the server is running, or set {self.provider.url_variables[0]}."
            kind: ModelFault = "permanent" if "CERTIFICATE" in cause else "transient"
            return ModelError(f"Cannot reach {self.name} at {where} ({cause}). {fix}", kind)
        if isinstance(error, ImportError | httpx2.LocalProtocolError):
            return ModelError(
                f"{self.name} was not called ({cause}). Run `searoom doctor`, and check its headers."
            )
        if isinstance(error, httpx2.RequestError | OSError) or type(error).__name__.startswith("API"):
            return ModelError(f"The connection to {self.name} at {where} broke ({cause}).", "transient")
        fix = f"Check that {where} is the address of this API."
        return ModelError(f"{self.name} sent a reply that cannot be read ({cause}). {fix}", "transient")
