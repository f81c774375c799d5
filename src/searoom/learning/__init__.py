"""An agent's playbook: how it decides, revised across runs and only on evidence."""

from searoom.learning.cycle import Round, learn
from searoom.learning.lessons import Lessons
from searoom.learning.middleware import Learning
from searoom.learning.playbook import Playbook, Point, Standing
from searoom.learning.promotion import Promotion
from searoom.learning.routes import Routes
from searoom.learning.shelf import Change, Version
from searoom.learning.signals import Signal
from searoom.learning.strategies import Strategies

__all__ = [
    "Change",
    "Learning",
    "Lessons",
    "Playbook",
    "Point",
    "Promotion",
    "Round",
    "Routes",
    "Signal",
    "Standing",
    "Strategies",
    "Version",
    "learn",
]
