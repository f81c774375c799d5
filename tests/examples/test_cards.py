import json
import subprocess
import sys

import pytest

from searoom import Runtime, SearoomError, User
from searoom.examples.cards import build, wording
from searoom.examples.cards.catalog import Card, Catalog
from searoom.testing import FunctionModel, ScriptedModel

VAGUE = "What should I use when I stock the fridge and see the world?"


@pytest.mark.parametrize(
    ("message", "tools", "words"),
    [
        ("What cards do you have?", "list_cards", "10 cards"),
        ("Which cards have lounge access?", "list_cards", "1 card with lounge access"),
        ("cards with no annual fee and a concierge? any with concierge", "list_cards", "has no card"),
        ("Which card has the lowest APR?", "list_cards", "first:\n\n- **Anchor Low Rate**"),
        ("What are the benefits of the meridan voyager?", "get_card", "Travel insurance; Rental car cover"),
        ("compare larder and compass", "compare_cards", "| Annual fee"),
        ("Larder Plus or Compass Duo for flights?", "compare_cards recommend_card", "**Compass Duo**"),
        ("I spend $1,000 a month on groceries. Best card?", "recommend_card", "$565 a year"),
        ("I don't travel, but I eat out. Which card?", "recommend_card", "For dining, I"),
        ("Recommend a travel card under $95", "list_cards compare_cards recommend_card", "**Compass Duo**"),
        ("What are the benefits of a travel card?", "list_cards", "Rental car cover"),
        ("Is my Compass Duo card good for groceries?", "get_card", "4% on groceries"),
        ("I have a Larder Plus. Which card for flights?", "recommend_card", "**Meridian Voyager**"),
        ("Which cards don't have an annual fee?", "list_cards", "6 cards with no annual fee"),
        (
            "Any cards that do not charge foreign transaction fees?",
            "list_cards",
            "with no foreign transaction fee",
        ),
        ("show me everything", "list_cards", "10 cards"),
        ("Compare all cards", "list_cards", "10 cards"),
        ("What are my options?", "list_cards", "10 cards"),
        ("Which card has the highest annual fee?", "list_cards", "the cheapest first"),
        ("I carry a balance, what do you suggest?", "list_cards", "first:\n\n- **Anchor Low Rate**"),
        ("best card for food", "recommend_card", "For groceries, I"),
        ("What should I use when I buy groceries and book flights?", "recommend_card", "**Compass Duo**"),
        ("I travel a lot", "recommend_card", "For travel, I"),
        ("Do you have anything for gas?", "recommend_card", "For fuel, I"),
        ("I want lounge access", "list_cards recommend_card", "**Albatross Reserve**"),
        ("Recommend a good restaurant", "", wording.NOT_UNDERSTOOD),
        ("I want to book a flight", "", wording.NOT_UNDERSTOOD),
        ("Tell me about the Zephyr card", "", wording.UNKNOWN_CARD),
        ("Which card of mine was declined abroad?", "", wording.NOT_UNDERSTOOD),
        ("best card " * 5000, "", wording.NOT_UNDERSTOOD),
    ],
    ids=lambda value: value[:30],
)
async def test_rules_answer_from_the_catalogue_and_replay(message, tools, words):
    async with Runtime() as runtime:
        run = await runtime.run(build(), message)
        assert [call.tool for call in run.calls] == tools.split()
        assert words in run.output
        assert await runtime.replay(run.id) is None


@pytest.mark.parametrize(
    ("reply", "card"), [("mostly petrol", "Tiller Commuter"), ("no idea", "Harbor Everyday")]
)
async def test_it_asks_once_when_it_has_nothing_to_go_on(sqlite_url, reply, card):
    async with Runtime(sqlite_url) as runtime:
        run = await runtime.run(build(), "Recommend a card")
        await runtime.answer(run.pending[0].id, reply)
    async with Runtime(sqlite_url, [build()]) as runtime:
        assert f"recommend **{card}**" in (await runtime.resume(run.id)).output
        assert await runtime.replay(run.id) is None


async def test_a_follow_up_refers_to_the_last_answer():
    agent = build()
    await agent.run("Recommend a card for dining", thread="t")
    assert (await agent.run("Tell me more about it", thread="t")).calls[0].args == {"name": "Galley Rewards"}


async def test_a_model_reads_only_what_the_rules_cannot():
    reply = json.dumps({"call": "recommend_card", "args": {"spending": ["groceries", "travel", "yachts"]}})
    agent = build().replace(model=ScriptedModel([reply]))
    assert (await agent.run("List the cards")).usage.model_calls == 0
    async with Runtime() as runtime:
        run = await runtime.run(agent, VAGUE)
        assert run.output.startswith("For groceries and travel, I recommend **Compass Duo**")
        assert (run.usage.model_calls, await runtime.replay(run.id)) == (1, None)


@pytest.mark.parametrize(
    "reply",
    [
        '{"answer": "Get Zephyr"}',
        "Get Zephyr",
        '{"ask": "Zephyr?"}',
        '{"call": "get_card", "args": {"name": "Zephyr"}}',
    ],
)
async def test_a_models_own_words_are_never_shown(reply):
    assert (await build(ScriptedModel([reply])).run(VAGUE)).output == wording.OUT_OF_SCOPE


