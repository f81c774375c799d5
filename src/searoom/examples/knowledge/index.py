"""The index: a cache in SQLite, which any process may update and which can be deleted at any time.

Text is filed under a digest of its file's bytes, with no name attached, so a renamed file is not read again.
The index knows nothing of rights. It is read only through a `Shelf`, which is given one user's files and
counts nothing else, so a ranking cannot tell of any other document.
"""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from searoom import UsageError
from searoom.files import read_document

from .folder import LINK, Entry, stamp
from .text import Passage, passages, terms

FORMAT = 1
"""In the file's name. Raise it when passages or terms change, and a new index is built."""
SETTLED = 2.0
"""Seconds. A file this new could change again within one tick of its clock, so its stamp proves nothing."""
MAX_BYTES = 50_000_000
CHANGING = "It changed while it was being read. Ask again."
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT, digest TEXT);
CREATE TABLE IF NOT EXISTS contents (
    id INTEGER PRIMARY KEY, digest TEXT UNIQUE, title TEXT, problem TEXT, passages INT, terms INT);
CREATE TABLE IF NOT EXISTS passages (
    content INT REFERENCES contents ON DELETE CASCADE, number INT, passage TEXT,
    PRIMARY KEY (content, number));
CREATE TABLE IF NOT EXISTS postings (
    term TEXT, content INT REFERENCES contents ON DELETE CASCADE, number INT, count INT, length INT,
    PRIMARY KEY (term, content, number)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS postings_content ON postings (content);
"""


@dataclass(frozen=True)
class Document:
    path: str
    id: int
    digest: str
    title: str
    problem: str
    passages: int
    terms: int


class Shelf:
    """One user's documents, as they stood at one moment."""

    def __init__(self, db: sqlite3.Connection, documents: list[Document], skipped: dict[str, str]) -> None:
        self._db = db
        self.documents = [each for each in documents if each.passages]
        self.skipped = dict(sorted((skipped | {d.path: d.problem for d in documents if d.problem}).items()))

    def postings(self, term: str, among: dict[int, Document]) -> list[tuple[Document, int, int, int]]:
        """Each passage that has the term: its document, its number, the term's count and its length."""
        rows = self._db.execute("SELECT content, number, count, length FROM postings WHERE term = ?", [term])
        return [(among[key], number, count, length) for key, number, count, length in rows if key in among]

    def passage(self, document: Document, number: int) -> Passage:
        query = "SELECT passage FROM passages WHERE content = ? AND number = ?"
        return Passage(**json.loads(self._db.execute(query, [document.id, number]).fetchone()[0]))


class Index:
    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self.file = state / hashlib.sha256(os.fsencode(root)).hexdigest()[:16] / f"index-{FORMAT}.db"

    @contextmanager
    def shelf(self, entries: Sequence[Entry], present: set[str]) -> Iterator[Shelf]:
        """Bring these entries up to date, and forget each file that is not `present`. No other is opened."""
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds closed documents' text.
        with closing(sqlite3.connect(self.file, timeout=120, isolation_level=None)) as db:
            db.executescript("PRAGMA foreign_keys = 1; PRAGMA secure_delete = 1; PRAGMA synchronous = 1;")
            if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
            digests, skipped = self._update(db, entries, present)
            db.execute("BEGIN")
            contents = {row[1]: row for row in db.execute("SELECT * FROM contents")}
            # Another process may have seen a newer version since, and dropped ours.
            skipped |= {path: CHANGING for path, digest in digests.items() if digest not in contents}
            documents = [Document(path, *contents[key]) for path, key in digests.items() if key in contents]
            yield Shelf(db, documents, skipped)

    def _update(
        self, db: sqlite3.Connection, entries: Sequence[Entry], present: set[str]
    ) -> tuple[dict[str, str], dict[str, str]]:
        known = {path: (seen, digest) for path, seen, digest in db.execute("SELECT * FROM files").fetchall()}
        digests, skipped = {}, {entry.path: entry.problem for entry in entries if entry.problem}
        for entry in (each for each in entries if each.stamp):
            seen, digest = known.get(entry.path, ("", ""))
            try:
                digests[entry.path] = digest if seen == entry.stamp else self._add(db, entry)
            except OSError as error:
                skipped[entry.path] = f"It cannot be read: {error.strerror}."
            except UsageError as error:
                skipped[entry.path] = str(error)
        gone = [[path] for path in known if path not in present or path in skipped]
        if gone or any(known[path][1] != digest for path, digest in digests.items() if path in known):
            with _writing(db):
                db.executemany("DELETE FROM files WHERE path = ?", gone)
                db.execute("DELETE FROM contents WHERE digest NOT IN (SELECT digest FROM files)")
        return digests, skipped

    def _add(self, db: sqlite3.Connection, entry: Entry) -> str:
        path = self.root / entry.path
        if path.resolve() != path:
            raise UsageError(LINK)
        status = path.stat()
        if status.st_size > MAX_BYTES:
            raise UsageError(f"It is larger than {MAX_BYTES:,} bytes. Split it.")
        with path.open("rb") as file:
            # The suffix decides how the bytes are read.
            digest = hashlib.file_digest(file, "sha256").hexdigest() + path.suffix.lower()
        settled = time.time() - status.st_ctime > SETTLED
        read = None
        while True:
            if stamp(path.lstat()) != entry.stamp:
                raise UsageError(CHANGING)
            with _writing(db):
                filed = db.execute("SELECT 1 FROM contents WHERE digest = ?", [digest]).fetchone()
                if read and not filed:
                    _file(db, digest, *read)
                if read or filed:
                    db.execute(
                        "REPLACE INTO files VALUES (?, ?, ?)", [entry.path, entry.stamp * settled, digest]
                    )
                    return digest
            read = _read(path)  # Outside the lock: a long PDF holds up nobody else.


def _read(path: Path) -> tuple[list[tuple[Passage, Counter[str]]], str]:
    try:
        found = passages(read_document(path).blocks)
    except UsageError as error:
        # Without its name, which may be closed to someone who can read a copy of the file.
        problem = str(error).removeprefix(f"{path}: ")
        problem = problem[:1].upper() + problem[1:]
        if isinstance(error.__cause__, ImportError | OSError):
            raise UsageError(problem) from None  # No fault of the bytes, so the next question tries again.
        return [], problem
    counted = [(each, Counter(terms(" ".join(each.headings + each.sentences)))) for each in found]
    return counted, "" if found else "It has no words. Check that this is the right file."


def _file(
    db: sqlite3.Connection, digest: str, read: list[tuple[Passage, Counter[str]]], problem: str
) -> None:
    title = "".join(read[0][0].headings[:1]) if read else ""
    row = [digest, title, problem, len(read), sum(counts.total() for _, counts in read)]
    key = db.execute("INSERT INTO contents VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
    for number, (passage, counts) in enumerate(read):
        db.execute("INSERT INTO passages VALUES (?, ?, ?)", [key, number, json.dumps(asdict(passage))])
        length = counts.total()
        rows = [(term, key, number, count, length) for term, count in counts.items()]
        db.executemany("INSERT INTO postings VALUES (?, ?, ?, ?, ?)", rows)


@contextmanager
def _writing(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield
