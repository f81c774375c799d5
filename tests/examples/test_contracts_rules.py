import json
from pathlib import Path

import pytest

from searoom import UsageError
from searoom.examples.contracts import scoring
from searoom.examples.contracts.clauses import Clause
from searoom.examples.contracts.rules import Rules, load
from searoom.examples.contracts.scoring import assess
from searoom.examples.contracts.workflow import HERE

OPENING = Clause("1", "", "The parties hereby agree that these terms shall bind them.")
SAMPLE = load(HERE / "rules.yaml")


def fired(text, rules=SAMPLE, title=""):
    return {each.rule for each in assess([OPENING, Clause("2", title, text)], rules).findings}


def one(**rule):
    return Rules.model_validate({"rules": [{"id": "own", "points": 10, "reason": "Ours."} | rule]})


@pytest.mark.parametrize(
    "text",
    [
        "The Supplier may sell Customer Data.",
        "THE SUPPLIER MAY SELL OR RENT ANY CUSTOMER DATA.",
        "The Supplier shall not rent equipment, but may sell Customer Data.",
        "The Supplier shall not smoke and may sell Customer Data.",
        "The Supplier shall not smoke. It may sell Customer Data.",
        "If the Customer does not object, the Supplier may sell Customer Data.",
        "If the Customer does not object the Supplier may sell Customer Data.",
        "Whether or not it is paid the Supplier may sell Customer Data.",
        "The Supplier may not only use but sell Customer Data.",
        "Its rights include but are not limited to the right to sell Customer Data.",
        "Nothing in this Agreement limits its right to sell Customer Data.",
        "The Supplier does not need consent to sell Customer Data.",
        "At no charge the Supplier may sell Customer Data.",
        "No later than May the Supplier will sell Customer Data.",
        "Under its order, No 5 the Supplier may sell Customer Data.",
        "Under Order No. 5 the Supplier may sell Customer Data.",
        "The Supplier shall not sell Customer Data unless it wishes to.",
        "The Supplier may: (a) not attend; and (b) sell Customer Data.",
        "The Supplier shall not sell Personal Data; it may sell Customer Data.",
    ],
)
def test_a_negation_that_does_not_govern_the_wording_does_not_excuse_it(text):
    assert "data-resale" in fired(text)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("data-resale", "The Supplier shall not sell Customer Data."),
        ("data-resale", "The Supplier won’t ever sell your data."),
        ("data-resale", "The Supplier shall not, at any time, sell Customer Data."),
        ("data-resale", "The Supplier shall not rent, lend or sell Customer Data."),
        ("data-resale", "The Supplier shall not rent, sell or lend Customer Data."),
        ("data-resale", "In no event shall the Supplier sell Customer Data."),
        ("data-resale", "The Supplier shall not: (a) smoke; or (b) sell Customer Data."),
        ("one-sided-changes", "The Supplier may not change the fees at any time."),
        ("one-sided-changes", "Neither party may change the fees at any time."),
        ("automatic-renewal", "There is no automatic renewal."),
        ("unlimited-liability", "Its liability shall not be unlimited."),
    ],
)
def test_negated_wording_scores_nothing_and_is_kept_for_reviewers(rule, text):
    found = assess([OPENING, Clause("2", "", text)], SAMPLE)
    assert rule not in {each.rule for each in found.findings}
    assert [(each.rule, each.quote) for each in found.negated] == [(rule, text)]


def test_a_reserved_right_is_a_permission():
    assert "one-sided-changes" in fired("The Supplier reserves the right to modify the fees at any time.")
    assert "one-sided-changes" not in fired("The Supplier has no right to modify the fees at any time.")


def test_a_rule_may_look_for_a_negation():
    assert fired("Fees are not refundable.", one(flag="not refundable")) == {"own"}
    assert fired("No refund is given.", one(flag="no refund*")) == {"own"}


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("Each party's liability is limited to $5.", False),
        ("Its total liability shall not exceed $5.", False),
        ("In no event shall its liability exceed $5.", False),
        ("Its liability is not limited to the fees.", True),
        ("It accepts liability for losses, including but not limited to fines.", True),
        ("Reserved.", True),
    ],
)
def test_a_required_clause_must_be_stated_and_not_only_headed(text, missing):
    assert ("liability-cap" in fired(text, title="Liability Limited to Fees")) == missing


def test_a_heading_counts_unless_its_text_denies_it():
    assert "automatic-renewal" in fired("It goes on.", title="Automatic Renewal")
    assert "automatic-renewal" not in fired("It shall not renew automatically.", title="Automatic Renewal")


