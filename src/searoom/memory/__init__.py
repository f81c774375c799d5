"""What is worth keeping between runs, for one user and one agent."""

from searoom.memory.embedders import Embedder, LocalEmbedder, ProviderEmbedder
from searoom.memory.entries import MemoryEntry
from searoom.memory.middleware import Memory
from searoom.memory.store import Memories
from searoom.memory.summarisers import ModelSummariser, RuleSummariser, Summariser

__all__ = [
    "Embedder",
    "LocalEmbedder",
    "Memories",
    "Memory",
    "MemoryEntry",
    "ModelSummariser",
    "ProviderEmbedder",
    "RuleSummariser",
    "Summariser",
]
