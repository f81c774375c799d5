"""The parsers of what people and models write."""

import shlex
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import islice

import pytest
from hypothesis import strategies as st

from searoom import ToolError, UsageError
from searoom.answers import ground
from searoom.answers.arithmetic import rounds_to, show, totals
from searoom.answers.mentions import mentions, spelled_numbers
from searoom.cli.asking import _stem
from searoom.examples.cards import reading
from searoom.examples.cards.amounts import number
from searoom.examples.cards.catalog import Catalog
from searoom.guardrails import PersonalData, Secrets
from searoom.harness.text import Text
from searoom.memory import statements
from searoom.objectives import Cron, Every
from tests.fuzz.fuzzing import fuzz, outcome, soup, values

FIGURES = (
    *"0139.,:/-$€%'Tke",
    "000",
    "2026",
    "12",
    "May",
    "ſep",
    "aprıl",
    "th",
    "pm",
    " to ",
    "mıllion",
    "cents",
)


@fuzz(soup(*FIGURES, "hundred", "twenty", "thouſand", most=10), cases=250)
def test_a_mention_is_where_it_says_and_has_a_reading(text):
    for each in mentions(text):
        assert text[each.start : each.end] == each.text and each.readings
    assert all(each >= 0 for each in spelled_numbers(text))


@fuzz(st.decimals(0, 10**12, places=2), st.sampled_from(["{}", "${:,}", "{:,} euros"]), cases=50)
def test_a_written_amount_reads_back(amount, form):
    [found] = mentions(f"It is {form.format(amount)}.")
    assert amount in found.readings and Decimal(show(amount)) == amount
    assert rounds_to(amount + Decimal("0.004"), amount) and not rounds_to(amount + Decimal("0.005"), amount)
    assert number(f"${amount:,}", money=True) == float(amount)


@fuzz(
    st.dates(date(1950, 1, 1), date(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%B %d, %Y", "%d %b %Y"]),
    cases=50,
)
def test_a_written_date_reads_back(day, form):
    [found] = mentions(f"Due {day.strftime(form)}.")
    assert (day.year, day.month, day.day) in found.readings


@fuzz(*[soup(*FIGURES, '"', " days", "AB12CD", most=8)] * 2)
def test_a_citation_is_where_it_says(answer, source):
    for each in ground(answer, {"user": source}):
        assert answer[each.start :].startswith(each.text)


@fuzz(soup("I ", "my ", "like ", "not ", "never ", "live in ", "but ", "is ", "tea", *".,?;'", most=10))
def test_any_statement_can_be_read_for_memory(said):
    for clause in statements.clauses(said):
        assert all(statements.read(clause)[1]) and isinstance(statements.contradicts(clause, said), bool)


@fuzz(values, cases=50)
def test_any_result_can_be_totalled(value):
    assert all(total >= 0 for total, _, _ in totals(value, "result"))


CARDS = (
    "compare ",
    "recommend ",
    "card ",
    "fee ",
    "under ",
    "no ",
    "travel ",
    "Compass Duo",
    " a month",
    "it ",
    "foreign ",
)


@fuzz(soup(*CARDS, *"$1,.k%", most=10))
def test_any_request_for_a_card_names_only_real_cards(text):
    wish = reading.read(text, catalog := Catalog())
    assert isinstance(reading.guess(text, wish), str) and all(map(catalog.find, wish.names))


@fuzz(soup("git", " status", " -m", "python", *";&|`$()<>'\"=#*", most=8), cases=120)
def test_always_never_covers_a_command_that_could_hide_another(command):
    if stem := _stem(command):
        assert not set(command) & set(";&|`$()<>\n\\#*")
        words = shlex.split(stem)[:-1]
        assert shlex.split(command)[: len(words)] == words


field = st.sampled_from(
    ["*", "*", "*", "1", "0", "2", "30", "*/7", "1-5", "L", "5#5", "MON", "5L", "*/0", "5-1", "²", "1,", "LW"]
)


@fuzz(
    st.tuples(*[field] * 5).map(" ".join),
    st.sampled_from(["UTC", "Europe/Oslo", "Australia/Lord_Howe", "../x"]),
)
def test_any_cron_is_refused_or_moves_forward(expression, zone):
    if cron := outcome(UsageError, lambda: Cron(expression, zone=zone)):
        ticks = [start := datetime(2026, 10, 25, tzinfo=UTC).timestamp(), *islice(cron._after(start), 4)]
        assert ticks == sorted(set(ticks)) and len(ticks) == 5


@fuzz(st.integers(1, 10**7), cases=30)
def test_an_interval_reads_back_as_it_is_shown(seconds):
    assert Every(str(Every(seconds)).removeprefix("every ")).seconds == seconds


@fuzz(
    soup("ann", "@", "example.com", "+1", "415", "4111", "-", ".", "(", "DE89", "sk-", "password=", "\u200b")
)
def test_what_is_redacted_lies_within_the_text(text):
    assert all(
        0 <= start < end <= len(text) for find in (PersonalData(), Secrets()) for start, end, _ in find(text)
    )


@fuzz(st.tuples(st.sampled_from([b"", b"\xef\xbb\xbf", b"\xff\xfe"]), st.binary(max_size=10)).map(b"".join))
def test_a_file_that_an_agent_opens_is_written_back_byte_for_byte(data):
    if text := outcome(ToolError, Text.decode, data, "file"):
        assert text.encode("file") == data


@pytest.mark.parametrize(
    ("text", "reading"),
    [("5 thouſand", 5000), ("2 mıllion", 2_000_000), ("3 APRİL", (None, 4, 3)), ("ſep 3", (None, 9, 3))],
)
def test_letters_that_match_others_in_any_case_are_read_as_them(text, reading):
    assert [(each.text, each.readings[0]) for each in mentions(text)] == [(text, reading)]
