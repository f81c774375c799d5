"""Watches a ticket feed: groups related failures, opens tasks, tells teams and customers, and learns which
intervention resolves each kind of failure fastest.
"""

from .playing import show
from .responder import build, objective

__all__ = ["build", "objective", "show"]
