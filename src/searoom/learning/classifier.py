"""Kernel ridge regression from a text to a label, over its words and, if there is one, its embedding.

It is used because it learns from a few examples a label, and because what it would have said of each example
without that example has a closed form. So every example is also held-out data, at no cost in training data.
"""

from __future__ import annotations

import io
import re
import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SHARPNESS, RIDGE, WORDS = 2.0, 0.2, 0.15
"""How fast the kernel falls with distance, the penalty, and the part of similarity that words give."""
STEM = 4
# Stored routers do not carry `SHARPNESS`, `WORDS`, `STEM` or `_terms`, so a change to any needs a new format.


class Classifier:
    """`weights` has a row an example and a column a label. It keeps hashes of words, and no text."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays
        self._vectors = arrays["vectors"].astype(np.float32)

    @classmethod
    def load(cls, stored: bytes) -> Classifier:
        return cls(dict(np.load(io.BytesIO(stored), allow_pickle=False)))

    def dump(self) -> bytes:
        stored = io.BytesIO()
        np.savez(stored, allow_pickle=False, **self.arrays)
        return stored.getvalue()

    @classmethod
    def fit(
        cls, texts: Sequence[str], vectors: Array | None, labels: Sequence[int]
    ) -> tuple[Classifier, Array, Array]:
        """Returns it, with the label and the margin that each example gets when it is left out."""
        count, bags = len(texts), [_terms(text) for text in texts]
        owners = np.repeat(np.arange(count), [len(bag) for bag in bags])
        terms, places, uses = np.unique(np.concatenate(bags), return_inverse=True, return_counts=True)
        rarity = np.log((count + 1) / (uses + 1)) + 1
        values = rarity[places] / np.sqrt(np.bincount(owners, rarity[places] ** 2))[owners]
        order = np.argsort(places, kind="stable")
        unit = np.zeros((count, 0), np.float32) if vectors is None else _unit(vectors)
        centre = unit.mean(axis=0)
        fitted = cls(
            {
                "terms": terms,
                "rarity": rarity,
                "starts": np.concatenate([[0], np.cumsum(uses)]),
                "owners": owners[order].astype(np.int32),
                "values": values[order].astype(np.float32),
                "centre": centre,
                "vectors": _unit(unit - centre).astype(np.float16),
            }
        )
        kernel = fitted._kernel(bags, vectors)
        kernel[np.diag_indices(count)] += RIDGE
        root = _inverse_root(kernel)
        targets = np.eye(max(labels) + 2, dtype=np.float32)[list(labels)]  # A spare column, to come second.
        weights = fitted.arrays["weights"] = root.T @ (root @ targets)
        return fitted, *_best(targets - weights / np.einsum("ij,ij->j", root, root)[:, None])

    def predict(self, texts: Sequence[str], vectors: Array | None) -> tuple[Array, Array]:
        """The best label for each text, and its lead over the second best."""
        return _best(self._kernel([_terms(text) for text in texts], vectors) @ self.arrays["weights"])

    def _kernel(self, bags: Sequence[Array], vectors: Array | None) -> Array:
        alike = np.empty((len(bags), len(self._vectors)), np.float32)
        for row, bag in enumerate(bags):
            alike[row] = self._shared_words(bag)
        if vectors is not None:
            alike *= WORDS
            alike += (1 - WORDS) * _unit(_unit(vectors) - self.arrays["centre"]) @ self._vectors.T
        # Zero for texts with nothing in common, so that what is unlike every example gets no margin.
        kernel: Array = np.expm1(SHARPNESS * alike) / np.float32(np.expm1(SHARPNESS))
        return kernel

    def _shared_words(self, bag: Array) -> Array:
        terms, starts, count = self.arrays["terms"], self.arrays["starts"], len(self._vectors)
        places = np.minimum(np.searchsorted(terms, bag), len(terms) - 1)
        known = terms[places] == bag
        # A new word weighs what it would if this text were the one example that has it.
        rarity = np.where(known, self.arrays["rarity"][places], np.log((count + 1) / 2) + 1)
        first, lengths = starts[places[known]], starts[places[known] + 1] - starts[places[known]]
        postings = np.repeat(first - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        own = np.repeat(rarity[known] / np.linalg.norm(rarity), lengths)
        return np.bincount(self.arrays["owners"][postings], own * self.arrays["values"][postings], count)


def _terms(text: str) -> Array:
    words = re.findall(r"\w+", text.casefold()) or [text]
    found = {*words, *(f"{word[:STEM]}-" for word in words), *(f"{a} {b}" for a, b in pairwise(words))}
    # Chinese, Japanese and Thai put no spaces between words.
    found.update(a + b for word in words if not word.isascii() for a, b in pairwise(word))
    return np.array(sorted({zlib.crc32(term.encode()) for term in found}), np.uint32)


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return unit.astype(np.float32)


def _best(scores: Array) -> tuple[Array, Array]:
    top = np.partition(scores, -2, axis=1)
    return scores.argmax(axis=1), top[:, -1] - top[:, -2]


def _inverse_root(matrix: Array) -> Array:
    """The Cholesky factor's inverse, by blocks. NumPy has no triangular solve, and inverts in doubles."""
    if (half := len(matrix) // 2) < 128:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    root = np.zeros_like(matrix)
    first = root[:half, :half] = _inverse_root(matrix[:half, :half])
    side = matrix[half:, :half] @ first.T
    last = root[half:, half:] = _inverse_root(matrix[half:, half:] - side @ side.T)
    root[half:, :half] = -last @ (side @ first)
    return root
