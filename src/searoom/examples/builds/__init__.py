"""Watches a git repository's test reports: tells recurring failures from flaky ones, ranks them, tries fixes
on a branch in the sandbox, asks for review, and learns from the verdicts.
"""

from .keeper import build, objective, show

__all__ = ["build", "objective", "show"]