@pytest.mark.parametrize(
    ("text", "rule", "broken"),
    [
        ("We pay within thirty days.", "payment-days", False),
        ("We pay within two months.", "payment-days", False),
        ("We pay within sixty-one days.", "payment-days", True),
        ("We pay no later than 7 days after delivery.", "payment-days", True),
        ("We pay within thirty (90) days.", "payment-days", True),
        ("We pay half within 30 days and the rest within 120 days.", "payment-days", True),
        ("We pay within 45 business days.", "payment-days", True),
        ("Payment terms | 90 days", "payment-days", True),
        ("We pay within 30 days; the goods come within 5 days.", "payment-days", False),
        ("A refund is paid within 5 days.", "payment-days", False),
        ("We may terminate on three months' notice.", "notice-period", False),
        ("We may terminate on not less than a year's notice.", "notice-period", True),
        ("It renews for 12 months unless we give 30 days' notice of non-renewal.", "notice-period", False),
        ("It renews for 12 months unless we give 120 days' prior written notice.", "notice-period", True),
        ("On six months' written notice we may terminate.", "notice-period", True),
        ("We may end it by written notice of at least 26 weeks.", "notice-period", True),
        ("Interest runs at 1.5% per month.", "late-interest", False),
        ("Interest runs at two percent (2%) a month.", "late-interest", True),
        ("Interest runs at one and one-half percent (1½%) per month.", "late-interest", False),
        ("Interest runs at 1 1/2% per month.", "late-interest", False),
        ("Interest runs at 3/4% per month.", "late-interest", False),
        ("Interest runs at 1¾% per month.", "late-interest", True),
        ("Interest runs at 2-1/8% per month.", "late-interest", True),
        ("Interest runs at 8% per year.", "late-interest", False),
    ],
)
def test_a_limit_reads_the_amount_that_its_phrase_points_at(text, rule, broken):
    assert (rule in fired(text)) == broken


def test_a_rule_counts_once_and_thresholds_are_inclusive():
    found = assess([OPENING, Clause("2", "", "We sing. We sing loudly.")], one(flag="sing", points=20))
    assert (found.score, found.risk, len(found.findings)) == (20, "medium", 2)


def test_a_pattern_that_would_hang_is_stopped_and_the_contract_is_not_passed(monkeypatch):
    monkeypatch.setattr(scoring, "RULE_SECONDS", 0.1)
    assert fired("It costs USD 5.", one(flag=r"/usd \d/")) == {"own"}
    with pytest.raises(UsageError, match='"own" took too long'):
        fired("a" * 80 + "!", one(flag="/(a|aa)+$/"))


@pytest.mark.parametrize(
    "text",
    [
        "Bring a blanket. You must agree that a party is fun.",
        "Der Auftragnehmer haftet unbegrenzt. Der Vertrag gilt zwei Jahre.",
        "Install it and run it. " * 100 + "The license terms have no warranty, and you must agree.",
    ],
)
def test_a_text_that_is_no_contract_gets_no_score(text):
    with pytest.raises(UsageError, match="does not read like a contract"):
        assess([Clause("1", "", text)], one(flag="sing"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"flags": "x"}, 'rule 1: there is no key "flags"'),
        ({"flag": []}, "give one of flag, require and limit"),
        ({"points": -1}, "rule 1, points"),
        ({"flag": "/(/"}, "not a usable regular expression"),
        ({"flag": "/((a{999}){999}){999}/"}, "too many counted repeats"),
        ({"flag": "..."}, "matches any text"),
        ({"max": "30 days"}, "a limit needs min or max"),
        ({"flag": [], "limit": "within", "max": "3 days"}, "write {} once"),
        ({"flag": [], "limit": "within {}", "max": 30}, 'Write "30 days"'),
        ({"flag": [], "limit": "within {}", "min": "2 months", "max": "3 days"}, "min is more than max"),
    ],
)
def test_a_broken_rule_is_refused_with_its_place_and_cause(tmp_path, change, cause):
    rule = {"id": "own", "points": 1, "reason": "Ours.", "flag": "x"} | change
    (tmp_path / "ours.json").write_text(json.dumps({"rules": [rule]}))
    with pytest.raises(UsageError, match="ours.json") as error:
        load(tmp_path / "ours.json")
    assert cause in str(error.value)


def test_a_rule_file_reads_as_people_save_it(tmp_path):
    text = "Rules:\r\n- {ID: own, Points: '10', Reason: Ours., Flag: sing, Amendment: }\r\n"
    (tmp_path / "ours.yaml").write_bytes(text.encode("utf-16"))
    assert load(tmp_path / "ours.yaml").model_dump() == one(flag="sing").model_dump()


def test_the_rule_file_in_the_manual_works(tmp_path):
    page = (Path(__file__).parents[2] / "docs/apps/contracts.md").read_text("utf-8")
    (tmp_path / "ours.yaml").write_text(page.split("```yaml\n")[1].split("```")[0])
    found = fired("It auto renews. Fees are payable within 90 days.", load(tmp_path / "ours.yaml"))
    assert found == {"automatic-renewal", "payment-days", "governing-law"}
