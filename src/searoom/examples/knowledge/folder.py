"""Lists a folder without opening a file or following a link."""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass
from pathlib import Path, PurePath

from searoom import UsageError

MAX_ENTRIES = 50_000
READABLE = {".md", ".markdown", ".txt", ".pdf", ".docx"}
_OTHER = "csv doc docm eml epub htm html msg odp ods odt pages ppt pptx rst rtf tif tiff xls xlsx"
UNREADABLE = {f".{ending}" for ending in _OTHER.split()}
"""People would expect these to be searched, so each is named as skipped. Other files are passed over."""
LINK = "It is a link, and links are not followed. Put the file itself in the folder."


@dataclass(frozen=True)
class Entry:
    path: str
    """From the folder, with forward slashes."""
    stamp: str = ""
    """Changes when the file does. Only a document has one."""
    problem: str = ""


def stamp(status: os.stat_result) -> str:
    # Copying tools put the modification time back. They cannot put back the change time.
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def scan(root: Path) -> list[Entry]:
    """Every file and folder, except hidden ones and Word's lock files."""
    entries, folders = list[Entry](), [""]
    while folders:
        folder = folders.pop()
        try:
            items = [each for each in os.scandir(root / folder) if not each.name.startswith((".", "~$"))]
        except OSError as error:
            if not folder:
                raise UsageError(f"{root} cannot be listed: {error.strerror}. Name a folder.") from None
            entries.append(Entry(folder, problem=f"The folder cannot be listed: {error.strerror}."))
            continue
        if len(entries) + len(items) > MAX_ENTRIES:
            raise UsageError(f"{root} has over {MAX_ENTRIES:,} files. Name a smaller folder.")
        for item in items:
            path, suffix = folder + item.name, PurePath(item.name).suffix.lower()
            try:
                status = item.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            except OSError as error:
                entries.append(Entry(path, problem=f"It cannot be read: {error.strerror}."))
                continue
            if (plain := path.encode(errors="replace").decode()) != path:
                entries.append(Entry(plain, problem="Its name is not valid Unicode. Rename it."))
            elif item.is_symlink() or getattr(status, "st_reparse_tag", 0) == 0xA0000003:  # A junction.
                entries.append(Entry(path, problem=LINK))
            elif stat.S_ISDIR(status.st_mode):
                entries.append(Entry(path))
                folders.append(path + "/")
            elif suffix in UNREADABLE:
                entries.append(Entry(path, problem="This format is not read. Save it as .docx or .pdf."))
            else:
                wanted = suffix in READABLE and stat.S_ISREG(status.st_mode)
                entries.append(Entry(path, stamp(status) if wanted else ""))
    return sorted(entries, key=lambda entry: entry.path)
