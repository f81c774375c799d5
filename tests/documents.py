"""Makes PDF and Word files for tests: good ones, and each kind that must be refused.

Every function writes to `path` and returns it. In a list of paragraphs, one that starts with `# ` or
`## ` is a heading. In a PDF, `PAGE` starts a new page and `SCAN` is a page that holds only a picture.
"""

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

PAGE, SCAN = "<page>", "<scan>"
_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(512, b"\0")


def picture() -> io.BytesIO:
    from PIL import Image

    Image.new("L", (21, 29), 230).save(data := io.BytesIO(), "PNG")
    return data


def _heading(paragraph: str) -> tuple[int, str]:
    marks, _, text = paragraph.partition(" ")
    return (len(marks), text) if set(marks) == {"#"} else (0, paragraph)


def pdf(path: Path, paragraphs: Iterable[str], *, header: str = "", password: str | None = None) -> Path:
    """The text must be Latin-1. With a `header`, each page has it and a page number."""
    from fpdf import FPDF

    class Pages(FPDF):
        def header(self):
            if header:
                self.set_font("Helvetica", size=9)
                self.text(20, 12, header)
                self.text(95, 287, f"Page {self.page_no()}")

    document = Pages()
    document.set_margins(20, 25)
    if password is not None:
        document.set_encryption(owner_password="owner", user_password=password)
    fresh = True
    for paragraph in paragraphs:
        if paragraph != PAGE and (fresh or paragraph == SCAN):
            document.add_page()
        fresh = paragraph in (PAGE, SCAN)
        if paragraph == SCAN:
            document.image(picture(), 0, 0, 210, 297)
        elif paragraph != PAGE:
            level, text = _heading(paragraph)
            document.set_font("Helvetica", "B" if level else "", 20 - 3 * min(level, 3) if level else 11)
            document.multi_cell(0, 7 if level else 5, text, align="L")
            document.ln(4)
    document.output(str(path))
    return path


def docx(path: Path, paragraphs: Iterable[str]) -> Path:
    import docx

    document = docx.Document()
    for level, text in map(_heading, paragraphs):
        document.add_paragraph(text, f"Heading {level}" if level else None)
    document.save(str(path))
    return path


def scanned(path: Path) -> Path:
    """A PDF or a Word file, by the ending of `path`."""
    if path.suffix == ".pdf":
        return pdf(path, [SCAN])
    import docx

    document = docx.Document()
    document.add_picture(picture())
    document.save(str(path))
    return path


def encrypted(path: Path) -> Path:
    """A PDF, or the signature and stream name that mark an encrypted Word file."""
    if path.suffix == ".pdf":
        return pdf(path, ["Nobody may read this."], password="secret")
    path.write_bytes(_OFFICE + "EncryptedPackage".encode("utf-16-le"))
    return path


def damaged(path: Path) -> Path:
    """The first half of a PDF or a Word file."""
    data = (pdf if path.suffix == ".pdf" else docx)(path, ["The rest of this was lost."]).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    return path


def word_xml(body: str, prolog: str = "", **parts: str) -> bytes:
    """A Word file from the XML of its body and of its other parts, such as `numbering`, with no prefixes."""

    def related(**targets: str) -> str:
        each = (f'<Relationship Type="x/{kind}" Target="{to}.xml"/>' for kind, to in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", related(officeDocument="word/document"))
        archive.writestr("word/_rels/document.xml.rels", related(**{name: name for name in parts}))
        for name, xml in (parts | {"document": f"<body>{body}</body>"}).items():
            prefixed = re.sub(r"(</?| (?=\w+=))", r"\1w:", f"<{name}>{xml}</{name}>")
            archive.writestr(f"word/{name}.xml", prolog + prefixed.replace(">", ' xmlns:w="w">', 1))
    return data.getvalue()


def pdf_objects(
    content: bytes, *more: bytes, page: bytes = b"", font: bytes = b"", packed: bool = False
) -> bytes:
    """A PDF of one page, from its drawing operators. `/F` is its font, and `more` are objects 5 and up."""
    font = font or b"/Subtype/Type1/BaseFont/Helvetica"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R%b"
        b"/Resources<</Font<</F<</Type/Font%b>>>>>>>>" % (page, font),
        b"<</Length %d%b>>\nstream\n%b\nendstream" % (len(content), b"/Filter/FlateDecode" * packed, content),
        *more,
    ]
    data, index = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, each in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%b\nendobj\n" % (number, each)
    return data + index + b"trailer\n<</Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(data)
