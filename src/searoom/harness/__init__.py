"""Files, a shell, code, the web, MCP, skills and sub-agents; and `assistant`, an agent that has them all."""

from searoom.harness.assembly import assistant
from searoom.harness.code import run_code
from searoom.harness.commands import shell
from searoom.harness.delegation import Handoff, subagent
from searoom.harness.mcp import MCP
from searoom.harness.notes import remember, write_todos
from searoom.harness.sandbox import Bubblewrap, Unsandboxed
from searoom.harness.selection import ToolSearch
from searoom.harness.skills import Skills, project_instructions
from searoom.harness.web import web_fetch, web_search
from searoom.harness.workspace import Workspace

__all__ = [
    "MCP",
    "Bubblewrap",
    "Handoff",
    "Skills",
    "ToolSearch",
    "Unsandboxed",
    "Workspace",
    "assistant",
    "project_instructions",
    "remember",
    "run_code",
    "shell",
    "subagent",
    "web_fetch",
    "web_search",
    "write_todos",
]
