"""The desk with no model, and as it is used from the command line."""

import json
import subprocess
import sys

import pytest

from searoom import Runtime, User
from searoom.examples.support import Database, Shop, build, show
from searoom.examples.support.dialogue import HELP, RULES
from searoom.examples.support.reading import order_ids
from searoom.examples.support.records import SAMPLE
from searoom.testing import FunctionModel, ScriptedModel

ANN = User("ann")
MARIT, PIER = "marit@example.com: ", "9 Pier St, Kelp, WA 98001"


async def converse(message, *replies, model=None):
    """The run once the replies are used up."""
    async with Runtime("memory://") as runtime:
        run = await runtime.run(build(model, shop=Shop(Database.load())), message, user=ANN)
        for reply in replies:
            assert run.pending[0].kind == "question", run.explain()
            await runtime.answer(run.pending[0].id, reply, by=ANN)
            run = await runtime.resume(run.id)
        return run


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (["Cancel an order", "marit tidewell", "04001", "2", "mistake"], "#S1003 (ordered by mistake)"),
        (["Cancel the kayak", "nobody@example.com", "Marit@Example.com", "no longer"], "$1,240.00 to Visa"),
        (["I'm Osei Brackwater, zip 97002. Return order s1005", "1 and 2"], "Refund $191.00 to Mastercard"),
        (["Send back everything. osei@example.com"], "Refund $191.00"),
        (["Change my boots to mesh, osei@example.com", "9 mesh"], "Refund $13.50 to PayPal"),
        (["Swap both items of #S1001, marit@example.com", "yellow", "grey"], "Charge $20.00 to Visa"),
        (["Swap the yellow jacket for a large, marit@example.com"], "→ Deck Jacket (navy, L)"),
        (
            ["Change the payment on my order", "osei@example.com", "mastercard"],
            "Charge $120.00 to Mastercard",
        ),
        (["I've moved", "ines@example.com", "1 Pier St, Apt 4, Fort Kelp, TX 76001"], "Apt 4, Fort Kelp, TX"),
        (["Don't cancel order S1007, ship it to 1 Pier St, Kelp, WA 98001. ines@example.com"], "To: 1 Pier"),
        (["Cancel or return something, osei@example.com", "return", "lantern"], "Refund $42.00"),
        (["Cancel my order, osei@example.com", "Actually, return the lantern"], "Refund $42.00"),
        (["osei@example.com: return everything except the jacket"], "Refund $42.00"),
        (["osei@example.com: return the lantern but keep the jacket"], "Refund $42.00"),
        (["osei@example.com: return everything except the blue thing", "2"], "Refund $42.00"),
        (["marit@example.com: cancel the lantern, not the kayak. It was a mistake"], "Cancel order #S1003"),
        (["osei@example.com: return the lantern under your return policy"], "Refund $42.00"),
        (["marit@example.com: cancel order 1003, a mistake"], "Cancel order #S1003"),
        (["osei@example.com: cancel the boots, a mistake"], "Only a whole order"),
        ([f"{MARIT}return the jacket. Don't return the bag."], "Refund $149.00"),
        ([f"{MARIT}return the jacket, the bag is fine"], "Refund $149.00"),
        ([f"{MARIT}return something", "I don't want to return the jacket, only the bag"], "Refund $19.00"),
        ([f"{MARIT}I don't want to return the jacket, swap it for a large"], "→ Deck Jacket (navy, L)"),
        ([f"{MARIT}don't cancel #S1002. Cancel the lantern, a mistake"], "Cancel order #S1003"),
        ([f"{MARIT}cancel my order, not #S1002. A mistake"], "Cancel order #S1003"),
        ([f"{MARIT}cancel my order", "not the kayak", "2", "mistake"], "Cancel order #S1003"),
        ([f"{MARIT}cancel the kayak, it was not a mistake, I changed my mind"], "(no longer needed)"),
        ([f"{MARIT}swap the jacket", "anything but L", "not navy", "2"], "→ Deck Jacket (yellow, M)"),
        ([f"{MARIT}swap the jacket for yellow, not large"], "→ Deck Jacket (yellow, M)"),
        ([f"{MARIT}return the jacket, it was a gift"], "$149.00 to Visa"),
        ([f"{MARIT}return the jacket, not to the gift card"], "$149.00 to Visa"),
        ([f"{MARIT}return the jacket for store credit"], "$149.00 to gift card"),
        ([f"{MARIT}return the jacket, my manager hates it"], "Refund $149.00"),
        ([f"{MARIT}your staff sent the wrong jacket, I want to return it"], "Refund $149.00"),
        ([f"{MARIT}cancel the kayak, it was human error", "mistake"], "Cancel order #S1002"),
        ([f"{MARIT}I moved to 12 5th Avenue, Kelp, WA 98001"], "To: 12 5th Avenue, Kelp"),
        ([f"{MARIT}change the address of order 1003 to {PIER}"], "To: 9 Pier St"),
        ([f"{MARIT}ship order S1003 to my default address"], "address of order #S1003"),
        ([f"{MARIT}return the jacket and the drybag", "1 and 2"], "Refund $168.00"),
        ([f"{MARIT}swap the jacket for yellow in XL", "2"], "→ Deck Jacket (yellow, M)"),
        ([f"{MARIT}swap the jacket for yellow, XL", "2"], "→ Deck Jacket (yellow, M)"),
        (["Swap the jacket, it is tight for me, I need it in L. marit@example.com"], "Jacket (navy, L)"),
        ([f"{MARIT}swap the jacket for a purple L", "1"], "→ Deck Jacket (navy, L)"),
        ([f"{MARIT}swap the jacket for a size L one please, it is too tight"], "→ Deck Jacket (navy, L)"),
        ([f"{MARIT}return the jacket, and refund my PayPal", "2"], "$149.00 to gift card"),
        ([f"{MARIT}cancel my order", "The second one", "mistake"], "Cancel order #S1003"),
        ([f"{MARIT}cancel my order", "the last", "mistake"], "Cancel order #S1003"),
        ([f"{MARIT}I moved to P.O. Box 12, Kelp, WA 98001"], "To: P.O. Box 12, Kelp"),
        ([f"{MARIT}I moved to Apt 4, {PIER}"], "To: Apt 4, 9 Pier St"),
        ([f"{MARIT}I moved to {PIER}, Thanks"], "WA 98001, USA"),
        ([f"{MARIT}I moved from 4 Capstan Row, Gullhaven, ME 04001 to {PIER}"], "To: 9 Pier St"),
        ([f"{MARIT}I moved to 9 Shipley St, Kelp, WA 98001"], "Change your default address"),
        ([f"{MARIT}set my address to {PIER} for future orders"], "Change your default address"),
        ([f"{MARIT}change the address for the kayak to {PIER}"], "address of order #S1002"),
    ],
)
async def test_it_asks_for_what_is_missing_and_ends_at_a_preview(said, shown):
    run = await converse(*said)
    assert [each.kind for each in run.pending] == ["approval"], run.explain()
    assert shown in run.pending[0].preview


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        (["What is the capital of Peru?"], HELP),
        (["What is your return policy?"], RULES),
        (["Can I cancel an order after it ships?"], RULES),
        (["Great, thanks!"], "You are welcome"),
        ([f"{MARIT}no need to cancel the kayak anymore"], HELP),
        ([f"{MARIT}I didn't ask you to cancel the kayak, that's wrong"], HELP),
        ([f"{MARIT}I'm not going to return the jacket"], HELP),
        ([f"{MARIT}I don't want a refund for the jacket"], HELP),
        ([f"{MARIT}don't swap the jacket for a large"], HELP),
        ([f"{MARIT}change my email address"], HELP),
        (["ines@example.com: cancel my newsletter, I don't want it"], HELP),
        ([f"{MARIT}what happens if I return the jacket?"], RULES),
        ([f"{MARIT}how long do I have to return the jacket?"], RULES),
        ([f"{MARIT}when will I get my refund for the jacket?"], "#S1001: delivered"),
        ([f"{MARIT}has my refund for the jacket been sent?"], "#S1001: delivered"),
        ([f"{MARIT}cancel the kayak", "Actually I don't want to cancel"], "All right. Nothing was changed"),
        ([f"{MARIT}cancel the kayak", "don't cancel it, my mistake"], "All right. Nothing was changed"),
        ([f"{MARIT}cancel the kayak", "No, wrong order"], "All right. Nothing was changed"),
        ([f"{MARIT}cancel the kayak", "That's the wrong one"], "All right. Nothing was changed"),
        (["Can you recommend something under $20?"], "in stock:\n- Dry Bag"),
        (["Recommend a piano under $20"], "nothing in stock"),
        (["ines@example.com: return the jacket"], "no Deck Jacket in your orders"),
        (["osei@example.com: cancel the kayak, a mistake"], "no Folding Kayak in your orders"),
        (["Recommend a jacket that is not yellow"], "stock:\n- Deck Jacket (navy, M)"),
        (["Did you cancel my kayak? marit@example.com"], "#S1002: pending"),
        (["Where is my refund? ines@example.com"], "#S1009: cancelled"),
        (["I don't need a human, show my orders. ines@example.com"], "#S1007: pending"),
        (["I'm marit@example.com. Change my password to gull"], HELP),
        (["How much is the kayak?"], "(single), $1,240.00"),
        (["yes"], "approving its request"),
        (["y"], "approving its request"),
        (["cancel " * 1000], "under 2,000 characters"),
        (["Cancel my order", "never mind"], "Nothing was changed"),
        (["Cancel my order", "?", "??", "???"], "I could not follow"),
        (["Where is my order?", *(f"x{n}@example.com" for n in range(6))], "too many tries"),
        (["Cancel #S1006, osei@example.com"], "its status is processed"),
        (["Cancel #S1002, osei@example.com"], "no order with that id"),
        (["Recommend a dry bag under $30"], "stock:\n- Dry Bag (10 litre, orange), $19.00\n- Dry Bag (30"),
        (["Do you have a solar lantern?"], "stock:\n- Storm Lantern (solar), $56.00"),
        (["Do you sell a grey plotter under $100?"], "I found nothing in stock"),
    ],
)
async def test_what_cannot_be_done_ends_in_an_answer(said, answer):
    run = await converse(*said)
    assert run.status == "done" and answer in run.output


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("I'm jo.li1234@example.com", []),
        ("Send s1004 to 9 Jetty Way, Apt #12, Kelp Bay, WA 98004", ["#S1004"]),
        ("web-7 and #S1004 and #Z99", ["WEB-7", "#S1004", "#Z99"]),
    ],
)
def test_an_order_id_is_told_from_an_email_and_a_flat(text, ids):
    assert order_ids(text, ["#S1004", "WEB-7"]) == ids


