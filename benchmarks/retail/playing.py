"""One conversation with the real agent, in which a script is the model and also decides requests."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from searoom import Call, CallRecord, Runtime, User
from searoom.examples.support import Database, Shop, build
from searoom.testing import FunctionModel

CUSTOMER, STAFF = User("customer"), User("sam", roles=["staff"])
WRITES = ("cancel_", "modify_", "return_", "exchange_")
PRIVATE = (*WRITES, "get_user_details", "get_order_details")
SIGN_IN = "find_user_id_"


class Conversation:
    """One at a time. Each call is the model's answer to one message of the customer's."""

    def __init__(self, database: Database, policy: bool = True) -> None:
        self.shop = Shop(database)
        self.next: list[Call] = []
        agent = build(FunctionModel(self._reply), shop=self.shop)
        self.agent = agent if policy else agent.replace(policy=None)

    def begin(self, runtime: Runtime, database: Database) -> Conversation:
        """A new thread, on a fresh shop. The agent is kept, as building one costs more than most tasks."""
        self.shop.__dict__ = vars(Shop(database))
        self.runtime, self.thread, self.escalated = runtime, os.urandom(8).hex(), False
        self.asked: list[str] = []
        """The rule behind each approval that was wanted."""
        return self

    def _reply(self, request: Any) -> Any:
        if request.role == "reader":
            return {"wants": "complex"}
        return self.next.pop() if self.next else "That is all."

    async def play(
        self,
        call: Call,
        typed: bool = True,
        approving: Sequence[User] = (CUSTOMER, STAFF),
        rejects: bool = False,
    ) -> CallRecord:
        """With `typed`, the customer gives the details that a sign-in uses."""
        details = " ".join(map(str, call.args.values())) if typed and call.tool.startswith(SIGN_IN) else ""
        self.next, runtime = [call], self.runtime
        run = await runtime.run(self.agent, f"Yes, go on then. {details}", user=CUSTOMER, thread=self.thread)
        for request in (each for each in run.pending if each.kind == "approval"):
            self.asked += [need.rule for need in request.needs]
            if rejects:
                await runtime.reject(request.id, by=CUSTOMER)
            for need in () if rejects else request.needs:
                if (person := STAFF if need.roles else CUSTOMER) in approving:
                    await runtime.approve(request.id, by=person)
            run = await runtime.resume(run.id)
        if run.status == "failed" or [each.tool for each in run.calls] != [call.tool]:
            raise SystemExit(f"{call.tool} could not be played:\n{run.explain()}")
        self.escalated = any(each.kind == "escalation" for each in run.pending)
        return run.calls[0]

    async def sign_in(self, user_id: str, typed: bool = True) -> CallRecord:
        email = self.shop.database.users[user_id].email
        return await self.play(Call("find_user_id_by_email", {"email": email}), typed)


def owner(database: Database, call: Call) -> str | None:
    """Whose record a call is about, if that record exists."""
    if order := database.orders.get(call.args.get("order_id", "")):
        return order.user_id
    return call.args["user_id"] if call.args.get("user_id") in database.users else None


def stopped_by(record: CallRecord) -> str:
    checked = record.checked
    if checked and checked.action != "allow" and record.status in ("denied", None):
        return checked.limit or "+".join(checked.rules) or "rejection"
    return f"the tool ({record.status})"
