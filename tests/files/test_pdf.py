import zlib

import pytest

from searoom import UsageError
from searoom.files import Block, pdf, read_document
from tests import documents
from tests.documents import PAGE, SCAN, pdf_objects

LONG = " ".join(f"The Tenant shall pay instalment {n} to the Landlord without deduction." for n in range(70))
IMAGE = b"q %d 0 0 %d 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q "


@pytest.fixture
def read(tmp_path):
    def read(*content, **options):
        (path := tmp_path / "a.pdf").write_bytes(pdf_objects(*content, **options))
        return [block.text for block in read_document(path).blocks]

    return read


def drawn(*lines, size=10):
    """Each line is its place and its text."""
    return b"".join(b"BT /F %d Tf %d %d Td (%b) Tj ET " % (size, x, y, text) for x, y, text in lines)


def test_paragraphs_and_headings_are_rebuilt_without_running_heads(tmp_path):
    written = ["# Lease", "## 1. Rent", "Rent is due.", "(a) " + LONG, "Last.", PAGE, "## 2. Term", "A year."]
    assert read_document(documents.pdf(tmp_path / "a.pdf", written, header="Draft 7")).blocks == (
        *(Block("Lease", 1, 1), Block("1. Rent", 1, 2), Block("Rent is due.", 1), Block("(a) " + LONG, 1)),
        *(Block("Last.", 2), Block("2. Term", 3, 2), Block("A year.", 3)),
    )


def test_a_line_ends_hyphen_goes_unless_it_is_part_of_the_word(read):
    lines = [
        b"The \\256rst long-term sub-",
        b"contractor has a long-",
        b"term and non-",
        b"exclusive 30-",
        b"day deal.",
    ]
    assert read(drawn(*((50, 700 - 12 * n, each) for n, each in enumerate(lines)))) == [
        "The first long-term subcontractor has a long-term and non-exclusive 30-day deal."
    ]


def test_rows_columns_and_marks_stay_apart(read):
    table = [(50, 700, b"Hosting"), (200, 700, b"Billed in"), (200, 688, b"advance"), (400, 700, b"$500")]
    columns = [(50, 600, b"The left column"), (50, 588, b"runs on into the"), (300, 600, b"right one.")]
    justified = b"BT /F 10 Tf 20 Tw 50 500 Td (NOT LIMITED TO) Tj 0 Tw ET "
    noted = b"BT /F 10 Tf 50 400 Td (Pay 100) Tj 4 Ts /F 6 Tf (1) Tj ET"
    assert read(drawn(*table, *columns) + justified + noted) == [
        "Hosting | Billed in advance | $500",
        "The left column runs on into the right one.",
        "NOT LIMITED TO",
        "Pay 100^1",
    ]


def test_what_was_typed_into_a_form_is_read(read):
    field = b"<</Subtype/Widget/T(Deposit)/V(900)>>"
    assert read(drawn((50, 700, b"Lease")), field, page=b"/Annots[5 0 R]") == ["Lease", "Deposit: 900"]


def test_a_pdf_that_opens_with_no_password_is_read(tmp_path):
    assert read_document(documents.pdf(tmp_path / "a.pdf", ["Rent"], password="")).text == "Rent"


def test_one_scanned_page_refuses_the_whole_file(tmp_path):
    with pytest.raises(UsageError, match="scanned on page 2:"):
        read_document(documents.pdf(tmp_path / "a.pdf", ["Rent", SCAN, "Term"], header="Draft"))


