"""Reviews contracts: splits each into clauses, scores it by a rule file, has a model comment with exact
quotations, writes a report, and routes its approval by risk.
"""

from .workflow import build

__all__ = ["build"]
