"""Code that wraps each step, model call and tool call. What keeps a run alive through an outage is here."""

from searoom.core.events import Compacted, Event, Noted, Remarked
from searoom.core.messages import Message
from searoom.core.middleware import Middleware, NextModel, NextStep, NextTool, RunHandle
from searoom.core.model import Delta, ModelReply, ModelRequest
from searoom.middleware.failover import Failover, Unsuitable
from searoom.middleware.limits import RateLimit
from searoom.middleware.retry import Retry
from searoom.middleware.timeout import Timeout
from searoom.middleware.tracing import Tracing

__all__ = [
    "Compacted",
    "Delta",
    "Event",
    "Failover",
    "Message",
    "Middleware",
    "ModelReply",
    "ModelRequest",
    "NextModel",
    "NextStep",
    "NextTool",
    "Noted",
    "RateLimit",
    "Remarked",
    "Retry",
    "RunHandle",
    "Timeout",
    "Tracing",
    "Unsuitable",
]
