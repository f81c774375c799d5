"""A comparison never calls two documents the same when they are not."""

import re

import pytest

from searoom.examples.knowledge import build, wording
from searoom.testing import FunctionModel

CAPS = "# Plan\n## UK\n### Hotels\nThe cap is {} a night.\n## US\n### Hotels\nThe cap is {} a night.\n"
REFUND = "# Refunds\n## Within {} days\nYou get a full refund.\n"


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (docs := tmp_path / "docs").mkdir()

    def run(first, second, topic="", model=None):
        (docs / "a.md").write_text(first)
        (docs / "b.md").write_text(second)
        return build(model, docs=docs).run_sync(f"Compare a.md and b.md {topic}").output

    return run


def test_sentences_that_swap_between_sections_of_one_name_differ(compare):
    output = compare(CAPS.format(100, 200), CAPS.format(200, 100))
    assert "100 a night.” [1] / “The cap is 200 a night.” [2]" in output
    assert "[1] a.md, Plan > UK > Hotels\n- [2] b.md, Plan > UK > Hotels" in output


def test_a_section_whose_name_repeats_is_cited_with_those_above_it(compare):
    assert "[2] b.md, Plan > US > Hotels" in compare(CAPS.format(100, 200), CAPS.format(100, 300))


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (REFUND.format(30), "Within 30 days", "Within 14 days"),
        (REFUND.format(30), "Refunds", "Returns"),
        (CAPS.format(100, 200), "UK", "France"),
    ],
)
def test_a_changed_heading_is_a_difference_and_the_text_under_it_is_not(compare, text, old, new):
    output = compare(text, text.replace(old, new))
    assert re.findall("“(.*?)”", output) == [old, new] and f"“{old}” [1] / “{new}” [2]" in output


def test_a_heading_that_only_one_has_is_named(compare):
    output = compare("# Contractors only\nLeave is unpaid.", "Leave is unpaid.")
    assert output.startswith("**Found only in a.md**\n\n- “Contractors only” [1]\n\n")


@pytest.mark.parametrize("steps", ["Drain it. Unplug it.", "Unplug it. Drain it. Unplug it."])
def test_another_order_is_not_called_the_same(compare, steps):
    assert compare("Unplug it. Drain it.", steps) == wording.REORDERED


def test_only_the_same_text_is_called_the_same(compare):
    assert compare(CAPS.format(1, 2), CAPS.format(1, 2).replace("\n", "\n\n")) == wording.SAME
    output = compare(REFUND.format(30) + "# Tea\nIt is hot.", REFUND.format(30), "on refunds")
    assert output == wording.SAME_ON_TOPIC


def test_a_model_is_shown_the_headings_that_tell_the_sides_apart(compare):
    prompts = []
    model = FunctionModel(lambda request: prompts.append(request.messages[-1].content) or {"statements": []})
    compare(CAPS.format(100, 200), CAPS.format(200, 100), model=model)
    compare(REFUND.format(30), REFUND.format(14), model=model)
    assert '"b.md > Plan > US > Hotels"' in prompts[0] and '"Within 14 days"' in prompts[1]
