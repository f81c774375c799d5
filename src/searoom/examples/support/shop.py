"""The shop's records: a file that is only ever read, and the changes made since, in SQLite."""

from __future__ import annotations

import hashlib
import os
import sqlite3
import threading
import unicodedata
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from searoom import ToolError

from .records import Customer, Database, Item, Order, Product, Variant


@dataclass(frozen=True)
class Change:
    """What a write would do. The customer is shown `text`, and `rows` are what is then stored."""

    text: str
    rows: Sequence[Order | Customer]
    refund: float = 0
    swaps: Sequence[tuple[Item, Item]] = ()
    overdraws: bool = False


Changeable = TypeVar("Changeable", Order, Customer)


class Shop:
    """To serve a real shop, give these methods your own database.

    Args:
        folder: Where changes are kept, apart for each database's content. `None` keeps them in memory.
    """

    def __init__(self, database: Database, folder: Path | None = None) -> None:
        self.database, self.products = database, database.products
        # Limits are kept under this id, so a fresh shop in memory starts with fresh limits.
        seed = database.model_dump_json().encode() if folder else os.urandom(16)
        self.id = hashlib.sha256(seed).hexdigest()[:16]
        self._path = folder.absolute() / f"{self.id}.db" if folder else None
        self._lock = threading.RLock()

    @cached_property
    def _sql(self) -> sqlite3.Connection:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        sql = sqlite3.connect(
            self._path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, sql.close)
        sql.execute("CREATE TABLE IF NOT EXISTS rows (kind, id, json, PRIMARY KEY (kind, id))")
        sql.execute("CREATE TABLE IF NOT EXISTS receipts (key PRIMARY KEY, text)")
        return sql

    def _latest(self, row: Changeable, key: str) -> Changeable:
        with self._lock:
            query = "SELECT json FROM rows WHERE kind = ? AND id = ?"
            found = self._sql.execute(query, (type(row).__name__, key)).fetchone()
        return row.model_validate_json(found[0]) if found else row

    def customer(self, user_id: str) -> Customer:
        if user_id not in self.database.users:
            raise ToolError(f"There is no customer {user_id}.")
        orders = [key for key, each in self.database.orders.items() if each.user_id == user_id]
        return self._latest(self.database.users[user_id], user_id).but(orders=orders)

    def order(self, order_id: str) -> Order:
        if order_id not in self.database.orders:
            raise ToolError(f"There is no order {order_id}.")
        return self._latest(self.database.orders[order_id], order_id)

    def owns(self, user_id: str, order_id: str) -> bool:
        return order_id in self.database.orders and self.database.orders[order_id].user_id == user_id

    def variant(self, item_id: str) -> tuple[Product, Variant]:
        for product in self.products.values():
            if item_id in product.variants:
                return product, product.variants[item_id]
        raise ToolError(f"There is no item {item_id}.")

    def identify(self, email: str = "", first_name: str = "", last_name: str = "", zip: str = "") -> str:
        """The one customer with this email, or this name and zip code. Two matches are as good as none."""
        given, found = _folded(email) if email else _folded(first_name, last_name, zip), []
        for key, each in self.database.users.items():
            name = each.name.first_name, each.name.last_name
            if given == (
                _folded(each.email) if email else _folded(*name, self._latest(each, key).address.zip)
            ):
                found.append(key)
        return found[0] if given and len(found) == 1 else ""

    def commit(self, key: str, plan: Callable[[], Change]) -> str:
        """Plan and store a change in one transaction, once for each key, and return its receipt."""
        with self._lock, self._sql as sql:
            sql.execute("BEGIN IMMEDIATE")
            if done := sql.execute("SELECT text FROM receipts WHERE key = ?", (key,)).fetchone():
                return str(done[0])
            change = plan()
            for row in change.rows:
                row_id = row.order_id if isinstance(row, Order) else row.user_id
                sql.execute(
                    "REPLACE INTO rows VALUES (?, ?, ?)", (type(row).__name__, row_id, row.model_dump_json())
                )
            sql.execute("INSERT INTO receipts VALUES (?, ?)", (key, change.text))
            return change.text

    def changes(self) -> dict[str, str]:
        """Each record that has been written, as JSON, by its id."""
        with self._lock:
            return dict(self._sql.execute("SELECT id, json FROM rows"))


def _folded(*parts: str) -> list[str]:
    return unicodedata.normalize("NFKC", " ".join(parts)).casefold().split()
