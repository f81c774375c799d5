"""A help desk and a task tracker, in memory. Put calls to your own in their place."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from searoom import Tool, ToolContext, ToolError, tool

Intervention = Literal["restart", "roll_back", "scale_up", "fail_over"]


@dataclass
class Task:
    id: str
    title: str
    service: str
    intervention: str
    run: str
    """The run that opened it, which is told how long it took."""
    opened: float
    tickets: list[str] = field(default_factory=list)
    closed: float | None = None


class Desk:
    def __init__(self) -> None:
        self.now = 0.0
        self.tasks: dict[str, Task] = {}
        self.messages: dict[str, tuple[str, str]] = {}
        """Who was told what, by idempotency key."""
        self.after_write: Callable[[], Awaitable[None]] | None = None
        """Where the simulation cuts the agent off: the task exists, and the journal does not know."""
        self._by_key: dict[str, Task] = {}
        self._by_ticket: dict[str, Task] = {}

    @property
    def tools(self) -> list[Tool]:
        return [self.open_task, self.attach_ticket, self.notify_team, self.update_customer, self.closed_tasks]

    async def task_state(self, ticket: str) -> str:
        """A fact for the policy."""
        task = self._by_ticket.get(ticket)
        return "none" if task is None else "open" if task.closed is None else "closed"

    @tool(effect="write", idempotent=True)
    async def open_task(
        self, title: str, service: str, intervention: Intervention, ticket: str, ctx: ToolContext
    ) -> str:
        """Open a task for a service's team, with what to try first, and return its id."""
        if ctx.idempotency_key not in self._by_key:
            task = Task(
                f"TASK-{len(self.tasks) + 1}", title, service, intervention, ctx.run_id, self.now, [ticket]
            )
            self.tasks[task.id] = self._by_key[ctx.idempotency_key] = self._by_ticket[ticket] = task
            if self.after_write:
                await self.after_write()
        return self._by_key[ctx.idempotency_key].id

    @tool(effect="write", idempotent=True)
    async def attach_ticket(self, task: str, ticket: str) -> int:
        """Add a ticket to an open task, and return how many it has."""
        if (found := self.tasks.get(task)) is None or found.closed is not None:
            raise ToolError(f"{task} is not open.")
        if self._by_ticket.get(ticket) is not found:
            found.tickets.append(ticket)
            self._by_ticket[ticket] = found
        return len(found.tickets)

    @tool(effect="write", idempotent=True)
    async def notify_team(self, service: str, text: str, ctx: ToolContext) -> str:
        """Post in the channel of a service's team."""
        self.messages[ctx.idempotency_key] = f"team {service}", text
        return "Posted."

    @tool(effect="write", idempotent=True)
    async def update_customer(
        self, ticket: str, status: Literal["investigating", "resolved"], ctx: ToolContext
    ) -> str:
        """Send the customer of a ticket the standard message for a status."""
        self.messages[ctx.idempotency_key] = f"ticket {ticket}", status
        return "Sent."

    @tool(effect="read")
    async def closed_tasks(self, among: list[str]) -> list[dict[str, Any]]:
        """Which of these tasks have been closed, with their tickets."""
        tasks = (self.tasks[each] for each in among if each in self.tasks)
        return [{"id": each.id, "tickets": each.tickets} for each in tasks if each.closed is not None]