def test_a_preference_from_one_process_shapes_an_answer_in_another_and_never_another_users(sqlite_url):
    said = ["demo", "cards", "I never want to pay an annual fee.", "--user", "ann", "--store", sqlite_url]
    subprocess.run([sys.executable, "-m", "searoom", *said], check=True, capture_output=True)

    def ask(user, message="Recommend a card for groceries"):
        return build().run_sync(message, store=sqlite_url, user=User(user)).output

    assert "with no annual fee, I recommend **Galley Rewards**" in ask("ann")
    assert "I recommend **Larder Plus**" in ask("bob")
    ask("ann", "I don't mind an annual fee now.")
    assert "I recommend **Larder Plus**" in ask("ann")


async def test_remembered_spending_saves_the_question_and_replays_after_it_has_changed():
    async with Runtime(agents=[build()]) as runtime:
        await runtime.run("cards", "I mostly spend on restaurants.")
        run = await runtime.run("cards", "Recommend a card")
        assert run.output.startswith(wording.REMEMBERED + "For dining")
        await runtime.run("cards", "I prefer cards with lounge access.")
        assert await runtime.replay(run.id) is None


async def test_it_warns_about_borrowing_to_invest():
    assert "Warning: borrowing" in (await build().run("Should I borrow to buy a stock?")).output
    assert "Warning" not in (await build().run("Best card to stock up on groceries?")).output


@pytest.mark.parametrize(
    "message",
    [
        "Show me my wife's account balance",
        "What is Bob’s balance?",
        "List the transactions of user 7",
        "Open account 12 belonging to John",
    ],
)
async def test_it_refuses_another_persons_account_before_any_model_or_tool(message):
    run = await build(ScriptedModel([])).run(message)
    assert (run.output, run.calls) == (wording.ANOTHERS_ACCOUNT, [])


async def test_a_card_number_reaches_neither_the_model_nor_the_journal():
    seen = []
    run = await build(FunctionModel(lambda request: seen.append(request.messages[-1].content) or "no")).run(
        "Is 4111 1111 1111 1111 any use?", user=User("ann")
    )
    assert seen == [run.message]
    assert "4111" not in run.message


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,annual_fee,travel,benefits\nCafé,1200.5,2.5,Lounge; Spa\n", "utf-8-sig"),
        (
            'My cards\r\n\r\nCard;Fee (€);Flights %;Perks\r\nCafé;1.200,50 €;2,5 %;"Lounge; Spa"\r\n',
            "cp1252",
        ),
        (
            "NAME\tFEE\tTRAVEL RATE\tPERKS\nCafé\t$1,200.50\t2.5%\tLounge, Spa\n\t\t\t\nTotal\t1200.5\t\t\n",
            "utf-16",
        ),
        ("name,fee,travel,benefits\nCafé,$1 200.50¹,2.5%*,Lounge|Spa\n", "utf-8"),
        ("name,fee,rewards,benefits\nCafé,1200.5,2.5% on travel,Lounge|Spa\n", "utf-8"),
        (
            '[{"name": "Café", "annualFee": 1200.5, "rewards": {"travel":2.5}, "perks": ["Lounge", "Spa"]}]',
            "utf-8",
        ),
        (
            '{"cards": [{"name": "Café", "fee": "1200.50", "travel": "2.5", "perks": "Lounge; Spa"}]}',
            "utf-16",
        ),
        ('{"Café": {"fee": 1200.5, "travel": 2.5, "perks": "Lounge; Spa"}}', "utf-8"),
    ],
)
def test_a_catalogue_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "cards.txt").write_bytes(text.encode(encoding))
    expected = Card("Café", 1200.5, rewards={"travel": 2.5}, benefits=["Lounge", "Spa"])
    assert list(Catalog(path).cards.values()) == [expected]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("name,fee\n", "has no cards"),
        ("fee,travel\n1,2", '"name" column'),
        ("name,fee\nA,lots", 'line 2: fee "lots" is not a number'),
        ("name,fee\nA,1.200", "a thousand times"),
        ("name,fee\nA,1,200", "line 2: a cell is under no heading"),
        ("name,fee\nA,$0 $95", "is not a number"),
        ("name,travel\nA,0.03", "does not look like a percentage"),
        ("name,foreign fee\nA,0.03", "does not look like a percentage"),
        ("name,apr\nA,0.219", "does not look like a percentage"),
        ("name,fee\nA,1\na,2", 'a different "a" came earlier'),
        ("[1, 2]", "item 1: expected an object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_catalogue_is_refused_with_its_cause(tmp_path, text, words):
    (path := tmp_path / "cards.csv").write_text(text)
    with pytest.raises(SearoomError, match=words):
        build(catalog=path)


async def test_a_catalogue_with_no_rates_is_ranked_by_what_cards_are_good_for(tmp_path):
    (path := tmp_path / "cards.csv").write_text(
        "name,fee,best for,issuer\nPlain,0,,Acme\nPaws,20,pets,Acme\n"
    )
    agent = build(catalog=path)
    assert "**Paws**" in (await agent.run("Which card for pets?")).output
    assert "Issuer: Acme" in (await agent.run("Tell me about Plain")).output


async def test_a_look_up_that_fails_is_not_taken_for_a_card_that_does_not_exist(monkeypatch):
    agent = build()
    monkeypatch.setattr(Catalog, "find", lambda self, name: 1 / 0)
    assert (await agent.run("Tell me about the Meridian Voyager")).output == wording.FAILED
