"""The airline's database as one episode left it, with the policy's facts and tools that replay the record."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from searoom import Tool, ToolError, tool

CLOCK = "2024-05-15T15:00:00"
FREE_BAGS = {"regular": (0, 1, 2), "silver": (1, 2, 3), "gold": (2, 3, 3)}
CABINS = ("basic_economy", "economy", "business")
WRITES = {
    "book_reservation": "user_id origin destination flight_type cabin flights passengers payment_methods"
    " total_baggages nonfree_baggages insurance",
    "cancel_reservation": "reservation_id",
    "update_reservation_flights": "reservation_id cabin flights payment_id",
    "update_reservation_baggages": "reservation_id total_baggages nonfree_baggages payment_id",
    "update_reservation_passengers": "reservation_id passengers",
    "send_certificate": "user_id amount",
}
TRANSFER = "transfer_to_human_agents"


class World:
    def __init__(self, database: dict[str, Any]) -> None:
        self.database = database
        self.reset()

    def reset(self) -> None:
        self.reservations: dict[str, Any] = {}
        self.customers: dict[str, Any] = {}
        self.result = ""

    def advance(self, name: str, args: dict[str, Any], result: str) -> None:
        """Take in what a recorded call did, even a denied one: the episode went on from there."""
        if name not in WRITES or result.startswith("Error"):
            return
        if name == "send_certificate":
            self._own(args["user_id"])["payment_methods"].append(result.split()[1])
            return
        booking = json.loads(result)
        changed = name in ("cancel_reservation", "update_reservation_flights")
        before = self.reservations.get(booking["reservation_id"], {})
        self.reservations[booking["reservation_id"]] = booking | {
            "changed": changed or before.get("changed", False)
        }
        if name == "book_reservation":
            customer, paid = (
                self._own(args["user_id"]),
                [each["payment_id"] for each in args["payment_methods"]],
            )
            spent = [each for each in paid if each.startswith("certificate")]
            customer["reservations"].append(booking["reservation_id"])
            customer["payment_methods"] = [each for each in customer["payment_methods"] if each not in spent]

    def _own(self, user_id: str) -> Any:
        return self.customers.setdefault(user_id, self.customer(user_id))

    def customer(self, user_id: str) -> Any:
        user = self.customers.get(user_id) or self.database["users"][user_id]
        lists = {key: list(user[key]) for key in ("payment_methods", "reservations")}
        return {"membership": user["membership"], **lists}

    def flight(self, number: str, date: str) -> Any:
        flight = self.database["flights"][number]
        status = flight["dates"].get(date, {}).get("status", "not scheduled")
        ends = {key: flight[key] for key in ("origin", "destination")}
        return {"flight_number": number, "date": date, "status": status, **ends}

    def reservation(self, name: str) -> Any:
        booking = self.reservations.get(name) or self.database["reservations"][name]
        kept = ("user_id", "destination", "cabin", "insurance", "created_at", "total_baggages")
        return {
            **{key: booking[key] for key in kept},
            "passengers": len(booking["passengers"]),
            "flights": [self.flight(each["flight_number"], each["date"]) for each in booking["flights"]],
            "changed": booking.get("changed", False),
        }

    def free_bags(self, user_id: str, cabin: str) -> int:
        return FREE_BAGS[self.customer(user_id)["membership"]][CABINS.index(cabin)]

    def facts(self) -> dict[str, Callable[..., Any]]:
        named = (self.customer, self.flight, self.reservation, self.free_bags)
        return {"clock": lambda: CLOCK, **{each.__name__: each for each in named}}

    def tools(self, called: set[str]) -> list[Tool]:
        async def recorded(**args: Any) -> str:
            if self.result.startswith("Error"):
                raise ToolError(self.result)
            return self.result

        def schema(name: str) -> dict[str, Any]:
            return {"type": "object", "properties": {each: {} for each in WRITES.get(name, "").split()}}

        return [
            tool(
                recorded,
                name=name,
                schema=schema(name),
                effect="write" if name in (*WRITES, TRANSFER) else "read",
            )
            for name in sorted({*called, *WRITES, TRANSFER})
        ]
