"""Breaks a requirement into tasks, has the solver assign and schedule them, flags risks, and sends reminders
as an objective. The policy says who may publish a plan, reassign a task or mark it done.
"""

from .manager import build, objective
from .playing import show

__all__ = ["build", "objective", "show"]
