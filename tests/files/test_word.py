import pytest

from searoom import UsageError
from searoom.files import Block, read_document, word
from tests.documents import docx, word_xml


@pytest.fixture
def read(tmp_path):
    def read(body, **parts):
        (path := tmp_path / "a.docx").write_bytes(word_xml(body, **parts))
        return [block.text for block in read_document(path).blocks]

    return read


def run(text):
    return f"<r><t>{text}</t></r>"


def para(text, properties=""):
    return f"<p><pPr>{properties}</pPr>{run(text)}</p>"


def item(name, depth):
    return para("x", f'<numPr><ilvl val="{depth}"/><numId val="{name}"/></numPr>')


def level(depth, form, text, more=""):
    return f'<lvl ilvl="{depth}"><start val="1"/><numFmt val="{form}"/><lvlText val="{text}"/>{more}</lvl>'


LEVELS = (
    level(0, "upperRoman", "Article %1")
    + level(1, "decimal", "%1.%2", '<isLgl/><pStyle val="Clause"/>')
    + level(2, "lowerLetter", "(%3)")
    + level(3, "bullet", "\uf0b7")
)
NUMBERING = (
    f'<abstractNum abstractNumId="7">{LEVELS}</abstractNum>'
    '<num numId="1"><abstractNumId val="7"/></num><num numId="2"><abstractNumId val="7"/></num>'
    '<num numId="3"><abstractNumId val="7"/>'
    '<lvlOverride ilvl="0"><startOverride val="9"/></lvlOverride></num>'
)


def test_headings_have_their_levels(tmp_path):
    assert read_document(docx(tmp_path / "a.docx", ["# Lease", "### Rent", "Monthly."])).blocks == (
        Block("Lease", heading=1),
        Block("Rent", heading=3),
        Block("Monthly."),
    )


def test_automatic_numbers_are_written_as_word_shows_them(read):
    items = [(1, 0), (1, 1), (1, 2), (1, 2), (1, 3), (1, 1), (1, 2), (2, 0), (2, 1), (3, 0), (3, 0), (0, 0)]
    assert [each[:-2] for each in read("".join(item(*each) for each in items), numbering=NUMBERING)] == [
        *("Article I", "1.1", "(a)", "(b)", "•", "1.2", "(a)"),
        *("Article II", "2.1", "Article IX", "Article X", ""),
    ]


def test_a_style_can_bring_the_numbering(read):
    styles = (
        '<style styleId="Clause"><basedOn val="Clause"/><pPr><numPr><numId val="1"/></numPr></pPr></style>'
    )
    body = item(1, 0) + para("Rent", '<pStyle val="Clause"/>') * 2
    assert read(body, numbering=NUMBERING, styles=styles) == ["Article I x", "1.1 Rent", "1.2 Rent"]


def test_tracked_changes_are_read_as_accepted(read):
    gone = '<p><pPr><numPr><numId val="1"/></numPr><rPr><del/></rPr></pPr><del><r><t>Gone.</t></r></del></p>'
    body = (
        f"<p>{run('Pay in ')}<del><r><delText>30</delText></r></del><ins>{run('90')}</ins>"
        f"<moveFrom>{run(' weeks')}</moveFrom><moveTo>{run(' days')}</moveTo></p>{gone}"
        + para("Joined ", "<rPr><del/></rPr>")
        + item(1, 0)
    )
    assert read(body, numbering=NUMBERING) == ["Pay in 90 days", "Article I Joined x"]


def test_a_table_is_read_by_rows(read):
    inner = f"<tbl><tr><tc>{para('in')}</tc><tc>{para('side')}</tc></tr></tbl>"
    rows = (
        f"<tr><tc>{para('Fee') + para('a month')}</tc><tc><p/></tc><sdt><tc>{para('$5')}</tc></sdt></tr>"
        f"<tr><trPr><del/></trPr><tc>{para('Gone')}</tc></tr><tr><tc>{inner}</tc></tr>"
    )
    assert read(f"<tbl>{rows}</tbl>") == ["Fee a month |  | $5", "in | side"]


