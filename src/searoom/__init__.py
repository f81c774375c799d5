"""A runtime for LLM agents that act on real systems. The model proposes; the runtime checks and records."""

from searoom.agent import Agent
from searoom.core.budget import Budget
from searoom.core.context import Context, Planner
from searoom.core.decisions import Act, Answer, Ask, Decision, Escalate, NoPlan
from searoom.core.errors import Forbidden, NotFound, RunError, SearoomError, StoreError, ToolError, UsageError
from searoom.core.fallback import Fallback
from searoom.core.messages import Call, Media
from searoom.core.people import Request, Resolution, User
from searoom.core.tools import Result, Tool, ToolContext, Toolset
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
    "Context",
    "Decision",
    "Escalate",
    "Fallback",
    "Forbidden",
    "Media",
    "NoPlan",
    "NotFound",
    "Planner",
    "Policy",
    "Request",
    "Resolution",
    "Result",
    "Run",
    "RunError",
    "Runtime",
    "SearoomError",
    "StoreError",
    "Tool",
    "ToolContext",
    "ToolError",
    "Toolset",
    "UsageError",
    "User",
    "tool",
]
