import random
import re

import pytest

from searoom.examples.contracts.amounts import amounts
from searoom.examples.contracts.clauses import split
from searoom.examples.contracts.rules import load
from searoom.examples.contracts.scoring import assess
from searoom.examples.contracts.statements import sentences
from searoom.examples.contracts.workflow import HERE
from searoom.files import Block, Document, read_document

HOSTING = HERE / "samples/hosting.txt"


def clauses(text):
    found = split(Document(tuple(map(Block, text.split("\n\n")))))
    return [(each.number, each.title, each.text) for each in found]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("1. Fees. We pay.\n\n2. Term. It ends.", ["1", "2"]),
        ("1) Fees\nWe pay.\n2) Term\nIt ends.", ["1", "2"]),
        ("1 FEES\n\nWe pay.\n\n2 TERM\n\nIt ends.", ["1", "2"]),
        ("1. Fees\n1.1 We pay.\n2. Term\n2.1. It ends.", ["1.1", "2.1"]),
        ("**1. Fees.** We pay.\n\n**2. Term.** It ends.", ["1", "2"]),
        ("Section 1: Fees\n\nWe pay.\n\nSection 2 - Term\n\nIt ends.", ["Section 1", "Section 2"]),
        ("ARTICLE I\n\nFEES\n\nWe pay.\n\nARTICLE II\nTERM\nIt ends.", ["ARTICLE I", "ARTICLE II"]),
        ("##\xa01. Fees\n\nWe pay.\n\n##\xa02. Term\n\nIt ends.", ["1", "2"]),
        ("§ 1 Fees\nWe pay.\n§ 2 Term\nIt ends.", ["§ 1", "§ 2"]),
        ("A. Fees. We pay.\n\nB. Term. It ends.", ["A", "B"]),
        ("(a) Fees. We pay.\n(b) Term. It ends.", ["(a)", "(b)"]),
        ("I. Fees\n\nWe pay.\n\nII. Term\n\nIt ends.", ["I", "II"]),
        ("FEES\nWe pay.\nTERM\nIt ends.", ["¶1", "¶2"]),
        ("Fees:\n\nWe pay.\n\nTerm:\n\nIt ends.", ["¶1", "¶2"]),
    ],
)
def test_each_style_of_numbering_gives_the_same_clauses(text, numbers):
    found = [(number, title.title(), body) for number, title, body in clauses(text)]
    assert found == [(numbers[0], "Fees", "We pay."), (numbers[1], "Term", "It ends.")]


def test_with_no_numbers_and_no_headings_each_paragraph_is_a_clause():
    assert clauses("We pay\non time.\n\nIt ends.") == [("¶1", "", "We pay on time."), ("¶2", "", "It ends.")]
    assert clauses("We pay\non time.\nIt ends.") == clauses("We pay on time.\n\nIt ends.")


def test_a_list_stays_with_its_lead_in_where_clauses_have_no_numbers():
    found = clauses("We shall not:\n\n(a) smoke; or\n\n(b) sing.\n\nIt ends.")
    assert [text for _, _, text in found] == ["We shall not: (a) smoke; or (b) sing.", "It ends."]


@pytest.mark.parametrize(
    "body",
    [
        "We pay as in section\n2. That is all.",
        "We pay as in Section\n\n2.1 of the order.",
        "We pay up to\n1.5 times the fee.",
        "We pay the sum of\n40. That is all.",
        "We write to this address:\n12 Harbour Street.",
        "We shall not:\n(a) smoke; or\n(b) sing.",
        "We shall not:\n1.1 smoke; or\n1.2 sing.",
    ],
)
def test_a_number_within_a_clause_does_not_start_another(body):
    assert clauses(f"1. {body}\n\n2. It ends.") == [("1", "", " ".join(body.split())), ("2", "", "It ends.")]


def test_a_sentence_is_whole_across_hyphens_page_breaks_and_hidden_characters():
    text = "1. It re\u200bnews auto-\nmatically for forty-\nfive\n\nPage 1 of 2\n\ndays, \ufb01rmly."
    text += "\n\n2. It ends."
    assert clauses(text)[0][2] == "It renews automatically for forty-five days, firmly."


def test_an_abbreviation_does_not_end_a_sentence():
    said = ["Example Inc. Holdings of the U.S. Army pays 1.5%.", 'It is "due."', "(That is all.)"]
    assert sentences(" ".join(said)) == said