@pytest.mark.parametrize(
    ("said", "least", "most"),
    [
        ("a dry bag over $20", 20, 999),
        ("a dry bag, nothing under $20", 20, 999),
        ("a dry bag for no more than $20", 0, 20),
        ("a dry bag, not over $20", 0, 20),
        ("something between $50 and $130", 50, 130),
        ("something for $50-130", 50, 130),
        ("something over $50 but under $130", 50, 130),
        ("anything for at least $1,000", 1000, 9999),
    ],
)
async def test_a_recommendation_keeps_to_the_prices_asked_for(said, least, most):
    run = await converse(f"Recommend {said}")
    prices = [float(line.rpartition("$")[2].replace(",", "")) for line in run.output.splitlines()[1:]]
    assert prices and all(least <= each <= most for each in prices), run.output


@pytest.mark.parametrize("said", ["Let me talk to a human", "Your staff are slow. Get me a manager"])
async def test_a_person_can_be_asked_for_at_any_question(said):
    run = await converse("Cancel my order", said)
    assert run.pending[0].kind == "escalation"


async def test_a_model_reads_what_patterns_cannot_and_is_not_asked_what_they_can():
    model = ScriptedModel([{"wants": "cancel"}])
    run = await converse("Stop the lantern's order. marit@example.com", "mistake", model=model)
    assert run.pending[0].args["order_id"] == "#S1003" and run.usage.model_calls == 1
    assert (await converse("Show my orders, marit@example.com", model=model)).usage.model_calls == 0


