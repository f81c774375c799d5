"""Turn texts into vectors: on this machine, or at a provider."""

from __future__ import annotations

import os
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from searoom.core.errors import ModelError, SearoomError, UsageError, require
from searoom.core.offload import in_thread
from searoom.core.secrets import describe, scrub
from searoom.models.providers import refuse_if_forbidden

MINILM = "Xenova/all-MiniLM-L6-v2"


class Embedder(Protocol):
    """Turns texts into vectors, for search by meaning."""

    @property
    def name(self) -> str:
        """What tells its vectors from those of other models. It is read after a call."""

    async def __call__(self, texts: Sequence[str], /) -> Sequence[Sequence[float]]:
        """A vector for each of `texts`."""


class LocalEmbedder:
    """Embeds on this machine, with a mean-pooled sentence model in ONNX that is loaded on first use.

    Args:
        model: A Hugging Face repository, or a folder, with `tokenizer.json` and `onnx/model.onnx`.
    """

    def __init__(self, model: str | os.PathLike[str] = MINILM) -> None:
        self._model = os.fspath(model)
        self.name = self._model
        """The model's name, and once it is loaded a checksum of its weights."""
        self._loaded: tuple[Any, Any] | None = None
        self._lock = threading.Lock()
        require("tokenizers", "embeddings")

    async def __call__(self, texts: Sequence[str], /) -> Sequence[Sequence[float]]:
        vectors: Sequence[Sequence[float]] = await in_thread(lambda: self._embed(texts))
        return vectors

    def _embed(self, texts: Sequence[str]) -> Any:
        with self._lock:
            tokenizer, session = self._loaded = self._loaded or self._load()
        numpy, tokenizers = require("numpy", "embeddings"), require("tokenizers", "embeddings")
        vectors = []
        # One at a time: on a CPU, padding a batch costs more than batching saves.
        for text in texts:
            ids = numpy.array(
                [tokenizer.encode(text[:4000], padding=None, truncation=tokenizers.Truncation(256)).ids]
            )
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            feed = {each.name: inputs[each.name].astype(numpy.int64) for each in session.get_inputs()}
            vectors.append(session.run(None, feed)[0][0].mean(axis=0))
        return vectors

    def _load(self) -> tuple[Any, Any]:
        onnx, tokenizers = require("onnxruntime", "embeddings"), require("tokenizers", "embeddings")
        try:
            weights = self._file("onnx/model.onnx").read_bytes()
            tokenizer = tokenizers.Tokenizer.from_file(str(self._file("tokenizer.json"))).compile()
            options = onnx.SessionOptions()
            options.intra_op_num_threads = 1  # A sentence is too little work to share.
            session = onnx.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        except SearoomError:
            raise
        except Exception as error:
            raise ModelError(
                f'The embedding model "{self._model}" cannot be loaded ({describe(error)}).'
                " Name a repository that you can reach, or a folder with tokenizer.json and onnx/model.onnx."
            ) from error
        self.name = f"onnx:{zlib.crc32(weights):08x}"
        return tokenizer, session

    def _file(self, name: str) -> Path:
        if (folder := Path(self._model).expanduser()).is_dir():
            return folder / name
        hub = require("huggingface_hub", "embeddings")
        cached = hub.try_to_load_from_cache(self._model, name)
        return Path(cached if isinstance(cached, str) else hub.hf_hub_download(self._model, name))


class ProviderEmbedder:
    """Embeds on any server with OpenAI's embeddings API.

    Args:
        model: The server's name for it.
        base_url: The default is `OPENAI_BASE_URL`.
        api_key: The default is `OPENAI_API_KEY`, unless `base_url` is given.
    """

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None) -> None:
        self.name = model
        """The model's name."""
        self._base_url = base_url or os.environ.get("OPENAI_BASE_URL")
        # OpenAI's key is not sent to a server that the caller named.
        self._key = api_key or ("none" if base_url else os.environ.get("OPENAI_API_KEY", ""))
        if not self._key and not self._base_url:
            raise UsageError(f'The embedding model "{model}" needs OPENAI_API_KEY, or api_key=.')
        require("numpy", "embeddings")

    async def __call__(self, texts: Sequence[str], /) -> Sequence[Sequence[float]]:
        refuse_if_forbidden(self.name)
        import openai

        try:
            async with openai.AsyncOpenAI(
                api_key=self._key or "none", base_url=self._base_url, timeout=20, max_retries=1
            ) as client:
                reply = await client.embeddings.create(
                    model=self.name, input=[text[:4000] for text in texts], encoding_format="float"
                )
            return [each.embedding for each in sorted(reply.data, key=lambda each: each.index)]
        except (openai.OpenAIError, ValueError, TypeError, AttributeError) as error:
            why = scrub(describe(error), self._key)
            raise ModelError(f'The embedding model "{self.name}" failed: {why}') from None
