"""A contract scores as a person would read it, however it is laid out."""

import time

import pytest

from searoom.examples.contracts.desk import Desk
from searoom.examples.contracts.rules import load
from searoom.examples.contracts.workflow import HERE
from tests import documents

RULES = load(HERE / "rules.yaml")
FAIR = [
    "1. Termination. Either party may terminate this Agreement on thirty (30) days' notice.",
    "2. Confidentiality. Each party shall keep the other's information confidential.",
    "3. Law. This Agreement is governed by the laws of England.",
]
CAP = "The Supplier's liability shall not exceed the fees paid."
LIABLE, SOLD = "unlimited-liability", "data-resale"
TERMS = ["Fees are not refundable", "Unlimited liability for us", "No support", "Supplier may sell your data"]


def findings(path):
    desk = Desk(path, RULES, path.parent / "out")
    return desk._assess(path.name, desk.version(path.name)).findings


@pytest.fixture
def fired(tmp_path):
    def fired(text, name="a.md", cap=CAP):
        (path := tmp_path / name).write_text("\n\n".join([*FAIR, f"4. {cap}", f"5. {text}"]), "utf-8")
        return [each.rule for each in findings(path)]

    return fired


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@pytest.mark.parametrize("lead", ["Key terms", "These terms are not negotiable:"])
@pytest.mark.parametrize("form", ["- {1}", "* {1}", "• {1}", "({0}) {1}", "{0}. {1}", "| {0} | {1} |", "{1}"])
def test_a_negation_stays_in_its_item_or_row(fired, name, lead, form):
    items = (form.format(*each) for each in zip("abcd", TERMS, strict=True))
    assert fired("\n".join([lead, *items]), name) == [LIABLE, SOLD]


@pytest.mark.parametrize("form", ["bullets", "rows", "cell", "pdf"])
def test_items_and_rows_stay_apart_in_word_and_pdf(tmp_path, form):
    import docx

    opening = [*FAIR, f"4. {CAP}", "5. Key terms"]
    if form == "pdf":
        path = documents.pdf(tmp_path / "a.pdf", [*opening, "\n".join(f"- {each}" for each in TERMS)])
    else:
        document = docx.Document(path := documents.docx(tmp_path / "a.docx", opening))
        table = document.add_table(1, 2)
        for each in TERMS:
            if form == "bullets":
                document.add_paragraph(each, "List Bullet")
            elif form == "rows":
                table.add_row().cells[1].text = each
            else:
                table.cell(0, 1).add_paragraph(each)
        document.save(path)
    assert [each.rule for each in findings(path)] == [LIABLE, SOLD]


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("The Supplier shall not: (a) smoke; (b) sell Customer Data.", []),
        ("The Supplier shall not:\n(a) smoke;\n(b) sell Customer Data.", []),
        ("The Supplier shall not:\n(a) smoke\n(b) sell Customer Data", []),
        ("The Supplier shall not—\n(a) smoke, or\n(b) sell Customer Data.", []),
        ("The Supplier shall not:\n- Smoke.\n- Sell Customer Data.", []),
        ("Neither party may:\n\na. smoke\n\nb. sell Customer Data", []),
        ("It shall not:\n(a) smoke:\n(i) here; or\n(ii) there;\n(b) sell Customer Data.", []),
        ("Terms\n- The Supplier shall not:\n  - smoke\n  - sell Customer Data", []),
        ("Terms\n- The Supplier shall not:\n  - smoke\n- Unlimited liability for us", [LIABLE]),
        ("The Supplier shall not:\n- smoke\n- Supplier may sell Customer Data", [SOLD]),
        ("The Supplier shall not:\n\n(a) smoke\n\nSupplier may sell Customer Data.", [SOLD]),
        ("The Supplier shall not:\n(a) sell Customer Data; or\n(b) smoke,\nunless it wishes to.", [SOLD]),
        ("The Supplier may:\n(a) not smoke;\n(b) change the fees at any time.", ["one-sided-changes"]),
        ("The Supplier may sell\n- hardware\n- Customer Data", [SOLD]),
        ("Our liability is unlimited for:\n- fines\n- losses", [LIABLE]),
        ("Terms\n- Supplier may sell hardware\n- Customer Data stays private", []),
        ("Terms\n\n| Refunds | None |\n| --- | --- |\n| Payment terms | 7 days |", ["payment-days"]),
        ("The Supplier may sell\nCustomer Data.", [SOLD]),
        ("Terms\n- The Supplier may sell\n  Customer Data\n- No support", [SOLD]),
        ("The Supplier shall not\nsell Customer Data.", []),
        ("In no event shall the\nSupplier sell Customer Data.", []),
        ("We shall pay within ninety\n(90) days.", ["payment-days"]),
        ("Our liability under paragraph\n(b) above is unlimited.", [LIABLE]),
        ("We agree that our liability\n- for any cause - is unlimited.", [LIABLE]),
        ("It may:\n(h) smoke;\n(i) sing;\n(j) change the fees at any time.", ["one-sided-changes"]),
    ],
)
def test_an_item_goes_on_from_its_lead_in_and_a_wrapped_line_from_the_last(fired, name, text, rules):
    assert fired(text, name) == rules


