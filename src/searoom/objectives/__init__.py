"""Goals that an agent pursues across runs, and an audit of where its agency lives."""

from searoom.objectives.auditing import Audit, Finding, audit
from searoom.objectives.definition import Allowance, Measure, Objective
from searoom.objectives.ledger import Progress
from searoom.objectives.pursuit import Objectives
from searoom.objectives.reach import Write
from searoom.objectives.triggers import Cron, Every, On

__all__ = [
    "Allowance",
    "Audit",
    "Cron",
    "Every",
    "Finding",
    "Measure",
    "Objective",
    "Objectives",
    "On",
    "Progress",
    "Write",
    "audit",
]
