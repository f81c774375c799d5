import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from searoom.answers import ground

ORDER = {
    "id": "ORD-4417",
    "booking": "QWERTY",
    "placed": "2025-03-04T18:30:00Z",
    "items": [{"sku": "X91", "price": 105}, {"sku": "Y82", "price": 190}],
    "limit": 1200.0,
    "revenue": 1234567,
    "rate": 0.075,
    "card": "credit_card_4421486",
    "mail": "ann@example.org",
    "note": "Leave it at the back door, please.",
}


def loose(answer, **sources):
    return [each.text for each in ground(answer, sources or {"order": ORDER}) if not each.source]


@pytest.mark.parametrize(
    "text",
    [
        *("$1,200", "1200", "1200.00 USD", "USD1200", "1.200,00 €", "1'200", "$1.2k", "$1.2 million", "7.5%"),
        *("about 1,200,000", "March 4, 2025", "4th of March", "Mar. 4", "04/03/2025", "3/4/25", "4.3.2025"),
        *("6:30 PM", "18:30", "ord-4417", "ORD4417", "booking code QWERTY", "the card ending in 1486"),
        *("ann@example.org", "2 items", "in 2025", '"leave it at the back door"', "“Leave it … back door”"),
    ],
)
def test_a_value_is_found_whatever_its_format(text):
    citations = ground(f"It is {text}.", {"order": ORDER})
    assert citations
    assert all(each.source.startswith("order.") for each in citations)


@pytest.mark.parametrize(
    "text",
    [
        *("$1,250", "$1,200.50", "$1.3 million", "8.5%", "March 5", "March 4, 2024", "2025-03-07", "6:30 AM"),
        *("ORD-4418", "X92", "QWERTZ", "credit_card_4421487", "anne@example.org", "https://example.org/pay"),
        *("7", '"leave it at the front door"', "555-123-4567"),
    ],
)
def test_a_near_value_is_flagged(text):
    assert loose(f"It is {text}, I think.") == [text]


@pytest.mark.parametrize(
    ("answer", "working"),
    [
        ("$105 and $190 make $295.", "= 105 + 190"),
        ("In all, $295.", "= the sum of order.items[*].price"),
        ("$190 is more than $105 by $85.", "= 190 - 105"),
        ("2 at $190 cost $380.", "= 190 × 2"),
        ("Two of X91 cost $210.", "= 105 × 2"),
        ("7.5% of $190 is $14.25.", "= 7.5% of 190"),
        ("$105 of $1,200 is 8.8%.", "= 105 / 1200"),
        ("It ships 2 days later, on March 6.", "= 2 days from 2025-03-04"),
    ],
)
def test_a_worked_out_value_is_cited_with_its_working(answer, working):
    assert ground(answer, {"order": ORDER})[-1].source == working


def test_a_wrong_total_is_flagged_and_an_invented_operand_supports_nothing():
    assert loose("$105 and $190 make $305.") == ["$305"]
    assert loose("$105 and $333 make $438.") == ["$333", "$438"]


def test_a_duration_follows_from_two_times():
    flight = {"leaves": "22:00:00", "lands": "03:30:00+1"}
    assert loose("From 10 PM to 3:30 AM is 5 hours 30 minutes, not 7 hours.", flight=flight) == ["7"]


def test_numbering_shouts_and_short_quotes_state_nothing():
    assert ground('IMPORTANT: reply "yes".\n7. Wait\n8) Go\n**Option 9:** Stay', {}) == []


def test_a_citation_has_its_place_in_the_answer_and_in_a_result_given_as_text():
    (citation,) = ground("Only $19.90!", {"shop": '{"items": [{"price": 19.9}]}'})
    assert (citation.text, citation.start, citation.source) == ("$19.90", 5, "shop.items[0].price")


def test_long_runs_of_one_character_are_read():
    for unit in ("9", "a", "1,", '"', "a.", "1-", "$", " "):
        assert len(ground(unit * 5000, {"page": unit * 5000})) <= 5000


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*'0123456789 ,.-/:$%e\n"', "May ", "pm", " days", "k", "AB", "٣"])).map(
        "".join
    ),
    st.lists(st.floats() | st.integers()),
)
def test_any_text_is_grounded_in_itself_and_no_number_breaks_the_check(text, numbers):
    assert loose(text, user=text) == []
    for each in ground(text, {"tool": numbers}):
        assert text[each.start :].startswith(each.text)


@pytest.mark.parametrize(
    "said, source",
    [("3 APR\u0130L", "2025-04-03"), ("\u017fep 3", "2025-09-03"), ("2 m\u0131llion", 2_000_000)],
)
def test_letters_that_only_a_pattern_takes_for_ascii_are_read_and_cited_as_written(said, source):
    assert [(each.text, each.source) for each in ground(said, {"record": source})] == [(said, "record")]