def test_controls_boxes_fields_and_notes_are_read_once_and_hidden_text_is_not(read):
    box = f"<txbxContent>{para('No cap.')}</txbxContent>"
    body = (
        f"<sdt><sdtContent><p><hyperlink>{run('See')}</hyperlink><r><tab/><instrText>REF a</instrText></r>"
        f'{run("4")}<r><noBreakHyphen/><t>1</t><footnoteReference id="2"/></r>'
        "<r><rPr><vanish/></rPr><t>!</t></r>"
        f"<r><AlternateContent><Choice>{box}</Choice><Fallback>{box}</Fallback></AlternateContent></r>"
        "</p></sdtContent></sdt>"
    )
    notes = f'<footnote id="1">{para("Unused.")}</footnote><footnote id="2">{para("Net.")}</footnote>'
    assert read(body, footnotes=notes) == ["See 4-1[^1]", "[^1]: Net.", "No cap."]


def test_a_logo_passes_and_a_pasted_page_does_not(read):
    picture = '<p><r><inline><extent cx="{}" cy="8000000"/><blip/></inline></r></p>'
    assert read(para("Rent") + picture.format(900_000)) == ["Rent"]
    with pytest.raises(UsageError, match="part of the document is scanned"):
        read(para("Rent") + picture.format(6_000_000))


@pytest.mark.parametrize(
    ("body", "prolog", "words"),
    [
        ("<p>", "", "damaged"),
        (para("&a;"), '<!DOCTYPE d [<!ENTITY a "b">]>', "damaged"),
        ("<sdt>" * 200 + "</sdt>" * 200, "", "100 levels"),
        (para("Rent") + "<altChunk/>", "", "embedded file"),
    ],
    ids=["cut", "entities", "deep", "embedded"],
)
def test_a_file_that_cannot_be_read_in_full_is_refused(read, body, prolog, words):
    with pytest.raises(UsageError, match=words):
        read(body, prolog=prolog)


def test_a_zip_bomb_is_refused(read):
    with pytest.raises(UsageError, match="too large: over 50,000,000 bytes unpacked"):
        read("", prolog=" " * word.MAX_XML_BYTES)


def test_struck_text_is_left_out_whether_the_run_or_a_style_strikes_it(read):
    def marked(text, marks):
        return f"<r><rPr>{marks}</rPr><t>{text}</t></r>"

    styles = (
        '<style styleId="Cut"><rPr><strike/></rPr></style><style styleId="Old"><basedOn val="Cut"/></style>'
    )
    kept, by_style = marked("Kept.", '<strike val="0"/>'), marked("Gone.", '<rStyle val="Old"/>')
    body = (
        f"<p>{run('It is')}{marked(' not ', '<strike/>')}{run('due.')}{marked('Gone.', '<dstrike/>')}</p>"
        f'<p>{by_style}</p><p><pPr><pStyle val="Old"/></pPr>{run("Gone.")}{kept}</p>'
        f"<tbl><tr><tc><p>{marked('30', '<strike/>')}{run('90')}</p></tc></tr></tbl>"
    )
    assert read(body, styles=styles) == ["It is due.", "Kept.", "90"]


def pasted(width, height, frame="inline", more="", inside="<blip/>"):
    size = f'<extent cx="{int(width * 914_400)}" cy="{int(height * 914_400)}"/>'
    return f"<p><r><{frame}{more}>{size}{inside}</{frame}></r></p>"


LETTERHEAD = pasted(8.3, 11.7, "anchor", ' behindDoc="1"')
PROSE = para("Rent is due monthly. " * 10)


@pytest.mark.parametrize(
    "picture",
    [
        *(pasted(6, 8), pasted(5, 7), pasted(8, 6), LETTERHEAD * 3),
        '<p><r><pict><shape style="width:6in;height:576pt"><imagedata/></shape></pict></r></p>',
    ],
    ids=["6x8", "5x7", "sideways", "behind", "old"],
)
def test_a_scan_between_the_margins_is_refused(read, picture):
    with pytest.raises(UsageError, match="is scanned"):
        read(PROSE + picture)


def test_a_chart_a_photograph_a_letterhead_and_a_box_with_a_logo_are_no_scans(read):
    box = pasted(5, 8, inside=f"<txbxContent>{pasted(1, 1)}</txbxContent>")
    assert read(PROSE + pasted(6.5, 5) + pasted(4, 6) + LETTERHEAD + box) == read(PROSE)