def test_a_stamp_does_not_make_a_scan_readable_but_a_cover_is_no_scan(read):
    with pytest.raises(UsageError, match="is scanned"):
        read(IMAGE % (595, 842) + drawn((50, 400, b"Scanned with a phone")))
    assert read(IMAGE % (595, 842) + drawn((50, 400, b"Annual report"), size=30)) == ["Annual report"]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"0 0 m " + b"1 2 3 4 5 6 c " * 300 + b"f", {}, "is scanned"),
        (drawn((50, 700, b"\\001\\002\\003\\004\\005")), {"font": b"/Subtype/TrueType"}, "a font on page 1"),
        (zlib.compress(drawn(*[(50, n, b"Rent") for n in range(99)]))[:-30], {"packed": True}, "is damaged"),
        (b"", {"page": b"/Contents 9 0 R"}, "is damaged"),
    ],
    ids=["outlines", "font", "cut stream", "lost stream"],
)
def test_a_page_whose_words_are_lost_is_refused(read, content, options, words):
    with pytest.raises(UsageError, match=words):
        read(content, **options)


@pytest.mark.parametrize(("whole", "broken"), [(b"/Length", b"/Le9gth"), (b"4 0 obj", b"4 0 o?j")])
def test_a_page_that_is_broken_is_not_taken_for_a_blank_one(tmp_path, whole, broken):
    (path := tmp_path / "a.pdf").write_bytes(pdf_objects(drawn((50, 700, b"Rent"))).replace(whole, broken))
    with pytest.raises(UsageError, match="is damaged"):
        read_document(path)


def test_a_stream_bomb_is_refused(read):
    with pytest.raises(UsageError, match="too large: over 100,000,000 bytes unpacked"):
        read(zlib.compress(bytes(pdf.MAX_UNPACKED_BYTES + 1), 1), packed=True)


def test_a_small_file_that_asks_for_endless_work_is_stopped(read, monkeypatch):
    monkeypatch.setattr(pdf, "MAX_SECONDS", 1)
    font = b"/Subtype/Type0/Encoding/Identity-H/DescendantFonts[<</Subtype/CIDFontType2/W[0 4000000000 1]>>]"
    with pytest.raises(UsageError, match="too large: it takes over"):
        read(drawn((50, 700, b"ab")), font=font)


def test_too_many_pages_are_refused(tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(
        pdf_objects(b"").replace(b"/Type/Pages/Count 1", b"/Count 1001".ljust(19))
    )
    with pytest.raises(UsageError, match="over 1,000 pages"):
        read_document(path)


PROSE = [
    (50, 700 - 12 * n, b"The Tenant shall pay the rent on the first day of each month.") for n in range(4)
]
FOOTER = b"This document is confidential, and may not be copied without the written consent of Example Ltd."


@pytest.mark.parametrize(
    "content",
    [
        IMAGE % (595, 842) + drawn((20, 830, b"Envelope " + b"1234-" * 12), (20, 10, FOOTER), size=7),
        IMAGE % (595, 842) + drawn((20, 42, FOOTER), (20, 30, FOOTER.upper())),
        IMAGE % (595, 842)
        + drawn(*((300, 200 - 8 * n, b"Signed by A. Smith " * 2) for n in range(6)), size=6),
        IMAGE % (432, 576) + drawn((50, 700, b"Schedule 1")),
    ],
    ids=["envelope", "footer", "signature", "between margins"],
)
def test_stamps_and_footers_are_not_the_text_of_a_scan(read, content):
    with pytest.raises(UsageError, match="is scanned"):
        read(content)


def test_text_over_a_background_under_a_scan_or_beside_a_chart_is_read(read):
    assert "Tenant" in read(IMAGE % (595, 842) + drawn(*PROSE))[0]
    assert "Tenant" in read(IMAGE % (595, 842) + b"3 Tr " + drawn(*PROSE[:1], size=7))[0]
    assert read(IMAGE % (460, 340) + drawn((50, 400, b"Figure 1"))) == ["Figure 1"]


def test_a_letterhead_may_have_a_page_with_few_words(tmp_path):
    from fpdf import FPDF

    document = FPDF()
    document.set_font("Helvetica", size=11)
    for text in (LONG[:600], "Signed by both."):
        document.add_page()
        document.image(documents.picture(), 0, 0, 210, 297)
        document.set_y(60)
        document.multi_cell(0, 5, text)
    document.output(str(tmp_path / "a.pdf"))
    assert read_document(tmp_path / "a.pdf").text.endswith("Signed by both.")
