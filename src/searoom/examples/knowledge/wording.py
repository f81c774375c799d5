"""Lays an answer out as Markdown. What comes from a document or a model stays text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .extracts import Quote, Sections, quotes
from .library import MAX_QUESTION, Found
from .ranking import Hit

HELP = 'Ask about the documents. Or say "summarise NAME", "compare NAME and NAME" or "list documents".'
NARROW = 'These are too long to compare whole. Name a topic, as in "compare NAME and NAME on notice periods".'
WHICH_TWO = 'Name the two documents, as in "compare NAME and NAME". To see the names, say "list documents".'
TOO_LONG = f"That is over {MAX_QUESTION:,} characters. Ask it more briefly."
UNKNOWN = "I don't know. I found no answer in the documents that you can read."
CHANGED = "The documents kept changing while I was answering. Ask again."
NO_DOCUMENTS = "There are no documents that you can read."
SAME = "I found no difference in their text."
SAME_ON_TOPIC = "I found no difference in the passages that best match that topic."
REORDERED = "They have the same sentences, but in another order, or one of them repeats some."
FELL_BACK = "The model gave no answer that I could verify, so these are extracts."
CLOSEST = "The closest passages"
NOTICES = 5


def plain(text: str) -> str:
    """On one line, with no link, image, tag or terminal code left working."""
    text = "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in text)
    text = re.sub(r"```\w*", "", text).strip()  # A fence that is cut in two would swallow what follows.
    # A document's own "[2]" must not pass for one of our citations.
    text = re.sub(r"(?<![\w\]])\[(\d+)\]", r"(\1)", text)
    text = re.sub(r"(\\*)<(?=[A-Za-z/!?])", r"\1\1\\<", text)
    return re.sub(r"\](?=[(:])", r"]\\", text)


def place(quote: Quote) -> str:
    page = [f"page {quote.page}"] if quote.page else []
    section = " > ".join(each[:100] for each in quote.section)
    return plain(", ".join(filter(None, [quote.path, *page, section])))


def cited(sections: Sections) -> str:
    """The points, and then their sources. A model's statement has its sentences there, to check it by."""
    sources, parts = dict[str, list[str]](), list[str]()

    def mark(quote: Quote) -> str:
        sources.setdefault(place(quote), [])
        return f"[{list(sources).index(place(quote)) + 1}]"

    for title, points in sections.items():
        lines = []
        for point in points:
            if point.text:
                lines.append(f"{plain(point.text)} {''.join(dict.fromkeys(map(mark, point.quotes)))}")
                for quote in point.quotes:
                    sources[place(quote)].append(f"“{plain(quote.text)}”")
            else:
                lines.append(" / ".join(f"“{plain(quote.text)}” {mark(quote)}" for quote in point.quotes))
        parts += [f"**{plain(title)}**"] if title else []
        parts.append(lines[0] if len(lines) == 1 and not title else _bullets(lines))
    listed = [
        f"[{number}] {name}" + ": " * bool(said) + " ".join(dict.fromkeys(said))
        for number, (name, said) in enumerate(sources.items(), 1)
    ]
    return "\n\n".join([*parts, "Sources:", _bullets(listed)])


def nearest(hit: Hit) -> str:
    """Search is by words, so the answer may be there in others. It is not quoted, as it may well not be."""
    return f"{UNKNOWN} Some of your words are in {place(quotes([hit])[0])}."


def listing(found: Found) -> str:
    if not found.documents:
        return NO_DOCUMENTS
    lines = [*map(plain, found.documents), *[f"and {found.more:,} more"] * bool(found.more)]
    return f"You can read:\n\n{_bullets(lines)}"


def nothing_on(subject: str, about: str, found: Found) -> str:
    if len(found.documents) > 1:
        return f"Which do you mean by “{plain(subject)}”?\n\n{_bullets([*map(plain, found.documents)])}"
    if found.documents and not found.hits and not about:
        return f"I don't know. {plain(found.documents[0])} could not be read."
    topic = f"“{plain(about)}” in " * bool(about) + f"“{plain(subject)}”"
    return f"I don't know. I found nothing on {topic} in the documents that you can read."


def skipped(results: Sequence[Found], everything: bool) -> str:
    """With every answer: what was not read may hold a better one."""
    problems = {path: problem for found in results for path, problem in found.skipped.items()}
    shown = list(problems.items())[: None if everything else NOTICES]
    lines = [plain(f"{path}: {problem}") for path, problem in shown]
    if rest := len(problems) - len(shown) + results[0].more_skipped:
        lines.append(f"and {rest:,} more" + ': say "list documents"' * (not everything))
    return f"Skipped, so not searched:\n\n{_bullets(lines)}" if lines else ""


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