@pytest.mark.parametrize(
    "text",
    [
        "The Customer (but not the Supplier) has unlimited liability.",
        "The Customer [not the Supplier] accepts unlimited liability.",
        "The Customer and not the Supplier bears unlimited liability.",
        "The liability of the Customer (not the Supplier) is unlimited.",
        "The liability of the Customer, not Acme, is unlimited.",
        "The liability of the Customer – not Acme – is unlimited.",
        "Its liability for goods not returned is unlimited.",
        "Its liability for fees it has not paid is unlimited.",
        "Clause 4 does not protect the Customer — its liability is unlimited.",
        "Clause 4 does not help us - unlimited liability applies.",
        "Clause 4 does not help us (unlimited liability applies).",
        "The cap does not cover the Customer whose liability is unlimited.",
        "The cap does not cover the Customer as its liability is unlimited.",
        "The cap does not apply to the Customer's unlimited liability.",
        "The Customer does not dispute that its liability is unlimited.",
        "The Customer is not insured and accepts unlimited liability.",
        "A Customer not in credit bears unlimited liability.",
        "Not insured / unlimited liability",
        "Terms\n\nfees are not refundable\n\nunlimited liability for us",
        "Refunds | None | unlimited liability",
    ],
)
def test_a_negation_of_something_else_does_not_cancel_a_risk(fired, text):
    assert fired(text) == [LIABLE]


@pytest.mark.parametrize(
    "text",
    [
        "The Supplier shall not (directly or indirectly) sell Customer Data.",
        "The Supplier shall not — for any reason — sell Customer Data.",
        "The Supplier (not the Customer) shall not sell Customer Data.",
        "The Supplier hosts it (and shall not sell Customer Data).",
        "The Supplier does not have the right to sell Customer Data.",
        "The Supplier agrees not to sell Customer Data.",
        "Neither the Supplier nor its staff shall sell Customer Data.",
        "The Supplier may not change, amend or vary the fees at any time.",
        "The Supplier may at no time change the fees in its sole discretion.",
        "The Customer shall not indemnify the Supplier against any claims.",
        "This Agreement will not be renewed automatically.",
        "Neither party has unlimited liability.",
    ],
)
def test_a_plain_negation_still_does(fired, text):
    assert fired(text) == []


@pytest.mark.parametrize(
    "cap",
    [
        "The liability of the Supplier (not the Customer) is not limited to the fees.",
        "Its liability is not — for any cause — limited to the fees.",
        "Terms\n- We accept liability\n- Support is limited to weekdays",
        f"~~{CAP}~~",
        f"<del>{CAP}</del>",
        f"<!-- {CAP} -->",
        f"Reserved.\n\n<!--\n\n{CAP}\n\n-->",
    ],
)
def test_a_protection_that_is_denied_struck_or_pieced_together_is_missing(fired, cap):
    assert fired("It is signed.", cap=cap) == ["liability-cap"]


@pytest.mark.parametrize(
    "words",
    [
        *("is _unlimited_", "is __unlimited__", "is un*limited*", "is `unlimited`", "is&nbsp;unlimited"),
        *("is &#117;nlimited", "is <u>unlimited</u>", "is<br>unlimited", "[is](https://a.example) unlimited"),
        *("is ~~not~~ unlimited", "is <!-- not --> unlimited", "[is][a] unlimited.\n\n[a]: b\n\nSo"),
    ],
)
def test_markdown_scores_as_it_shows(fired, words):
    assert fired(f"The Customer's liability {words}.") == [LIABLE]


def test_a_box_of_stars_is_no_list(fired):
    assert fired("Notice.\n\n* The Supplier may sell *\n* Customer Data.        *", "a.txt") == [SOLD]


def test_underscores_hide_nothing_in_plain_text(fired):
    assert fired("Our liability is _unlimited_. We pay within __7__ days.", "a.txt") == [
        LIABLE,
        "payment-days",
    ]


@pytest.mark.parametrize(
    "piece", ["- shall not:\n(a) may:\n", "not (sell your data ", "~~a <!-- <s> `_", "_"]
)
def test_a_long_run_of_one_construct_is_read_in_time(fired, piece):
    start = time.process_time()
    fired(piece * (10_000 // len(piece)), cap=f"{CAP} " * 100)
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("said", "rules"),
    [
        ("The Customer shall pay each invoice by credit card within 5 days.", ["payment-days"]),
        ("The Customer shall pay each invoice within seven [7] days.", ["payment-days"]),
        ("The Customer shall pay each invoice within [7] days.", ["payment-days"]),
        ("The Supplier shall pay each service credit within 5 days.", []),
    ],
)
def test_a_short_time_to_pay_is_found_however_it_is_put(fired, said, rules):
    assert fired(said) == rules
