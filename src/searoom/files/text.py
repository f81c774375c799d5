"""Turns a file into bytes and text, within a limit, and says where an error is."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from searoom.core.errors import UsageError

MAX_BYTES = 1_000_000
_BINARY = re.compile(rb"%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|\x89PNG|\xff\xd8\xff|GIF8[79]a|\x1f\x8b")
_NOT_TEXT = "Save it as UTF-8 text or, from a spreadsheet, as CSV."


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where an error is, once."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {str(error).removeprefix(f'{place}: ')}") from error.__cause__


def read_text(path: str | os.PathLike[str], limit: int = MAX_BYTES) -> str:
    """A UTF-8, UTF-16, UTF-32 or Windows-1252 file of up to `limit` bytes, with `\\n` line ends."""
    with within(str(path)):
        return decode(read_bytes(path, limit))


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(limit + 1)
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(
            f"the file cannot be read: {getattr(error, 'strerror', error)}. Check the path."
        ) from error
    if len(data) > limit:
        raise UsageError(f"the file is larger than {limit:,} bytes. Split it, or leave some of it out.")
    return data


def decode(data: bytes) -> str:
    if _BINARY.match(data):
        raise UsageError(f"the file is not text. {_NOT_TEXT}")
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif re.match(rb"([^\0]\0){2}|(\0[^\0]){2}", data):
        encodings = ["utf-16-le" if data[0] else "utf-16-be"]
    else:
        encodings = ["utf-8"] if data.startswith(codecs.BOM_UTF8) else ["utf-8", "cp1252"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        # Files that were joined have a byte order mark at the start of each part.
        text = re.sub(r"(?m)^\ufeff+", "", re.sub(r"\r{1,2}\n|\r", "\n", text))
        # Some programs end a text with one NUL. More are what a crash or a failed copy leaves of it.
        text = text.rstrip("\x1a").removesuffix("\0").rstrip("\x1a")
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            if text.endswith("\0") or "\0" * 8 in text:
                raise UsageError(
                    f"the file is damaged: line {line} is not text, but NUL bytes. Get a new copy."
                )
            raise UsageError(f"line {line} is not text. {_NOT_TEXT}")
        return text
    raise UsageError(f"the file is not text. {_NOT_TEXT}")


def unfenced(text: str) -> str:
    """Without the code fence that comes along from a chat or a web page. Lines keep their numbers."""
    lines = text.rstrip().split("\n")
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if first < len(lines) - 1 and re.fullmatch(r"```\w*", lines[first].strip()) and lines[-1] == "```":
        return "\n" * (first + 1) + "\n".join(lines[first + 1 : -1]) + "\n"
    return text
