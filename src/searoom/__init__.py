"""A runtime for LLM agents that act on real systems. The model proposes; the runtime checks and records."""

from searoom.agent import Agent
from searoom.core.budget import Budget
from searoom.core.context import Context, Planner
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.errors import Forbidden, NotFound, RunError, SearoomError, StoreError, ToolError, UsageError
from searoom.core.fallback import Fallback
from searoom.core.messages import Call, Media
from searoom.core.model import Usage
from searoom.core.people import Need, Request, Resolution, User
from searoom.core.state import Step
from searoom.core.store import RunInfo
from searoom.core.tools import Result, Tool, ToolContext, Toolset
from searoom.core.trail import CallRecord
from searoom.engine.replay import Difference
from searoom.policy import Policy
from searoom.run import Run
from searoom.runtime import Runtime
from searoom.tools.define import tool

__all__ = [
    "Act",
    "Agent",
    "Answer",
    "Ask",
    "Budget",
    "Call",
    "CallRecord",
    "Context",
    "Decision",
    "Difference",
    "Escalate",
    "Fallback",
    "Forbidden",
    "Media",
    "Need",
    "NoPlan",
    "NotFound",
    "Planner",
    "Policy",
    "Request",
    "Resolution",
    "Result",
    "Run",
    "RunError",
    "RunInfo",
    "Runtime",
    "SearoomError",
    "Step",
    "StoreError",
    "Tool",
    "ToolContext",
    "ToolError",
    "Toolset",
    "Usage",
    "UsageError",
    "User",
    "tool",
]
