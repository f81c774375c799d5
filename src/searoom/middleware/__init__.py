"""Code that wraps each step, model call and tool call. What keeps a run alive through an outage is here."""

from searoom.core.middleware import Middleware, NextModel, NextStep, NextTool, RunHandle
from searoom.core.store import Vault
from searoom.middleware.failover import Failover, Unsuitable
from searoom.middleware.limits import RateLimit
from searoom.middleware.loops import LoopDetection
from searoom.middleware.retry import Retry
from searoom.middleware.timeout import Timeout
from searoom.middleware.tracing import Tracing

__all__ = [
    "Failover",
    "LoopDetection",
    "Middleware",
    "NextModel",
    "NextStep",
    "NextTool",
    "RateLimit",
    "Retry",
    "RunHandle",
    "Timeout",
    "Tracing",
    "Unsuitable",
    "Vault",
]