def test_no_word_is_lost_however_the_lines_fall():
    draw = random.Random(7)
    starts = ["", "", "", "1. ", "2. ", "2.1 ", "3 ", "(a) ", "B. ", "Section 4 ", "ARTICLE II\n"]
    for _ in range(500):
        words = [f"{draw.choice(['Word', 'word', 'WORD'])}{number}x" for number in range(40)]
        lines, rest = [], words
        while rest:
            size = draw.choice([1, 2, 3, 12])
            lines.append(draw.choice(starts) + " ".join(rest[:size]) + draw.choice(["", "", ".", ":", ";"]))
            rest = rest[size:]
        text = "".join(line + draw.choice(["\n", "\n\n"]) for line in lines)
        assert set(re.findall(r"(?i)word\d+x", str(clauses(text)))) == set(words), text


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("within 30 days", [("days", 30)]),
        ("forty-five (45) calendar days", [("days", 45, 45)]),
        ("90 (thirty) days", [("days", 90, 30)]),
        ("One Hundred and Twenty Days", [("days", 120)]),
        ("a hundred days or two thousand five hundred days", [("days", 100), ("days", 2500)]),
        ("a 60-day period, Net 45, net-90", [("days", 60), ("days", 45), ("days", 90)]),
        ("ten business days", [("days", 14)]),
        ("three months' or a year's notice", [("days", 90), ("days", 360)]),
        ("half a year, 48 hours, 1,000 days", [("days", 180), ("days", 2), ("days", 1000)]),
        ("1.5% or 2,5 % or two and a half per cent", [("percent", 1.5), ("percent", 2.5), ("percent", 2.5)]),
        ("one percent (3%)", [("percent", 1, 3)]),
        ("someone days, Section 30, 12 books", []),
    ],
)
def test_amounts_are_read_in_words_and_digits(text, found):
    assert [(each.unit, *each.values) for each in amounts(text)] == found


def paragraphs():
    return [" ".join(each.split()) for each in re.split(r"\n\n|\n(?= +\()", HOSTING.read_text())]


def as_word(path):
    """Its numbers are Word's own, and stand nowhere in its text."""
    import docx
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    document, w = docx.Document(), nsdecls("w")
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{form}"/></w:lvl>'
        for n, (kind, form) in enumerate([("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")])
    )
    lists = document.part.numbering_part.element
    lists.insert(0, parse_xml(f'<w:abstractNum {w} w:abstractNumId="90">{levels}</w:abstractNum>'))
    lists.append(parse_xml(f'<w:num {w} w:numId="90"><w:abstractNumId w:val="90"/></w:num>'))
    for text in paragraphs():
        number = re.match(r"(\d\.) |(\d\.\d) |(\(\w\)) ", text)
        paragraph = document.add_paragraph(text[number.end() :] if number else text)
        if number:
            place = f'<w:numPr {w}><w:ilvl w:val="{number.lastindex - 1}"/><w:numId w:val="90"/></w:numPr>'
            paragraph._p.get_or_add_pPr().append(parse_xml(place))
    document.save(path)


def as_pdf(path):
    """On pages so small that clauses cross them."""
    from fpdf import FPDF

    class Numbered(FPDF):
        def footer(self):
            self.set_y(-9)
            self.cell(0, 5, f"Page {self.page_no()}", align="C")

    pdf = Numbered(format=(110, 80))
    pdf.set_font("helvetica", size=11)
    pdf.add_page()
    for text in paragraphs():
        pdf.multi_cell(0, 5, text, align="L", new_x="LMARGIN")
        pdf.ln(4)
    assert pdf.pages_count > 4
    pdf.output(path)


@pytest.mark.parametrize(("name", "write"), [("hosting.docx", as_word), ("hosting.pdf", as_pdf)])
def test_word_and_pdf_give_the_clauses_and_the_findings_of_the_text(tmp_path, name, write):
    write(tmp_path / name)
    rules = load(HERE / "rules.yaml")
    plain, other = (assess(split(read_document(path)), rules) for path in (HOSTING, tmp_path / name))
    assert [(each.label, each.text) for each in other.clauses] == [(c.label, c.text) for c in plain.clauses]
    assert (other.score, other.findings, other.negated) == (plain.score, plain.findings, plain.negated)
    assert (len(plain.clauses), len(plain.findings)) == (10, 7)
