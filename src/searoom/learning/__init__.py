"""An agent's playbook: how it decides, revised across runs and only on evidence. See docs/learning.md."""

from searoom.learning.cycle import learn
from searoom.learning.lessons import Lessons
from searoom.learning.middleware import Learning
from searoom.learning.playbook import Playbook
from searoom.learning.promotion import Promotion
from searoom.learning.routes import Routes
from searoom.learning.signals import Signal
from searoom.learning.strategies import Strategies

__all__ = ["Learning", "Lessons", "Playbook", "Promotion", "Routes", "Signal", "Strategies", "learn"]
