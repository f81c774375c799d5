"""Reads a PDF, and refuses one that has a page whose words cannot be read."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from searoom.core.errors import UsageError, require
from searoom.files.blocks import MAX_CHARACTERS, TOO_LONG, Block
from searoom.files.layout import Line, Page, Picture, paragraphs, without_margins
from searoom.files.scans import scanned_pages

MAX_PAGES = 1000
MAX_UNPACKED_BYTES = 100_000_000
MAX_MEMORY_BYTES = 1_000_000_000
MAX_SECONDS = 120
_REFUSALS = {
    "encrypted": "the PDF is encrypted. Open it with its password, and save it without one.",
    "damaged": "the PDF is damaged. Get a new copy, or export it again.",
    "wrapper": "the PDF is a portfolio or an XFA form, with no text on its pages. Print it to a new PDF.",
    "pages": f"the PDF is too large: it has over {MAX_PAGES:,} pages. Split it.",
    "characters": TOO_LONG,
    "unpacked": f"the PDF is too large: over {MAX_UNPACKED_BYTES:,} bytes unpacked. Split it.",
    "work": f"the PDF is too large: it takes over {MAX_SECONDS} seconds or 1 GB to read. Split it.",
}


def pdf_blocks(data: bytes) -> list[Block]:
    require("pdfminer", "documents")
    # What was cut off may be the latest revision, and the rest would read as a whole, older document.
    if b"%%EOF" not in data.rstrip(b"\0")[-1024:]:
        raise UsageError(_REFUSALS["damaged"])
    pages = [
        Page(
            lines=[Line(**line, page=number) for line in each.pop("lines")],
            pictures=[Picture(*picture) for picture in each.pop("pictures")],
            **each,
        )
        for number, each in enumerate(_extracted(data), 1)
    ]
    bodies = without_margins(pages)
    if scanned := scanned_pages(pages, bodies):
        which = (
            "the PDF is scanned" if len(scanned) == len(pages) else f"the PDF is scanned on {_pages(scanned)}"
        )
        raise UsageError(f"{which}: there is a picture and no text. Run OCR on it, or use the original.")
    if garbled := [n for n, page in enumerate(pages, 1) if _is_garbled(page)]:
        raise UsageError(
            f"the PDF is damaged: a font on {_pages(garbled)} does not say which letters it draws. "
            "Export it again, or run OCR on it."
        )
    blocks = paragraphs([line for body in bodies for line in body])
    blocks += (Block(" ".join(note.split()), n) for n, page in enumerate(pages, 1) for note in page.notes)
    return sorted(blocks, key=lambda each: each.page or 0)


def _extracted(data: bytes) -> list[dict[str, Any]]:
    limits = (MAX_PAGES, MAX_CHARACTERS, MAX_UNPACKED_BYTES, MAX_MEMORY_BYTES, MAX_SECONDS)
    try:
        done = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("pdf_lines.py"), *map(str, limits)],
            input=data,
            capture_output=True,
            timeout=MAX_SECONDS * 3,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        )
    except subprocess.TimeoutExpired:
        raise UsageError(_REFUSALS["work"]) from None
    except OSError as error:
        raise UsageError(f"the process that reads PDFs cannot start: {error}.") from error
    if done.returncode > 0:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UsageError(
            f'the PDF reader failed ({cause}). Install the "documents" extra again.'
        ) from ImportError(cause)
    found: list[dict[str, Any]] | str = "work" if done.returncode else json.loads(done.stdout)
    if isinstance(found, str):
        raise UsageError(_REFUSALS[found])
    return found


def _is_garbled(page: Page) -> bool:
    """Bullets, ticks and the brackets of a formula have no letters either. They stay, as U+FFFD."""
    counts = [(line.text.count("\ufffd"), len(line.text)) for line in page.lines]
    if any(lost >= 8 and lost > length * 0.4 for lost, length in counts):
        return True
    return sum(lost for lost, _ in counts) > max(3, sum(length for _, length in counts) / 10)


def _pages(numbers: list[int]) -> str:
    listed = ", ".join(map(str, numbers[:10])) + (", ..." if len(numbers) > 10 else "")
    return f"page{'s' * (len(numbers) > 1)} {listed}"