async def test_several_requests_go_to_the_model_and_are_not_read_as_one():
    model = FunctionModel(lambda request: {"wants": "cancel"} if request.role == "reader" else "Who are you?")
    assert (await converse("Cancel the boots and return the lantern", model=model)).output == "Who are you?"


async def test_the_visit_goes_the_same_way_twice_and_replays(sqlite_url):
    async with Runtime(sqlite_url) as runtime:
        for _ in range(2):
            last, figures = await show(runtime, lambda line: None, dict)
            assert (last.status, figures) == ("done", {"changes": 2, "denials": 2})
    async with Runtime(sqlite_url, [build(shop=Shop(Database.load()))]) as runtime:
        assert [await runtime.replay(each.id) for each in await runtime.runs()] == [None] * 8


def searoom(folder, *words):
    command = [sys.executable, "-m", "searoom", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_a_change_is_confirmed_in_another_process_and_the_users_file_is_untouched(tmp_path):
    text = SAMPLE.read_text().replace("#S1003", "#X77777")
    (tmp_path / "db.json").write_text(text)
    ask = ("demo", "support", "marit@example.com: cancel #X77777, a mistake", "--shop", "db.json", "--json")
    waiting = searoom(tmp_path, *ask, "--user", "ann")
    assert waiting.returncode == 3, waiting.stderr
    approved = searoom(tmp_path, "approve", json.loads(waiting.stdout)["id"] + ":1", "--user", "ann")
    assert "Refund $42.00 to gift card" in approved.stdout, approved.stderr
    assert "only while it is pending" in json.loads(searoom(tmp_path, *ask).stdout)["output"]
    assert (tmp_path / "db.json").read_text() == text


def test_a_copy_passes_its_evals(tmp_path):
    assert searoom(tmp_path, "new", "my", "--from", "support").returncode == 0
    done = searoom(tmp_path / "my", "eval", "agent.py:agent", "support/evals.yaml")
    assert done.returncode == 0, done.stdout + done.stderr
