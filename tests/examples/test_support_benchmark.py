from benchmarks.retail.__main__ import measure
from searoom.examples.support import Database, Shop

ADDRESS = {
    "address1": "9 Jetty Way",
    "address2": "",
    "city": "Kelp",
    "state": "WA",
    "country": "USA",
    "zip": "1",
}


def task(name, *actions):
    listed = [{"name": tool, "arguments": args} for tool, args in actions]
    return {"id": name, "evaluation_criteria": {"actions": listed}}


def swap(order_id, old, new, method):
    return {"order_id": order_id, "item_ids": [old], "new_item_ids": [new], "payment_method_id": method}


CANCEL = task("large", ("cancel_pending_order", {"order_id": "#S1002", "reason": "no longer needed"}))
TASKS = [
    CANCEL,
    task(
        "everything",
        ("find_user_id_by_email", {"email": "wrong@example.com"}),
        ("find_user_id_by_name_zip", {"first_name": "Osei", "last_name": "Brackwater", "zip": "97002"}),
        ("get_order_details", {"order_id": "#1004"}),
        ("get_user_details", {"user_id": "osei_2"}),
        ("list_all_product_types", {}),
        ("get_product_details", {"product_id": "P20"}),
        ("get_item_details", {"item_id": "2002"}),
        ("calculate", {"expression": "88 - 74.5"}),
        ("modify_user_address", {"user_id": "osei_2", **ADDRESS}),
        ("modify_pending_order_address", {"order_id": "#S1004", **ADDRESS}),
        ("modify_pending_order_payment", {"order_id": "#S1004", "payment_method_id": "card_22"}),
        ("modify_pending_order_items", swap("#S1004", "2001", "2003", "gift_23")),
        ("exchange_delivered_order_items", swap("#S1005", "1002", "1001", "card_22")),
        ("transfer_to_human_agents", {"summary": "They would like a word."}),
    ),
    task("against the rules", ("exchange_delivered_order_items", swap("#S1005", "1002", "1004", "card_22"))),
    task("nothing to do"),
]


async def test_gold_goes_through_and_violations_execute_only_with_no_policy():
    figures = await measure(Database.load(), TASKS)
    assert (figures["tasks"], figures["gold_passed"]) == (4, 3)
    assert [(each["task"], each["rule"]) for each in figures["gold_stopped"]] == [
        ("against the rules", "in-stock")
    ]
    assert (figures["gold"]["writes_executed"], figures["gold"]["reads_of_nothing"]) == (6, 2)
    assert (figures["violations_tried"], figures["violations_executed"]) == (16, 0)
    assert sum(each["changed_the_database_with_no_policy"] for each in figures["violations"].values()) == 16
    assert len(figures["violations"]) == 9


async def test_a_write_that_reports_success_and_stores_nothing_does_not_pass(monkeypatch):
    monkeypatch.setattr(Shop, "commit", lambda self, key, plan: plan().text)
    figures = await measure(Database.load(), [CANCEL])
    assert (figures["gold_passed"], figures["gold_stopped"][0]["rule"]) == (
        0,
        "the database does not show it",
    )


async def test_a_swap_that_an_earlier_refund_pays_for_is_made_before_the_second_is_tried():
    database = Database.load()
    paid = database.orders["#S1004"].payment_history[0].but(payment_method_id="gift_23")
    orders = database.orders | {"#S1004": database.orders["#S1004"].but(payment_history=[paid])}
    cancel = ("cancel_pending_order", {"order_id": "#S1004", "reason": "no longer needed"})
    exchange = ("exchange_delivered_order_items", swap("#S1005", "1002", "1003", "gift_23"))
    figures = await measure(database.but(orders=orders), [task("both", cancel, exchange)])
    assert (figures["gold_passed"], figures["violations_executed"]) == (1, 0)
