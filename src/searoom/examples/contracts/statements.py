"""Cuts a clause into the statements that rules are matched against: sentences, items and rows.

A line may end because its statement does, or because it wraps. Where that is not clear, the statement
keeps a line end, and the scorer reads it both ways.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

Break = tuple[int, bool]
"""Where in a clause's text a statement may start, and whether it surely does."""

CITES = re.compile(r"(?i)(\b(sections?|clauses?|articles?|paragraphs?|schedules?|version)|§)$")
CLOSED = re.compile(r"""([.:;!?]["'”’)]*|[;,] (and|or))$""")
_SENTENCE = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b(?:No|Co|Mr|Ms|Dr)\.)(?<!\b(?:Inc|Ltd|e\.g|i\.e)\.)"
    r"""(?:(?<=[.!?])|(?<=[.!?]["”’)]))[ \n](?=["“(]?[A-Z])"""
)
ITEM = re.compile(r"(?:[-–—+•◦▪■●○‣∙·➢✓☐☒]|\(?\w{1,4}\)|\d+(?:\.\d+)+\.?|(?:\d{1,3}|[a-zA-Z]|[ivx]{2,4})\.) ")
EXCEPTION = re.compile(r"(?i)\b(?:unless|except|other than|save)\b")
_DANGLING = re.compile(
    r"(?i)(?:[,:—–]|\b(?:an?|the|this|any|all|such|each|either|neither|its|their|your|our|and|n?or|as|at|by"
    r"|for|from|in|of|on|to|with|under|that|not|never|shall|will|may|must|is|are|be|\w+['’]s))$"
)
_NUMBER = re.compile(r"(?i)\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|\w+teen|\w+ty)$")
_COUNTER = re.compile(r"(\d+)|([ivx]+\b)|([a-z]+)|([IVX]+\b)|([A-Z]+)")
_GOES_ON = re.compile(r"(?:[;,]|\b(?:and|or))$")
_FULL_LINE = 65
"""A line that had no room for the next word within this width is taken to wrap."""
_LEAD = 600
"""How much of a lead-in is read again with each item."""


@dataclass(frozen=True)
class Statement:
    text: str
    lead: str = ""
    """The words that lead into its list, with which `text` starts."""


@dataclass(frozen=True)
class _List:
    lead: str
    kind: str
    nested: bool
    """Whether its lead-in is an item of the same kind, so that only a small letter shows it goes on."""


def sentences(text: str) -> list[str]:
    return _SENTENCE.split(text) if text else []


def breaks(lines: list[str], opens: list[bool]) -> Iterator[Break]:
    """`lines` make up a clause's text. `opens` says which of them start a paragraph."""
    at, within = 0, _kind(lines[0]) if lines else ""
    for (above, line), fresh in zip(pairwise(lines), opens[1:], strict=True):
        at += len(above)
        if not above.endswith(" "):  # A hyphen joins them.
            continue
        end, kind = above.rstrip()[-60:], _kind(line)
        closed, full = bool(CLOSED.search(end)), len(above) + len(line.partition(" ")[0]) >= _FULL_LINE
        if not closed and (CITES.search(end) or (re.match(r"\(\d", line) and _NUMBER.search(end))):
            continue  # "Paragraph" wraps before "(b)", and "thirty" before "(30) days".
        if kind or (fresh and within == "|"):
            # A dash or a number may also start a wrapped line.
            yield at, fresh or closed or kind == within or kind[0] not in "-–—1"
            within = kind
        elif not _DANGLING.search(end) and (fresh or not (full or line[0].islower())):
            yield at, False


def statements(text: str, found: tuple[Break, ...]) -> list[Statement]:
    """An item is read after the lead-in of its list, and apart from the other items."""
    letters = list(text)
    for at, sure in found:
        letters[at - 1] = "\0" if sure else "\n"
    said: list[Statement] = []
    lists: list[_List] = []
    above = ""
    for part in "".join(letters).split("\0"):
        kind, label = _kind(part), ITEM.match(part)
        start = label.end() if label else 0
        first, *rest = sentences(part[start:]) or [""]
        small = first[:1].islower()
        if kind and said and _leads(said[-1].text, above, kind, small):
            lists.append(_List(said[-1].text[-_LEAD:], kind, nested=kind == above))
        elif kind and lists and not said[-1].text.endswith(".") and all(e.kind != kind for e in lists[-9:]):
            # Items under an item that has no colon, or "(i)" after "(h)".
            lists.append(_List(lists[-1].lead, kind, nested=False))
        else:
            while lists and (lists[-1].kind != kind or (lists[-1].nested and not small)):
                lists.pop()
        lead = lists[-1].lead if lists else ""
        joint = " " if _DANGLING.search(lead[-60:]) else "\n"
        said.append(Statement(f"{lead}{joint}{part[:start]}{first}".lstrip(), lead))
        said += map(Statement, rest)
        above = kind
    return _with_exceptions(said)


def _kind(line: str) -> str:
    """What the items of one list have in common, such as "(a)". It is empty for a line that is no item."""
    if label := ITEM.match(line):
        return _COUNTER.sub(lambda found: "1iaIA"[(found.lastindex or 1) - 1], label[0].strip())
    return "|" if line.startswith("|") or " | " in line.partition("\n")[0] else ""


def _leads(text: str, own: str, kind: str, small: bool) -> bool:
    """Whether a statement, itself an item of the kind `own`, leads into an item of `kind`."""
    if text.endswith((":", "—", "–")):
        return small or own != kind
    return not own and not CLOSED.search(text[-60:])


def _with_exceptions(said: list[Statement]) -> list[Statement]:
    """An "unless" after the last item of a list may be meant for them all."""
    tail = ""
    for at, each in reversed(list(enumerate(said))):
        if not each.lead:
            tail = ""
        elif not _GOES_ON.search(each.text[-60:]):
            found = EXCEPTION.search(each.text, len(each.lead))
            tail = each.text[found.start() :][:_LEAD] if found else ""
        elif tail:
            said[at] = replace(each, text=f"{each.text} … {tail}")
    return said
